//! The runtime of a command that runs until it is told to stop.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::Poll,
};

use nix::sys::signal::{SigSet, Signal};
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
};

use super::{Console, Failure};
use crate::background;

/// A write past `ulimit -f` then fails as on a full disk, and is reported, where it would end the program in silence.
/// Call it before any thread starts, since each inherits the mask.
pub fn survive_file_size_limit() {
    _ = SigSet::from(Signal::SIGXFSZ).thread_block();
}

pub fn runtime() -> Result<Runtime, Failure> {
    Builder::new_current_thread().enable_all().build().map_err(Failure::unreadable)
}

/// Takes over SIGINT, SIGTERM and SIGHUP at once; the future ends when one has come.
/// A caller of the library that gives a console of its own keeps its signals.
pub fn stop_signal(runtime: &Runtime, console: &Console) -> Result<impl Future<Output = ()> + use<>, Failure> {
    let _inside = runtime.enter();
    let mut signals = Vec::new();
    if console.is_standard() {
        for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
            signals.push(signal(kind).map_err(Failure::unreadable)?);
        }
    }
    Ok(std::future::poll_fn(move |context| {
        if signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready()) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }))
}

/// The same signals, for a command that polls the fabric on its own thread.
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn listen(console: &Console) -> Result<Self, Failure> {
        let has_come = Arc::new(AtomicBool::new(false));
        if console.is_standard() {
            let runtime = runtime()?;
            let stop = stop_signal(&runtime, console)?;
            let flag = has_come.clone();
            background::spawn("signals", move || {
                runtime.block_on(stop);
                flag.store(true, Ordering::Relaxed);
            });
        }
        Ok(Self(has_come))
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
