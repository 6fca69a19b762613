//! What waits to be received, and what can befall it on the way.

use std::{collections::VecDeque, time::Duration};

use rustc_hash::FxHashMap;

use super::Garble;
use crate::{
    fabric::Moment,
    wire::{Address, Incoming, Mad, Outgoing, mad::MAD_BYTES},
};

/// Past this many unread records Reports are dropped, as a full receive queue drops them.
const MOST_WAITING: usize = 1 << 16;

pub struct Delivery {
    /// In the order of their times.
    waiting: VecDeque<(Moment, Record)>,
    /// When the first answer that missed its timeout arrives, by transaction id.
    late: FxHashMap<u32, Moment>,
    pub random: fastrand::Rng,
    pub latency: Duration,
    pub jitter: Duration,
    pub loss: f64,
    pub timeout_records: bool,
    pub garbles: Vec<(Garble, f64)>,
    /// The latest true answer while any are being spoilt, to be passed off as another.
    previous: Option<(Address, Mad)>,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly every answer is one MAD, and a box would allocate for each")]
pub enum Answer {
    Mad(Mad),
    /// Longer or shorter than one MAD.
    Bytes(Vec<u8>),
}

#[expect(clippy::large_enum_variant, reason = "as for an answer")]
pub enum Record {
    Arrived { from: Address, answer: Answer },
    TimedOut { transaction: u32 },
}

impl Answer {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Mad(mad) => mad.bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

impl Record {
    pub fn incoming(&self) -> Incoming<'_> {
        match self {
            Self::Arrived { from, answer } => Incoming::Mad { from: *from, bytes: answer.bytes() },
            Self::TimedOut { transaction } => Incoming::TimedOut { transaction: *transaction },
        }
    }
}

impl Delivery {
    pub fn new(latency: Duration) -> Self {
        Self {
            waiting: VecDeque::new(),
            late: FxHashMap::default(),
            random: fastrand::Rng::with_seed(0),
            latency,
            jitter: Duration::ZERO,
            loss: 0.0,
            timeout_records: true,
            garbles: Vec::new(),
            previous: None,
        }
    }

    pub fn happens(&mut self, share: f64) -> bool {
        share > 0.0 && self.random.f64() < share
    }

    pub fn loses_one(&mut self) -> bool {
        self.happens(self.loss)
    }

    pub fn next_due(&self) -> Moment {
        self.waiting.front().map_or(Moment::NEVER, |&(due, _)| due)
    }

    pub fn take(&mut self, now: Moment) -> Option<Record> {
        self.waiting.pop_front_if(|(due, _)| *due <= now).map(|(_, record)| record)
    }

    pub fn deliver_unasked(&mut self, now: Moment, from: Address, mad: Mad) {
        if self.waiting.len() < MOST_WAITING && !self.loses_one() {
            self.queue(now + self.latency, Record::Arrived { from, answer: Answer::Mad(mad) });
        }
    }

    /// Queues the answer to `query`, or its timeout. Returns when the sender stops waiting for it.
    pub fn deliver(&mut self, now: Moment, query: &Outgoing, answer: Option<Answer>, delay: Duration) -> Moment {
        let transaction = query.mad.view().transaction();
        self.late.retain(|_, due| *due >= now);
        let of_earlier_try = self.late.get(&transaction).copied().unwrap_or(Moment::NEVER);
        self.deliver_try(now, query, answer, delay).min(of_earlier_try)
    }

    /// The driver passes on a late answer if another try with its id is out. Otherwise the sender ignores it.
    fn deliver_late(&mut self, due: Moment, query: &Outgoing, answer: Answer) {
        let first = self.late.entry(query.mad.view().transaction()).or_insert(due);
        *first = due.min(*first);
        self.queue(due, Record::Arrived { from: query.to, answer });
    }

    fn deliver_try(&mut self, now: Moment, query: &Outgoing, answer: Option<Answer>, delay: Duration) -> Moment {
        let jitter = if self.jitter.is_zero() { self.jitter } else { self.jitter.mul_f64(self.random.f64()) };
        let due = now + self.latency + jitter + delay;
        let expiry = now + query.timeout;
        let Some(answer) = answer else { return self.time_out(query, expiry) };
        if due > expiry {
            self.deliver_late(due, query, answer);
            return self.time_out(query, expiry);
        }

        let mut from = query.to;
        let mut spoilt = None;
        if !self.garbles.is_empty() {
            let previous = self.previous.replace((from, Mad::from_bytes(answer.bytes())));
            let random = &mut self.random;
            match self.garbles.iter().find(|(_, share)| random.f64() < *share).map(|&(how, _)| how) {
                None => {}
                Some(Garble::Late) => {
                    let late = expiry + query.timeout.mul_f64(3.0 * self.random.f64());
                    self.time_out(query, expiry);
                    self.deliver_late(late, query, answer);
                    return expiry;
                }
                Some(Garble::Duplicate) => {
                    let again = due + query.timeout.mul_f64(self.random.f64().powi(4));
                    self.queue(again, Record::Arrived { from, answer: answer.clone() });
                }
                Some(Garble::Short) => {
                    let length = self.random.usize(..answer.bytes().len());
                    spoilt = Some(Answer::Bytes(answer.bytes()[..length].to_vec()));
                }
                Some(Garble::Mismatched) => {
                    if let Some((other_sender, other)) = previous {
                        from = other_sender;
                        spoilt = Some(posing_as_answer(other, query));
                    }
                }
                Some(Garble::Random) => {
                    let mut noise = [0; MAD_BYTES];
                    self.random.fill(&mut noise);
                    spoilt = Some(posing_as_answer(Mad::from_bytes(&noise), query));
                }
                Some(Garble::RandomPayload) => {
                    let mut mad = Mad::from_bytes(answer.bytes());
                    self.random.fill(mad.payload_mut());
                    spoilt = Some(Answer::Mad(mad));
                }
            }
        }
        self.queue(due, Record::Arrived { from, answer: spoilt.unwrap_or(answer) });
        due
    }

    fn time_out(&mut self, query: &Outgoing, expiry: Moment) -> Moment {
        if self.timeout_records {
            self.queue(expiry, Record::TimedOut { transaction: query.mad.view().transaction() });
        }
        expiry
    }

    fn queue(&mut self, due: Moment, record: Record) {
        let position = self.waiting.partition_point(|&(other, _)| other <= due);
        self.waiting.insert(position, (due, record));
    }
}

fn posing_as_answer(mut mad: Mad, query: &Outgoing) -> Answer {
    mad.set_transaction(query.mad.view().full_transaction());
    Answer::Mad(mad.view().response(mad.view().status()))
}
