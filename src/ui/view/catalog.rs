//! What changes only with the topology: names for tables, their order, and the adapters that hosts usually have.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    fabric::{
        NodeIndex, PortIndex, Text, Topology,
        hostlist::natural_order,
        hosts::{Host, Hosts, norm},
        location::{node_name, numbered},
        scope::Scope,
    },
    health::Snapshot,
    ui::{theme::Theme, widgets::text},
    wire::Guid,
};

/// What parts the words of a name such as `b05-p1-dgx-05-c05`.
const SEPARATORS: [char; 3] = ['-', '_', '.'];

#[derive(Default)]
pub struct Catalog {
    names: Arc<Names>,
    /// Those in scope, by name and then by identity. SHARP nodes are left to their switches.
    pub nodes: Vec<NodeIndex>,
    /// Those in scope, in their nodes' order. A switch's port 0 is among them if it has counters.
    pub ports: Vec<PortIndex>,
    /// On the whole fabric.
    pub nodes_present: usize,
    /// The names of the adapters that most hosts of a role have.
    usual_adapters: FxHashMap<(String, Option<u16>), Vec<Text>>,
    revision: u64,
    scope: Option<Arc<Scope>>,
    hosts: Arc<Hosts>,
}

/// Sorting names is the slow part, and outlasts changes to links.
#[derive(Default)]
struct Names {
    /// What each node's title was made from.
    sources: Vec<(Guid, Text, Text)>,
    titles: Vec<Text>,
    /// Title, name and description in lower case, a line each, for filters.
    searchable: Vec<String>,
    order: Vec<NodeIndex>,
    switches: Family,
    adapters: Family,
}

/// What the titles of switches, or of adapters, have in common.
#[derive(Default)]
struct Family {
    /// Nearly all fit this.
    width: usize,
    /// Words that nearly all have, which therefore tell none apart.
    shared: FxHashSet<String>,
}

impl Catalog {
    pub(super) fn new(snapshot: &Snapshot, earlier: &Self) -> Self {
        let topology = &snapshot.topology;
        let names = if earlier.names.fit(topology) { earlier.names.clone() } else { Arc::new(Names::new(topology)) };
        let in_scope = |&node: &NodeIndex| snapshot.scope.as_ref().is_none_or(|scope| scope.contains_node(node));
        let nodes = names.order.iter().copied().filter(in_scope);
        let ports = nodes.clone().flat_map(|node| topology[node].slots()).filter(|&port| topology.has_counters(port));
        Self {
            ports: ports.filter(|&port| snapshot.in_scope(port)).collect(),
            nodes: nodes.filter(|&node| !topology[node].is_aggregation_node()).collect(),
            names,
            nodes_present: topology.nodes().filter(|(_, node)| node.lost.is_none()).count(),
            usual_adapters: usual_adapters(snapshot),
            revision: topology.revision(),
            scope: snapshot.scope.clone(),
            hosts: snapshot.hosts.clone(),
        }
    }

    pub(super) fn fits(&self, snapshot: &Snapshot) -> bool {
        let [ours, theirs] = [&self.scope, &snapshot.scope].map(|scope| scope.as_ref().map(|scope| scope.hostlist()));
        self.revision == snapshot.topology.revision() && ours == theirs && Arc::ptr_eq(&self.hosts, &snapshot.hosts)
    }

    /// Short, and unlike any other node's.
    pub fn title(&self, node: NodeIndex) -> &Text {
        &self.names.titles[node.get()]
    }

    /// A node's or host's name within `room`. The words that all its like share are the first to go.
    pub fn shorten(&self, theme: Theme, name: &str, is_switch: bool, room: usize) -> String {
        if text::width(name) <= room {
            return name.to_owned();
        }
        let family = if is_switch { &self.names.switches } else { &self.names.adapters };
        let telling = family.without_shared(name, theme.glyphs().ellipsis);
        text::fit_name(theme, if text::width(&telling) < text::width(name) { &telling } else { name }, room)
    }

    pub(super) fn searchable(&self) -> &[String] {
        &self.names.searchable
    }

    /// A width that nearly all switches' ports fit, so that columns stay as they are from sweep to sweep.
    pub fn switch_port_width(&self) -> usize {
        self.names.switches.width + "/64".len()
    }

    /// The same for any port.
    pub fn port_width(&self) -> usize {
        self.switch_port_width().max(self.names.adapters.width)
    }

    /// In order; empty for a host that has no like.
    pub fn usual_adapters(&self, topology: &Topology, host: &Host) -> &[Text] {
        self.usual_adapters.get(&host.role(topology)).map_or(&[], Vec::as_slice)
    }
}

fn usual_adapters(snapshot: &Snapshot) -> FxHashMap<(String, Option<u16>), Vec<Text>> {
    let mut by_role = FxHashMap::<_, Vec<&Host>>::default();
    for host in snapshot.hosts.all() {
        by_role.entry(host.role(&snapshot.topology)).or_default().push(host);
    }
    let usual = |hosts: Vec<&Host>| {
        let (count, ..) = norm(hosts.iter().map(|host| (host.adapters.len(), 1)))?;
        let example = hosts.iter().find(|host| host.adapters.len() == count)?;
        Some(example.adapters.iter().map(|adapter| adapter.name.clone()).collect())
    };
    by_role.into_iter().filter_map(|(role, hosts)| Some((role, usual(hosts)?))).collect()
}

impl Names {
    fn new(topology: &Topology) -> Self {
        let plain: Vec<Text> = topology.nodes().map(|(node, _)| node_name(topology, node)).collect();
        let mut uses = FxHashMap::<&Text, usize>::default();
        for name in &plain {
            *uses.entry(name).or_default() += 1;
        }
        let mut names = Self::default();
        let mut of_switches = Vec::new();
        let mut of_adapters = Vec::new();
        for ((index, node), name) in topology.nodes().zip(&plain) {
            let title = if uses[name] == 1 { name.clone() } else { numbered(name, node.guid) };
            if node.is_switch() {
                of_switches.push(title.clone());
            } else if node.port_count > 1 {
                of_adapters.push(format!("{title}/1").into());
            } else if !node.is_aggregation_node() {
                of_adapters.push(title.clone());
            }
            names.sources.push((node.guid, node.name.clone(), node.description.clone()));
            names.searchable.push(format!("{title}\n{}\n{}", node.name, node.description).to_lowercase());
            names.titles.push(title);
            names.order.push(index);
        }
        names.order.sort_by(|&a, &b| {
            natural_order(&names.titles[a.get()], &names.titles[b.get()]).then(topology[a].guid.cmp(&topology[b].guid))
        });
        Self { switches: Family::new(&of_switches), adapters: Family::new(&of_adapters), ..names }
    }

    fn fit(&self, topology: &Topology) -> bool {
        let now = topology.nodes().map(|(_, node)| (node.guid, &node.name, &node.description));
        now.eq(self.sources.iter().map(|(guid, name, description)| (*guid, name, description)))
    }
}

impl Family {
    fn new(titles: &[Text]) -> Self {
        let mut widths: Vec<usize> = titles.iter().map(|title| text::width(title)).collect();
        widths.sort_unstable();

        let hosts: FxHashSet<&str> = titles.iter().filter_map(|title| title.split(' ').next()).collect();
        let worded: Vec<&str> = hosts.into_iter().filter(|host| host.contains(SEPARATORS)).collect();
        let mut uses = FxHashMap::<&str, usize>::default();
        for word in worded.iter().flat_map(|host| host.split(SEPARATORS).collect::<FxHashSet<_>>()) {
            *uses.entry(word).or_default() += 1;
        }
        // One stray name, such as the manager's, must not keep a word in all the others.
        let shared = uses.into_iter().filter(|&(_, count)| count >= 3 && count * 10 >= worded.len() * 9);
        Self {
            width: widths.get(widths.len() * 49 / 50).copied().unwrap_or(0),
            shared: shared.map(|(word, _)| word.to_owned()).collect(),
        }
    }

    /// `b05…05-c05 HCA-5` for `b05-p1-dgx-05-c05 HCA-5`.
    fn without_shared(&self, name: &str, ellipsis: &str) -> String {
        let (host, adapter) = name.split_at(name.find(' ').unwrap_or(name.len()));
        let mut kept = String::new();
        for word in host.split_inclusive(SEPARATORS) {
            if !self.shared.contains(word.trim_end_matches(SEPARATORS)) {
                kept += word;
            } else if !kept.ends_with(ellipsis) {
                kept = format!("{}{ellipsis}", kept.trim_end_matches(SEPARATORS));
            }
        }
        // A host whose every word is a common one is still told by them.
        if kept == ellipsis { name.to_owned() } else { kept + adapter }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_that_all_names_share_are_left_out() {
        let titles = ["b05-p1-dgx-05-c05 HCA-5", "a07-p1-dgx-03-c04 HCA-5", "b06-p1-dgx-06-c01 HCA-1", "ubuntu mlx5_0"];
        let family = Family::new(&titles.map(Text::from));
        assert_eq!(family.without_shared(titles[0], "…"), "b05…05-c05 HCA-5");
        assert_eq!(family.without_shared(titles[3], "…"), titles[3]);
        assert_eq!(family.without_shared("p1-dgx HCA-2", "…"), "p1-dgx HCA-2");
    }
}
