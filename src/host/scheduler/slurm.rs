//! Slurm's `squeue`, which knows the present, and `sacct`, which knows the past.

use std::{
    env,
    path::{Path, PathBuf},
};

use tokio::process::Command;

use super::{Answer, SchedulerError, lines, output};
use crate::host::Machine;

/// A prolog, an epilog and a job of cron have little or no PATH.
const USUAL_FOLDERS: [&str; 2] = ["/usr/bin", "/usr/local/bin"];
const QUEUE_FIELDS: &str = "%A|%i|%u|%T|%S|%e|%N";
const ACCOUNT_FIELDS: &str = "JobIDRaw,JobID,User,State,Start,End,NodeList";
/// After a run that ended so, the job may be running again before the accounts have it.
const INTERRUPTED: [&str; 3] = ["REQUEUED", "NODE_FAIL", "PREEMPTED"];

pub struct Slurm {
    squeue: Option<PathBuf>,
    sacct: Option<PathBuf>,
}

impl Slurm {
    /// `None` if the machine has neither program.
    pub fn find(machine: &Machine) -> Option<Self> {
        let path = env::var("PATH").unwrap_or_default();
        let folders = path.split(':').filter(|folder| folder.starts_with('/')).chain(USUAL_FOLDERS);
        let find = |name| folders.clone().map(|folder| machine.file(folder).join(name)).find(|file| file.is_file());
        match (find("squeue"), find("sacct")) {
            (None, None) => None,
            (squeue, sacct) => Some(Self { squeue, sacct }),
        }
    }

    pub fn running(&self) -> Result<Answer, SchedulerError> {
        match &self.squeue {
            Some(squeue) => ask("squeue", squeue, &["-a", "-h", "-t", "RUNNING", "-o", QUEUE_FIELDS]),
            None => Err(SchedulerError::Failed { program: "squeue", cause: "was not found".into() }),
        }
    }

    pub fn runs_of(&self, id: &str) -> Result<Answer, SchedulerError> {
        if !is_id(id) {
            return Ok(Answer::default());
        }
        let accounts = match &self.sacct {
            Some(sacct) => ask("sacct", sacct, &["-a", "-X", "-D", "-n", "-P", "-j", id, "-o", ACCOUNT_FIELDS]),
            None => Ok(Answer { runs: Vec::new(), warning: Some("without sacct, Slurm forgets ended runs".into()) }),
        };
        if accounts.as_ref().is_ok_and(is_final) {
            return accounts;
        }
        match (accounts, self.queued(id)) {
            (Ok(accounts), Ok(queued)) => Ok(merged(accounts, queued)),
            (Ok(accounts), Err(_)) if !accounts.runs.is_empty() => Ok(accounts),
            (Err(fault), Ok(queued)) if !queued.runs.is_empty() => {
                Ok(Answer { warning: Some(format!("earlier runs may be missing, since {fault}").into()), ..queued })
            }
            (Err(fault), _) | (_, Err(fault)) => Err(fault),
        }
    }

    /// The controller keeps a job for some minutes after its end.
    fn queued(&self, id: &str) -> Result<Answer, SchedulerError> {
        let Some(squeue) = &self.squeue else { return Ok(Answer::default()) };
        match ask("squeue", squeue, &["-a", "-h", "-t", "all", "-j", id, "-o", QUEUE_FIELDS]) {
            Err(SchedulerError::Failed { cause, .. }) if cause.contains("Invalid job id") => Ok(Answer::default()),
            answer => answer,
        }
    }
}

/// `4711`, `12_3` or `12+1`. Slurm would take other text for a list, a step or an option, and 0 for every job.
fn is_id(id: &str) -> bool {
    let is_number = |digits: &str| digits.bytes().all(|digit| digit.is_ascii_digit()) && digits.parse::<u32>().is_ok();
    let (job, part) = id.split_once(['_', '+']).unwrap_or((id, "0"));
    is_number(job) && is_number(part) && !job.starts_with('0')
}

/// Whether the job has ended for good, so that the controller need not be asked.
fn is_final(accounts: &Answer) -> bool {
    let Some(last) = accounts.runs.iter().max_by_key(|run| run.start) else { return false };
    let was_interrupted = last.state.as_deref().is_some_and(|state| INTERRUPTED.contains(&state));
    !was_interrupted && accounts.runs.iter().all(|run| run.end.is_some())
}

/// The accounts lag behind the controller, which in turn drops the hosts of a job one by one as it ends.
fn merged(mut accounts: Answer, queued: Answer) -> Answer {
    for run in queued.runs {
        match accounts.runs.iter_mut().find(|known| known.number == run.number && known.start == run.start) {
            Some(known) if known.end.is_none() => (known.end, known.state) = (run.end, run.state),
            Some(_) => {}
            None => accounts.runs.push(run),
        }
    }
    Answer { warning: accounts.warning.or(queued.warning), ..accounts }
}

fn ask(program: &'static str, file: &Path, arguments: &[&str]) -> Result<Answer, SchedulerError> {
    let mut command = Command::new(file);
    command.args(arguments).env("SLURM_TIME_FORMAT", "%s");
    // SQUEUE_USERS and its like would filter the answer.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("SQUEUE_") || name.starts_with("SACCT_")) {
            command.env_remove(name);
        }
    }
    lines::of_slurm(&output(program, command)?, program)
}
