//! `mute --nodes`: opens or ends a maintenance window, or accepts what it has changed.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    cli::{Console, Failure, Purpose, Settings, Status, inspection},
    fabric::{Observation, Text, hostlist::Hostlist},
    store::mutes::{Change, Marks},
    units,
    workers::memory::LastLooks,
};

/// The links are noted as they are now. Without access to the fabric, the last look must do.
pub fn open(
    nodes: &Hostlist,
    reason: Text,
    lasting: Duration,
    settings: &Settings,
    console: &Console,
) -> Result<Change, Failure> {
    let mut plan = settings.plan(Purpose::Discover);
    plan.nodes = None;
    let discovered = inspection::discover(&plan, console).map(|collector| collector.snapshot());
    let now = settings.environment.clock.now().wall;
    let window = |observed: &Observation| {
        let window = Change::window(nodes.clone(), reason.clone(), lasting, now, observed);
        window.map_err(|fault| Failure::refused(format_args!("--nodes: {fault}")))
    };
    let unreadable = match discovered.and_then(|snapshot| inspection::need_own_link(&snapshot).map(|()| snapshot)) {
        Ok(snapshot) => return window(&snapshot.observed),
        Err(failure) if failure.status == Status::Unreadable => failure,
        Err(failure) => return Err(failure),
    };
    let mut outcome = Err(unreadable);
    for last in LastLooks::read(&settings.earlier_looks(), &settings.host_rule, &Marks::default(), now)?.snapshots {
        outcome = window(&last);
        if outcome.is_ok() {
            let taken = units::utc(last.taken.wall);
            console.warn(format_args!("the fabric cannot be read, so the links are noted as they were at {taken}"));
            break;
        }
    }
    outcome
}

/// For a change that ends a window or accepts its changes.
pub fn need_window(change: Change, marks: &Marks, now: Timestamp) -> Result<Change, Failure> {
    if marks.are_undone_by(&change, now) {
        return Ok(change);
    }
    let state = if matches!(change, Change::Accept(_)) { "has ended" } else { "is open" };
    Err(Failure::refused(format_args!("no maintenance window for these nodes {state}; see `fabrictop mute --list`")))
}
