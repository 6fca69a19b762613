//! Every screen of the demo, whole.

use std::sync::Arc;

use fabrictop::{
    fabric::{Observation, hosts::Hosts},
    health::Snapshot,
};
use insta::assert_snapshot;
use ratatui::{
    backend::{Backend, CrosstermBackend},
    style::{Color, Modifier},
};

use super::{
    lists::RISING,
    stage::{COLOUR, DEMO, PLAIN, SWEEPS, Stage},
};

const SCREENS: [(&str, &str); 21] = [
    ("overview", "1"),
    ("errors", "2"),
    ("traffic", "3"),
    ("events", "4"),
    ("cause", "4 /gpu0188 Enter Enter"),
    ("map", "5"),
    ("grid_health", "5 v"),
    ("grid_traffic", "5 v v"),
    ("map_traffic", "5 v v v"),
    ("nodes", "5 v v v v"),
    ("switch", "5 Enter"),
    ("switch_traffic", "5 Enter v"),
    ("host", "5 v Enter"),
    ("cables", "7"),
    ("path", "P gpu0003 Space gpu0042 Enter"),
    ("port", "Enter"),
    ("port_counters", "Enter a"),
    ("trap", "4 /external Enter Enter"),
    ("reset", "X o"),
    ("ticket", "t"),
    ("help", "?"),
];

#[test]
fn the_demo_at_80_by_24() {
    for (name, keys) in SCREENS {
        assert_snapshot!(name, Stage::demo((80, 24)).press(keys).text());
    }
}

#[test]
fn the_demo_at_200_by_50() {
    let differs_when_wide =
        ["overview", "errors", "traffic", "events", "map", "nodes", "switch", "host", "port", "path", "help"];
    for (name, keys) in SCREENS.into_iter().filter(|(name, _)| differs_when_wide.contains(name)) {
        assert_snapshot!(format!("wide_{name}"), Stage::demo((200, 50)).press(keys).text());
    }
}

#[test]
fn the_pictures_in_ascii() {
    for (name, keys) in SCREENS.into_iter().filter(|(name, _)| ["overview", "map", "switch"].contains(name)) {
        assert_snapshot!(format!("ascii_{name}"), Stage::showing(DEMO.clone(), PLAIN).press(keys).text());
    }
}

#[test]
fn the_first_screen_has_the_verdict_and_names_the_bad_cable() {
    let mut stage = Stage::demo((80, 24));
    assert!(stage.text().starts_with(" 2 CRITICAL "));
    stage.shows(">CRIT bad-link leaf12/10 ↔ gpu0042 mlx5_3").shows("leaf12, panel 1/5/2");
    stage.shows("`ibportstate -C sim0 -P 1 -G 0x0002c90300100e00 10 enable`").press("j j").shows(" TB/s ─");
}

#[test]
fn enter_goes_from_the_map_to_the_switch_to_the_port_and_esc_back() {
    let mut stage = Stage::demo((80, 24));
    stage.press("5").shows("[X]leaf12").press("l").shows("[●]leaf13").press("h Enter").shows("Quantum-2 leaf");
    stage.shows("> 10 1/5/2").press("k l").shows("> 11 1/6/1").press("Enter").shows("leaf12/11 ↔ gpu0043 mlx5_3");
    stage.press("Esc").shows("> 11 1/6/1").press("Esc").shows("[X]leaf12");
}

#[test]
fn a_selected_row_keeps_its_severity_and_its_bar() {
    let selected = |keys| {
        let buffer = Stage::demo((80, 24)).press(keys).buffer();
        buffer.content.chunks(80).find(|row| row[0].symbol() == ">").unwrap().to_vec()
    };
    let [critical, warning] = ["1", "1 j j"].map(|keys| selected(keys)[1].fg);
    assert!(critical != warning && critical != Color::Reset && warning != Color::Reset);
    let bar = selected("3").into_iter().find(|cell| cell.symbol() == "■").unwrap();
    assert!(!bar.modifier.contains(Modifier::REVERSED));
}

#[test]
fn the_grid_finds_the_one_slow_adapter_without_colour() {
    let mut stage = Stage::showing(DEMO.clone(), PLAIN);
    stage.press("5 v v").shows("1 slow").shows("gpu0117 mlx5_5 <-> leaf30/21");
    let block = stage.line("gpu0113").split('>').nth(1).unwrap()[..8].to_owned();
    assert_eq!(block.match_indices('S').collect::<Vec<_>>(), [(5, "S")]);
}

#[test]
fn an_adapter_that_a_host_lacks_is_a_mark_in_its_usual_place() {
    let mut topology = DEMO.topology.clone();
    topology.retain(|_, node| node.name.as_str() != "gpu0002 mlx5_6");
    let hosts = Arc::new(Hosts::new(&topology, DEMO.hosts.rule()));
    let mut stage = Stage::showing(Snapshot::from(Observation { topology, hosts, ..Observation::default() }), COLOUR);
    stage.press("5 v /gpu000 Enter").shows("1 missing").shows(">??????○?").shows("gpu0002 lacks mlx5_6");
    stage.press("Enter").shows("7 of 8 ports up").shows("○ mlx5_6 missing");
}

#[test]
fn long_names_lose_what_they_share_before_anything_else() {
    let mut snapshot = Snapshot::clone(&Stage::small(&[RISING]).snapshot());
    for (index, node) in snapshot.topology.clone().nodes() {
        snapshot.topology[index].name = format!("cluster-west-pod7-{}", node.name).into();
    }
    Stage::showing(snapshot, COLOUR).shows("…leaf001/3 …host0003 mlx5_0 50.0/s");
}

#[test]
fn the_plain_theme_has_no_colour_and_only_ascii_and_still_marks_the_selection() {
    for (name, keys) in SCREENS {
        let buffer = Stage::showing(DEMO.clone(), PLAIN).press(keys).buffer();
        let plain = |cell: &ratatui::buffer::Cell| {
            cell.symbol().is_ascii() && cell.fg == Color::Reset && cell.bg == Color::Reset
        };
        assert!(buffer.content.iter().all(plain), "{name}");
    }
    let buffer = Stage::showing(DEMO.clone(), PLAIN).press("2").buffer();
    let selected = buffer.content.chunks(80).find(|row| row[0].symbol() == ">").unwrap();
    assert!(selected[..40].iter().all(|cell| cell.modifier.contains(Modifier::REVERSED)));
}

#[test]
fn a_sweep_changes_less_than_4_kb_of_any_screen_at_80_by_24() {
    for (name, keys) in SCREENS {
        let mut stage = Stage::showing(SWEEPS[0].clone(), COLOUR);
        stage.press(keys);
        for sweep in &SWEEPS[1..] {
            let (before, mut bytes) = (stage.buffer(), Vec::new());
            stage.show(sweep.clone());
            CrosstermBackend::new(&mut bytes).draw(before.diff_iter(&stage.buffer())).unwrap();
            println!("{name}: {} bytes", bytes.len());
            assert!(bytes.len() < 4000, "{name}: {} bytes", bytes.len());
        }
    }
}
