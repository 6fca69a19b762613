//! What each trap number is called, what it means, and what to check.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrapNumber(pub u16);

impl TrapNumber {
    pub const GID_IN_SERVICE: Self = Self(64);
    pub const GID_OUT_OF_SERVICE: Self = Self(65);
    pub const LINK_STATE_CHANGE: Self = Self(128);
    pub const LOCAL_CHANGE: Self = Self(144);
    pub const BAD_M_KEY: Self = Self(256);
    pub const BAD_P_KEY: Self = Self(257);
    pub const BAD_P_KEY_AT_SWITCH: Self = Self(259);

    pub fn known(self) -> Option<&'static Trap> {
        TRAPS.iter().find(|trap| trap.number == self)
    }

    pub fn name(self) -> &'static str {
        self.known().map_or("Unknown", |trap| trap.name)
    }

    /// Traps 256 to 259.
    pub fn is_key_violation(self) -> bool {
        (Self::BAD_M_KEY..=Self::BAD_P_KEY_AT_SWITCH).contains(&self)
    }
}

impl fmt::Display for TrapNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub struct Trap {
    pub number: TrapNumber,
    /// The label that operators know from the SM's log.
    pub name: &'static str,
    pub meaning: &'static str,
    pub check: &'static str,
}

macro_rules! traps {
    ($($number:literal $name:literal $meaning:literal $check:literal;)+) => {
        pub const TRAPS: &[Trap] =
            &[$(Trap { number: TrapNumber($number), name: $name, meaning: $meaning, check: $check },)+];
    };
}

traps! {
    64 "GID in service"
        "The SM found a port and made it reachable."
        "Nothing after a boot or a new cable. If it repeats for one port, look for a flapping link.";
    65 "GID out of service"
        "The SM can no longer reach a port."
        "Whether that host was rebooted or powered off; if not, its cable and its switch.";
    66 "New mcast group created"
        "A multicast group got its first member."
        "Nothing: IPoIB and MPI jobs create groups all day.";
    67 "Mcast group deleted"
        "A multicast group lost its last member."
        "Nothing, unless it is the IPoIB broadcast group.";
    68 "UnPath, Path no longer valid"
        "A path that the SA gave out no longer works."
        "Which link or switch went down just before.";
    69 "RePath, Path recomputed"
        "The SM changed a path that it had given out."
        "Which topology change made it reroute.";
    128 "Link state change"
        "A port of this switch went down or came up. The trap does not say which."
        "The link-down or link-up event beside it, which names the port and both ends.";
    129 "Local Link integrity threshold reached"
        "Physical errors on this port passed the limit set on it."
        "The cable and optics on that port: reseat, clean, replace.";
    130 "Excessive Buffer Overrun Threshold reached"
        "This port's receive buffer overran in several flow-control periods running."
        "MTU, virtual lanes and firmware at both ends, then the cable.";
    131 "Flow Control Update watchdog timer expired"
        "The peer of this port stopped sending flow-control updates."
        "Whether the peer has hung, then the cable.";
    144 "CapabilityMask, NodeDescriptor, Link [Width|Speed] Enabled changed"
        "A port changed its capabilities, description, or enabled widths or speeds."
        "Nothing when a host boots or an SM starts; otherwise who reconfigured it.";
    145 "System Image GUID changed"
        "A node now says that it belongs to another chassis."
        "Whether a board was moved or its firmware reconfigured.";
    256 "Bad M_Key"
        "A port got a subnet management packet with the wrong M_Key."
        "The sender: a tool run without the key, or a second SM.";
    257 "Bad P_Key"
        "A port got a packet for a partition that it is not in."
        "The sender's partition settings against the SM's partitions.";
    258 "Bad Q_Key"
        "A datagram queue pair got a packet with the wrong Q_Key."
        "The sending application; often a job that is still sending to a reused queue pair.";
    259 "Bad P_Key (switch external port)"
        "A switch port dropped a packet for a partition that is not allowed on it."
        "The P_Key table of that switch port, and the host behind it.";
}

pub fn type_name(notice_type: u8) -> &'static str {
    let names = ["Fatal", "Urgent", "Security", "Subnet Management", "Informational"];
    names.get(usize::from(notice_type)).unwrap_or(&"Unknown")
}

pub fn producer_name(producer: u32) -> &'static str {
    let names = ["Unknown", "Channel Adapter", "Switch", "Router", "Class Manager"];
    names.get(producer as usize).unwrap_or(&"Unknown")
}

/// What the change flags of trap 144 say has changed.
pub fn change_names(changes: u16) -> impl Iterator<Item = &'static str> {
    let names = ["description", "enabled widths", "enabled speeds", "SM priority", "hierarchy", "CapabilityMask2"];
    names.into_iter().enumerate().filter(move |(bit, _)| changes >> bit & 1 != 0).map(|(_, name)| name)
}
