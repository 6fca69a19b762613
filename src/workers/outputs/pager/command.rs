//! One run of the command of `--on-finding`.

use std::{
    io::{self, Read, Write},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

use crate::{fabric::Severity, units};

const POLL_PERIOD: Duration = Duration::from_millis(5);
/// How much of its standard error is quoted.
const MOST_QUOTED: u64 = 300;
/// A process that it left in the background may hold its standard error open for ever.
const WAIT_FOR_COMPLAINT: Duration = Duration::from_millis(500);

/// An error completes the sentence "The command …".
pub fn run(command: &str, input: String, severity: Severity, patience: Duration) -> Result<(), String> {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(command).env("FABRICTOP_SEVERITY", severity.name());
    // Our standard output is the screen or a stream of events. Its own group lets us end all that it starts.
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0);
    let mut child = shell.spawn().map_err(|cause| format!("could not be started: {cause}"))?;

    // It need not read its input, and may write any amount, so neither pipe may hold up this thread.
    if let Some(mut stdin) = child.stdin.take() {
        thread::spawn(move || stdin.write_all(input.as_bytes()));
    }
    let (sender, complaint) = mpsc::channel();
    if let Some(mut stderr) = child.stderr.take() {
        thread::spawn(move || {
            let mut start = Vec::new();
            _ = stderr.by_ref().take(MOST_QUOTED).read_to_end(&mut start);
            _ = sender.send(String::from_utf8_lossy(&start).split_whitespace().collect::<Vec<_>>().join(" "));
            io::copy(&mut stderr, &mut io::sink())
        });
    }

    let began = Instant::now();
    let status = loop {
        match child.try_wait().map_err(|cause| format!("could not be waited for: {cause}"))? {
            Some(status) => break status,
            None if began.elapsed() < patience => thread::sleep(POLL_PERIOD),
            None => {
                _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
                thread::spawn(move || child.wait());
                return Err(format!("was stopped after {}", units::duration(patience)));
            }
        }
    };
    if status.success() {
        return Ok(());
    }
    match complaint.recv_timeout(WAIT_FOR_COMPLAINT).unwrap_or_default().as_str() {
        "" => Err(format!("failed ({status})")),
        words => Err(format!("failed ({status}: {words})")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(command: &str, patience: Duration) -> Result<(), String> {
        // More than a pipe holds.
        run(command, "x".repeat(1 << 20), Severity::Warning, patience)
    }

    #[test]
    fn a_command_may_ignore_its_input_and_fill_its_outputs() {
        let chatty = "head -c 999999 /dev/zero; head -c 999999 /dev/zero >&2; [ $FABRICTOP_SEVERITY = warning ]";
        assert_eq!(outcome(chatty, Duration::from_secs(90)), Ok(()));
    }

    #[test]
    fn a_command_that_fails_or_hangs_is_described() {
        assert_eq!(outcome("exit 7", Duration::from_secs(90)), Err("failed (exit status: 7)".into()));
        assert!(outcome("sleep 600", Duration::from_millis(20)).unwrap_err().starts_with("was stopped after"));
    }
}
