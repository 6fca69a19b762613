//! The relay, as the standard tools see it.

use std::{
    sync::mpsc,
    time::{Duration, Instant},
};

use super::{port_in, snapshot};
use crate::support::{Fate, Lab, Process, run};

const PMA: u8 = 0x04;
const PORT_COUNTERS: u16 = 0x12;
const NODE_DESCRIPTION: u16 = 0x10;

fn cables(lab: &Lab) -> String {
    run(lab.command("ibnetdiscover").arg("-p")).success()
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn with_no_rules_it_changes_nothing_for_more_programs_than_ibsim_has_slots() {
    let mut lab = Lab::small();
    let direct = cables(&lab);
    let (seen, queries) = mpsc::channel();
    lab.relay().on_query(move |_| {
        seen.send(()).unwrap();
        Fate::Forward
    });
    for _ in 0..12 {
        assert_eq!(cables(&lab), direct);
        assert!(queries.try_iter().count() > 9);
    }
}

/// Only least times are asserted, which a busy machine cannot break.
#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn latency_delays_each_answer_and_a_slow_agent_takes_one_query_at_a_time() {
    const DELAY: Duration = Duration::from_millis(150);
    let mut lab = Lab::small();
    let lid = lab.wiring.lid("leaf1");
    let time_queries = |lab: &Lab, count: usize| {
        let began = Instant::now();
        let ask = |_| Process::start(lab.command("smpquery").args(["-t", "60000", "nodedesc", &lid.to_string()]));
        let running: Vec<_> = (0..count).map(ask).collect();
        for query in running {
            assert!(query.wait().success().contains("leaf1"));
        }
        began.elapsed()
    };
    lab.relay().set_latency(DELAY);
    assert!(time_queries(&lab, 1) >= DELAY);
    lab.relay().set_latency(Duration::ZERO);
    lab.relay().set_slow_agent(lid, DELAY);
    assert!(time_queries(&lab, 4) >= 4 * DELAY);
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn hooks_answer_drop_and_alter_mads() {
    let mut lab = Lab::small();
    let [planted, silent, altered] = ["node3", "node4", "node5"].map(|node| lab.wiring.lid(node));
    lab.relay().on_query(move |query| {
        let mad = query.view();
        if mad.class().0 == PMA && query.destination() == silent {
            Fate::TimeOut
        } else if mad.class().0 == PMA && mad.attribute().0 == PORT_COUNTERS && query.destination() == planted {
            query.mad[68..70].copy_from_slice(&258u16.to_be_bytes());
            Fate::Answer
        } else {
            Fate::Forward
        }
    });
    lab.relay().on_answer(move |answer| {
        if answer.source() == altered && answer.view().attribute().0 == NODE_DESCRIPTION {
            answer.mad[64..68].copy_from_slice(b"edit");
        }
    });

    assert_eq!(lab.perfquery("node3", 1, &[])["SymbolErrorCounter"], 258);
    assert_eq!(lab.perfquery("node5", 1, &[])["SymbolErrorCounter"], 0);
    assert!(!run(lab.command("perfquery").args([&silent.to_string(), "1"])).status.success());
    assert!(run(lab.command("smpquery").args(["nodedesc", &altered.to_string()])).success().contains("edit5 mlx5_0"));

    let document = snapshot(&lab, &[]);
    assert_eq!(port_in(&document, &lab, "node3", 1)["counters"]["SymbolErrorCounter"], 258);
    assert_eq!(port_in(&document, &lab, "node4", 1)["reading"], "unanswered");
}
