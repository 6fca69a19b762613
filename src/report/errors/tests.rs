//! What ibsim cannot show. The lab tests compare the rest with the real ibqueryerrors.

use super::*;
use crate::{
    fabric::Node,
    wire::{
        Guid, Lid, PhysicalState, PortState, Speed, Width,
        link::{LinkSettings, NodeKind, Speeds, Widths},
    },
};

const PORTS: [PortIndex; 2] = [PortIndex(1), PortIndex(2)];

/// One switch of two ports, each of which has `value` symbol errors.
fn switch(agent: PmaCapabilities, value: u64) -> Snapshot {
    let (guid, mut snapshot) = (Guid(0xa0), Snapshot::default());
    let node = snapshot.topology.add_node(Node::blank(NodeKind::Switch, guid, 2));
    snapshot.topology[node].name = "leaf".into();
    snapshot.topology[PortIndex(0)].guid = guid;
    snapshot.topology[PortIndex(0)].lid = Lid(3);
    for port in PORTS {
        let reading = &mut snapshot.readings[port];
        reading.status = ReadStatus::Ok;
        reading.agent = agent;
        reading.known = CounterSet::ERRORS;
        reading.totals.set(Counter::SymbolErrorCounter, value);
    }
    snapshot
}

fn lines(snapshot: &Snapshot) -> Vec<String> {
    let mut text = String::new();
    write(&mut text, snapshot, &[NodePorts::whole(&snapshot.topology, NodeIndex(0))], &Options::default());
    text.lines().map(str::to_owned).collect()
}

const SUMMING: PmaCapabilities =
    PmaCapabilities { mask: PmaCapabilities::ALL_PORT_SELECT | PmaCapabilities::EXTENDED, wide_errors: false };

#[test]
fn a_sum_stops_where_the_agents_counter_would() {
    assert_eq!(lines(&switch(SUMMING, 40_000))[1], "   GUID 0xa0 port ALL: [SymbolErrorCounter == 65535]");
    let wide = lines(&switch(PmaCapabilities { wide_errors: true, ..SUMMING }, 40_000));
    assert_eq!(wide[1], "   GUID 0xa0 port ALL: [SymbolErrorCounter == 80000 (78.125K)]");
    assert_eq!(wide[2], "   GUID 0xa0 port 1: [SymbolErrorCounter == 40000 (39.062K)]");
}

#[test]
fn there_is_no_sum_from_an_agent_that_has_none() {
    assert_eq!(lines(&switch(PmaCapabilities::default(), 1))[1], "   GUID 0xa0 port 1: [SymbolErrorCounter == 1]");
}

#[test]
fn a_silent_port_is_neither_summed_nor_counted_as_checked() {
    let mut snapshot = switch(SUMMING, 5);
    snapshot.readings[PORTS[0]].status = ReadStatus::Unanswered;
    let expected = [
        "Errors for 0xa0 \"leaf\"",
        "   GUID 0xa0 port 2: [SymbolErrorCounter == 5]",
        "",
        "## Summary: 1 nodes checked, 1 bad nodes found",
        "##          1 ports checked, 1 ports have errors beyond threshold",
        "## (null)",
        "##          1 PMA query failures",
        "## Suppressed:",
    ];
    assert_eq!(lines(&snapshot), expected);
}

#[test]
fn the_largest_count_has_a_unit() {
    let scaled = [Counter::PortXmitData, Counter::PortXmitPkts].map(|counter| Scaled(counter, u64::MAX).to_string());
    assert_eq!(scaled, ["64.000EB", "16.000E"]);
}

#[test]
fn speeds_beyond_ibsim_have_their_names() {
    let mut topology = switch(SUMMING, 0).observed.topology;
    topology.connect(PORTS[0], PORTS[1]);
    for (speed, best, running, hint) in [
        (Speed::Ndr, Speed::Xdr, "       106.25 Gbps", "Could be 212.5 Gbps"),
        (Speed::Fdr10, Speed::Fdr10, " 10.0 Gbps (FDR10)", ""),
        (
            Speed::Qdr,
            Speed::Fdr10,
            "         10.0 Gbps",
            "Could be FDR10 (Found link at QDR but expected speed is FDR10)",
        ),
    ] {
        for port in PORTS {
            topology[port].state = PortState::Active;
            topology[port].physical = PhysicalState::LinkUp;
            topology[port].link = LinkSettings {
                width: Some(Width::X4),
                speed: Some(speed),
                widths_supported: Widths::up_to(Width::X4),
                speeds_supported: Speeds::up_to(best),
                ..LinkSettings::default()
            };
        }
        let expected = format!(
            "       Link info:      3   1[  ] ==( 4X {running} Active/  LinkUp)==>  \
             0x00000000000000a0      3    2[  ] \"leaf\" ( {hint})"
        );
        assert_eq!(LinkInfo(&topology, PORTS[0]).to_string(), expected);
    }
}
