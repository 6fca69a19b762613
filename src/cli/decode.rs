//! The `decode` command: explains one number, with no fabric.

use super::{Console, Failure, Outcome, Status};
use crate::wire::{
    aeth::Syndrome,
    completion::{CompletionStatus, Suspect},
    trap::TrapNumber,
};

const UNKNOWN_TRAP: (&str, &str) =
    ("This is none of the standard subnet traps.", "The issuing device's documentation, and the SM's log.");

#[derive(Debug, clap::Subcommand)]
pub enum Subject {
    /// Name a trap, and say what it means and what to check
    Trap {
        /// Decimal, or hexadecimal with 0x
        #[arg(value_parser = number::<u16>)]
        number: u16,
    },
    /// Explain the syndrome of a transport acknowledgement
    Aeth {
        /// Decimal, or hexadecimal with 0x
        #[arg(value_parser = number::<u8>)]
        syndrome: u8,
    },
    /// Explain the status of a work completion, such as NCCL's 12
    Status {
        /// Decimal, or hexadecimal with 0x
        #[arg(value_parser = number::<u8>)]
        number: u8,
    },
}

pub fn run(subject: Subject, console: &Console) -> Outcome {
    let (heading, meaning, check) = match subject {
        Subject::Trap { number } => {
            let trap = TrapNumber(number);
            let (meaning, check) = trap.known().map_or(UNKNOWN_TRAP, |known| (known.meaning, known.check));
            (format!("Trap {trap}: {}", trap.name()), meaning, check)
        }
        Subject::Status { number } => return explain_completion(number, console),
        Subject::Aeth { syndrome } => {
            let response = Syndrome(syndrome).decode();
            let (meaning, check) = response.explanation();
            (format!("{}: {} (syndrome {syndrome:#04x})", response.class(), response.detail()), meaning, check)
        }
    };
    console.print(|out| writeln!(out, "{heading}\nMeaning: {meaning}\nCheck:   {check}"))?;
    Ok(Status::Done)
}

fn explain_completion(number: u8, console: &Console) -> Outcome {
    let Some(CompletionStatus { name, suspect, meaning }) = CompletionStatus::of(number) else {
        let hint = "give the number after `status=` or `error`, and not the vendor's error";
        return Err(Failure::refused(format_args!("no work completion has the status {number}; {hint}")));
    };
    let (fabric, check) = match suspect {
        Suspect::Nobody => ("No.", "Nothing."),
        Suspect::FabricOrPeer => (
            "Perhaps. A link that drops gives this status, and so does a peer that has died.",
            "Run `fabrictop job ID`, or `fabrictop path` with the two hosts or GIDs of the message.",
        ),
        Suspect::EarlierError => {
            ("Not by itself.", "Find the first other status in the logs of all ranks, and decode that one.")
        }
        Suspect::ThisProgram => ("No. The fault is on this host.", "The program, its libraries, and `dmesg` there."),
        Suspect::PeerProgram => ("No. The packets reached the peer.", "The peer's log, and `dmesg` there."),
        Suspect::Adapter => {
            ("Unlikely. It points at an adapter or its driver.", "`dmesg` and `fabrictop check --local` on both hosts.")
        }
    };
    console.print(|out| {
        writeln!(out, "Status {number}: IBV_WC_{name}\nMeaning: {meaning}\nFabric:  {fabric}\nCheck:   {check}")
    })?;
    Ok(Status::Done)
}

/// Decimal, or hexadecimal with `0x`.
pub fn number<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let parsed = match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => text.parse(),
    };
    let most = u64::MAX >> (64 - 8 * size_of::<T>());
    parsed.ok().and_then(|n| n.try_into().ok()).ok_or(format!("give a number from 0 to {most}, in decimal or with 0x"))
}
