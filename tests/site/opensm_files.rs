//! The parsers on what a real OpenSM writes.

use std::fs;

use fabrictop::{
    formats::{
        m_keys,
        sm_log::{Entry, Logged, Parser, Stage},
    },
    wire::{Counter, Guid, Key, Lid, PortNumber, link::SmState, notice::Details, smp},
};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};

use crate::support::{Lab, Wiring, run, wait_until};

fn entries(lab: &Lab) -> Vec<Entry> {
    let (mut parser, now) = (Parser::default(), Timestamp::now().to_zoned_datetime(TimeZone::UTC));
    fs::read_to_string(lab.sm_log()).unwrap().lines().filter_map(|line| parser.line(line, &now)).collect()
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn its_log_yields_its_notices_and_the_performance_managers_errors() {
    let mut lab = Lab::without_sm(Wiring::small());
    lab.start_sm_with(&["--perfmgr", "--perfmgr_sweep_time_s", "1", "--log_prefix", "fabric A"]);
    let wait_for = |lab: &Lab, what: &str, fits: &dyn Fn(&Logged) -> bool| {
        wait_until(what, || entries(lab).iter().any(|entry| fits(&entry.what)));
    };
    wait_for(&lab, "the SM is master", &|what| *what == Logged::State(SmState::Master));

    let (leaf, port, counter) = (Guid(lab.wiring.guid("leaf1")), PortNumber(2), Counter::PortRcvErrors);
    lab.set_counter("leaf1", 2, "PortCounters.PortRcvErrors", 7);
    let rise = Logged::Errors { guid: leaf, name: "leaf1".into(), port, counter, delta: 7 };
    wait_for(&lab, "the rise is logged", &|what| *what == rise);
    run(lab.command("perfquery").args(["-R", &lab.wiring.lid("leaf1").to_string(), "2"])).success();
    let clear = Logged::Cleared { guid: leaf, name: "leaf1".into(), port, traffic: false };
    wait_for(&lab, "the clear is logged", &|what| *what == clear);

    lab.unplug("node5", 1);
    let (switch, host) = (Details::Switch(Lid(lab.wiring.lid("leaf1"))), Guid(lab.wiring.guid("node5") + 1));
    for expected in [Stage::Received, Stage::Reporting] {
        wait_for(
            &lab,
            "trap 128 is logged",
            &|what| matches!(what, Logged::Notice { notice, stage } if *stage == expected && notice.details == switch),
        );
    }
    wait_for(&lab, "trap 65 is logged", &|what| {
        let Logged::Notice { notice, .. } = what else { return false };
        notice.trap().unwrap().0 == 65 && matches!(notice.details, Details::PortGid(gid) if gid.guid == host)
    });

    lab.stop_sm();
    let (all, log) = (entries(&lab), fs::read_to_string(lab.sm_log()).unwrap());
    let notices = all.iter().filter(|entry| matches!(entry.what, Logged::Notice { .. }));
    assert_eq!(notices.count(), log.matches(" Notice ").count(), "{log}");
    assert!(
        all.iter()
            .all(|entry| Timestamp::now().duration_since(entry.time.unwrap()).abs() < SignedDuration::from_hours(1))
    );
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn its_key_files_are_read() {
    let key_of = |lid: u16| 0x0123_4567_89ab_0000 + u64::from(lid);
    let mut lab = Lab::without_sm(Wiring::small());
    // OpenSM stores the key that a port's PortInfo gives, and under ibsim that is always 0.
    lab.relay().on_answer(move |answer| {
        if answer.view().class().is_smp() && answer.view().attribute() == smp::PORT_INFO {
            let lid = u16::from_be_bytes([answer.mad[80], answer.mad[81]]);
            answer.mad[64..72].copy_from_slice(&key_of(lid).to_be_bytes());
        }
    });
    lab.start_sm();
    let key = Key::new(key_of(lab.wiring.lid("node4")));
    let (leaf, host) = (Guid(lab.wiring.guid("leaf1")), Guid(lab.wiring.guid("node4") + 1));
    wait_until("both files are written", || {
        let keys = m_keys::read_keys(&lab.folder().join("guid2mkey")).unwrap_or_default();
        let cables = m_keys::read_neighbors(&lab.folder().join("neighbors")).unwrap_or_default();
        keys.get(&host) == Some(&key) && cables.get(&(leaf, PortNumber(2))) == Some(&(host, PortNumber(1)))
    });
}
