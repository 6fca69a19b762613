//! The Fabric pane: the switches as a map, the hosts as a grid, or every node in a list.

mod grid;
pub mod map;
mod nodes;

use std::sync::Arc;

use grid::Grid;
use map::Map;
use nodes::Nodes;

use crate::ui::{
    page::Page,
    pane::{Pane, Shows},
    view::View,
};

const MAP: &str = "map";
const HOSTS: &str = "hosts";
const HOST_TRAFFIC: &str = "host traffic";
const SWITCH_TRAFFIC: &str = "switch traffic";

pub const PANE: Pane = Pane {
    title: "Fabric",
    about: "A cell for each switch, or for each host's adapter. Enter opens a switch's faceplate or a host's page.",
    views: &[MAP, HOSTS, HOST_TRAFFIC, SWITCH_TRAFFIC, "list"],
    shows: Shows::Fabric,
    build,
};

fn build(view: &View) -> Arc<dyn Page> {
    match view.query.view() {
        shown @ (HOSTS | HOST_TRAFFIC) => Arc::new(Grid::new(view, shown == HOST_TRAFFIC)),
        // A filter asks for some nodes, hosts among them, and those are better seen as a list.
        shown @ (MAP | SWITCH_TRAFFIC) if view.filter.is_empty() => Arc::new(Map::new(view, shown == SWITCH_TRAFFIC)),
        _ => Arc::new(Nodes::new(view)),
    }
}
