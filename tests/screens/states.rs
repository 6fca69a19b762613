//! What the screen says when it is not showing a healthy, live fabric.

use std::{sync::Arc, time::Duration};

use fabrictop::{
    fabric::{Now, Observation, Phase, Severity},
    health::{Snapshot, Timeline, TimelineMark, Viewpoint},
    ui::{App, Options},
    wire::PortState,
    workers::{Request, Seek},
};
use jiff::SignedDuration;

use super::{
    lists::{OLD, RISING},
    stage::{COLOUR, Stage},
};

fn later(now: Now, seconds: u64) -> Now {
    let span = Duration::from_secs(seconds);
    Now { moment: now.moment + span, wall: now.wall.checked_add(span).unwrap() }
}

#[test]
fn discovery_shows_its_progress_and_claims_no_health() {
    let mut snapshot =
        Snapshot::from(Observation { topology: fabrictop::sim::fat_tree(4).unwrap(), ..Observation::default() });
    snapshot.discovery.mads = 120;
    Stage::showing(snapshot, COLOUR)
        .shows("discovering: 120 queries")
        .shows("Discovering the fabric")
        .lacks("Nothing is wrong");
}

#[test]
fn one_sweep_does_not_claim_that_nothing_rises() {
    let mut snapshot = Snapshot::clone(&Stage::small(&[OLD]).snapshot());
    assert!(Stage::showing(snapshot.clone(), COLOUR).press("2").line("leaf001/5").contains(" · "));
    snapshot.history = Default::default();
    assert!(Stage::showing(snapshot, COLOUR).press("2").line("leaf001/5").contains(" ? "));
}

#[test]
fn a_port_whose_state_was_not_read_is_neither_down_nor_empty() {
    let mut snapshot = Snapshot::clone(&Stage::small(&[]).snapshot());
    let port = snapshot.topology.port_index(Stage::small(&[]).control().port_id("leaf001/1").unwrap()).unwrap();
    snapshot.topology[port].state = PortState::Unknown;
    let mut stage = Stage::showing(snapshot, COLOUR);
    stage.press("/leaf001/1 Enter Enter a").shows("Sends ? ").press("u").shows("1 [?] ●");
}

#[test]
fn with_no_sm_the_topology_shows_and_the_lack_of_counters_is_explained() {
    let mut stage = Stage::small(&["fault='no-sm'"]);
    stage.after(&[], 20).shows("no SM").shows("No subnet manager: counters need").press("2").lacks("No errors");
    stage.press("5").shows("? leaf002").shows("not read");
}

#[test]
fn an_sm_that_has_gone_is_not_blamed_for_counters_that_still_come() {
    let mut stage = Stage::small(&[]);
    stage.after(&["fault='stop-sm'"], 30).shows("No subnet manager: no link comes up");
}

#[test]
fn standby_sms_and_reports_taken_by_another_program_are_shown() {
    let mut stage = Stage::small(&["fault='start-sm', node='host0009'", "fault='reports-taken', on=true"]);
    stage
        .after(&[], 30)
        .shows("Reports taken by another program")
        .press("5")
        .shows("host0009 mlx5_0 (standby, priority 0)");
}

#[test]
fn a_stretched_interval_dropped_events_and_an_old_sweep_are_admitted() {
    let mut snapshot = Snapshot::clone(&Stage::small(&[]).snapshot());
    snapshot.sweep.as_mut().unwrap().period = Duration::from_secs(40);
    Arc::make_mut(&mut snapshot.feed).dropped = 1234;
    let swept = snapshot.sweep.unwrap().ended;
    let mut stage = Stage::showing(snapshot, COLOUR);
    stage.app.set_time(later(swept, 50));
    stage.press("4").shows("interval stretched to 40s").shows("1,234 dropped").shows("50s ago");
}

#[test]
fn a_paused_screen_does_not_change_until_it_is_resumed() {
    let mut stage = Stage::small(&[RISING]);
    let paused = stage.press("2 Space").shows("PAUSED at 2026-03-02 02:40:0").buffer();
    assert_eq!(stage.after(&[OLD], 10).buffer(), paused);
    stage.press("Space").lacks("PAUSED").shows("leaf001/5");
}

#[test]
fn the_past_is_unmistakable_can_be_stepped_through_and_refuses_a_reset() {
    let mut live = Stage::small(&[RISING]);
    live.press("[").shows("no recording");
    let mut snapshot = Snapshot::clone(&live.snapshot());
    let mut marks = vec![TimelineMark { recorded: true, ..TimelineMark::default() }; 120];
    marks[20].errors = 5;
    marks[24].errors = 900;
    marks[50].worst_event = Some(Severity::Critical);
    marks[80..100].fill(TimelineMark::default());
    let (taken, minutes) = (snapshot.taken, SignedDuration::from_mins);
    let (start, end) = (taken.wall.checked_sub(minutes(10)).unwrap(), taken.wall.checked_add(minutes(20)).unwrap());
    snapshot.timeline = Some(Arc::new(Timeline { start, end, marks, traffic_step: Some(Duration::from_mins(1)) }));
    snapshot.viewpoint = Viewpoint::Past;
    let mut stage = Stage::showing(snapshot, COLOUR);
    stage.app.set_time(later(taken, 20 * 60));
    insta::assert_snapshot!("past", stage.text());
    stage.press("X").shows("Reset is refused").press("y [ ] { ) F f L");
    let seeks = [
        Seek::Sweeps(-1),
        Seek::Sweeps(1),
        Seek::By(minutes(-5)),
        Seek::By(minutes(60)),
        Seek::PreviousFinding,
        Seek::NextFinding,
        Seek::Live,
    ];
    assert_eq!(stage.requests(), seeks.map(Request::Seek));
}

#[test]
fn a_host_with_no_fabric_has_the_transport_pane_alone() {
    let mut stage =
        Stage::showing(Snapshot::from(Observation { phase: Phase::HostOnly, ..Observation::default() }), COLOUR);
    stage.shows("this host's adapters alone").lacks("Overview").press("2").shows("only the Transport pane");
}

#[test]
fn all_clear_is_said_only_of_a_whole_and_fresh_look_with_nothing_behind_it() {
    let mut stage = Stage::small(&[]);
    stage.shows("ALL CLEAR").shows("Nothing is wrong on the").shows("all read");
    stage.app.set_time(later(stage.snapshot().taken, 60));
    stage.shows("STALE").lacks("ALL CLEAR");

    let mut snapshot = Snapshot::clone(&stage.snapshot());
    let port = snapshot.topology.port_index(stage.control().port_id("leaf001/1").unwrap()).unwrap();
    snapshot.topology[port].state = PortState::Unknown;
    Stage::showing(snapshot, COLOUR).shows("PARTLY READ").shows("Not seen: 1 port").lacks("Nothing is wrong");

    stage.after(&["fault='pull', port='leaf001/33', seconds=8"], 40);
    stage.shows("QUIET NOW 1 earlier").shows("Earlier").shows("leaf001/33 ↔").lacks("Nothing is wrong");
    stage.press("Enter").shows("Earlier: link-down");
}

#[test]
fn a_screen_has_one_time_zone() {
    let zone = jiff::tz::TimeZone::fixed(jiff::tz::offset(-8));
    let mut stage = Stage::small(&[RISING]);
    stage.app = App::new(Options { zone, theme: COLOUR, ..Options::default() });
    stage.size = (200, 50);
    for keys in ["1", "Enter", "t"] {
        stage.after(&[], 2).press(keys).shows("18:40:").lacks("UTC").lacks("02:40:");
    }
}

#[test]
fn remembered_findings_show_with_their_age_before_anything_is_discovered() {
    let before = Stage::small(&[RISING]).snapshot();
    let earlier = Arc::new(fabrictop::fabric::Look::of(&before));
    let taken = later(before.taken, 5 * 3600);
    let observed = Observation { taken, ..Observation::default() };
    let snapshot =
        Snapshot { observed, earlier: Some(earlier), findings: before.findings.clone(), ..Snapshot::default() };
    Stage::showing(snapshot, COLOUR).shows("as of 5h ago, from the last run").shows(">CRIT bad-link leaf001/3");
}

#[test]
fn enter_on_an_incident_goes_to_its_moment_where_a_recording_has_it() {
    let mut live = Stage::small(&[]);
    let start = live.snapshot().taken.wall;
    let mut snapshot = Snapshot::clone(&live.after(&["fault='pull', port='leaf001/33', seconds=8"], 20).snapshot());
    snapshot.timeline = Some(Arc::new(Timeline { start, end: snapshot.taken.wall, ..Timeline::default() }));
    let began = snapshot.incidents[0].finding.first_seen;
    let mut stage = Stage::showing(snapshot, COLOUR);
    assert_eq!(stage.press("Enter").requests(), [Request::Seek(Seek::Opening(began))]);
    stage.press("t").shows("End A: leaf001/33");
}

#[test]
fn a_port_s_page_lists_its_pkeys_and_a_host_s_page_its_pcie_link() {
    let mut stage = Stage::small(&[
        "fault = 'pkeys', port = 'host0007', keys = [0x7fff,0x8012]",
        "fault = 'pcie', node = 'host0007', slot_generation = 4",
    ]);
    stage.size = (80, 60);
    stage.press("5 /host0007 Enter Enter").after(&[], 3).shows("PCIe Gen4 x16 (the card can do Gen5 x16)");
    stage.press("Enter").after(&[], 3).shows("P_Keys host0007 mlx5_0: 0x0012, 0x7fff (limited)");
}

#[test]
fn the_advice_and_its_command_are_never_cut_off() {
    let mut stage = Stage::demo((80, 24));
    for size in [(80, 24), (160, 24)] {
        stage.size = size;
        stage.press("g");
        for finding in super::stage::DEMO.findings.iter() {
            let column = if size.0 == 80 { 0 } else { 80 };
            let text: String = stage.text().lines().flat_map(|line| line.chars().skip(column)).collect();
            let squeezed = |text: &str| text.replace(' ', "");
            assert!(squeezed(&text).contains(&squeezed(&finding.advice)), "{}\n{}", finding.advice, stage.text());
            stage.press("j");
        }
    }
}

#[test]
fn a_lone_finding_is_listed_at_any_size_and_has_its_advice_at_any_width() {
    let mut stage = Stage::small(&["fault='rate', port='leaf001/33', counter='SymbolErrorCounter', per_second=200"]);
    let squeezed = |text: &str| text.replace([' ', '\n'], "");
    let advice = squeezed(&stage.snapshot().findings[0].advice);
    for width in 60..160 {
        stage.size = (width, 24);
        assert!(squeezed(&stage.shows(">CRIT bad-link").text()).contains(&advice), "{}", stage.text());
    }
    for height in 8..24 {
        stage.size = (80, height);
        stage.shows(">CRIT bad-link");
    }
}

#[test]
fn the_page_of_a_host_has_all_the_advice_for_its_selected_adapter() {
    let mut stage = Stage::demo((80, 24));
    let squeezed = |text: &str| text.replace([' ', '\n'], "");
    let advice = squeezed(&super::stage::DEMO.findings[0].advice);
    stage.press("Enter o u").shows("8 of 8 ports up").shows("mlx5_7");
    assert!(squeezed(&stage.text()).contains(&advice), "{}", stage.text());
    stage.size = (80, 20);
    assert!(squeezed(&stage.text()).contains(&advice), "{}", stage.text());
}

#[test]
fn the_page_of_a_remembered_finding_shows_its_increase() {
    let rig = crate::rig::Rig::new();
    rig.run("check").gives(0);
    rig.inject("{ fault = 'add', port = 'leaf2/3', counter = 'SymbolErrorCounter', amount = 60000 }");
    rig.wait("5m");
    rig.run("check").gives(1);
    let mut collector = rig.dashboard("");
    collector.run_for(std::time::Duration::from_secs(5)).unwrap();
    Stage::showing(collector.snapshot(), super::stage::COLOUR)
        .press("Enter")
        .shows("SymbolErrorCounter 60,000 +60,000");
}

#[test]
fn the_earlier_look_is_named_on_the_top_line_and_in_no_message() {
    let rig = crate::rig::Rig::new();
    rig.run("check").gives(0);
    rig.wait("5m");
    let mut collector = rig.dashboard("");
    collector.run_for(Duration::from_secs(3)).unwrap();
    let mut stage = Stage::showing(collector.snapshot(), COLOUR);
    let text = stage.text();
    // Its event has a time in front.
    assert_eq!(text.lines().filter(|line| line.starts_with(" Continues from the last run")).count(), 1, "{text}");
    stage.press("4").shows("Continues from the last run, 5m");
}
