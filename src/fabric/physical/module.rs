//! A module as one port sees it.

use serde::{Deserialize, Serialize};

use super::dbm_text;
use crate::{
    fabric::{Direction, Port, Text},
    wire::vendor::{Limits, ModuleKind, ModuleLimits, ModulePage, WHOLE_DBM_STEP},
};

/// At or below this a lane carries no light. It is the least that a reading in microwatts can show.
const DARK_DBM: f32 = -30.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Module {
    pub kind: ModuleKind,
    pub vendor: Text,
    pub part: Text,
    pub serial: Text,
    pub firmware: Option<Text>,
    pub metres: Option<f32>,
    pub celsius: Option<f32>,
    pub volts: Option<f32>,
    /// Empty where the module measures no light.
    pub lanes: Vec<Lane>,
    /// Some of `lanes` may serve another port, or none: the device did not say which are this port's.
    pub has_other_lanes: bool,
    pub limits: ModuleLimits,
    /// Light is in whole dBm and in steps of 2 dB, as old firmware gives it.
    pub whole_dbm: bool,
    /// Darkness was then to be expected. A port can be seen up before its link's change has been dated.
    pub link_was_down: bool,
}

/// Light is in dBm, in the order of [`Direction::BOTH`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    /// In the module, from 1.
    pub number: u8,
    pub light: [Option<f32>; 2],
    /// In our first reading of this module since its link came up.
    pub first_light: [Option<f32>; 2],
    pub bias_ma: Option<f32>,
}

impl Lane {
    pub fn new(number: u8, tx_dbm: Option<f32>, rx_dbm: Option<f32>, bias_ma: Option<f32>) -> Self {
        Self { number, light: [tx_dbm, rx_dbm], first_light: [None; 2], bias_ma }
    }

    pub fn dbm(&self, direction: Direction) -> Option<f32> {
        self.light[direction as usize]
    }

    pub fn first_dbm(&self, direction: Direction) -> Option<f32> {
        self.first_light[direction as usize]
    }

    pub fn is_dark(dbm: f32) -> bool {
        dbm <= DARK_DBM
    }
}

impl Module {
    /// Whether the module has more lanes in use than the port's link has.
    pub fn needs_lane_map(page: &ModulePage, port: &Port) -> bool {
        page.lanes_in_use > lane_count(port)
    }

    /// `own_lanes` are those of the module that serve the port, from 0, if the device has said.
    pub fn new(page: &ModulePage, port: &Port, own_lanes: Option<&[u8]>) -> Self {
        let numbers: Vec<usize> = match own_lanes {
            // A link that is narrower than its port takes the first lanes, and leaves the others dark.
            Some(own) if port.is_up() => own.iter().take(lane_count(port)).map(|&lane| lane.into()).collect(),
            Some(own) => own.iter().map(|&lane| lane.into()).collect(),
            None => (0..page.lanes_in_use.max(lane_count(port))).collect(),
        };
        let lane = |index: usize| {
            let reading = page.lanes.get(index)?;
            Some(Lane::new(index as u8 + 1, reading.tx_dbm, reading.rx_dbm, reading.bias_ma))
        };
        let mut module = Self {
            kind: page.kind,
            vendor: page.vendor.as_str().into(),
            part: page.part.as_str().into(),
            serial: page.serial.as_str().into(),
            firmware: page.firmware.as_deref().map(Text::from),
            metres: page.metres,
            celsius: page.celsius,
            volts: page.volts,
            lanes: numbers.into_iter().filter_map(lane).collect(),
            has_other_lanes: own_lanes.is_none() && Self::needs_lane_map(page, port),
            limits: page.limits,
            whole_dbm: page.whole_dbm,
            link_was_down: !port.is_up(),
        };
        module.lanes.sort_by_key(|lane| lane.number);
        if port.is_up() {
            module.take_as_first_light();
        }
        if module.lanes.iter().all(|lane| lane.light == [None; 2]) {
            module.lanes.clear();
        }
        module
    }

    /// For a link that is up, on which darkness in every lane can only be a bad reading.
    fn take_as_first_light(&mut self) {
        for direction in Direction::BOTH {
            let is_bad_reading = self.lanes.iter().filter_map(|lane| lane.dbm(direction)).all(Lane::is_dark);
            for lane in &mut self.lanes {
                if is_bad_reading {
                    lane.light[direction as usize] = None;
                }
                lane.first_light[direction as usize] = lane.dbm(direction).filter(|&dbm| !Lane::is_dark(dbm));
            }
        }
    }

    pub(super) fn keep_first_light(&mut self, earlier: &Self) {
        for lane in &mut self.lanes {
            let Some(before) = earlier.lanes.iter().find(|before| before.number == lane.number) else { continue };
            lane.first_light =
                Direction::BOTH.map(|direction| before.first_dbm(direction).or(lane.first_dbm(direction)));
        }
    }

    /// The lanes that have a reading which can be held against this port, each with it.
    pub fn judged_lanes(&self, direction: Direction) -> impl Iterator<Item = (&Lane, f32)> + Clone {
        let read = self.lanes.iter().filter_map(move |lane| Some((lane, lane.dbm(direction)?)));
        read.filter(|&(_, dbm)| !(self.has_other_lanes && Lane::is_dark(dbm)))
    }

    pub fn light_limits(&self, direction: Direction) -> Option<Limits> {
        if direction == Direction::Receive { self.limits.rx_dbm } else { self.limits.tx_dbm }
    }

    /// How far apart two neighbouring values of its light are.
    pub fn step_db(&self) -> f32 {
        if self.whole_dbm { WHOLE_DBM_STEP } else { 0.0 }
    }

    /// `-3.0`, or `-3` where no more is known.
    pub fn dbm_text(&self, dbm: f32) -> String {
        if self.whole_dbm { format!("{dbm:.0}") } else { dbm_text(dbm.into()) }
    }

    /// `0.0 -3.0 -12.0 1.0`, with `?` for a lane that has no reading.
    pub fn lanes_text(&self, direction: Direction) -> String {
        let lane = |lane: &Lane| lane.dbm(direction).map_or("?".into(), |dbm| self.dbm_text(dbm));
        self.lanes.iter().map(lane).collect::<Vec<_>>().join(" ")
    }

    /// `NVIDIA MMA1T00-HS, serial MT2300XX00001, optical, 30 m`.
    pub fn title(&self) -> String {
        let model = format!("{} {}", self.vendor, self.part).trim().to_owned();
        let parts = [
            Some(model).filter(|model| !model.is_empty()),
            (!self.serial.is_empty()).then(|| format!("serial {}", self.serial)),
            Some(self.kind.to_string()),
            self.metres.map(|metres| format!("{metres} m")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

/// A port that has never been up is taken to have the usual four.
fn lane_count(port: &Port) -> usize {
    port.link.width.map_or(4, |width| width.lanes().into())
}
