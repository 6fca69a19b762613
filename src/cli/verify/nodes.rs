//! `verify --nodes`: every link that serves some hosts, at once.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;

use super::VerifyBar;
use crate::{
    cli::{Console, Failure, Outcome, Status, signals::Interrupt},
    fabric::Event,
    health::{
        Acceptance, Snapshot, Thresholds, Verdict,
        verdict::{Part, Policy},
    },
    report::{self, links, verify},
    workers::{self, Collector, Output},
};

/// Judges on the publisher's thread, so that polling does not wait for it.
struct Judge(watch::Sender<Acceptance>);

impl Output for Judge {
    fn published(&mut self, snapshot: &Arc<Snapshot>, events: &[Event]) {
        self.0.send_modify(|acceptance| acceptance.observe(snapshot, events));
    }
}

pub fn run(
    mut collector: Collector,
    planned: Duration,
    thresholds: Thresholds,
    as_json: bool,
    console: &Console,
) -> Outcome {
    let first = collector.snapshot();
    let links = links::list(&first);
    let ends = links.iter().flat_map(|&port| first.topology.link_ends(port));
    let ends: Vec<_> = ends.map(|end| first.topology.id(end)).collect();
    let mut acceptance = Acceptance::new(&first, &links, planned, thresholds);
    acceptance.observe(&first, &[]);
    let (judge, mut judged) = watch::channel(acceptance);
    collector.add_output(Box::new(Judge(judge)));

    // Firmware is too slow to be asked about so many ports all the time, so it is asked at the start and at the end.
    collector.read_registers_of(&ends);
    let interrupt = Interrupt::listen(console)?;
    let mut progress = VerifyBar::new(console);
    collector.run(|_| {
        if judged.has_changed().unwrap_or(true) {
            let acceptance = judged.borrow_and_update();
            if acceptance.is_finished() {
                return false;
            }
            if let Some(longest) = acceptance.longest() {
                progress.show(longest, verify::time_so_far);
            }
        }
        !interrupt.has_come()
    })?;
    if !interrupt.has_come() {
        collector.read_registers_of(&ends);
        collector.read_registers(|_| {})?;
    }
    let snapshot = collector.snapshot();
    let (rows, longest) = {
        let acceptance = judged.borrow();
        (acceptance.rows(&snapshot), acceptance.longest().cloned())
    };
    workers::settle(&mut collector)?;
    collector.remember();
    drop((collector, progress));

    if rows.is_empty() {
        return Err(Failure::unreadable("those nodes have no link to watch"));
    }

    let results: Vec<_> = rows.iter().map(|row| row.result).collect();
    let mut verdict = Verdict::new(&snapshot, Part::Watched(&results), Policy::PRESENT);
    verdict.note_unread_modules(&snapshot);
    if as_json {
        let watched = longest.map(|longest| longest.watched).unwrap_or_default();
        console.print(|out| verify::write_json(out, &snapshot, &rows, watched, Status::of(&verdict) as u8))?;
    } else {
        console.print(|out| verify::write_table(out, &snapshot, longest.as_ref(), &rows, &verdict))?;
    }
    console.warn_each(report::verdict::gaps(&snapshot, &verdict));
    Ok(Status::of(&verdict))
}
