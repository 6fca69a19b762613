//! One run of the command of `--on-finding`.

use std::{future, io, process::Stdio, time::Duration};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
    runtime,
    time::timeout,
};

use crate::{fabric::Severity, units};

/// How much of the command's standard error is quoted.
const MOST_QUOTED: u64 = 300;
/// How long the standard error of a command that has failed is read on.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// An error completes the sentence "The command …".
pub fn run(command: &str, input: String, severity: Severity, patience: Duration) -> Result<(), String> {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(command).env("FABRICTOP_SEVERITY", severity.name());
    // Our standard output is the screen or a stream of events. A process group lets us end all that the command starts.
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0);
    let runtime = runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.and_then(|runtime| runtime.block_on(supervise(shell, input, patience)));
    outcome.unwrap_or_else(|cause| Err(format!("could not be run: {cause}")))
}

async fn supervise(mut shell: Command, input: String, patience: Duration) -> io::Result<Result<(), String>> {
    let mut child = shell.spawn()?;
    let (Some(mut stdin), Some(mut stderr), Some(id)) = (child.stdin.take(), child.stderr.take(), child.id()) else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    // The command need not read its input, and what it leaves in the background may hold either pipe open for ever.
    tokio::spawn(async move { stdin.write_all(input.as_bytes()).await });
    let mut complaint = Vec::new();
    let listen = async {
        _ = (&mut stderr).take(MOST_QUOTED).read_to_end(&mut complaint).await;
        _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
        future::pending().await
    };
    let ended = tokio::select! {
        never = listen => never,
        ended = timeout(patience, child.wait()) => ended,
    };
    let Ok(status) = ended else {
        _ = killpg(Pid::from_raw(id.cast_signed()), Signal::SIGKILL);
        return Ok(Err(format!("was stopped after {}", units::duration(patience))));
    };
    let status = status?;
    if status.success() {
        return Ok(Ok(()));
    }
    let room = MOST_QUOTED - complaint.len() as u64;
    _ = timeout(LAST_WORDS, stderr.take(room).read_to_end(&mut complaint)).await;
    let words = String::from_utf8_lossy(&complaint).split_whitespace().collect::<Vec<_>>().join(" ");
    Ok(Err(if words.is_empty() { format!("failed ({status})") } else { format!("failed ({status}: {words})") }))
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
