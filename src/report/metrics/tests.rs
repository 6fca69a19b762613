use std::collections::HashSet;

use super::*;
use crate::{
    fabric::{Observation, Phase, ReadStatus, SweepSummary, hosts::Hosts},
    wire::{CounterSet, Lid, PortState, Speed, Width, link::NodeKind},
};

const SWITCH_PORT: PortIndex = PortIndex(1);
const LABELS: &str = r#"{guid="0x0000000000000100",port="1"}"#;

/// A switch with `hosts` adapters, after one sweep.
fn fabric(hosts: u8) -> Snapshot {
    let mut snapshot = Snapshot::from(Observation {
        phase: Phase::Polling,
        sweep: Some(SweepSummary::default()),
        ..Observation::default()
    });
    let Observation { topology, readings, .. } = &mut snapshot.observed;
    for place in 0..=hosts {
        let (kind, port_count) = if place == 0 { (NodeKind::Switch, hosts) } else { (NodeKind::Ca, 1) };
        let guid = Guid(0x100 * (u64::from(place) + 1));
        let node = topology.add_node(Node::blank(kind, guid, port_count));
        topology[node].name = if place == 0 { "leaf".into() } else { format!("gpu{place} mlx5_0").into() };
        for slot in topology[node].slots() {
            let port = &mut topology[slot];
            port.guid = if place == 0 { guid } else { Guid(guid.0 + 1) };
            port.lid = Lid(u16::from(place) + 1);
            port.state = PortState::Active;
            port.link.width = Some(Width::X4);
            port.link.speed = Some(Speed::Edr);
            let reading = &mut readings[slot];
            reading.status = ReadStatus::Ok;
            reading.known = CounterSet::ERRORS | CounterSet::TRAFFIC;
            if place != 0 {
                topology.connect(slot, PortIndex(place.into()));
            }
        }
    }
    snapshot.hosts = Arc::new(Hosts::new(&snapshot.topology, &Default::default()));
    snapshot
}

fn text(snapshot: &Snapshot) -> String {
    Exposition::new(Arc::new(snapshot.clone()), Timestamp::UNIX_EPOCH).collect()
}

#[track_caller]
fn assert_lines(text: &str, expected: &[&str]) {
    for line in expected {
        assert!(text.lines().any(|actual| actual == *line), "no line {line} in\n{text}");
    }
}

#[test]
fn names_labels_and_units_are_the_exporters() {
    let mut snapshot = fabric(1);
    snapshot.readings[SWITCH_PORT].totals.set(Counter::PortXmitData, u64::MAX);
    assert_lines(
        &text(&snapshot),
        &[
            "# TYPE infiniband_switch_port_transmit_data_bytes_total counter",
            &format!("infiniband_switch_port_transmit_data_bytes_total{LABELS} 73786976294838206460"),
            &format!("infiniband_switch_port_rate_bytes_per_second{LABELS} 12500000000"),
            r#"infiniband_hca_raw_rate_bytes_per_second{guid="0x0000000000000201"} 12890625000"#,
            r#"infiniband_hca_info{guid="0x0000000000000201",lid="2",hca="gpu1 mlx5_0"} 1"#,
            r#"infiniband_switch_uplink_info{guid="0x0000000000000100",port="1",switch="leaf",uplink="gpu1 mlx5_0",uplink_guid="0x0000000000000201",uplink_lid="2",uplink_port="1",uplink_type="CA"} 1"#,
        ],
    );
}

#[test]
fn a_counter_that_was_not_read_is_absent() {
    let mut snapshot = fabric(1);
    assert!(!text(&snapshot).contains("transmit_wait"));
    snapshot.readings[SWITCH_PORT].status = ReadStatus::Unanswered;
    let text = text(&snapshot);
    assert!(!text.contains(&format!("_total{LABELS}")));
    let timeouts = r#"infiniband_exporter_collect_timeouts{collector="switch"} 1"#;
    assert_lines(&text, &[&format!("fabrictop_port_answered{LABELS} 0"), timeouts]);
}

#[test]
fn nothing_is_said_of_the_fabric_before_the_first_sweep() {
    let text = text(&Observation { sweep: None, phase: Phase::Discovering, ..fabric(1).observed }.into());
    assert!(!text.contains("infiniband_") && !text.contains("fabrictop_findings") && !text.contains("sm_up"), "{text}");
    assert_lines(&text, &["fabrictop_sweeps_total 0"]);
}

#[test]
fn any_description_is_a_safe_label() {
    let mut snapshot = fabric(1);
    snapshot.topology[NodeIndex(0)].name = "a\"} 1\nup \\é".into();
    let escaped = r#"infiniband_switch_info{guid="0x0000000000000100",lid="1",switch="a\"} 1?up \\é"} 1"#;
    assert_lines(&text(&snapshot), &[escaped]);
}

#[test]
fn pieces_are_bounded_and_no_line_repeats_even_with_a_duplicate_guid() {
    let mut snapshot = fabric(200);
    snapshot.topology[PortIndex(202)].guid = snapshot.topology[PortIndex(201)].guid;
    let pieces: Vec<_> = Exposition::new(Arc::new(snapshot), Timestamp::UNIX_EPOCH).collect();
    assert!(pieces.len() > 10 && pieces.iter().all(|piece| piece.len() < 3 * PIECE_BYTES && piece.ends_with('\n')));
    let mut seen = HashSet::new();
    for (series, _) in pieces.iter().flat_map(|piece| piece.lines()).filter_map(|line| line.rsplit_once(' ')) {
        assert!(seen.insert(series), "{series}");
    }
}

#[test]
fn a_scope_leaves_other_ports_out() {
    let text = text(&fabric(2).scoped(&"gpu1".parse().unwrap()));
    assert!(text.contains("gpu1") && text.contains(LABELS));
    assert!(!text.contains("gpu2") && !text.contains(r#"port="2""#), "{text}");
}
