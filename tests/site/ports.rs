//! Which port is used, on a host that has several. ibsim's shim reads sysfs from `sys-PID`, where more can be put.

use crate::support::{Finished, Lab, run};

/// Makes an adapter with one active port. Its umad device does not exist.
const ADAPTER: &str = r#"adapter() {
    port=sys-$$/sys/class/infiniband/$1/ports/1 umad=sys-$$/sys/class/infiniband_mad/umad$2
    mkdir -p $port/gids $umad; echo $1 > $umad/ibdev; echo 1 > $umad/port
    echo '4: ACTIVE' > $port/state; echo fe80:0000:0000:0000:$3 > $port/gids/0
}
vpd() { mkdir -p sys-$$/sys/class/infiniband/$1/device; echo $2 > sys-$$/sys/class/infiniband/$1/device/vpd; }"#;

fn on_host(lab: &Lab, sysfs: &str, arguments: &str) -> Finished {
    // The shell itself must not join the fabric, and `exec` keeps its process id.
    let mut shell = lab.command("/bin/sh");
    let shim = shell.get_envs().find(|(name, _)| *name == "LD_PRELOAD").unwrap().1.unwrap().display().to_string();
    let script = format!("{ADAPTER}\n{sysfs}\nLD_PRELOAD={shim} exec {} {arguments}", env!("CARGO_BIN_EXE_fabrictop"));
    run(shell.env_remove("LD_PRELOAD").args(["-c", &script]))
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn every_report_names_its_port_and_the_ports_on_other_subnets() {
    const SAID: &str = "Looked through ibsim0/1. On other subnets: mlx5_8/1";
    let lab = Lab::small();
    let same_subnet = format!("{:016x}", lab.wiring.guid("node5") + 1);
    let same_subnet = [0, 4, 8, 12].map(|start| &same_subnet[start..start + 4]).join(":");
    let sysfs = format!(
        "adapter mlx5_7 7 {same_subnet}; adapter mlx5_8 8 0:0:0:8; adapter mlx5_9 9 0:0:0:9; vpd mlx5_9 SMDL=SW_MNG"
    );

    assert!(on_host(&lab, &sysfs, "check --sweeps 1").success().contains(&format!("{SAID}; ")));
    assert!(on_host(&lab, &sysfs, "verify leaf1 2 --for 100ms").stdout.contains(SAID));
    let errors = on_host(&lab, &sysfs, "errors");
    assert!(errors.stderr.contains(SAID) && !errors.success().contains("ibsim0"));
    let document = on_host(&lab, &sysfs, "snapshot --sweeps 1").success();
    let monitor = &serde_json::from_str::<serde_json::Value>(&document).unwrap()["monitor"];
    assert_eq!((&monitor["device"], &monitor["other_subnets"]), (&"ibsim0/1".into(), &serde_json::json!(["mlx5_8/1"])));

    let all = on_host(&lab, &sysfs, "check --all-subnets --sweeps 1");
    assert!(all.status.code() == Some(3) && all.stdout.matches("Looked through").count() == 1, "{all:?}");
    assert!(
        all.stderr.contains("status by subnet: ibsim0/1 0, mlx5_8/1 3")
            && !all.stderr.contains("mlx5_7")
            && !all.stderr.contains("mlx5_9"),
        "{all:?}"
    );
    on_host(&lab, &format!("adapter mlx5_7 7 {same_subnet}"), "check --all-subnets --sweeps 1").success();
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn a_bridge_to_the_gpu_board_is_used_only_when_it_is_named() {
    let lab = Lab::small();
    let refused = on_host(&lab, "vpd ibsim0 MLX:SMDL=SW_MNG:MODL", "check --sweeps 1");
    assert!(refused.status.code() == Some(3) && refused.stderr.contains("bridges to the GPU board"), "{refused:?}");
    on_host(&lab, "vpd ibsim0 MLX:SMDL=SW_MNG:MODL", "check --sweeps 1 -C ibsim0").success();
}
