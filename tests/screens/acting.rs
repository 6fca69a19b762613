//! Keys that reach the fabric or the clipboard.

use std::time::Duration;

use fabrictop::{
    health::Snapshot,
    sim::Copies,
    ui::Effect,
    wire::Counter,
    workers::{Request, ResetOrder},
};

use super::{
    lists::{OLD, RISING},
    stage::{COLOUR, Stage},
};

fn reset_of(stage: &Stage, ports: &[&str], traffic: bool) -> Request {
    Request::Reset(ResetOrder {
        ports: ports.iter().map(|port| stage.control().port_id(port).unwrap()).collect(),
        traffic,
    })
}

#[test]
fn name_and_port_lead_to_the_reset_of_that_port_from_every_pane_with_or_without_errors() {
    let mut stage =
        Stage::small(&["fault='rate', port='host0003 mlx5_0/1', counter='SymbolErrorCounter', per_second=50"]);
    for port in ["leaf001/2", "leaf001/3"] {
        for pane in ["1", "2", "3", "4", "5", "5 v"] {
            stage.effects.clear();
            stage.press(&format!("{pane} /{port} Enter Enter X y"));
            assert_eq!(stage.requests(), [reset_of(&stage, &[port], false)], "{port} from {pane}");
        }
    }
}

#[test]
fn a_reset_clears_its_port_and_reports_the_outcome() {
    let mut stage = Stage::small(&[OLD]);
    stage
        .press("2 X a o")
        .shows("leaf001/5 (panel 1/3/1), GUID 0x")
        .shows("host0005 mlx5_0, GUID 0x")
        .press("y")
        .after(&[], 2);
    assert_eq!(stage.requests(), [reset_of(&stage, &["leaf001/5", "host0005 mlx5_0/1"], true)]);
    let port = stage.control().port_id("leaf001/5").unwrap();
    assert_eq!(stage.control().counter(port, Counter::PortRcvErrors, Copies::Both), Some(0));
    stage.shows("Reset the error").lacks("9000");
}

#[test]
fn a_second_reply_does_not_hide_the_first() {
    let mut stage = Stage::small(&[]);
    stage.press("w").app.reply(fabrictop::workers::Reply::new(Ok("Muted for good".into())));
    stage.after(&[], 1).shows("Muted for good. Not saved");
}

#[test]
fn only_a_typed_y_confirms_and_the_target_is_the_one_that_was_named() {
    let mut stage = Stage::small(&[OLD]);
    stage.press("2 X Enter Esc y X Esc y X Y Space");
    stage.app.paste("y");
    stage.press("Esc y").lacks("Reset counters?").press("X");
    assert_eq!(stage.requests(), []);
    stage.after(&[RISING], 6).press("y");
    assert_eq!(stage.requests(), [reset_of(&stage, &["leaf001/5"], false)]);
}

#[test]
fn read_only_refuses_a_reset_and_drops_its_hint() {
    let mut snapshot = Snapshot::clone(&Stage::small(&[OLD]).snapshot());
    snapshot.origin.read_only = true;
    let mut stage = Stage::showing(snapshot, COLOUR);
    stage.press("2").shows("read-only").lacks("X reset").press("X").shows("Reset is refused").press("y");
    assert_eq!(stage.requests(), []);
}

#[test]
fn the_open_port_is_in_focus_and_its_details_are_read() {
    let mut stage = Stage::small(&[]);
    stage.size = (120, 80);
    stage.press("2 /leaf001/2 Enter Enter a").after(&[], 4).shows("PortLoopingErrors 0 0").press("o Esc");
    let focus =
        |port: Option<&str>| Effect::Request(Request::Focus(port.map(|port| stage.control().port_id(port).unwrap())));
    assert_eq!(stage.effects, [Some("leaf001/2"), Some("host0002 mlx5_0/1"), None].map(focus));
}

#[test]
fn a_finding_is_muted_with_a_reason_counted_and_unmuted() {
    let mut stage = Stage::small(&[RISING]);
    stage
        .press("m Enter")
        .shows("Give a reason")
        .press("Tab")
        .shows("for good")
        .press("quad Space 12 Enter")
        .after(&[], 3);
    let id = stage.snapshot().findings[0].id.clone();
    assert_eq!(stage.requests(), [Request::Mute { id, reason: "quad 12".into(), lasting: None }]);
    stage.press("5 v").shows("muted bad-link").press("1");
    stage.shows("1 muted").shows(">mute bad-link").press("m").after(&[], 3).lacks("1 muted").shows("CRIT bad-link");
}

#[test]
fn a_link_is_verified_from_its_detail() {
    let mut stage = Stage::small(&[]);
    stage.press("/leaf001/2 Enter Enter G V soon Enter").shows("Give a time").press("Ctrl-U 1M Enter").after(&[], 30);
    assert_eq!(
        stage.requests(),
        [Request::Verify(Some((stage.control().port_id("leaf001/2").unwrap(), Duration::from_mins(1))))]
    );
    stage.shows("verifying").shows("of 1m").after(&[], 40).shows("verify: PASS");
    stage.press(&format!("V {} Enter", u64::MAX)).shows("Give a time");
    stage.press("Ctrl-U 9y Enter").after(&[], 5).shows("verifying 0%");
}

#[test]
fn a_ticket_has_both_ends_the_commands_and_the_other_link_of_the_module() {
    let mut stage = Stage::small(&[RISING]);
    stage.press("t").shows("Ticket");
    let Effect::Copy(ticket) = &stage.effects[0] else { panic!("{:?}", stage.effects) };
    for words in [
        "End A: leaf001/3 (panel 1/2/1), GUID 0x",
        "End B: host0003 mlx5_0, GUID 0x",
        "Seen from 2026-03-02 02:40:0",
        "Action: ",
        "  Module: SIMULATED OSFP-2xSR4, serial SIM",
        ",sim0,1 -p 2/1 -m -c",
        "mlxlink -d mlx5_0 -p 1 -m -c   # on host0003",
        "also drops the healthy link leaf001/4 (panel 1/2/2) ↔ host0004 mlx5_0",
    ] {
        assert!(ticket.contains(words), "{words:?} is not in\n{ticket}");
    }
}

#[test]
fn what_is_copied_is_also_shown() {
    let mut stage = Stage::small(&[OLD]);
    let words = format!("leaf001/5 {}", stage.control().port_id("leaf001/5").unwrap().guid);
    stage.press("2 c").shows(&words);
    assert_eq!(stage.effects, [Effect::Copy(words)]);
}

#[test]
fn a_repair_is_asked_about_and_ends_the_finding() {
    let mut stage = Stage::small(&[]);
    stage.after(&["fault='add', port='leaf001/3', counter='SymbolErrorCounter', amount=5000"], 6).shows(" bad-link ");
    stage.press("R").shows("Repaired leaf001/3?").press("no Enter").shows("Esc cancels").press("Esc");
    assert_eq!(stage.requests(), []);
    stage.press("R Enter").after(&[], 6).lacks("CRIT bad-link").lacks("WARN bad-link");
    assert_eq!(stage.requests(), [Request::Repaired(stage.control().port_id("leaf001/3").unwrap())]);
}
