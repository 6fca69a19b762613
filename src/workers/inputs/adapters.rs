//! Keeps the transport counters of this host's adapters up to date in the snapshot.

mod demo;

use std::{
    path::PathBuf,
    sync::{Arc, mpsc},
    time::Duration,
};

pub use demo::Demo;

use crate::{
    background::Worker,
    fabric::{Event, Moment, Text, adapters::AdapterPort},
    health::Snapshot,
    host::{
        Machine,
        adapters::{SYSFS_FOLDER, read_ports},
    },
    transport::Clock,
    workers::Input,
};

const PERIOD: Duration = Duration::from_secs(2);

pub struct Sysfs {
    host: Text,
    /// Each with the time since the one before.
    readings: mpsc::Receiver<(Duration, Vec<AdapterPort>)>,
    reader: Worker<Reader>,
}

struct Reader {
    folder: PathBuf,
    clock: Clock,
    previous: Moment,
    readings: mpsc::SyncSender<(Duration, Vec<AdapterPort>)>,
}

impl Sysfs {
    pub fn start(machine: &Machine, clock: &Clock) -> Self {
        let (sender, readings) = mpsc::sync_channel(1);
        let folder = machine.file(SYSFS_FOLDER);
        let reader = Reader { folder, clock: clock.clone(), previous: clock.moment(), readings: sender };
        Self { host: machine.name.clone(), readings, reader: Worker::with_chore(reader, clock, Reader::read) }
    }
}

impl Reader {
    fn read(&mut self) -> Duration {
        let began = self.clock.moment();
        let ports = read_ports(&self.folder);
        let took = self.clock.moment().since(began);
        if self.readings.try_send((began.since(self.previous), ports)).is_ok() {
            self.previous = began;
        }
        // The firmware serves the host's jobs too: leave it four fifths of the time.
        PERIOD.saturating_sub(took).max(4 * took)
    }
}

impl Input for Sysfs {
    fn add_to(&mut self, snapshot: &mut Snapshot, _events: &mut Vec<Event>) -> bool {
        let now = snapshot.taken;
        self.reader.keep_up();
        let Ok((span, ports)) = self.readings.try_recv() else { return false };
        let adapters = Arc::make_mut(&mut snapshot.adapters);
        adapters.host = self.host.clone();
        adapters.record(now, span, ports);
        true
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn readings_reach_the_snapshot_with_their_rises() {
        let root = tempfile::tempdir().unwrap();
        let machine = Machine { name: "gpu01".into(), booted: None, boot_id: None, root: root.path().into() };
        let counters = machine.file(SYSFS_FOLDER).join("rxe0/ports/1/hw_counters");
        fs::create_dir_all(&counters).unwrap();
        let clock = Clock::starting_at(Default::default());
        let (mut sysfs, mut snapshot) = (Sysfs::start(&machine, &clock), Snapshot::default());
        for total in ["5\n", "12\n"] {
            fs::write(counters.join("rcvd_rnr_err"), total).unwrap();
            assert!(sysfs.add_to(&mut snapshot, &mut Vec::new()));
            clock.sleep(PERIOD);
        }
        assert_eq!(snapshot.adapters.ports[0].counters[0].recent_rise(), Some(7));
    }
}
