//! The files in `hw_counters` that count acknowledgements, and whom each blames.

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Sequence,
    Timeout,
    NotReady,
    Fatal,
    /// Failures of every kind together, which blame nobody.
    Failed,
}

impl Group {
    pub const ALL: [Self; 5] = [Self::Sequence, Self::Timeout, Self::NotReady, Self::Fatal, Self::Failed];

    pub const fn title(self) -> &'static str {
        match self {
            Self::Sequence => "Sequence NAK",
            Self::Timeout => "No ACK in time",
            Self::NotReady => "RNR NAK",
            Self::Fatal => "Fatal NAK",
            Self::Failed => "Any failure",
        }
    }

    pub const fn blame(self) -> &'static str {
        match self {
            Self::Sequence => "the fabric: packets were lost or reordered",
            Self::Timeout => "the fabric, or a peer that has hung or gone",
            Self::NotReady => "the receiving application: no buffer was posted",
            Self::Fatal => "the application: a bad key, address or request",
            Self::Failed => "nobody by itself: see the groups above",
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct HardwareCounter {
    pub file: &'static str,
    pub group: Group,
    /// Whether some driver keeps it in 32 bits.
    pub wraps: bool,
    pub meaning: &'static str,
}

const fn mlx5(file: &'static str, group: Group, meaning: &'static str) -> HardwareCounter {
    HardwareCounter { file, group, wraps: true, meaning }
}

const fn software(file: &'static str, group: Group, meaning: &'static str) -> HardwareCounter {
    HardwareCounter { file, group, wraps: false, meaning }
}

impl HardwareCounter {
    /// By group. The names in lower case that do not wrap are rxe's, those in mixed case hfi1's.
    pub const ALL: &[Self] = &[
        mlx5("packet_seq_err", Group::Sequence, "received: lost going out"),
        software("rcvd_seq_err", Group::Sequence, "received: lost going out"),
        software("SeqNak", Group::Sequence, "received: lost going out"),
        mlx5("out_of_sequence", Group::Sequence, "sent: lost coming in"),
        software("out_of_seq_request", Group::Sequence, "sent: lost coming in"),
        software("RcSeqNak", Group::Sequence, "sent: lost coming in"),
        mlx5("implied_nak_seq_err", Group::Sequence, "a read response was lost"),
        software("RdmaSeq", Group::Sequence, "a read response was lost"),
        mlx5("local_ack_timeout_err", Group::Timeout, "we timed out and resent"),
        software("RcTimeOut", Group::Timeout, "we timed out and resent"),
        mlx5("duplicate_request", Group::Timeout, "a peer resent to us"),
        software("RcDupRew", Group::Timeout, "a peer resent to us"),
        mlx5("req_transport_retries_exceeded", Group::Timeout, "we gave up: the QP ended"),
        software("retry_exceeded_err", Group::Timeout, "we gave up: the QP ended"),
        mlx5("rnr_nak_retry_err", Group::NotReady, "received: a peer is slow"),
        software("rcvd_rnr_err", Group::NotReady, "received: a peer is slow"),
        software("RnrNak", Group::NotReady, "received: a peer is slow"),
        mlx5("out_of_buffer", Group::NotReady, "sent: this host is slow"),
        software("send_rnr_err", Group::NotReady, "sent: this host is slow"),
        mlx5("req_rnr_retries_exceeded", Group::NotReady, "we gave up: the QP ended"),
        software("retry_rnr_exceeded_err", Group::NotReady, "we gave up: the QP ended"),
        mlx5("req_remote_invalid_request", Group::Fatal, "received: invalid request"),
        mlx5("req_remote_access_errors", Group::Fatal, "received: access error"),
        mlx5("resp_remote_access_errors", Group::Fatal, "sent: access error"),
        software("OtherNak", Group::Fatal, "received: any of three"),
        mlx5("req_cqe_error", Group::Failed, "our requests that failed"),
    ];

    pub fn named(file: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|counter| counter.file == file)
    }
}
