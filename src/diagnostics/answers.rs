//! What each model on the fabric answers, and how fast.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use rustc_hash::FxHashMap;

use crate::{
    fabric::{Moment, NodeIndex, PortIndex, Topology},
    transport::{self, Clock, Observer, Transport},
    wire::{
        Address, Lid, PortNumber,
        mad::{Attribute, Class, MadView, Status},
        pma, smp,
        vendor::{Topic, VendorGet},
    },
};

/// Keeps every query of a short run. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Answers(Arc<Mutex<Vec<Query>>>);

/// How the queries for one attribute went. A query and its retries count once.
#[derive(Debug, Default)]
pub struct Attempts {
    pub asked: usize,
    /// Answered with a status that says no.
    pub refused: usize,
    /// From the first try to the answer, for those that were answered with data; shortest first.
    pub times: Vec<Duration>,
}

#[derive(Debug)]
struct Query {
    addressee: Addressee,
    class: Class,
    attribute: Attribute,
    /// One attribute carries every register.
    topic: Option<Topic>,
    sent: Moment,
    outcome: Outcome,
}

#[derive(Debug)]
enum Addressee {
    Lid(Lid),
    Route(Box<[u8]>),
}

#[derive(Clone, Copy, Debug)]
enum Outcome {
    Silent,
    Refused,
    Answered(Duration),
    /// Busy or redirected, and so asked again.
    Deferred,
}

impl Answers {
    pub fn tap(&self, transport: Box<dyn Transport>, clock: Clock) -> Box<dyn Transport> {
        transport::tap(transport, PortAnswers { answers: self.clone(), clock, open: FxHashMap::default() })
    }

    /// By the group that `group_of` gives the node asked, and by attribute. Queries to the SA are left out, and so
    /// are those to nodes that never said what they are.
    pub fn attempts<G: Ord>(
        &self,
        topology: &Topology,
        local: PortIndex,
        group_of: impl Fn(NodeIndex) -> G,
    ) -> BTreeMap<G, BTreeMap<String, Attempts>> {
        let mut groups = BTreeMap::<G, BTreeMap<String, Attempts>>::new();
        for query in self.queries().iter().filter(|query| !matches!(query.outcome, Outcome::Deferred)) {
            let Some(port) = query.addressee.port(topology, local) else { continue };
            let attributes = groups.entry(group_of(topology[port].node)).or_default();
            let name = query
                .topic
                .map_or_else(|| attribute_name(query.class, query.attribute), |topic| topic.source().to_owned());
            let attempts = attributes.entry(name).or_default();
            attempts.asked += 1;
            match query.outcome {
                Outcome::Refused => attempts.refused += 1,
                Outcome::Answered(time) => attempts.times.push(time),
                Outcome::Silent | Outcome::Deferred => {}
            }
        }
        for attempts in groups.values_mut().flat_map(BTreeMap::values_mut) {
            attempts.times.sort_unstable();
        }
        groups
    }

    fn queries(&self) -> MutexGuard<'_, Vec<Query>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Addressee {
    fn port(&self, topology: &Topology, local: PortIndex) -> Option<PortIndex> {
        match self {
            Self::Lid(lid) => topology.port_with_lid(*lid),
            Self::Route(exits) => exits
                .iter()
                .try_fold(local, |entry, &exit| topology[topology.node_of(entry).port(PortNumber(exit))?].last_peer()),
        }
    }
}

struct PortAnswers {
    answers: Answers,
    clock: Clock,
    /// The position of each query that has no answer yet, by transaction id.
    open: FxHashMap<u32, usize>,
}

impl Observer for PortAnswers {
    fn sent(&mut self, to: Address, mad: MadView<'_>) {
        if mad.class() == Class::SA || self.open.contains_key(&mad.transaction()) {
            return;
        }
        let addressee =
            if mad.class() == Class::DIRECTED { Addressee::Route(mad.hops().into()) } else { Addressee::Lid(to.lid) };
        let mut queries = self.answers.queries();
        self.open.insert(mad.transaction(), queries.len());
        let sent = self.clock.moment();
        let topic = VendorGet::of(mad).map(VendorGet::topic);
        queries.push(Query {
            addressee,
            class: mad.class(),
            attribute: mad.attribute(),
            topic,
            sent,
            outcome: Outcome::Silent,
        });
    }

    fn received(&mut self, _from: Address, mad: MadView<'_>) {
        if mad.method().is_response()
            && let Some(position) = self.open.remove(&mad.transaction())
        {
            let query = &mut self.answers.queries()[position];
            query.outcome = match mad.status() {
                Status::OK => Outcome::Answered(self.clock.moment().since(query.sent)),
                status if status.is_busy() || status.is_redirect() => Outcome::Deferred,
                _ => Outcome::Refused,
            };
        }
    }
}

/// As in the specification; the numbers of one that we do not know.
fn attribute_name(class: Class, attribute: Attribute) -> String {
    let known = match class {
        Class::DIRECTED | Class::LID_ROUTED => smp::attribute_name(attribute),
        Class::PMA => pma::attribute_name(attribute),
        _ => None,
    };
    known.map_or_else(|| format!("class {:#04x}, {:#06x}", class.0, attribute.0), str::to_owned)
}
