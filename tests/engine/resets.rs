//! A reset touches what was asked for, on the right node, after its values are safe.

use fabrictop::{
    engine::ResetFault,
    store::reset_log::{self, Line},
    wire::{
        Counter::*,
        mad::{Class, Method},
    },
    workers::{ResetOrder, Setup},
};

use super::rig::{Rig, texts};

const ERRORS: &str = "
    fault='set', port='leaf001/3', counter='SymbolErrorCounter', value=70000
    fault='set', port='leaf001/3', counter='PortLoopingErrors', value=4
    fault='set', port='leaf001/3', counter='PortNeighborMTUDiscards', value=5
    fault='set', port='leaf001/4', counter='SymbolErrorCounter', value=6
    fault='set', port='host0003/1', counter='SymbolErrorCounter', value=7";

fn reset(rig: &mut Rig, port: &str, traffic: bool) -> Result<String, ResetFault> {
    let ports = vec![rig.control.port_id(port).expect("a simulated port")];
    rig.collector.reset(ResetOrder { ports, traffic }).expect("resets are allowed").remove(0).result
}

fn sets(rig: &Rig) -> usize {
    rig.take_sent().iter().filter(|mad| (mad.view().class(), mad.view().method()) == (Class::PMA, Method::SET)).count()
}

#[test]
fn a_reset_clears_one_port_logs_its_values_and_is_no_error_or_clear() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let mut rig = Rig::with(Setup { state_folder: Some(folder.path().into()), ..Setup::default() }, ERRORS);
    let data = rig.reading("leaf001/3").totals.get(PortXmitData);
    assert_eq!(
        reset(&mut rig, "leaf001/3", false).as_deref(),
        Ok("Reset the error counters of leaf001/3; its errors read back as 0")
    );
    let truth = [
        ("leaf001/3", SymbolErrorCounter),
        ("leaf001/3", PortLoopingErrors),
        ("leaf001/3", PortNeighborMTUDiscards),
        ("leaf001/4", SymbolErrorCounter),
        ("host0003/1", SymbolErrorCounter),
    ];
    assert_eq!(truth.map(|(port, counter)| rig.counted(port, counter)), [0, 0, 0, 6, 7].map(Some));
    assert!(rig.reading("leaf001/3").totals.get(PortXmitData) >= data);
    assert_eq!(rig.sweeps(2).iter().map(|event| event.kind.name()).collect::<Vec<_>>(), ["reset"]);

    let log = std::fs::read_to_string(folder.path().join(reset_log::FILE_NAME)).expect("the log was written");
    let line: Line = serde_json::from_str(&log).expect("it has one line");
    assert_eq!([SymbolErrorCounter, PortLoopingErrors].map(|counter| line.counters[&counter]), [70_000, 4]);

    assert!(reset(&mut rig, "leaf001/3", true).is_ok());
    assert!(rig.reading("leaf001/3").totals.get(PortXmitData) < data);
    assert_eq!(texts(&rig.sweeps(2), "cleared"), [""; 0]);
}

#[test]
fn no_set_leaves_when_the_lid_has_gone_to_another_node() {
    let mut rig = Rig::new(ERRORS);
    let lids = ["host0003/1", "host0004/1"].map(|port| rig.port(port).0.lid);
    rig.inject(&format!(
        "fault='lid', port='host0003/1', lid={}\nfault='lid', port='host0004/1', lid={}",
        lids[1], lids[0]
    ));
    assert_eq!((reset(&mut rig, "host0004/1", false), sets(&rig)), (Err(ResetFault::WrongNode), 0));
}

#[test]
fn no_set_leaves_when_the_values_cannot_be_logged() {
    let not_a_folder = tempfile::NamedTempFile::new().expect("a temporary file");
    let mut rig = Rig::with(Setup { state_folder: Some(not_a_folder.path().into()), ..Setup::default() }, ERRORS);
    assert!(matches!(reset(&mut rig, "leaf001/3", false), Err(ResetFault::NotLogged(_))));
    assert_eq!(sets(&rig), 0);
}

#[test]
fn read_only_refuses_by_either_way_in() {
    let mut rig = Rig::with(Setup { read_only: true, ..Setup::default() }, ERRORS);
    let order = ResetOrder { ports: rig.control.port_id("leaf001/3").into_iter().collect(), traffic: true };
    assert!(rig.collector.reset(order.clone()).is_err());
    rig.collector.request(fabrictop::workers::Request::Reset(order));
    rig.seconds(2);
    assert_eq!((rig.collector.take_reply().map(|reply| reply.succeeded), sets(&rig)), (Some(false), 0));
}

#[test]
fn an_agent_that_only_seems_to_have_details_is_sent_no_set_for_them() {
    let mut rig = Rig::new(&format!("fault='agent', node='host0003', agent='mlx5'{ERRORS}"));
    assert!(reset(&mut rig, "host0003/1", false).is_ok());
    assert_eq!(sets(&rig), 1);
}

#[test]
fn a_silent_port_is_reported_as_not_reset() {
    let mut rig = Rig::new(ERRORS);
    rig.inject("fault='silence', node='host0003'");
    assert_eq!((reset(&mut rig, "host0003/1", false), sets(&rig)), (Err(ResetFault::Silent), 0));
}
