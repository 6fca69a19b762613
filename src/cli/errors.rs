//! The `errors` command: one pass, in place of ibqueryerrors.

mod args;
mod clearing;
mod pass;
mod progress;
mod targets;
#[cfg(test)]
mod tests;

use std::io;

pub use args::Args;
use clearing::Clearing;
use progress::Progress;

use super::{Console, Failure, Outcome, Purpose, Settings, Status, inspection, purpose::ErrorsPass};
use crate::{
    diagnostics,
    engine::{Reach, Run},
    fabric::Origin,
    formats::{
        ibdiag_conf::{self, IbdiagConf},
        if_there, thresholds,
    },
    health::{
        Verdict,
        verdict::{Part, Policy},
    },
    report::errors::{self, Options},
    wire::{Counter, pma::Block},
    workers,
};

pub fn run(mut args: Args, settings: &Settings, console: &Console) -> Outcome {
    if let Some((flag, reason)) = args.unsupported() {
        return Err(Failure::refused(format_args!("{flag} is not supported: {reason}")));
    }
    if args.debug {
        diagnostics::log_to_stderr();
    }
    let mut clearing = Clearing::new(&args);
    if settings.read_only && clearing.is_wanted() {
        return Err(Failure::refused("-k and -K are refused: resets are switched off by --read-only"));
    }
    args.switch |= settings.engine.switches_only && !args.ca && !args.router;
    let options = report_options(&args, settings, console)?;
    let pass = ErrorsPass {
        run: kind_of_pass(&args, &options, &clearing, settings.nodes.is_some()),
        reads_early: !must_choose(&args, &clearing, settings.nodes.is_some()),
        path_records: !args.skip_sl,
        switches_only: args.switch && !args.ca && !args.router,
        defaults: ibdiag_defaults(&args, settings, console)?,
    };
    let mut collector = workers::start(&settings.plan(Purpose::Errors(pass)))?;
    let progress = Progress::new(console);
    collector.add_output(Box::new(progress.clone()));
    collector.discover()?;

    let targets = targets::choose(&args, &collector.snapshot())?;
    // With no terminal, the flag is the consent. Asked before the sweep: what happened while the user thought would
    // otherwise be cleared unseen.
    if clearing.is_wanted() && !args.yes && console.is_terminal(io::stdin()) && console.is_terminal(io::stderr()) {
        let question = clearing.propose(&collector.snapshot(), &targets);
        if !progress.paused(|| console.confirm(&question)) {
            return Err(Failure::refused("nothing was read or cleared"));
        }
    }
    let targets = pass::read(&mut collector, &args, &options, targets, &progress)?;
    progress.end();

    let snapshot = collector.snapshot();
    inspection::need_own_link(&snapshot)?;
    let mut text = String::new();
    let summary = errors::write(&mut text, &snapshot, &targets, &options);
    console.print(|out| out.write_all(text.as_bytes()))?;
    console.warn(viewpoint(&args, &snapshot.origin));
    let ports: Vec<_> = targets.iter().flat_map(|target| target.ports.iter().copied()).collect();
    let part = Part::Totals { ports: &ports, over_threshold: summary.bad_ports, is_one_node: args.names_one_node() };
    let verdict = Verdict::new(&snapshot, part, Policy::PRESENT);
    console.warn_each(errors::gap_lines(&snapshot, &verdict));
    let is_cleared = !clearing.is_wanted() || clearing.carry_out(&mut collector, &targets, console)?;
    match Status::of(&verdict) {
        Status::Done if !is_cleared => Ok(Status::Unreadable),
        status => Ok(status),
    }
}

fn report_options(args: &Args, settings: &Settings, console: &Console) -> Result<Options, Failure> {
    let thresholds = match &args.threshold_file {
        Some(path) => Some(thresholds::read(path)?),
        None => if_there(thresholds::read(&settings.environment.machine.file(thresholds::DEFAULT_PATH)).map(Some))?,
    };
    // Old cron lines name counters that ibqueryerrors ignores, so these are no reason to stop.
    let known = |name: &String| match name.parse::<Counter>() {
        Ok(counter) if Block::Counters.counters().contains(counter) => Some(counter),
        other => {
            let why = other.map_or_else(|unknown| unknown.to_string(), |counter| format!("{counter} cannot be hidden"));
            console.warn(format_args!("ignoring a name after -s: {why}"));
            None
        }
    };
    Ok(Options {
        thresholds,
        suppressed: args.suppressed.0.iter().filter_map(known).collect(),
        details: args.details,
        data: args.data,
        counters_only: args.counters,
        link_info: args.report_port,
    })
}

/// The file that `-z` names goes before the usual one.
fn ibdiag_defaults(args: &Args, settings: &Settings, console: &Console) -> Result<IbdiagConf, Failure> {
    let usual = settings.environment.machine.file(ibdiag_conf::DEFAULT_PATH);
    let mut files = Vec::new();
    if let Some(named) = &args.ibdiag_conf {
        files.push((named, ibdiag_conf::read(named)?));
    }
    files.push((&usual, if_there(ibdiag_conf::read(&usual))?));
    let mut defaults = IbdiagConf::default();
    for (path, conf) in files {
        if let Some(line) = conf.unknown_lines.first() {
            console.warn(format_args!("{}: line {line}: ignoring a setting that is not known", path.display()));
        }
        defaults.adapter = defaults.adapter.or(conf.adapter);
        defaults.port = defaults.port.or(conf.port);
        defaults.timeout = defaults.timeout.or(conf.timeout);
        defaults.m_key = defaults.m_key.or(conf.m_key);
        defaults.sa_key = defaults.sa_key.or(conf.sa_key);
    }
    Ok(defaults)
}

/// Has the engine ask no more than the report and the clearing need.
fn kind_of_pass(args: &Args, options: &Options, clearing: &Clearing, has_hostlist: bool) -> Run {
    let wanted = options.counters() | clearing.counters;
    let prints_every_name = options.link_info || options.counters_only;
    match args.destination() {
        Some(destination) if !has_hostlist => Run::Pass(Reach::WayTo(destination), wanted),
        _ if prints_every_name || must_choose(args, clearing, has_hostlist) => Run::Pass(Reach::Whole, wanted),
        _ => Run::Pass(Reach::Outline, wanted),
    }
}

/// Whether no counter can be read before discovery has ended: nodes are chosen by it, and clearing may need a yes.
fn must_choose(args: &Args, clearing: &Clearing, has_hostlist: bool) -> bool {
    args.names_one_node() || args.ca || args.router || has_hostlist || clearing.is_wanted()
}

/// The search for one node ends before it could find our other ports, so it cannot tell where they lead.
fn viewpoint(args: &Args, origin: &Origin) -> String {
    if args.names_one_node() && !origin.other_subnets.is_empty() {
        format!("Looked through {}. Perhaps on other subnets: {}.", origin.device, origin.other_subnet_ports())
    } else {
        origin.to_string()
    }
}
