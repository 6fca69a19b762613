//! Our subscription to the SA's notices.

use std::{collections::VecDeque, time::Duration};

use super::query::{Answer, Query, Repeat};
use crate::{
    fabric::{Event, EventKind, Moment, Now, Severity, Subscription},
    wire::{
        Address, Mad,
        mad::{MadView, Status},
        notice::Notice,
        sa::InformInfo,
        trap::TrapNumber,
    },
};

/// A restarted SM forgets us without a word. An identical subscription replaces the old, so renewing is safe.
const RENEWAL: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
const MOST_SILENCES: u8 = 2;
/// The SA resends a Report whose acknowledgement was lost, within about a second.
const RESENT_WITHIN: Duration = Duration::from_secs(10);
const REMEMBERED_REPORTS: usize = 1024;

pub enum Output {
    Ask(InformInfo, Query),
    Acknowledge(Address, Mad),
    Notice(Notice),
    Event(Event),
}

#[derive(Default)]
pub struct Subscriber {
    state: State,
    next_request: Repeat,
    failures: u8,
    /// Whether the SA may hold a record of us.
    has_asked: bool,
    recent_reports: VecDeque<Report>,
    outputs: VecDeque<Output>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Off,
    /// Another program on this port receives the Reports.
    Taken,
    /// The first attempt is not over yet.
    Starting,
    Waiting,
    Granted,
    /// A link's trap has arrived. A grant does not prove that they do: the SA passes on only what our partitions may see.
    Proven,
    /// As `Waiting`, but the user has been told, and will be told of its return.
    Lost,
}

struct Report {
    transaction: u64,
    notice: Notice,
    received: Moment,
}

impl Subscriber {
    pub fn next_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    pub fn status(&self) -> Subscription {
        match self.state {
            State::Off => Subscription::Off,
            State::Taken => Subscription::Taken,
            State::Starting | State::Waiting | State::Lost => Subscription::Waiting,
            State::Granted | State::Proven => Subscription::Active,
        }
    }

    pub fn is_starting(&self) -> bool {
        self.state == State::Starting
    }

    pub fn brings_link_traps(&self) -> bool {
        self.state == State::Proven
    }

    /// Says whether the transport has the Reports. Without them we leave the SA alone: the record
    /// for this port is another program's, and our unsubscribing would end it.
    pub fn set_claimed(&mut self, now: Now, claimed: bool) {
        match (claimed, self.state) {
            (true, State::Taken) => self.state = State::Lost,
            (true, _) => self.state = State::Starting,
            (false, State::Taken) => {}
            (false, _) => {
                self.state = State::Taken;
                let text = "Another program on this port receives the SM's notices; running on without them";
                self.announce(now, Severity::Warning, text.into());
            }
        }
    }

    pub fn on_new_master(&mut self) {
        self.next_request.bring_forward();
        if self.state == State::Proven {
            self.state = State::Granted;
        }
    }

    pub fn tick(&mut self, now: Now, can_reach_sa: bool) {
        if !self.is_listening() {
            return;
        }
        if !can_reach_sa {
            match self.state {
                State::Starting => self.state = State::Waiting,
                State::Granted | State::Proven => self.lose(now, "there is no SM to reach"),
                _ => {}
            }
            self.next_request.bring_forward();
        } else if self.next_request.is_due(now.moment) {
            self.next_request = Repeat::AfterItsAnswer;
            self.has_asked = true;
            self.send(InformInfo { generic: true, subscribe: true });
        }
    }

    pub fn on_answer(&mut self, now: Now, asked: InformInfo, answer: Answer<'_>) {
        if asked != (InformInfo { generic: true, subscribe: true }) || !self.is_listening() {
            return;
        }
        self.next_request = Repeat::At(now.moment + RENEWAL);
        match answer {
            Answer::Data(_) => self.on_granted(now),
            Answer::Refused(status) if !answer.finds_no_sa() => {
                self.failures = self.failures.saturating_add(1);
                self.lose(now, &format!("the SA refused it with status {status}"));
            }
            _ if self.failures >= MOST_SILENCES => self.lose(now, "the SA does not answer"),
            _ => {
                self.failures += 1;
                self.next_request = Repeat::At(now.moment + RETRY);
                if self.state == State::Starting {
                    self.state = State::Waiting;
                }
            }
        }
    }

    /// Acknowledges a Report, and passes its notice on unless we have had it already.
    pub fn on_report(&mut self, now: Moment, from: Address, report: MadView<'_>) {
        if !self.is_listening() {
            return;
        }
        let sender = Address { qkey: Address::GENERAL_QKEY, ..from };
        self.outputs.push_back(Output::Acknowledge(sender, report.response(Status::OK)));
        let Ok(notice) = Notice::parse(report.payload()) else { return };
        while self.recent_reports.len() >= REMEMBERED_REPORTS
            || self.recent_reports.front().is_some_and(|oldest| now.since(oldest.received) > RESENT_WITHIN)
        {
            self.recent_reports.pop_front();
        }
        let transaction = report.full_transaction();
        if self.recent_reports.iter().any(|seen| seen.transaction == transaction && seen.notice == notice) {
            return;
        }
        if self.state == State::Granted && notice.trap() == Some(TrapNumber::LINK_STATE_CHANGE) {
            self.state = State::Proven;
        }
        self.recent_reports.push_back(Report { transaction, notice, received: now });
        self.outputs.push_back(Output::Notice(notice));
    }

    /// A subscription outlives the process unless it is taken back.
    pub fn close(&mut self, can_reach_sa: bool) {
        if self.has_asked && can_reach_sa {
            for generic in [true, false] {
                self.send(InformInfo { generic, subscribe: false });
            }
        }
        self.state = State::Off;
        self.has_asked = false;
    }

    fn is_listening(&self) -> bool {
        !matches!(self.state, State::Off | State::Taken)
    }

    fn on_granted(&mut self, now: Now) {
        self.failures = 0;
        self.send(InformInfo { generic: false, subscribe: true });
        if self.state == State::Lost {
            self.announce(now, Severity::Info, "The subscription to the SM's notices is renewed".into());
        }
        if self.state != State::Proven {
            self.state = State::Granted;
        }
    }

    fn lose(&mut self, now: Now, cause: &str) {
        if self.state != State::Lost {
            self.state = State::Lost;
            self.announce(now, Severity::Warning, format!("No subscription to the SM's notices: {cause}"));
        }
    }

    fn send(&mut self, record: InformInfo) {
        self.outputs.push_back(Output::Ask(record, Query::to_sa(record.set())));
    }

    fn announce(&mut self, now: Now, severity: Severity, text: String) {
        self.outputs.push_back(Output::Event(Event::new(now.wall, severity, EventKind::Sm, None, text)));
    }
}
