//! The one channel for what fabrictop has to say about its own work: a full disk, a file that is left out.

use std::{
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;

use crate::fabric::{Event, EventKind, Severity, Text};

type Echo = Arc<dyn Fn(&str) + Send + Sync>;

/// Any thread may send. Clones share one queue, which the publisher empties into the feed.
#[derive(Clone, Default)]
pub struct Warnings(Arc<Mutex<Channel>>);

#[derive(Default)]
struct Channel {
    waiting: Vec<(Severity, Text)>,
    echo: Option<Echo>,
}

impl Warnings {
    /// `echo` gets each warning at once, since most commands show no feed and some end before they publish.
    pub fn echoed_by(echo: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Mutex::new(Channel { waiting: Vec::new(), echo: Some(Arc::new(echo)) })))
    }

    /// For a command that shows the feed itself from now on.
    pub fn stop_echo(&self) {
        self.channel().echo = None;
    }

    pub fn warn(&self, text: impl Into<Text>) {
        let text = text.into();
        tracing::warn!("{text}");
        self.echo(&text);
        self.note(Severity::Warning, text);
    }

    /// News for the feed alone.
    pub fn note(&self, severity: Severity, text: impl Into<Text>) {
        self.channel().waiting.push((severity, text.into()));
    }

    /// Echoes the warnings among `events`, which the engine made, and adds those that have been sent here.
    pub(super) fn merge_into(&self, events: &mut Vec<Event>, now: Timestamp) {
        for event in events.iter().filter(|event| event.is_monitor_warning()) {
            self.echo(&event.text);
        }
        let waiting = mem::take(&mut self.channel().waiting);
        for (severity, text) in waiting {
            events.push(Event::new(now, severity, EventKind::Monitor, None, text));
        }
    }

    fn echo(&self, text: &str) {
        // The lock is not held while writing: standard error can stall.
        let echo = self.channel().echo.clone();
        if let Some(echo) = echo {
            echo(text);
        }
    }

    fn channel(&self) -> MutexGuard<'_, Channel> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
