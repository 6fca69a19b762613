//! How `incidents` names what it read.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Memory,
    Recording,
    PartialRecording,
}
