//! A host's page: all of its adapters, with their leaves, rates and findings.

use ratatui::text::{Line, Span};
use rustc_hash::FxHashSet;

use super::{story, switch};
use crate::{
    fabric::{
        Direction, End, NodeIndex, PortIndex, Text,
        hosts::{Adapter, Host},
    },
    health::Finding,
    ui::{
        cells::{self, Field},
        graphs,
        marks::{self, Mark},
        page::{Page, RowKey},
        place::Place,
        target::KeyTarget,
        theme::Tone,
        view::{Amount, View},
        widgets::{Canvas, Column, Cursor, Table, text},
    },
    units,
};

/// The titles, two adapters, and the line that says that there are more.
const FEWEST_TABLE_ROWS: usize = 4;

/// A host's port, or the place of an adapter that hosts like it have.
#[derive(Clone)]
pub enum Socket {
    Port(PortIndex),
    /// With its name, where the others' names tell which it is.
    Missing(Option<Text>),
}

impl Socket {
    pub fn port(&self) -> Option<PortIndex> {
        match self {
            Self::Port(port) => Some(*port),
            Self::Missing(_) => None,
        }
    }

    pub fn mark(&self, view: &View) -> Mark {
        self.port().map_or(Mark::Missing, |port| Mark::of_port(view, port))
    }
}

/// In the order of the adapters' names, with each missing one in its usual place.
pub fn sockets(view: &View, host: &Host) -> Vec<Socket> {
    let topology = &view.snapshot.topology;
    let usual = view.catalog.usual_adapters(topology, host);
    let ports = |adapter: &Adapter| topology.ports_of(adapter.node).map(|(port, _)| Socket::Port(port));
    let missing = usual.len().saturating_sub(host.adapters.len());
    if missing == 0 || !host.adapters.iter().all(|adapter| usual.contains(&adapter.name)) {
        return host
            .adapters
            .iter()
            .flat_map(ports)
            .chain(std::iter::repeat_n(Socket::Missing(None), missing))
            .collect();
    }
    let mut sockets = Vec::new();
    for name in usual {
        let before = sockets.len();
        sockets.extend(host.adapters.iter().filter(|adapter| adapter.name == *name).flat_map(ports));
        if sockets.len() == before {
            sockets.push(Socket::Missing(Some(name.clone())));
        }
    }
    sockets
}

pub struct HostPage {
    target: KeyTarget,
    /// The adapter that was opened.
    adapter: NodeIndex,
    name: Text,
    sockets: Vec<Socket>,
}

impl HostPage {
    /// An adapter whose host is not known has the page to itself.
    pub fn new(view: &View, target: KeyTarget, adapter: NodeIndex) -> Self {
        let own_ports = view.snapshot.topology.ports_of(adapter).map(|(port, _)| Socket::Port(port));
        match view.snapshot.hosts.host_of(adapter) {
            Some(host) => Self { target, adapter, name: host.name.clone(), sockets: sockets(view, host) },
            None => Self { target, adapter, name: view.catalog.title(adapter).clone(), sockets: own_ports.collect() },
        }
    }

    fn ports(&self) -> Vec<PortIndex> {
        self.sockets.iter().filter_map(Socket::port).collect()
    }

    /// `mlx5_3`: a port without the host's name, which the page's title has.
    fn cell(&self, view: &View, socket: &Socket, field: Field, width: usize) -> Span<'static> {
        let name = match (socket, field) {
            (&Socket::Port(port), Field::Name) => {
                let whole = view.location(port).to_string();
                whole.strip_prefix(&format!("{} ", self.name)).unwrap_or(&whole).to_owned()
            }
            (&Socket::Port(port), Field::Panel) => {
                let switch_port = view.snapshot.topology.far_end(port);
                return switch_port
                    .map(|far| cells::port_cell(view, far, field, Amount::Total, width))
                    .unwrap_or_default();
            }
            (&Socket::Port(port), _) => return cells::port_cell(view, port, field, Amount::Total, width),
            (Socket::Missing(name), Field::Name) => name.as_deref().unwrap_or("?").to_owned(),
            (Socket::Missing(_), Field::Peer) => return view.theme.span(Tone::Warning, "missing"),
            (Socket::Missing(_), _) => return Span::default(),
        };
        let mark = socket.mark(view).glyph(view.theme);
        Span::styled(format!("{mark} {}", text::fit_name(view.theme, &name, width.saturating_sub(2))), mark.style)
    }

    fn draw_table(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let widest = self.sockets.iter().map(|socket| self.cell(view, socket, Field::Name, 30).width()).max();
        let mut columns = vec![
            Column::name(Field::Name, "Adapter", 10, widest.unwrap_or(0) + 1),
            cells::name_column(Field::Peer, "Switch port", view.catalog.switch_port_width()),
            cells::column(view, Field::Panel, None),
        ];
        columns.extend(switch::link_columns(view, canvas));
        let tone = self.sockets.get(cursor.index).map_or(Tone::Plain, |socket| socket.mark(view).highlight());
        Table::new(canvas, columns).draw(canvas, cursor, self.sockets.len(), tone, |row, field, width| {
            self.cell(view, &self.sockets[row], field, width)
        });
    }

    /// The findings of all its adapters, each once: those of the `selected` port, and then the others, the worst first.
    fn stories(&self, view: &View, selected: Option<PortIndex>, width: usize) -> Vec<Vec<Line<'static>>> {
        let of_port = |port| view.findings_of(&KeyTarget::at(view.snapshot.topology.id(port)));
        let mut others: Vec<&Finding> = self.ports().into_iter().flat_map(of_port).collect();
        others.sort_by_key(|finding| (finding.mute.is_some(), std::cmp::Reverse(finding.severity)));
        let mut told = FxHashSet::default();
        let mut stories = Vec::new();
        for finding in selected.into_iter().flat_map(of_port).chain(others) {
            if told.insert(&finding.id) {
                let subject = story::subject(view, finding, width.saturating_sub(1));
                let mut lines = vec![Line::from(view.theme.span(Tone::Strong, format!(" {subject}")))];
                lines.extend(story::finding_with_jobs(view, finding, width));
                stories.push(lines);
            }
        }
        stories
    }
}

impl Page for HostPage {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let theme = view.theme;
        let topology = &view.snapshot.topology;
        let width = canvas.width();
        let ports = self.ports();
        let up = ports.iter().filter(|&&port| topology[port].is_up()).count();
        let title = vec![
            theme.span(Tone::Strong, text::fit_name(theme, &self.name, width / 2)),
            Span::raw(format!("  {}", view.model(self.adapter))),
        ];
        canvas.line(text::ruled(
            theme,
            title,
            &format!("{up} of {} up", units::plural(self.sockets.len(), "port")),
            width,
        ));
        let selected = self.sockets.get(cursor.index).and_then(Socket::port);
        canvas.line(switch::identity(view, selected.map_or(self.adapter, |port| topology[port].node), width));
        let occasion = story::occasion(view, &self.target, width);
        canvas.lines(occasion.into_iter().take(canvas.height() / 3));

        let stories = self.stories(view, selected, width);
        let longest = stories.iter().map(Vec::len).max().unwrap_or(0);
        let room = canvas.height().saturating_sub(longest).max(FEWEST_TABLE_ROWS);
        self.draw_table(view, cursor, &mut canvas.top(room.min(self.sockets.len() + 1)));
        if canvas.height() >= longest + 2 {
            canvas.line(marks::legend(theme, self.sockets.iter().map(|socket| socket.mark(view))));
            canvas.blank();
        }
        for (position, story) in stories.into_iter().enumerate() {
            // Half of an advice misleads. The table marks the others, and selecting one brings it first.
            if position > 0 && story.len() > canvas.height() {
                break;
            }
            canvas.lines(story);
            canvas.blank();
        }
        if canvas.height() >= 3 {
            let both = Direction::BOTH.map(|direction| graphs::data(view, &ports, direction));
            canvas.lines(graphs::row(view, &both, width, canvas.height().min(10)));
        }
    }

    fn place(&self) -> Place {
        Place::Host
    }

    fn rows(&self) -> Option<usize> {
        Some(self.sockets.len())
    }

    fn key(&self, view: &View, row: usize) -> Option<RowKey> {
        Some(RowKey::Port(view.snapshot.topology.id(self.sockets.get(row)?.port()?)))
    }

    fn target(&self, view: &View, row: usize) -> Option<KeyTarget> {
        let port = self.sockets.get(row)?.port()?;
        Some(KeyTarget { end: Some(End::from(view.snapshot.topology.id(port))), ..self.target.clone() })
    }

    fn home(&self, view: &View) -> usize {
        let is_opened =
            |socket: &Socket| socket.port().is_some_and(|port| view.snapshot.topology[port].node == self.adapter);
        self.sockets.iter().position(is_opened).unwrap_or(0)
    }
}
