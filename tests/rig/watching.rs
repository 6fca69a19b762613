//! A run of the rig that goes on, for a test that looks at its snapshots and presses its keys meanwhile.

use std::{ops::Deref, sync::Arc, time::Duration};

use fabrictop::{
    fabric::{End, Topology},
    health::{Finding, Snapshot},
    sim::Step,
    workers::Collector,
};

use super::Rig;

pub struct Watching {
    pub collector: Collector,
    rig: Rig,
}

impl Rig {
    /// As [`Rig::dashboard`], up to the end of discovery.
    pub fn watching(self, flags: &str) -> Watching {
        let mut collector = self.dashboard(flags);
        collector.discover().unwrap();
        Watching { collector, rig: self }
    }

    /// With these faults from before we look.
    pub fn after(self, faults: Vec<Step>) -> Self {
        for step in faults {
            self.control.inject(step.fault).unwrap();
        }
        // The subnet manager needs time to bring up what was just cabled.
        self.wait("10s");
        self
    }
}

impl Watching {
    /// Of the small cluster, with these faults from before we look.
    pub fn small(before: Vec<Step>, flags: &str) -> Self {
        Rig::new().after(before).watching(flags)
    }

    pub fn run(&mut self, seconds: u64) -> Arc<Snapshot> {
        self.collector.run_for(Duration::from_secs(seconds)).unwrap();
        assert_eq!(self.control.refused(), []);
        self.collector.snapshot()
    }
}

impl Deref for Watching {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

/// `critical bad-link leaf2/3 gpu03 mlx5_1/1`.
pub fn brief(finding: &Finding, names: &Topology) -> String {
    let end = |end: &End| {
        let name = &names[names.node_index(end.guid).unwrap()].name;
        end.port.map_or_else(|| format!(" {name}"), |port| format!(" {name}/{port}"))
    };
    let place = match (&finding.ends[..], &finding.hosts) {
        ([], Some(hosts)) => format!(" {hosts}"),
        (ends, _) if ends.len() > 3 => format!(" {} links", ends.len() / 2),
        (ends, _) => ends.iter().map(end).collect(),
    };
    format!("{} {}{place}", finding.severity, finding.kind)
}
