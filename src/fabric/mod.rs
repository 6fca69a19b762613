//! What was observed: nodes, ports, readings and events, gathered in an [`Observation`]; and how ports are named and
//! chosen.

pub mod adapters;
mod changes;
mod chunked;
mod event;
mod feed;
mod history;
pub mod hostlist;
pub mod hosts;
pub mod label;
pub mod location;
mod look;
mod lost;
mod manager;
mod model;
mod node;
mod observation;
mod omission;
pub mod physical;
pub mod plan;
mod reading;
pub mod route;
pub mod scope;
pub mod shortest;
mod subnet_id;
mod text;
mod time;
mod topology;
pub mod waiting;

pub use changes::Changes;
use chunked::Chunked;
pub use event::{ClearCause, Event, EventKind, FindingId, Severity, Subject, TrapEvent, Via};
pub use feed::{Feed, FeedEntry};
pub use history::{History, Load, Rise, SweepRecord};
pub use location::lookup::{LookupError, NameIndex};
pub use location::{Link, Location};
pub use look::{Look, Look as Baseline, LookSource};
pub use manager::{Manager, Managers, Subscription};
pub use node::{End, Node, NodeIndex, Port, PortId, PortIndex};
pub use observation::{Conflict, Discovery, Observation, Origin, Phase, SweepSummary};
pub use omission::{Omission, Omissions, Omitted};
pub use reading::{Counts, Direction, ReadStatus, Reading, Readings, Value};
pub use subnet_id::SubnetId;
pub use text::Text;
pub use time::{Moment, Now};
pub use topology::{Plane, PlaneState, Planes, Topology};
