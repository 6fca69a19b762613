//! There was a standby subnet manager, and there is none now.

use super::{candidate::Candidate, facts::Facts};
use crate::{
    fabric::End,
    health::{FindingKind, finding::site::FaultSite, time::between, wording::Wording},
    units,
};

const ADVICE: &str = "Start the standby again, or the old master if it took over. Until then the fabric has no SM as soon \
    as this one fails. If it was stopped for good, mute this.";

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let Some(last) = facts.evidence.standby.clone() else { return Vec::new() };
    let is_awaited = |&missed: &_| between(missed, facts.now) < facts.thresholds.keep_lost;
    let Some(missed) = last.missed.filter(is_awaited) else { return Vec::new() };
    // A standby that is restarted is back in seconds. A short run cannot wait for that, and goes by when it was last seen.
    let delay = facts.thresholds.settle.saturating_sub(between(last.seen, missed));
    let master = facts.snapshot.managers.master.clone();
    let has_taken_over = master.as_ref().is_some_and(|master| master.port() == last.standby.port);
    let gone = if has_taken_over { last.master.as_ref() } else { Some(&last.standby) };
    let ends = gone.and_then(|gone| gone.port).map(|port| End { guid: port.guid, port: None });
    let describe = move |_: &Facts| {
        let name = &last.standby.name;
        let (site, what) = match &last.master {
            Some(former) if has_taken_over => {
                (&former.name, format!("has gone, and the last standby, {name}, took over"))
            }
            _ => (name, "was the last standby, and has gone".into()),
        };
        Wording::at(site, format!("its subnet manager {what}"), ADVICE)
            .because([format!("{name} was last seen as a standby at {}", units::utc(last.seen))])
            .because(master.as_ref().map(|master| format!("The only SM now: {}", master.in_full())))
    };
    let site = FaultSite::subnet(facts.topology());
    let candidate = Candidate::new(FindingKind::NoStandby, site, ends.into_iter().collect(), describe);
    vec![Candidate { began: Some(missed), delay, ..candidate }]
}
