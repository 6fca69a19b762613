//! Hands on to the next run whether the fabric takes our vendor requests.

use std::{path::PathBuf, sync::Arc};

use crate::{
    background::Worker,
    engine::Registers,
    fabric::{Event, physical::Reception},
    formats::if_there,
    health::Snapshot,
    store::reception,
    wire::Guid,
    workers::{Output, RunPlan, Warnings},
};

pub struct ReceptionKeeper {
    /// As its file has it.
    pub saved: Reception,
    file: Worker<PathBuf>,
    warnings: Warnings,
}

impl ReceptionKeeper {
    /// `None` for a run that asks for no register, or keeps nothing.
    pub fn open(plan: &RunPlan, local_port: Guid) -> Option<Self> {
        if plan.engine.registers == Registers::Never || plan.judging.is_none() {
            return None;
        }
        let path = reception::path_for(plan.reception_folder.as_ref()?, local_port);
        let saved = if_there(reception::read(&path)).unwrap_or_else(|fault| {
            plan.warnings.warn(format!("{fault}. That file is left out"));
            Reception::default()
        });
        Some(Self { saved, file: Worker::new(path, &plan.clock), warnings: plan.warnings.clone() })
    }
}

impl Output for ReceptionKeeper {
    fn published(&mut self, snapshot: &Arc<Snapshot>, _events: &[Event]) {
        if snapshot.physical.reception == self.saved {
            return;
        }
        self.saved = snapshot.physical.reception.clone();
        let (latest, warnings) = (self.saved.clone(), self.warnings.clone());
        self.file.run(move |path| {
            // To forget anything but a stop costs the fabric nothing.
            if let Err(fault) = reception::write(path, &latest)
                && latest.stopped.is_some()
            {
                warnings.warn(format!("The next run will send vendor requests again: {fault}"));
            }
        });
    }
}
