//! How an overview stores the model's types. A change to one of those no longer compiles until it is stored here.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    fabric::{
        Conflict, Discovery, Manager, Managers, Now, Origin, Phase, PortId, Subject, Subscription, SweepSummary, Text,
    },
    wire::{Guid, Lid, link::SmState},
};

#[derive(Serialize, Deserialize)]
#[serde(remote = "Origin")]
pub struct StoredOrigin {
    simulated: bool,
    device: Text,
    local_port: Option<PortId>,
    interval: Duration,
    #[serde(default)]
    keep_lost: Option<Duration>,
    read_only: bool,
    #[serde(default)]
    other_subnets: Vec<Text>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Phase")]
pub enum StoredPhase {
    Discovering,
    Polling,
    LocalPortDown,
    HostOnly,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Discovery")]
pub struct StoredDiscovery {
    duration: Duration,
    mads: u64,
}

#[derive(Serialize, Deserialize)]
pub struct StoredSweep(#[serde(with = "SweepFields")] pub SweepSummary);

#[derive(Serialize, Deserialize)]
#[serde(remote = "SweepSummary")]
struct SweepFields {
    ended: Now,
    duration: Duration,
    mads: u64,
    unanswered: u32,
    period: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct StoredConflict(#[serde(with = "ConflictVariants")] pub Conflict);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Conflict")]
enum ConflictVariants {
    Guid { guid: Guid, behind: PortId },
    Lid { lid: Lid, holders: [PortId; 2] },
}

#[derive(Serialize, Deserialize)]
pub struct StoredManagers {
    checked: bool,
    master: Option<StoredManager>,
    standbys: Vec<StoredManager>,
    #[serde(with = "StoredSubscription")]
    subscription: Subscription,
}

#[derive(Serialize, Deserialize)]
struct StoredManager(#[serde(with = "ManagerFields")] Manager);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Manager")]
struct ManagerFields {
    place: Option<Subject>,
    lid: Lid,
    state: SmState,
    priority: Option<u8>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Subscription")]
enum StoredSubscription {
    Off,
    Waiting,
    Active,
    Taken,
}

impl From<Managers> for StoredManagers {
    /// The findings hold all that a dispute and an unheard port came to.
    fn from(Managers { checked, master, standbys, subscription, unheard: _, dispute: _ }: Managers) -> Self {
        let standbys = standbys.into_iter().map(StoredManager).collect();
        Self { checked, master: master.map(StoredManager), standbys, subscription }
    }
}

impl From<StoredManagers> for Managers {
    fn from(StoredManagers { checked, master, standbys, subscription }: StoredManagers) -> Self {
        let standbys = standbys.into_iter().map(|stored| stored.0).collect();
        Self { checked, master: master.map(|stored| stored.0), standbys, subscription, ..Self::default() }
    }
}
