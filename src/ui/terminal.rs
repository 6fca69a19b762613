//! The loop that joins an [`super::App`] to a real terminal, which may be slow, stopped or gone.

mod decoder;
mod input;
mod pace;
mod screen;

use std::{
    io::{self, IsTerminal},
    time::{Duration, Instant},
};

use decoder::Input;
use jiff::Timestamp;
use nix::{
    sys::signal::{self, Signal},
    unistd,
};
use pace::Pace;
use screen::Screen;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
    time::{MissedTickBehavior, interval, sleep},
};

use super::{
    app::{Effect, Prepared},
    subnets::{Subnet, Subnets},
};
use crate::{
    fabric::{Moment, Now},
    workers::Source,
};

/// Shows the dashboard until the user quits, a signal or a hangup ends it, or the source closes.
pub async fn run(mut subnets: Subnets<'_>) -> io::Result<()> {
    let listen = |wanted: Signal| signal(SignalKind::from_raw(wanted as i32));
    let mut hangup = listen(Signal::SIGHUP)?;
    let mut terminate = listen(Signal::SIGTERM)?;
    let mut interrupt = listen(Signal::SIGINT)?;
    let mut quit = listen(Signal::SIGQUIT)?;
    let mut stop = listen(Signal::SIGTSTP)?;
    let mut resume = listen(Signal::SIGCONT)?;
    let mut resize = listen(Signal::SIGWINCH)?;
    let mut screen = Screen::open()?;
    let mut inputs = input::listen();
    let mut preparing: JoinSet<Prepared> = JoinSet::new();
    let mut clock = interval(Duration::from_secs(1));
    clock.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let started = Instant::now();
    let mut outdated = true;
    let now = || Now { moment: Moment::START + started.elapsed(), wall: Timestamp::now() };
    let mut pace = Pace::prompted(started);
    let mut has_switched = true;
    loop {
        let Subnet { source: Source { snapshots, requests, replies }, app } = subnets.shown();
        if std::mem::take(&mut has_switched) {
            // What is being prepared is of the subnet before.
            preparing = JoinSet::new();
            app.set_time(now());
            app.show(snapshots.borrow_and_update().clone());
        }
        let wait = pace.wait(Instant::now());
        if outdated && wait.is_zero() && screen.is_ready() && inputs.is_empty() {
            let bytes_per_cell = screen.draw(|buffer| app.render(buffer.area, buffer))?;
            pace.spend(Instant::now(), bytes_per_cell, snapshots.borrow().origin.interval);
            outdated = false;
        }
        let mut effects = Vec::new();
        tokio::select! {
            biased;
            _ = hangup.recv() => return Ok(()),
            _ = terminate.recv() => return Ok(()),
            _ = interrupt.recv() => return Ok(()),
            _ = quit.recv() => return Ok(()),
            _ = stop.recv() => {
                screen.leave();
                signal::raise(Signal::SIGSTOP)?;
            }
            _ = resume.recv() => {
                match screen.enter() {
                    // It has hung up meanwhile.
                    Err(_) if !io::stdin().is_terminal() => return Ok(()),
                    entered => entered?,
                }
                pace = Pace::prompted(Instant::now());
            }
            _ = resize.recv() => pace = Pace::prompted(Instant::now()),
            input = inputs.recv() => {
                match input {
                    None => return Ok(()),
                    Some(Input::Key(key)) => effects = app.key(key),
                    Some(Input::Paste(text)) => app.paste(&text),
                }
                pace = Pace::prompted(Instant::now());
            }
            delivered = screen.delivery() => match delivered {
                true => continue,
                false => return Ok(()),
            },
            Some(reply) = replies.recv() => {
                app.reply(reply);
                pace = Pace::prompted(Instant::now());
            }
            Some(prepared) = preparing.join_next() => {
                app.set_time(now());
                app.accept(prepared?);
                effects = app.take_effects();
            }
            changed = snapshots.changed(), if preparing.is_empty() => {
                if changed.is_err() {
                    if !subnets.fall_back() {
                        return Ok(());
                    }
                    (has_switched, outdated) = (true, true);
                    continue;
                }
                // Rows are rebuilt on another thread, so that keys never wait for them.
                let preparation = app.prepare(snapshots.borrow_and_update().clone());
                preparing.spawn_blocking(|| preparation.run());
                continue;
            }
            _ = sleep(wait), if outdated && !wait.is_zero() => {}
            _ = clock.tick() => app.set_time(now()),
        }
        outdated = true;
        let mut next_subnet = None;
        for effect in effects {
            match effect {
                Effect::Subnet(port) => next_subnet = Some(port),
                Effect::Quit => return Ok(()),
                // A source that has gone also closes its snapshots, which ends the loop.
                Effect::Request(request) => drop(requests.send(request)),
                Effect::Copy(text) => screen.copy(&text)?,
                Effect::Repaint => screen.repaint(),
                Effect::Suspend if unistd::getsid(None) == Ok(unistd::getpgrp()) => {
                    app.refuse("There is no shell here to suspend to.");
                }
                Effect::Suspend => {
                    // The whole job stops, as it would outside raw mode: sudo may stand between us and the shell.
                    screen.leave();
                    signal::killpg(unistd::getpgrp(), Signal::SIGTSTP)?;
                }
            }
        }
        if let Some(port) = next_subnet {
            subnets.show(&port);
            has_switched = true;
        }
    }
}
