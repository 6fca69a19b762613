//! Child processes that cannot outlive or hang a test.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use nix::{sys::signal::Signal, unistd::Pid};
use tempfile::NamedTempFile;

use super::{PATIENCE, within};

/// Runs `command` to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    Process::start(command).wait()
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status.success(), "{}\n{}\n{}", self.status, self.stdout, self.stderr);
        self.stdout
    }
}

/// A running program whose output is kept. It is killed when dropped.
pub struct Process {
    name: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    /// How long each wait may last.
    pub patience: Duration,
}

impl Process {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let name = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Self { name, child, stdout, stderr, patience: PATIENCE }
    }

    pub fn stdout(&self) -> String {
        text_of(self.stdout.path())
    }

    pub fn stderr(&self) -> String {
        text_of(self.stderr.path())
    }

    pub fn type_line(&self, line: &str) {
        self.child.stdin.as_ref().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// Waits until the standard output so far satisfies `condition`, and returns it.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&str) -> bool) -> String {
        let last = within(self.patience, || {
            let has_ended = !self.is_running();
            Some(self.stdout()).filter(|output| has_ended || condition(output))
        });
        let Some(output) = last.filter(|output| condition(output)) else { self.fail(&format!("never showed {what}")) };
        output
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        self.wait_until(text, |output| output.contains(text))
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&self, signal: Signal) {
        nix::sys::signal::kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    /// Closes its input and waits for it to end.
    #[track_caller]
    pub fn wait(mut self) -> Finished {
        self.child.stdin.take();
        let Some(status) = within(self.patience, || self.child.try_wait().unwrap()) else { self.fail("did not end") };
        Finished { status, stdout: self.stdout(), stderr: self.stderr() }
    }

    #[track_caller]
    fn fail(&mut self, fault: &str) -> ! {
        let status = self.child.try_wait().unwrap();
        panic!("{} {fault} (status {status:?})\n{}\n{}", self.name, self.stdout(), self.stderr())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Empty if there is no such file yet.
pub(super) fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
