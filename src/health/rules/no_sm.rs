//! No master subnet manager.

use super::{candidate::Candidate, facts::Facts, not_active};
use crate::{
    health::{
        FindingKind,
        finding::site::FaultSite,
        wording::{Wording, some_of},
    },
    units,
};

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    if !facts.snapshot.managers.checked || facts.snapshot.managers.master.is_some() {
        return Vec::new();
    }
    let topology = facts.topology();
    let mut covers: Vec<_> = not_active::ports(topology).map(|port| FaultSite::link(topology, port)).collect();
    let waiting = covers.len();
    covers.extend(not_active::switches(topology).keys().map(|&switch| FaultSite::Node(topology[switch].guid)));
    let describe = move |facts: &Facts| {
        let advice =
            "Start the subnet manager, or find out why it stopped. Until then no link comes up and no route heals.";
        let standbys = &facts.snapshot.managers.standbys;
        let standbys = some_of(standbys.iter().map(|manager| format!("{} ({})", manager.title(), manager.state)));
        Wording::at("The whole fabric", "no master subnet manager answers", advice)
            .because_if(!standbys.is_empty(), format!("Not taking over: {standbys}"))
            .because_if(waiting > 0, format!("Waiting to be made active: {}", units::plural(waiting, "link")))
    };
    vec![Candidate { covers, ..Candidate::new(FindingKind::NoSm, FaultSite::subnet(topology), Vec::new(), describe) }]
}
