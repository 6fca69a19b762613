//! A MAD on its way between ibsim and its shim.

use std::{
    io::{self, ErrorKind},
    os::{fd::AsFd, unix::net::UnixDatagram},
};

use fabrictop::wire::mad::MadView;
use nix::poll::{PollFd, PollFlags, ppoll};

use super::PATIENCE;

const HEADER_BYTES: usize = 32;
const MAD_BYTES: usize = 256;
/// The offsets of the header's fields, which take four bytes each.
const DESTINATION_LID: usize = 0;
const SOURCE_LID: usize = 4;
const DESTINATION_QP: usize = 8;
const SOURCE_QP: usize = 12;
const STATUS: usize = 16;
const TIMED_OUT: [u8; 4] = 110u32.to_be_bytes();

#[derive(Clone)]
pub struct Packet {
    header: [u8; HEADER_BYTES],
    /// With its own header, so that offsets are those of the specification.
    pub mad: [u8; MAD_BYTES],
}

impl Packet {
    pub fn view(&self) -> MadView<'_> {
        MadView::new(&self.mad).unwrap()
    }

    /// The LID that a query is sent to; 0xffff for a directed route.
    pub fn destination(&self) -> u16 {
        self.lid(DESTINATION_LID)
    }

    /// The LID that an answer comes from; 0xffff for a directed route.
    pub fn source(&self) -> u16 {
        self.lid(SOURCE_LID)
    }

    pub(super) fn is_timeout(&self) -> bool {
        self.header[STATUS..STATUS + 4] == TIMED_OUT
    }

    pub(super) fn into_timeout(mut self) -> Self {
        self.header[STATUS..STATUS + 4].copy_from_slice(&TIMED_OUT);
        self
    }

    pub(super) fn into_answer(mut self) -> Self {
        self.mad = *self.view().response(self.view().status()).bytes();
        for byte in 0..4 {
            self.header.swap(DESTINATION_LID + byte, SOURCE_LID + byte);
            self.header.swap(DESTINATION_QP + byte, SOURCE_QP + byte);
        }
        self
    }

    /// `socket` must be non-blocking.
    pub(super) fn try_receive(socket: &UnixDatagram) -> Option<Self> {
        let mut bytes = [0; HEADER_BYTES + MAD_BYTES];
        socket.recv(&mut bytes).ok()?;
        let (header, mad) = bytes.split_at(HEADER_BYTES);
        Some(Self { header: header.try_into().unwrap(), mad: mad.try_into().unwrap() })
    }

    /// Waits for room in a non-blocking `socket`.
    pub(super) fn send(&self, socket: &UnixDatagram) -> io::Result<()> {
        let bytes = [&self.header[..], &self.mad].concat();
        loop {
            match socket.send(&bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    let mut polled = [PollFd::new(socket.as_fd(), PollFlags::POLLOUT)];
                    if ppoll(&mut polled, Some(PATIENCE.into()), None)? == 0 {
                        return Err(error);
                    }
                }
                sent => return sent.map(drop),
            }
        }
    }

    fn lid(&self, offset: usize) -> u16 {
        u16::from_be_bytes([self.header[offset], self.header[offset + 1]])
    }
}
