//! Keys and the terminal's hangup, from a thread that nothing waits for.

use std::{io, os::fd::AsFd};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, poll},
    unistd,
};
use tokio::sync::mpsc;

use super::decoder::{Decoder, Input};
use crate::background;

/// More than anyone types ahead; beyond it the terminal's own buffer holds them.
const QUEUED_KEYS: usize = 256;
/// A silence this long ends an escape sequence. It is also how long Esc takes to act.
const PAUSE_MILLISECONDS: u8 = 50;

/// The channel closes once the terminal has gone.
pub fn listen() -> mpsc::Receiver<Input> {
    let (sender, receiver) = mpsc::channel(QUEUED_KEYS);
    background::spawn("keys", move || {
        let mut decoder = Decoder::default();
        while !sender.is_closed()
            && let Some(inputs) = next(&mut decoder)
        {
            for input in inputs {
                let _ = sender.blocking_send(input);
            }
        }
    });
    receiver
}

/// `None` once either end has hung up. SIGHUP may never come, as under `sudo su`.
fn next(decoder: &mut Decoder) -> Option<Vec<Input>> {
    let keyboard = io::stdin();
    let screen = io::stdout();
    // Asked for nothing, poll reports only a hangup or an error.
    let mut ends = [PollFd::new(keyboard.as_fd(), PollFlags::POLLIN), PollFd::new(screen.as_fd(), PollFlags::empty())];
    let ready = poll(&mut ends, PAUSE_MILLISECONDS);
    let has_hung_up = ends.iter().any(|end| end.revents().is_some_and(|events| !PollFlags::POLLIN.contains(events)));
    let mut bytes = [0; 4096];
    match ready {
        Ok(0) => Some(decoder.pause()),
        Err(Errno::EINTR) => Some(Vec::new()),
        Err(_) => None,
        Ok(_) if has_hung_up => None,
        Ok(_) => match unistd::read(&keyboard, &mut bytes) {
            Err(Errno::EINTR | Errno::EAGAIN) => Some(Vec::new()),
            Ok(0) | Err(_) => None,
            Ok(length) => Some(decoder.feed(&bytes[..length])),
        },
    }
}
