//! Our own files: snapshot documents, the reset log, mutes and repairs, the memory, what was paged, and
//! recordings.

pub mod document;
mod file;
pub mod kept;
pub mod memory;
pub mod mutes;
pub mod paged;
pub mod reception;
pub mod recording;
pub mod reset_log;

pub use file::{FileKind, LookFile};
use nix::unistd::{User, getuid};

use crate::fabric::Text;

pub const NO_STATE_FOLDER: &str = "there is no state folder; set HOME or XDG_STATE_HOME";

/// Within the state folder.
pub const SAVED_SNAPSHOTS: &str = "snapshots";

/// Who is at the keyboard: most people reach the fabric through sudo.
pub fn user_name() -> Text {
    let own = User::from_uid(getuid()).ok().flatten().map_or_else(|| getuid().to_string(), |user| user.name);
    std::env::var("SUDO_USER").ok().filter(|name| !name.is_empty()).unwrap_or(own).into()
}
