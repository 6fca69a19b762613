//! How two topologies differ, in numbers.

use super::{PortIndex, Topology};

/// A cable that has moved counts as one that is gone and one that is new.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    pub cables_before: usize,
    pub cables_gone: usize,
    pub cables_new: usize,
    pub switches_renamed: usize,
    pub adapters_renamed: usize,
}

impl Changes {
    /// Of what has a port of `now` that is `in_scope`. What was hidden behind something silent has not changed.
    pub fn between(then: &Topology, now: &Topology, in_scope: impl Fn(PortIndex) -> bool) -> Self {
        let mut changes = Self::default();
        let [then_is_whole, now_is_whole] = [then, now].map(|it| !it.ports().any(|(_, port)| port.is_unseen()));
        let is_unscoped = now.ports().all(|(port, _)| in_scope(port));
        for (a, b) in then.cables() {
            let mut today = [a, b].into_iter().filter_map(|end| now.port_index(then.id(end)));
            if is_unscoped || today.any(&in_scope) {
                changes.cables_before += 1;
                changes.cables_gone += usize::from(lacks(now, now_is_whole, then, [a, b]));
            }
        }
        for (a, b) in now.cables() {
            if (in_scope(a) || in_scope(b)) && lacks(then, then_is_whole, now, [a, b]) {
                changes.cables_new += 1;
            }
        }
        for (index, node) in now.nodes() {
            let is_renamed =
                then.node_index(node.guid).is_some_and(|old| then[old].description.trim() != node.description.trim());
            if !is_renamed || !now.ports_of(index).any(|(port, _)| in_scope(port)) {
                continue;
            }
            if node.is_switch() {
                changes.switches_renamed += 1;
            } else {
                changes.adapters_renamed += 1;
            }
        }
        changes
    }

    /// For each cable whose plug was moved to a device that `then` had too: the end of `now` that stayed, and the port of
    /// `then` that it led to. An adapter's end is taken to have stayed.
    pub fn moved_cables(then: &Topology, now: &Topology) -> Vec<(PortIndex, PortIndex)> {
        let former_peer = |stayed: PortIndex, far: PortIndex| {
            let former = then[then.port_index(now.id(stayed))?].peer?;
            let has_moved = then.id(former) != now.id(far) && then.node_index(now.node_of(far).guid).is_some();
            if has_moved { Some((stayed, former)) } else { None }
        };
        let mut moved = Vec::new();
        for (a, b) in now.cables() {
            let [a, b] = if now.node_of(a).is_switch() { [b, a] } else { [a, b] };
            if let Some(cable) = former_peer(a, b).or_else(|| former_peer(b, a)) {
                moved.push(cable);
            }
        }
        moved
    }
}

/// Whether `this` was seen to be without the cable that has these `ends` in `other`. `is_whole` says that
/// nothing in `this` is hidden.
fn lacks(this: &Topology, is_whole: bool, other: &Topology, ends: [PortIndex; 2]) -> bool {
    let [a, b] = ends.map(|end| this.port_index(other.id(end)));
    if let (Some(a), Some(b)) = (a, b)
        && this.cable_peer(a) == Some(this.cable_end(b))
    {
        return false;
    }
    if a.is_none() && b.is_none() {
        return is_whole;
    }
    ![a, b].into_iter().flatten().any(|end| this[end].is_unseen())
}
