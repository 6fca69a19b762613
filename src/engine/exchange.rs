//! Requests in flight: transaction ids, deadlines, retries, busy agents and redirects.

use std::{collections::VecDeque, time::Duration};

use rustc_hash::FxHashMap;

use super::{
    admission::{Admission, Slot},
    query::{Answer, Completion, Query},
    settings::Settings,
};
use crate::{
    fabric::Moment,
    wire::{
        Address, Lid, LocalPort, Mad, Outgoing,
        mad::{Class, MadView, Status},
        pma::{self, ClassPortInfo},
    },
};

/// The kernel reports a timeout itself; our own deadline catches a send that left no record.
const GRACE: Duration = Duration::from_millis(700);
const FIRST_BUSY_PAUSE: Duration = Duration::from_millis(10);
/// Busy answers and redirects that one request may meet.
const MOST_DETOURS: u8 = 6;

/// The only way to the wire. Each request carries a tag `T`, which comes back with its completion.
pub struct Exchange<T> {
    admission: Admission,
    /// Not admitted yet. SMPs wait apart, so that no answer from an agent has to look through them.
    smps_waiting: VecDeque<Request<T>>,
    others_waiting: VecDeque<Request<T>>,
    in_flight: FxHashMap<u32, Request<T>>,
    /// Told "busy", and still holding their slots.
    paused: Vec<Request<T>>,
    outbox: VecDeque<Outgoing>,
    timeout: Duration,
    follow_redirects: bool,
    last_transaction: u32,
    earliest_due: Moment,
}

struct Request<T> {
    tag: T,
    slot: Slot,
    datagram: Outgoing,
    tries: u8,
    timed_out: u8,
    detours: u8,
    redirected: Option<Address>,
    /// In flight, when to give up; paused, when to send again.
    due: Moment,
}

impl<T> Exchange<T> {
    pub fn new(settings: &Settings) -> Self {
        Self {
            admission: Admission::new(settings),
            smps_waiting: VecDeque::new(),
            others_waiting: VecDeque::new(),
            in_flight: FxHashMap::default(),
            paused: Vec::new(),
            outbox: VecDeque::new(),
            timeout: settings.timeout,
            follow_redirects: settings.follow_redirects,
            last_transaction: 0,
            earliest_due: Moment::NEVER,
        }
    }

    pub fn admission(&self) -> &Admission {
        &self.admission
    }

    pub fn deadline(&self) -> Moment {
        self.earliest_due
    }

    /// The tags of the requests whose answers are still to come.
    pub fn awaited(&self) -> impl Iterator<Item = &T> {
        self.in_flight.values().map(|request| &request.tag)
    }

    pub fn transmit(&mut self) -> Option<Outgoing> {
        self.outbox.pop_front()
    }

    /// Answers a request that was sent to us.
    pub fn respond(&mut self, to: Address, mad: Mad) {
        self.outbox.push_back(Outgoing { to, mad, timeout: Duration::ZERO });
    }

    /// Sends the query as soon as the limits allow.
    pub fn ask(&mut self, now: Moment, tag: T, to: Address, query: Query) {
        let slot = Slot::of(query.mad.view().class(), to.lid, query.target);
        let datagram = Outgoing { to, mad: query.mad, timeout: self.timeout.saturating_mul(query.timeouts) };
        let request =
            Request { tag, slot, datagram, tries: query.tries, timed_out: 0, detours: 0, redirected: None, due: now };
        if self.admission.has_room(slot) {
            self.admission.occupy(slot);
            self.send(now, request);
        } else if slot == Slot::Smp {
            self.smps_waiting.push_back(request);
        } else {
            self.others_waiting.push_back(request);
        }
    }

    /// Sends nothing more for the requests made so far.
    pub fn abandon(&mut self) {
        for request in self.paused.drain(..) {
            self.admission.release(request.slot);
        }
        self.smps_waiting.clear();
        self.others_waiting.clear();
        for request in self.in_flight.values_mut() {
            request.tries = 0;
            request.detours = MOST_DETOURS;
        }
    }

    /// After we were stopped or held up, the answers are waiting to be read and are not late.
    pub fn extend_deadlines(&mut self, by: Duration) {
        for request in self.in_flight.values_mut() {
            request.due = request.due + by;
        }
    }

    pub fn on_response<'a>(
        &mut self,
        now: Moment,
        from: Lid,
        mad: MadView<'a>,
        local: &LocalPort,
    ) -> Option<(T, Completion<'a>)> {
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
                request.datagram.to = address;
                request.redirected = Some(address);
                request.detours += 1;
                self.send(now, request);
                return None;
            }
        }
        let answer = if status == Status::OK { Answer::Data(mad) } else { Answer::Refused(status) };
        Some(self.complete(now, request, answer))
    }

    pub fn on_timeout(&mut self, now: Moment, transaction: u32) -> Option<(T, Completion<'static>)> {
        let mut request = self.in_flight.remove(&transaction)?;
        request.timed_out += 1;
        if request.timed_out >= request.tries {
            return Some(self.complete(now, request, Answer::Silence));
        }
        self.send(now, request);
        None
    }

    /// Resumes paused requests and gives up on overdue ones.
    pub fn expire(&mut self, now: Moment) -> Vec<(T, Completion<'static>)> {
        if now < self.earliest_due {
            return Vec::new();
        }
        let resumed: Vec<_> = self.paused.extract_if(.., |request| request.due <= now).collect();
        for request in resumed {
            self.send(now, request);
        }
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

    fn complete<'a>(&mut self, now: Moment, request: Request<T>, answer: Answer<'a>) -> (T, Completion<'a>) {
        self.admission.release(request.slot);
        while let Some(next) = self.take_admissible(request.slot) {
            self.admission.occupy(next.slot);
            self.send(now, next);
        }
        let recovered = request.timed_out > 0 && !matches!(answer, Answer::Silence);
        (request.tag, Completion { answer, recovered, redirected: request.redirected })
    }

    /// The request that has waited longest, of those for which `freed` has made room.
    fn take_admissible(&mut self, freed: Slot) -> Option<Request<T>> {
        if freed == Slot::Smp {
            return self.smps_waiting.pop_front_if(|request| self.admission.has_room(request.slot));
        }
        let position = self.others_waiting.iter().position(|request| self.admission.has_room(request.slot))?;
        self.others_waiting.remove(position)
    }

    /// Each try has an id of its own, so that a late answer to an earlier one matches nothing.
    fn send(&mut self, now: Moment, mut request: Request<T>) {
        self.last_transaction = self.last_transaction.wrapping_add(1);
        request.datagram.mad.set_transaction(self.last_transaction.into());
        request.due = now + request.datagram.timeout + GRACE;
        self.earliest_due = self.earliest_due.min(request.due);
        self.admission.count_sent(request.datagram.mad.view().class());
        self.outbox.push_back(request.datagram.clone());
        self.in_flight.insert(self.last_transaction, request);
    }
}

impl<T> Request<T> {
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
