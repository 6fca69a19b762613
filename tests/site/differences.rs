//! Where `fabrictop errors` differs on purpose. docs/ibqueryerrors.md lists each.

use std::fs;

use super::errors::{assert_alike, faulty_lab, ours, theirs};
use crate::support::{Finished, Lab, Wiring, fabrictop, run};

#[track_caller]
fn assert_fails(finished: &Finished, status: i32, message: &str) {
    assert!(finished.status.code() == Some(status) && finished.stderr.contains(message), "{finished:?}");
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn details_have_their_right_labels() {
    let mut lab = Lab::small();
    lab.set_counter("leaf0", 2, "PortCounters.PortRcvErrors", 3);
    lab.set_counter("leaf0", 2, "PortRcvErrorDetails.PortLocalPhysicalErrors", 3);
    lab.set_counter("leaf0", 2, "PortCounters.PortXmitDiscards", 5);
    lab.set_counter("leaf0", 2, "PortXmitDiscardDetails.PortSwHOQLifetimeLimitDiscards", 5);
    let right = "[PortRcvErrors == 3] [PortLocalPhysicalErrors == 3] \
                 [PortXmitDiscards == 5] [PortSwHOQLifetimeLimitDiscards == 5]\n";
    let (our_run, mut their_run) = (ours(&lab, "--details"), theirs(&lab, "--details"));
    assert!(our_run.stdout.contains(&format!("port 2: {right}")), "{our_run:?}");
    assert!(their_run.stdout.contains("[PortRcvErrors == 3] [PortInactiveDiscards == 3]"), "{their_run:?}");
    their_run.stdout = their_run.stdout.replace("PortInactiveDiscards", "PortLocalPhysicalErrors");
    their_run.stdout = their_run.stdout.replace("PortDLIDMappingErrors", "PortSwHOQLifetimeLimitDiscards");
    assert_alike(our_run, their_run, "--details");
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn no_sm_is_never_status_0() {
    let mut lab = Lab::without_sm(Wiring::small());
    assert_fails(&ours(&lab, ""), 3, "no subnet manager");
    lab.start_sm();
    lab.stop_sm();
    assert_eq!(theirs(&lab, "").success(), "");
    assert_fails(&ours(&lab, ""), 3, "no subnet manager");
    lab.set_counter("node3", 1, "PortCounters.PortRcvErrors", 1);
    assert_fails(&ours(&lab, ""), 1, "no subnet manager");
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_limited_member_of_the_default_partition_is_told_so() {
    let mut lab = Lab::without_sm(Wiring::small());
    let partitions = lab.folder().join("partitions.conf");
    fs::write(&partitions, "Default=0x7fff : ALL=limited, SELF=full;\n").unwrap();
    lab.start_sm_with(&["-P", partitions.to_str().unwrap()]);
    assert!(ours(&lab, "").stderr.contains("limited member of the default partition"));
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn nodes_that_do_not_answer_are_named() {
    let mut lab = Lab::small();
    lab.console(&format!("Error \"{}\"[1] 100 18", lab.wiring.id("node4")));
    assert!(theirs(&lab, "").success().contains("9 nodes checked, 0 bad nodes"));
    let finished = ours(&lab, "");
    assert_fails(&finished, 3, "node4 mlx5_0 (on leaf1/2) did not answer");
    assert!(finished.stdout.contains("8 nodes checked") && finished.stdout.contains(" 1 PMA query failures\n"));
    assert!(ours(&lab, "--switch").status.success());

    lab.console(&format!("Error \"{}\"[1] 100", lab.wiring.id("node4")));
    assert_fails(&ours(&lab, ""), 3, "leaf1/2 could not be discovered");
    lab.console(&format!("Error \"{}\"[0] 100 18", lab.wiring.id("spine0")));
    assert_fails(&ours(&lab, ""), 3, "spine0 did not answer");
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn a_node_that_is_not_there_is_never_status_0() {
    let lab = faulty_lab();
    assert!(theirs(&lab, "-G 0x1234").status.success());
    assert_fails(&ours(&lab, "-G 0x1234"), 2, "0x0000000000001234");
    assert_fails(&ours(&lab, "-D 0,1,5"), 3, "leaf0: port 5 is down");
    assert_fails(&ours(&lab, "-D 0,1,9"), 2, "leaf0: port 9 is not on this fabric");
    assert_fails(&ours(&lab, "-D 0,1,1,1"), 2, "only switches forward");
    // Under ibsim, ibqueryerrors hangs on a switch's GUID.
    assert_alike(ours(&lab, &format!("-G {:#x}", lab.wiring.guid("leaf0"))), theirs(&lab, "-D 0,1"), "-G");
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn files_and_names_are_read_as_people_type_them() {
    let lab = faulty_lab();
    let write = |name: &str, text: &str| fs::write(lab.folder().join(name), text).unwrap();
    write("clean", "SymbolErrorCounter=11\nPortXmitWait=9000\n");
    write("typed", " symbolerrorcounter = 11\r\n\r\nPORTXMITWAIT\t=9000 # ticks\r\n");
    assert_alike(ours(&lab, "--threshold-file typed"), theirs(&lab, "--threshold-file clean"), "typed");
    assert_alike(ours(&lab, "-s portxmitwait"), theirs(&lab, "-s PortXmitWait"), "-s");

    write("unknown", "PortXmitWait=1\nSymbolErrors=10\n");
    write("broken", "\n\nPortXmitWait 10\n");
    assert!(theirs(&lab, "--threshold-file unknown").stdout.contains("## Thresholds: [PortXmitWait = 1]\n"));
    assert_fails(&ours(&lab, "--threshold-file unknown"), 2, "unknown: line 2: there is no counter \"SymbolErrors\"");
    assert_fails(&ours(&lab, "--threshold-file broken"), 2, "broken: line 3");
    assert!(theirs(&lab, "--threshold-file absent").stdout.contains("## (null)\n"));
    assert_fails(&ours(&lab, "--threshold-file absent"), 2, "absent");
    assert_fails(&ours(&lab, "-z absent"), 2, "absent");

    let misspelt = ours(&lab, "-s XmitWait");
    assert_fails(&misspelt, 1, "did you mean PortXmitWait?");
    assert_alike(misspelt, theirs(&lab, "-s XmitWait"), "-s XmitWait");

    write("other.conf", "ca = mlx5_9\r\n");
    assert_fails(&ours(&lab, "-z other.conf"), 3, "mlx5_9");
    assert_eq!(ours(&lab, "-z other.conf -C ibsim0").status.code(), Some(1));
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn names_keep_their_letters() {
    let lab = Lab::start(Wiring::small().host("nœud", ("leaf1", 4)));
    assert!(theirs(&lab, "--counters").success().contains("\"n  ud mlx5_0\"\n"));
    assert!(ours(&lab, "--counters").success().contains("\"nœud mlx5_0\"\n"));
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn one_adapters_link_has_its_far_end() {
    let lab = faulty_lab();
    let flags = format!("-r -G {:#x}", lab.wiring.guid("node3") + 1);
    assert!(theirs(&lab, &flags).stdout.contains("[  ] \"\" ( )\n"));
    assert!(ours(&lab, &flags).stdout.contains("1[  ] \"leaf1\" ("));
}

#[test]
fn a_flag_that_we_lack_is_refused_by_name() {
    for flags in [&["--load-cache", "file"][..], &["-Y", "1"], &["-e"]] {
        assert_fails(&run(fabrictop().args(["errors", "--demo"]).args(flags)), 2, flags[0]);
    }
}

#[test]
fn a_hostlist_narrows_the_pass() {
    let errors =
        |flags: &[&str]| run(fabrictop().args(["errors", "--simulate", "fat-tree:64", "--counters"]).args(flags));
    let all = errors(&["--ca"]).success();
    let host = all.split(['"', ' ']).nth(5).unwrap();
    assert!(all.contains("64 nodes checked"), "{all}");
    assert!(errors(&["--ca", "--nodes", host]).success().contains(" 1 nodes checked"));
    assert_fails(&errors(&["--nodes", "nowhere"]), 2, "nowhere");
}
