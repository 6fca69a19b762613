//! A program on a real pseudo-terminal, and the screen that it draws.

use std::{
    fs::{self, OpenOptions},
    io::{Read, Write},
    os::unix::fs::OpenOptionsExt,
    process::Command,
    sync::{Arc, Mutex, Weak},
    thread::{self, JoinHandle},
    time::Duration,
};

use nix::{fcntl::OFlag, sys::signal::Signal, unistd::Pid};
use portable_pty::{Child, CommandBuilder, ExitStatus, MasterPty, PtySize, native_pty_system};

use super::{eventually, wait_until};

/// The program is killed when this is dropped.
pub struct Pty {
    child: Box<dyn Child + Send + Sync>,
    /// `None` after a hangup.
    line: Option<Line>,
    display: Arc<Mutex<Display>>,
}

struct Line {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    reader: JoinHandle<()>,
    /// The reader stops at its next byte once this is gone.
    connected: Arc<()>,
}

struct Display {
    parser: vt100::Parser,
    written: Vec<u8>,
}

impl Pty {
    pub const ENTER: &str = "\r";
    pub const ESCAPE: &str = "\x1b";
    pub const UP: &str = "\x1b[A";
    pub const DOWN: &str = "\x1b[B";

    /// `TERM` is `xterm-256color` unless `command` sets it.
    pub fn start(command: &Command, columns: u16, rows: u16) -> Self {
        Self::open(command, columns, rows, true)
    }

    /// At 80x24. Unless the terminal is `controlling`, its hangup brings no SIGHUP, as under `sudo su`.
    pub fn start_with_control(command: &Command, controlling: bool) -> Self {
        Self::open(command, 80, 24, controlling)
    }

    fn open(command: &Command, columns: u16, rows: u16, controlling: bool) -> Self {
        let mut builder = CommandBuilder::new(command.get_program());
        builder.set_controlling_tty(controlling);
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().unwrap_or(env!("CARGO_TARGET_TMPDIR").as_ref()));
        builder.env("TERM", "xterm-256color");
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => builder.env(name, value),
                None => builder.env_remove(name),
            }
        }
        let pair = native_pty_system().openpty(size(columns, rows)).unwrap();
        let child = pair.slave.spawn_command(builder).unwrap();
        let parser = vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0);
        let display = Arc::new(Mutex::new(Display { parser, written: Vec::new() }));
        let connected = Arc::new(());
        let reader = thread::spawn({
            let (output, display) = (pair.master.try_clone_reader().unwrap(), Arc::clone(&display));
            let connected = Arc::downgrade(&connected);
            move || show(output, &display, &connected)
        });
        let keyboard = pair.master.take_writer().unwrap();
        Self { child, line: Some(Line { master: pair.master, keyboard, reader, connected }), display }
    }

    /// Types `keys`. After a lone [`Self::ESCAPE`], wait for its effect, or it reads as Alt with the next key.
    pub fn keys(&mut self, keys: &str) {
        self.line.as_mut().unwrap().keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// The text on the screen, a line for each row.
    pub fn text(&self) -> String {
        let screen = self.screen();
        screen.rows(0, screen.size().1.get()).collect::<Vec<_>>().join("\n")
    }

    /// The screen with its colours and modes.
    pub fn screen(&self) -> vt100::Screen {
        self.display.lock().unwrap().parser.screen().clone()
    }

    /// Every byte that the program has written.
    pub fn written(&self) -> Vec<u8> {
        self.display.lock().unwrap().written.clone()
    }

    /// Waits until the screen's text satisfies `condition`, and returns it.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut condition: impl FnMut(&str) -> bool) -> String {
        let last = eventually(|| {
            let has_ended = self.is_silent();
            Some(self.text()).filter(|text| has_ended || condition(text))
        });
        let Some(text) = last.filter(|text| condition(text)) else { panic!("never showed {what}:\n{}", self.text()) };
        text
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        self.wait_until(text, |screen| screen.contains(text))
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        let (height, width) = (rows.try_into().unwrap(), columns.try_into().unwrap());
        self.display.lock().unwrap().parser.screen_mut().set_size(height, width);
        self.report_size(columns, rows);
    }

    /// Tells the program of a size, which may be 0, and leaves the screen as large as it is.
    pub fn report_size(&self, columns: u16, rows: u16) {
        self.line.as_ref().unwrap().master.resize(size(columns, rows)).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        nix::sys::signal::kill(Pid::from_raw(self.child.process_id().unwrap() as i32), signal).unwrap();
    }

    /// Closes the terminal, as a lost ssh connection does.
    pub fn hang_up(&mut self) {
        let Line { master, reader, connected, .. } = self.line.take().unwrap();
        drop(connected);
        // The reader holds the terminal open, and only output wakes it.
        let mut options = OpenOptions::new();
        let program_side = options.write(true).custom_flags(OFlag::O_NOCTTY.bits()).open(master.tty_name().unwrap());
        program_side.unwrap().write_all(b"\0").unwrap();
        reader.join().unwrap();
    }

    /// Hangs up, and requires a clean exit that leaves the processor alone. The benchmark times it.
    #[track_caller]
    pub fn assert_ends_on_hangup(mut self) {
        let (_, before) = self.usage();
        self.hang_up();
        wait_until("the program has ended", || self.usage().0);
        let busy = self.usage().1 - before;
        assert!(self.wait().success());
        assert!(busy < Duration::from_millis(250), "it used the processor for {busy:?} after the hangup");
    }

    /// Whether the program has ended, and the processor time of all its threads. It must not have been waited for.
    fn usage(&self) -> (bool, Duration) {
        let status = fs::read_to_string(format!("/proc/{}/stat", self.child.process_id().unwrap())).unwrap();
        let fields: Vec<&str> = status.rsplit_once(") ").unwrap().1.split(' ').collect();
        let hundredths: u64 = fields[11..13].iter().map(|ticks| ticks.parse::<u64>().unwrap()).sum();
        (fields[0] == "Z", Duration::from_millis(10 * hundredths))
    }

    /// Waits until the program has ended and its last output is on the screen.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        let status = eventually(|| self.child.try_wait().unwrap().filter(|_| self.is_silent()));
        let Some(status) = status else { panic!("the program did not end:\n{}", self.text()) };
        status
    }

    /// Whether a shell could use the terminal again: main screen, cursor shown, mouse off, lines edited and echoed.
    pub fn is_restored(&self) -> bool {
        let screen = self.screen();
        let modes = self.line.as_ref().unwrap().master.get_termios().unwrap().local_flags.bits();
        let cooked = nix::libc::ICANON | nix::libc::ECHO;
        modes & cooked == cooked
            && !screen.alternate_screen()
            && !screen.hide_cursor()
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
    }

    fn is_silent(&self) -> bool {
        self.line.as_ref().is_none_or(|line| line.reader.is_finished())
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.signal(Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

fn size(columns: u16, rows: u16) -> PtySize {
    PtySize { rows, cols: columns, pixel_width: 0, pixel_height: 0 }
}

fn show(mut output: impl Read, display: &Mutex<Display>, connected: &Weak<()>) {
    let mut chunk = [0; 16384];
    while let Ok(length @ 1..) = output.read(&mut chunk)
        && connected.strong_count() > 0
    {
        let mut display = display.lock().unwrap();
        display.parser.process(&chunk[..length]);
        display.written.extend(&chunk[..length]);
    }
}
