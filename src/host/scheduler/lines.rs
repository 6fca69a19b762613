//! A scheduler's output, with a line for each run of a job.

use jiff::Timestamp;

use super::{Answer, SchedulerError};
use crate::{
    fabric::jobs::{JobRun, is_of_job},
    units,
};

pub const COMMAND: &str = "jobs_command";
const COMMAND_FIELDS: &str = "ID|USER|START|END|HOSTLIST";
const SLURM_FIELDS: &str = "NUMBER|ID|USER|STATE|START|END|HOSTLIST";

/// A short line can stand for 65,536 hosts, so the bound on the output does not bound these.
const MOST_HOST_NAMES: usize = 1_000_000;
const LONGEST_WORD: usize = 255;

/// In these, squeue gives the time limit as the end.
const UNFINISHED: [&str; 6] = ["RUNNING", "SUSPENDED", "CONFIGURING", "STOPPED", "SIGNALING", "RESIZING"];

enum Line {
    Run(JobRun),
    /// Of a job that has not started, or that was not asked for.
    PassedOver,
}

/// With `only`, the lines of other jobs are passed over.
pub fn of_command(output: &str, now: Timestamp, only: Option<&str>) -> Result<Answer, SchedulerError> {
    read(output, COMMAND, COMMAND_FIELDS, &|fields| {
        // `sacct -p` and its like end each field with a bar.
        let (&[id, user, start, end, hosts] | &[id, user, start, end, hosts, ""]) = fields else { return None };
        // jq without `-r` puts the line in quotes, which would become a part of its id and its last host.
        if id.starts_with('"') {
            return None;
        }
        if start.is_empty() || hosts.is_empty() || only.is_some_and(|asked| !is_of_job(id, asked)) {
            return Some(Line::PassedOver);
        }
        let end = if end.is_empty() { None } else { Some(time(end)?) };
        let mut run = run(id, user, time(start)?, end, hosts)?;
        // Some schedulers give the time limit, or a planned start.
        run.end.take_if(|end| end.as_second() > now.as_second() + 60);
        Some(if run.start.as_second() > now.as_second() + 60 { Line::PassedOver } else { Line::Run(run) })
    })
}

pub fn of_slurm(output: &str, program: &'static str) -> Result<Answer, SchedulerError> {
    read(output, program, SLURM_FIELDS, &|fields| {
        let &[number, id, user, state, start, end, hosts] = fields else { return None };
        // sacct adds who has cancelled a job.
        let state = state.split(' ').next()?;
        if ["", "None assigned", "(null)"].contains(&hosts)
            || state == "PENDING"
            || ["None", "Unknown", "N/A"].contains(&start)
        {
            return Some(Line::PassedOver);
        }
        let is_limit = program == "squeue" && UNFINISHED.contains(&state);
        let run = run(id, user, time(start)?, if is_limit { None } else { time(end) }, hosts)?;
        Some(Line::Run(JobRun { number: number.into(), state: Some(state.into()), ..run }))
    })
}

/// `parse` gives `None` for a line that it cannot read.
fn read(
    output: &str,
    program: &'static str,
    layout: &str,
    parse: &dyn Fn(&[&str]) -> Option<Line>,
) -> Result<Answer, SchedulerError> {
    let failed = |cause: String| Err(SchedulerError::Failed { program, cause: cause.into() });
    let (mut runs, mut unread) = (Vec::new(), Vec::new());
    let (mut host_names, mut has_read_any) = (0, false);
    for (number, line) in (1..).zip(output.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let fields: Vec<_> = line.split('|').map(str::trim).collect();
        let Some(line) = parse(&fields) else {
            unread.push((number, line));
            continue;
        };
        has_read_any = true;
        if let Line::Run(run) = line {
            host_names += run.hosts.names().len();
            runs.push(run);
        }
        if host_names > MOST_HOST_NAMES {
            return failed(format!("listed more than {}", units::plural(MOST_HOST_NAMES, "host")));
        }
    }
    let Some((first, text)) = unread.first() else { return Ok(Answer { runs, warning: None }) };
    if !has_read_any {
        return failed(format!("printed no line of the form {layout}; line {first} is: {text:.100}"));
    }
    let lines = units::plural(unread.len(), "line");
    let warning = format!("{lines} of {program} left out: line {first} is not {layout}");
    Ok(Answer { runs, warning: Some(warning.into()) })
}

fn run(id: &str, user: &str, start: Timestamp, end: Option<Timestamp>, hosts: &str) -> Option<JobRun> {
    if id.is_empty() || id.len().max(user.len()) > LONGEST_WORD || end.is_some_and(|end| end < start) {
        return None;
    }
    Some(JobRun {
        id: id.into(),
        number: id.into(),
        user: user.into(),
        state: None,
        start,
        end,
        hosts: hosts.parse().ok()?,
    })
}

/// In seconds since 1970, of which any fraction is dropped.
fn time(seconds: &str) -> Option<Timestamp> {
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
    if !fraction.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    Timestamp::from_second(whole.parse::<u32>().ok()?.into()).ok()
}
