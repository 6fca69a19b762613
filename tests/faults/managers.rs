//! The subnet manager coming and going, and storms of notices.

use fabrictop::{
    fabric::{Feed, ReadStatus, Subscription},
    sim::Fault,
};

use super::rig::{NONE, Plan, Rig, pull, racks, start_sm};

fn trap(port: &str, number: u16) -> Fault {
    Fault::Trap { port: port.into(), number: Some(number) }
}

fn storm(port: &str, number: u16, seconds: f64) -> Fault {
    Fault::Storm { port: port.into(), number: Some(number), per_second: 10_000.0, seconds }
}

/// The master runs on `host05`.
fn remote_master() -> Plan {
    Plan::new(&racks()).with(Fault::StopSm {}).with(start_sm("host05"))
}

fn managers(rig: &mut Rig) -> (Option<String>, Vec<String>) {
    let managers = rig.collector.snapshot().managers.clone();
    (managers.master.map(|master| master.title()), managers.standbys.iter().map(|standby| standby.title()).collect())
}

fn unsubscribed(rig: &mut Rig) -> Vec<String> {
    let subscribed = rig.control.subscriptions() == 2;
    let known = rig.collector.snapshot().managers.subscription == Subscription::Active;
    if subscribed && known { vec![] } else { vec![format!("subscribed: {subscribed}; known to be: {known}")] }
}

fn hears_one_trap_once(rig: &mut Rig) {
    let before = rig.traps(66);
    rig.inject(trap("host02", 66));
    rig.run(6);
    assert_eq!(rig.traps(66) - before, 1);
}

#[test]
fn a_standby_takes_over_and_notices_go_on() {
    for failure in [Fault::StopSm {}, Fault::Kill { node: "host05".into() }] {
        let mut rig = remote_master().with(start_sm("host09")).start();
        assert_eq!(managers(&mut rig), (Some("host05 mlx5_0".into()), vec!["host09 mlx5_0".into()]));
        rig.inject(failure);
        rig.run(3);
        rig.within(15, unsubscribed);
        hears_one_trap_once(&mut rig);
        assert_eq!(managers(&mut rig), (Some("host09 mlx5_0".into()), vec![]));
        assert!(rig.told("sm").iter().any(|text| text.contains("host09")), "{:?}", rig.told("sm"));
        assert_eq!(rig.anything_amiss(), NONE);
    }
}

#[test]
fn the_loss_and_return_of_the_only_sm_are_told_and_polling_goes_on() {
    let mut rig = remote_master().start();
    rig.inject(Fault::StopSm {});
    rig.run(20);
    assert_eq!((managers(&mut rig).0, rig.anything_amiss()), (None, vec![]));
    let told_of_loss = rig.told("sm").len();
    rig.inject(start_sm("host05"));
    rig.within(15, unsubscribed);
    hears_one_trap_once(&mut rig);
    assert!(told_of_loss > 0 && rig.told("sm").len() > told_of_loss, "{:?}", rig.told("sm"));
}

#[test]
fn a_restart_too_quick_to_see_still_renews_the_subscription() {
    let mut rig = remote_master().start();
    for pause in 0..5 {
        rig.run(pause);
        rig.inject(start_sm("host05"));
        assert_eq!(rig.control.subscriptions(), 0);
        rig.within(15, unsubscribed);
        hears_one_trap_once(&mut rig);
    }
}

#[test]
fn with_no_sm_the_topology_shows_and_counters_follow_once_one_starts() {
    let mut rig = Plan::new(&racks()).with(Fault::NoSm {}).start();
    let snapshot = rig.collector.snapshot();
    assert_eq!(rig.differences(), NONE);
    assert!(snapshot.managers.checked && snapshot.managers.master.is_none());
    assert_eq!(rig.reading("host04").status, ReadStatus::Unrouted);
    rig.inject(start_sm("spine1"));
    rig.within(15, |rig| [rig.anything_amiss(), unsubscribed(rig)].concat());
    assert_eq!(rig.losses(), NONE);
}

#[test]
fn a_report_that_is_sent_again_is_one_event() {
    let mut rig = remote_master().start();
    rig.inject(Fault::Loss { share: 0.2 });
    for _ in 0..30 {
        rig.inject(trap("host02", 145));
        rig.run(1);
    }
    rig.run(10);
    assert_eq!(rig.traps(145), 30);
}

#[test]
fn a_second_watcher_runs_on_without_reports_and_leaves_the_subscription_alone() {
    let mut rig = remote_master().with(Fault::ReportsTaken { on: true }).start();
    assert_eq!(rig.collector.snapshot().managers.subscription, Subscription::Taken);
    rig.inject(pull("leaf3/1"));
    rig.within(10, Rig::differences);
    rig.collector.close();
    assert_eq!(rig.control.subscriptions(), 2);
}

#[test]
fn closing_unsubscribes() {
    let mut rig = remote_master().start();
    assert_eq!(rig.control.subscriptions(), 2);
    rig.collector.close();
    assert_eq!(rig.control.subscriptions(), 0);
}

#[test]
fn a_storm_folds_into_one_row_and_stalls_nothing() {
    let mut rig = remote_master().start();
    rig.inject(trap("host02", 66));
    let (sweeps, smps) = (rig.collector.snapshot().sweep_count, rig.watchdog.lock().unwrap().smps);
    rig.inject(storm("leaf2/1", 128, 4.0));
    rig.run(6);
    let snapshot = rig.collector.snapshot();
    let rows: Vec<_> = snapshot.feed.entries().filter(|row| row.event.kind.name() == "trap").collect();
    assert_eq!(rows.len(), 2, "{rows:#?}");
    assert_eq!(rows[1].event.count + snapshot.feed.dropped, 40_000);
    assert!(rows[1].first < rows[1].event.time);
    assert_eq!(snapshot.sweep_count - sweeps, 3);
    assert!(rig.watchdog.lock().unwrap().smps - smps < 500, "each notice led to a look of its own");
    assert!(rig.events.len() < 100, "{} events", rig.events.len());
}

#[test]
fn in_a_storm_from_everywhere_each_notice_is_shown_or_counted_as_dropped() {
    let mut rig = Plan::new(&fabrictop::sim::fat_tree(100).unwrap()).start();
    rig.inject(storm("*", 259, 2.0));
    rig.inject(pull("leaf002/5"));
    rig.run(5);
    let snapshot = rig.collector.snapshot();
    let received: u64 = snapshot.trap_counts.values().sum();
    let shown: u64 = [65, 128, 259].map(|number| rig.traps(number)).iter().sum();
    assert!(received >= 20_000);
    assert_eq!(shown + snapshot.feed.dropped, received);
    assert!(snapshot.feed.entries().len() <= Feed::ROWS);
    assert!(snapshot.feed.entries().any(|row| row.event.kind.name() == "link-down"));
    assert_eq!(rig.anything_amiss(), NONE);
}
