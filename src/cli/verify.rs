//! The `verify` command.

mod nodes;

use std::{
    io::{self, IsTerminal},
    thread::{self, JoinHandle},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};

use super::{
    Failure, Outcome, Settings, Status, options,
    port::PortArgs,
    print,
    session::{self, Purpose},
    signals, warn,
};
use crate::{
    engine::Run,
    health::verification::{Verdict, Verification},
    report::verify,
    wire::PortNumber,
    workers::Request,
};

/// Two ports can be read often, and a failure then shows at once.
const INTERVAL: Duration = Duration::from_secs(1);
const BAR_STEPS: u64 = 1000;
/// Between the progress lines that a log gets in place of a bar.
const LOG_PERIOD: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Args)]
#[command(mut_arg("words", |words| words.required(false)))]
pub struct Args {
    #[command(flatten)]
    port: PortArgs,
    /// How long to watch [default: 10m]
    #[arg(long = "for", value_name = "DURATION", value_parser = options::duration)]
    duration: Option<Duration>,
}

pub fn run(args: Args, settings: &Settings) -> Outcome {
    let planned = args.duration.unwrap_or(Verification::DEFAULT_DURATION);
    if planned.is_zero() {
        return Err(Failure::refused("--for needs a time longer than 0"));
    }
    let mut settings =
        Settings { interval: Some(settings.interval.unwrap_or(INTERVAL).min(planned)), ..settings.clone() };
    settings.engine.switches_only = false;
    if args.port.is_empty() {
        if settings.nodes.is_none() {
            return Err(Failure::refused("verify needs a link, as in leaf12/10, or --nodes HOSTLIST for many"));
        }
        // Every port's errors in every sweep.
        settings.engine.run = Run::Audit;
    }
    let mut collector = session::open(&settings, Purpose::Report)?;
    session::discover(&mut collector)?;
    if args.port.is_empty() {
        return nodes::run(collector, planned, settings.thresholds);
    }
    let topology = collector.snapshot().topology.clone();
    let id = topology.id(args.port.find(&topology)?);
    if id.port == PortNumber::MANAGEMENT {
        return Err(Failure::refused("port 0 is the switch itself, and has no cable"));
    }
    collector.select(move |topology| {
        let near = topology.port_index(id);
        [near, near.and_then(|near| topology[near].last_peer())].into_iter().flatten().collect()
    });

    let interrupt = interrupt()?;
    let mut progress = VerifyBar::new();
    collector.request(Request::Verify(Some((id, planned))));
    collector.run(|collector| {
        let verification = collector.snapshot().verification.clone();
        verification.iter().for_each(|verification| progress.show(verification, verify::progress));
        !interrupt.is_finished() && !verification.is_some_and(|verification| verification.finished)
    })?;
    collector.request(Request::Verify(None));
    collector.run_for(Duration::ZERO)?;
    let snapshot = collector.snapshot();
    let last_reply = collector.last_reply();
    drop(progress);

    let verification =
        snapshot.verification.as_ref().ok_or_else(|| Failure::unreadable("the link could not be watched"))?;
    print(|out| verify::write(out, verification, &snapshot.origin))?;
    if verification.proves_repair() {
        warn(last_reply.map_or("the repair may not have been saved".into(), |reply| reply.text));
    }
    match verification.verdict {
        Verdict::Pass => Ok(Status::Done),
        Verdict::Fail => Ok(Status::Found),
        Verdict::Inconclusive => {
            verification.reasons.iter().for_each(|reason| warn(format_args!("{}. {}", reason.text, reason.remedy)));
            Ok(Status::Unreadable)
        }
    }
}

/// A thread that ends at Ctrl-C.
fn interrupt() -> Result<JoinHandle<()>, Failure> {
    let runtime = signals::runtime()?;
    let stop = signals::stop_signal(&runtime)?;
    Ok(thread::spawn(move || runtime.block_on(stop)))
}

struct VerifyBar {
    /// Hidden where standard error is no terminal.
    bar: ProgressBar,
    next: Duration,
}

impl VerifyBar {
    fn new() -> Self {
        let style = ProgressStyle::with_template("[{bar:20}] {wide_msg}").expect("the template is fixed");
        let bar = ProgressBar::new(BAR_STEPS).with_style(style.progress_chars("=> "));
        Self { bar: bar.with_finish(indicatif::ProgressFinish::AndClear), next: INTERVAL }
    }

    fn show(&mut self, verification: &Verification, words: fn(&Verification) -> String) {
        if verification.watched < self.next || verification.finished {
            return;
        }
        if io::stderr().is_terminal() {
            self.bar.set_position((verification.progress() * BAR_STEPS as f64) as u64);
            self.bar.set_message(words(verification));
            self.next = verification.watched + INTERVAL / 2;
        } else {
            warn(words(verification));
            self.next = verification.watched + LOG_PERIOD;
        }
    }
}
