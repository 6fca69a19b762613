//! The earlier look that a run starts from.

pub type EarlierLook = crate::fabric::Look;
