//! Every screen of the demo, whole.

use insta::assert_snapshot;
use ratatui::{
    backend::{Backend, CrosstermBackend},
    style::{Color, Modifier},
};

use super::stage::{COLOUR, DEMO, PLAIN, SWEEPS, Stage};

const SCREENS: [(&str, &str); 13] = [
    ("overview", "1"),
    ("errors", "2"),
    ("traffic", "3"),
    ("events", "4"),
    ("nodes", "5"),
    ("grid_health", "5 v"),
    ("grid_traffic", "5 v v"),
    ("switch", "Enter u"),
    ("port", "Enter"),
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
    assert_snapshot!("port_counters", Stage::demo((80, 24)).press("2 Enter").text());
}

#[test]
fn the_demo_at_200_by_60() {
    for (name, keys) in SCREENS.iter().filter(|(name, _)| !["reset", "ticket", "trap", "grid_health"].contains(name)) {
        assert_snapshot!(format!("wide_{name}"), Stage::demo((200, 60)).press(keys).text());
    }
}

#[test]
fn the_first_screen_names_the_bad_cable() {
    let first = Stage::demo((80, 24)).line(">");
    assert!(["CRIT bad-link", "leaf12/10", "gpu0042 mlx5_3/1"].iter().all(|words| first.contains(words)), "{first}");
}

#[test]
fn the_grid_finds_the_one_slow_adapter_without_colour() {
    let mut stage = Stage::showing(DEMO.clone(), PLAIN);
    stage.press("5 v v").shows("1 slow").shows("gpu0117 mlx5_5/1 on");
    let block = stage.line("gpu0113").split('>').nth(1).unwrap()[..8].to_owned();
    assert_eq!(block.match_indices('S').collect::<Vec<_>>(), [(5, "S")]);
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
    assert!(selected.iter().all(|cell| cell.modifier.contains(Modifier::REVERSED)));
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
