//! What can be made to happen to a simulated fabric.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    fabric::LookupError,
    wire::{Counter, Speed, Width},
};

/// A `node` is a name, a GUID, a host's name for all of its adapters, or `*` for every node.
/// A `port` is `NODE/NUMBER`, or a bare `NODE` for all of its ports.
/// Times are in seconds, and a `share` runs from 0 to 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "fault", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Fault {
    /// Gives a counter a value.
    Set {
        port: String,
        counter: Counter,
        value: u64,
        #[serde(default)]
        copies: Copies,
    },
    /// Raises a counter once.
    Add {
        port: String,
        counter: Counter,
        amount: u64,
        #[serde(default)]
        copies: Copies,
    },
    /// Raises a counter steadily, until it is given another rate. On PortXmitWait this is congestion.
    Rate {
        port: String,
        counter: Counter,
        per_second: f64,
        #[serde(default)]
        copies: Copies,
    },
    /// Someone else clears the error counters, and the traffic counters too if asked.
    Clear {
        port: String,
        #[serde(default)]
        traffic: bool,
    },
    /// The share of a link's capacity in use, each way; 0 is an idle link.
    Load {
        port: String,
        share: f64,
    },

    /// Takes a link down, until `Plug` or for some `seconds`.
    Pull {
        port: String,
        seconds: Option<f64>,
    },
    /// Switches a port off, until `Plug`.
    Disable {
        port: String,
    },
    Plug {
        port: String,
    },
    /// Moves this end of a cable to a free port.
    Move {
        port: String,
        to: String,
    },
    /// Exchanges the plugs in two ports.
    Swap {
        port: String,
        with: String,
    },
    /// A new adapter on a free port.
    AddNode {
        name: String,
        to: String,
    },
    /// Retrains a link without changing what its ends support.
    Train {
        port: String,
        width: Option<Width>,
        speed: Option<Speed>,
    },
    /// Sets a link's MTU in bytes and its number of virtual lanes: at both ends, or with `one_end` at this one.
    Configure {
        port: String,
        mtu: Option<u16>,
        vls: Option<u8>,
        #[serde(default)]
        one_end: bool,
    },
    /// The P_Key table of a port. The usual one is `[0x7fff, 0xffff]`.
    Pkeys {
        port: String,
        keys: Vec<u16>,
    },
    /// The SM leaves this link in Init, until `Activate`.
    HoldInit {
        port: String,
    },
    Activate {
        port: String,
    },

    /// One of a port's lanes, from 1, loses light over some `seconds`: on its way in, or with `transmit` at its laser.
    Dim {
        port: String,
        lane: u8,
        db: f32,
        #[serde(default)]
        seconds: f64,
        #[serde(default)]
        transmit: bool,
    },
    /// The bit error rates that a port receives from now on.
    BitErrors {
        port: String,
        raw: f64,
        /// The same as `symbol`, unless the link retransmits.
        effective: Option<f64>,
        #[serde(default)]
        symbol: f64,
    },
    /// The port's firmware says that it took the link down itself, for the reason with this code.
    LastDown {
        port: String,
        reason: u8,
    },
    /// Changes the module in a port, and so in any port that shares it.
    Module {
        port: String,
        serial: Option<String>,
        celsius: Option<f32>,
        #[serde(default)]
        copper: bool,
    },
    Firmware {
        node: String,
        version: Option<[u32; 3]>,
        psid: Option<String>,
    },
    /// How its firmware answers vendor MADs, and how long each takes.
    Registers {
        node: String,
        #[serde(default)]
        how: Registers,
        #[serde(default)]
        seconds: f64,
    },
    /// The node ignores a vendor MAD that has another key.
    VsKey {
        node: String,
        key: u64,
    },
    /// The chip's temperature, and the fan tachometers, from 0, that are too slow.
    Cooling {
        node: String,
        celsius: Option<f32>,
        #[serde(default)]
        slow_fans: Vec<u8>,
    },

    /// How an adapter's PCIe link has trained. What is left out is as card and slot allow: generation 5, and 16 lanes.
    Pcie {
        node: String,
        generation: Option<u8>,
        lanes: Option<u8>,
        slot_generation: Option<u8>,
        #[serde(default)]
        lacks_power: bool,
    },
    /// Powers a node off: its links go down.
    Kill {
        node: String,
    },
    /// Powers it on, with its counters at 0.
    Revive {
        node: String,
    },
    Reboot {
        node: String,
        seconds: f64,
    },
    Rename {
        node: String,
        name: String,
    },
    /// Another port may hold the same LID; packets then reach only one of them.
    Lid {
        port: String,
        lid: u16,
    },
    /// The node answers with the GUID of another, or with a new one as its replacement would.
    Impersonate {
        node: String,
        of: String,
    },
    /// The node's NodeInfo gives this many ports.
    ClaimPorts {
        node: String,
        ports: u8,
    },

    /// Its links stay up, and it answers nothing of this kind.
    Silence {
        node: String,
        #[serde(default)]
        to: Silence,
    },
    Agent {
        node: String,
        agent: Agent,
    },
    /// The node works through its queries one by one, taking this long for each.
    Slow {
        node: String,
        seconds: f64,
    },
    /// Its PMA answers "busy" to a share of the queries.
    Busy {
        node: String,
        share: f64,
    },
    /// Its PMA sends callers to another queue pair, and from there on again if `endless`.
    Redirect {
        node: String,
        #[serde(default)]
        endless: bool,
    },
    /// At protection `level` 2 or 3, an SMP with another key gets trap 256 and no answer.
    MKey {
        node: String,
        key: u64,
        level: u8,
    },
    /// Its PMA is reached on this service level alone, as the SA's path records say.
    ServiceLevel {
        node: String,
        sl: u8,
    },
    /// Ends `Impersonate`, `ClaimPorts`, `Silence`, `Slow`, `Busy`, `Redirect`, `MKey` and `ServiceLevel`.
    Recover {
        node: String,
    },

    /// Starts an SM: the master if there is none, else a standby.
    StartSm {
        node: String,
        #[serde(default)]
        priority: u8,
    },
    /// Stops the master. Routes stay, subscriptions are lost, and a standby takes over after 3 s.
    StopSm {},
    /// Stops the SM on this node, whatever its state.
    EndSm {
        node: String,
    },
    /// Starts an SM that is master beside the first, and stays so.
    SecondMaster {
        node: String,
        #[serde(default)]
        priority: u8,
    },
    /// The best standby becomes master. The old master is one too for some `seconds`, and then a standby.
    Handover {
        seconds: f64,
    },
    /// A port, or a switch's port 0, keeps another SM's LID or another subnet prefix. With neither it follows the master.
    Follow {
        port: String,
        sm_lid: Option<u16>,
        prefix: Option<u64>,
    },
    /// As if no SM had ever run: every link is in Init and no port has a LID.
    NoSm {},
    /// Fixes a switch's exit for the LIDs of the port `to`, whatever the SM does later. 255 is no route.
    Route {
        node: String,
        to: String,
        exit: u8,
    },
    /// Whether the SM reports the changes that it sees. `Trap` and `Storm` are sent regardless.
    Traps {
        on: bool,
    },
    /// One notice about a port: a generic trap, or with no number a vendor's.
    Trap {
        port: String,
        number: Option<u16>,
    },
    Storm {
        port: String,
        number: Option<u16>,
        per_second: f64,
        seconds: f64,
    },
    /// Another program on our port has subscribed and receives the Reports, or has ended.
    ReportsTaken {
        on: bool,
    },

    /// The round trip of every MAD, plus up to `jitter` at random.
    Latency {
        seconds: f64,
        #[serde(default)]
        jitter: f64,
    },
    /// A share of all queries, Reports and acknowledgements is lost.
    Loss {
        share: f64,
    },
    /// Whether the driver says that a query timed out, or leaves no record at all.
    TimeoutRecords {
        on: bool,
    },
    /// Spoils a share of all answers.
    Garble {
        how: Garble,
        share: f64,
    },
    /// The local adapter goes away for good.
    RemoveDevice {},
}

/// A fault and its time, as a scenario file gives them.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Step {
    /// Seconds from now.
    #[serde(default)]
    pub at: f64,
    /// Seconds between repeats, which never end.
    pub every: Option<f64>,
    #[serde(flatten)]
    pub fault: Fault,
}

/// Zero for what is no span of time.
pub fn span(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

/// Which copies of a counter that is kept in two widths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Copies {
    #[default]
    Both,
    Narrow,
    Wide,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Silence {
    #[default]
    Everything,
    Counters,
    Smps,
    /// An SM that still answers SMInfo.
    Sa,
    /// SMInfo alone, as when a standby SM hangs and its port still says that it runs.
    SmInfo,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Registers {
    #[default]
    Modern,
    /// By the chip's own port numbers alone, and with light in steps of 2 dB.
    Old,
    /// It gives its firmware's version, and nothing else.
    Refused,
    Silent,
}

/// Kinds of performance management agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Agent {
    /// Errors and traffic in 64 bits, details and FEC.
    #[default]
    Modern,
    /// Traffic in 64 bits and details; what it lacks, it does not answer.
    Ibsim,
    /// PortCounters alone.
    Narrow,
    /// Traffic in 64 bits; it answers what it lacks with its PortCounters.
    Mlx5,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Garble {
    /// The answer comes after the query has timed out.
    Late,
    Duplicate,
    Short,
    /// The answer to another query comes under this one's transaction id.
    Mismatched,
    /// Random bytes under the right transaction id.
    Random,
    /// The right header over a random attribute, which no receiver can always tell from the truth.
    RandomPayload,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultError {
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error("{0:?} must name exactly one port")]
    NotOnePort(String),
    #[error("{0} has no cable")]
    NoCable(String),
    #[error("{0} already has a cable")]
    Occupied(String),
}
