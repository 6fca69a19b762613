//! Other people's programs, as `tests/unpack-tools` leaves them in the target folder.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

/// The root of the unpacked packages.
pub fn unpacked() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("unpacked")
}

/// An unpacked program, told where its libraries and data are.
#[track_caller]
pub fn tool(name: &str) -> Command {
    let mut command = with_unpacked_libraries(&tool_path(name));
    command.env("WIRESHARK_DATA_DIR", unpacked().join("usr/share/wireshark"));
    command.env("QEMU_MODULE_DIR", unpacked().join(LIBRARIES).join("qemu"));
    command
}

#[track_caller]
pub fn tool_path(name: &str) -> PathBuf {
    let candidates = ["usr/bin", "usr/sbin", "bin"].map(|folder| unpacked().join(folder).join(name));
    let found = candidates.into_iter().find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is missing; tests/unpack-tools fetches it"))
}

pub fn with_unpacked_libraries(program: &Path) -> Command {
    let folders = [LIBRARIES, "lib/x86_64-linux-gnu"].map(|folder| unpacked().join(folder));
    let mut command = Command::new(program);
    command.env("LD_LIBRARY_PATH", env::join_paths(folders).unwrap());
    command
}

/// `program`, seeing ibsim in place of this host's adapters.
#[track_caller]
pub(super) fn under_shim(program: &Path) -> Command {
    // The loader would only warn of a shim that it cannot find, and the program would then reach a real adapter.
    let folder = unpacked().join(LIBRARIES).join("umad2sim");
    assert!(folder.join("libumad2sim.so").is_file(), "ibsim's shim is missing; tests/unpack-tools fetches it");
    assert!(!folder.to_str().unwrap().contains([' ', ':']), "LD_PRELOAD cannot name {folder:?}; set CARGO_TARGET_DIR");
    let mut command = with_unpacked_libraries(program);
    command.env("LD_PRELOAD", folder.join("libumad2sim.so"));
    command
}
