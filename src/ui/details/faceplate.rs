//! A switch as the technician sees it: its cages in the order of their labels, and a cell for each port.

use ratatui::text::{Line, Span};

use crate::{
    fabric::{NodeIndex, PortIndex, label},
    ui::{
        marks::{self, Mark},
        theme::Tone,
        view::View,
        widgets::{Spot, text},
    },
};

const ROW_LABEL: usize = " cage ".len();
const CELL: usize = 3;
/// Room at the right for where a bank's cables lead.
const LEADS: usize = "  to spines".len();

pub struct Faceplate {
    /// Each with the ports that its module holds. Where the panel is not known, each port stands alone.
    cages: Vec<Vec<PortIndex>>,
    has_labels: bool,
}

impl Faceplate {
    pub fn new(view: &View, switch: NodeIndex) -> Self {
        let topology = &view.snapshot.topology;
        let has_labels = label::is_known(&topology[switch]);
        let has_cage =
            |&port: &PortIndex| !view.leads_to_sharp(port) && (!has_labels || view.location(port).panel.is_some());
        let ports: Vec<PortIndex> = topology.ports_of(switch).map(|(port, _)| port).filter(has_cage).collect();
        let cages = ports.chunk_by(|&a, b| label::module_mates(topology, a).contains(b));
        Self { cages: cages.map(<[_]>::to_vec).collect(), has_labels }
    }

    /// Cage by cage.
    pub fn ports(&self) -> impl Iterator<Item = PortIndex> {
        self.cages.iter().flatten().copied()
    }

    /// The lines, and the spot of each of [`Self::ports`] in them.
    pub fn picture(
        &self,
        view: &View,
        selected: Option<PortIndex>,
        by_traffic: bool,
        width: usize,
    ) -> (Vec<Line<'static>>, Vec<Spot>) {
        let theme = view.theme;
        let glyph = |port: PortIndex| {
            let mark = Mark::of_port(view, port);
            if by_traffic { mark.or_load(theme, view.share_of_capacity(port)) } else { mark.glyph(theme) }
        };
        let mut lines: Vec<Line> = Vec::new();
        let mut spots = Vec::new();
        let per_bank = self.cages_per_bank(width);
        for (bank, cages) in self.cages.chunks(per_bank).enumerate() {
            let mut numbers = if self.has_labels { " cage " } else { " port " }.to_owned();
            for (column, cage) in cages.iter().enumerate() {
                let port_number = view.snapshot.topology[cage[0]].number.0.into();
                let number: usize = if self.has_labels { bank * per_bank + column + 1 } else { port_number };
                numbers += &text::pad_right(&format!("{number:>2}"), CELL);
                spots.extend((1..=cage.len()).map(|place| Spot { row: lines.len() + place, column }));
            }
            lines.push(theme.span(Tone::Faint, format!("{numbers} {}", leads(view, cages))).into());
            let depth = cages.iter().map(Vec::len).max().unwrap_or(0);
            for place in 0..depth {
                let label = if depth > 1 { format!("{} ", place + 1) } else { String::new() };
                let mut line = Line::from(theme.span(Tone::Faint, text::pad_left(&label, ROW_LABEL)));
                for cage in cages {
                    let cell = cage.get(place).map(|&port| marks::cell(theme, glyph(port), selected == Some(port)));
                    line.push_span(cell.unwrap_or_else(|| Span::raw(" ".repeat(CELL))));
                }
                lines.push(line);
            }
        }
        (lines, spots)
    }

    /// Banks are equal, and at least two, since half of a leaf's cages lead down and half up.
    fn cages_per_bank(&self, width: usize) -> usize {
        let most = (width.saturating_sub(ROW_LABEL + LEADS) / CELL).max(1);
        let banks = self.cages.len().div_ceil(most).max(2);
        self.cages.len().div_ceil(banks).max(1)
    }
}

/// `to hosts`, where at least three in four of these cages' cables lead to one kind of node.
fn leads(view: &View, cages: &[Vec<PortIndex>]) -> &'static str {
    let topology = &view.snapshot.topology;
    let peers = cages.iter().flatten().filter_map(|&port| topology[port].last_peer());
    let roles: Vec<&str> = peers.map(|peer| view.role(topology[peer].node)).collect();
    let kinds = [("adapter", " to hosts"), ("leaf", " to leaves"), ("spine", " to spines"), ("core", " to cores")];
    let is_usual =
        |role: &str| !roles.is_empty() && 4 * roles.iter().filter(|&&far| far == role).count() >= 3 * roles.len();
    kinds.into_iter().find(|(role, _)| is_usual(role)).map_or("", |(_, words)| words)
}
