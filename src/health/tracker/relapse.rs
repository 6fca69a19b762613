//! What a link's past means for its finding: a fault that has come back says so, and one that keeps doing so stays open.

use super::open::OpenFinding;
use crate::{
    health::{
        Finding, Trait,
        logbook::{LoggedRepair, WEEK},
        rules::facts::Facts,
        time::between,
    },
    units,
};

/// A bad signal that has had this many episodes in the week before does not close by being quiet.
const EPISODES_FORGIVEN: usize = 2;

const QUIET_ADVICE: &str = "It is quiet now, but keeps coming back: replace the cable. This stays open until fabrictop \
    verify passes it for 10 minutes, or you run fabrictop repaired.";

fn episodes_before(facts: &Facts, finding: &Finding) -> usize {
    facts.logbook.record(&finding.suspect_link()).map_or(0, |record| record.episodes_before(finding))
}

pub fn awaits_repair(facts: &Facts, finding: &Finding) -> bool {
    finding.kind.is(Trait::BadSignal) && episodes_before(facts, finding) >= EPISODES_FORGIVEN
}

/// The finding as it stays open only because it awaits its repair.
pub fn waiting(earlier: &OpenFinding) -> OpenFinding {
    let mut open = earlier.clone();
    open.restored = false;
    open.drop_provisional_lines();
    open.finding.advice = QUIET_ADVICE.into();
    open
}

/// Ends the finding's sentence with `; the third time in 7 days, 4 days after the repair by ops`, as far as that holds.
/// `just_ended` is the link's episode before, if the logbook does not have that yet.
pub fn tell(facts: &Facts, finding: &mut Finding, just_ended: Option<&Finding>) {
    let mut phrases = Vec::new();
    let is_recent = just_ended.is_some_and(|ended| between(ended.last_seen, finding.first_seen) <= WEEK);
    match episodes_before(facts, finding) + usize::from(is_recent) {
        0 => {}
        earlier => phrases.push(format!("the {} time in 7 days", ordinal(earlier + 1))),
    }
    let repairs = finding.suspect_link().into_iter().filter_map(|end| facts.repairs.of(end));
    if let Some(repair) = repairs.max_by_key(|repair| repair.time).map(LoggedRepair::from)
        && repair.is_undone_at(finding.first_seen)
        && (finding.kind.is(Trait::BadSignal) || !phrases.is_empty())
    {
        let since = between(repair.time, finding.first_seen);
        let days = since.as_secs() / 86_400;
        let since = if days > 0 { units::plural(days as usize, "day") } else { units::duration(since) };
        phrases.push(format!("{since} after the repair by {}", repair.user));
    }
    if !phrases.is_empty() {
        finding.text = format!("{}; {}", finding.text, phrases.join(", ")).into();
    }
}

fn ordinal(number: usize) -> String {
    const WORDS: [&str; 9] = ["second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"];
    if let Some(word) = WORDS.get(number - 2) {
        return (*word).to_owned();
    }
    let ending = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{ending}")
}
