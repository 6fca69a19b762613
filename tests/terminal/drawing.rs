//! What is sent to the terminal: at any size, for any name, and how much of it.

use std::{fs, io::Write};

use regex::Regex;
use tempfile::NamedTempFile;

use super::{READY, SMALL, dashboard, shell};
use crate::support::{Pty, fabrictop, run, wait_until};

/// Only a change of size brings it.
const CLEAR: &str = "\x1b[2J";

fn text_written(pty: &Pty) -> String {
    String::from_utf8_lossy(&pty.written()).into_owned()
}

#[test]
fn a_size_of_0_by_0_falls_back_on_the_variables_and_then_on_80_by_24() {
    for (variables, rows) in [("", 24), ("LINES=18 COLUMNS=70", 18)] {
        let home = tempfile::tempdir().unwrap();
        let pty = shell(home.path(), &["-c", &format!("stty rows 0 cols 0; exec env {variables} $RUN")]);
        let screen = pty.wait_until("the hints", |screen| screen.contains(READY) && screen.contains("q quit"));
        assert_eq!(screen.lines().position(|line| line.contains("q quit")), Some(rows - 1));
    }
}

#[test]
fn every_size_from_0_by_0_up_is_drawn_within_its_bounds() {
    let mut command = fabrictop();
    let mut pty = dashboard(command.env("COLUMNS", "33").env("LINES", "17"));
    pty.resize(200, 60);
    pty.wait_until("the hints on the last row", |screen| {
        screen.lines().nth(59).is_some_and(|line| line.contains("q quit"))
    });
    let small = (0..10).flat_map(|columns| (0..10).map(move |rows| (columns, rows)));
    let sizes: Vec<(u16, u16)> = small.chain((10..200).map(|columns| (columns, columns % 60))).collect();
    let start = pty.written().len();
    let frames = |pty: &Pty| String::from_utf8_lossy(&pty.written()[start..]).into_owned();
    for (at, (&(columns, rows), pane)) in
        sizes.iter().zip(["1", "2", "3", "4", "5", "6", "?"].iter().cycle()).enumerate()
    {
        pty.report_size(columns, rows);
        pty.keys(pane);
        wait_until("a frame of the new size", || frames(&pty).matches(CLEAR).count() > at);
    }
    pty.keys("q");
    assert!(pty.wait().success());
    for (frame, &(columns, rows)) in frames(&pty).split(CLEAR).skip(1).zip(&sizes) {
        let (columns, rows) = (if columns == 0 { 33 } else { columns }, if rows == 0 { 17 } else { rows });
        let mut larger = vt100::Parser::new(64.try_into().unwrap(), 220.try_into().unwrap(), 0);
        larger.process(frame.split("\x1b[?1049l").next().unwrap().as_bytes());
        let lines: Vec<String> = larger.screen().rows(0, 220).collect();
        let fits = |(row, line): (u16, &String)| line.chars().count() <= if row < rows { columns.into() } else { 0 };
        assert!((0..).zip(&lines).all(fits), "{columns}x{rows}:\n{}", lines.join("\n"));
        assert!(
            columns < 20 || lines[usize::from(rows) - 1].contains("q quit") || rows < 5,
            "{columns}x{rows}:\n{}",
            lines.join("\n")
        );
    }
}

#[test]
fn a_key_that_comes_with_a_resize_is_not_held_back() {
    let mut pty = dashboard(&mut fabrictop());
    for (round, (key, tab)) in (0..400).zip([("2", "[2 Errors]"), ("1", "[1 Overview]")].iter().cycle()) {
        pty.report_size(79 + round % 2, 24);
        pty.keys(key);
        pty.wait_for(tab);
    }
}

#[test]
fn a_hostile_name_is_sent_as_plain_text_by_every_pane() {
    const HOSTILE: &str = "ev\x1b]0;x\x07\x1b[2J\u{9b}1m\r\n\"'\u{202e}il";
    let folder = tempfile::tempdir().unwrap();
    let document = run(fabrictop().arg("snapshot").args(SMALL)).success();
    let quoted = serde_json::to_string(HOSTILE).unwrap();
    fs::write(folder.path().join("hostile.json"), document.replace("leaf001", &quoted[1..quoted.len() - 1])).unwrap();
    let mut pty = Pty::start(fabrictop().arg("replay").arg(folder.path().join("hostile.json")), 200, 50);
    pty.wait_for("[1 Overview]");
    let stops = [
        ("1", "Busiest"),
        ("2a", "all listed"),
        ("3", "Trend"),
        ("5", "by health"),
        ("c", "Copied"),
        ("\r", "· empty"),
        ("\r", "all counters"),
        ("t", "Ticket"),
        ("5v", "adapters"),
    ];
    for (keys, words) in stops {
        pty.keys(keys);
        pty.wait_until(words, |screen| screen.contains(words) && screen.contains("ev?]0;x??[2J?1m??\"'?il"));
    }
    // Until it has ended, what has been read may stop inside one of our own sequences.
    pty.keys("q");
    assert!(pty.wait().success());
    let written = text_written(&pty);
    let ours = Regex::new(r"\x1b\[[0-9;]*[Hm]|\x1b\[\?[0-9]+[hl]|\x1b\]52;c;[A-Za-z0-9+/=]*\x1b\\").unwrap();
    let rest = ours.replace_all(&written, "").replacen(CLEAR, "", 1);
    assert!(!rest.contains(|c: char| c.is_control() || c == '\u{202e}'), "{rest:?}");
}

#[test]
fn no_color_and_a_locale_without_utf_8_send_plain_ascii() {
    let pty = dashboard(fabrictop().env("NO_COLOR", "1").env("LC_ALL", "C"));
    let written = String::from_utf8(pty.written()).unwrap();
    assert!(written.is_ascii() && !written.contains("38;5") && written.contains("\x1b[7m"));
}

/// `ui::terminal::pace` has the tests of how many bytes a storm may take, and the benchmark counts them.
#[test]
fn a_paused_screen_is_sent_no_event_until_it_resumes() {
    let mut log = NamedTempFile::new().unwrap();
    let mut pty = dashboard(fabrictop().arg("--sm-log").arg(log.path()));
    pty.keys("4 ");
    pty.wait_for("PAUSED");
    let notice = "Generic Notice type:1 num:131 () Producer:2 (Switch) from LID:1 Port 3";
    writeln!(log, "Jun 11 03:20:41 004512 [7F3C1A00] 0x01 -> log_trap_info: Received {notice}").unwrap();
    // A second dashboard, started later, shows that the first has had its chance.
    let mut running = dashboard(fabrictop().arg("--sm-log").arg(log.path()));
    running.keys("4");
    writeln!(log, "Jun 11 03:20:42 004512 [7F3C1A00] 0x01 -> log_trap_info: Received {notice}").unwrap();
    running.wait_for("watchdog");
    assert!(!text_written(&pty).contains("watchdog"));
    pty.keys(" ");
    pty.wait_for("watchdog");
}
