//! Which scheduler a run asks, and a job's id turned into its runs.

use super::Settings;
use crate::{
    cli::{Environment, Failure},
    fabric::{
        Text,
        hostlist::Hostlist,
        jobs::{self, JobRun},
    },
    host::scheduler::{Scheduler, SchedulerError},
    sim,
    workers::Fabric,
};

pub fn scheduler(command: Option<String>, fabric: &Fabric, environment: &Environment) -> Scheduler {
    match (command, fabric) {
        (Some(command), _) => Scheduler::Command(command),
        (None, Fabric::Demo) => Scheduler::Simulated(sim::demo_jobs(environment.clock.now().wall)),
        (None, _) => Scheduler::Slurm(environment.machine.clone()),
    }
}

impl Settings {
    /// By their start; there is at least one. It waits for the scheduler.
    pub fn runs_of_job(&self, id: &str) -> Result<Vec<JobRun>, Failure> {
        let answer = self.scheduler.runs_of(&Text::from(id.trim()), self.environment.clock.now().wall);
        let answer = answer.map_err(|fault| match fault {
            SchedulerError::Failed { .. } => Failure::unreadable(fault),
            SchedulerError::NoSuchJob { .. } => Failure::refused(fault),
            SchedulerError::Missing => Failure::refused(format_args!(
                "{fault}\nGive the hosts yourself, as in `fabrictop incidents --nodes HOSTLIST --from 01:00 --to 02:13`"
            )),
        })?;
        self.environment.console.warn_each(answer.warning);
        Ok(answer.runs)
    }

    pub(super) fn hosts_of_job(&self, id: &str) -> Result<Hostlist, Failure> {
        jobs::hosts_of(&self.runs_of_job(id)?).ok_or_else(|| Failure::refused("--job: the job has too many hosts"))
    }
}
