//! A hostile name stays inert text in every output, wherever it comes from.

use std::{fs, path::Path, process::Command};

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::tempdir;

use super::fabrictop;
use crate::support::{Lab, Process, Wiring, eventually, run};

/// Sets the window's title, clears the screen, closes a quote, and reverses and breaks the line.
const HOSTILE: &str = "a\x1b]0;b\x07\u{9b}2J\"}\\\u{202e}\u{2066}\u{2028}\u{85}z";
const INERT: &str = "a?]0;b??2J\"}\\????z";

#[track_caller]
fn assert_inert(output: &str) {
    let is_live = |c: char| c != '\n' && (c.is_control() || ('\u{2028}'..='\u{2069}').contains(&c));
    assert!(!output.contains(is_live) && !output.lines().any(|line| line.starts_with("forged")), "{output:?}");
}

/// Both streams of a command that ends with `status`.
#[track_caller]
fn output(command: &mut Command, status: i32) -> String {
    let finished = run(command);
    assert_eq!(finished.status.code(), Some(status), "{finished:?}");
    let output = finished.stdout + &finished.stderr;
    assert_inert(&output);
    output
}

#[track_caller]
fn assert_shows(output: &str, text: &str) {
    assert!(output.contains(text), "no {text} in {output}");
}

fn wiring(name_of_leaf1: &str) -> String {
    Wiring::small().text().replace("leaf1", name_of_leaf1)
}

/// Runs every command on a fabric whose `leaf1` must be shown as `name`.
fn assert_every_output_is_inert(folder: &Path, name: &str, fabrictop: impl Fn(&str) -> Command) {
    let guid = format!("{:#018x}", Wiring::small().guid("leaf1"));
    let document = output(&mut fabrictop("snapshot"), 0);
    let parsed: Value = serde_json::from_str(&document).unwrap();
    let node = parsed["nodes"].as_array().unwrap().iter().find(|node| node["guid"] == guid).unwrap();
    assert_eq!(node["name"], name);

    // Against a baseline that was faster, its links are findings.
    fs::write(folder.join("faster.json"), document.replace("\"HDR\"", "\"NDR\"")).unwrap();
    assert_shows(&output(&mut fabrictop("check --baseline faster.json"), 1), name);
    assert_shows(&output(&mut fabrictop("errors --counters -r"), 0), &format!("\"{name}\"\n"));
    assert_shows(&output(&mut fabrictop(&format!("verify {guid} 99")), 2), &format!("{name} has no port 99"));
    assert_shows(&output(&mut fabrictop(&format!("reset {guid} 1 --yes")), 0), name);
    let logged = fs::read_to_string(folder.join(".local/state/fabrictop/resets.jsonl")).unwrap();
    assert_inert(&logged);
    assert_eq!(serde_json::from_str::<Value>(&logged).unwrap()["node"], name);

    let quoted = json!(name).to_string();
    let escaped = &quoted[1..quoted.len() - 1];
    for (watch, shown) in [("watch", name), ("watch --json --record past.db", escaped)] {
        let mut process = Process::start(&mut fabrictop(&format!("{watch} --baseline faster.json")));
        process.wait_for(shown);
        process.signal(Signal::SIGTERM);
        let events = process.wait().success();
        assert_inert(&events);
        let is_event = |line: &str| line.starts_with("20") || serde_json::from_str::<Value>(line).is_ok();
        assert!(events.lines().all(is_event), "{events}");
    }
    assert_shows(&output(&mut super::fabrictop(folder, "replay --json past.db"), 0), &quoted);

    // A label is escaped as a JSON string is.
    let page = scrape(&mut fabrictop("serve --listen 127.0.0.1:0 --baseline faster.json"), "fabrictop_finding_info");
    assert_inert(&page);
    assert_shows(&page, &format!("switch={quoted}}} 1\n"));
    let sample = regex::Regex::new(r#"^\w+(\{(\w+="([^"\\]|\\["\\n])*",?)+\})? \S+$"#).unwrap();
    page.lines().for_each(|line| assert!(line.starts_with("# ") || sample.is_match(line), "{line}"));
}

fn scrape(serve: &mut Command, until: &str) -> String {
    let process = Process::start(serve);
    let address = eventually(|| Some(process.stderr().split_once("http://")?.1.split_once('/')?.0.to_owned())).unwrap();
    let page = eventually(|| {
        let mut stream = std::net::TcpStream::connect(&address).unwrap();
        std::io::Write::write_all(&mut stream, b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        let answer = std::io::read_to_string(stream).unwrap();
        Some(answer.split_once("\r\n\r\n")?.1.to_owned()).filter(|page| page.contains(until))
    });
    page.unwrap()
}

/// The flag that hurries the commands which sweep more than once.
fn pace(command: &str) -> &'static str {
    let sweeps_again = ["check", "snapshot", "watch", "serve", "verify", "path", "--"];
    if command.is_empty() || sweeps_again.iter().any(|name| command.starts_with(name)) {
        " --interval 50ms"
    } else {
        ""
    }
}

#[test]
fn a_name_from_a_topology_file_or_the_name_map() {
    let map = format!("{:#x} \"{}\"", Wiring::small().guid("leaf1"), HOSTILE.replace('"', ""));
    for (description, map, name) in [(HOSTILE, "", INERT), ("leaf1", &map, &INERT.replace('"', ""))] {
        let folder = tempdir().unwrap();
        fs::write(folder.path().join("fabric.topo"), wiring(description)).unwrap();
        fs::write(folder.path().join("names"), map).unwrap();
        assert_every_output_is_inert(folder.path(), name, |command| {
            fabrictop(
                folder.path(),
                &format!("{command} --simulate fabric.topo --node-name-map names{}", pace(command)),
            )
        });
    }
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_description_from_the_fabric() {
    // ibsim's own file can carry neither a quote nor a line feed in a name.
    let mut lab = Lab::from_text(&wiring(&(HOSTILE.replace('"', "") + "\rforged")));
    lab.start_sm();
    assert_every_output_is_inert(lab.folder(), &(INERT.replace('"', "") + "?forged"), |command| {
        let mut fabrictop = lab.fabrictop();
        fabrictop.args(command.split(' ')).args(pace(command).split_whitespace());
        fabrictop
    });
}

#[test]
fn text_from_a_document_the_mutes_and_the_users_name() {
    let folder = tempdir().unwrap();
    let fabrictop = |command: &str| fabrictop(folder.path(), &format!("{command}{}", pace(command)));
    let (hostile, inert) = (format!("{HOSTILE}\nforged"), format!("{INERT}?forged"));
    fs::write(folder.path().join("now"), Wiring::small().text()).unwrap();
    fs::write(folder.path().join("earlier"), Wiring::small().host("node6", ("leaf1", 4)).text()).unwrap();
    let document = output(&mut fabrictop("snapshot --simulate earlier"), 0);
    let document = document.replace("\"node6 mlx5_0\"", &json!(hostile).to_string());
    fs::write(folder.path().join("old.json"), document).unwrap();
    assert_shows(&output(&mut fabrictop("replay --json old.json"), 0), &json!(inert).to_string());
    let report = output(&mut fabrictop("check --simulate now --baseline old.json"), 1);
    assert_shows(&report, &inert);

    let id = report.lines().find_map(|line| line.strip_prefix("    Id: ")).unwrap();
    let text = toml::Value::from(hostile.as_str());
    let mute =
        format!("format = 1\n[[mute]]\nid = '{id}'\nreason = {text}\nuser = {text}\nsince = '2026-01-01T00:00Z'");
    fs::write(folder.path().join("mutes"), mute).unwrap();
    let report = output(&mut fabrictop("check --simulate now --baseline old.json --mutes mutes"), 0);
    assert_shows(&report, &format!("By {inert} for good: {inert}\n"));

    output(fabrictop("reset --simulate fat-tree:8 leaf001 1 --yes").env("SUDO_USER", &hostile), 0);
    let logged = fs::read_to_string(folder.path().join(".local/state/fabrictop/resets.jsonl")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&logged).unwrap()["user"], inert);
}

#[test]
fn a_name_from_the_sm_log() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("log"), "").unwrap();
    let mut watch = Process::start(&mut fabrictop(folder.path(), "watch --simulate fat-tree:8 --sm-log log"));
    watch.wait_for("ready");
    let line = format!("ERR 5431: SymbolErrorCounter : 7 : node \"{HOSTILE}\" (NodeGUID: 0x77) : port 3\n");
    fs::write(folder.path().join("log"), line).unwrap();
    // The two line separators are white space there.
    assert_inert(&watch.wait_for(&INERT.replace("??z", "  z")));
}

#[test]
fn a_message_about_a_bad_file_quotes_neither_its_text_nor_its_name_live() {
    let folder = tempdir().unwrap();
    let (path, string) = (format!("{HOSTILE}\nforged"), json!(format!("{HOSTILE}\nforged")));
    let bare = HOSTILE.replace('"', "");
    for (reader, text) in [
        ("check --demo --node-name-map", HOSTILE.to_owned()),
        ("check --demo --config", format!("{string} = 1")),
        ("check --demo --config", format!("host_pattern = {string}")),
        ("check --demo --mutes", format!("{string} = 1")),
        ("errors --demo --threshold-file", format!("PortRcvErrors={HOSTILE}")),
        ("errors --demo --threshold-file", format!("{HOSTILE}=1")),
        ("check --simulate", format!("Ca 1 \"H-0000000000000001\"\n[1] \"{bare}\"[1]")),
        ("replay --json", format!(r#"{{"format": 1, "nodes": [{{"kind": {string}}}]}}"#)),
        ("acks", HOSTILE.to_owned()),
        ("watch --demo --record", HOSTILE.to_owned()),
    ] {
        fs::write(folder.path().join(&path), text).unwrap();
        let message = output(fabrictop(folder.path(), reader).arg(&path), 2);
        assert!(
            message.starts_with(&format!("fabrictop: {INERT}?forged: ")) && message.lines().count() == 1,
            "{message}"
        );
    }
    fs::write(folder.path().join(&path), "unknown=1").unwrap();
    output(fabrictop(folder.path(), "errors --simulate fat-tree:8 -z").arg(&path), 0);
}

#[test]
fn a_complaint_about_an_argument_does_not_quote_it_live() {
    let folder = tempdir().unwrap();
    for (before, start) in [("--demo", ""), ("check --demo", "--"), ("check --interval", ""), ("errors --demo -G", "")]
    {
        let complaint = output(fabrictop(folder.path(), before).arg(format!("{start}{HOSTILE}\nforged")), 2);
        assert_shows(&complaint, &format!("{INERT}?forged"));
    }
}
