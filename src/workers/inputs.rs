//! What a run reads beside the fabric: files that are followed, this host, and the cabling plan.

pub mod adapters;
pub mod diagnostic_files;
pub mod follow;
pub mod key_files;
pub mod plan_matcher;
pub mod site_files;
pub mod sm_log;
pub mod subnets;
pub mod trace;
