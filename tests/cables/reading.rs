//! Who is asked, in which form, and how often.

use std::{collections::BTreeSet, time::Duration};

use fabrictop::{
    engine::Registers,
    fabric::{Direction, physical::Extent},
    report::metrics::Exposition,
    store::document,
    wire::vendor::{ModuleKind, Topic},
    workers::Request,
};

use super::{Asked, briefs, module, start};
use crate::rig::{Watching, steps};

const BAD_LINK: &str = r#"{ fault = "rate", port = "leaf2/3", counter = "SymbolErrorCounter", per_second = 40 },"#;

fn nodes_asked(rig: &Watching, asked: &Asked) -> Vec<String> {
    let topology = rig.control.topology();
    let name = |guid| topology[topology.node_index(guid).unwrap()].name.to_string();
    let names: BTreeSet<_> = asked.lock().unwrap().drain(..).map(|(_, guid, _)| name(guid)).collect();
    names.into_iter().collect()
}

#[test]
fn by_default_only_suspects_and_what_is_on_screen_are_asked() {
    let (mut rig, asked) = start(Registers::Suspects, "");
    rig.run(10);
    assert_eq!(nodes_asked(&rig, &asked), [""; 0]);
    rig.control.play(steps(BAD_LINK));
    rig.run(10);
    assert_eq!(nodes_asked(&rig, &asked), ["gpu03 mlx5_1", "leaf2"]);
    rig.collector.request(Request::Focus(rig.control.port_id("spine1/0").ok()));
    let snapshot = rig.run(10);
    assert_eq!(nodes_asked(&rig, &asked), ["spine1"]);
    let ports_read: usize = snapshot.physical.devices.values().map(|device| device.ports.len()).sum();
    assert_eq!((snapshot.physical.devices.len(), ports_read), (3, 2));
}

#[test]
fn the_node_of_an_sm_is_asked_only_when_everything_is() {
    let (mut rig, asked) = start(Registers::Suspects, &BAD_LINK.replace("leaf2/3", "leaf1/9"));
    rig.run(10);
    assert_eq!(nodes_asked(&rig, &asked), ["leaf1"]);
    rig.collector.request(Request::ReadEveryModule);
    assert_eq!(rig.run(10).physical.extent, Extent::Everything);
    assert_eq!(nodes_asked(&rig, &asked).len(), rig.control.topology().node_count());
}

#[test]
fn switched_off_nothing_is_sent_whatever_is_asked_for() {
    let (mut rig, asked) = start(Registers::Never, BAD_LINK);
    let port = rig.control.port_id("leaf2/3").unwrap();
    for request in
        [Request::ReadEveryModule, Request::Focus(Some(port)), Request::Verify(Some((port, Duration::from_secs(5))))]
    {
        rig.collector.request(request);
    }
    assert_eq!(briefs(&rig.run(10)).len(), 1);
    assert_eq!(nodes_asked(&rig, &asked), [""; 0]);
}

#[test]
fn old_firmware_gives_the_same_ports_the_same_lanes_in_whole_dbm() {
    let dim = r#"{ fault = "dim", port = "leaf2/4", lane = 2, db = 12 }, { fault = "module", port = "leaf3/1", copper = true },"#;
    let read = |how: &str| {
        let (mut rig, _) =
            start(Registers::Everything, &format!(r#"{dim} {{ fault = "registers", node = "*", how = "{how}" }}"#));
        let snapshot = rig.run(10);
        assert_eq!(briefs(&snapshot), ["warning weak-link leaf2/4 gpu04 mlx5_1/1"], "{how}");
        assert!(snapshot.physical.devices.values().all(|device| device.unsupported.is_empty()));
        ["leaf2/3", "leaf2/4", "gpu04 mlx5_1/1", "leaf3/1", "leaf3/11"]
            .map(|port| module(&rig, &snapshot, port).unwrap().clone())
    };
    let (new, old) = (read("modern"), read("old"));
    let numbers = new.each_ref().map(|module| module.lanes.iter().map(|lane| lane.number).collect::<Vec<_>>());
    assert_eq!(numbers, [vec![1, 2, 3, 4], vec![5, 6, 7, 8], vec![1, 2, 3, 4], vec![], vec![]]);
    assert_eq!([new[3].kind, new[4].kind], [ModuleKind::Copper, ModuleKind::Unplugged]);
    assert_eq!(new[0].serial, new[1].serial);
    for (new, old) in new.iter().zip(&old) {
        assert_eq!(
            (&new.serial, new.lanes.len(), old.whole_dbm),
            (&old.serial, old.lanes.len(), !old.lanes.is_empty())
        );
        for (new, old) in new.judged_lanes(Direction::Receive).zip(old.judged_lanes(Direction::Receive)) {
            assert!((new.1 - old.1).abs() <= 1.05, "{new:?} {old:?}");
        }
    }
}

#[test]
fn a_refusal_is_final_and_silence_is_asked_ever_more_rarely() {
    let faults = r#"{ fault = "registers", node = "leaf2", how = "refused" }, { fault = "registers", node = "gpu03", how = "silent" }"#;
    let (mut rig, asked) = start(Registers::Suspects, faults);
    let [leaf, adapter] = ["leaf2/3", "gpu03 mlx5_1/1"].map(|port| rig.control.port_id(port).unwrap());
    rig.collector.request(Request::Focus(Some(leaf)));
    let snapshot = rig.run(400);
    assert_eq!(briefs(&snapshot), [""; 0]);
    assert_eq!([leaf, adapter].map(|port| snapshot.physical.why_unknown(port.guid, Topic::Module)), ["unsupported"; 2]);
    assert!(snapshot.firmware(leaf.guid).is_some());
    let asked = asked.lock().unwrap();
    let registers = asked.iter().filter(|(.., request)| request.topic() != Topic::Firmware);
    assert_eq!(registers.map(|&(_, guid, _)| guid).collect::<Vec<_>>(), [leaf.guid; 6]);
    // Two tries each: at once, two minutes later, and four minutes after that.
    assert_eq!(asked.iter().filter(|&&(_, guid, _)| guid == adapter.guid).count(), 6);
}

#[test]
fn answers_from_a_node_that_has_taken_the_lid_are_not_kept() {
    let (mut rig, _) = start(
        Registers::Suspects,
        r#"{ fault = "registers", node = "*", seconds = 0.2 }, { fault = "traps", on = false }"#,
    );
    rig.run(3);
    rig.collector.request(Request::Focus(rig.control.port_id("gpu03 mlx5_1/1").ok()));
    rig.collector.run_for(Duration::from_millis(300)).unwrap();
    for fault in crate::faults::rig::swap_lids(&rig.control, ["gpu03 mlx5_1/1", "gpu04 mlx5_1/1"]) {
        rig.control.inject(fault).unwrap();
    }
    let topology = rig.control.topology();
    let own_serial =
        format!("SIM{:09}", topology.port_index(rig.control.port_id("gpu03 mlx5_1/1").unwrap()).unwrap().0);
    let serials: BTreeSet<_> = (0..60)
        .filter_map(|_| {
            let snapshot = rig.run(1);
            Some(module(&rig, &snapshot, "gpu03 mlx5_1/1")?.serial.to_string())
        })
        .collect();
    assert_eq!(serials, BTreeSet::from([own_serial]));
}

#[test]
fn no_register_is_asked_for_during_a_sweep_and_a_pass_is_repeated_slowly() {
    let (mut rig, asked) = start(Registers::Everything, r#"{ fault = "registers", node = "*", seconds = 0.02 }"#);
    let snapshot = rig.run(20);
    assert_eq!(snapshot.physical.extent, Extent::Everything);
    let first_pass = std::mem::take(&mut *asked.lock().unwrap());
    let sweep = snapshot.sweep.unwrap().duration;
    for ended in snapshot.history.sweeps().map(|sweep| sweep.ended.moment) {
        assert!(!first_pass.iter().any(|&(at, ..)| at < ended && ended.since(at) < sweep / 2));
    }
    rig.run(280);
    assert_eq!(asked.lock().unwrap().len(), 0);
    rig.run(30);
    assert!((first_pass.len() / 2..first_pass.len()).contains(&asked.lock().unwrap().len()));
}

#[test]
fn a_document_gives_back_what_was_read() {
    let faults = r#"{ fault = "cooling", node = "leaf1", slow_fans = [2] }, { fault = "pull", port = "leaf2/3" },
        { fault = "registers", node = "leaf3", how = "refused" }"#;
    let text = |snapshot: &_| {
        let mut text = Vec::new();
        document::write(&mut text, snapshot, &[]).unwrap();
        String::from_utf8(text).unwrap()
    };
    let written = text(&start(Registers::Everything, faults).0.run(10));
    let nodes = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap()["nodes"].take();
    assert!(
        ["too_slow\":[2]", "last_down", "\"unsupported\":[\"temperature"].iter().all(|part| written.contains(part))
    );
    assert!(nodes(&text(&document::parse(&written).unwrap())) == nodes(&written));
}

#[test]
fn the_metrics_have_what_was_read_and_nothing_else() {
    let faults = r#"{ fault = "cooling", node = "leaf2", celsius = 61 }, { fault = "bit-errors", port = "leaf2/3", raw = 1e-4 },
        { fault = "last-down", port = "leaf2/3", reason = 23 }, { fault = "module", port = "leaf2/3", serial = 'A"1' },"#;
    let (mut rig, _) = start(Registers::Suspects, &format!("{BAD_LINK}{faults}"));
    let snapshot = rig.run(10);
    let leaf = format!(r#"guid="{}""#, rig.control.port_id("leaf2/3").unwrap().guid);
    let text: String = Exposition::new(snapshot.clone(), snapshot.taken.wall).collect();
    for sample in [
        format!("infiniband_switch_temperature_celsius{{{leaf}}} 61\n"),
        format!("infiniband_switch_uptime_seconds{{{leaf}}} 13824"),
        format!(r#"fabrictop_module_receive_power_dbm{{{leaf},port="3",lane="4"}} "#),
        format!(r#"fabrictop_port_bit_error_ratio{{{leaf},port="3",kind="symbol"}} 0e0"#),
        format!(r#"fabrictop_port_diagnosis_info{{{leaf},port="3",message="Bad signal integrity"}} 1"#),
        format!(r#"fabrictop_port_last_down_info{{{leaf},port="3",reason="unplugged"}} 1"#),
        format!(r#"fabrictop_port_fec_uncorrectable_blocks_total{{{leaf},port="3"}} "#),
        r#"serial="A\"1"} 1"#.into(),
    ] {
        assert!(text.contains(&sample), "{sample}");
    }
    assert_eq!(text.matches("\nfabrictop_module_info").count(), 2);
}
