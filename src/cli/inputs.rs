//! The site's files that every look at a fabric reads: names and keys.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::{Settings, settings::Fabric};
use crate::{
    engine::Keys,
    fabric::Text,
    formats::{
        FileError, ibdiag_conf, if_there,
        name_map::{self, NameMap},
    },
    wire::{Guid, Key},
    workers::inputs::key_files::KeyFiles,
};

/// Only a file that the user named can stop us, and only if it gives no name at all.
pub fn names(settings: &Settings, warnings: &mut Vec<String>) -> Result<FxHashMap<Guid, Text>, FileError> {
    let path = settings.node_name_map.as_deref().unwrap_or(Path::new(name_map::DEFAULT_PATH));
    let map = match settings.node_name_map {
        Some(_) => match name_map::read(path)? {
            NameMap { names, faults: Some((first, _)) } if names.is_empty() => return Err(first.in_file(path)),
            map => map,
        },
        None if settings.fabric == Fabric::Real => or_warn(name_map::read(path), warnings),
        None => Default::default(),
    };
    warnings.extend(map.warning(path));
    Ok(map.names)
}

/// With the keys come their files, where there are any to follow.
pub fn keys(settings: &Settings, warnings: &mut Vec<String>) -> Result<(Keys, Option<KeyFiles>), FileError> {
    let common = settings.m_key.unwrap_or_default();
    let given = Keys { common, sa_key: sa_key(settings, warnings), ..Keys::default() };
    if settings.m_key.is_some() || settings.fabric != Fabric::Real {
        return Ok((given, None));
    }
    let mut files = KeyFiles::new(KeyFiles::usual_folder(), given);
    if_there(files.refresh())?;
    Ok((files.keys.clone(), Some(files)))
}

pub fn sa_key(settings: &Settings, warnings: &mut Vec<String>) -> Key {
    match settings.sa_key {
        Some(key) => key,
        None if settings.fabric == Fabric::Real => {
            or_warn(ibdiag_conf::read(Path::new(ibdiag_conf::DEFAULT_PATH)), warnings).sa_key.unwrap_or_default()
        }
        None => Key::default(),
    }
}

fn or_warn<T: Default>(read: Result<T, FileError>, warnings: &mut Vec<String>) -> T {
    if_there(read).unwrap_or_else(|fault| {
        warnings.push(format!("{fault}. That file is left out"));
        T::default()
    })
}
