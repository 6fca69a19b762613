//! Each node's firmware, as the vendor class shows it: modules, bit errors, temperature and fans.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::World;
use crate::{
    fabric::{Direction, Moment, Node, NodeIndex, PortIndex},
    sim::Registers,
    wire::{
        Key, Mad, PhysicalState, PortNumber, Speed,
        mad::{Class, MadView, Method, Status},
        vendor::{
            BitErrors, ChipPort, DownReason, ErrorCounts, Fans, GeneralInfo, LaneReading, LastDown, Limits, ModuleKind,
            ModuleLimits, ModulePage, PcieLink, PcieRate, PortAddress, PowerUnit, Side, Temperature, Troubleshooting,
            VendorGet, Version, ib_port, module_lanes,
        },
    },
};

/// How long the fabric has been running when the simulation begins.
const AGE: Duration = Duration::from_hours(16 * 24);
const LANES_A_PORT: u8 = 4;
const BEST_PCIE: PcieRate = PcieRate { generation: 5, lanes: 16 };
pub const HEALTHY_PCIE: PcieLink = PcieLink {
    active: BEST_PCIE,
    card: BEST_PCIE,
    slot_generation: Some(BEST_PCIE.generation),
    slot_lanes: None,
    lacks_power: false,
};
const LIMITS: ModuleLimits = ModuleLimits {
    celsius: Some(Limits { low: -5.0, high: 80.0 }),
    rx_dbm: Some(Limits { low: -8.0, high: 5.0 }),
    tx_dbm: Some(Limits { low: -6.0, high: 5.0 }),
};

/// Only what differs from healthy hardware is kept.
#[derive(Default)]
pub struct Hardware {
    pub boards: FxHashMap<NodeIndex, Board>,
    pub cages: FxHashMap<PortIndex, Cage>,
}

#[derive(Clone, Default)]
pub struct Board {
    pub registers: Registers,
    pub vs_key: Option<Key>,
    pub register_time: Duration,
    pub version: Option<Version>,
    pub psid: Option<String>,
    pub started: Option<Moment>,
    pub celsius: Option<f32>,
    pub fans: Fans,
    pub pcie: Option<PcieLink>,
}

#[derive(Clone, Default)]
pub struct Cage {
    pub is_copper: bool,
    pub serial: Option<String>,
    pub celsius: Option<f32>,
    pub dimming: Vec<Dimming>,
    /// From when on, and the raw, the effective and the symbol BER.
    pub error_rates: Vec<(Moment, [f64; 3])>,
    pub last_down: LastDown,
}

#[derive(Clone, Copy)]
pub struct Dimming {
    /// Of the port, from 1.
    pub lane: u8,
    pub direction: Direction,
    pub db: f32,
    pub from: Moment,
    pub lasting: Duration,
}

/// The two ports of a twin OSFP cage share one module of eight lanes.
fn has_twin_cages(node: &Node) -> bool {
    node.is_switch() && node.model() == Some("Quantum-2") && node.port_count & !1 == 64
}

/// As on real switches, the chip's ports are not the IB ports.
fn ib_port_of(node: &Node, ChipPort(number): ChipPort) -> PortNumber {
    let has_room_for_gaps = node.is_switch() && node.port_count <= node.highest_chip_port() / 2;
    match (has_room_for_gaps, number % 2) {
        (false, _) => PortNumber(number),
        (true, 1) => PortNumber(number / 2 + 1),
        (true, _) => PortNumber::MANAGEMENT,
    }
}

/// From 0 to 1, and always the same for one port and purpose.
fn scatter(port: PortIndex, purpose: u8) -> f32 {
    fastrand::Rng::with_seed(u64::from(port.0) << 8 | u64::from(purpose)).f32()
}

impl World {
    pub fn answer_vendor(&self, addressed: PortIndex, request: MadView<'_>) -> Option<Mad> {
        let board = self.hardware.boards.get(&self.topology[addressed].node).cloned().unwrap_or_default();
        if board.registers == Registers::Silent || board.vs_key.is_some_and(|key| key != request.vs_key()) {
            return None;
        }
        let mut answer = request.response(Status::OK);
        let outcome = match VendorGet::of(request) {
            Some(asked) if request.method() == Method::GET => {
                self.fill_vendor(addressed, &board, asked, answer.payload_mut())
            }
            _ => Err(Status::UNSUPPORTED),
        };
        Some(outcome.map_or_else(|status| request.response(status), |()| answer))
    }

    pub fn register_time(&self, addressed: PortIndex, request: MadView<'_>) -> Duration {
        match self.hardware.boards.get(&self.topology[addressed].node) {
            Some(board) if request.class() == Class::VENDOR => board.register_time,
            _ => Duration::ZERO,
        }
    }

    pub fn board_mut(&mut self, node: NodeIndex) -> &mut Board {
        self.hardware.boards.entry(node).or_default()
    }

    pub fn cage_mut(&mut self, port: PortIndex) -> &mut Cage {
        self.hardware.cages.entry(port).or_default()
    }

    /// Keeps the reason for each end of a link that is going down.
    pub fn note_link_down(&mut self, ends: [PortIndex; 2]) {
        let cause = |end: PortIndex| match self.cabling.interrupted.get(&end) {
            Some(PhysicalState::Disabled) => Some([DownReason::COMMAND, DownReason::PEER_DISABLED]),
            Some(_) => Some([DownReason::LOCK_LOST; 2]),
            None if self.devices[self.topology[end].node.get()].off => Some([DownReason::NONE, DownReason::PEER_RESET]),
            None => None,
        };
        let Some((culprit, [own, other])) = ends.into_iter().find_map(|end| Some((end, cause(end)?))) else { return };
        for end in ends {
            let (by, local) = if end == culprit { (Side::ThisEnd, own) } else { (Side::FarEnd, other) };
            self.cage_mut(end).last_down = LastDown { by, local, remote: DownReason::NONE };
        }
    }

    fn fill_vendor(
        &self,
        addressed: PortIndex,
        board: &Board,
        request: VendorGet,
        out: &mut [u8],
    ) -> Result<(), Status> {
        let node = self.topology.node_of(addressed);
        let is_old = board.registers == Registers::Old;
        let find = |address| {
            let number = match address {
                PortAddress::Ib(_) if is_old => PortNumber::MANAGEMENT,
                PortAddress::Ib(number) => number,
                PortAddress::Chip(number) => ib_port_of(node, number),
            };
            node.port(number)
                .filter(|&port| self.topology[port].number != PortNumber::MANAGEMENT)
                .ok_or(Status::INVALID_FIELD)
        };
        match request {
            _ if node.is_aggregation_node() => return Err(Status::UNSUPPORTED),
            VendorGet::Firmware => self.general_info(node, board).emit(out),
            _ if board.registers == Registers::Refused => return Err(Status::UNSUPPORTED),
            VendorGet::Temperature => {
                let celsius = board.celsius.unwrap_or(48.0 + 14.0 * scatter(addressed, 0));
                Temperature { celsius, limit: Some(105.0) }.emit(out);
            }
            VendorGet::Fans => board.fans.emit(out),
            VendorGet::Pcie => board.pcie.unwrap_or(HEALTHY_PCIE).emit(out),
            VendorGet::Module(port, unit) => self.module(find(port)?, is_old || unit == PowerUnit::WholeDbm).emit(out),
            VendorGet::BitErrors(port) if node.is_older_than_hdr() => {
                let counts = self.error_counts(find(port)?);
                BitErrors::emit(ErrorCounts { symbol: counts.effective, ..counts }, out);
            }
            VendorGet::BitErrors(port) => BitErrors::emit(self.error_counts(find(port)?), out),
            VendorGet::Diagnosis(port) => self.diagnosis(find(port)?).emit(out),
            VendorGet::LastDown(port) => self.cage(find(port)?).last_down.emit(out),
            VendorGet::Lanes(port) => {
                let first = self.first_lane(find(PortAddress::Chip(port))?);
                module_lanes::emit(&Vec::from_iter(first..first + LANES_A_PORT), out);
            }
            VendorGet::PortMap(port) => ib_port::emit(self.topology[find(PortAddress::Chip(port))?].number, out),
        }
        Ok(())
    }

    fn general_info(&self, node: &Node, board: &Board) -> GeneralInfo {
        let (version, psid) =
            if node.is_switch() { ([31, 2012, 1068], "SIM_SWITCH") } else { ([28, 40, 1000], "SIM_ADAPTER") };
        GeneralInfo {
            version: board.version.unwrap_or(Version(version)),
            psid: board.psid.clone().unwrap_or_else(|| format!("{psid}{:04X}", node.device_id)),
            uptime: board.started.map_or(AGE + self.now.since(Moment::START), |started| self.now.since(started)),
            has_registers: true,
        }
    }

    fn cage(&self, port: PortIndex) -> Cage {
        self.hardware.cages.get(&port).cloned().unwrap_or_default()
    }

    /// The ports that one module serves, in the order of their lanes.
    pub fn module_ports(&self, port: PortIndex) -> Vec<PortIndex> {
        let node = self.topology.node_of(port);
        let first = (self.topology[port].number.0.saturating_sub(1) & !1) + 1;
        match has_twin_cages(node) {
            true => [first, first + 1].into_iter().filter_map(|number| node.port(PortNumber(number))).collect(),
            false => vec![port],
        }
    }

    fn first_lane(&self, port: PortIndex) -> u8 {
        if self.module_ports(port).first() == Some(&port) { 0 } else { LANES_A_PORT }
    }

    fn module(&self, port: PortIndex, whole_dbm: bool) -> ModulePage {
        let (ports, cage) = (self.module_ports(port), self.cage(port));
        if ports.iter().all(|&port| self.cable(port).is_none()) {
            return ModulePage { kind: ModuleKind::Unplugged, ..ModulePage::default() };
        }
        let first = ports[0];
        let serial = cage.serial.unwrap_or_else(|| format!("SIM{:09}", first.0));
        let named = ModulePage { vendor: "SIMULATED".into(), serial, whole_dbm, ..ModulePage::default() };
        if cage.is_copper {
            return ModulePage { kind: ModuleKind::Copper, part: "DAC-2M".into(), metres: Some(2.0), ..named };
        }
        let mut lanes = [LaneReading::default(); 8];
        let served = ports.iter().flat_map(|&port| (1..=LANES_A_PORT).map(move |lane| (port, lane)));
        for (reading, (port, lane)) in lanes.iter_mut().zip(served) {
            let sent = |port| 1.0 + scatter(port, lane) - self.loss(port, lane, Direction::Transmit);
            // The far end of a narrow link has no laser for the other lanes.
            let is_used = self.topology[port].link.width.is_none_or(|width| lane <= width.lanes());
            let launched = match self.topology[port].peer {
                Some(far) if is_used => sent(far),
                _ => f32::NEG_INFINITY,
            };
            let arriving = launched - 0.5 - scatter(port, 8 + lane);
            let rx_dbm = (arriving - self.loss(port, lane, Direction::Receive)).max(-40.0);
            *reading = LaneReading { rx_dbm: Some(rx_dbm), tx_dbm: Some(sent(port)), bias_ma: Some(7.25) };
        }
        ModulePage {
            kind: ModuleKind::Optical,
            part: if ports.len() > 1 { "OSFP-2xSR4" } else { "OSFP-SR4" }.into(),
            metres: Some(30.0),
            celsius: cage.celsius.or(Some(47.0 + 18.0 * scatter(first, 16))),
            volts: Some(3.3),
            lanes,
            limits: LIMITS,
            ..named
        }
    }

    fn loss(&self, port: PortIndex, lane: u8, direction: Direction) -> f32 {
        let all = self.hardware.cages.get(&port).into_iter().flat_map(|cage| &cage.dimming);
        let so_far = |dimming: &Dimming| match self.now.since(dimming.from) {
            elapsed if elapsed < dimming.lasting => dimming.db * elapsed.div_duration_f32(dimming.lasting),
            _ => dimming.db,
        };
        all.filter(|dimming| dimming.lane == lane && dimming.direction == direction).map(so_far).sum()
    }

    fn error_counts(&self, port: PortIndex) -> ErrorCounts {
        let link = self.topology[port].link;
        let lanes = f64::from(link.width.map_or(0, |width| width.lanes()));
        let bits_a_second = lanes * link.speed.map_or(0.0, Speed::signalling_gbps) * 1e9;
        let span = AGE + self.now.since(Moment::START);
        let usual =
            if link.speed >= Some(Speed::Hdr) { 10f64.powf(-10.0 + 3.0 * f64::from(scatter(port, 17))) } else { 0.0 };
        // Each rate holds for all the time since it was set, in place of the one before it.
        let mut errors = [usual * span.as_secs_f64(), 0.0, 0.0];
        let mut before = [usual, 0.0, 0.0];
        for (from, rates) in self.cage(port).error_rates {
            let held = self.now.since(from);
            for kind in 0..3 {
                errors[kind] += (rates[kind] - before[kind]) * held.as_secs_f64();
            }
            before = rates;
        }
        let [raw, effective, symbol] = errors.map(|errors| (errors * bits_a_second) as u64);
        ErrorCounts { span, bits: (span.as_secs_f64() * bits_a_second) as u64, raw, effective, symbol }
    }

    fn diagnosis(&self, port: PortIndex) -> Troubleshooting {
        let errs = self.cage(port).error_rates.last().is_some_and(|(_, [raw, _, symbol])| *raw > 1e-5 || *symbol > 0.0);
        let status = match self.topology[port].physical {
            PhysicalState::LinkUp if errs => 15,
            PhysicalState::LinkUp => Troubleshooting::NO_ISSUE,
            PhysicalState::Disabled => 1,
            _ => 57,
        };
        Troubleshooting { status, message: String::new() }
    }
}
