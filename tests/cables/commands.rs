//! `cables` and its flags, on a simulated fabric.

use crate::support::{fabrictop, run};

const FABRIC: [&str; 2] = ["--simulate", "fat-tree:4"];

#[test]
fn the_text_and_the_csv_have_a_row_for_each_end() {
    let text = run(fabrictop().args(FABRIC).arg("cables")).success();
    let rows = text.lines().filter(|line| line.contains("optical OSFP")).count();
    assert!(rows >= 8 && text.contains(&format!("Read {rows} of {rows} ports of a SIMULATED fabric.")), "{text}");
    let table = run(fabrictop().args(FABRIC).args(["cables", "--csv"])).success();
    let mut table = csv::Reader::from_reader(table.as_bytes());
    let serial = table.headers().unwrap().iter().position(|title| title == "serial").unwrap();
    assert_eq!(table.records().filter(|row| row.as_ref().unwrap()[serial].starts_with("SIM")).count(), rows);
}

#[test]
fn a_snapshot_has_modules_only_when_asked_and_flags_that_contradict_are_refused() {
    let has_modules = |flags: &[&str]| {
        run(fabrictop().args(FABRIC).args(["snapshot", "--sweeps", "1"]).args(flags)).success().contains("rx_dbm")
    };
    assert_eq!([has_modules(&[]), has_modules(&["--optics"])], [false, true]);
    for arguments in [["cables", "--no-vendor"], ["--optics", "--no-vendor"]] {
        assert_eq!(run(fabrictop().args(FABRIC).args(arguments)).status.code(), Some(2));
    }
}

#[test]
fn doctor_says_which_registers_each_model_answered() {
    let text = run(fabrictop().args(FABRIC).arg("doctor")).success();
    assert_eq!(["PDDR module", "FORE fans"].map(|register| text.matches(register).count()), [2, 1], "{text}");
}
