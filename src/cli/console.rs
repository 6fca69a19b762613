//! Standard output and standard error, or what stands in for them.

use std::{
    fmt::Display,
    io::{self, BufWriter, IsTerminal, Write},
    sync::{Arc, Mutex, PoisonError},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Failure;
use crate::fabric::Text;

const BUFFER_BYTES: usize = 1 << 16;

type Stream = Arc<Mutex<dyn Write + Send>>;

/// Clones write to the same streams.
#[derive(Clone)]
pub struct Console {
    output: Stream,
    errors: Stream,
    /// Whether the streams are those of the process, and so may be a terminal.
    is_standard: bool,
}

impl Console {
    pub fn standard() -> Self {
        Self {
            output: Arc::new(Mutex::new(io::stdout())),
            errors: Arc::new(Mutex::new(io::stderr())),
            is_standard: true,
        }
    }

    pub fn new(output: Stream, errors: Stream) -> Self {
        Self { output, errors, is_standard: false }
    }

    /// Prints a report through a buffer. A reader that has gone, as `head` does, is no failure.
    pub fn print(&self, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
        match self.write(report) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Failure::refused(format_args!("cannot write to standard output: {error}")))
            }
            _ => Ok(()),
        }
    }

    pub fn write(&self, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        let mut buffer = BufWriter::with_capacity(BUFFER_BYTES, &mut *output);
        report(&mut buffer)?;
        buffer.flush()
    }

    /// A message on standard error. Unlike `eprintln!`, it does not panic on a terminal that has gone.
    /// The message may quote a path or an argument, so it is made inert, and no later line of it can pass for another.
    pub fn warn(&self, message: impl Display) {
        let lines: Vec<_> = message.to_string().lines().map(|line| Text::from(line.trim_start()).to_string()).collect();
        self.write_error(&format!("fabrictop: {}\n", lines.join("\n  ")));
    }

    pub fn warn_each(&self, messages: impl IntoIterator<Item = impl Display>) {
        for message in messages {
            self.warn(message);
        }
    }

    pub fn write_error(&self, text: &str) {
        _ = self.errors.lock().unwrap_or_else(PoisonError::into_inner).write_all(text.as_bytes());
    }

    pub fn is_standard(&self) -> bool {
        self.is_standard
    }

    pub fn is_terminal(&self, stream: impl IsTerminal) -> bool {
        self.is_standard && stream.is_terminal()
    }

    /// Asks on the terminal. Only `y` or `yes` agrees.
    pub fn confirm(&self, question: &str) -> bool {
        self.write_error(&format!("{question} [y/N] "));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).is_ok() && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
    }

    /// A bar on standard error, hidden unless that is a terminal. It leaves no trace when it is dropped.
    pub fn progress_bar(&self, template: &str) -> ProgressBar {
        let style = ProgressStyle::with_template(template).expect("the templates are constants");
        let bar = if self.is_standard { ProgressBar::no_length() } else { ProgressBar::hidden() };
        bar.with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear)
    }
}
