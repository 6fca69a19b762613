//! Asks the cluster's scheduler about its jobs. Each call waits for a program, for a limited time.

pub mod lines;
mod slurm;

use std::time::Duration;

use jiff::Timestamp;
use tokio::process::Command;

use self::slurm::Slurm;
use super::{
    Machine,
    command::{self, Limits},
};
use crate::fabric::{
    Text,
    jobs::{JobRun, is_of_job},
};

/// Slurm's own commands give up on a silent daemon after as long. A line for each of 100,000 jobs fits.
const LIMITS: Limits = Limits { time: Duration::from_secs(10), output_bytes: Some(16_000_000) };

#[derive(Clone, Debug)]
pub enum Scheduler {
    /// That of this machine, if it has one.
    Slurm(Machine),
    /// The setting `jobs_command`.
    Command(String),
    /// The jobs of the demo.
    Simulated(Vec<JobRun>),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum SchedulerError {
    #[error("there is no scheduler to ask: Slurm's squeue and sacct were not found, and jobs_command is not set")]
    Missing,
    #[error("the scheduler knows no job {id} that has started{}", warning.as_ref().map(|it| format!("; {it}")).unwrap_or_default())]
    NoSuchJob { id: Text, warning: Option<Text> },
    #[error("the scheduler gave no answer: {program} {cause}")]
    Failed { program: &'static str, cause: Text },
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub runs: Vec<JobRun>,
    /// A sentence about what is missing from `runs`.
    pub warning: Option<Text>,
}

impl Answer {
    /// The runs of one job, by their start.
    pub fn of_job(mut self, id: &Text) -> Result<Self, SchedulerError> {
        self.runs.retain(|run| is_of_job(&run.id, id) || run.number == *id);
        self.runs.sort_by_key(|run| run.start);
        if self.runs.is_empty() {
            return Err(SchedulerError::NoSuchJob { id: id.clone(), warning: self.warning });
        }
        Ok(self)
    }
}

impl Scheduler {
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Slurm(machine) if Slurm::find(machine).is_none())
    }

    /// Whether [`Self::list`] has the jobs that have ended too, so that asking for one job would tell no more.
    pub fn lists_every_job(&self) -> bool {
        !matches!(self, Self::Slurm(_))
    }

    /// At least the jobs that run.
    pub fn list(&self, now: Timestamp) -> Result<Answer, SchedulerError> {
        match self {
            Self::Slurm(machine) => Slurm::find(machine).ok_or(SchedulerError::Missing)?.running(),
            Self::Command(line) => lines::of_command(&output(lines::COMMAND, command::shell(line))?, now, None),
            Self::Simulated(runs) => Ok(Answer { runs: runs.clone(), warning: None }),
        }
    }

    /// Every run of one job, by their start. There is at least one.
    pub fn runs_of(&self, id: &Text, now: Timestamp) -> Result<Answer, SchedulerError> {
        let answer = match self {
            Self::Slurm(machine) => Slurm::find(machine).ok_or(SchedulerError::Missing)?.runs_of(id),
            Self::Command(line) => lines::of_command(&output(lines::COMMAND, command::shell(line))?, now, Some(id)),
            Self::Simulated(_) => self.list(now),
        };
        answer?.of_job(id)
    }
}

fn output(program: &'static str, command: Command) -> Result<String, SchedulerError> {
    match command::run(command, String::new(), LIMITS) {
        Ok(bytes) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
        Err(cause) => Err(SchedulerError::Failed { program, cause: cause.into() }),
    }
}
