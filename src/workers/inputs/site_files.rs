//! The site's files that every look at a fabric reads: names and keys.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::key_files::KeyFiles;
use crate::{
    engine::{self, Keys},
    fabric::Text,
    formats::{
        FileError, ibdiag_conf, if_there,
        name_map::{self, NameMap},
    },
    wire::{Guid, Key},
    workers::RunPlan,
};

/// The plan's settings of the engine, with the names and keys. The files of keys come along, if there are any to follow.
pub fn engine_settings(plan: &RunPlan) -> Result<(engine::Settings, Option<KeyFiles>), FileError> {
    let names = Arc::new(names(plan)?);
    let given = Keys { common: plan.site.m_key.unwrap_or_default(), sa_key: sa_key(plan), ..Keys::default() };
    if !plan.fabric.is_real() {
        return Ok((engine::Settings { names, keys: given, ..plan.engine.clone() }, None));
    }
    let mut files = KeyFiles::new(plan.site.sm_cache.clone(), given);
    files.reads_m_keys = plan.site.m_key.is_none();
    if_there(files.refresh_m_keys())?;
    // Only the registers need these, so a damaged file stops nothing else.
    or_warn(files.refresh_vs_keys(), plan);
    Ok((engine::Settings { names, keys: files.keys.clone(), ..plan.engine.clone() }, Some(files)))
}

/// Only a map that the user named can stop the run, and only if it gives no name at all.
fn names(plan: &RunPlan) -> Result<FxHashMap<Guid, Text>, FileError> {
    let usual = plan.machine.file(name_map::DEFAULT_PATH);
    let path = plan.site.node_name_map.as_ref().unwrap_or(&usual);
    let map = match plan.site.node_name_map {
        Some(_) => match name_map::read(path)? {
            NameMap { names, faults: Some((first, _)) } if names.is_empty() => return Err(first.in_file(path)),
            map => map,
        },
        None if plan.fabric.is_real() => or_warn(name_map::read(path), plan),
        None => NameMap::default(),
    };
    if let Some(warning) = map.warning(path) {
        plan.warnings.warn(warning);
    }
    Ok(map.names)
}

fn sa_key(plan: &RunPlan) -> Key {
    match plan.site.sa_key {
        Some(key) => key,
        None if plan.fabric.is_real() => {
            let usual = plan.machine.file(ibdiag_conf::DEFAULT_PATH);
            or_warn(ibdiag_conf::read(&usual), plan).sa_key.unwrap_or_default()
        }
        None => Key::default(),
    }
}

fn or_warn<T: Default>(read: Result<T, FileError>, plan: &RunPlan) -> T {
    if_there(read).unwrap_or_else(|fault| {
        plan.warnings.warn(format!("{fault}. That file is left out"));
        T::default()
    })
}
