//! The runtime of a command that runs until it is told to stop.

use nix::sys::signal::{SigSet, Signal};
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
};

use super::Failure;

/// A write past `ulimit -f` then fails as on a full disk, and is reported, where it would end the program in silence.
/// Call it before any thread starts, since each inherits the mask.
pub fn survive_file_size_limit() {
    _ = SigSet::from(Signal::SIGXFSZ).thread_block();
}

pub fn runtime() -> Result<Runtime, Failure> {
    Builder::new_current_thread().enable_all().build().map_err(Failure::unreadable)
}

/// Takes over SIGINT, SIGTERM and SIGHUP at once; the future ends when one has come.
pub fn stop_signal(runtime: &Runtime) -> Result<impl Future<Output = ()> + use<>, Failure> {
    let _inside = runtime.enter();
    let listen = |kind| signal(kind).map_err(Failure::unreadable);
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    let mut hangup = listen(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
