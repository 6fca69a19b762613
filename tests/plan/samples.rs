//! A real site's plan against its fabric.

use crate::support::{fabrictop, run, shared_sample};

#[test]
#[ignore = "needs the shared samples"]
fn shared_sample_plan_differs_from_its_fabric_in_four_rows() {
    let mut command = fabrictop();
    command
        .args(["check", "--sweeps", "1", "--simulate"])
        .arg(shared_sample("topologies/director-putty.topo.gz").unwrap());
    for plan in ["switch_to_host_topo1", "switch_to_switch_topo2"] {
        command.arg("--plan").arg(shared_sample(&format!("plans/{plan}.ndt.gz")).unwrap());
    }
    let report = run(&mut command).stdout;
    let is_of_plan = |line: &&str| line.starts_with("WARNING miswired") || line.starts_with("WARNING missing");
    let mut findings: Vec<_> = report.lines().filter(is_of_plan).collect();
    findings.sort_unstable();
    let expected = [
        "WARNING missing: switch SAT11-0102-0903-05IB0 missing, with 2 cables, and with it SAT111090201020, SAT111090201021",
        "WARNING miswired: sat11-0101-0902-01ib0/15 (panel 1/15): planned SAT111090201019 ibp203s0f1, \
         found SAT111090201019 ibp203s0f0",
        "WARNING miswired: sat11-0101-0902-01ib0/17 (panel 1/17): planned SAT111090201019 ibp213s0f0, \
         found sat11-0101-0902-02ufm HCA-1",
    ];
    assert_eq!(findings, expected);
    // The 6,390 rows between switches list each cable from both ends.
    assert_eq!(report.lines().last(), Some("Cables: 5418 planned, 5414 right, 2 miswired, 2 missing."));
}
