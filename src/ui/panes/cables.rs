//! The Cables pane: a row for each link, with the worse of its two ends.

use std::sync::Arc;

use ratatui::text::Span;
use thousands::Separable;

use crate::{
    fabric::{
        PortIndex,
        physical::{Extent, Module, dbm_text, rate_text},
    },
    ui::{
        cells,
        details::optics,
        marks::Mark,
        page::{Order, Page, RowKey},
        pane::{Pane, Shows},
        theme::Tone,
        view::{
            View,
            rank::{self, Rank},
        },
        widgets::{Canvas, Column, Cursor, Table},
    },
    units,
    wire::vendor::{DARK_DBM, ModuleKind, Topic},
};

pub const PANE: Pane = Pane {
    title: "Cables",
    about: "Each link's weakest lane, bit error rates and hottest module. Opening it reads them all; / finds a serial.",
    views: &[],
    shows: Shows::Modules,
    build: |view| Arc::new(Cables::new(view)),
};

/// From this height on, the selected link's lanes stand below the list.
const TALL: usize = 40;

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Name,
    Peer,
    Kind,
    Light,
    RawBer,
    SymbolBer,
    Celsius,
    Serial,
    PeerSerial,
    Finding,
}

const SORTABLE: [Part; 5] = [Part::Name, Part::Light, Part::RawBer, Part::SymbolBer, Part::Celsius];

impl Part {
    fn title(self) -> &'static str {
        match self {
            Self::Name => "Port",
            Self::Peer => "Other end",
            Self::Kind => "Module",
            Self::Light => "Rx dBm",
            Self::RawBer => "Raw BER",
            Self::SymbolBer => "Sym BER",
            Self::Celsius => "Temp",
            Self::Serial => "Serial",
            Self::PeerSerial => "Other serial",
            Self::Finding => " Finding",
        }
    }
}

struct Cables {
    /// Each by the end that its row names first.
    links: Vec<PortIndex>,
    order: Part,
}

impl Cables {
    fn new(view: &View) -> Self {
        let order = view.query.order(&SORTABLE, Part::Light);
        let reversed = view.query.choices().reversed;
        let needle = view.query.filter().trim().to_lowercase();
        let links = view.catalog.ports.iter().copied().filter(|&port| is_listed(view, port, &needle));
        // A rank is of 0 or more, and the weakest light is the worst.
        let rank = |worst: f64| Rank::of(if order == Part::Light { f64::from(-DARK_DBM) - worst } else { worst });
        let links = match order {
            Part::Name => rank::by_name(links, reversed),
            _ => rank::by_rank(links.map(|port| (port, worst(view, port, order).map(rank))), reversed),
        };
        Self { links, order }
    }

    fn table(&self, view: &View, canvas: &Canvas) -> Table<Part> {
        let column = |part: Part| {
            let title = part.title();
            let column = match part {
                Part::Name => cells::name_column(part, title, view.catalog.switch_port_width()),
                Part::Peer => cells::name_column(part, title, view.catalog.port_width()),
                Part::Light | Part::RawBer => Column::number(part, title, 7),
                Part::Celsius => Column::number(part, title, 4),
                Part::SymbolBer => Column::number(part, title, 7).priority(1),
                Part::Serial => Column::words(part, title, 13, 16).priority(2),
                Part::Kind => Column::words(part, title, 11, 11).priority(3),
                Part::PeerSerial => Column::words(part, title, 13, 16).priority(4),
                Part::Finding => Column::words(part, title, 24, 70).priority(5),
            };
            column.sorted(cells::sort_mark(view, part == self.order, matches!(part, Part::Name | Part::Light)))
        };
        let readings = [Part::Name, Part::Peer, Part::Light, Part::RawBer, Part::SymbolBer, Part::Celsius];
        let words = [Part::Serial, Part::PeerSerial, Part::Kind, Part::Finding];
        Table::new(canvas, readings.into_iter().chain(words).map(column).collect())
    }
}

impl Page for Cables {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let extent = match view.snapshot.physical.extent {
            Extent::Nothing => "not read, since vendor MADs are switched off".into(),
            Extent::Ignored => "not read, since the fabric ignores vendor MADs".into(),
            Extent::Suspects => "only suspects have been read".into(),
            Extent::Reading { done, ports } => {
                format!("reading: {} of {}", done.separate_with_commas(), units::plural(ports, "port"))
            }
            Extent::Everything => "the worse end of each".into(),
        };
        canvas.caption(units::plural(self.links.len(), "cable"), [view.query.filter_note(), extent]);
        let Some(&selected) = self.links.get(cursor.index) else {
            return canvas.paragraph(Tone::Plain, &cells::why_no_counters(view));
        };
        if canvas.height() >= TALL {
            let lines = optics::lines(view, selected, canvas.width());
            canvas.bottom(canvas.height() * 2 / 5).lines(lines);
        }
        let tone = Mark::of_port(view, selected).highlight();
        self.table(view, canvas)
            .draw(canvas, cursor, self.links.len(), tone, |row, part, width| cell(view, self.links[row], part, width));
    }

    fn rows(&self) -> Option<usize> {
        Some(self.links.len())
    }

    fn key(&self, view: &View, row: usize) -> Option<RowKey> {
        Some(RowKey::Link(view.snapshot.topology.id(*self.links.get(row)?)))
    }

    fn orders(&self) -> Vec<Order> {
        SORTABLE.map(|part| Order { name: part.title(), in_force: part == self.order, all_zero: false }).into()
    }
}

/// A link stands once, by its switch. A port with no link stands if it holds a module.
fn is_listed(view: &View, port: PortIndex, needle: &str) -> bool {
    let snapshot = &view.snapshot;
    let topology = &snapshot.topology;
    let precedence = |end| (!topology.node_of(end).is_switch(), snapshot.hosts.tier(topology[end].node), end);
    let stands_for_link = match topology.far_end(port) {
        Some(far) => precedence(port) < precedence(far) && !view.leads_to_sharp(port),
        None => topology[port].is_up() || snapshot.module(port).is_some_and(|it| it.kind != ModuleKind::Unplugged),
    };
    let is_named = |module: &Module| [&module.serial, &module.part].iter().any(|it| it.to_lowercase().contains(needle));
    let is_found = |end| view.filter.admits_port(topology, end) || snapshot.module(end).is_some_and(|it| is_named(it));
    // A switch's port 0 has counters, but no cable.
    topology[port].listed && stands_for_link && topology.link_ends(port).any(is_found)
}

/// Of the two ends. The light of a link that is down says nothing of its cable.
fn worst(view: &View, port: PortIndex, part: Part) -> Option<f64> {
    let snapshot = &view.snapshot;
    let ends = snapshot.topology.link_ends(port).filter_map(|end| snapshot.physical_port(end));
    let amounts = ends.filter_map(|end| match part {
        Part::Light if snapshot.topology[port].is_up() => end.weakest_lane().map(f64::from),
        Part::RawBer => end.present_rates()?.raw,
        Part::SymbolBer => end.present_rates()?.symbol,
        Part::Celsius => end.module.as_ref()?.celsius.map(f64::from),
        _ => None,
    });
    amounts.reduce(if part == Part::Light { f64::min } else { f64::max })
}

fn cell(view: &View, port: PortIndex, part: Part, width: usize) -> Span<'static> {
    let snapshot = &view.snapshot;
    let (id, far) = (snapshot.topology.id(port), snapshot.topology.far_end(port));
    let serial =
        |end: Option<PortIndex>| cells::known(view, end.and_then(|end| Some(snapshot.module(end)?.serial.to_string())));
    let amount = |text: fn(f64) -> String| cells::known(view, worst(view, port, part).map(text));
    match part {
        Part::Name => view.theme.span(Mark::of_port(view, port).highlight(), view.port_name(port, width)),
        Part::Peer => cells::known(view, far.map(|far| view.port_name(far, width))),
        Part::Kind => match snapshot.module(port) {
            Some(module) => Span::raw(module.kind.to_string()),
            None => view.theme.span(Tone::Faint, snapshot.physical.why_unknown(id.guid, Topic::Module)),
        },
        Part::Light => amount(dbm_text),
        Part::RawBer | Part::SymbolBer => amount(rate_text),
        Part::Celsius => amount(|celsius| format!("{celsius:.0}")),
        Part::Serial => serial(Some(port)),
        Part::PeerSerial => serial(far),
        Part::Finding => cells::indented(cells::worst_finding(view, id.into())),
    }
}
