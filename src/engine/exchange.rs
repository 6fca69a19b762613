//! Requests in flight: transaction ids, deadlines, retries, busy agents, redirects and the SMP window.

use std::{collections::VecDeque, time::Duration};

use rustc_hash::FxHashMap;

use super::{Settings, managers, poll, survey};
use crate::{
    fabric::Moment,
    wire::{
        Address, Lid, LocalPort, Mad, Outgoing,
        mad::{Class, MadView, Status},
        pma::{self, ClassPortInfo},
        sa::InformInfo,
    },
};

pub const TRIES: u8 = 3;
/// The kernel reports a timeout itself; our own deadline catches a send that left no record.
const GRACE: Duration = Duration::from_millis(700);
const FIRST_BUSY_PAUSE: Duration = Duration::from_millis(10);
/// Busy answers and redirects that one request may meet.
const MOST_DETOURS: u8 = 6;

/// Who gets the answer.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Survey(survey::Query),
    Poll(poll::ReadId),
    Manager(managers::Question),
    Subscription(InformInfo),
    /// The SA works out a path to every port before it answers, so it gets this many timeouts' time.
    Paths {
        patience: u32,
    },
}

#[derive(Clone, Copy)]
pub enum Answer<'a> {
    Data(MadView<'a>),
    Refused(Status),
    Silence,
}

impl<'a> Answer<'a> {
    pub fn payload(self) -> Option<&'a [u8]> {
        match self {
            Self::Data(mad) => Some(mad.payload()),
            Self::Refused(_) | Self::Silence => None,
        }
    }

    /// Once the SM's process has ended, its host's kernel answers "unsupported" in its place.
    pub fn finds_no_administrator(self) -> bool {
        matches!(self, Self::Silence) || matches!(self, Self::Refused(status) if status.is_unsupported())
    }

    pub fn parse<T, E>(self, parser: impl FnOnce(&'a [u8]) -> Result<T, E>) -> Option<T> {
        parser(self.payload()?).ok()
    }
}

pub struct Completion<'a> {
    pub purpose: Purpose,
    pub answer: Answer<'a>,
    /// Where the request ended up, if its agent sent it elsewhere.
    pub redirected: Option<Address>,
}

struct Request {
    purpose: Purpose,
    datagram: Outgoing,
    tries_left: u8,
    retried: bool,
    detours: u8,
    redirected: bool,
    /// In flight, when to give up; paused, when to send again.
    due: Moment,
}

impl Request {
    fn is_smp(&self) -> bool {
        self.datagram.mad.view().class().is_smp()
    }

    fn is_answered_by(&self, from: Lid, answer: MadView<'_>) -> bool {
        let asked = self.datagram.mad.view();
        let same_sender = match asked.class() {
            Class::DIRECTED => answer.hops() == asked.hops(),
            Class::SA => true,
            _ => from == self.datagram.to.lid || !from.is_unicast(),
        };
        if !same_sender {
            return false;
        }
        if answer.class() != asked.class() || answer.status().is_redirect() {
            return answer.class() == asked.class();
        }
        let same_subject = match asked.class() {
            Class::PMA if asked.attribute() != pma::CLASS_PORT_INFO => {
                // mlx5's driver leaves PortSelect at 0.
                let port = pma::selected_port(answer.payload());
                port == pma::selected_port(asked.payload()) || port.0 == 0
            }
            Class::DIRECTED | Class::LID_ROUTED => answer.modifier() == asked.modifier(),
            _ => true,
        };
        answer.attribute() == asked.attribute() && (same_subject || answer.status() != Status::OK)
    }
}

/// How many MADs have been sent, retries included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sent {
    pub all: u64,
    pub smps: u64,
    pub polling: u64,
}

pub struct Exchange {
    in_flight: FxHashMap<u32, Request>,
    paused: Vec<Request>,
    smps_waiting: VecDeque<Request>,
    outbox: VecDeque<Outgoing>,
    /// In flight or paused.
    smps_out: usize,
    smp_window: usize,
    timeout: Duration,
    follow_redirects: bool,
    last_transaction: u32,
    earliest_due: Moment,
    pub sent: Sent,
    /// Requests that only a retry got through: the sign of a lossy fabric.
    pub recovered: u64,
}

impl Exchange {
    pub fn new(settings: &Settings) -> Self {
        Self {
            in_flight: FxHashMap::default(),
            paused: Vec::new(),
            smps_waiting: VecDeque::new(),
            outbox: VecDeque::new(),
            smps_out: 0,
            smp_window: settings.outstanding_smps.max(1),
            timeout: settings.timeout,
            follow_redirects: settings.follow_redirects,
            last_transaction: 0,
            earliest_due: Moment::NEVER,
            sent: Sent::default(),
            recovered: 0,
        }
    }

    pub fn has_smp_room(&self) -> bool {
        self.smps_out < self.smp_window
    }

    pub fn deadline(&self) -> Moment {
        self.earliest_due
    }

    /// Whether any answer is still to come, leaving aside SMs that may never answer.
    pub fn awaits_answers(&self) -> bool {
        self.in_flight.values().any(|request| !matches!(request.purpose, Purpose::Manager(_)))
    }

    pub fn transmit(&mut self) -> Option<Outgoing> {
        self.outbox.pop_front()
    }

    pub fn respond(&mut self, to: Address, mad: Mad) {
        self.outbox.push_back(Outgoing { to, mad, timeout: Duration::ZERO });
    }

    pub fn ask(&mut self, now: Moment, purpose: Purpose, to: Address, mad: Mad, tries: u8) {
        let patience = if let Purpose::Paths { patience } = purpose { patience } else { 1 };
        let datagram = Outgoing { to, mad, timeout: self.timeout.saturating_mul(patience) };
        let request =
            Request { purpose, datagram, tries_left: tries, retried: false, detours: 0, redirected: false, due: now };
        if request.is_smp() {
            self.smps_waiting.push_back(request);
            self.admit_smps(now);
        } else {
            self.send(now, request);
        }
    }

    /// Sends nothing more for the requests made so far.
    pub fn abandon(&mut self) {
        self.paused.clear();
        self.smps_waiting.clear();
        for request in self.in_flight.values_mut() {
            (request.tries_left, request.detours) = (1, MOST_DETOURS);
        }
    }

    /// After we were stopped or held up, the answers are waiting to be read and are not late.
    pub fn extend_deadlines(&mut self, by: Duration) {
        self.in_flight.values_mut().for_each(|request| request.due = request.due + by);
    }

    pub fn on_response<'a>(
        &mut self,
        now: Moment,
        from: Lid,
        mad: MadView<'a>,
        local: &LocalPort,
    ) -> Option<Completion<'a>> {
        if !self.in_flight.get(&mad.transaction())?.is_answered_by(from, mad) {
            return None;
        }
        let mut request = self.in_flight.remove(&mad.transaction())?;
        let status = mad.status();
        if request.detours < MOST_DETOURS {
            if status.is_busy() {
                request.due = now + FIRST_BUSY_PAUSE * (1 << request.detours);
                request.detours += 1;
                self.earliest_due = self.earliest_due.min(request.due);
                self.paused.push(request);
                return None;
            }
            if let Some(address) = self.redirection(mad, local) {
                (request.datagram.to, request.redirected) = (address, true);
                request.detours += 1;
                self.send(now, request);
                return None;
            }
        }
        self.recovered += u64::from(request.retried);
        let answer = if status == Status::OK { Answer::Data(mad) } else { Answer::Refused(status) };
        Some(self.complete(now, &request, answer))
    }

    pub fn on_timeout(&mut self, now: Moment, transaction: u32) -> Option<Completion<'static>> {
        let mut request = self.in_flight.remove(&transaction)?;
        if request.tries_left <= 1 {
            return Some(self.complete(now, &request, Answer::Silence));
        }
        (request.tries_left, request.retried) = (request.tries_left - 1, true);
        self.send(now, request);
        None
    }

    /// Resumes paused requests and gives up on overdue ones.
    pub fn expire(&mut self, now: Moment) -> Vec<Completion<'static>> {
        let resumed: Vec<_> = self.paused.extract_if(.., |request| request.due <= now).collect();
        resumed.into_iter().for_each(|request| self.send(now, request));
        let overdue: Vec<_> =
            self.in_flight.iter().filter(|(_, request)| request.due <= now).map(|(&id, _)| id).collect();
        let failed = overdue.into_iter().filter_map(|transaction| self.on_timeout(now, transaction)).collect();
        let dues = self.in_flight.values().chain(&self.paused).map(|request| request.due);
        self.earliest_due = dues.min().unwrap_or(Moment::NEVER);
        failed
    }

    fn redirection(&self, mad: MadView<'_>, local: &LocalPort) -> Option<Address> {
        if !(self.follow_redirects && mad.status().is_redirect() && mad.class() == Class::PMA) {
            return None;
        }
        let target = ClassPortInfo::parse(mad.payload()).ok()?.redirect;
        // We may hold the partition with the other kind of membership.
        let held = local.pkey_index(target.pkey | 0x8000).or_else(|| local.pkey_index(target.pkey & 0x7fff));
        let pkey_index = held.filter(|_| target.pkey & 0x7fff != 0).unwrap_or_else(|| local.management_pkey_index());
        (Lid::is_unicast(target.lid) && target.qp != 0).then_some(Address {
            lid: target.lid,
            qp: target.qp,
            qkey: target.qkey,
            sl: target.sl,
            pkey_index,
        })
    }

    fn complete<'a>(&mut self, now: Moment, request: &Request, answer: Answer<'a>) -> Completion<'a> {
        if request.is_smp() {
            self.smps_out -= 1;
            self.admit_smps(now);
        }
        Completion { purpose: request.purpose, answer, redirected: request.redirected.then_some(request.datagram.to) }
    }

    fn admit_smps(&mut self, now: Moment) {
        while self.has_smp_room()
            && let Some(request) = self.smps_waiting.pop_front()
        {
            self.smps_out += 1;
            self.send(now, request);
        }
    }

    /// Each try has an id of its own, so that a late answer to an earlier one matches nothing.
    fn send(&mut self, now: Moment, mut request: Request) {
        self.last_transaction = self.last_transaction.wrapping_add(1);
        request.datagram.mad.set_transaction(self.last_transaction.into());
        request.due = now + request.datagram.timeout + GRACE;
        self.earliest_due = self.earliest_due.min(request.due);
        self.sent.all += 1;
        self.sent.smps += u64::from(request.is_smp());
        self.sent.polling += u64::from(matches!(request.purpose, Purpose::Poll(_)));
        self.outbox.push_back(request.datagram.clone());
        self.in_flight.insert(self.last_transaction, request);
    }
}
