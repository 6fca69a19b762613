//! The parts of docs/ and assets/ that are made from the product.

use std::{env, fs, path::Path};

use fabrictop::{
    ui::keys::SECTIONS,
    wire::{CounterSet, counter::Group},
};
use ratatui::{
    buffer::{Buffer, Cell},
    style::{Color, Modifier},
};

use super::stage::Stage;

/// The file must end in `made`, after `marker` if there is one.
#[track_caller]
fn keep_in_step(path: &str, marker: &str, made: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    let kept = fs::read_to_string(&path).unwrap_or_default();
    let wanted = [kept.split_once(marker).unwrap().0, marker, made].concat();
    if env::var("INSTA_UPDATE").is_ok_and(|update| update == "always") {
        fs::write(&path, &wanted).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap() == wanted,
        "{} is out of date; INSTA_UPDATE=always rewrites it",
        path.display()
    );
}

#[test]
fn the_page_of_keys_has_the_table_of_keys() {
    let mut made = String::new();
    for section in SECTIONS {
        made += &format!("\n### {}\n\n| key | does |\n|---|---|\n", section.title);
        made.extend(
            section
                .bindings
                .iter()
                .map(|binding| format!("| `{}` | {} |\n", binding.keys.replace(' ', "` `"), binding.help)),
        );
    }
    keep_in_step("docs/keys.md", "## Every key\n", &made);
}

#[test]
fn the_page_of_counters_has_the_table_of_counters() {
    let groups = [
        (Group::Error, "Errors"),
        (Group::Pressure, "Pressure"),
        (Group::ReceiveDetail, "PortRcvErrorDetails"),
        (Group::DiscardDetail, "PortXmitDiscardDetails"),
        (Group::Fec, "FEC"),
        (Group::Traffic, "Traffic"),
    ];
    assert_eq!(
        groups.iter().fold(CounterSet::EMPTY, |all, (group, _)| all | CounterSet::group(*group)),
        CounterSet::ALL
    );
    let mut made = String::new();
    for (group, title) in groups {
        made += &format!("\n### {title}\n\n| counter | column | classic bits | counts |\n|---|---|---|---|\n");
        for counter in CounterSet::group(group).iter() {
            let bits = counter.narrow_max().map_or("none".to_owned(), |max| max.count_ones().to_string());
            made += &format!("| {counter} | {} | {bits} | {} |\n", counter.title(), counter.meaning());
        }
    }
    keep_in_step("docs/counters.md", "## Every counter\n", &made);
}

#[test]
fn the_pictures_are_the_demo_s_screens() {
    for (name, keys, size) in [
        ("screenshot", "1", (110, 34)),
        ("traffic", "3", (100, 16)),
        ("jobs", "3 v v", (100, 13)),
        ("events", "4", (100, 24)),
        ("cables", "7", (100, 16)),
        ("path", "P gpu0003 Space gpu0042 Enter", (100, 30)),
        ("ticket", "t", (100, 30)),
        ("map", "5", (80, 24)),
        ("switch", "5 Enter", (80, 24)),
        ("host", "5 v Enter", (80, 24)),
        ("port", "Enter", (80, 24)),
    ] {
        keep_in_step(&format!("assets/{name}.svg"), "", &picture(&Stage::demo(size).press(keys).buffer()));
    }
}

/// Beyond the first 16, xterm's colours are a cube with six steps of red, green and blue.
fn ink(cell: &Cell) -> String {
    const STEPS: [u8; 6] = [0, 95, 135, 175, 215, 255];
    match cell.fg {
        Color::Indexed(index) => {
            let [red, green, blue] = [36, 6, 1].map(|weight| STEPS[usize::from((index - 16) / weight % 6)]);
            format!("#{red:02x}{green:02x}{blue:02x}")
        }
        _ if cell.modifier.contains(Modifier::DIM) => "#7c8492".to_owned(),
        _ => "#d8dee9".to_owned(),
    }
}

/// How much of its cell a block of a graph fills.
fn eighths(cell: &Cell) -> Option<usize> {
    "▁▂▃▄▅▆▇█".chars().position(|block| cell.symbol().starts_with(block)).map(|place| place + 1)
}

fn picture(screen: &Buffer) -> String {
    const CELL: (usize, usize) = (9, 19);
    const MARGIN: usize = 12;
    const BACKGROUND: &str = "#14171c";
    let columns = usize::from(screen.area.width);
    let (width, height) = (columns * CELL.0 + 2 * MARGIN, usize::from(screen.area.height) * CELL.1 + 2 * MARGIN);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' width='{width}' height='{height}' \
         font-family='DejaVu Sans Mono,Menlo,Consolas,monospace' font-size='15' shape-rendering='crispEdges'>\n\
         <rect width='{width}' height='{height}' rx='8' fill='{BACKGROUND}'/>\n"
    );
    for (row, cells) in screen.content.chunks(columns).enumerate() {
        let mut x = MARGIN;
        let y = MARGIN + row * CELL.1;
        let alike = |a: &Cell, b: &Cell| {
            a.style() == b.style() && (a.symbol() == " ") == (b.symbol() == " ") && eighths(a) == eighths(b)
        };
        for run in cells.chunk_by(alike) {
            let length = run.len() * CELL.0;
            let mut ink = ink(&run[0]);
            let is_reversed = run[0].modifier.contains(Modifier::REVERSED);
            // Blocks are drawn, since a font's leave gaps between the rows of a graph.
            if let Some(eighths) = if is_reversed { Some(8) } else { eighths(&run[0]) } {
                let tall = CELL.1 * eighths / 8;
                let top = y + CELL.1 - tall;
                svg += &format!("<rect x='{x}' y='{top}' width='{length}' height='{tall}' fill='{ink}'/>");
                ink = BACKGROUND.to_owned();
            }
            let words = run.iter().map(Cell::symbol).collect::<String>().replace('&', "&amp;").replace('<', "&lt;");
            let weight = if run[0].modifier.contains(Modifier::BOLD) { " font-weight='bold'" } else { "" };
            if !words.trim().is_empty() && (is_reversed || eighths(&run[0]).is_none()) {
                svg +=
                    &format!("<text x='{x}' y='{}' textLength='{length}' fill='{ink}'{weight}>{words}</text>", y + 14);
            }
            x += length;
        }
        svg += "\n";
    }
    svg + "</svg>\n"
}
