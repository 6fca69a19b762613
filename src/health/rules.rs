//! One file for each kind of finding, and what they share: the `facts` that they read, and the `candidate` that they give.

mod absence;
mod after_maintenance;
mod bad_link;
mod baseline;
pub mod bit_errors;
mod breach;
pub mod candidate;
pub mod congested;
mod degraded;
pub mod departure;
mod disabling;
mod discards;
mod duplicate;
pub mod ended_outages;
pub mod facts;
mod firmware;
mod firmware_evidence;
mod flapping;
mod key_violation;
pub mod link_down;
mod mismatch;
mod no_sm;
mod no_standby;
mod not_active;
mod old_errors;
pub mod own_host;
mod partition;
mod pcie;
mod plan;
mod planes;
mod rail;
pub mod rates;
mod saturated;
mod sm_conflict;
mod switch_health;
mod unanswered;
mod uneven;
mod weak_link;
pub mod weakness;

use self::{candidate::Candidate, facts::Facts};

/// The rules that read only the topology, the conflicts, the boards' types, the baseline and the plan. They run when
/// one of these changes.
pub fn structural(facts: &Facts) -> Vec<Candidate> {
    let rules = [
        duplicate::candidates,
        link_down::candidates,
        degraded::candidates,
        not_active::candidates,
        unanswered::undiscovered,
        baseline::candidates,
        plan::candidates,
        uneven::candidates,
        mismatch::candidates,
        rail::candidates,
    ];
    let candidates = rules.into_iter().flat_map(|rule| rule(facts)).collect();
    let mut candidates = planes::one_for_each_cable(facts.topology(), candidates);
    candidates.extend(planes::partly_down(facts));
    candidates.extend(after_maintenance::candidates(facts, &candidates));
    candidates
}

/// The rules that read anything else. They run after every sweep.
pub fn measured(facts: &Facts) -> Vec<Candidate> {
    let rules = [
        no_sm::candidates,
        sm_conflict::candidates,
        no_standby::candidates,
        partition::candidates,
        pcie::candidates,
        bad_link::candidates,
        flapping::candidates,
        discards::candidates,
        key_violation::candidates,
        unanswered::candidates,
        saturated::candidates,
        congested::candidates,
        old_errors::candidates,
        weak_link::candidates,
        switch_health::candidates,
        firmware::candidates,
    ];
    rules.into_iter().flat_map(|rule| rule(facts)).collect()
}
