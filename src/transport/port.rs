//! A port of this host as a [`Transport`].

use std::time::{Duration, Instant};

use super::{
    Transport, TransportError,
    choice::Entrance,
    sysfs::{HostPort, HostPorts, PkeyTable},
    umad::{Agent, Device},
};
use crate::wire::{
    Incoming, LocalPort, Outgoing,
    mad::{Class, MadView, Method},
};

/// On closing, how long a silence shows that no more answers are on their way.
const QUIET: Duration = Duration::from_millis(100);
const LONGEST_DRAIN: Duration = Duration::from_secs(1);

pub struct Port {
    local: LocalPort,
    pkey_table: PkeyTable,
    /// Carries everything, unless there is a `subnet` device.
    general: Device,
    /// A planarized port's device for SMPs.
    subnet: Option<Device>,
    agents: Agents,
    has_reports: bool,
    /// Requests for which neither an answer nor a timeout has come.
    awaited: usize,
}

struct Agents {
    directed: Agent,
    lid_routed: Agent,
    pma: Agent,
    sa: Agent,
    /// Registered when first needed, so that a host which refuses it loses nothing else.
    vendor: Option<Agent>,
}

impl HostPorts {
    /// Opens this very port, and no other in its place.
    pub fn open(&self, port: &HostPort) -> Result<Box<dyn Transport>, TransportError> {
        match Entrance::through(port, self) {
            None => Err(TransportError::ModuleNotLoaded),
            Some(entrance) if !entrance.sends_smps() => Err(TransportError::NoSubnetAccess { port: port.name() }),
            Some(entrance) => entrance.open(),
        }
    }
}

impl Entrance<'_> {
    pub fn open(&self) -> Result<Box<dyn Transport>, TransportError> {
        Ok(Box::new(Port::open(*self)?))
    }
}

impl Port {
    pub fn open(entrance: Entrance<'_>) -> Result<Self, TransportError> {
        let mut general = Device::open(entrance.general.device)?;
        let is_planarized = entrance.subnet.device != entrance.general.device;
        let mut subnet = is_planarized.then(|| Device::open(entrance.subnet.device)).transpose()?;
        let agents = Agents {
            directed: subnet.as_mut().unwrap_or(&mut general).register(Class::DIRECTED).map_err(
                |error| match error {
                    TransportError::Device { cause: nix::Error::EPROTONOSUPPORT, .. } => {
                        TransportError::NoSubnetAccess { port: entrance.subnet.port.name() }
                    }
                    other => other,
                },
            )?,
            lid_routed: subnet.as_mut().unwrap_or(&mut general).register(Class::LID_ROUTED)?,
            pma: general.register(Class::PMA)?,
            sa: general.register(Class::SA)?,
            vendor: None,
        };
        // The kernel refuses a directed route whose first hop is not the number of the port that sends it.
        let local = LocalPort { number: entrance.subnet.port.number, ..entrance.general.port.describe() };
        let pkey_table = entrance.general.port.pkey_table();
        Ok(Self { local, pkey_table, general, subnet, agents, has_reports: false, awaited: 0 })
    }
}

impl Transport for Port {
    fn local_port(&self) -> &LocalPort {
        &self.local
    }

    fn send(&mut self, datagram: &Outgoing) -> Result<(), TransportError> {
        let class = datagram.mad.view().class();
        let agent = match class {
            Class::DIRECTED => self.agents.directed,
            Class::LID_ROUTED => self.agents.lid_routed,
            Class::PMA => self.agents.pma,
            Class::SA => self.agents.sa,
            Class::VENDOR => match self.agents.vendor.map_or_else(|| self.general.register(class), Ok) {
                Ok(agent) => *self.agents.vendor.insert(agent),
                Err(refusal) => {
                    tracing::warn!(%refusal, "a vendor MAD was not sent");
                    return Ok(());
                }
            },
            _ => return Ok(()),
        };
        let device = match &self.subnet {
            Some(subnet) if class.is_smp() => subnet,
            _ => &self.general,
        };
        if device.send(agent, datagram, None)? && !datagram.timeout.is_zero() {
            self.awaited += 1;
        }
        Ok(())
    }

    fn receive(&mut self, wait: Duration) -> Result<Option<Incoming<'_>>, TransportError> {
        let incoming = match &mut self.subnet {
            None => self.general.receive(wait)?,
            // SMPs first: so few are outstanding that they cannot starve the rest.
            Some(subnet) => Device::receive_from_any([subnet, &mut self.general], wait)?,
        };
        let ends_a_request = match incoming {
            Some(Incoming::Mad { bytes, .. }) => MadView::new(bytes).is_ok_and(|mad| mad.method().is_response()),
            Some(Incoming::TimedOut { .. }) => true,
            None => false,
        };
        if ends_a_request {
            self.awaited = self.awaited.saturating_sub(1);
        }
        Ok(incoming)
    }

    fn claim_reports(&mut self) -> Result<bool, TransportError> {
        if !self.has_reports {
            self.has_reports = self.general.listen(Class::SA, Method::REPORT)?.is_some();
        }
        Ok(self.has_reports)
    }

    fn changed_pkeys(&mut self) -> Option<Vec<u16>> {
        self.local.pkeys = self.pkey_table.if_changed(&self.local)?;
        Some(self.local.pkeys.clone())
    }
}

/// The kernel does not mind answers to a closed descriptor, but ibsim's shim hangs or crashes on one.
impl Drop for Port {
    fn drop(&mut self) {
        let start = Instant::now();
        while self.awaited > 0 && start.elapsed() < LONGEST_DRAIN && matches!(self.receive(QUIET), Ok(Some(_))) {}
    }
}
