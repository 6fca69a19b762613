//! The `verify` command.

mod nodes;

use std::{io, time::Duration};

use indicatif::ProgressBar;

use super::{
    Console, Failure, Outcome, Purpose, Settings, Status, inspection, port::PortArgs, purpose::VERIFY_INTERVAL,
    signals::Interrupt,
};
use crate::{
    health::{
        Trait, Verdict,
        verdict::{Part, Policy},
        verification::{LinkResult, Verification},
    },
    report::verify,
    units,
    wire::PortNumber,
    workers::{self, Request},
};

const BAR_STEPS: u64 = 1000;
/// Between the progress lines that a log gets in place of a bar.
const LOG_PERIOD: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
#[command(mut_arg("words", |words| words.required(false)))]
pub struct Args {
    #[command(flatten)]
    port: PortArgs,
    /// How long to watch [default: 10m]
    #[arg(long = "for", value_name = "DURATION", value_parser = units::parse_duration)]
    duration: Option<Duration>,
    /// One JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let planned = args.duration.unwrap_or(Verification::DEFAULT_DURATION);
    if planned.is_zero() {
        return Err(Failure::refused("--for needs a time longer than 0"));
    }
    if args.port.is_empty() {
        if settings.nodes.is_none() {
            return Err(Failure::refused("verify needs a link, as in leaf12/10, or --nodes HOSTLIST for many"));
        }
        let collector = inspection::discover(&settings.plan(Purpose::VerifyScope { planned }), console)?;
        return nodes::run(collector, planned, settings.thresholds.clone(), args.json, console);
    }
    if settings.nodes.is_some() {
        return Err(Failure::refused("give verify a link or --nodes, not both"));
    }
    let mut collector =
        inspection::discover(&settings.plan(Purpose::VerifyLink { link: args.port.name(), planned }), console)?;
    let found = collector.snapshot();
    let id = found.topology.id(args.port.find(&found)?);
    if id.port == PortNumber::MANAGEMENT {
        return Err(Failure::refused("port 0 is the switch itself, and has no cable"));
    }
    collector.select_link(id);

    let interrupt = Interrupt::listen(console)?;
    let mut progress = VerifyBar::new(console);
    collector.request(Request::Verify(Some((id, planned))));
    collector.run(|collector| {
        let verification = collector.snapshot().verification.clone();
        verification.iter().for_each(|verification| progress.show(verification, verify::progress));
        !interrupt.has_come() && !verification.is_some_and(|verification| verification.finished)
    })?;
    collector.request(Request::Verify(None));
    collector.run_for(Duration::ZERO)?;
    let snapshot = collector.snapshot();
    workers::settle(&mut collector)?;
    collector.remember();
    let last_reply = collector.last_reply();
    drop(progress);

    let verification =
        snapshot.verification.as_ref().ok_or_else(|| Failure::unreadable("the link could not be watched"))?;
    let status = Status::of(&Verdict::new(&snapshot, Part::Watched(&[verification.result]), Policy::PRESENT));
    if args.json {
        let rate = snapshot.topology.port_index(id).and_then(|port| snapshot.topology.rate_name(port));
        let row = verification.row(verification.link.to_string(), rate);
        console.print(|out| verify::write_json(out, &snapshot, &[row], verification.watched, status as u8))?;
    } else {
        console.print(|out| verify::write(out, verification, &snapshot))?;
    }
    let mut open = snapshot.topology.port_index(id).into_iter().flat_map(|port| snapshot.findings_on_link(port));
    let has_counted_finding = open.any(|finding| finding.kind.is(Trait::Counted));
    if verification.proves_repair() {
        console.warn(last_reply.map_or("the repair may not have been saved".into(), |reply| reply.text));
    } else if verification.result == LinkResult::Pass && has_counted_finding {
        let needed = units::duration(Verification::DEFAULT_DURATION);
        console.warn(format_args!(
            "a pass of less than {needed} closes no finding; watch longer, or run fabrictop repaired"
        ));
    }
    if verification.result == LinkResult::Inconclusive {
        for reason in &verification.reasons {
            console.warn(format_args!("{}. {}", reason.text, reason.remedy));
        }
    }
    Ok(status)
}

struct VerifyBar {
    /// Hidden where standard error is no terminal.
    bar: ProgressBar,
    console: Console,
    next: Duration,
}

impl VerifyBar {
    fn new(console: &Console) -> Self {
        let bar = console.progress_bar("[{bar:20}] {wide_msg}");
        bar.set_length(BAR_STEPS);
        Self { bar, console: console.clone(), next: VERIFY_INTERVAL }
    }

    fn show(&mut self, verification: &Verification, words: fn(&Verification) -> String) {
        if verification.watched < self.next || verification.finished {
            return;
        }
        if self.console.is_terminal(io::stderr()) {
            self.bar.set_position((verification.progress() * BAR_STEPS as f64) as u64);
            self.bar.set_message(words(verification));
            self.next = verification.watched + VERIFY_INTERVAL / 2;
        } else {
            self.console.warn(words(verification));
            self.next = verification.watched + LOG_PERIOD;
        }
    }
}
