//! What light, temperature and bit errors say against a link, and which part they point at.

use std::cmp::Reverse;

use super::{bit_errors::ErrorRecord, facts::Facts};
use crate::{
    fabric::{
        Direction, PortIndex,
        physical::{Lane, Module},
    },
    health::{Snapshot, Thresholds, thresholds::PhysicalLimits},
    wire::vendor::{Limits, ModuleKind},
};

/// The signs of a weak link, in the order in which they point at a part, the surest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    Transmitted,
    Temperature,
    Received,
    BitErrors,
}

#[derive(Clone, Debug)]
pub struct Weakness {
    /// The end that measured it.
    pub port: PortIndex,
    pub sign: Sign,
    /// How far past its limit the value is, in dB or degrees.
    pub excess: f64,
    /// `lane 3 receives -12.0 dBm, below the module's limit of -10.0`.
    pub text: String,
}

pub fn sort(weaknesses: &mut [Weakness]) {
    weaknesses.sort_by_key(|weakness| (weakness.sign, Reverse(weakness.excess.abs().to_bits())));
}

/// A module's weaknesses. It has none while its link is down, or if its
/// reading is from before it came up.
pub fn of_module(snapshot: &Snapshot, port: PortIndex, thresholds: &Thresholds) -> Vec<Weakness> {
    let module = snapshot.physical_port(port).and_then(|read| snapshot.if_current(port, &read.module));
    let module = module.filter(|module| snapshot.topology[port].is_up() && !module.link_was_down);
    let Some(module) = module else { return Vec::new() };
    let mut weaknesses = Vec::new();
    if let Some(celsius) = module.celsius
        && let Some((side, limit)) = outside(celsius, module.limits.celsius)
    {
        let text = format!("the module is at {celsius:.0} °C, {side} its limit of {limit:.0}");
        weaknesses.push(Weakness { port, sign: Sign::Temperature, excess: (celsius - limit).abs().into(), text });
    }
    for (direction, sign, verb) in
        [(Direction::Transmit, Sign::Transmitted, "sends"), (Direction::Receive, Sign::Received, "receives")]
    {
        for (lane, dbm) in module.judged_lanes(direction) {
            if let Some((excess, why)) = judge_lane(module, (lane, dbm), direction, thresholds.physical) {
                let text = format!("lane {} {verb} {} dBm, {why}", lane.number, module.dbm_text(dbm));
                weaknesses.push(Weakness { port, sign, excess: excess.into(), text });
            }
        }
    }
    weaknesses
}

fn outside(value: f32, limits: Option<Limits>) -> Option<(&'static str, f32)> {
    match limits? {
        Limits { low, .. } if value < low => Some(("below", low)),
        Limits { high, .. } if value > high => Some(("above", high)),
        _ => None,
    }
}

fn judge_lane(
    module: &Module,
    (lane, dbm): (&Lane, f32),
    direction: Direction,
    limits: PhysicalLimits,
) -> Option<(f32, String)> {
    if let Some((side, limit)) = outside(dbm, module.light_limits(direction))
        && (dbm - limit).abs() >= module.step_db()
    {
        return Some(((dbm - limit).abs(), format!("{side} the module's limit of {}", module.dbm_text(limit))));
    }
    // Two rounded readings can seem a whole step further apart than they are.
    let rounding = module.step_db();
    let below = |reference: Option<f32>, allowed_db: f64, what: &str| {
        let drop = reference? - dbm;
        let excess = drop - rounding - allowed_db as f32;
        if excess >= 0.0 { Some((excess, format!("{} dB below {what}", module.dbm_text(drop)))) } else { None }
    };
    let siblings = module.judged_lanes(direction).filter(|(other, _)| other.number != lane.number);
    let mut siblings: Vec<_> = siblings.map(|(_, dbm)| dbm).collect();
    siblings.sort_by(f32::total_cmp);
    below(siblings.get(siblings.len() / 2).copied(), limits.lane_spread_db, "its siblings")
        .or_else(|| below(lane.first_dbm(direction), limits.lane_fade_db, "its first reading"))
}

/// The weaknesses of both ends of a link, the most telling first, whichever end is given.
pub fn of_link(facts: &Facts, port: PortIndex) -> Vec<Weakness> {
    let mut ends: Vec<_> = facts.topology().link_ends(port).collect();
    ends.sort_unstable();
    let mut weaknesses: Vec<_> = ends.into_iter().flat_map(|end| of_end(facts, end)).collect();
    sort(&mut weaknesses);
    weaknesses
}

pub fn of_end(facts: &Facts, port: PortIndex) -> Vec<Weakness> {
    let mut weaknesses = of_module(facts.snapshot, port, facts.thresholds);
    if let Some(record) = ErrorRecord::of(facts, port) {
        weaknesses.extend(of_bit_errors(facts.snapshot, port, record, facts.thresholds));
    }
    weaknesses
}

/// The rates that are above their limits today.
pub fn of_bit_errors(
    snapshot: &Snapshot,
    port: PortIndex,
    record: ErrorRecord,
    thresholds: &Thresholds,
) -> Vec<Weakness> {
    let mut weaknesses = Vec::new();
    for rate in record.high_rates(snapshot.topology[port].link.speed, thresholds) {
        if !rate.is_old() {
            weaknesses.push(Weakness { port, sign: Sign::BitErrors, excess: rate.excess_db(), text: rate.to_string() });
        }
    }
    weaknesses
}

/// Which part to suspect, given the first of a link's weaknesses.
pub fn advice(snapshot: &Snapshot, weakness: &Weakness) -> String {
    let topology = &snapshot.topology;
    let (near, far) = (weakness.port, topology.far_end(weakness.port));
    let module = |end: PortIndex| match snapshot.module(end).filter(|module| !module.serial.is_empty()) {
        Some(module) => format!("the module in {} (serial {})", topology.port_title(end), module.serial),
        None => format!("the module in {}", topology.port_title(end)),
    };
    let measures = |end, direction| snapshot.module(end).is_some_and(|it| it.judged_lanes(direction).next().is_some());
    let is_one_piece =
        snapshot.module(near).is_some_and(|it| matches!(it.kind, ModuleKind::Active | ModuleKind::Copper));
    match weakness.sign {
        Sign::Temperature => {
            format!("Check the airflow and the fans around {}; if they are sound, replace it.", module(near))
        }
        _ if is_one_piece => {
            "Suspect the cable, which is one piece with its modules: reseat it, then replace it.".into()
        }
        Sign::Transmitted => format!("Suspect {}: its laser is out of range. Replace it.", module(near)),
        Sign::Received if far.is_some_and(|far| measures(far, Direction::Transmit)) => {
            "Suspect the fibre, since the far end transmits well: clean both connectors, then replace the fibre.".into()
        }
        Sign::Received => {
            let far_module = far.map_or("the far module".into(), module);
            format!("Suspect the fibre or {far_module}, whose output is not known: clean both connectors first.")
        }
        Sign::BitErrors if measures(near, Direction::Receive) => {
            format!(
                "Suspect {}, or its port, since the light that arrives is good: reseat it, then replace it.",
                module(near)
            )
        }
        Sign::BitErrors => "Reseat and clean both ends; if the rate stays high, replace the cable.".into(),
    }
}
