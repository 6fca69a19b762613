//! The map: a band for each tier, the top one first, and a cell for each switch.

use std::cmp::Reverse;

use ratatui::text::{Line, Span};
use thousands::Separable;

use crate::{
    fabric::{End, Manager, NodeIndex},
    ui::{
        cells,
        details::{
            faceplate::Faceplate,
            switch::{self, SwitchPage},
        },
        marks::{self, Mark},
        page::{Page, RowKey},
        place::Place,
        target::KeyTarget,
        theme::Tone,
        view::View,
        widgets::{Canvas, Cursor, Layout, Spot, text},
    },
    units,
};

/// Cells stand in groups of this many, so that they can be counted.
const GROUP: usize = 8;

/// With this many rows left under the map, the selected switch has its whole page there.
const TALL: usize = 20;

pub struct Map {
    /// By tier, then by name.
    switches: Vec<Switch>,
    by_traffic: bool,
}

struct Switch {
    node: NodeIndex,
    tier: Option<u8>,
    mark: Mark,
    /// The mean share of capacity of its links.
    load: Option<f64>,
}

/// How much room a switch gets.
#[derive(Clone, Copy, PartialEq)]
enum Density {
    Named,
    Spaced,
    Packed,
}

#[derive(Default)]
struct Picture {
    lines: Vec<Line<'static>>,
    spots: Vec<Spot>,
}

impl Map {
    pub fn new(view: &View, by_traffic: bool) -> Self {
        let snapshot = &view.snapshot;
        let switch = |&node: &NodeIndex| Switch {
            node,
            tier: view.tier(node),
            mark: Mark::of_node(view, node),
            load: if by_traffic { mean_load(view, node) } else { None },
        };
        let nodes = view.catalog.nodes.iter().filter(|&&node| snapshot.topology[node].is_switch());
        let mut switches: Vec<Switch> = nodes.map(switch).collect();
        switches.sort_by_key(|switch| Reverse(switch.tier));
        Self { switches, by_traffic }
    }

    /// With no cursor and no names, for the Overview.
    pub fn glance(&self, view: &View, width: usize, height: usize) -> Vec<Line<'static>> {
        let mut lines = self.best_picture(view, None, &[Density::Spaced], width, height.saturating_sub(1)).lines;
        lines.push(self.legend(view));
        lines
    }

    fn legend(&self, view: &View) -> Line<'static> {
        let marks = self.switches.iter().map(|switch| switch.mark);
        if self.by_traffic {
            marks::load_legend(view.theme, marks, "all links full")
        } else {
            marks::legend(view.theme, marks)
        }
    }

    /// At the first of these densities that fits the height, or else packed.
    fn best_picture(
        &self,
        view: &View,
        selected: Option<usize>,
        densities: &[Density],
        width: usize,
        height: usize,
    ) -> Picture {
        let may_fit = |&density: &Density| self.switches.len() <= height * self.per_row(view, density, width);
        let mut pictures =
            densities.iter().copied().filter(may_fit).map(|density| self.picture(view, selected, density, width));
        let fitting = pictures.find(|picture| picture.lines.len() <= height);
        fitting.unwrap_or_else(|| self.picture(view, selected, Density::Packed, width))
    }

    fn name_width(view: &View, width: usize) -> usize {
        view.catalog.switch_port_width().saturating_sub("/64".len()).min(width / 4)
    }

    fn per_row(&self, view: &View, density: Density, width: usize) -> usize {
        let name = Self::name_width(view, width);
        let groups = |cell: usize| width.saturating_sub(name + 2) / (GROUP * cell + 1) * GROUP;
        let cells = match density {
            Density::Named => width / (name + 4),
            Density::Spaced => groups(2),
            Density::Packed => groups(1),
        };
        // Whole groups keep like switches in like columns.
        if cells > GROUP { cells / GROUP * GROUP } else { cells.max(1) }
    }

    fn picture(&self, view: &View, selected: Option<usize>, density: Density, width: usize) -> Picture {
        let theme = view.theme;
        let name_width = Self::name_width(view, width);
        let name = |switch: &Switch| text::pad_right(&view.node_name(switch.node, name_width), name_width);
        let mut picture = Picture::default();
        for tier in self.switches.chunk_by(|a, b| a.tier == b.tier) {
            let title = theme.span(Tone::Strong, tier_title(view, tier));
            let trouble = marks::tally(tier.iter().map(|switch| switch.mark));
            picture.lines.push(text::ruled(theme, vec![title], &trouble, width));
            for row in tier.chunks(self.per_row(view, density, width)) {
                let first = picture.spots.len();
                let has_cursor = selected.is_some_and(|index| (first..first + row.len()).contains(&index));
                let mut line = Line::default();
                if density != Density::Named {
                    line.push_span(if has_cursor { ">" } else { " " });
                    line.push_span(theme.span(Tone::Faint, name(&row[0])));
                }
                for (column, switch) in row.iter().enumerate() {
                    let is_selected = selected == Some(picture.spots.len());
                    picture.spots.push(Spot { row: picture.lines.len(), column });
                    let glyph = match density {
                        _ if self.by_traffic => switch.mark.or_load(theme, switch.load),
                        Density::Packed => switch.mark.packed_glyph(theme),
                        Density::Named | Density::Spaced => switch.mark.glyph(theme),
                    };
                    if density == Density::Named {
                        let tone = if switch.mark > Mark::Noted { switch.mark.tone() } else { Tone::Plain };
                        let style = if is_selected { theme.highlight(tone) } else { theme.style(tone) };
                        line.push_span(marks::cell(theme, glyph, is_selected));
                        line.spans.extend([Span::styled(name(switch), style), Span::raw(" ")]);
                        continue;
                    }
                    if column % GROUP == 0 {
                        line.push_span(" ");
                    }
                    if density == Density::Spaced {
                        line.push_span(" ");
                    }
                    line.push_span(if is_selected { glyph.patch_style(theme.highlight(Tone::Plain)) } else { glyph });
                }
                picture.lines.push(line);
            }
        }
        picture
    }
}

impl Page for Map {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let hosts = units::plural(view.snapshot.hosts.all().len(), "host");
        let hosts = if view.snapshot.scope.is_none() { hosts } else { String::new() };
        let shading = if self.by_traffic { "by traffic" } else { "by health" };
        canvas.caption(units::plural(self.switches.len(), "switch"), [hosts, shading.to_owned()]);
        let managers = managers(view, canvas.width());
        canvas.lines(managers);
        let Some(selected) = self.switches.get(cursor.index) else {
            let why = if view.catalog.nodes.is_empty() {
                cells::why_no_counters(view)
            } else {
                "No switch. v shows the hosts.".to_owned()
            };
            return canvas.paragraph(Tone::Plain, &why);
        };
        let width = canvas.width();
        let node = &view.snapshot.topology[selected.node];
        let finding = cells::worst_finding(view, End { guid: node.guid, port: None });
        let about = [
            Line::default(),
            switch::title(view, selected.node, width),
            Span::styled(text::fit(view.theme, &format!(" {finding}"), width), finding.style).into(),
        ];
        let room = canvas.height().saturating_sub(about.len() + 1);
        let picture = self.best_picture(view, Some(cursor.index), &[Density::Named, Density::Spaced], width, room);
        let row = picture.spots[cursor.index].row;
        cursor.layout = Layout::Picture(picture.spots);

        let mut map = canvas.top(picture.lines.len().min(room));
        let shown = map.window(cursor, row, picture.lines.len());
        map.lines(picture.lines.into_iter().skip(shown.start));
        canvas.line(self.legend(view));
        if canvas.height() >= TALL {
            let page = SwitchPage::new(view, KeyTarget::at(End { guid: node.guid, port: None }), selected.node);
            canvas.blank();
            return page.draw(view, &mut Cursor::at(page.home(view)), canvas);
        }
        canvas.lines(about);
        let (faceplate, _) = Faceplate::new(view, selected.node).picture(view, None, self.by_traffic, width);
        if faceplate.len() <= canvas.height() {
            canvas.lines(faceplate);
        }
    }

    fn place(&self) -> Place {
        Place::Map
    }

    fn rows(&self) -> Option<usize> {
        Some(self.switches.len())
    }

    fn key(&self, view: &View, row: usize) -> Option<RowKey> {
        Some(RowKey::Node(view.snapshot.topology[self.switches.get(row)?.node].guid))
    }

    /// On the switch of the worst finding, if it has one.
    fn home(&self, view: &View) -> usize {
        let worst = view.snapshot.findings.iter().find(|finding| finding.mute.is_none());
        let is_named = |switch: &Switch| {
            let guid = view.snapshot.topology[switch.node].guid;
            worst.is_some_and(|finding| finding.ends.iter().any(|end| end.guid == guid))
        };
        marks::worst(self.switches.iter().map(|switch| (switch.mark, is_named(switch))))
    }
}

fn tier_title(view: &View, tier: &[Switch]) -> String {
    match view.role(tier[0].node) {
        "leaf" if tier.len() > 1 => format!("{} leaves", tier.len().separate_with_commas()),
        "switch" => units::plural(tier.len(), "other switch"),
        role => units::plural(tier.len(), role),
    }
}

fn mean_load(view: &View, switch: NodeIndex) -> Option<f64> {
    let ports =
        view.snapshot.topology.ports_of(switch).filter(|(index, port)| port.is_up() && !view.leads_to_sharp(*index));
    let shares: Vec<f64> = ports.filter_map(|(port, _)| view.share_of_capacity(port)).collect();
    (!shares.is_empty()).then(|| shares.iter().sum::<f64>() / shares.len() as f64)
}

/// Each SM with its state and priority, on two lines at most.
fn managers(view: &View, width: usize) -> Vec<Line<'static>> {
    let all: Vec<_> = view.snapshot.managers.all().map(Manager::in_full).collect();
    if all.is_empty() {
        return Vec::new();
    }
    let mut lines =
        text::paragraph(view.theme, Tone::Plain, view.theme.span(Tone::Faint, " SM "), &all.join(", "), width);
    lines.truncate(2);
    lines
}
