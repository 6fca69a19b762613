//! The binary on input that is hostile, too large, or merely saved in another way.

mod files;
mod flags;
mod limits;
mod names;
mod shared_folders;
mod typed;

use std::{path::Path, process::Command};

/// The binary with `folder` as its home and working folder.
fn fabrictop(folder: &Path, arguments: &str) -> Command {
    let mut command = crate::support::fabrictop_in(folder);
    command.args(arguments.split(' ')).current_dir(folder);
    command
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let (mut packed, level) = (Vec::new(), flate2::Compression::default());
    std::io::copy(&mut flate2::read::GzEncoder::new(bytes, level), &mut packed).unwrap();
    packed
}
