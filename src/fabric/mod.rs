//! The model: nodes, ports, readings, events and findings, gathered in an immutable [`Snapshot`].

mod chunked;
mod earlier;
mod event;
mod feed;
mod finding;
mod finding_change;
mod history;
mod incident;
mod lookup;
mod manager;
mod model;
mod node;
mod own_host;
mod reading;
mod repair;
mod request;
mod snapshot;
mod subnet_id;
mod text;
mod time;
mod topology;

use chunked::Chunked;
pub use earlier::EarlierLook;
pub use event::{ClearCause, Event, EventKind, Severity, Subject, TrapEvent, Via};
pub use feed::{Feed, FeedEntry};
pub use finding::{End, Finding, FindingId, FindingKind, Mute};
pub use finding_change::{Change, FindingChange};
pub use history::{History, Load, Rise, SweepRecord};
pub use incident::Incident;
pub use location::{Link, Location};
pub use lookup::{LookupError, NameIndex};
pub use manager::{Manager, Managers, Subscription};
pub use node::{Node, NodeIndex, Port, PortId, PortIndex};
pub use own_host::OwnHost;
pub use reading::{Counts, Direction, ReadStatus, Reading, Readings, Value};
pub use repair::{Repair, RepairedEnd};
pub use request::{Replies, Reply, Request, ResetOrder, Seek, Source};
pub use snapshot::{
    Baseline, Conflict, Discovery, Origin, Phase, Snapshot, SweepSummary, Timeline, TimelineMark, Viewpoint,
};
pub use subnet_id::SubnetId;
pub use text::Text;
pub use time::{Moment, Now};
pub use topology::Topology;

pub mod adapters;
pub mod coverage;
pub mod hostlist;
pub mod hosts;
pub mod label;
pub mod location;
pub mod path;
pub mod physical;
pub mod plan;
pub mod route;
pub mod scope;
pub mod shortest;
pub mod units;
pub mod verification;
pub mod waiting;
