//! Which of this host's ports to see the fabric through.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::{
    TransportError,
    sysfs::{Bridge, HostPort, HostPorts},
};
use crate::{
    fabric::hostlist::natural_order,
    wire::{Guid, PortNumber, PortState},
};

/// What `-C` and `-P` ask for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PortChoice {
    pub adapter: Option<String>,
    pub port: Option<PortNumber>,
}

/// One way into a fabric. The two halves are the same port, except on a planarized (XDR) adapter.
#[derive(Clone, Copy, Debug)]
pub struct Entrance<'a> {
    /// Carries SMPs, on QP0.
    pub(super) subnet: Half<'a>,
    /// Carries PMA and SA traffic, on QP1.
    pub(super) general: Half<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Half<'a> {
    pub port: &'a HostPort,
    pub device: &'a Path,
}

impl PortChoice {
    /// Best first, one for each port GUID, and never none.
    pub fn entrances<'a>(&self, host: &'a HostPorts) -> Result<Vec<Entrance<'a>>, TransportError> {
        let chosen = self.infiniband_ports(host)?;
        let mut entrances: Vec<_> =
            chosen.iter().filter(|port| port.is_up()).filter_map(|port| Entrance::through(port, host)).collect();
        entrances.sort_by_key(|it| (it.subnet.port.sm_disabled, it.general.port.state != PortState::Active));
        let mut seen = FxHashSet::default();
        entrances.retain(|entrance| entrance.guid().0 == 0 || seen.insert(entrance.guid()));
        if !entrances.is_empty() {
            return Ok(entrances);
        }
        if chosen.iter().any(|port| port.is_up()) {
            return Err(TransportError::ModuleNotLoaded);
        }
        let ports = chosen.iter().map(|port| format!("{} ({})", port.name(), port.physical)).collect();
        Err(TransportError::PortDown { ports })
    }

    /// One for each cable that the host should look after: up, down or unread.
    pub fn own_ports<'a>(&self, host: &'a HostPorts) -> Result<Vec<&'a HostPort>, TransportError> {
        let mut ports: Vec<_> = host.unread.iter().filter(|port| self.admits(port)).collect();
        match self.infiniband_ports(host) {
            Ok(read) => ports.extend(read),
            Err(error) if ports.is_empty() => return Err(error),
            Err(_) => {}
        }
        // Virtual functions share their parent's cable, and come and go with their guests.
        if !ports.iter().all(|port| port.has_parent_function()) {
            ports.retain(|port| !port.has_parent_function());
        }
        // Of a planarized port's devices, the one without QP0 carries the traffic.
        ports.sort_by_key(|port| (port.state == PortState::Unknown, !port.sm_disabled));
        let mut seen = FxHashSet::default();
        ports.retain(|port| port.gid.guid.0 == 0 || seen.insert(port.gid.guid));
        ports.sort_by(|a, b| natural_order(&a.adapter, &b.adapter).then(a.number.cmp(&b.number)));
        Ok(ports)
    }

    fn admits(&self, port: &HostPort) -> bool {
        let is_adapter = self.adapter.as_ref().map_or(port.bridge != Bridge::Yes, |name| *name == port.adapter);
        is_adapter && self.port.is_none_or(|number| number == PortNumber::MANAGEMENT || number == port.number)
    }

    fn infiniband_ports<'a>(&self, host: &'a HostPorts) -> Result<Vec<&'a HostPort>, TransportError> {
        if host.adapters.is_empty() {
            return Err(TransportError::NoAdapter);
        }
        let adapters = match &self.adapter {
            None => &host.adapters,
            Some(name) if host.adapters.contains(name) => std::slice::from_ref(name),
            Some(name) => {
                return Err(TransportError::NoSuchAdapter { name: name.clone(), adapters: host.adapters.clone() });
            }
        };
        let mut ports: Vec<_> = host.ports.iter().filter(|port| adapters.contains(&port.adapter)).collect();
        let unreadable: Vec<_> =
            adapters.iter().filter(|&name| host.unread.iter().any(|port| &port.adapter == name)).cloned().collect();
        // The adapter that cannot be read may be the InfiniBand one.
        if !unreadable.is_empty() && !ports.iter().any(|port| port.is_infiniband) {
            return Err(TransportError::UnreadableAdapter { adapters: unreadable });
        }
        // As in infiniband-diags, `-P 0` means any port.
        if let Some(number) = self.port.filter(|&number| number != PortNumber::MANAGEMENT) {
            if !ports.iter().any(|port| port.number == number) {
                return Err(TransportError::NoSuchPort { number, ports: names(ports) });
            }
            ports.retain(|port| port.number == number);
        }
        let (infiniband, ethernet): (Vec<_>, Vec<_>) = ports.into_iter().partition(|port| port.is_infiniband);
        let (bridges, infiniband): (Vec<_>, Vec<_>) =
            infiniband.into_iter().partition(|port| port.bridge == Bridge::Yes && self.adapter.is_none());
        if !infiniband.is_empty() {
            return Ok(infiniband);
        }
        if !bridges.is_empty() {
            return Err(TransportError::OnlyBridges { ports: names(bridges) });
        }
        let others = names(host.ports.iter().filter(|port| port.is_infiniband));
        Err(if others.is_empty() {
            TransportError::OnlyEthernet { ports: names(ethernet) }
        } else {
            TransportError::NotInfiniBand { chosen: names(ethernet), others }
        })
    }
}

impl<'a> Entrance<'a> {
    /// `mlx5_0/1`.
    pub fn name(&self) -> String {
        self.general.port.name()
    }

    /// The `-C` and `-P` that pick it.
    pub fn choice(&self) -> PortChoice {
        PortChoice { adapter: Some(self.general.port.adapter.clone()), port: Some(self.general.port.number) }
    }

    pub fn guid(&self) -> Guid {
        self.general.port.gid.guid
    }

    pub fn bridge(&self) -> Bridge {
        self.general.port.bridge
    }

    /// False for a virtual function, which no discovery finds and through which none works.
    pub fn sends_smps(&self) -> bool {
        !self.subnet.port.sm_disabled
    }

    /// A planarized port is two devices with one port GUID, of which only one takes SMPs.
    pub(super) fn through(port: &'a HostPort, host: &'a HostPorts) -> Option<Self> {
        let own = Half::of(port)?;
        let twins = host.ports.iter().filter(|other| {
            other.is_infiniband
                && other.is_up()
                && other.sm_disabled != port.sm_disabled
                && other.gid.guid == port.gid.guid
                && port.gid.guid.0 != 0
        });
        let twin = twins.filter_map(Half::of).next().unwrap_or(own);
        Some(if port.sm_disabled { Self { subnet: twin, general: own } } else { Self { subnet: own, general: twin } })
    }
}

impl<'a> Half<'a> {
    fn of(port: &'a HostPort) -> Option<Self> {
        Some(Self { port, device: port.device.as_deref()? })
    }
}

fn names<'a>(ports: impl IntoIterator<Item = &'a HostPort>) -> Vec<String> {
    ports.into_iter().map(HostPort::name).collect()
}

#[cfg(test)]
mod tests;
