//! A link's history and maintenance windows, on the screen.

use super::stage::Stage;

#[test]
fn a_repeat_offender_heads_earlier_and_its_page_and_ticket_tell_its_history() {
    let mut stage = Stage::small(&[]);
    for port in ["leaf001/3", "leaf001/3", "leaf001/7"] {
        stage.after(&[&format!("fault='pull', port='{port}', seconds=5")], 20);
    }
    let text = stage.text();
    let first = text.lines().skip_while(|line| !line.contains("Earlier ─")).nth(1).unwrap();
    assert!(first.contains("2 times in 7 days     leaf001/3 ↔ host0003 mlx5_0: last link-down at 02:40"), "{text}");
    stage.press("Enter").shows("History: 2 episodes").shows(": link-down for ");
    stage.press("R Enter").after(&[], 3).shows("1 repair, which has held").press("t").shows("History: 2 episodes");
    stage.press("1").lacks("times in 7 days");
}

#[test]
fn a_window_is_opened_for_the_scope_and_ended_and_the_first_line_tells_of_it() {
    let mut stage = Stage::small(&[]);
    stage.press("M").shows("press n").press("n host[0003-0004],nobody Enter M 2h Enter").after(&[], 1);
    stage.shows("No window was opened: no host or switch is named nobody");
    stage.press("n host[0003-0004] Enter M 2 Enter").shows("Begin with a time").press("h Space BIOS Enter");
    stage.after(&["fault='kill', node='host0003'"], 6).press("n Enter");
    assert!(stage.line("maintenance until 04:40").starts_with("NOTHING NEW"));
    stage.shows("mute link-down").shows(": BIOS").press("m").shows("A maintenance window mutes this");
    stage.press("n host[0001-0009] Enter M").shows("Enter ends the maintenance").press("Enter").after(&[], 4);
    stage.shows("1 WARNING").lacks("maintenance until");
}
