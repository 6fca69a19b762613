//! Our subscription to the SA's notices.

use std::{collections::VecDeque, time::Duration};

use super::{
    context::Context,
    exchange::{Answer, Purpose, TRIES},
};
use crate::{
    fabric::{EventKind, Moment, Severity, Subscription},
    wire::{
        Address,
        mad::{MadView, Status},
        notice::Notice,
        sa::InformInfo,
        trap::TrapNumber,
    },
};

/// A restarted SM forgets us without a word. An identical subscription replaces the old, so renewing is safe.
const RENEWAL: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
/// The SA resends a Report whose acknowledgement was lost, within about a second.
const RESENT_WITHIN: Duration = Duration::from_secs(10);
const REMEMBERED_REPORTS: usize = 1024;

#[derive(Default)]
pub struct Subscriber {
    pub state: Subscription,
    /// Whether the first attempt is over, however it went.
    pub tried: bool,
    /// `Moment::NEVER` while a Set is out.
    next: Moment,
    failures: u8,
    /// Whether the SA may hold a record of us.
    has_asked: bool,
    told_of_loss: bool,
    recent: VecDeque<(u64, Notice, Moment)>,
}

impl Subscriber {
    /// Says whether the transport has the Reports. Without them we leave the SA alone: the record
    /// for this port is another program's, and our unsubscribing would end it.
    pub fn set_claimed(&mut self, cx: &mut Context, claimed: bool) {
        if claimed {
            self.state = Subscription::Waiting;
        } else if self.state != Subscription::Taken {
            (self.state, self.tried, self.told_of_loss) = (Subscription::Taken, true, true);
            let text = "Another program on this port receives the SM's notices; running on without them";
            cx.announce(Severity::Warning, EventKind::Sm, None, text.into());
        }
    }

    pub fn renew_now(&mut self) {
        if self.next != Moment::NEVER {
            self.next = Moment::START;
        }
    }

    pub fn tick(&mut self, cx: &mut Context, has_master: bool) {
        if matches!(self.state, Subscription::Off | Subscription::Taken) {
            self.tried = true;
        } else if !has_master || !cx.is_routed() {
            self.tried = true;
            if self.state == Subscription::Active {
                self.lose(cx, "there is no SM to reach");
            }
            self.renew_now();
        } else if cx.moment() >= self.next {
            (self.next, self.has_asked) = (Moment::NEVER, true);
            send(cx, InformInfo { generic: true, subscribe: true });
        }
    }

    pub fn on_answer(&mut self, cx: &mut Context, asked: InformInfo, answer: Answer<'_>) {
        if !(asked.generic && asked.subscribe) || self.state == Subscription::Off {
            return;
        }
        self.tried = true;
        let cause = match answer {
            Answer::Data(_) => return self.on_granted(cx),
            Answer::Refused(status) if !answer.finds_no_administrator() => {
                format!("the SA refused it with status {status}")
            }
            _ => "the SA does not answer".to_owned(),
        };
        (self.failures, self.next) = (self.failures.saturating_add(1), cx.moment() + RETRY);
        if self.failures > 2 || !answer.finds_no_administrator() {
            self.next = cx.moment() + RENEWAL;
            self.lose(cx, &cause);
        }
    }

    fn on_granted(&mut self, cx: &mut Context) {
        (self.state, self.failures, self.next) = (Subscription::Active, 0, cx.moment() + RENEWAL);
        send(cx, InformInfo { generic: false, subscribe: true });
        if std::mem::take(&mut self.told_of_loss) {
            cx.announce(Severity::Info, EventKind::Sm, None, "The subscription to the SM's notices is renewed".into());
        }
    }

    fn lose(&mut self, cx: &mut Context, cause: &str) {
        (self.state, cx.hears_reports) = (Subscription::Waiting, false);
        if !std::mem::replace(&mut self.told_of_loss, true) {
            cx.announce(
                Severity::Warning,
                EventKind::Sm,
                None,
                format!("No subscription to the SM's notices: {cause}"),
            );
        }
    }

    /// A subscription outlives the process unless it is taken back.
    pub fn close(&mut self, cx: &mut Context) {
        self.state = Subscription::Off;
        if std::mem::take(&mut self.has_asked) && cx.is_routed() {
            for generic in [true, false] {
                send(cx, InformInfo { generic, subscribe: false });
            }
        }
    }

    /// Acknowledges a Report, and gives its notice unless we have had it already.
    pub fn on_report(&mut self, cx: &mut Context, from: Address, report: MadView<'_>) -> Option<Notice> {
        cx.exchange.respond(Address { qkey: Address::GENERAL_QKEY, ..from }, report.response(Status::OK));
        let (transaction, notice, now) =
            (report.full_transaction(), Notice::parse(report.payload()).ok()?, cx.moment());
        while self.recent.len() >= REMEMBERED_REPORTS
            || self.recent.front().is_some_and(|seen| now.since(seen.2) > RESENT_WITHIN)
        {
            self.recent.pop_front();
        }
        if self.recent.iter().any(|seen| seen.0 == transaction && seen.1 == notice) {
            return None;
        }
        cx.hears_reports |= self.state == Subscription::Active && notice.trap() == Some(TrapNumber::LINK_STATE_CHANGE);
        self.recent.push_back((transaction, notice, now));
        Some(notice)
    }
}

fn send(cx: &mut Context, record: InformInfo) {
    cx.ask_sa(Purpose::Subscription(record), record.set(), TRIES);
}
