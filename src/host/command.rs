//! One run of another program, with a limit on its time and on its output.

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

use crate::units;

/// How much of the command's standard error is quoted.
const MOST_QUOTED: u64 = 300;
/// How long the standard error of a command that has failed is read on.
const LAST_WORDS: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct Limits {
    pub time: Duration,
    /// With `None`, the output is thrown away.
    pub output_bytes: Option<u64>,
}

/// A command line from the user's own flags or settings.
pub fn shell(line: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(line);
    shell
}

/// Gives the command's output. An error completes the sentence "The command …".
pub fn run(mut command: Command, input: String, limits: Limits) -> Result<Vec<u8>, String> {
    // Our standard output is the screen or a stream of events. A process group lets us end all that the command starts.
    let output = if limits.output_bytes.is_some() { Stdio::piped() } else { Stdio::null() };
    command.stdin(Stdio::piped()).stdout(output).stderr(Stdio::piped()).process_group(0);
    let runtime = runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.and_then(|runtime| runtime.block_on(supervise(command, input, limits)));
    outcome.unwrap_or_else(|cause| Err(format!("could not be run: {cause}")))
}

async fn supervise(mut command: Command, input: String, limits: Limits) -> io::Result<Result<Vec<u8>, String>> {
    let mut child = command.spawn()?;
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
    let mut output = Vec::new();
    let finish = async {
        if let (Some(stdout), Some(most)) = (child.stdout.take(), limits.output_bytes) {
            _ = stdout.take(most + 1).read_to_end(&mut output).await;
            if output.len() as u64 > most {
                return Err(format!("printed more than {}", units::bytes(most as f64)));
            }
        }
        Ok(child.wait().await)
    };
    let ended = tokio::select! {
        never = listen => never,
        ended = timeout(limits.time, finish) => ended,
    };
    let status = match ended.unwrap_or_else(|_| Err(format!("was stopped after {}", units::duration(limits.time)))) {
        Ok(status) => status?,
        Err(excess) => {
            _ = killpg(Pid::from_raw(id.cast_signed()), Signal::SIGKILL);
            return Ok(Err(excess));
        }
    };
    if status.success() {
        return Ok(Ok(output));
    }
    let room = MOST_QUOTED - complaint.len() as u64;
    _ = timeout(LAST_WORDS, stderr.take(room).read_to_end(&mut complaint)).await;
    let words = String::from_utf8_lossy(&complaint).split_whitespace().collect::<Vec<_>>().join(" ");
    Ok(Err(if words.is_empty() { format!("failed ({status})") } else { format!("failed ({status}: {words})") }))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENT: Limits = Limits { time: Duration::from_secs(90), output_bytes: None };

    fn outcome(line: &str, limits: Limits) -> Result<Vec<u8>, String> {
        // More than a pipe holds.
        run(shell(line), "x".repeat(1 << 20), limits)
    }

    #[test]
    fn a_command_may_ignore_its_input_and_fill_its_outputs() {
        assert_eq!(outcome("head -c 999999 /dev/zero; head -c 999999 /dev/zero >&2", PATIENT), Ok(Vec::new()));
    }

    #[test]
    fn a_command_that_fails_hangs_or_never_stops_printing_is_described() {
        assert_eq!(outcome("exit 7", PATIENT), Err("failed (exit status: 7)".into()));
        let brief = Limits { time: Duration::from_millis(20), output_bytes: Some(1000) };
        assert!(outcome("sleep 600", brief).unwrap_err().starts_with("was stopped after"));
        assert_eq!(outcome("yes", Limits { time: PATIENT.time, ..brief }), Err("printed more than 1.00 kB".into()));
    }
}
