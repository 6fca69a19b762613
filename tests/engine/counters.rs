//! Increases, clears, details and the pace of polling.

use std::time::Duration;

use fabrictop::{
    engine::Settings,
    fabric::{ClearCause, Event, EventKind, Value},
    wire::{
        Counter::{self, *},
        CounterSet,
    },
    workers::{Request, Setup},
};

use super::rig::{Rig, texts};

fn increases(events: &[Event]) -> Vec<(Counter, u64)> {
    let increase = |event: &Event| {
        if let EventKind::Errors { counter, delta } = event.kind { Some((counter, delta)) } else { None }
    };
    events.iter().filter_map(increase).collect()
}

fn clears(events: &[Event]) -> Vec<ClearCause> {
    events
        .iter()
        .filter_map(|event| if let EventKind::Cleared { cause, .. } = event.kind { Some(cause) } else { None })
        .collect()
}

#[test]
fn totals_at_the_start_are_no_increase_and_a_rise_in_either_width_is_one() {
    let mut rig = Rig::new("fault='set', port='leaf001/3', counter='SymbolErrorCounter', value=100");
    assert_eq!(increases(&rig.sweeps(2)), []);
    for copies in ["narrow", "wide", "both"] {
        rig.inject(&format!(
            "fault='add', port='leaf001/3', counter='SymbolErrorCounter', amount=7, copies='{copies}'"
        ));
        assert_eq!(increases(&rig.sweeps(2)), [(SymbolErrorCounter, 7)], "{copies}");
    }
    assert_eq!(rig.reading("leaf001/3").risen.get(SymbolErrorCounter), 21);
}

#[test]
fn a_steady_rise_adds_up_to_what_the_port_counted() {
    let mut rig = Rig::new("");
    rig.inject("fault='rate', port='leaf001/3', counter='PortRcvErrors', per_second=5000.0");
    let mut events = rig.seconds(60);
    rig.inject("fault='rate', port='leaf001/3', counter='PortRcvErrors', per_second=0.0");
    events.extend(rig.sweeps(2));
    let told: u64 = increases(&events).iter().map(|(_, delta)| delta).sum();
    assert_eq!(Some(told), rig.counted("leaf001/3", PortRcvErrors));
    assert_eq!(rig.reading("leaf001/3").value(PortRcvErrors), Value::Known(told));
}

#[test]
fn no_log_errors_silences_the_events_alone() {
    let mut rig =
        Rig::with(Setup { engine: Settings { log_errors: false, ..Settings::default() }, ..Setup::default() }, "");
    rig.inject("fault='add', port='leaf001/3', counter='VL15Dropped', amount=2");
    assert_eq!(increases(&rig.sweeps(1)), []);
    assert_eq!(rig.reading("leaf001/3").risen.get(VL15Dropped), 2);
}

#[test]
fn a_clear_and_a_reboot_are_told_apart_and_errors_then_count_from_zero() {
    let mut rig = Rig::new("fault='set', port='host0003/1', counter='PortRcvErrors', value=50");
    rig.inject("fault='clear', port='host0003/1'\nfault='add', port='host0003/1', counter='PortRcvErrors', amount=4");
    let events = rig.sweeps(2);
    assert_eq!((clears(&events), increases(&events)), (vec![ClearCause::SomeoneElse], vec![(PortRcvErrors, 4)]));
    rig.seconds(60);
    rig.inject("fault='reboot', node='host0003', seconds=10.0");
    assert_eq!(clears(&rig.seconds(20)), [ClearCause::Reboot]);
}

#[test]
fn details_are_read_when_their_parent_is_not_zero_or_the_port_is_open() {
    let mut rig = Rig::new(
        "fault='set', port='leaf001/3', counter='PortXmitDiscards', value=8
         fault='set', port='leaf001/3', counter='PortSwHOQLifetimeLimitDiscards', value=6",
    );
    let details = |rig: &Rig| {
        [PortSwHOQLifetimeLimitDiscards, PortLoopingErrors, FECUncorrectableBlockCounter]
            .map(|counter| rig.reading("leaf001/3").value(counter))
    };
    assert_eq!(details(&rig), [Value::Known(6), Value::Unread, Value::Unread]);
    rig.collector.request(Request::Focus(rig.control.port_id("host0003/1").ok()));
    rig.seconds(1);
    assert_eq!(details(&rig), [Value::Known(6), Value::Known(0), Value::Known(0)]);
}

#[test]
fn the_rate_limit_stretches_the_interval_but_not_for_the_open_port() {
    let mut rig = Rig::with(Setup { engine: Settings { max_rate: 20, ..Settings::default() }, ..Setup::default() }, "");
    rig.collector.request(Request::Focus(rig.control.port_id("leaf001/3").ok()));
    rig.sweeps(1);
    let before = rig.collector.sent().polling;
    for _ in 0..200 {
        rig.seconds(3);
        let age = rig.collector.snapshot().taken.moment.since(rig.reading("leaf001/3").at);
        assert!(age <= Duration::from_millis(2500), "{age:?}");
    }
    let sweep = rig.collector.snapshot().sweep.expect("it has swept");
    assert!(sweep.period > Duration::from_secs(20));
    assert!(rig.collector.sent().polling - before <= 20 * 600 + sweep.mads);
}

#[test]
fn on_a_large_fabric_every_error_shows_by_the_second_sweep_for_fewer_queries() {
    let tree = fabrictop::sim::fat_tree(2048).expect("it fits");
    let mut rig = Rig::on(&tree, Setup::default(), "");
    let whole = rig.collector.snapshot().sweep.expect("it has swept").mads;
    rig.sweeps(1);
    assert!(rig.collector.snapshot().sweep.expect("it has swept").mads < whole * 8 / 10);
    for (counter, port) in CounterSet::ERRORS.iter().zip(1..) {
        rig.inject(&format!("fault='add', port='leaf002/{port}', counter='{counter}', amount=3, copies='narrow'"));
    }
    assert_eq!(texts(&rig.sweeps(2), "errors").len(), 12);
}

#[test]
fn errors_that_outlive_a_restart_are_no_increase() {
    let mut rig = Rig::new("fault='set', port='host0003/1', counter='SymbolErrorCounter', value=5000");
    rig.seconds(60);
    rig.inject("fault='pull', port='host0003/1', seconds=5.0");
    rig.seconds(3);
    rig.inject("fault='clear', port='host0003/1', traffic=true");
    rig.inject("fault='set', port='host0003/1', counter='SymbolErrorCounter', value=5000");
    assert!(increases(&rig.seconds(10)).iter().all(|&(counter, _)| counter == LinkDownedCounter));
}
