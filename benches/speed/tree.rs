//! Two-level fat trees under ibsim, and the timing of a command on one.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Instant,
};

use anyhow::{Result, ensure};

use fabrictop::wire::mad::Class;

use crate::{
    figures::rounded,
    support::{Fate, Lab, Wiring},
};

/// What a report of errors prints for each switch of [`Tree::start`].
pub const WAITING: &str = "PortXmitWait == 1000";

/// Counts the MADs of every program that the lab starts from now on.
pub struct MadCount(Arc<AtomicU32>);

impl MadCount {
    pub fn start(lab: &mut Lab) -> Self {
        let sent = Arc::new(AtomicU32::new(0));
        let counter = sent.clone();
        lab.relay().on_query(move |query| {
            counter.fetch_add(1, Ordering::Relaxed);
            // A vendor MAD can end OpenSM.
            if query.view().class() == Class::VENDOR { Fate::TimeOut } else { Fate::Forward }
        });
        Self(sent)
    }

    /// Those since the last call.
    pub fn take(&self) -> f64 {
        self.0.swap(0, Ordering::Relaxed).into()
    }
}

/// Each leaf has a cable to each spine.
#[derive(Clone, Copy)]
pub struct Tree {
    pub leaves: u8,
    pub spines: u8,
    pub hosts_per_leaf: u8,
}

impl Tree {
    pub const LARGE: Self = Self { leaves: 250, spines: 32, hosts_per_leaf: 32 };

    pub const SMALL: Self = Self { leaves: 12, spines: 16, hosts_per_leaf: 16 };

    pub fn size(&self) -> String {
        format!("{} ports", rounded(self.ports() as f64))
    }

    pub fn switches(&self) -> usize {
        usize::from(self.leaves) + usize::from(self.spines)
    }

    pub fn ports(&self) -> usize {
        2 * usize::from(self.leaves) * usize::from(self.spines + self.hosts_per_leaf)
    }

    pub fn wiring(&self) -> Wiring {
        let mut wiring = Wiring::default();
        for spine in self.spine_names() {
            wiring = wiring.switch(&spine, self.leaves);
        }
        for leaf in self.leaf_names() {
            wiring = wiring.switch(&leaf, self.hosts_per_leaf + self.spines);
        }
        for (leaf, spine_port) in self.leaf_names().zip(1..) {
            for (spine, uplink) in self.spine_names().zip(self.hosts_per_leaf + 1..) {
                wiring = wiring.cable((&leaf, uplink), (&spine, spine_port), "4xHDR");
            }
            for port in 1..=self.hosts_per_leaf {
                wiring = wiring.host(&format!("node{spine_port}-{port}"), (&leaf, port));
            }
        }
        wiring
    }

    /// With PortXmitWait above 0 on every switch, as on any fabric in use.
    pub fn start(&self) -> Lab {
        let mut lab = Lab::start(self.wiring());
        for switch in self.spine_names().chain(self.leaf_names()) {
            lab.set_counter(&switch, 1, "PortCounters.PortXmitWait", 1000);
        }
        lab
    }

    /// From start to exit, of a command that has done its job only if it printed `proof` for every switch.
    pub fn seconds(&self, command: &mut Command, proof: &str) -> Result<f64> {
        let began = Instant::now();
        let output = command.output()?;
        let seconds = began.elapsed().as_secs_f64();
        let seen = String::from_utf8_lossy(&output.stdout).matches(proof).count();
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            seen >= self.switches(),
            "{:?} printed {proof:?} only {seen} times\n{complaint}",
            command.get_program()
        );
        Ok(seconds)
    }

    fn spine_names(&self) -> impl Iterator<Item = String> {
        (0..self.spines).map(|number| format!("spine{number}"))
    }

    fn leaf_names(&self) -> impl Iterator<Item = String> {
        (0..self.leaves).map(|number| format!("leaf{number}"))
    }
}
