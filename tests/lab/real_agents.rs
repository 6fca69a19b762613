//! What firmware does and ibsim does not, put in by the relay; and the cost of reading one distant node.

use std::{sync::mpsc, time::Duration};

use fabrictop::wire::{
    Lid,
    mad::{Class, Status},
    pma::{self, Block},
};

use super::{port_in, snapshot};
use crate::support::{Fate, Lab, Process, Wiring, run};

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_switch_that_takes_100_ms_a_query_is_read() {
    let mut lab = Lab::small();
    lab.set_counter("leaf1", 2, "PortCounters.SymbolErrorCounter", 7);
    let lid = lab.wiring.lid("leaf1");
    lab.relay().set_slow_agent(lid, Duration::from_millis(100));
    let output = run(lab.fabrictop().arg("errors"));
    assert!(output.stdout.contains("port 2: [SymbolErrorCounter == 7]"), "{}", output.stdout);
    assert!(!output.stderr.contains("not checked"), "{}", output.stderr);
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_real_switchs_masks_and_a_down_port_that_refuses() {
    let mut lab = Lab::small();
    lab.set_counter("leaf1", 2, "PortCounters.SymbolErrorCounter", 7);
    let leaf = Lid(lab.wiring.lid("leaf1"));
    lab.relay().on_answer(move |answer| {
        let mad = answer.view();
        if mad.class() != Class::PMA || Lid(answer.source()) != leaf {
            return;
        }
        if mad.attribute() == pma::CLASS_PORT_INFO {
            answer.mad[66..68].copy_from_slice(&0x5300u16.to_be_bytes());
        } else if pma::selected_port(mad.payload()).0 == 5 {
            answer.mad[4..6].copy_from_slice(&Status::INVALID_FIELD.0.to_be_bytes());
        }
    });
    let document = snapshot(&lab, &[]);
    let counters = &port_in(&document, &lab, "leaf1", 2)["counters"];
    assert_eq!((counters["SymbolErrorCounter"].as_u64(), counters.get("QP1Dropped")), (Some(7), None));
    assert_eq!(port_in(&document, &lab, "leaf1", 5)["reading"], "skipped");
    run(lab.fabrictop().args(["errors", "-s", "SymbolErrorCounter"])).success();
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_node_that_wants_a_pm_key_is_said_to() {
    let mut lab = Lab::small();
    let host = lab.wiring.lid("node4");
    lab.relay().on_answer(|answer| {
        if answer.view().class() == Class::PMA && answer.view().attribute() == pma::CLASS_PORT_INFO {
            answer.mad[71] |= 0x20;
        }
    });
    lab.relay().on_query(move |query| {
        let is_counters = query.view().class() == Class::PMA && Block::of(query.view().attribute()).is_some();
        if is_counters && query.destination() == host { Fate::TimeOut } else { Fate::Forward }
    });
    let mut watch = Process::start(lab.fabrictop().arg("watch"));
    watch.wait_for("node4 mlx5_0 withholds its counters and probably wants a PM key");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn one_adapter_five_switches_away_costs_at_most_50_mads() {
    let mut wiring = Wiring::default();
    for hop in 0..5 {
        wiring = wiring.switch(&format!("switch{hop}"), 12);
        if hop > 0 {
            wiring = wiring.cable((&format!("switch{}", hop - 1), 12), (&format!("switch{hop}"), 11), "4xHDR");
        }
        for port in 1..=8 {
            wiring = wiring.host(&format!("node{}", hop * 8 + port - 1), (&format!("switch{hop}"), port));
        }
    }
    let mut lab = Lab::start(wiring);
    lab.set_counter("node39", 1, "PortCounters.SymbolErrorCounter", 7);
    let (note, sent) = mpsc::channel();
    lab.relay().on_query(move |_| {
        note.send(()).unwrap();
        Fate::Forward
    });
    let guid = format!("{:#x}", lab.wiring.guid("node39") + 1);
    let ours = run(lab.fabrictop().args(["errors", "-r", "-G", &guid]));
    let mads = sent.try_iter().count();
    assert!(
        ours.stdout.contains("[SymbolErrorCounter == 7]") && ours.stdout.contains("\"switch4\""),
        "{}",
        ours.stdout
    );
    assert!(mads <= 50, "{mads} MADs");
}
