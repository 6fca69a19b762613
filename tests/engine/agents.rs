//! The ways in which real agents differ.

use fabrictop::{
    engine::{Keys, Settings},
    fabric::{Direction, ReadStatus, Value},
    wire::{Counter::*, Key, Speed, Width, mad::Class},
    workers::{Request, Setup},
};

use super::rig::{Rig, texts};

fn setup(engine: Settings) -> Setup {
    Setup { engine, ..Setup::default() }
}

#[test]
fn redirects_busy_answers_and_service_levels_are_followed() {
    let rig = Rig::new(
        "fault='redirect', node='leaf002'
         fault='busy', node='host0005', share=0.5
         fault='service-level', node='host0040', sl=5",
    );
    for port in ["leaf002/3", "host0005/1", "host0040/1"] {
        assert!(rig.reading(port).data_rate(Direction::Transmit).is_some(), "{port}");
    }
}

#[test]
fn a_redirect_that_may_not_be_followed_leaves_the_port_unanswered() {
    let rig = Rig::with(
        setup(Settings { follow_redirects: false, ..Settings::default() }),
        "fault='redirect', node='leaf002'",
    );
    assert_eq!(rig.reading("leaf002/3").value(SymbolErrorCounter), Value::Unanswered);
}

#[test]
fn the_common_m_key_opens_a_protected_fabric() {
    let keys = Keys { common: Key::new(0xfeed), ..Keys::default() };
    let mut rig =
        Rig::with(setup(Settings { keys, ..Settings::default() }), "fault='m-key', node='*', key=0xfeed, level=2");
    assert_eq!(texts(&rig.seconds(20), "trap"), [""; 0]);
    rig.assert_sees_the_truth();
}

#[test]
fn each_node_gets_its_own_m_key_at_the_first_try() {
    let tree = fabrictop::sim::fat_tree(64).expect("a small tree fits");
    let secret = |guid: fabrictop::wire::Guid| guid.0 >> 8 & 0xffff_ffff;
    let mut keys = Keys::default();
    for (index, port) in tree.ports() {
        keys.by_port_guid.insert(port.guid, Key::new(secret(tree.node_of(index).guid)));
        keys.neighbors.extend(port.peer.map(|far| ((port.guid, port.number), (tree[far].guid, tree[far].number))));
    }
    let fault = |node: &fabrictop::fabric::Node| {
        format!("fault='m-key', node='{}', key={}, level=2\n", node.guid, secret(node.guid))
    };
    let faults: String = tree.nodes().map(|(_, node)| fault(node)).collect();
    let mut rig = Rig::on(&tree, setup(Settings { keys, ..Settings::default() }), &faults);
    assert_eq!(texts(&rig.seconds(20), "trap"), [""; 0]);
    rig.assert_sees_the_truth();
}

#[test]
fn every_width_and_speed_is_read() {
    let rates = Speed::ALL.iter().zip(Width::ALL.iter().cycle()).zip(2..);
    let train =
        |((speed, width), port)| format!("fault='train', port='leaf001/{port}', width='{width}', speed='{speed}'\n");
    let mut tree = fabrictop::sim::fat_tree(64).expect("a small tree fits");
    for node in tree.nodes().map(|(index, _)| index).collect::<Vec<_>>() {
        // A model that has the vendor attribute for FDR10.
        tree[node].device_id = if tree[node].is_switch() { 0xd2f0 } else { 0x101b };
    }
    let rig = Rig::on(&tree, Setup::default(), &rates.clone().map(train).collect::<String>());
    for ((&speed, &width), port) in rates {
        let link = rig.port(&format!("leaf001/{port}")).0.link;
        assert_eq!((link.width, link.speed), (Some(width), Some(speed)));
    }
}

#[test]
fn an_agent_that_answers_details_with_its_port_counters_shows_unsupported() {
    let mut rig = Rig::new(
        "fault='agent', node='*', agent='mlx5'
         fault='agent', node='leaf001', agent='modern'
         fault='set', port='host0003/1', counter='PortRcvErrors', value=5
         fault='rate', port='host0004/1', counter='SymbolErrorCounter', per_second=1e4
         fault='set', port='host0004/1', counter='PortXmitDiscards', value=1",
    );
    rig.collector.request(Request::Focus(rig.control.port_id("host0005/1").ok()));
    rig.sweeps(2);
    for port in ["host0003/1", "host0004/1", "host0005/1"] {
        let values = [PortLocalPhysicalErrors, PortBufferOverrunErrors, PortInactiveDiscards]
            .map(|detail| rig.reading(port).value(detail));
        assert_eq!(values, [Value::Unsupported; 3], "{port}");
    }
    assert_eq!(rig.reading("leaf001/5").value(PortBufferOverrunErrors), Value::Known(0));
}

#[test]
fn an_agent_with_32_bit_counters_alone_has_no_rate_once_they_are_full() {
    let mut rig =
        Rig::new("fault='agent', node='host0003', agent='narrow'\nfault='load', port='host0003/1', share=0.9");
    rig.sweeps(2);
    let reading = rig.reading("host0003/1");
    assert_eq!(reading.value(PortXmitData), Value::Saturated(u32::MAX.into()));
    assert_eq!(
        (reading.data_rate(Direction::Transmit), reading.value(PortUnicastXmitPkts)),
        (None, Value::Unsupported)
    );
}

#[test]
fn a_silent_switch_is_stale_never_zero_and_is_probed_less_and_less() {
    for records in [true, false] {
        let mut rig = Rig::new("fault='set', port='leaf002/3', counter='PortRcvErrors', value=9");
        rig.inject(&format!("fault='timeout-records', on={records}\nfault='silence', node='leaf002', to='counters'"));
        rig.seconds(120);
        let (port, reading) = rig.port("leaf002/3");
        assert_eq!((reading.value(PortRcvErrors), reading.rate(PortXmitData)), (Value::Stale(9), None));
        assert_eq!(rig.reading("host0035/1").status, ReadStatus::Ok);

        let probes = std::sync::Arc::new(std::sync::atomic::AtomicU32::new(0));
        let count = probes.clone();
        rig.control.tap(move |sent| {
            let is_probe = sent.datagram.to.lid == port.lid && sent.datagram.mad.view().class() == Class::PMA;
            count.fetch_add(is_probe.into(), std::sync::atomic::Ordering::Relaxed);
        });
        rig.seconds(60);
        assert_eq!(probes.load(std::sync::atomic::Ordering::Relaxed), 2);

        rig.inject("fault='recover', node='leaf002'");
        rig.seconds(36);
        assert_eq!(rig.reading("leaf002/3").value(PortRcvErrors), Value::Known(9));
    }
}

#[test]
fn switches_only_sends_no_query_to_an_adapter() {
    let rig = Rig::with(setup(Settings { switches_only: true, ..Settings::default() }), "");
    assert_eq!(
        [rig.reading("host0003/1").status, rig.reading("leaf001/3").status],
        [ReadStatus::Skipped, ReadStatus::Ok]
    );
}
