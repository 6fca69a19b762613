//! What the screen wants of the scheduler, and what it does when the answer comes.

use super::{App, Content};
use crate::{
    fabric::{Text, hostlist::Hostlist, jobs::Listing},
    ui::{target::KeyTarget, theme::Tone},
    workers::Request,
};

#[derive(Default)]
pub struct JobWishes {
    /// What the source was last told.
    are_on_screen: bool,
    /// The job that is to be the scope once its hosts are known, and the revision of the jobs when it was typed.
    sought: Option<(Text, u64)>,
    /// What the ticket on screen is about, if it lacks its jobs.
    ticket: Option<KeyTarget>,
}

impl App {
    pub(super) fn tell_wish_for_jobs(&mut self) {
        let are_on_screen = match self.layers.last().map(|layer| &layer.content) {
            _ if matches!(self.latest.jobs.listing, Listing::NoScheduler) => false,
            None => self.scene.page().shows_jobs(),
            Some(Content::Detail(_)) => self.scene.unscoped.all_findings().next().is_some(),
            Some(Content::Ticket(_)) => true,
            Some(Content::Path(_)) => false,
            Some(Content::Help(_)) => self.jobs.are_on_screen,
        };
        if self.jobs.are_on_screen != are_on_screen {
            self.jobs.are_on_screen = are_on_screen;
            self.request(Request::WatchJobs(are_on_screen));
        }
    }

    /// The scope's prompt takes `job 4711`, `--job 4711`, or an id alone where no node has that name. False for any
    /// other answer.
    pub(super) fn seek_job_named_in(&mut self, answer: &str) -> Result<bool, String> {
        self.jobs.sought = None;
        let after_word = answer.trim_start_matches('-').strip_prefix("job");
        let is_bare_id = answer.starts_with(|it: char| it.is_ascii_digit())
            && answer.chars().all(|it| it.is_ascii_digit() || "_+".contains(it))
            && self.latest.hosts.all().iter().all(|host| host.name.as_str() != answer);
        let id = match after_word.and_then(|rest| rest.strip_prefix([' ', ':', '='])) {
            Some(id) => Text::from(id.trim()),
            None if is_bare_id => Text::from(answer),
            None => return Ok(false),
        };
        if matches!(self.latest.jobs.listing, Listing::NoScheduler) {
            return Err("No scope was set: there is no scheduler to ask. Give the job's hosts.".into());
        }
        self.resume();
        self.say(Tone::Plain, format!("Asking the scheduler for job {id}."));
        self.jobs.sought = Some((id.clone(), self.latest.jobs.revision));
        self.request(Request::FindJob(id));
        Ok(true)
    }

    pub(super) fn scope_to_job(&mut self, id: Text, hosts: Hostlist) {
        self.say(Tone::Plain, format!("Every pane now shows job {id}. n, then Enter, ends that."));
        self.scene.edit(|query| (query.scope, query.job) = (Some(hosts), Some(id)));
        self.selection().release();
    }

    pub(super) fn await_jobs_for_ticket(&mut self, target: KeyTarget) {
        self.jobs.ticket = None;
        if matches!(self.scene.snapshot.jobs.listing, Listing::Awaited) {
            self.jobs.ticket = Some(target);
        }
    }

    /// Call it with each snapshot that is shown.
    pub(super) fn take_in_jobs(&mut self) {
        let jobs = self.scene.snapshot.jobs.clone();
        if let Some((id, found)) = &jobs.found
            && self.jobs.sought.take_if(|(sought, since)| sought == id && jobs.revision > *since).is_some()
        {
            match found {
                Ok(hosts) => self.scope_to_job(id.clone(), hosts.clone()),
                Err(cause) => self.say(Tone::Critical, format!("No scope was set: {cause}.")),
            }
        }
        if !matches!(jobs.listing, Listing::Awaited)
            && let Some(target) = self.jobs.ticket.take()
            && self.layers.pop_if(|layer| matches!(layer.content, Content::Ticket(_))).is_some()
        {
            self.open_ticket(target);
        }
        self.tell_wish_for_jobs();
    }
}
