//! Each node's subnet management agent.

use super::{Quirks, World, settings::PKEY_CAPACITY};
use crate::{
    fabric::PortIndex,
    wire::{
        Guid, Mad, PortNumber, Speed,
        mad::{MadView, Method, Status},
        pkey,
        smp::{self, MellanoxPortInfo, NodeInfo, PortCapabilities, PortInfo, PortInfoExtended, SwitchInfo},
        trap::TrapNumber,
    },
};

const NO_FEC: u16 = 0;
const REED_SOLOMON: u16 = 2;

impl World {
    /// `entry` is the port by which the SMP came in.
    pub fn answer_smp(&mut self, entry: PortIndex, request: MadView<'_>, quirks: &Quirks) -> Option<Mad> {
        if quirks.required_key.is_some_and(|key| key != request.m_key()) {
            self.raise(TrapNumber::BAD_M_KEY, entry);
            return None;
        }
        let mut answer = request.response(Status::OK);
        let outcome = self.fill_smp(entry, request, quirks, answer.payload_mut());
        Some(outcome.map_or_else(|status| request.response(status), |()| answer))
    }

    fn fill_smp(&self, entry: PortIndex, request: MadView<'_>, quirks: &Quirks, out: &mut [u8]) -> Result<(), Status> {
        let node = self.topology.node_of(entry);
        let asked = || match u8::try_from(request.modifier()) {
            Ok(0) if !node.is_switch() => Ok(entry),
            number => number.ok().and_then(|number| node.port(PortNumber(number))).ok_or(Status::INVALID_FIELD),
        };
        match request.attribute() {
            _ if request.method() != Method::GET => return Err(Status::UNSUPPORTED),
            smp::NODE_INFO => {
                self.node_info(entry, quirks).emit(out);
                pkey::emit_capacity(PKEY_CAPACITY, out, false);
            }
            smp::PKEY_TABLE => {
                let number = PortNumber((request.modifier() >> 16) as u8);
                let port = if node.is_switch() { node.port(number).ok_or(Status::INVALID_FIELD)? } else { entry };
                pkey::emit_block(self.pkeys(port), request.modifier() as u16, out);
            }
            smp::NODE_DESCRIPTION => smp::emit_description(&node.description, out),
            smp::SWITCH_INFO if node.is_switch() => {
                SwitchInfo { enhanced_port_zero: node.enhanced_port_zero, highest_lid: self.tables.highest_lid }
                    .emit(out);
                pkey::emit_capacity(pkey::KEYS_A_BLOCK, out, true);
            }
            smp::FORWARDING_TABLE if node.is_switch() => {
                self.tables.emit_block(self.topology[entry].node, request.modifier(), out)
            }
            smp::PORT_INFO => self.port_info(asked()?).emit(out),
            smp::SM_INFO => self.sm_info(self.topology.addressed_port(entry)).ok_or(Status::UNSUPPORTED)?.emit(out),
            smp::PORT_INFO_EXTENDED => PortInfoExtended { fec_mode: Some(self.fec_mode(asked()?)) }.emit(out),
            smp::MELLANOX_PORT_INFO if MellanoxPortInfo::offered_by(node.vendor_id, node.device_id) => {
                let link = self.topology[asked()?].link;
                let info = MellanoxPortInfo {
                    fdr10_supported: link.speeds_supported.contains(Speed::Fdr10),
                    fdr10_enabled: link.speeds_enabled.contains(Speed::Fdr10),
                    fdr10_active: link.speed == Some(Speed::Fdr10),
                };
                info.emit(out);
            }
            _ => return Err(Status::UNSUPPORTED),
        }
        Ok(())
    }

    pub fn fec_mode(&self, port: PortIndex) -> u16 {
        if self.topology[port].link.speed >= Some(Speed::Edr) { REED_SOLOMON } else { NO_FEC }
    }

    fn node_info(&self, entry: PortIndex, quirks: &Quirks) -> NodeInfo {
        let (node, port) = (self.topology.node_of(entry), &self.topology[entry]);
        let guid = quirks.claimed_guid.unwrap_or(node.guid);
        NodeInfo {
            kind: node.kind,
            port_count: quirks.claimed_ports.unwrap_or(node.port_count),
            system_guid: node.system_guid,
            guid,
            port_guid: Guid(guid.0.wrapping_add(port.guid.0.wrapping_sub(node.guid.0))),
            device_id: node.device_id,
            entry_port: port.number,
            vendor_id: node.vendor_id,
        }
    }

    fn port_info(&self, index: PortIndex) -> PortInfo {
        let port = &self.topology[index];
        let outer = PortInfo { state: port.state, physical: port.physical, link: port.link, ..PortInfo::default() };
        if self.topology.addressed_port(index) != index {
            return outer;
        }
        let is_sm = if self.sm_info(index).is_some() { PortCapabilities::IS_SM } else { 0 };
        PortInfo {
            gid_prefix: self.allegiance(index).prefix,
            lid: port.lid,
            lmc: port.lmc,
            sm_lid: self.allegiance(index).sm_lid,
            capabilities: PortCapabilities {
                mask: PortCapabilities::EXTENDED_SPEEDS
                    | PortCapabilities::HAS_MASK2
                    | PortCapabilities::VENDOR_CLASS
                    | is_sm,
                mask2: PortCapabilities::PORT_INFO_EXTENDED | PortCapabilities::EXTENDED_SPEEDS_2,
            },
            ..outer
        }
    }
}
