//! The `decode` command: explains one number, with no fabric.

use super::{Console, Outcome, Status};
use crate::wire::{aeth::Syndrome, trap::TrapNumber};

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
}

pub fn run(subject: Subject, console: &Console) -> Outcome {
    let (heading, meaning, check) = match subject {
        Subject::Trap { number } => {
            let trap = TrapNumber(number);
            let (meaning, check) = trap.known().map_or(UNKNOWN_TRAP, |known| (known.meaning, known.check));
            (format!("Trap {trap}: {}", trap.name()), meaning, check)
        }
        Subject::Aeth { syndrome } => {
            let response = Syndrome(syndrome).decode();
            let (meaning, check) = response.explanation();
            (format!("{}: {} (syndrome {syndrome:#04x})", response.class(), response.detail()), meaning, check)
        }
    };
    console.print(|out| writeln!(out, "{heading}\nMeaning: {meaning}\nCheck:   {check}"))?;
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
