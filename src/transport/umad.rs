//! One of the kernel's `/dev/infiniband/umadN` devices.

mod ioctl;
mod record;

use std::{
    mem::ManuallyDrop,
    os::fd::{AsFd, AsRawFd, OwnedFd},
    path::{Path, PathBuf},
    time::Duration,
};

use nix::{
    errno::Errno,
    fcntl::OFlag,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::stat::Mode,
    unistd,
};
pub use record::{GlobalRoute, HeaderForm};

use super::TransportError;
use crate::wire::{
    Incoming, Outgoing,
    mad::{Class, Method},
};

/// A registration for one class. It lasts as long as its device is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Agent(u32);

pub struct Device {
    path: PathBuf,
    fd: ManuallyDrop<OwnedFd>,
    form: HeaderForm,
    /// The first registration fixes the header form.
    is_negotiated: bool,
    /// Grows to the longest record received.
    buffer: Vec<u8>,
}

impl Device {
    pub fn open(path: &Path) -> Result<Self, TransportError> {
        let device = path.to_owned();
        match nix::fcntl::open(path, OFlag::O_RDWR | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC, Mode::empty()) {
            Ok(fd) => Ok(Self {
                path: device,
                fd: ManuallyDrop::new(fd),
                form: HeaderForm::Long,
                is_negotiated: false,
                buffer: vec![0; record::LONGEST_SINGLE],
            }),
            Err(Errno::EACCES | Errno::EPERM) => Err(TransportError::Denied { device }),
            Err(Errno::ENOENT) => Err(TransportError::NoDeviceNode { device }),
            Err(cause) => Err(TransportError::Device { device, action: "open", cause }),
        }
    }

    pub fn header_form(&self) -> HeaderForm {
        self.form
    }

    /// An agent that receives only the answers to its own requests.
    pub fn register(&mut self, class: Class) -> Result<Agent, TransportError> {
        let mut agent = ioctl::register(self.fd.as_fd(), self.form, class, 0);
        if !self.is_negotiated && matches!(agent, Err(Errno::EINVAL | Errno::ENOTTY)) {
            self.form = HeaderForm::Short;
            agent = ioctl::register(self.fd.as_fd(), self.form, class, 0);
        }
        let id = agent.map_err(|cause| self.failure("register with", cause))?;
        self.is_negotiated = true;
        Ok(Agent(id))
    }

    /// An agent that also receives unsolicited `method`s, or `None` if another on this port already does.
    pub fn listen(&mut self, class: Class, method: Method) -> Result<Option<Agent>, TransportError> {
        // EINVAL means both "wrong header form" and "taken", so settle the header form first.
        if !self.is_negotiated {
            self.register(class)?;
        }
        match ioctl::register(self.fd.as_fd(), self.form, class, 1 << (method.0 & 0x7f)) {
            Ok(id) => Ok(Some(Agent(id))),
            Err(Errno::EINVAL) => Ok(None),
            Err(cause) => Err(self.failure("register with", cause)),
        }
    }

    /// False if the kernel refused this one MAD, for which no record will then come.
    pub fn send(&self, agent: Agent, datagram: &Outgoing, route: Option<GlobalRoute>) -> Result<bool, TransportError> {
        let mut buffer = [0; record::LONGEST_SINGLE];
        match unistd::write(self.fd.as_fd(), self.form.emit(&mut buffer, agent.0, datagram, route)) {
            Ok(_) => Ok(true),
            Err(cause @ (Errno::EIO | Errno::ENODEV)) => Err(self.failure("write to", cause)),
            Err(_) => Ok(false),
        }
    }

    pub fn receive(&mut self, wait: Duration) -> Result<Option<Incoming<'_>>, TransportError> {
        Self::receive_from_any([self], wait)
    }

    /// The next record of the first of `devices` that has one.
    pub fn receive_from_any<const N: usize>(
        devices: [&mut Self; N],
        wait: Duration,
    ) -> Result<Option<Incoming<'_>>, TransportError> {
        let mut polled = devices.each_ref().map(|device| PollFd::new(device.fd.as_fd(), PollFlags::POLLIN));
        match poll(&mut polled, PollTimeout::try_from(record::whole_millis(wait)).unwrap_or(PollTimeout::MAX)) {
            Ok(_) => {}
            Err(Errno::EINTR) => return Ok(None),
            Err(cause) => return Err(devices[0].failure("wait for", cause)),
        }
        let events = polled.map(|fd| fd.revents().unwrap_or(PollFlags::empty()));
        match devices.into_iter().zip(events).find(|(_, events)| !events.is_empty()) {
            Some((device, events)) if events.contains(PollFlags::POLLIN) => device.read(),
            Some((device, _)) => Err(device.failure("wait for", Errno::ENODEV)),
            None => Ok(None),
        }
    }

    fn read(&mut self) -> Result<Option<Incoming<'_>>, TransportError> {
        let mut length = unistd::read(self.fd.as_fd(), &mut self.buffer);
        // A table of several MADs stays queued, and the header that was read says how much room it needs.
        if length == Err(Errno::ENOSPC) {
            self.buffer.resize(record::whole_length(&self.buffer).max(self.buffer.len()), 0);
            length = unistd::read(self.fd.as_fd(), &mut self.buffer);
        }
        match length {
            // On an empty queue ibsim's shim returns -EAGAIN as the length, which is past any buffer's end.
            Ok(length) => Ok(self.buffer.get(..length).and_then(|record| self.form.parse(record))),
            Err(Errno::EAGAIN | Errno::EINTR) => Ok(None),
            Err(cause) => Err(self.failure("read from", cause)),
        }
    }

    fn failure(&self, action: &'static str, cause: Errno) -> TransportError {
        match cause {
            Errno::EIO | Errno::ENODEV | Errno::EPIPE => {
                TransportError::Removed { device: self.path.display().to_string() }
            }
            _ => TransportError::Device { device: self.path.clone(), action, cause },
        }
    }
}

/// `OwnedFd` would first ask the kernel whether the descriptor is open, and the kernel does not know ibsim's.
impl Drop for Device {
    fn drop(&mut self) {
        let _ = unistd::close(self.fd.as_raw_fd());
    }
}
