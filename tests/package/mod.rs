//! The ways to install fabrictop.

use std::{fs, path::Path, process::Command};

use crate::support::{Lab, PATIENCE, Process, Pty, fabrictop, run, tool, wait_until};
use tempfile::TempDir;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
const PLAN: &str = "a_node,a_port,b_node,b_port\nleaf001,1,host0001,mlx5_0\n";

fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments).arg("--locked").current_dir(PROJECT);
    // tests/run would have the library optimised once more.
    command.env_remove("RUSTC_WORKSPACE_WRAPPER");
    command
}

#[test]
fn the_example_config_loads_as_it_is_and_with_every_setting_switched_on() {
    let example = fs::read_to_string(Path::new(PROJECT).join("assets/config.toml")).unwrap();
    // Prose has a space after its `#`; a setting has none.
    let uncommented = example.lines().filter(|line| !line.starts_with("# ")).map(|line| line.trim_start_matches('#'));
    let switched_on = uncommented.collect::<Vec<_>>().join("\n");
    assert!(switched_on.contains("\ninterval = "));
    let folder = TempDir::new().unwrap();
    // The files that it names stand in for a site's own.
    for named in switched_on.split('"').filter(|text| text.starts_with('/')) {
        let content = if named.ends_with(".csv") { PLAN } else { "" };
        fs::write(folder.path().join(Path::new(named).file_name().unwrap()), content).unwrap();
    }
    let local = regex::Regex::new(r#""/[^"]*/"#).unwrap().replace_all(&switched_on, "\"");
    for text in [example.as_str(), &local] {
        fs::write(folder.path().join("config.toml"), text).unwrap();
        let arguments = ["snapshot", "--sweeps", "1", "--simulate", "fat-tree:4", "--config", "config.toml"];
        run(fabrictop().args(arguments).current_dir(folder.path())).success();
    }
}

#[test]
fn the_help_and_the_example_config_give_the_true_limits() {
    let example = fs::read_to_string(Path::new(PROJECT).join("assets/config.toml")).unwrap();
    let help = crate::rig::Rig::new().run("--help");
    let defaults = fabrictop::engine::Settings::default();
    for (setting, words, default) in [
        ("outstanding_smps", "SMPs outstanding", defaults.outstanding_smps),
        ("max_outstanding", "counter queries outstanding", defaults.outstanding_queries),
        ("max_rate", "on average", defaults.max_rate as usize),
    ] {
        assert!(example.contains(&format!("#{setting} = {default}\n")), "{setting}");
        assert!(help.contains(&format!("{words} [default: {default}]")), "{help}");
    }
}

#[test]
fn the_example_unit_gives_arguments_that_serve_accepts() {
    let unit = fs::read_to_string(Path::new(PROJECT).join("assets/fabrictop.service")).unwrap();
    let arguments = unit.lines().find_map(|line| line.strip_prefix("ExecStart=/usr/bin/fabrictop ")).unwrap();
    let state = TempDir::new().unwrap();
    let arguments = arguments.replace("/var/lib/fabrictop", state.path().to_str().unwrap());
    let mut command = fabrictop();
    command.args(arguments.split(' ')).args(["--simulate", "fat-tree:4", "--listen", "127.0.0.1:0"]);
    let mut serve = Process::start(&mut command);
    serve.wait_until("a recording", |_| state.path().join("fabric.rec").exists());
}

#[test]
#[ignore = "needs ibsim and OpenSM"]
fn the_template_unit_serves_the_adapter_that_it_names_and_is_as_confined_as_the_plain_one() {
    let [plain, template] = ["fabrictop.service", "fabrictop@.service"]
        .map(|name| fs::read_to_string(Path::new(PROJECT).join("assets").join(name)).unwrap());
    assert_eq!(plain.split_once("\nRestart=").unwrap().1, template.split_once("\nRestart=").unwrap().1);

    let lab = Lab::small();
    let arguments = template.lines().find_map(|line| line.strip_prefix("ExecStart=/usr/bin/fabrictop ")).unwrap();
    let mut arguments = arguments.to_owned();
    for (name, value) in [("%i", "ibsim0"), ("${PORT}", "0"), ("${LISTEN}", "127.0.0.1:0"), ("/var/lib/fabrictop/", "")]
    {
        arguments = arguments.replace(name, value);
    }
    let mut serve = Process::start(lab.fabrictop().args(arguments.split(' ')));
    serve.wait_until("a recording", |_| lab.folder().join("ibsim0.rec").exists());
    wait_until("it names the adapter", || serve.stderr().contains("/metrics for ibsim0/1"));
}

/// The demo draws, and the lab fabric is read, from a folder that holds nothing of the project.
fn assert_works(binary: &Path) {
    let lab = Lab::small();
    let mut demo = Pty::start(lab.command(binary).arg("--demo"), 80, 24);
    demo.wait_for("SIMULATED");
    demo.keys("q");
    assert!(demo.wait().success());
    let document = run(lab.command(binary).args(["snapshot", "--sweeps", "1"])).success();
    let document: serde_json::Value = serde_json::from_str(&document).unwrap();
    assert_eq!((document["simulated"].as_bool(), document["nodes"].as_array().unwrap().len()), (Some(false), 9));
}

/// Runs `packaging/build` on the binary under test, and gives the files that it made in `folder`.
fn build(flags: &[&str], folder: &Path) -> Vec<String> {
    let mut command = Command::new(Path::new(PROJECT).join("packaging/build"));
    command.env("DPKG_DEB_COMPRESSOR_LEVEL", "1").args(flags).arg(env!("CARGO_BIN_EXE_fabrictop")).arg(folder);
    let mut build = Process::start(&mut command);
    build.patience = 5 * PATIENCE;
    build.wait().success().lines().map(str::to_owned).collect()
}

/// `prefix` is a package's `/usr`.
fn assert_is_complete(prefix: &Path, zsh_folder: &str) {
    // Units and udev rules would take effect in lib/.
    assert_eq!(names_in(prefix), ["bin", "share"]);
    let share = prefix.join("share");
    for example in [
        "90-fabrictop.rules",
        "alerts.yml",
        "config.toml",
        "fabrictop.service",
        "fabrictop.nhc",
        "grafana-dashboard.json",
        "slurm-prolog",
    ] {
        assert!(share.join("doc/fabrictop/examples").join(example).is_file(), "{example}");
    }
    let notices = run(Command::new("zcat").arg(share.join("doc/fabrictop/third-party-licences.gz"))).success();
    assert!(notices.contains("The Ratatui Developers"));
    for completion in [
        "bash-completion/completions/fabrictop.bash",
        &format!("zsh/{zsh_folder}/_fabrictop"),
        "fish/vendor_completions.d/fabrictop.fish",
    ] {
        assert!(fs::read_to_string(share.join(completion)).unwrap().contains("node-name-map"), "{completion}");
    }
    for (page, option) in [("fabrictop", "--demo"), ("fabrictop-errors", "--threshold-file")] {
        let file = share.join(format!("man/man1/{page}.1.gz"));
        let shown = run(tool("mandoc").args(["-T", "html"]).arg(file)).success();
        assert!(shown.contains(option), "{shown}");
    }
    assert_works(&prefix.join("bin/fabrictop"));
}

#[test]
#[ignore = "needs dpkg, mandoc, ibsim and OpenSM"]
fn the_deb_holds_a_working_binary_and_switches_nothing_on() {
    let folder = TempDir::new().unwrap();
    let packages = build(&["--deb"], folder.path());
    let root = folder.path().join("root");
    run(Command::new("dpkg-deb").arg("--raw-extract").args(packages).arg(&root)).success();

    assert_eq!(names_in(&root), ["DEBIAN", "usr"]);
    assert_eq!(names_in(&root.join("DEBIAN")), ["control", "md5sums"], "no script may run at installation");
    assert!(fs::read_to_string(root.join("DEBIAN/control")).unwrap().contains("Depends: libc6 (>= 2."));
    assert_is_complete(&root.join("usr"), "vendor-completions");
}

#[test]
#[ignore = "needs apt, busybox, mandoc, ibsim and OpenSM"]
fn long_running_the_rpm_and_the_tarball_hold_a_working_binary() {
    let folder = TempDir::new().unwrap();
    let [_deb, tarball, rpm] = build(&[], folder.path()).try_into().unwrap();
    let [from_tarball, from_rpm] = ["tarball", "rpm"].map(|name| folder.path().join(name));
    fs::create_dir(&from_tarball).unwrap();
    run(Command::new("tar").args(["--strip-components=1", "-xf", &tarball]).current_dir(&from_tarball)).success();
    assert_is_complete(&from_tarball, "vendor-completions");

    fs::create_dir(&from_rpm).unwrap();
    run(tool("busybox").args(["sh", "-c", "rpm2cpio \"$0\" | cpio -id", &rpm]).current_dir(&from_rpm)).success();
    assert_eq!(names_in(&from_rpm), ["usr"]);
    assert_is_complete(&from_rpm.join("usr"), "site-functions");
}

#[test]
#[ignore = "needs a C++ compiler, and some minutes the first time"]
fn long_running_the_fuzz_targets_compile() {
    assert!(Command::new(Path::new(PROJECT).join("tests/fuzz/run")).arg("--check").status().unwrap().success());
}

/// A debug build, in a target folder that is kept, because this compiles every dependency again.
#[test]
#[ignore = "needs ibsim and OpenSM, and some minutes the first time"]
fn long_running_the_cargo_package_archive_installs() {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    let folder = TempDir::new().unwrap();
    run(cargo(&["package", "--no-verify", "--allow-dirty"]).arg("--target-dir").arg(&target)).success();
    let name = concat!("fabrictop-", env!("CARGO_PKG_VERSION"));
    let archive = target.join(format!("package/{name}.crate"));
    // With the archive's own times, cargo would take changed sources for built already.
    run(Command::new("tar").arg("-xmf").arg(archive).current_dir(folder.path())).success();

    let mut install = cargo(&["install", "--debug", "--quiet"]);
    install.arg("--path").arg(folder.path().join(name)).arg("--root").arg(folder.path());
    assert!(install.arg("--target-dir").arg(&target).status().unwrap().success());
    fs::remove_dir_all(folder.path().join(name)).unwrap();
    assert_works(&folder.path().join("bin/fabrictop"));
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
