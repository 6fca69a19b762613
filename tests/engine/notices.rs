//! The subscription, and what each notice becomes.

use fabrictop::{
    fabric::Subscription,
    wire::{mad::Class, sa, trap::TRAPS},
};

use super::rig::{Rig, texts};

#[test]
fn every_trap_is_shown_by_name_and_so_are_vendor_and_unknown_ones() {
    let mut rig = Rig::new("");
    for trap in TRAPS {
        rig.inject(&format!("fault='trap', port='leaf002/8', number={}", trap.number));
        let told = texts(&rig.seconds(5), "trap");
        assert!(matches!(&told[..], [text] if text.starts_with(trap.name)), "{told:?}");
        assert!((66..=67).contains(&trap.number.0) || told[0].contains("leaf002"), "{told:?}");
    }
    rig.inject("fault='trap', port='leaf002/8', number=999\nfault='trap', port='leaf002/8'");
    let told = texts(&rig.seconds(5), "trap");
    assert!(told[0] == "Unknown trap 999: leaf002" && told[1].starts_with("Vendor notice"), "{told:?}");
}

#[test]
fn closing_takes_both_subscriptions_back() {
    let mut rig = Rig::new("");
    assert_eq!(rig.control.subscriptions(), 2);
    rig.collector.close();
    assert_eq!(rig.control.subscriptions(), 0);
}

#[test]
fn a_second_instance_leaves_the_first_ones_subscription_alone_and_takes_over_after_it() {
    let mut rig = Rig::new("fault='reports-taken', on=true");
    rig.seconds(30);
    assert_eq!(rig.collector.snapshot().managers.subscription, Subscription::Taken);
    assert!(
        !rig.take_sent().iter().any(|mad| (mad.view().class(), mad.view().attribute()) == (Class::SA, sa::INFORM_INFO))
    );
    rig.inject("fault='reports-taken', on=false");
    rig.seconds(61);
    assert_eq!(rig.collector.snapshot().managers.subscription, Subscription::Active);

    let mut rig = Rig::new("fault='reports-taken', on=true");
    let held = rig.control.subscriptions();
    rig.collector.close();
    assert_eq!(rig.control.subscriptions(), held);
}

#[test]
fn a_busy_sm_is_not_gone_until_it_has_been_silent_for_long() {
    let mut rig = Rig::new("fault='stop-sm'\nfault='start-sm', node='host0040'");
    rig.seconds(30);
    rig.inject("fault='slow', node='host0040', seconds=0.4");
    let gone = |events: Vec<_>| texts(&events, "sm").iter().any(|text| text.contains("is gone"));
    assert!(!gone(rig.seconds(10)));
    rig.inject("fault='silence', node='host0040'");
    assert!(gone(rig.seconds(30)));
}
