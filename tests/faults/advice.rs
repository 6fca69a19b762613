//! A command that we print is as safe as one that we would send.

use fabrictop::sim::Builder;

use crate::rig::{Ran, Rig};

/// We look from `login01` on `leaf1`. The master SM is on `sm01`, which has two adapters on `leaf2`, and a standby on
/// `sm02`. One link joins the two leaves, and one leads from `leaf2` to `leaf3`.
fn site() -> Rig {
    let mut fabric = Builder::default();
    let names = ["login01 mlx5_0", "login01 mlx5_1", "sm01 mlx5_0", "sm01 mlx5_1", "sm02 mlx5_0", "gpu01 mlx5_0"];
    let adapters = names.map(|name| fabric.adapter(name));
    let leaves = [1, 2, 3].map(|number| fabric.switch(&format!("leaf{number}"), 8));
    for (adapter, (leaf, port)) in adapters.into_iter().zip([(0, 1), (0, 2), (1, 1), (1, 2), (1, 3), (2, 1)]) {
        fabric.cable((leaves[leaf], port), (adapter, 1));
    }
    fabric.cable((leaves[0], 8), (leaves[1], 8));
    fabric.cable((leaves[1], 7), (leaves[2], 8));
    let rig = Rig::on(&fabric.topology);
    rig.inject(
        r#"{ fault = "start-sm", node = "sm01 mlx5_0", priority = 9 }, { fault = "start-sm", node = "sm02" }, { fault = "stop-sm" }"#,
    );
    rig.wait("10s");
    rig.run("check").gives(0);
    rig
}

fn check_after_flaps(rig: &Rig, port: &str, then: &str) -> Ran {
    for _ in 0..4 {
        rig.inject(&format!(r#"{{ fault = "pull", port = "{port}", seconds = 5 }}"#));
        rig.wait("1m");
    }
    rig.run("check").gives(1).says("flapping");
    rig.inject(then);
    rig.run("check").gives(1).says("flapping")
}

#[test]
fn no_line_disables_the_link_of_an_sm_or_our_own_or_the_only_way_between_them() {
    for (port, then, why) in [
        ("leaf2/1", "", "a subnet manager runs on sm01 mlx5_0"),
        ("leaf2/3", "", "a subnet manager runs on sm02 mlx5_0"),
        ("leaf2/3", r#"{ fault = "pull", port = "leaf2/3" }"#, "a subnet manager runs on sm02 mlx5_0"),
        ("leaf1/1", "", "this host's own link"),
        ("leaf1/8", "", "the only way from here to the subnet manager on sm01"),
    ] {
        check_after_flaps(&site(), port, then).says(why).never_says("ibportstate").never_says("keeps its other links");
    }
}

#[test]
fn the_lines_for_other_links_name_our_adapter() {
    for (port, effect) in
        [("leaf2/2", "sm01 keeps its other links"), ("leaf1/2", "login01 keeps"), ("leaf2/7", "cuts off")]
    {
        check_after_flaps(&site(), port, "").says(effect).says("`ibportstate -C sim0 -P 1 -G 0x");
    }
}

#[test]
fn the_printed_reset_names_our_adapter_and_works() {
    let rig = Rig::new();
    rig.inject(r#"{ fault = "agent", node = "leaf2", agent = "narrow" }, { fault = "set", port = "leaf2/3", counter = "SymbolErrorCounter", value = 65535 }"#);
    let report = rig.run("check").gives(1).stdout;
    let command = report.lines().find_map(|line| line.split_once("reset: fabrictop ")).unwrap().1;
    assert!(command.ends_with(" 3 -C sim0 -P 1"), "{command}");
    rig.run(&format!("{command} --yes")).gives(0);
    rig.run("check").gives(0);
}
