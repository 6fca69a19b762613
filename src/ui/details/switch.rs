//! A switch's page: its faceplate, and its ports as a table.

use ratatui::text::{Line, Span};

use super::{faceplate::Faceplate, optics, port, story};
use crate::{
    fabric::{Direction, NodeIndex, PortIndex},
    ui::{
        cells::{self, Field},
        graphs,
        marks::{self, Mark},
        node_totals::NodeTotals,
        page::{Page, RowKey},
        place::Place,
        target::KeyTarget,
        theme::Tone,
        view::{Amount, View},
        widgets::{Canvas, Column, Cursor, Layout, Table, text},
    },
};

/// From this width on, graphs stand beside the faceplate.
const WIDE: usize = 150;
const FACEPLATE_WIDTH: usize = 84;

pub struct SwitchPage {
    target: KeyTarget,
    switch: NodeIndex,
    faceplate: Faceplate,
    /// Those of the faceplate, then those inside the switch.
    ports: Vec<PortIndex>,
}

impl SwitchPage {
    pub fn new(view: &View, target: KeyTarget, switch: NodeIndex) -> Self {
        let faceplate = Faceplate::new(view, switch);
        let mut ports: Vec<PortIndex> = faceplate.ports().collect();
        let inside: Vec<PortIndex> = view
            .snapshot
            .topology
            .ports_of(switch)
            .map(|(port, _)| port)
            .filter(|port| !ports.contains(port))
            .collect();
        ports.extend(inside);
        Self { target, switch, faceplate, ports }
    }

    fn draw_faceplate(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let by_traffic = view.query.faceplate_by_traffic;
        let is_wide = canvas.width() >= WIDE;
        let width = if is_wide { FACEPLATE_WIDTH } else { canvas.width() };
        let (mut lines, spots) = self.faceplate.picture(view, self.ports.get(cursor.index).copied(), by_traffic, width);
        cursor.layout = Layout::Picture(spots);
        let marks = self.faceplate.ports().map(|port| Mark::of_port(view, port));
        lines.push(if by_traffic {
            marks::load_legend(view.theme, marks, "full")
        } else {
            marks::legend(view.theme, marks)
        });
        if is_wide {
            let is_up = |port: &PortIndex| view.snapshot.topology[*port].is_up();
            let up: Vec<PortIndex> = self.faceplate.ports().filter(is_up).collect();
            let both = Direction::BOTH.map(|direction| graphs::data(view, &up, direction));
            let graphs = graphs::row(view, &both, canvas.width() - width, lines.len().max(7));
            lines = text::beside(lines, graphs, width);
        }
        canvas.lines(lines);
    }

    fn draw_table(&self, view: &View, cursor: &mut Cursor, selected: PortIndex, canvas: &mut Canvas) {
        let column = |field| cells::column(view, field, None);
        let mut columns = vec![column(Field::Number)];
        if self.ports.iter().any(|&port| view.location(port).panel.is_some()) {
            columns.push(column(Field::Panel));
        }
        columns.push(column(Field::Peer));
        columns.extend(link_columns(view, canvas));
        let tone = Mark::of_port(view, selected).highlight();
        Table::new(canvas, columns).draw(canvas, cursor, self.ports.len(), tone, |row, field, width| {
            cells::port_cell(view, self.ports[row], field, Amount::Total, width)
        });
    }
}

/// What the table of a switch or of a host says about each link, after naming it.
pub fn link_columns(view: &View, canvas: &Canvas) -> Vec<Column<Field>> {
    let column = |field| cells::column(view, field, None);
    let mut columns = vec![column(Field::Rate).priority(2), column(Field::Rising)];
    columns.extend(Direction::BOTH.map(|direction| column(Field::Data(direction)).priority(1)));
    if canvas.width() >= 120 {
        columns.extend([column(Field::Wait).priority(5), column(Field::Finding).priority(4)]);
    }
    columns.extend([column(Field::UseBar).priority(3), column(Field::Trend).priority(6)]);
    columns
}

impl Page for SwitchPage {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let width = canvas.width();
        canvas.line(title(view, self.switch, width));
        canvas.line(identity(view, self.switch, width));
        let firmware = optics::of_node(view, self.switch);
        if !firmware.is_empty() {
            canvas.paragraph(Tone::Faint, &firmware.join(", "));
        }
        draw_story(view, &self.target, canvas);
        canvas.blank();
        self.draw_faceplate(view, cursor, canvas);
        let Some(&selected) = self.ports.get(cursor.index) else { return };
        canvas.line(finding_line(view, selected, width));
        port::preview(view, selected, canvas);
        self.draw_table(view, cursor, selected, canvas);
    }

    fn place(&self) -> Place {
        Place::Switch
    }

    fn rows(&self) -> Option<usize> {
        Some(self.ports.len())
    }

    fn key(&self, view: &View, row: usize) -> Option<RowKey> {
        Some(RowKey::Port(view.snapshot.topology.id(*self.ports.get(row)?)))
    }

    fn target(&self, view: &View, row: usize) -> Option<KeyTarget> {
        let end = self.ports.get(row).map(|&port| view.snapshot.topology.id(port).into());
        Some(KeyTarget { end: end.or(self.target.end), ..self.target.clone() })
    }

    fn home(&self, view: &View) -> usize {
        marks::worst(self.ports.iter().map(|&port| Mark::of_port(view, port)))
    }
}

/// `leaf12  Quantum-2 leaf`, and at the right how its ports are.
pub fn title(view: &View, switch: NodeIndex, width: usize) -> Line<'static> {
    let theme = view.theme;
    let totals = NodeTotals::of(view, switch);
    let mut title = vec![
        theme.span(Tone::Strong, view.node_name(switch, width / 2)),
        Span::raw(format!("  {} {}", view.model(switch), view.role(switch))),
    ];
    if let Some(since) = view.snapshot.topology[switch].lost {
        title.push(theme.span(Tone::Critical, format!("  lost since {}", view.time(since.wall))));
    }
    let sent = cells::data_rate(view, totals.data[Direction::Transmit as usize]);
    text::ruled(theme, title, &format!("{}/{} up, sends {sent}", totals.up, totals.ports), width)
}

/// GUID and LID, and the description if it says more than the name.
pub fn identity(view: &View, index: NodeIndex, width: usize) -> Line<'static> {
    let topology = &view.snapshot.topology;
    let node = &topology[index];
    let mut facts = vec![format!(" GUID {}", node.guid)];
    facts.extend(topology.ports_of(index).next().map(|(_, port)| format!("LID {}", port.lid)));
    if let Some(pcie) = view.snapshot.pcie(node.guid) {
        facts.push(format!("PCIe {}", pcie.link));
    }
    let position = topology.placement.position(node.guid);
    if !position.is_empty() {
        facts.push(position.to_string());
    }
    if node.description != *view.catalog.title(index) {
        facts.push(node.description.to_string());
    }
    view.theme.span(Tone::Faint, text::fit(view.theme, &facts.join("   "), width)).into()
}

/// What led here, and the findings about the node as a whole, in at most a third of the page.
pub fn draw_story(view: &View, target: &KeyTarget, canvas: &mut Canvas) {
    let width = canvas.width();
    let is_own = |id| target.finding.as_ref().is_some_and(|own| own.id == id);
    let mut lines = story::occasion(view, target, width);
    for finding in view.findings_of(target) {
        if is_own(finding.id.clone()) || finding.ends.iter().all(|end| end.port.is_none()) {
            lines.extend(story::finding_with_jobs(view, finding, width));
        }
    }
    let room = canvas.height() / 3 + 1;
    if lines.len() > room {
        lines.truncate(room - 1);
        lines.push(view.theme.span(Tone::Faint, " Enter shows the rest.").into());
    }
    canvas.lines(lines);
}

/// The worst finding of the selected port; blank if it has none.
pub fn finding_line(view: &View, port: PortIndex, width: usize) -> Line<'static> {
    let finding = cells::worst_finding(view, view.snapshot.topology.id(port).into());
    if finding.content.is_empty() {
        return Line::default();
    }
    let words = format!(" {}  {finding}", view.location(port).in_full());
    Span::styled(text::fit(view.theme, &words, width), finding.style).into()
}
