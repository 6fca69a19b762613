//! Each machine alone: inputs in, outputs out, with no engine round it.

use std::{iter, time::Duration};

use super::{
    exchange::Exchange,
    managers::{self, ManagerWatch},
    poll::{self, Poller},
    query::{Answer, Query, Recipient, Responder},
    reset::{self, ResetFault, Resets},
    settings::{Reach, Run, Settings},
    subnet::{Completeness, Subnet},
    subscription::{self, Subscriber},
    survey::Survey,
};
use crate::{
    fabric::{Moment, Node, Now, PortIndex, ReadStatus, Reading, Subscription},
    wire::{
        Address, Counter, CounterSet, Gid, Guid, Lid, LocalPort, Mad, PhysicalState, PortNumber, PortState,
        link::{NodeKind, SmState},
        mad::{Method, Status},
        pma::{self, Block},
        smp::{self, NodeInfo, SmInfo},
    },
};

const PORT: PortIndex = PortIndex(0);
const LID: Lid = Lid(7);
const ERRORS: Counter = Counter::SymbolErrorCounter;
const ADAPTER: NodeInfo = NodeInfo {
    kind: NodeKind::Ca,
    port_count: 1,
    system_guid: Guid(0x10),
    guid: Guid(0x10),
    port_guid: Guid(0x11),
    device_id: 0,
    entry_port: PortNumber(1),
    vendor_id: 0,
};

fn at(seconds: u64) -> Now {
    Now { moment: Moment::START + Duration::from_secs(seconds), ..Now::default() }
}

fn local_port() -> LocalPort {
    LocalPort {
        adapter: "mlx5_0".into(),
        number: PortNumber(1),
        gid: Gid::default(),
        state: PortState::Active,
        physical: PhysicalState::LinkUp,
        lid: LID,
        sm_lid: LID,
        sm_sl: 0,
        pkeys: vec![0xffff],
    }
}

/// Our own adapter and nothing else.
fn subnet() -> Subnet {
    let mut subnet = Subnet::new(local_port(), Default::default());
    subnet.topology.add_node(Node::new(&ADAPTER));
    let port = &mut subnet.topology[PORT];
    port.listed = true;
    port.guid = ADAPTER.port_guid;
    port.lid = LID;
    port.state = PortState::Active;
    subnet.local_id = Some(subnet.topology.id(PORT));
    subnet
}

fn reply(query: &Query, fill: impl FnOnce(&mut [u8])) -> Mad {
    let mut mad = query.mad.view().response(Status::OK);
    fill(mad.payload_mut());
    mad
}

#[test]
fn admission_holds_back_a_reader_that_asks_too_much() {
    let mut exchange = Exchange::new(&Settings::default());
    let mut ask = |lid, node, mad| {
        let query = Query::new(Recipient::Agent(Lid(lid)), Some(Responder::Node(Guid(node))), mad);
        exchange.ask(Moment::START, (), Address::general(Lid(lid), 0, 0), query);
        iter::from_fn(|| exchange.transmit()).count()
    };
    let counters = || pma::get(Block::Counters.attribute(), PortNumber(1));
    let by_one_lid: usize = (0..50).map(|node| ask(1, node, counters())).sum();
    let to_one_node: usize = (2..50).map(|lid| ask(lid, 99, counters())).sum();
    let to_all: usize = (100..400).map(|lid| ask(lid, lid.into(), counters())).sum();
    let smp = || Mad::lid_routed_get(smp::NODE_INFO, 0, Default::default());
    let smps_to_one: usize = (0..50).map(|_| ask(1, 1, smp())).sum();
    let smps_to_others: usize = (2..50).map(|node| ask(1, node, smp())).sum();
    assert!(by_one_lid <= 4 && to_one_node <= 4, "{by_one_lid} {to_one_node}");
    assert_eq!((by_one_lid + to_one_node + to_all, smps_to_one, smps_to_others), (96, 2, 6));
}

#[test]
fn the_survey_asks_who_we_are_and_then_reads_our_node() {
    let mut survey = Survey::new(at(0), local_port(), Reach::Whole, &Settings::default());
    let (question, query) = survey.next_query(at(0)).unwrap();
    assert!(survey.next_query(at(0)).is_none());
    let answer = reply(&query, |payload| ADAPTER.emit(payload));
    survey.on_answer(at(0), question, Answer::Data(answer.view()).into());
    let asked: Vec<_> = iter::from_fn(|| survey.next_query(at(0))).map(|(_, it)| it.mad.view().attribute()).collect();
    assert_eq!(asked, [smp::NODE_DESCRIPTION, smp::PORT_INFO]);
    assert_eq!(survey.subnet().local_id.map(|port| port.guid), Some(ADAPTER.guid));
}

#[test]
fn the_poller_keeps_a_rise_only_once_the_node_has_confirmed_its_lid() {
    let settings = Settings::default();
    let (subnet, exchange) = (subnet(), Exchange::<()>::new(&settings));
    let mut poller = Poller::new(Run::Audit.policies().1, &settings);
    let mut sweep = |second, errors, answering: NodeInfo| {
        poller.begin_sweep(at(second).moment, &subnet, exchange.admission(), &[]);
        poller.start_jobs(at(second), &subnet, exchange.admission());
        let mut rises = Vec::new();
        while let Some(output) = poller.next_output() {
            match output {
                poll::Output::Ask(question, query) => {
                    let answer = reply(&query, |payload| match query.to {
                        Recipient::Sma(_) => answering.emit(payload),
                        _ => Block::Counters.emit(payload, CounterSet::only(ERRORS), |_| errors),
                    });
                    poller.on_answer(at(second), &subnet, question, Answer::Data(answer.view()).into());
                }
                poll::Output::Rise(rise) => rises.push((rise.delta, rise.span.as_secs())),
                _ => {}
            }
        }
        assert!(poller.end_sweep(at(second), &subnet.topology, exchange.admission(), poll::SlowAgents::Await));
        (poller.readings()[PORT].status, rises)
    };
    let stranger = NodeInfo { guid: Guid(0x20), ..ADAPTER };
    assert_eq!(sweep(1, 0, ADAPTER), (ReadStatus::Ok, vec![]));
    assert_eq!(sweep(3, 500, stranger), (ReadStatus::Unanswered, vec![]));
    assert_eq!(sweep(9, 5, ADAPTER), (ReadStatus::Ok, vec![(5, 8)]));
}

/// The methods of what a reset sends, given how the log and the check of the LID turn out, and its fault if it ends.
fn reset_with(logged: Result<(), String>, answering: NodeInfo) -> (Vec<Method>, Option<ResetFault>) {
    let (subnet, mut resets) = (subnet(), Resets::default());
    let mut reading = Reading::default();
    reading.known = CounterSet::ERRORS;
    reading.totals.set(ERRORS, 9);
    resets.begin(&subnet, &[subnet.topology.id(PORT)], CounterSet::only(ERRORS));
    assert!(matches!(resets.next_output(), Some(reset::Output::Read(PORT))));
    resets.on_read(at(0), &subnet, PORT, Ok((&reading, Recipient::Agent(LID))));
    assert_eq!(resets.take_records()[0].values, [(ERRORS, 9)]);
    assert!(resets.next_output().is_none());
    resets.on_logged(&subnet, logged);
    let mut methods = Vec::new();
    while let Some(output) = resets.next_output() {
        if let reset::Output::Ask(port, query) = output {
            methods.push(query.mad.view().method());
            resets.on_answer(&subnet, port, Answer::Data(reply(&query, |payload| answering.emit(payload)).view()));
        }
    }
    (methods, resets.take_outcomes().pop().and_then(|outcome| outcome.result.err()))
}

#[test]
fn a_reset_sends_its_set_only_after_the_log_and_the_check_of_the_lid() {
    assert_eq!(reset_with(Ok(()), ADAPTER), (vec![Method::GET, Method::SET], None));
    assert_eq!(reset_with(Err("full".into()), ADAPTER), (vec![], Some(ResetFault::NotLogged("full".into()))));
    let stranger = NodeInfo { guid: Guid(0x20), ..ADAPTER };
    assert_eq!(reset_with(Ok(()), stranger), (vec![Method::GET], Some(ResetFault::WrongNode)));
}

#[test]
fn a_fall_in_the_masters_activity_is_a_restart() {
    let (subnet, mut watch) = (subnet(), ManagerWatch::default());
    let is_new = [(0, 50), (10, 60), (20, 2)].map(|(second, activity)| {
        watch.tick(at(second), &subnet, Completeness::Complete);
        let Some(managers::Output::Ask(question, query)) = watch.next_output() else { panic!("no query") };
        let info = SmInfo { guid: ADAPTER.port_guid, activity, priority: 0, state: SmState::Master };
        watch.on_answer(at(second), &subnet, question, Answer::Data(reply(&query, |it| info.emit(it)).view()));
        iter::from_fn(|| watch.next_output()).filter(|it| matches!(it, managers::Output::NewMaster)).count()
    });
    assert_eq!(is_new, [0, 0, 1]);
}

#[test]
fn a_subscription_is_taken_back_only_if_it_was_ours() {
    for (claimed, status, unsubscriptions) in [(true, Subscription::Waiting, 2), (false, Subscription::Taken, 0)] {
        let mut subscriber = Subscriber::default();
        subscriber.set_claimed(at(0), claimed);
        subscriber.tick(at(0), true);
        assert_eq!(subscriber.status(), status);
        subscriber.close(true);
        let outputs = iter::from_fn(|| subscriber.next_output());
        let sent = outputs.filter(|it| matches!(it, subscription::Output::Ask(record, _) if !record.subscribe));
        assert_eq!(sent.count(), unsubscriptions);
    }
}
