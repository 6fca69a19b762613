//! What the firmware says of each end of a link, with its lanes drawn against the module's limits.

use ratatui::text::{Line, Span};

use crate::{
    fabric::{
        Direction, NodeIndex, PortIndex,
        physical::{Lane, Module, rate_text},
    },
    ui::{theme::Tone, view::View, widgets::text},
    units,
    wire::vendor::{Fans, Limits, Topic, plausible_age},
};

const GAUGE: usize = 24;
/// The cells beyond each limit.
const MARGIN: usize = 3;
const DIRECTIONS: [(Direction, &str); 2] = [(Direction::Receive, "receives"), (Direction::Transmit, "sends")];

/// Nothing if neither end has been asked.
pub fn lines(view: &View, port: PortIndex, width: usize) -> Vec<Line<'static>> {
    let topology = &view.snapshot.topology;
    if topology.link_ends(port).all(|end| view.snapshot.physical.device(topology.id(end).guid).is_none()) {
        return Vec::new();
    }
    let ends = topology.link_ends(port).flat_map(|end| of_end(view, end, width));
    std::iter::once(text::heading(view.theme, "Modules", width)).chain(ends).collect()
}

fn of_end(view: &View, end: PortIndex, width: usize) -> Vec<Line<'static>> {
    let (theme, snapshot) = (view.theme, &view.snapshot);
    let unknown = |topic| snapshot.physical.why_unknown(snapshot.topology.id(end).guid, topic);
    let module = snapshot.module(end);
    let title = match module {
        Some(module) => format!("{}{}; read {}", module.title(), temperature(module), view.time(module.read)),
        None => format!("module {}", unknown(Topic::Module)),
    };
    let name = theme.span(Tone::Strong, format!(" {}  ", view.port_name(end, width / 3)));
    let mut lines = text::paragraph(theme, Tone::Plain, name, &title, width);
    if let Some(module) = module.filter(|module| !module.lanes.is_empty()) {
        lines.push(heading(view, module));
        lines.extend(module.lanes.iter().map(|lane| of_lane(view, module, lane)));
    }
    let read = snapshot.physical_port(end);
    let errors = read.and_then(|read| read.bit_errors.as_ref()).map(|errors| {
        let [raw, effective, symbol] = [errors.rates.raw, errors.rates.effective, errors.rates.symbol]
            .map(|rate| rate.map_or("?".into(), rate_text));
        let over = plausible_age(errors.counts.span).map(|span| format!(" over {}", units::duration(span)));
        format!("BER{}: raw {raw}, effective {effective}, symbol {symbol}", over.unwrap_or_default())
    });
    let facts = [
        errors.or_else(|| snapshot.topology[end].is_up().then(|| format!("BER {}", unknown(Topic::BitErrors)))),
        read.and_then(|read| Some(format!("Diagnosis: {}", read.diagnosis.as_ref()?.message))),
        read.and_then(|read| Some(format!("Last drop: {}", read.last_down.as_ref()?.reason))),
        Some(of_node(view, snapshot.topology[end].node).join(", ")).filter(|facts| !facts.is_empty()),
    ];
    lines.extend(text::paragraph(
        theme,
        Tone::Plain,
        "   ",
        &facts.into_iter().flatten().collect::<Vec<_>>().join(". "),
        width,
    ));
    lines
}

/// The PCIe link, firmware, uptime, temperature and fans, as far as they were read.
pub fn of_node(view: &View, node: NodeIndex) -> Vec<String> {
    let Some(device) = view.snapshot.physical.device(view.snapshot.topology[node].guid) else { return Vec::new() };
    let mut facts = Vec::new();
    if let Some(pcie) = &device.pcie {
        facts.push(format!("PCIe {}", pcie.link));
    }
    if let Some(firmware) = &device.firmware {
        facts.push(format!("Firmware {} for {}", firmware.version, firmware.psid));
        facts.extend(firmware.uptime.map(|uptime| format!("up {}", units::duration(uptime))));
    }
    facts.extend(device.temperature.as_ref().map(|chip| format!("chip {:.0} °C", chip.celsius)));
    facts.extend(device.fans.as_ref().map(|fans| match Fans::numbers(fans.too_slow | fans.too_fast).count() {
        0 => "fans in range".into(),
        count => format!("{} out of range", units::plural(count, "fan tachometer")),
    }));
    facts
}

fn temperature(module: &Module) -> String {
    let limit = module.limits.celsius.map(|limits| format!(" (limit {:.0})", limits.high)).unwrap_or_default();
    module.celsius.map(|celsius| format!(", {celsius:.0} °C{limit}")).unwrap_or_default()
}

fn heading(view: &View, module: &Module) -> Line<'static> {
    let title = |(direction, verb): (Direction, &str)| {
        let limits = module.light_limits(direction);
        let limits = limits.map(|it| format!(", limits {} to {}", module.dbm_text(it.low), module.dbm_text(it.high)));
        text::pad_right(&format!("{verb} dBm{}", limits.unwrap_or_default()), GAUGE + 10)
    };
    let shared = if module.has_other_lanes { "lane?" } else { "lane " };
    view.theme.span(Tone::Faint, format!("   {shared} {}", DIRECTIONS.map(title).concat())).into()
}

fn of_lane(view: &View, module: &Module, lane: &Lane) -> Line<'static> {
    let mut line = Line::from(format!("   {:<6}", lane.number));
    for (direction, _) in DIRECTIONS {
        let (dbm, limits) = (lane.dbm(direction), module.light_limits(direction));
        let is_outside = dbm.zip(limits).is_some_and(|(dbm, limits)| !(limits.low..=limits.high).contains(&dbm));
        let tone = if is_outside { Tone::Warning } else { Tone::Plain };
        line.push_span(view.theme.span(tone, format!("{:>5} ", dbm.map_or("?".into(), |dbm| module.dbm_text(dbm)))));
        match dbm.zip(limits) {
            Some((dbm, limits)) => line.spans.extend(gauge(view, dbm, limits)),
            None => line.push_span(" ".repeat(GAUGE)),
        }
        line.push_span("    ");
    }
    line
}

/// `   |──────●───|   `, with the mark beyond a bar if the value is beyond that limit.
fn gauge(view: &View, dbm: f32, limits: Limits) -> impl Iterator<Item = Span<'static>> {
    let (theme, glyphs) = (view.theme, view.theme.glyphs());
    let (low_bar, high_bar) = (MARGIN, GAUGE - MARGIN - 1);
    let share = (dbm - limits.low) / (limits.high - limits.low);
    let place = (low_bar as f32 + share * (high_bar - low_bar) as f32).round() as usize;
    let (place, mark) = if dbm < limits.low {
        (place.min(low_bar - 1), theme.span(Tone::Warning, glyphs.warning))
    } else if dbm > limits.high {
        (place.clamp(high_bar + 1, GAUGE - 1), theme.span(Tone::Warning, glyphs.warning))
    } else {
        (place.clamp(low_bar + 1, high_bar - 1), theme.span(Tone::Good, glyphs.good))
    };
    (0..GAUGE).map(move |cell| match cell {
        _ if cell == place => mark.clone(),
        _ if cell == low_bar || cell == high_bar => theme.span(Tone::Faint, "|"),
        _ if (low_bar..high_bar).contains(&cell) => theme.span(Tone::Faint, glyphs.rule),
        _ => Span::raw(" "),
    })
}
