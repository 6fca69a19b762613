//! Requests in flight: transaction ids, deadlines, retries, busy agents and redirects.

use std::{collections::VecDeque, time::Duration};

use rustc_hash::FxHashMap;

use super::{
    admission::{Admission, BackOff, Slot},
    query::{Answer, Completion, Query, Responder},
    settings::Settings,
};
use crate::{
    fabric::{Moment, Topology},
    wire::{
        Address, Lid, LocalPort, Mad, Outgoing,
        mad::{Class, MadView, Status},
        pma::{self, Block, ClassPortInfo},
        smp, vendor,
    },
};

/// The kernel reports a timeout itself; our own deadline catches a send that left no record.
const GRACE: Duration = Duration::from_millis(700);
/// Counters stall in the very congestion that they should explain, so a query's last try waits until this long after
/// its first, as libibmad does, or for this many timeouts if that is sooner.
const AGENT_PATIENCE: Duration = Duration::from_secs(3);
const AGENT_TIMEOUTS: u32 = 10;
const FIRST_BUSY_PAUSE: Duration = Duration::from_millis(10);
/// Busy answers and redirects that one request may meet.
const MOST_DETOURS: u8 = 6;

/// The only way to the wire. Each request carries a tag `T`, which comes back with its completion.
pub struct Exchange<T> {
    admission: Admission,
    /// Not admitted yet. SMPs wait apart, so that no answer from an agent has to look through them.
    smps_waiting: VecDeque<Pending<T>>,
    others_waiting: VecDeque<Pending<T>>,
    in_flight: FxHashMap<u32, Pending<T>>,
    /// Told "busy", and still holding their slots.
    paused: Vec<Pending<T>>,
    /// Not to be sent: they end as unanswered.
    withheld: Vec<T>,
    outbox: VecDeque<Outgoing>,
    timeout: Duration,
    follow_redirects: bool,
    last_transaction: u32,
    earliest_due: Moment,
}

struct Pending<T> {
    tag: T,
    slot: Slot,
    datagram: Outgoing,
    tries: u8,
    timed_out: u8,
    detours: u8,
    redirected: Option<Address>,
    /// When it was given its transaction id.
    asked_at: Moment,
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
            withheld: Vec::new(),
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

    /// Lets a node that has been ignoring SMPs be asked at once.
    pub fn end_back_off(&mut self, node: Responder) {
        self.admission.end_back_off(node);
    }

    /// The same for all such nodes, which it gives.
    pub fn end_every_back_off(&mut self) -> Vec<Responder> {
        self.admission.end_every_back_off()
    }

    pub fn forget_unknown_nodes(&mut self, topology: &Topology) {
        self.admission.forget_unknown_nodes(topology);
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
        let slot = Slot::of(query.mad.view().class(), to.lid, query.responder);
        if matches!(slot, Slot::Register(..)) {
            self.admission.pace_register(now);
        }
        let tries = match self.admission.back_off(now, slot) {
            BackOff::None => query.tries,
            BackOff::OneTry => 1,
            BackOff::Withhold => {
                self.earliest_due = now;
                return self.withheld.push(tag);
            }
        };
        let datagram = Outgoing { to, mad: query.mad, timeout: self.timeout.saturating_mul(query.timeouts) };
        let request =
            Pending { tag, slot, datagram, tries, timed_out: 0, detours: 0, redirected: None, asked_at: now, due: now };
        if self.admission.has_room(slot) {
            self.admission.occupy(slot);
            self.send(now, request);
        } else if matches!(slot, Slot::Smp(_)) {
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
        self.withheld.clear();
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
        self.send_try(now, request);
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
        let mut failed: Vec<_> = self.withheld.drain(..).map(|tag| (tag, Answer::Silence.into())).collect();
        failed.extend(overdue.into_iter().filter_map(|transaction| self.on_timeout(now, transaction)));
        let dues = self.in_flight.values().chain(&self.paused).map(|request| request.due);
        self.earliest_due = dues.min().unwrap_or(Moment::NEVER);
        failed
    }

    fn redirection(&self, mad: MadView<'_>, local: &LocalPort) -> Option<Address> {
        if !(self.follow_redirects && mad.status().is_redirect() && mad.class() == Class::PMA) {
            return None;
        }
        let responder = ClassPortInfo::parse(mad.payload()).ok()?.redirect;
        // We may hold the partition with the other kind of membership.
        let held = local.pkey_index(responder.pkey | 0x8000).or_else(|| local.pkey_index(responder.pkey & 0x7fff));
        let pkey_index = held.filter(|_| responder.pkey & 0x7fff != 0).unwrap_or_else(|| local.management_pkey_index());
        (Lid::is_unicast(responder.lid) && responder.qp != 0).then_some(Address {
            lid: responder.lid,
            qp: responder.qp,
            qkey: responder.qkey,
            sl: responder.sl,
            pkey_index,
        })
    }

    fn complete<'a>(&mut self, now: Moment, request: Pending<T>, answer: Answer<'a>) -> (T, Completion<'a>) {
        let Pending { slot, datagram, timed_out, redirected, .. } = &request;
        let waited = now.since(request.asked_at);
        match answer {
            Answer::Data(_) => self.admission.on_answered(*slot, waited),
            Answer::Refused(status) => {
                tracing::debug!(query = ?datagram.mad, to = ?slot, %status, "refused");
                self.admission.on_answered(*slot, waited);
            }
            Answer::Silence => {
                tracing::debug!(query = ?datagram.mad, to = ?slot, route = ?datagram.mad.view().hops(), ?waited, "no answer");
                if request.must_be_answered() {
                    self.admission.on_ignored(now, *slot);
                }
            }
        }
        if *timed_out > 0 {
            // A late answer has overtaken the next try.
            self.outbox.retain(|unsent| unsent.mad != datagram.mad);
        }
        self.admission.release(*slot);
        while let Some(next) = self.take_admissible(*slot) {
            self.admission.occupy(next.slot);
            self.send(now, next);
        }
        let recovered = *timed_out > 0 && !matches!(answer, Answer::Silence);
        let completion = Completion { answer, waited, recovered, redirected: *redirected };
        (request.tag, completion)
    }

    /// The request that has waited longest, of those for which `freed` has made room.
    fn take_admissible(&mut self, freed: Slot) -> Option<Pending<T>> {
        let waiting = match freed {
            Slot::Smp(_) if !self.admission.has_smp_room() => return None,
            Slot::Smp(_) => &mut self.smps_waiting,
            Slot::Sa | Slot::Agent(..) | Slot::Register(..) => &mut self.others_waiting,
        };
        let position = waiting.iter().position(|request| self.admission.has_room(request.slot))?;
        waiting.remove(position)
    }

    /// Starts a transaction.
    fn send(&mut self, now: Moment, mut request: Pending<T>) {
        self.last_transaction = self.last_transaction.wrapping_add(1);
        request.datagram.mad.set_transaction(self.last_transaction.into());
        request.asked_at = now;
        self.send_try(now, request);
    }

    /// Every try has the same transaction id: the kernel passes on a late answer only if a request with its id is out.
    fn send_try(&mut self, now: Moment, mut request: Pending<T>) {
        let mut datagram = request.datagram.clone();
        if matches!(request.slot, Slot::Agent(..)) && request.timed_out + 1 >= request.tries {
            let patience = self.timeout.saturating_mul(AGENT_TIMEOUTS).min(AGENT_PATIENCE);
            datagram.timeout = datagram.timeout.max(patience.saturating_sub(now.since(request.asked_at)));
        }
        request.due = now + datagram.timeout + GRACE;
        self.earliest_due = self.earliest_due.min(request.due);
        self.admission.count_sent(datagram.mad.view().class());
        self.in_flight.insert(datagram.mad.view().transaction(), request);
        self.outbox.push_back(datagram);
    }
}

impl<T> Pending<T> {
    /// False for what a healthy agent may ignore, such as SMInfo or a detail counter.
    fn must_be_answered(&self) -> bool {
        let mad = self.datagram.mad.view();
        match mad.class() {
            Class::DIRECTED | Class::LID_ROUTED => mad.attribute() == smp::NODE_INFO,
            Class::PMA => [pma::CLASS_PORT_INFO, Block::Counters.attribute(), Block::Extended.attribute()]
                .contains(&mad.attribute()),
            _ => false,
        }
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
            Class::VENDOR => vendor::VendorGet::has_same_subject(asked, answer),
            _ => true,
        };
        answer.attribute() == asked.attribute() && (same_subject || answer.status() != Status::OK)
    }
}
