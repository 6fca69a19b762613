//! The ACK Extended Transport Header, with which a responder answers on a reliable connection.

use std::{fmt, time::Duration};

use strum::VariantArray;

use super::bytes::Field;

const SYNDROME: Field = Field::at(0, 8);
const MSN: Field = Field::at(1, 24);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aeth {
    pub syndrome: Syndrome,
    /// The message sequence number: how many requests the responder has completed.
    pub msn: u32,
}

impl Aeth {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        (bytes.len() >= MSN.end()).then(|| Self { syndrome: Syndrome(SYNDROME.u8(bytes)), msn: MSN.u32(bytes) })
    }
}

/// In the words of the hfi1 driver's trace: `aeth syn 0x60 NAK msn 0x00000005`.
impl fmt::Display for Aeth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "aeth syn {:#04x} {} msn {:#010x}", self.syndrome.0, self.syndrome.decode().class(), self.msn)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Syndrome(pub u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Response {
    /// `None` where the responder gives no count, as with a shared receive queue.
    Ack {
        credits: Option<u32>,
    },
    /// Receiver not ready: the least time to wait before trying again.
    RnrNak {
        wait: Duration,
    },
    Nak(NakReason),
    Reserved,
}

/// In the order of their codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum NakReason {
    PsnSequenceError,
    InvalidRequest,
    RemoteAccessError,
    RemoteOperationalError,
    InvalidRdRequest,
    /// Codes 5 to 31.
    Reserved,
}

impl Syndrome {
    pub fn decode(self) -> Response {
        let code = self.0 & 0x1f;
        match self.0 >> 5 {
            0 => Response::Ack { credits: (code != 31).then(|| half_octaves(code)) },
            // The timer's code 0 is the longest wait: the step after 31.
            1 => Response::RnrNak { wait: Duration::from_micros(10) * half_octaves(if code == 0 { 32 } else { code }) },
            3 => Response::Nak(NakReason::VARIANTS.get(usize::from(code)).copied().unwrap_or(NakReason::Reserved)),
            _ => Response::Reserved,
        }
    }
}

/// The scale of both credits and timers: 0, 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on.
fn half_octaves(code: u8) -> u32 {
    if code < 2 { code.into() } else { (2 + u32::from(code % 2)) << (code / 2 - 1) }
}

impl Response {
    pub const fn class(self) -> &'static str {
        match self {
            Self::Ack { .. } => "ACK",
            Self::RnrNak { .. } => "RNRNAK",
            Self::Nak(_) => "NAK",
            Self::Reserved => "reserved",
        }
    }

    /// The credit count, the timer or the NAK's reason.
    pub fn detail(self) -> String {
        match self {
            Self::Ack { credits: Some(1) } => "1 credit".into(),
            Self::Ack { credits: Some(credits) } => format!("{credits} credits"),
            Self::Ack { credits: None } => "no credit count".into(),
            Self::RnrNak { wait } => format!("wait {:.2} ms", wait.as_secs_f64() * 1e3),
            Self::Nak(reason) => reason.name().into(),
            Self::Reserved => "no defined meaning".into(),
        }
    }

    /// What it means, and where to look.
    pub const fn explanation(self) -> (&'static str, &'static str) {
        match self {
            Self::Ack { credits: Some(0) } => (
                "The request arrived, but the responder has no further receive buffer posted.",
                "If it lasts, the receiving application: it posts buffers too slowly.",
            ),
            Self::Ack { .. } => (
                "The request arrived. Credits are the receive buffers posted; a shared receive queue gives no count.",
                "Nothing: this is normal traffic.",
            ),
            Self::RnrNak { .. } => (
                "Receiver not ready: the packet arrived, but no receive buffer was posted. The sender waits and retries.",
                "The application on the host that sent this, not the fabric: its receive queue depth and its CPU time.",
            ),
            Self::Nak(NakReason::PsnSequenceError) => (
                "A packet was lost or overtaken on its way to the responder. The sender goes back and sends again.",
                "The fabric: PortRcvErrors and PortXmitDiscards on the path towards the host that sent this.",
            ),
            Self::Nak(NakReason::InvalidRequest) => (
                "The responder does not allow this operation, or its length is wrong. The connection ends.",
                "The application: the QP's access flags, the sizes of its messages and buffers, and both ends' MTU.",
            ),
            Self::Nak(NakReason::RemoteAccessError) => (
                "The R_Key, address range or rights do not fit the responder's memory region. The connection ends.",
                "The application: a stale R_Key, or memory that was deregistered while still in use.",
            ),
            Self::Nak(NakReason::RemoteOperationalError) => (
                "The request was valid, but the responder failed to carry it out. The connection ends.",
                "The host that sent this: its completion errors, its receive buffers and its kernel log.",
            ),
            Self::Nak(NakReason::InvalidRdRequest) => (
                "A reliable datagram had the wrong Q_Key or domain.",
                "The application: the Q_Key and the reliable datagram domain at both ends.",
            ),
            Self::Nak(NakReason::Reserved) | Self::Reserved => (
                "The specification reserves this value, so no working adapter sends it.",
                "Whether the capture is intact, and then the firmware of the adapter that sent this.",
            ),
        }
    }
}

impl NakReason {
    pub const fn name(self) -> &'static str {
        match self {
            Self::PsnSequenceError => "PSN sequence error",
            Self::InvalidRequest => "invalid request",
            Self::RemoteAccessError => "remote access error",
            Self::RemoteOperationalError => "remote operational error",
            Self::InvalidRdRequest => "invalid RD request",
            Self::Reserved => "reserved code",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credits_follow_the_specifications_table() {
        let table = [
            0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072,
            4096, 6144, 8192, 12288, 16384, 24576, 32768,
        ];
        for (code, credits) in (0..).zip(table.map(Some).into_iter().chain([None])) {
            assert_eq!(Syndrome(code).decode(), Response::Ack { credits });
        }
    }

    #[test]
    fn each_class_has_its_detail() {
        for (syndrome, expected) in [
            (0x20, "RNRNAK wait 655.36 ms"),
            (0x21, "RNRNAK wait 0.01 ms"),
            (0x3f, "RNRNAK wait 491.52 ms"),
            (0x40, "reserved no defined meaning"),
            (0x60, "NAK PSN sequence error"),
            (0x64, "NAK invalid RD request"),
            (0x7f, "NAK reserved code"),
            (0xe0, "reserved no defined meaning"),
        ] {
            let response = Syndrome(syndrome).decode();
            assert_eq!(format!("{} {}", response.class(), response.detail()), expected);
        }
    }

    #[test]
    fn a_header_prints_as_the_driver_prints_it() {
        assert_eq!(Aeth::parse(&[0x60, 0, 0, 5]).unwrap().to_string(), "aeth syn 0x60 NAK msn 0x00000005");
        assert_eq!(Aeth::parse(&[0x60, 0, 0]), None);
    }
}
