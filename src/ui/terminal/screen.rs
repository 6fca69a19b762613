//! Output to the terminal. A thread does the writing, so that a terminal that stops reading blocks nothing else.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::AsFd,
    panic, process,
    sync::mpsc,
    time::Duration,
};

use crossterm::{
    clipboard::CopyToClipboard,
    cursor::{Hide, Show},
    event::{DisableBracketedPaste, EnableBracketedPaste},
    queue,
    terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen},
};
use ratatui::{
    backend::{Backend, CrosstermBackend},
    buffer::Buffer,
    layout::Rect,
};
use tokio::sync::oneshot;

use crate::background;

/// How long leaving waits for a terminal that is not reading.
const LEAVING_TIMEOUT: Duration = Duration::from_millis(500);
/// Columns and rows where the terminal reports none, and the most that are used.
const USUAL_SIZE: (u16, u16) = (80, 24);
const LARGEST_SIZE: (u16, u16) = (1000, 500);

/// Bytes, and what to do once they are written.
type Output = (Vec<u8>, Box<dyn FnOnce() + Send>);

pub struct Screen {
    writer: mpsc::Sender<Output>,
    /// What the terminal shows; empty if that is not known.
    shown: Buffer,
    /// The frame that is still being written. Frames are skipped meanwhile, never queued.
    in_flight: Option<oneshot::Receiver<()>>,
    entered: bool,
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        // Not `Stdout`, whose lock a blocked write would hold for good.
        let mut terminal = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let (writer, outputs) = mpsc::channel::<Output>();
        background::spawn("screen", move || {
            for (bytes, written) in outputs {
                if terminal.write_all(&bytes).is_ok() {
                    written();
                }
            }
        });
        let report = panic::take_hook();
        let on_panic = writer.clone();
        panic::set_hook(Box::new(move |info| {
            restore(&on_panic);
            report(info);
            process::exit(101);
        }));
        let mut screen = Self { writer, shown: Buffer::default(), in_flight: None, entered: false };
        screen.enter()?;
        Ok(screen)
    }

    /// Takes the terminal over, at the start and after a stop.
    pub fn enter(&mut self) -> io::Result<()> {
        // After a SIGSTOP the shell has changed modes that crossterm believes are still set.
        terminal::disable_raw_mode()?;
        terminal::enable_raw_mode()?;
        self.entered = true;
        self.repaint();
        let mut bytes = Vec::new();
        queue!(bytes, EnterAlternateScreen, EnableBracketedPaste, Hide)?;
        self.send(bytes);
        Ok(())
    }

    pub fn leave(&mut self) {
        if std::mem::take(&mut self.entered) {
            restore(&self.writer);
        }
    }

    pub fn repaint(&mut self) {
        self.shown = Buffer::default();
    }

    pub fn is_ready(&self) -> bool {
        self.entered && self.in_flight.is_none()
    }

    /// Waits for the frame in flight. False if it could not be written.
    pub async fn delivery(&mut self) -> bool {
        let Some(written) = &mut self.in_flight else { return std::future::pending().await };
        let delivered = written.await.is_ok();
        self.in_flight = None;
        delivered
    }

    /// Sends the cells that changed, and nothing at all if none did. Gives the bytes sent for each cell of the screen.
    pub fn draw(&mut self, render: impl FnOnce(&mut Buffer)) -> io::Result<f64> {
        let mut frame = Buffer::empty(size());
        let mut bytes = Vec::new();
        render(&mut frame);
        if frame == self.shown {
            return Ok(0.0);
        }
        if frame.area != self.shown.area {
            queue!(bytes, Clear(ClearType::All))?;
            self.shown = Buffer::empty(frame.area);
        }
        CrosstermBackend::new(&mut bytes).draw(self.shown.diff_iter(&frame))?;
        let bytes_per_cell = bytes.len() as f64 / frame.content.len() as f64;
        self.shown = frame;
        self.send(bytes);
        Ok(bytes_per_cell)
    }

    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        let mut bytes = Vec::new();
        queue!(bytes, CopyToClipboard::to_clipboard_from(text))?;
        self.send(bytes);
        Ok(())
    }

    fn send(&mut self, bytes: Vec<u8>) {
        let (written, in_flight) = oneshot::channel();
        self.in_flight = Some(in_flight);
        let _ = self.writer.send((bytes, Box::new(move || _ = written.send(()))));
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.leave();
    }
}

/// Failures are passed over: they mean that no terminal is left to restore.
fn restore(writer: &mpsc::Sender<Output>) {
    let mut bytes = Vec::new();
    let (written, wait) = mpsc::channel();
    let _ = queue!(bytes, DisableBracketedPaste, LeaveAlternateScreen, Show);
    let _ = writer.send((bytes, Box::new(move || _ = written.send(()))));
    let _ = wait.recv_timeout(LEAVING_TIMEOUT);
    let _ = terminal::disable_raw_mode();
}

/// A serial line may report 0x0.
fn size() -> Rect {
    let (columns, rows) = terminal::window_size().map_or((0, 0), |size| (size.columns, size.rows));
    let choose = |reported: u16, variable: &str, usual: u16| {
        let given = std::env::var(variable).ok().and_then(|value| value.trim().parse().ok());
        [Some(reported), given].into_iter().flatten().find(|&size| size > 0).unwrap_or(usual)
    };
    let columns = choose(columns, "COLUMNS", USUAL_SIZE.0);
    let rows = choose(rows, "LINES", USUAL_SIZE.1);
    Rect::new(0, 0, columns.min(LARGEST_SIZE.0), rows.min(LARGEST_SIZE.1))
}
