//! Order, selection, filters and what cells say.

use fabrictop::workers::Request;

use super::stage::Stage;

pub const RISING: &str = "fault='rate', port='leaf001/3', counter='SymbolErrorCounter', per_second=50";
pub const OLD: &str = "fault='set', port='leaf001/5', counter='PortRcvErrors', value=9000";

#[test]
fn what_is_rising_comes_before_a_larger_old_total_and_each_view_has_its_number() {
    let mut stage = Stage::small(&[RISING, OLD]);
    stage.after(&[], 10).press("2").shows(">leaf001/3 host0003 mlx5_0 50.0/s Symbol");
    stage.shows("leaf001/5 host0005 mlx5_0 · RcvErr 9,000");
    stage.press("v").shows("increase since start").shows("50.0/s Symbol +").lacks("leaf001/5");
    stage.press("v").shows("50.0/s Symbol 50.0");
    stage.press("v > >").shows("RcvErr▾").shows(">leaf001/5").press("r").shows(">leaf001/3");
}

#[test]
fn the_errors_are_in_the_order_of_their_rates_and_keep_their_columns() {
    let slow = "fault='rate', port='leaf001/7', counter='SymbolErrorCounter', per_second=0.5";
    let harmless = "fault='rate', port='leaf001/8', counter='PortRcvRemotePhysicalErrors', per_second=3";
    for size in [(80, 24), (200, 50)] {
        let mut stage = Stage::small(&[OLD]);
        stage.size = size;
        let heading = |stage: &mut Stage| stage.text().lines().find(|line| line.contains("Rising")).map(str::to_owned);
        let before = heading(stage.press("2")).unwrap();
        stage.after(&[slow, harmless], 14).shows(">leaf001/8").press("j").shows(">leaf001/7");
        assert_eq!(heading(&mut stage), Some(before));
    }
}

#[test]
fn traffic_has_one_row_for_a_link_by_its_switch() {
    let mut stage = Stage::small(&[]);
    let links = stage.snapshot().topology.links().count();
    stage.press("3").shows(&format!("{links} links")).press("/host0007 Enter").shows("1 link ·");
    assert_eq!(stage.line(">leaf001/7 host0007 mlx5_0").matches("B/s").count(), 2);
}

#[test]
fn the_selection_stays_on_its_port_and_says_when_that_is_gone() {
    let mut stage = Stage::small(&[OLD, "fault='set', port='leaf001/6', counter='PortRcvErrors', value=1"]);
    stage.press("2 j").shows(">leaf001/6").after(&[RISING], 6).shows("leaf001/3").shows(">leaf001/6");
    stage.after(&["fault='clear', port='leaf001/6'"], 6).shows("leaf001/6 is no longer listed");
    stage.press("g").shows(">leaf001/3");
}

#[test]
fn saturated_stale_and_unanswered_each_differ_from_0() {
    let mut stage = Stage::small(&[
        "fault='agent', node='host0002', agent='narrow'",
        "fault='set', port='host0002 mlx5_0/1', counter='SymbolErrorCounter', value=65535",
        "fault='set', port='host0004 mlx5_0/1', counter='SymbolErrorCounter', value=12",
        "fault='silence', node='host0006', to='counters'",
    ]);
    stage.after(&["fault='silence', node='host0004', to='counters'"], 20).press("2").shows("2 unanswered");
    stage.shows("leaf001/2 stuck Symbol ≥65,535").shows("leaf001/4 no answer Symbol ~12").shows("leaf001/6 no answer");
    stage.press("3 /host0006/1 Enter").shows("host0006 mlx5_0 leaf001/6 ? ? ? ?");
}

#[test]
fn a_link_that_went_down_stays_with_its_former_peer() {
    let mut stage = Stage::small(&[]);
    stage.press("2").shows("No errors on").after(&["fault='pull', port='leaf001/7'"], 8);
    stage.shows("leaf001/7 host0007 mlx5_0 down").shows("was leaf001/7 lost");
    stage.press("5 /host0007 Enter").shows("0/1 lost");
}

#[test]
fn zeroing_the_view_and_suppressing_a_counter_ask_nothing_of_the_fabric() {
    let mut stage = Stage::small(&[OLD]);
    stage
        .after(&["fault='add', port='leaf001/5', counter='VL15Dropped', amount=7"], 4)
        .press("2 z")
        .shows("No new errors since 02:40");
    stage
        .after(&["fault='add', port='leaf001/5', counter='VL15Dropped', amount=2"], 4)
        .shows("+2")
        .press("Z")
        .shows("+9");
    stage.press("v v S j j j Space Enter").shows("1 counter suppressed").lacks("9,000");
    assert_eq!(stage.requests(), Vec::<Request>::new());
}

#[test]
fn a_filter_takes_a_name_a_guid_or_a_lid_and_belongs_to_its_pane() {
    let mut stage = Stage::small(&[]);
    let snapshot = stage.snapshot();
    let port = snapshot.topology.port_index(stage.control().port_id("host0033 mlx5_0/1").unwrap()).unwrap();
    let (guid, lid) = (snapshot.topology.node_of(port).guid.to_string(), snapshot.topology[port].lid);
    for filter in ["HOST0033", &guid, &guid[10..], &format!("lid{lid}"), &format!("{guid}/1")] {
        stage.press(&format!("5 /{filter} Enter")).shows("0 switches, 1 adapter").shows(">host0033");
    }
    stage.press("/host00[07-08],leaf002 Enter").shows("1 switch, 2 adapters");
    stage.press("2 /leaf001 Space 1/5/2 Enter").shows("1 port listed").shows(">leaf001/10");
    stage
        .press("3")
        .lacks("filter:")
        .press("/nothing Enter")
        .shows("No match for the filter")
        .press("Esc")
        .lacks("filter:");
}

#[test]
fn the_feed_follows_until_it_is_scrolled_and_then_counts_what_waits() {
    let trap = |port: u8| format!("fault='trap', port='leaf001/{port}', number=129");
    let mut stage = Stage::small(&[]);
    stage.press("4").after(&[&trap(1), &trap(2), &trap(2)], 2).shows("following").shows("x2");
    let held = stage.press("k").line(">");
    stage.after(&[&trap(9)], 2).shows("waiting, G follows");
    assert_eq!(stage.line(">"), held);
    stage
        .press("G")
        .shows("following")
        .press("/integrity Enter Enter")
        .shows("trap 129")
        .shows("about leaf001/9")
        .shows("check The cable");
    stage.press("Esc Esc v v").shows("critical only").lacks("ready");
}

#[test]
fn a_scope_narrows_every_pane_and_reports_names_that_match_nothing() {
    let mut stage = Stage::small(&[RISING]);
    stage.press("n host[0033- Enter").shows("brackets do not pair up");
    stage
        .press("0034,0099] Enter")
        .shows("scope host[0033-0034,0099]")
        .shows("not on the fabric: host0099")
        .lacks("bad-link");
    stage.press("5 v").shows("2 adapters · ").press("2").lacks("leaf001/3 ");
    stage.press("n Enter").lacks("scope").shows(">leaf001/3");
}

#[test]
fn rows_built_meanwhile_do_not_undo_a_key() {
    let mut stage = Stage::small(&[RISING, OLD]);
    let preparation = stage.app.prepare(stage.snapshot());
    stage.press("2 /leaf001/5 Enter");
    stage.app.accept(preparation.run());
    stage.shows(">leaf001/5").lacks("leaf001/3");
}

#[test]
fn a_host_s_restart_is_one_row_of_the_feed_that_opens_into_its_events() {
    let mut stage = Stage::demo((80, 24));
    stage.press("4 /gpu0188 Enter").shows("gpu0188: 8 links went down").shows("GID out of service").lacks("Link down");
    stage
        .press("Enter")
        .shows("Link down: ")
        .press("G Enter")
        .shows("Event at")
        .press("Esc Esc")
        .shows("8 links went down");
}

#[test]
fn the_feed_is_as_plain_on_a_wide_screen() {
    let mut stage = Stage::small(&[RISING]);
    stage.size = (200, 24);
    stage.press("4").shows("SymbolErrorCounter +").lacks("ERR 4C31").press("/4C31 Enter Enter").shows("ERR 4C31");
}
