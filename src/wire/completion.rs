//! The status of a work completion, as libibverbs numbers it and NCCL prints it.

/// Whom a status points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suspect {
    Nobody,
    /// The packets may have been lost on the way, or the peer may have gone.
    FabricOrPeer,
    /// Some earlier completion had the real error.
    EarlierError,
    ThisProgram,
    PeerProgram,
    Adapter,
}

pub struct CompletionStatus {
    /// Without its `IBV_WC_`.
    pub name: &'static str,
    pub suspect: Suspect,
    pub meaning: &'static str,
}

impl CompletionStatus {
    pub fn of(number: u8) -> Option<Self> {
        let &(name, suspect, meaning) = STATUSES.get(usize::from(number))?;
        Some(Self { name, suspect, meaning })
    }
}

use Suspect::*;

const RELIABLE_DATAGRAM: &str = "An error of the Reliable Datagram service, which current adapters do not offer.";

/// In the order of their numbers, from 0.
#[rustfmt::skip]
const STATUSES: [(&str, Suspect, &str); 24] = [
    ("SUCCESS", Nobody, "The request was carried out."),
    ("LOC_LEN_ERR", ThisProgram, "A message was longer than its buffer, or than the port allows."),
    ("LOC_QP_OP_ERR", ThisProgram, "The request does not fit the queue pair that it was posted to."),
    ("LOC_EEC_OP_ERR", ThisProgram, RELIABLE_DATAGRAM),
    ("LOC_PROT_ERR", ThisProgram, "The adapter could not use a buffer: it is not registered, or GPU memory is out of its reach."),
    ("WR_FLUSH_ERR", EarlierError, "The request was thrown away, since its queue pair had already failed."),
    ("MW_BIND_ERR", ThisProgram, "A memory window could not be bound."),
    ("BAD_RESP_ERR", Adapter, "The peer's adapter answered with an unexpected opcode."),
    ("LOC_ACCESS_ERR", ThisProgram, "An incoming write hit a local buffer that does not allow it."),
    ("REM_INV_REQ_ERR", PeerProgram, "The peer refused the request: its queue pair does not allow it, or its buffer is too small."),
    ("REM_ACCESS_ERR", PeerProgram, "The peer refused access to its memory: the key is wrong, or the buffer was freed."),
    ("REM_OP_ERR", PeerProgram, "The request arrived, and the peer could not carry it out."),
    ("RETRY_EXC_ERR", FabricOrPeer, "A packet was sent again and again, and the peer never acknowledged it."),
    ("RNR_RETRY_EXC_ERR", PeerProgram, "The peer answered again and again that it had no receive buffer ready."),
    ("LOC_RDD_VIOL_ERR", ThisProgram, RELIABLE_DATAGRAM),
    ("REM_INV_RD_REQ_ERR", PeerProgram, RELIABLE_DATAGRAM),
    ("REM_ABORT_ERR", PeerProgram, "The peer gave the operation up."),
    ("INV_EECN_ERR", ThisProgram, RELIABLE_DATAGRAM),
    ("INV_EEC_STATE_ERR", ThisProgram, RELIABLE_DATAGRAM),
    ("FATAL_ERR", Adapter, "The adapter has failed, or was reset."),
    ("RESP_TIMEOUT_ERR", FabricOrPeer, "No response came in time."),
    ("GENERAL_ERR", Adapter, "The adapter had an error that has no status of its own."),
    ("TM_ERR", ThisProgram, "An operation on the list for tag matching failed."),
    ("TM_RNDV_INCOMPLETE", ThisProgram, "The adapter left a tag-matched transfer for software to finish."),
];
