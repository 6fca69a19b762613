//! The `ticket` command.

use jiff::tz::TimeZone;

use super::{Console, Failure, Outcome, Purpose, Settings, Status, inspection, port::PortArgs};
use crate::{fabric::End, report::ticket::Ticket, wire::PortNumber, workers};

/// It looks at the whole fabric, as the dashboard does, since what may be pulled depends on the other links.
pub fn run(port: PortArgs, settings: &Settings, console: &Console) -> Outcome {
    let plan = settings.plan(Purpose::Ticket);
    plan.jobs.want_always();
    let mut collector = inspection::discover(&plan, console)?;
    let found = collector.snapshot();
    inspection::need_own_link(&found)?;
    let port = port.find(&found)?;
    let ends: Vec<_> = found.topology.link_ends(port).map(|end| found.topology.id(end)).collect();
    if ends[0].port == PortNumber::MANAGEMENT {
        return Err(Failure::refused("port 0 is the switch itself, and has no cable"));
    }
    collector.read_registers_of(&ends);
    let snapshot = workers::carry_out(collector, &plan, |_| {})?.snapshot;
    let end = End::from(ends[0]);
    let mut findings: Vec<_> = snapshot.all_findings().filter(|finding| snapshot.is_about(finding, end)).collect();
    findings.sort_by_key(|finding| finding.mute.is_some());
    let ticket = Ticket {
        snapshot: &snapshot,
        end: Some(end),
        findings,
        incident: None,
        event: None,
        zone: &TimeZone::system(),
    };
    console.print(|out| ticket.lines().iter().try_for_each(|line| writeln!(out, "{line}")))?;
    Ok(Status::Done)
}
