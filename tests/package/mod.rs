//! The ways to install fabrictop, and the licences of what goes into it.

use std::{fs, path::Path, process::Command};

use crate::support::{Lab, Pty, fabrictop, run, tool};
use tempfile::TempDir;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// None of these asks more of a user of the binary than to keep its notice. MPL-2.0 binds only changes to its crate.
const ALLOWED_LICENCES: [&str; 8] =
    ["MIT", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "ISC", "Zlib", "Unicode-3.0", "MPL-2.0"];

fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments).arg("--locked").current_dir(PROJECT);
    command
}

/// Reads AND as binding more loosely than OR, which can only make an SPDX expression harder to satisfy.
fn is_allowed(expression: &str) -> bool {
    let expression = expression.replace('/', " OR ").replace(['(', ')'], "");
    expression.split(" AND ").all(|part| part.split(" OR ").any(|name| ALLOWED_LICENCES.contains(&name.trim())))
}

#[test]
fn every_dependency_has_an_allowed_licence() {
    assert!(is_allowed("(GPL-2.0 OR MIT) AND Zlib") && !is_allowed("MIT AND GPL-2.0") && !is_allowed(""));
    let tree =
        run(&mut cargo(&["tree", "--no-dedupe", "--edges=no-dev", "--prefix=none", "--format={p}|{l}"])).success();
    assert!(tree.contains("ratatui"), "{tree}");
    let refused: Vec<_> = tree.lines().filter(|line| !is_allowed(line.split_once('|').unwrap().1)).collect();
    assert!(refused.is_empty(), "{refused:#?}");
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
        fs::write(folder.path().join(Path::new(named).file_name().unwrap()), "").unwrap();
    }
    let local = regex::Regex::new(r#""/[^"]*/"#).unwrap().replace_all(&switched_on, "\"");
    for text in [example.as_str(), &local] {
        fs::write(folder.path().join("config.toml"), text).unwrap();
        let arguments = ["snapshot", "--sweeps", "1", "--simulate", "fat-tree:4", "--config", "config.toml"];
        run(fabrictop().args(arguments).current_dir(folder.path())).success();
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
    let mut serve = crate::support::Process::start(&mut command);
    serve.wait_until("a recording", |_| state.path().join("fabric.rec").exists());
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

#[test]
#[ignore = "needs dpkg-dev, mandoc, ibsim and OpenSM"]
fn the_deb_holds_a_working_binary_and_switches_nothing_on() {
    let folder = TempDir::new().unwrap();
    let mut build = Command::new(Path::new(PROJECT).join("packaging/build-deb"));
    build.env("DPKG_DEB_COMPRESSOR_LEVEL", "1");
    let package = run(build.arg(env!("CARGO_BIN_EXE_fabrictop")).arg(folder.path())).success();
    let root = folder.path().join("root");
    run(Command::new("dpkg-deb").arg("--raw-extract").arg(package.trim()).arg(&root)).success();

    assert_eq!(names_in(&root), ["DEBIAN", "usr"]);
    assert_eq!(names_in(&root.join("DEBIAN")), ["control", "md5sums"], "no script may run at installation");
    assert_eq!(names_in(&root.join("usr")), ["bin", "share"]);
    assert!(fs::read_to_string(root.join("DEBIAN/control")).unwrap().contains("Depends: libc6 (>= 2."));
    let share = root.join("usr/share");
    let examples = ["90-fabrictop.rules", "alerts.yml", "config.toml", "fabrictop.service"];
    assert_eq!(names_in(&share.join("doc/fabrictop/examples")), examples);
    for completion in [
        "bash-completion/completions/fabrictop.bash",
        "zsh/vendor-completions/_fabrictop",
        "fish/vendor_completions.d/fabrictop.fish",
    ] {
        assert!(fs::read_to_string(share.join(completion)).unwrap().contains("node-name-map"), "{completion}");
    }
    for (page, option) in [("fabrictop", "--demo"), ("fabrictop-errors", "--threshold-file")] {
        let shown = run(tool("mandoc").args(["-T", "html"]).arg(share.join(format!("man/man1/{page}.1.gz")))).success();
        assert!(shown.contains(option), "{shown}");
    }
    assert_works(&root.join("usr/bin/fabrictop"));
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
