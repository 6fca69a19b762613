//! Memory over a long run.

use std::time::Duration;

use allocation_counter::measure;
use fabrictop::{
    fabric::{Feed, Moment},
    health::Thresholds,
    sim::{Builder, Fault, Step},
    wire::Counter,
    workers::diagnosis::Diagnosis,
};

use super::rig::{Plan, Rig, add, start_sm};

const SPARES: [&str; 3] = ["spare1", "spare2", "spare3"];

/// Two switches and six hosts, where something goes wrong every few seconds. Losses, incidents and history are soon forgotten.
fn churning() -> Rig {
    let mut fabric = Builder::default();
    let [near, far] = [("near", 6), ("far", 3)].map(|(name, ports)| fabric.switch(name, ports));
    let spares = SPARES.into_iter().zip([(near, 4), (near, 5), (near, 6)]);
    for (name, port) in [("local", (near, 1)), ("host1", (far, 1)), ("host2", (far, 2))].into_iter().chain(spares) {
        let adapter = fabric.adapter(name);
        fabric.cable(port, (adapter, 1));
    }
    fabric.cable((near, 3), (far, 3));
    let mut plan = Plan::new(&fabric.topology).with(Fault::Loss { share: 0.01 });
    (plan.setup.engine.interval, plan.setup.engine.keep_lost) = (Duration::from_secs(30), Duration::from_secs(40));
    let mut thresholds = Thresholds::default();
    thresholds.keep_incidents = Duration::from_mins(15);
    thresholds.keep_history = thresholds.keep_incidents;
    plan.setup.diagnosis = Some(Diagnosis::new(thresholds));
    let churn = [
        (10.0, 97.0, add("far/1", Counter::SymbolErrorCounter, 40)),
        (20.0, 131.0, Fault::Pull { port: "host1".into(), seconds: Some(9.0) }),
        (30.0, 239.0, Fault::Reboot { node: "host2".into(), seconds: 80.0 }),
        (40.0, 283.0, Fault::Reboot { node: "far".into(), seconds: 15.0 }),
        (50.0, 173.0, Fault::Clear { port: "far/1".into(), traffic: true }),
        (60.0, 211.0, start_sm("near")),
        (60.0, 211.0, Fault::StopSm {}),
        (70.0, 149.0, Fault::Storm { port: "far/2".into(), number: Some(259), per_second: 10.0, seconds: 1.0 }),
        (80.0, 200.0, Fault::Lid { port: "host1".into(), lid: 70 }),
        (180.0, 200.0, Fault::Lid { port: "host1".into(), lid: 80 }),
        (75.0, 211.0, start_sm("local")),
    ];
    plan.control.play(churn.map(|(at, every, fault)| Step { at, every: Some(every), fault }));
    plan.open()
}

/// Replaces the spare adapters once in each period, with GUIDs never seen before. Gives the number of events.
fn replace_spares(rig: &mut Rig, period: Duration, times: u32) -> usize {
    let until_the_next = |_| {
        let second = rig.clock.moment().since(Moment::START).as_secs();
        for (number, node) in (0..).zip(SPARES) {
            let of = format!("0xabcd{second:010x}{number}0");
            rig.control.inject(Fault::Impersonate { node: node.into(), of }).unwrap();
            rig.control.inject(Fault::Reboot { node: node.into(), seconds: 0.5 }).unwrap();
        }
        rig.watchdog.lock().unwrap().last_return = rig.clock.moment();
        rig.collector.run_for(period).unwrap();
        rig.collector.take_events().len()
    };
    (0..times).map(until_the_next).sum()
}

/// Bytes held at the end: by the feed, and by all else.
fn memory_after(hours: u32) -> (i64, i64) {
    let mut rig = churning();
    // The feed is meant to grow until it is full, so the first hour begins wildly enough to fill it.
    replace_spares(&mut rig, Duration::from_secs(3), 900);
    assert_eq!(rig.collector.snapshot().feed.entries().len(), Feed::ROWS);
    replace_spares(&mut rig, Duration::from_mins(5), 3);
    (1..hours).for_each(|_| assert!(replace_spares(&mut rig, Duration::from_mins(5), 12) > 100));
    assert_eq!(rig.control.refused(), []);
    let feed = rig.collector.snapshot().feed.clone();
    let rest = -measure(|| drop(rig)).bytes_current;
    (-measure(|| drop(feed)).bytes_current, rest)
}

fn memory_holds_for(hours: u32) {
    let ((first_feed, first_rest), (feed, rest)) = (memory_after(1), memory_after(hours));
    eprintln!(
        "bytes in the feed and elsewhere: {first_feed} and {first_rest} after an hour, {feed} and {rest} after {hours}"
    );
    // Rows differ in length, and lost nodes come and go. A leak of three bytes for each of a week's replacements is past this.
    let margin = |bytes: i64| bytes + bytes / 20;
    assert!(feed <= margin(first_feed) && rest <= margin(first_rest));
}

#[test]
fn long_running_three_hours_of_churn_end_with_the_memory_of_the_first() {
    memory_holds_for(3);
}

#[test]
#[ignore = "takes some minutes"]
fn long_running_a_week_of_churn_ends_with_the_memory_of_its_first_hour() {
    memory_holds_for(7 * 24);
}
