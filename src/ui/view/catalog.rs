//! The nodes' names for tables, and the order that they give to nodes and ports.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{
    fabric::{
        NodeIndex, PortIndex, Snapshot, Text, Topology,
        hostlist::natural_order,
        location::{node_name, numbered},
        scope::Scope,
    },
    ui::widgets::text,
    wire::Guid,
};

#[derive(Default)]
pub struct Catalog {
    names: Arc<Names>,
    /// Those in scope, by name and then by identity. SHARP nodes are left to their switches.
    pub nodes: Vec<NodeIndex>,
    /// Those in scope, in their nodes' order.
    pub ports: Vec<PortIndex>,
    /// On the whole fabric.
    pub nodes_present: usize,
    pub links_up: usize,
    revision: u64,
    scope: Option<Arc<Scope>>,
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
    /// A width that nearly all titles fit.
    usual_width: usize,
}

impl Catalog {
    pub(super) fn new(snapshot: &Snapshot, earlier: &Self) -> Self {
        let topology = &snapshot.topology;
        let names = if earlier.names.fit(topology) { earlier.names.clone() } else { Arc::new(Names::new(topology)) };
        let in_scope = |&node: &NodeIndex| snapshot.scope.as_ref().is_none_or(|scope| scope.contains_node(node));
        let nodes = names.order.iter().copied().filter(in_scope);
        let ports = nodes.clone().flat_map(|node| topology.ports_of(node)).map(|(port, _)| port);
        Self {
            ports: ports.filter(|&port| snapshot.in_scope(port)).collect(),
            nodes: nodes.filter(|&node| !topology[node].is_aggregation_node()).collect(),
            names,
            nodes_present: topology.nodes().filter(|(_, node)| node.lost.is_none()).count(),
            links_up: topology.links().count(),
            revision: topology.revision(),
            scope: snapshot.scope.clone(),
        }
    }

    pub(super) fn fits(&self, snapshot: &Snapshot) -> bool {
        let [ours, theirs] = [&self.scope, &snapshot.scope].map(|scope| scope.as_ref().map(|scope| scope.hostlist()));
        self.revision == snapshot.topology.revision() && ours == theirs
    }

    /// Short, and unlike any other node's.
    pub fn title(&self, node: NodeIndex) -> &Text {
        &self.names.titles[node.get()]
    }

    pub(super) fn searchable(&self) -> &[String] {
        &self.names.searchable
    }

    pub fn title_width(&self) -> usize {
        self.names.usual_width
    }
}

impl Names {
    fn new(topology: &Topology) -> Self {
        let plain: Vec<Text> = topology.nodes().map(|(node, _)| node_name(topology, node)).collect();
        let mut uses = FxHashMap::<&Text, usize>::default();
        plain.iter().for_each(|title| *uses.entry(title).or_default() += 1);
        let distinct = |(index, title): (NodeIndex, &Text)| match uses[title] {
            1 => title.clone(),
            _ => numbered(title, topology[index].guid),
        };
        let titles: Vec<Text> = (0..).map(NodeIndex).zip(&plain).map(distinct).collect();
        let mut order: Vec<NodeIndex> = topology.nodes().map(|(node, _)| node).collect();
        order.sort_by(|&a, &b| {
            natural_order(&titles[a.get()], &titles[b.get()]).then(topology[a].guid.cmp(&topology[b].guid))
        });
        let mut widths: Vec<usize> = titles.iter().map(|title| text::width(title)).collect();
        widths.sort_unstable();
        let nodes = topology.nodes().map(|(_, node)| node);
        let names =
            nodes.clone().zip(&titles).map(|(node, title)| [title, &node.name, &node.description].map(Text::as_str));
        Self {
            sources: nodes.map(|node| (node.guid, node.name.clone(), node.description.clone())).collect(),
            searchable: names.map(|names| names.join("\n").to_lowercase()).collect(),
            usual_width: widths.get(widths.len() * 49 / 50).copied().unwrap_or(0),
            titles,
            order,
        }
    }

    fn fit(&self, topology: &Topology) -> bool {
        let now = topology.nodes().map(|(_, node)| (node.guid, &node.name, &node.description));
        now.eq(self.sources.iter().map(|(guid, name, description)| (*guid, name, description)))
    }
}
