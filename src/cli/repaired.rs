//! The `repaired` command.

use super::{Console, Failure, Outcome, Purpose, Settings, Status, inspection, port::PortArgs};
use crate::{
    health::FindingKind,
    store::{self, mutes::Change},
};

pub fn run(port: PortArgs, settings: &Settings, console: &Console) -> Outcome {
    let files = settings.mute_files().ok_or_else(|| Failure::refused(store::NO_STATE_FOLDER))?;
    let mut collector = inspection::discover(&settings.plan(Purpose::Repaired { link: port.name() }), console)?;
    let found = collector.snapshot();
    let id = found.topology.id(port.find(&found)?);
    // The counters as they stand now tell later errors from earlier ones.
    collector.select_link(id);
    collector.sweep()?;
    let snapshot = collector.snapshot();
    drop(collector);

    let change = Change::repair(&snapshot, id).map_err(Failure::refused)?;
    files.change(&change, snapshot.taken.wall)?;
    console.print(|out| writeln!(out, "{}, in {}.", change.outcome(), files.main.display()))?;
    let Some(port) = snapshot.topology.port_index(id).filter(|&port| snapshot.topology[port].is_up()) else {
        console
            .warn("the link is down; mark it again once it is up, or what it counts on the way up may open a finding");
        return Ok(Status::Done);
    };
    for finding in snapshot.findings_on_link(port).filter(|finding| finding.kind == FindingKind::Degraded) {
        console.warn(format_args!("the link is still {}: {}", finding.kind, finding.summary));
    }
    Ok(Status::Done)
}
