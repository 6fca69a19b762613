//! A flag has its effect or is refused.

use crate::rig::Rig;

#[test]
fn a_flag_that_does_not_apply_is_refused_with_the_commands_that_take_it() {
    let rig = Rig::new();
    rig.run("errors --plan nosuch.csv")
        .gives(2)
        .says("--plan does not apply to errors. It applies to the dashboard, check,");
    rig.run("--sm-log nosuch check").gives(2).says("It applies to the dashboard, watch, serve\n");
    rig.run("check --local --nodes gpu01").gives(2).says("--nodes does not apply to check --local.");
    rig.run("path gpu01 gpu02 --switches-only").gives(2).says("does not apply to path.");
    rig.run("--demo decode trap 128").gives(2).says("--demo does not apply to decode.");
    rig.run("links nosuch.rec -C mlx5_0").gives(2).says("-C (--Ca) does not apply to links FILE.");
    rig.run("--record-limit 1GB watch").gives(2).says("only with --record");
    rig.run("--demo check -C mlx5_0").gives(2).says("not to --demo");
    rig.run("verify leaf1/1 --nodes gpu01").gives(2).says("not both");
}

#[test]
fn a_flag_may_stand_before_its_command() {
    Rig::new().run("--nodes gpu01 --read-only -t 100 check").gives(0).says("gpu01");
}

#[test]
fn a_setting_that_a_command_does_not_need_is_no_error() {
    let rig = Rig::new();
    rig.configure("sm_log = 'nosuch.log'\nplan = 'nosuch.csv'\nrecord_limit = '1GB'");
    rig.run("errors -s PortXmitWait").gives(0);
    rig.run("check").gives(2).says("nosuch.csv").never_says("nosuch.log");
    rig.configure("no setting at all");
    rig.run("decode trap 128").gives(0);
}

#[test]
fn a_time_that_was_not_recorded_gets_no_verdict() {
    let rig = Rig::new();
    rig.run_for("10s", "watch --record @fabric.rec").gives(0);
    rig.run("check @fabric.rec --at 2026-12-25T10:00:20Z").gives(0);
    let late = rig.run("check @fabric.rec --at 2026-12-28T10:00:00Z --brief").gives(3);
    assert!(late.stdout.starts_with("not checked: The recording ends at"), "{late}");
}

#[test]
fn a_mute_holds_whichever_end_of_the_link_its_id_begins_with() {
    let rig = Rig::new();
    rig.inject("{ fault = 'train', port = 'leaf2/3', width = '1x' }");
    let document = rig.run("check --json").gives(1).json();
    let link = document["findings"][0]["id"].as_str().unwrap().strip_prefix("degraded:").unwrap();
    let (near, far) = link.split_once('-').unwrap();
    rig.run(&format!("mute degraded:{far}-{near}")).gives(0).never_says("matches no");
    rig.run("check").gives(0);
}
