//! A story: what happens to a small fabric over some days, and who looks at it.

use fabrictop::{fabric::Topology, sim::Builder};
use serde::{Deserialize, Serialize};

/// Looks begin on the minute, and everything else happens half a minute later.
pub type Minute = u32;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Story {
    /// The link on which its faults happen.
    pub victim: Link,
    /// No link carries traffic or has its bits counted, so none can be seen to heal.
    pub is_idle: bool,
    /// The users look from a host whose boot time tells when its clock is set. Else they share a home with other hosts.
    #[serde(default)]
    pub has_one_host: bool,
    /// In the order of their minutes, no two of which are the same.
    pub acts: Vec<Act>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Act {
    pub at: Minute,
    #[serde(flatten)]
    pub deed: Deed,
    /// The story is also played without this act, and the two endings are compared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_added: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Deed {
    Fault(Fault),
    Harmless(Harmless),
    Look(Look),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fault {
    SymbolErrors(u64),
    DamagedPackets(u64),
    Drops(u32),
    SteadyErrors,
    Narrow,
    Pulled,
    /// Of the victim's switch, as is the next.
    SwitchDies,
    SwitchRestarts,
    LowMtu,
    /// Of `gpu3`, as is the next. Only a look with `--optics` sees this one, and only one with `--nodes` the next.
    SlowPcie,
    LacksPartition,
    SecondMaster,
    StandbyGoes,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Harmless {
    /// Of a host that is not on the victim link.
    HostReboots,
    /// The link of that host drops five times and errs, in a maintenance window.
    Maintenance,
    LidMoves(u16),
    SmRestarts,
    StrayError,
    /// Two uplinks of the leaf that we are on change places.
    CablesSwapped,
    /// Another tool clears the counters of the victim link, or of all links.
    Reset {
        everywhere: bool,
        traffic: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Look {
    pub user: User,
    pub command: Command,
    /// How far this run's clock is wrong.
    #[serde(default)]
    pub hours_off: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum User {
    Ann,
    Bob,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    Check,
    CheckBrief,
    CheckJson,
    /// With `--nodes`, of a host that the victim link serves.
    CheckNear,
    /// With `--nodes`, of every host.
    CheckHosts,
    /// With `--nodes`, of a host that it does not serve.
    CheckElsewhere,
    CheckLocal,
    Path,
    /// The user's own `watch`, for so many minutes.
    Watch(Minute),
    /// The service with its recording, for so many minutes. Every user reads that.
    Service(Minute),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Link {
    /// That of the host that we look from.
    Own,
    Host,
    Uplink,
}

/// Two leaves with a link to each of two spines. We look from `login`, which has the SM.
pub fn fabric() -> Topology {
    let mut fabric = Builder::default();
    let hosts = ["login", "gpu1", "gpu2", "gpu3", "gpu4"].map(|host| fabric.adapter(&format!("{host} mlx5_0")));
    let leaves = ["leaf1", "leaf2"].map(|name| fabric.switch(name, 5));
    let spines = ["spine1", "spine2"].map(|name| fabric.switch(name, 2));
    for (host, (leaf, port)) in hosts.into_iter().zip([(0, 1), (0, 2), (0, 3), (1, 1), (1, 2)]) {
        fabric.cable((leaves[leaf], port), (host, 1));
    }
    fabric.uplinks(&leaves, 4, 2, &spines);
    fabric.topology
}

impl Link {
    /// The end that counts its errors, and the other.
    pub fn ends(self) -> [&'static str; 2] {
        match self {
            Self::Own => ["leaf1/1", "login mlx5_0/1"],
            Self::Host => ["leaf2/1", "gpu3 mlx5_0/1"],
            Self::Uplink => ["leaf2/5", "spine2/2"],
        }
    }

    /// A switch on it whose loss leaves us our way to the rest.
    pub fn switch(self) -> &'static str {
        if self == Self::Uplink { "spine2" } else { "leaf2" }
    }

    /// A host that it serves, and one that it does not.
    pub fn hosts(self) -> [&'static str; 2] {
        if self == Self::Own { ["login", "gpu4"] } else { ["gpu3", "gpu1"] }
    }
}

impl Fault {
    /// Whether it goes on until someone mends it, which nobody in a story does.
    pub fn lasts(self) -> bool {
        !matches!(
            self,
            Self::SymbolErrors(_) | Self::DamagedPackets(_) | Self::Drops(_) | Self::SwitchRestarts | Self::StandbyGoes
        )
    }

    /// Whether it is about the subnet managers, which a restart of the master changes.
    pub fn is_of_managers(self) -> bool {
        matches!(self, Self::SecondMaster | Self::StandbyGoes)
    }
}

impl Command {
    pub fn minutes(self) -> Minute {
        match self {
            Self::Watch(minutes) | Self::Service(minutes) => minutes,
            _ => 0,
        }
    }

    pub fn is_whole_check(self) -> bool {
        matches!(self, Self::Check | Self::CheckBrief | Self::CheckJson)
    }
}

impl Story {
    /// With one line for each act.
    pub fn to_toml(&self) -> String {
        let line = |act| format!("    {},\n", toml::Value::try_from(act).unwrap());
        let victim = toml::Value::try_from(self.victim).unwrap();
        let Self { is_idle, has_one_host, .. } = self;
        let acts: String = self.acts.iter().map(line).collect();
        format!("victim = {victim}\nis_idle = {is_idle}\nhas_one_host = {has_one_host}\nacts = [\n{acts}]\n")
    }

    pub fn faults(&self) -> impl Iterator<Item = (Minute, Fault)> {
        self.acts.iter().filter_map(|act| if let Deed::Fault(fault) = act.deed { Some((act.at, fault)) } else { None })
    }

    pub fn has(&self, fault: Fault) -> bool {
        self.faults().any(|(_, other)| other == fault)
    }

    pub fn looks(&self) -> impl DoubleEndedIterator<Item = (Minute, Look)> {
        self.acts.iter().filter_map(|act| if let Deed::Look(look) = act.deed { Some((act.at, look)) } else { None })
    }

    pub fn resets(&self) -> impl Iterator<Item = Minute> {
        self.acts.iter().filter(|act| matches!(act.deed, Deed::Harmless(Harmless::Reset { .. }))).map(|act| act.at)
    }

    pub fn has_watched_sm_restart(&self) -> bool {
        let is_watched = |at| self.looks().any(|(from, look)| (from..from + look.command.minutes()).contains(&at));
        self.acts.iter().any(|act| act.deed == Deed::Harmless(Harmless::SmRestarts) && is_watched(act.at))
    }

    pub fn without(&self, is_left_out: impl Fn(&Act) -> bool) -> Self {
        Self { acts: self.acts.iter().filter(|act| !is_left_out(act)).cloned().collect(), ..self.clone() }
    }
}
