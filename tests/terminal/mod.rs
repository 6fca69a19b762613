//! The real binary on a real pseudo-terminal.

mod connection;
mod disk;
mod drawing;
mod subscription;

use std::{path::Path, process::Command};

use crate::support::{Pty, fabrictop_in};

const SMALL: [&str; 4] = ["--simulate", "fat-tree:8", "--interval", "200ms"];
const READY: &str = "Nothing is wrong";

fn dashboard(command: &mut Command) -> Pty {
    let pty = Pty::start(command.args(SMALL), 80, 24);
    pty.wait_for(READY);
    pty
}

/// A shell in which `$RUN` starts the dashboard.
fn shell(home: &Path, arguments: &[&str]) -> Pty {
    let (binary, mut shell) = (fabrictop_in(home), Command::new("sh"));
    shell.envs(binary.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.env("BINARY", binary.get_program()).env("SMALL", SMALL.join(" ")).env("PS1", "ready$ ");
    shell.env_remove("COLUMNS").env_remove("LINES").env_remove("ENV").current_dir(home);
    let arguments = arguments.iter().map(|argument| argument.replace("$RUN", "\"$BINARY\" $SMALL"));
    Pty::start(shell.args(arguments), 80, 24)
}
