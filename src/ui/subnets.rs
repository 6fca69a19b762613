//! The subnets that the dashboard has shown. Each goes on being watched, and keeps its place on screen.

use super::{App, Options};
use crate::{
    fabric::{Phase, Text},
    workers::Source,
};

/// Starts watching the subnet behind a port of this host, such as `mlx5_8/1`.
pub type OpenSubnet<'a> = &'a mut dyn FnMut(&str) -> Result<Source, String>;

pub struct Subnet {
    pub source: Source,
    pub app: App,
}

pub struct Subnets<'a> {
    /// The one that the dashboard started with comes first.
    all: Vec<Subnet>,
    shown: usize,
    options: Options,
    open: OpenSubnet<'a>,
}

impl<'a> Subnets<'a> {
    pub fn new(source: Source, options: Options, open: OpenSubnet<'a>) -> Self {
        Self { all: vec![Subnet { source, app: App::new(options.clone()) }], shown: 0, options, open }
    }

    pub fn shown(&mut self) -> &mut Subnet {
        &mut self.all[self.shown]
    }

    pub fn show(&mut self, port: &Text) {
        if let Some(known) = self.all.iter().position(|subnet| subnet.lies_behind(port)) {
            self.shown = known;
            return;
        }
        match (self.open)(port) {
            Ok(source) => {
                self.shown = self.all.len();
                self.all.push(Subnet { source, app: App::new(self.options.clone()) });
            }
            Err(why) => self.shown().app.refuse(format!("{port}: {why}")),
        }
    }

    /// Call it when the source on screen has closed. False if that was the first, which ends the dashboard.
    pub fn fall_back(&mut self) -> bool {
        if self.shown == 0 {
            return false;
        }
        let device = self.all.remove(std::mem::take(&mut self.shown)).source.snapshots.borrow().origin.device.clone();
        self.shown().app.refuse(format!("{device} can no longer be read; `fabrictop doctor` with its -C says why."));
        true
    }
}

impl Subnet {
    fn lies_behind(&self, port: &Text) -> bool {
        let snapshot = self.source.snapshots.borrow();
        let origin = &snapshot.origin;
        origin.device == *port || snapshot.phase == Phase::Polling && !origin.other_subnets.contains(port)
    }
}
