//! Keys, resizes and the terminal's hangup, from a thread that nothing waits for.

use std::{io, os::fd::AsFd, thread, time::Duration};

use crossterm::event::{self, Event};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tokio::sync::mpsc;

/// More than anyone types ahead; beyond it the terminal's own buffer holds them.
const QUEUED_KEYS: usize = 256;
/// crossterm takes a dead terminal for an idle one, and reads it flat out for this long.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// The channel closes once the terminal has gone.
pub fn listen() -> io::Result<mpsc::Receiver<Event>> {
    let (events, inputs) = mpsc::channel(QUEUED_KEYS);
    thread::Builder::new().name("keys".into()).spawn(move || -> io::Result<()> {
        while !events.is_closed() && !has_hung_up() {
            if event::poll(LONGEST_WAIT)? {
                let _ = events.blocking_send(event::read()?);
            }
        }
        Ok(())
    })?;
    Ok(inputs)
}

/// SIGHUP may never come, as under `sudo su`. Asked for nothing, poll reports only a hangup or an error.
fn has_hung_up() -> bool {
    let (keyboard, screen) = (io::stdin(), io::stdout());
    let mut ends = [keyboard.as_fd(), screen.as_fd()].map(|end| PollFd::new(end, PollFlags::empty()));
    poll(&mut ends, PollTimeout::ZERO).is_ok_and(|ended| ended > 0)
}
