//! The `acks` command: counts the acknowledgements in a capture or a trace.

use std::{
    fs::File,
    io::{self, Read},
    ops::ControlFlow,
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use indicatif::ProgressBar;

use super::{Console, Outcome, Status};
use crate::{
    fabric::adapters::AckTally,
    formats::{
        FileError,
        capture::{self, Container},
        hfi1_trace::{self, Line},
    },
    report,
    units::plural,
    wire::rdma_packet::Packet,
};

/// About 250 MB at the most.
const MOST_FLOWS: usize = 500_000;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A pcap or pcapng capture of InfiniBand or RoCE, or hfi1 trace text; - is standard input
    file: PathBuf,
    /// Print the counts as one JSON document
    #[arg(long)]
    json: bool,
    /// Print each acknowledgement before the table
    #[arg(long, conflicts_with = "json")]
    list: bool,
}

pub fn run(args: Args, console: &Console) -> Outcome {
    let from_stdin = args.file == Path::new("-");
    let name = if from_stdin { Path::new("standard input") } else { &args.file };
    let unreadable = |cause| FileError::unreadable(name, cause);
    let file = if from_stdin { io::stdin().as_fd().try_clone_to_owned().map(File::from) } else { File::open(name) };
    let file = file.map_err(unreadable)?;

    // A listing on the same terminal shows its own progress.
    let progress = if args.list && console.is_terminal(io::stdout()) {
        ProgressBar::hidden()
    } else {
        progress_bar(&file, console)
    };
    let mut input = progress.wrap_read(file);
    let mut magic = Vec::new();
    input.by_ref().take(Container::MAGIC_BYTES as u64).read_to_end(&mut magic).map_err(unreadable)?;
    if magic.is_empty() {
        return Err(FileError::content(name, "it is empty").into());
    }
    let container = Container::recognise(&magic);
    let unit = if container.is_some() { "packet" } else { "line" };

    let mut tally = AckTally::new(MOST_FLOWS);
    let mut fault = None;
    let mut reader_left = false;
    console.print(|out| {
        let mut listed = Ok(());
        let mut position = 0;
        fault = scan(container, magic.chain(input), |line| {
            position += 1;
            match line {
                Line::Packet(packet) => tally.add(packet),
                Line::Lost(events) => tally.add_lost(events),
                Line::Blank => {}
            }
            if args.list
                && let Line::Packet(Packet::Acknowledgement(found)) = line
            {
                listed = report::acks::write_one(out, &found, unit, position);
            }
            if listed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
        .err();
        reader_left = listed.is_err();
        listed
    })?;
    progress.finish_and_clear();
    if reader_left {
        return Ok(Status::Done);
    }

    let refuse = |fault: &str| Err(FileError::content(name, fault).into());
    match &fault {
        Some(fault) if tally.acknowledgements() + tally.skipped == 0 => {
            return refuse(&format!("{fault}; no {unit} was read"));
        }
        _ if container.is_none() && !tally.has_rdma() => return refuse(NEITHER_KIND),
        _ => {}
    }
    if args.json {
        console.print(|out| report::acks::write_json(out, &tally, fault.is_none()))?;
    } else {
        console.print(|out| report::acks::write_table(out, &tally, unit))?;
    }
    for caveat in caveats(&tally, fault, unit) {
        console.warn(format_args!("warning: {}", FileError::content(name, caveat)));
    }
    Ok(Status::Done)
}

const NEITHER_KIND: &str = "this is neither a pcap or pcapng capture nor an hfi1 trace with packet headers \
    (the hfi1_ibhdrs events); if it is compressed, unpack it into `fabrictop acks -`";

fn scan(
    container: Option<Container>,
    input: impl Read,
    mut each: impl FnMut(Line) -> ControlFlow<()>,
) -> Result<(), String> {
    match container {
        Some(container) => {
            capture::read(container, input, |packet| each(Line::Packet(packet))).map_err(|e| e.to_string())
        }
        None => hfi1_trace::read(input, each).map_err(|error| error.to_string()),
    }
}

/// Each way in which the counts fall short of what happened.
fn caveats(tally: &AckTally, fault: Option<String>, unit: &str) -> impl Iterator<Item = String> {
    let some = |count: u64, noun: &str| (count > 0).then(|| plural(count as usize, noun));
    let read = plural((tally.acknowledgements() + tally.skipped) as usize, unit);
    let why_no_rdma = match tally.skipped {
        _ if tally.has_rdma() => None,
        0 => Some("it holds no packets; capture again while there is traffic"),
        _ => Some("no InfiniBand or RoCE packet; a capture on an ordinary interface misses RDMA"),
    };
    [
        fault.map(|fault| format!("{fault}; the counts cover its first {read}")),
        some(tally.clipped, unit).map(|clipped| format!("{clipped} ended too early to show an acknowledgement")),
        some(tally.lost, "event").map(|lost| format!("the kernel dropped {lost}; raise its buffer_size_kb")),
        some(tally.unlisted, "acknowledgement").map(|rest| format!("too many flows: {rest} are in the totals only")),
        why_no_rdma.map(str::to_owned),
    ]
    .into_iter()
    .flatten()
}

fn progress_bar(file: &File, console: &Console) -> ProgressBar {
    match file.metadata() {
        Ok(metadata) if metadata.is_file() && metadata.len() > 0 => {
            let bar = console.progress_bar("{decimal_bytes} of {decimal_total_bytes} [{wide_bar}] {eta}");
            bar.set_length(metadata.len());
            bar
        }
        _ => console.progress_bar("{decimal_bytes} read"),
    }
}
