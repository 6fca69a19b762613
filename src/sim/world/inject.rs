//! Makes each fault happen.

use std::time::Duration;

use super::{
    Quirks, Task, World,
    vendor::{Dimming, HEALTHY_PCIE},
};
use crate::{
    fabric::{Direction, LookupError, NodeIndex, PortIndex, Text},
    sim::{
        Builder, Copies, Fault, FaultError,
        counters::Change,
        fault::span,
        healthy::{best_settings, set_lid},
    },
    wire::{
        Counter, CounterSet, Key, Lid, PhysicalState, PortNumber, PortState,
        trap::TrapNumber,
        vendor::{DownReason, Fans, LastDown, PcieLink, PcieRate, Side, Version},
    },
};

type Outcome<T = ()> = Result<T, FaultError>;

impl World {
    pub fn inject(&mut self, fault: &Fault) -> Outcome {
        let revision = self.topology.revision();
        let outcome = self.apply(fault);
        if self.topology.revision() != revision {
            self.sweep();
        }
        outcome
    }

    fn apply(&mut self, fault: &Fault) -> Outcome {
        match *fault {
            Fault::Set { ref port, counter, value, copies } => self.count(port, counter, copies, Change::Set(value))?,
            Fault::Add { ref port, counter, amount, copies } => {
                self.count(port, counter, copies, Change::Add(amount))?
            }
            Fault::Rate { ref port, counter, per_second, copies } => {
                self.count(port, counter, copies, Change::Rate(per_second))?;
            }
            Fault::Clear { ref port, traffic } => {
                let counters = if traffic { CounterSet::ALL } else { CounterSet::ERRORS_AND_DETAILS };
                self.each_port(port, |world, port| {
                    world.change_counters(port, counters, Copies::Both, Change::Set(0))
                })?;
            }
            Fault::Load { ref port, share } => self.each_cable(port, |world, ends| {
                world.alter_link(ends, |world| {
                    for end in ends {
                        world.counters.traffic.set_load(end, share);
                    }
                });
            })?,

            Fault::Pull { ref port, seconds } => {
                self.interrupt(port, PhysicalState::Polling)?;
                if let Some(seconds) = seconds {
                    self.later(seconds, Fault::Plug { port: port.clone() });
                }
            }
            Fault::Disable { ref port } => self.interrupt(port, PhysicalState::Disabled)?,
            Fault::Plug { ref port } => self.each_cable(port, |world, ends| {
                world.cabling.interrupted.retain(|end, _| !ends.contains(end));
            })?,
            Fault::Move { ref port, ref to } => self.move_cable(self.one_port(port)?, self.free_port(to)?)?,
            Fault::Swap { ref port, ref with } => self.swap_plugs([self.one_port(port)?, self.one_port(with)?])?,
            Fault::AddNode { ref name, ref to } => self.add_adapter(name, self.free_port(to)?),
            Fault::Train { ref port, width, speed } => self.each_cable(port, |world, ends| {
                world.alter_link(ends, |world| {
                    for end in ends {
                        let link = &mut world.topology[end].link;
                        link.width = width.or(link.width);
                        link.speed = speed.or(link.speed);
                    }
                });
                world.note_retraining(ends);
            })?,
            Fault::Configure { ref port, mtu, vls, one_end } => self.each_cable(port, |world, ends| {
                for &end in &ends[..if one_end { 1 } else { 2 }] {
                    let link = &mut world.topology[end].link;
                    link.mtu_bytes = mtu.or(link.mtu_bytes);
                    link.data_vls = vls.or(link.data_vls);
                }
            })?,
            Fault::Pkeys { ref port, ref keys } => {
                self.each_port(port, |world, port| _ = world.settings.pkeys.insert(port, keys.clone()))?
            }
            Fault::HoldInit { ref port } => {
                self.each_cable(port, |world, ends| world.cabling.held_in_init.extend(ends))?
            }
            Fault::Activate { ref port } => self.each_cable(port, |world, ends| {
                world.cabling.held_in_init.retain(|end| !ends.contains(end));
            })?,

            Fault::Dim { ref port, lane, db, seconds, transmit } => {
                let direction = if transmit { Direction::Transmit } else { Direction::Receive };
                let dimming = Dimming { lane, direction, db, from: self.now, lasting: span(seconds) };
                self.each_port(port, |world, port| world.cage_mut(port).dimming.push(dimming))?;
            }
            Fault::BitErrors { ref port, raw, effective, symbol } => {
                let rates = (self.now, [raw, effective.unwrap_or(symbol), symbol]);
                self.each_port(port, |world, port| world.cage_mut(port).error_rates.push(rates))?;
            }
            Fault::LastDown { ref port, reason } => {
                let kept = LastDown { by: Side::ThisEnd, local: DownReason(reason), remote: DownReason::NONE };
                self.each_port(port, |world, port| world.cage_mut(port).last_down = kept)?;
            }
            Fault::Module { ref port, ref serial, celsius, copper } => self.each_port(port, |world, port| {
                for served in world.module_ports(port) {
                    let cage = world.cage_mut(served);
                    cage.serial.clone_from(serial);
                    cage.celsius = celsius;
                    cage.is_copper = copper;
                }
            })?,
            Fault::Firmware { ref node, version, ref psid } => self.each_node(node, |world, node| {
                world.board_mut(node).version = version.map(Version);
                world.board_mut(node).psid.clone_from(psid);
            })?,
            Fault::Registers { ref node, how, seconds } => self.each_node(node, |world, node| {
                world.board_mut(node).registers = how;
                world.board_mut(node).register_time = span(seconds);
            })?,
            Fault::VsKey { ref node, key } => {
                self.each_node(node, |world, node| world.board_mut(node).vs_key = Some(Key::new(key)))?
            }
            Fault::Cooling { ref node, celsius, ref slow_fans } => self.each_node(node, |world, node| {
                world.board_mut(node).celsius = celsius;
                world.board_mut(node).fans = Fans { too_slow: Fans::mask(slow_fans), too_fast: 0 };
            })?,

            Fault::Pcie { ref node, generation, lanes, slot_generation, lacks_power } => {
                let card = HEALTHY_PCIE.card;
                let slot = slot_generation.unwrap_or(card.generation);
                let active = PcieRate {
                    generation: generation.unwrap_or(slot.min(card.generation)),
                    lanes: lanes.unwrap_or(card.lanes),
                };
                let link = PcieLink { active, slot_generation: Some(slot), lacks_power, ..HEALTHY_PCIE };
                self.each_node(node, |world, node| world.board_mut(node).pcie = Some(link))?;
            }
            Fault::Kill { ref node } => self.each_node(node, |world, node| world.power(node, false))?,
            Fault::Revive { ref node } => self.each_node(node, |world, node| world.power(node, true))?,
            Fault::Reboot { ref node, seconds } => {
                self.each_node(node, |world, node| world.power(node, false))?;
                self.later(seconds, Fault::Revive { node: node.clone() });
            }
            Fault::Rename { ref node, ref name } => self.each_node(node, |world, node| world.rename(node, name))?,
            Fault::Lid { ref port, lid } => {
                self.each_port(port, |world, port| set_lid(&mut world.topology, port, Lid(lid)))?
            }
            Fault::Impersonate { ref node, ref of } => {
                let holder = self.topology.find_node(of).map(|node| self.topology[node].guid);
                let guid = holder.or_else(|unknown| of.parse().map_err(|_| unknown))?;
                self.misbehave(node, |quirks| quirks.claimed_guid = Some(guid))?;
            }
            Fault::ClaimPorts { ref node, ports } => {
                self.misbehave(node, |quirks| quirks.claimed_ports = Some(ports))?
            }

            Fault::Silence { ref node, to } => self.misbehave(node, |quirks| quirks.silence = Some(to))?,
            Fault::Agent { ref node, agent } => {
                self.each_node(node, |world, node| world.devices[node.get()].agent = agent)?
            }
            Fault::Slow { ref node, seconds } => self.misbehave(node, |quirks| quirks.service_time = span(seconds))?,
            Fault::Busy { ref node, share } => self.misbehave(node, |quirks| quirks.busy_share = share)?,
            Fault::Redirect { ref node, endless } => {
                self.misbehave(node, |quirks| {
                    quirks.redirects = true;
                    quirks.redirects_endlessly = endless;
                })?;
            }
            Fault::MKey { ref node, key, level } => {
                self.misbehave(node, |quirks| quirks.required_key = (key != 0 && level >= 2).then(|| Key::new(key)))?;
            }
            Fault::ServiceLevel { ref node, sl } => self.misbehave(node, |quirks| quirks.sl = sl)?,
            Fault::Recover { ref node } => {
                self.each_node(node, |world, node| world.devices[node.get()].quirks = None)?
            }

            Fault::StartSm { ref node, priority } => self.start_manager(self.manager_port(node)?, priority),
            Fault::StopSm {} => {
                if let Some(port) = self.managers.master() {
                    self.stop_managers_on(self.topology[port].node);
                }
            }
            Fault::EndSm { ref node } => self.each_node(node, Self::stop_managers_on)?,
            Fault::SecondMaster { ref node, priority } => self.start_second_master(self.manager_port(node)?, priority),
            Fault::Handover { seconds } => self.hand_over(span(seconds)),
            Fault::Follow { ref port, sm_lid, prefix } => self.each_port(port, |world, port| {
                let holder = world.topology.addressed_port(port);
                world.settings.sm_lids.insert(holder, sm_lid.map(Lid));
                world.settings.prefixes.insert(holder, prefix);
            })?,
            Fault::NoSm {} => self.unconfigure(),
            Fault::Route { ref node, ref to, exit } => {
                let destination = self.topology.addressed_port(self.one_port(to)?);
                self.each_node(node, |world, node| {
                    _ = world.tables.forced.insert((node, destination), PortNumber(exit))
                })?;
            }
            Fault::Traps { on } => self.managers.traps_off = !on,
            Fault::Trap { ref port, number } => {
                self.each_port(port, |world, port| world.report(&world.notice(number.map(TrapNumber), port)))?;
            }
            Fault::Storm { ref port, number, per_second, seconds } => {
                let ports = self.ports(port)?;
                let gap = span(ports.len() as f64 / per_second);
                if gap.is_zero() {
                    return Ok(());
                }
                for port in ports {
                    let notice = self.notice(number.map(TrapNumber), port);
                    self.plan(Duration::ZERO, Task::Storm { notice, gap, until: self.now + span(seconds) });
                }
            }
            Fault::ReportsTaken { on } => {
                self.managers.reports_taken = on;
                self.managers.subscribed = [on; 2];
            }

            Fault::Latency { seconds, jitter } => {
                self.delivery.latency = span(seconds);
                self.delivery.jitter = span(jitter);
            }
            Fault::Loss { share } => self.delivery.loss = share,
            Fault::TimeoutRecords { on } => self.delivery.timeout_records = on,
            Fault::Garble { how, share } => {
                self.delivery.garbles.retain(|&(other, _)| other != how);
                self.delivery.garbles.extend((share > 0.0).then_some((how, share)));
            }
            Fault::RemoveDevice {} => self.removed = true,
        }
        Ok(())
    }

    fn later(&mut self, seconds: f64, fault: Fault) {
        self.plan(span(seconds), Task::Fault { fault, every: None });
    }

    fn count(&mut self, ports: &str, counter: Counter, copies: Copies, change: Change) -> Outcome {
        self.each_port(ports, |world, port| world.change_counters(port, CounterSet::only(counter), copies, change))
    }

    fn misbehave(&mut self, nodes: &str, change: impl Fn(&mut Quirks)) -> Outcome {
        self.each_node(nodes, |world, node| change(world.devices[node.get()].quirks.get_or_insert_default()))
    }

    fn interrupt(&mut self, ports: &str, resting: PhysicalState) -> Outcome {
        self.each_cable(ports, |world, [near, _]| world.cabling.interrupted.extend([(near, resting)]))
    }

    fn power(&mut self, node: NodeIndex, on: bool) {
        let was_off = std::mem::replace(&mut self.devices[node.get()].off, !on);
        if !on {
            self.stop_managers_on(node);
        } else if was_off {
            self.board_mut(node).started = Some(self.now);
        }
        for port in self.topology[node].slots() {
            self.relink(port);
            if on && was_off {
                self.change_counters(port, CounterSet::ALL, Copies::Both, Change::Set(0));
            }
        }
    }

    fn rename(&mut self, index: NodeIndex, name: &str) {
        let node = &mut self.topology[index];
        node.name = Text::from(name);
        node.description = node.name.clone();
        let first_port = self.topology.ports_of(index).next().map(|(port, _)| port);
        if let Some(port) = first_port {
            self.raise(TrapNumber::LOCAL_CHANGE, port);
        }
    }

    fn move_cable(&mut self, from: PortIndex, to: PortIndex) -> Outcome {
        let far = self.cable(from).ok_or_else(|| FaultError::NoCable(self.topology.port_title(from)))?;
        if self.topology[from].is_up() {
            self.set_link_state([from, far], PortState::Down);
        }
        self.topology[from].former_peer = None;
        self.topology[from].physical = PhysicalState::Polling;
        self.cabling.interrupted.retain(|end, _| ![from, far].contains(end));
        self.sweep();
        self.topology[to].link = self.topology[from].link;
        self.lay_cable(to, far);
        Ok(())
    }

    fn swap_plugs(&mut self, ports: [PortIndex; 2]) -> Outcome {
        let cable = |port| self.cable(port).ok_or_else(|| FaultError::NoCable(self.topology.port_title(port)));
        let far_ends = [cable(ports[0])?, cable(ports[1])?];
        for (near, far) in ports.into_iter().zip(far_ends) {
            if self.topology[near].is_up() {
                self.set_link_state([near, far], PortState::Down);
            }
        }
        self.sweep();
        self.lay_cable(ports[0], far_ends[1]);
        self.lay_cable(ports[1], far_ends[0]);
        Ok(())
    }

    fn manager_port(&self, node: &str) -> Outcome<PortIndex> {
        let port = self.ports(node)?.first().copied().ok_or_else(|| FaultError::NoCable(node.to_owned()))?;
        Ok(self.topology.addressed_port(port))
    }

    fn add_adapter(&mut self, name: &str, to: PortIndex) {
        let mut builder = Builder { topology: std::mem::take(&mut self.topology) };
        let node = builder.adapter(name);
        self.topology = builder.topology;
        self.equip_new_nodes();
        for port in self.topology[node].slots() {
            self.topology[port].link = best_settings(&self.topology, port, to);
            self.topology[to].link = best_settings(&self.topology, to, port);
            self.lay_cable(port, to);
        }
    }

    fn lay_cable(&mut self, near: PortIndex, far: PortIndex) {
        self.topology.connect(near, far);
        self.topology.disconnect(near);
        self.relink(near);
    }

    fn each_node(&mut self, given: &str, mut act: impl FnMut(&mut Self, NodeIndex)) -> Outcome {
        for node in self.nodes(given)? {
            act(self, node);
        }
        Ok(())
    }

    fn each_port(&mut self, given: &str, mut act: impl FnMut(&mut Self, PortIndex)) -> Outcome {
        for port in self.ports(given)? {
            act(self, port);
        }
        Ok(())
    }

    /// Acts on the two ends of each cable, the named end first, and lets the link follow.
    fn each_cable(&mut self, given: &str, mut act: impl FnMut(&mut Self, [PortIndex; 2])) -> Outcome {
        let cables: Vec<_> =
            self.ports(given)?.into_iter().filter_map(|near| Some([near, self.cable(near)?])).collect();
        for &ends in &cables {
            act(self, ends);
            self.relink(ends[0]);
        }
        if cables.is_empty() { Err(FaultError::NoCable(given.to_owned())) } else { Ok(()) }
    }

    fn nodes(&self, given: &str) -> Outcome<Vec<NodeIndex>> {
        if given == "*" {
            return Ok(self.topology.nodes().map(|(index, _)| index).collect());
        }
        let nodes = self.topology.find_nodes(given);
        if nodes.is_empty() { Err(LookupError::NoNode(given.to_owned()).into()) } else { Ok(nodes) }
    }

    fn ports(&self, given: &str) -> Outcome<Vec<PortIndex>> {
        let numbered = given.rsplit_once('/').and_then(|(node, number)| Some((node, PortNumber(number.parse().ok()?))));
        let Some((node, port)) = numbered else {
            let ports = self.nodes(given)?.into_iter().flat_map(|node| self.topology.ports_of(node));
            return Ok(ports.map(|(index, _)| index).collect());
        };
        let missing = || LookupError::NoPort { node: node.to_owned(), port }.into();
        self.nodes(node)?.into_iter().map(|node| self.topology[node].port(port).ok_or_else(missing)).collect()
    }

    pub fn one_port(&self, given: &str) -> Outcome<PortIndex> {
        match self.ports(given)?[..] {
            [port] => Ok(port),
            _ => Err(FaultError::NotOnePort(given.to_owned())),
        }
    }

    fn free_port(&self, given: &str) -> Outcome<PortIndex> {
        let port = self.one_port(given)?;
        let taken = self.cable(port).is_some() || self.topology[port].number == PortNumber::MANAGEMENT;
        if taken { Err(FaultError::Occupied(given.to_owned())) } else { Ok(port) }
    }
}
