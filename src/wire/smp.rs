//! Subnet management attributes. Keys in them are never read.

use super::{
    Guid, Lid, PhysicalState, PortNumber, PortState, Speed, Width,
    bytes::Field,
    link::{LinkSettings, NodeKind, SmState, Speeds, Widths, data_vls, mtu_bytes},
    mad::{Attribute, WireError, require},
};

pub const NODE_DESCRIPTION: Attribute = Attribute(0x0010);
pub const NODE_INFO: Attribute = Attribute(0x0011);
pub const SWITCH_INFO: Attribute = Attribute(0x0012);
pub const PORT_INFO: Attribute = Attribute(0x0015);
pub const PKEY_TABLE: Attribute = Attribute(0x0016);
pub const FORWARDING_TABLE: Attribute = Attribute(0x0019);
pub const SM_INFO: Attribute = Attribute(0x0020);
pub const PORT_INFO_EXTENDED: Attribute = Attribute(0x0033);
pub const MELLANOX_PORT_INFO: Attribute = Attribute(0xff90);

const PAYLOAD_BYTES: usize = 64;

pub fn attribute_name(attribute: Attribute) -> Option<&'static str> {
    Some(match attribute {
        NODE_DESCRIPTION => "NodeDescription",
        NODE_INFO => "NodeInfo",
        SWITCH_INFO => "SwitchInfo",
        PORT_INFO => "PortInfo",
        PKEY_TABLE => "P_KeyTable",
        FORWARDING_TABLE => "LinearForwardingTable",
        SM_INFO => "SMInfo",
        PORT_INFO_EXTENDED => "PortInfoExtended",
        MELLANOX_PORT_INFO => "MlnxExtendedPortInfo",
        _ => return None,
    })
}

/// The text up to its first NUL, still untrusted.
pub fn parse_description(payload: &[u8]) -> Result<String, WireError> {
    require("NodeDescription", payload, PAYLOAD_BYTES)?;
    let text = payload[..PAYLOAD_BYTES].split(|&byte| byte == 0).next().unwrap_or_default();
    Ok(String::from_utf8_lossy(text).into_owned())
}

/// The modifier for the block of a switch's linear forwarding table that holds `lid`.
pub fn forwarding_block(lid: Lid) -> u32 {
    u32::from(lid.0) / PAYLOAD_BYTES as u32
}

/// The exit port for `lid` in its block: 0 is the switch itself, and `None` no route.
pub fn parse_forwarding(block: &[u8], lid: Lid) -> Result<Option<PortNumber>, WireError> {
    require("LinearForwardingTable", block, PAYLOAD_BYTES)?;
    let exit = PortNumber(block[usize::from(lid.0) % PAYLOAD_BYTES]);
    Ok((exit != PortNumber::ALL).then_some(exit))
}

pub fn emit_forwarding(block: u32, payload: &mut [u8], mut exit: impl FnMut(Lid) -> Option<PortNumber>) {
    let lids = u64::from(block) * PAYLOAD_BYTES as u64..;
    for (slot, lid) in payload.iter_mut().take(PAYLOAD_BYTES).zip(lids) {
        *slot = u16::try_from(lid).ok().and_then(|lid| exit(Lid(lid))).unwrap_or(PortNumber::ALL).0;
    }
}

pub fn emit_description(text: &str, payload: &mut [u8]) {
    for (slot, byte) in payload.iter_mut().zip(text.bytes()) {
        *slot = byte;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeInfo {
    pub kind: NodeKind,
    pub port_count: u8,
    pub system_guid: Guid,
    pub guid: Guid,
    pub port_guid: Guid,
    pub device_id: u16,
    /// The port by which the SMP came in.
    pub entry_port: PortNumber,
    pub vendor_id: u32,
}

impl NodeInfo {
    const VERSIONS: Field = Field::at(0, 16);
    const KIND: Field = Field::at(2, 8);
    const PORT_COUNT: Field = Field::at(3, 8);
    const SYSTEM_GUID: Field = Field::at(4, 64);
    const GUID: Field = Field::at(12, 64);
    const PORT_GUID: Field = Field::at(20, 64);
    const DEVICE_ID: Field = Field::at(30, 16);
    const ENTRY_PORT: Field = Field::at(36, 8);
    const VENDOR_ID: Field = Field::at(37, 24);

    pub fn parse(payload: &[u8]) -> Result<Self, WireError> {
        let what = "NodeInfo";
        require(what, payload, Self::VENDOR_ID.end())?;
        if Self::VERSIONS.get(payload) != 0x0101 {
            return Err(WireError::Invalid { what, field: "version" });
        }
        let kind = NodeKind::ALL.get(usize::from(Self::KIND.u8(payload)).wrapping_sub(1));
        let info = Self {
            kind: *kind.ok_or(WireError::Invalid { what, field: "NodeType" })?,
            port_count: Self::PORT_COUNT.u8(payload).min(PortNumber::ALL.0 - 1),
            system_guid: Guid(Self::SYSTEM_GUID.get(payload)),
            guid: Guid(Self::GUID.get(payload)),
            port_guid: Guid(Self::PORT_GUID.get(payload)),
            device_id: Self::DEVICE_ID.u16(payload),
            entry_port: PortNumber(Self::ENTRY_PORT.u8(payload)),
            vendor_id: Self::VENDOR_ID.u32(payload),
        };
        if !(info.kind.first_port()..=info.port_count).contains(&info.entry_port.0) {
            return Err(WireError::Invalid { what, field: "LocalPortNum" });
        }
        Ok(info)
    }

    pub fn emit(&self, payload: &mut [u8]) {
        Self::VERSIONS.set(payload, 0x0101u16);
        Self::KIND.set(payload, self.kind as u8 + 1);
        Self::PORT_COUNT.set(payload, self.port_count);
        Self::SYSTEM_GUID.set(payload, self.system_guid.0);
        Self::GUID.set(payload, self.guid.0);
        Self::PORT_GUID.set(payload, self.port_guid.0);
        Self::DEVICE_ID.set(payload, self.device_id);
        Self::ENTRY_PORT.set(payload, self.entry_port.0);
        Self::VENDOR_ID.set(payload, self.vendor_id);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SwitchInfo {
    /// Whether port 0 has counters.
    pub enhanced_port_zero: bool,
    /// Where its forwarding table ends.
    pub highest_lid: Lid,
}

impl SwitchInfo {
    const HIGHEST_LID: Field = Field::at(6, 16);
    const ENHANCED_PORT_ZERO: Field = Field::bits(16, 3, 3);

    pub fn parse(payload: &[u8]) -> Result<Self, WireError> {
        require("SwitchInfo", payload, Self::ENHANCED_PORT_ZERO.end())?;
        Ok(Self {
            enhanced_port_zero: Self::ENHANCED_PORT_ZERO.flag(payload),
            highest_lid: Lid(Self::HIGHEST_LID.u16(payload)),
        })
    }

    pub fn emit(&self, payload: &mut [u8]) {
        Self::HIGHEST_LID.set(payload, self.highest_lid.0);
        Self::ENHANCED_PORT_ZERO.set(payload, self.enhanced_port_zero);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SmInfo {
    pub guid: Guid,
    /// Rises while the SM works, so a fall means that it restarted.
    pub activity: u32,
    pub priority: u8,
    pub state: SmState,
}

impl SmInfo {
    const GUID: Field = Field::at(0, 64);
    const ACTIVITY: Field = Field::at(16, 32);
    const PRIORITY: Field = Field::bits(20, 7, 4);
    const STATE: Field = Field::bits(20, 3, 0);

    pub fn parse(payload: &[u8]) -> Result<Self, WireError> {
        let what = "SMInfo";
        require(what, payload, Self::STATE.end())?;
        let state = SmState::ALL.get(usize::from(Self::STATE.u8(payload)));
        Ok(Self {
            guid: Guid(Self::GUID.get(payload)),
            activity: Self::ACTIVITY.u32(payload),
            priority: Self::PRIORITY.u8(payload),
            state: *state.ok_or(WireError::Invalid { what, field: "SMState" })?,
        })
    }

    pub fn emit(&self, payload: &mut [u8]) {
        Self::GUID.set(payload, self.guid.0);
        Self::ACTIVITY.set(payload, self.activity);
        Self::PRIORITY.set(payload, self.priority);
        Self::STATE.set(payload, self.state as u8);
    }
}

/// PortInfo's two capability masks. A switch gives them on port 0 alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortCapabilities {
    pub mask: u32,
    pub mask2: u16,
}

impl PortCapabilities {
    pub const IS_SM: u32 = 1 << 1;
    /// Marks the half of a planarized adapter that has no QP0.
    pub const SM_DISABLED: u32 = 1 << 10;
    pub const EXTENDED_SPEEDS: u32 = 1 << 14;
    pub const HAS_MASK2: u32 = 1 << 15;
    pub const VENDOR_CLASS: u32 = 1 << 20;
    pub const PORT_INFO_EXTENDED: u16 = 1 << 1;
    pub const EXTENDED_SPEEDS_2: u16 = 1 << 11;

    pub fn has(self, bit: u32) -> bool {
        self.mask & bit != 0
    }

    pub fn has2(self, bit: u16) -> bool {
        self.has(Self::HAS_MASK2) && self.mask2 & bit != 0
    }
}

/// The three fields that hold one set of speeds: base, extended, and extended 2.
struct SpeedFields([Field; 3]);

impl SpeedFields {
    const TIERS: [&[Speed]; 3] =
        [&[Speed::Sdr, Speed::Ddr, Speed::Qdr], &[Speed::Fdr, Speed::Edr, Speed::Hdr, Speed::Ndr], &[Speed::Xdr]];
    /// In LinkSpeedExtEnabled, this value disables every extended speed.
    const ALL_DISABLED: u8 = 30;

    fn get(&self, payload: &[u8], capabilities: PortCapabilities) -> Speeds {
        let extended = capabilities.has(PortCapabilities::EXTENDED_SPEEDS);
        let valid = [true, extended, extended && capabilities.has2(PortCapabilities::EXTENDED_SPEEDS_2)];
        (0..3)
            .filter(|&tier| valid[tier])
            .flat_map(|tier| {
                let bits = Some(self.0[tier].u8(payload)).filter(|&bits| bits != Self::ALL_DISABLED).unwrap_or(0);
                Self::TIERS[tier]
                    .iter()
                    .enumerate()
                    .filter(move |(bit, _)| bits >> bit & 1 != 0)
                    .map(|(_, &speed)| speed)
            })
            .collect()
    }

    fn set(&self, payload: &mut [u8], speeds: Speeds) {
        for (field, tier) in self.0.iter().zip(Self::TIERS) {
            let members = (0u8..).zip(tier).filter(|&(_, &speed)| speeds.contains(speed));
            field.set(payload, members.fold(0u8, |bits, (bit, _)| bits | 1 << bit));
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortInfo {
    pub gid_prefix: u64,
    pub lid: Lid,
    pub lmc: u8,
    pub sm_lid: Lid,
    pub sm_sl: u8,
    pub capabilities: PortCapabilities,
    pub state: PortState,
    pub physical: PhysicalState,
    /// FDR10 reads as QDR here; see [`MellanoxPortInfo`].
    pub link: LinkSettings,
}

impl PortInfo {
    const GID_PREFIX: Field = Field::at(8, 64);
    const LID: Field = Field::at(16, 16);
    const SM_LID: Field = Field::at(18, 16);
    const MASK: Field = Field::at(20, 32);
    const WIDTHS_ENABLED: Field = Field::at(29, 8);
    const WIDTHS_SUPPORTED: Field = Field::at(30, 8);
    const WIDTH: Field = Field::at(31, 8);
    const STATE: Field = Field::bits(32, 3, 0);
    const PHYSICAL: Field = Field::bits(33, 7, 4);
    const LMC: Field = Field::bits(34, 2, 0);
    const MTU: Field = Field::bits(36, 7, 4);
    const SM_SL: Field = Field::bits(36, 3, 0);
    const MTU_CAP: Field = Field::bits(41, 3, 0);
    const DATA_VLS: Field = Field::bits(43, 7, 4);
    const MASK2: Field = Field::at(60, 16);
    const SPEEDS_SUPPORTED: SpeedFields =
        SpeedFields([Field::bits(32, 7, 4), Field::bits(62, 3, 0), Field::bits(56, 4, 3)]);
    const SPEED: SpeedFields = SpeedFields([Field::bits(35, 7, 4), Field::bits(62, 7, 4), Field::bits(56, 6, 5)]);
    const SPEEDS_ENABLED: SpeedFields =
        SpeedFields([Field::bits(35, 3, 0), Field::bits(63, 4, 0), Field::bits(56, 2, 0)]);

    /// `port_zero` gives the capabilities for a switch's outer ports, which have none of their own.
    pub fn parse(payload: &[u8], port_zero: Option<PortCapabilities>) -> Result<Self, WireError> {
        let what = "PortInfo";
        require(what, payload, PAYLOAD_BYTES)?;
        let state = PortState::from_code(Self::STATE.u8(payload));
        let own = PortCapabilities { mask: Self::MASK.u32(payload), mask2: Self::MASK2.u16(payload) };
        let capabilities = port_zero.unwrap_or(own);
        let widths = |field: Field| -> Widths {
            Width::ALL.iter().copied().filter(|width| field.u8(payload) & width.wire_bit() != 0).collect()
        };
        let link = LinkSettings {
            width: Width::ALL.iter().copied().find(|width| width.wire_bit() == Self::WIDTH.u8(payload)),
            // The fields of slower speeds keep stale values, so only the fastest counts.
            speed: Self::SPEED.get(payload, capabilities).best(),
            widths_supported: widths(Self::WIDTHS_SUPPORTED),
            widths_enabled: widths(Self::WIDTHS_ENABLED),
            speeds_supported: Self::SPEEDS_SUPPORTED.get(payload, capabilities),
            speeds_enabled: Self::SPEEDS_ENABLED.get(payload, capabilities),
            mtu_bytes: mtu_bytes(Self::MTU.u8(payload)),
            mtu_cap_bytes: mtu_bytes(Self::MTU_CAP.u8(payload)),
            data_vls: data_vls(Self::DATA_VLS.u8(payload)),
        };
        Ok(Self {
            gid_prefix: Self::GID_PREFIX.get(payload),
            lid: Lid(Self::LID.u16(payload)),
            lmc: Self::LMC.u8(payload),
            sm_lid: Lid(Self::SM_LID.u16(payload)),
            sm_sl: Self::SM_SL.u8(payload),
            capabilities,
            state,
            physical: PhysicalState::from_code(Self::PHYSICAL.u8(payload)),
            // On a port that is down only the two states are valid.
            link: if state == PortState::Down { LinkSettings::default() } else { link },
        })
    }

    pub fn emit(&self, payload: &mut [u8]) {
        let bits = |widths: Widths| widths.iter().fold(0, |bits, width| bits | width.wire_bit());
        Self::GID_PREFIX.set(payload, self.gid_prefix);
        Self::LID.set(payload, self.lid.0);
        Self::SM_LID.set(payload, self.sm_lid.0);
        Self::MASK.set(payload, self.capabilities.mask);
        Self::MASK2.set(payload, self.capabilities.mask2);
        Self::WIDTHS_ENABLED.set(payload, bits(self.link.widths_enabled));
        Self::WIDTHS_SUPPORTED.set(payload, bits(self.link.widths_supported));
        Self::WIDTH.set(payload, self.link.width.map_or(0, Width::wire_bit));
        Self::STATE.set(payload, self.state as u8);
        Self::PHYSICAL.set(payload, self.physical as u8);
        Self::LMC.set(payload, self.lmc);
        for (field, bytes) in [(Self::MTU, self.link.mtu_bytes), (Self::MTU_CAP, self.link.mtu_cap_bytes)] {
            field.set(payload, (0..=5u8).find(|&code| mtu_bytes(code) == bytes).unwrap_or(0));
        }
        Self::DATA_VLS.set(payload, (0..=5u8).find(|&code| data_vls(code) == self.link.data_vls).unwrap_or(0));
        Self::SM_SL.set(payload, self.sm_sl);
        Self::SPEEDS_SUPPORTED.set(payload, self.link.speeds_supported);
        Self::SPEEDS_ENABLED.set(payload, self.link.speeds_enabled);
        Self::SPEED
            .set(payload, self.link.speed.into_iter().flat_map(|speed| [speed, speed.min(Speed::Qdr)]).collect());
    }
}

/// The vendor attribute that tells FDR10 from QDR.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MellanoxPortInfo {
    pub fdr10_supported: bool,
    pub fdr10_enabled: bool,
    pub fdr10_active: bool,
}

impl MellanoxPortInfo {
    const SUPPORTED: Field = Field::bits(7, 0, 0);
    const ENABLED: Field = Field::bits(11, 0, 0);
    const ACTIVE: Field = Field::bits(15, 0, 0);

    /// Whether a device is known to have the attribute; the number can mean anything to another vendor's.
    pub fn offered_by(vendor_id: u32, device_id: u16) -> bool {
        const BULL: u32 = 0x119f;
        matches!(device_id, 0x1003..=0x101b | 0xa2d2 | 0xc738..=0xc73b | 0xc839 | 0xcb20 | 0xcf08 | 0xcf09 | 0xd2f0)
            || vendor_id == BULL
                && matches!(
                    device_id,
                    0x1b02
                        | 0x1b33
                        | 0x1b40
                        | 0x1b41
                        | 0x1b50
                        | 0x1b60
                        | 0x1b61
                        | 0x1b73
                        | 0x1b83
                        | 0x1b93
                        | 0x1b94
                        | 0x1ba0
                        | 0x1bb4
                        | 0x1bb5
                        | 0x1bc4
                        | 0x1bd0..=0x1bd5
                )
    }

    pub fn parse(payload: &[u8]) -> Result<Self, WireError> {
        require("ExtendedPortInfo", payload, Self::ACTIVE.end())?;
        Ok(Self {
            fdr10_supported: Self::SUPPORTED.flag(payload),
            fdr10_enabled: Self::ENABLED.flag(payload),
            fdr10_active: Self::ACTIVE.flag(payload),
        })
    }

    pub fn emit(&self, payload: &mut [u8]) {
        Self::SUPPORTED.set(payload, self.fdr10_supported);
        Self::ENABLED.set(payload, self.fdr10_enabled);
        Self::ACTIVE.set(payload, self.fdr10_active);
    }

    pub fn apply(self, link: &mut LinkSettings) {
        let with = |speeds: Speeds, has: bool| speeds.iter().chain(has.then_some(Speed::Fdr10)).collect();
        link.speeds_supported = with(link.speeds_supported, self.fdr10_supported);
        link.speeds_enabled = with(link.speeds_enabled, self.fdr10_enabled);
        if self.fdr10_active {
            link.speed = Some(Speed::Fdr10);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortInfoExtended {
    /// 0 none, 1 Fire code, 2 to 4 kinds of Reed-Solomon; `None` where the port does not say.
    pub fec_mode: Option<u16>,
}

impl PortInfoExtended {
    const FEC_MODE_VALID: Field = Field::bits(3, 0, 0);
    const FEC_MODE: Field = Field::at(4, 16);

    pub fn parse(payload: &[u8]) -> Result<Self, WireError> {
        require("PortInfoExtended", payload, Self::FEC_MODE.end())?;
        Ok(Self { fec_mode: Self::FEC_MODE_VALID.flag(payload).then(|| Self::FEC_MODE.u16(payload)) })
    }

    pub fn emit(&self, payload: &mut [u8]) {
        Self::FEC_MODE_VALID.set(payload, self.fec_mode.is_some());
        Self::FEC_MODE.set(payload, self.fec_mode.unwrap_or(0));
    }
}
