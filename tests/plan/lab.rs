//! A plan on ibsim with the real OpenSM.

use std::fs;

use crate::support::{Lab, Wiring, run};

/// [`Wiring::small`], but with `node3` and `node4` in each other's ports.
fn miswired() -> Wiring {
    let switches = Wiring::default().switch("spine0", 8).switch("leaf0", 8).switch("leaf1", 8);
    let mut wiring = switches.cable(("leaf0", 7), ("spine0", 1), "4xHDR").cable(("leaf1", 7), ("spine0", 2), "4xHDR");
    for (node, port) in [1, 2, 3, 2, 1, 3].into_iter().enumerate() {
        wiring = wiring.host(&format!("node{node}"), (&format!("leaf{}", node / 3), port));
    }
    wiring
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn our_own_plan_passes_and_two_exchanged_cables_give_one_swap() {
    let check = |lab: &Lab, plan: &str| {
        fs::write(lab.folder().join("plan.csv"), plan).unwrap();
        run(lab.fabrictop().args(["check", "--interval", "100ms", "--plan", "plan.csv"]))
    };
    let lab = Lab::small();
    let plan = run(lab.fabrictop().args(["links", "--csv"])).success();
    let ends_up = run(lab.command("iblinkinfo").arg("--line")).success().matches("LinkUp").count();
    assert_eq!(plan.lines().count() - 1, ends_up / 2);
    let report = check(&lab, &plan).success();
    assert!(report.ends_with("Cables: 8 planned, 8 right, 0 miswired, 0 missing.\n"), "{report}");
    drop(lab);

    let found = check(&Lab::start(miswired()), &plan);
    let findings: Vec<_> = found.stdout.lines().filter(|line| line.starts_with("WARNING")).collect();
    assert_eq!(findings, ["WARNING miswired: swap the cables in leaf1/1 and leaf1/2"], "{found:?}");
    assert!(found.status.code() == Some(1) && found.stdout.ends_with("6 right, 2 miswired, 0 missing.\n"), "{found:?}");
}
