//! The dashboard on the simulator, in virtual time: keys in, screen out.
//! After a change that is meant, `INSTA_UPDATE=always cargo test screens::` rewrites the screens, the tables in
//! docs/ and the picture.

mod acting;
mod cables;
mod history;
mod jobs;
mod lists;
mod manual;
mod plan;
mod robustness;
pub mod stage;
mod states;
mod stories;
mod subnets;
