//! The time, the MADs and the memory of every command that ends by itself, on fabrics under ibsim.

use std::{
    env,
    fs::{self, File},
    path::PathBuf,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use fabrictop::{
    fabric::{
        Topology,
        hosts::{HostRule, Hosts},
    },
    formats::{read_unpacked, topology},
};

use crate::{
    figures::{Figures, rounded},
    support::Lab,
    tree::{MadCount, Tree},
    trial::{Trial, peak_mib_of_child},
};

/// In the order in which they run: the second leaves the memory that the others start from.
const COMMANDS: [&str; 19] = [
    "check --no-memory",
    "check",
    "check --nodes HOST",
    "check --local",
    "path HOST OTHER",
    "verify LINK --for 1s",
    "verify --nodes HOST --for 1s",
    "reset LINK --yes",
    "repaired LINK",
    "ticket LINK",
    "cables",
    "cables --nodes HOST",
    "errors",
    "links",
    "doctor",
    "incidents",
    "snapshot",
    "check FILE",
    "replay --json FILE",
];
/// What the last command printed, in the lab's folder.
const PRINTED: &str = "printed";
const DOCUMENT: &str = "snapshot.json";

/// `files` are ibnetdiscover's output. With none, it takes two fat trees.
pub fn report(files: &[PathBuf], large: &Tree, latency: Duration) -> Result<()> {
    println!("{latency:?} added to each answer, and one run of each\n");
    let mut texts = Vec::new();
    for file in files {
        texts.push(read_unpacked(file, u32::MAX.into())?);
    }
    if texts.is_empty() {
        texts.extend([&Tree::SMALL, large].map(|tree| tree.wiring().text()));
    }
    let mut lines = vec!["| command |".to_owned(), "|---|".to_owned()];
    lines.extend(COMMANDS.map(|line| format!("| `{line}` |")));
    for text in texts {
        let fabric = topology::parse(&text).map_err(|error| error.in_file("the wiring".as_ref()))?;
        let linked = fabric.ports().filter(|(_, port)| port.is_up()).count();
        lines[0] += &format!(" s at {} ports | MADs | MiB |", rounded(linked as f64));
        lines[1] += "---|---|---|";
        for (line, cells) in lines[2..].iter_mut().zip(measure(&text, &fabric, latency)?) {
            *line += &cells;
        }
    }
    println!("{}", lines.join("\n"));
    Ok(())
}

fn measure(text: &str, fabric: &Topology, latency: Duration) -> Result<Vec<String>> {
    let hosts = Hosts::new(fabric, &HostRule::default());
    let [host, other] = [2, 3].map(|thirds| hosts.all().get((hosts.all().len() * thirds / 3).saturating_sub(1)));
    let (host, other) = host.zip(other).context("the fabric has no host")?;
    let cabled = fabric.ports_of(host.adapters[0].node).find_map(|(_, port)| port.peer);
    let link = fabric.id(cabled.context("the host has no cable")?);

    let mut lab = Lab::from_text(text);
    lab.start_sm();
    let count = MadCount::start(&mut lab);
    lab.relay().set_latency(latency);
    let mut cells = Vec::new();
    for line in COMMANDS {
        let mut command = lab.command(env::current_exe()?);
        command.args(line.split(' ').map(|word| match word {
            "HOST" => host.name.to_string(),
            "OTHER" => other.name.to_string(),
            "LINK" => format!("{}/{}", link.guid, link.port),
            "FILE" => DOCUMENT.to_owned(),
            _ => word.to_owned(),
        }));
        eprintln!("  {line}");
        let figures = Trial::Command.run_as(command).context(line)?;
        if line == "snapshot" {
            fs::rename(lab.folder().join(PRINTED), lab.folder().join(DOCUMENT))?;
        }
        let [seconds, mib] = ["s", "MiB"].map(|name| figures.get(name).median);
        cells.push(format!(" {seconds:.2} | {} | {mib:.0} |", rounded(count.take())));
    }
    Ok(cells)
}

/// Runs fabrictop with this process's own arguments.
pub fn run_one() -> Result<Figures> {
    ensure!(env::var_os("IBSIM_SOCKNAME").is_some(), "this would open a real adapter");
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabrictop"));
    command.args(env::args_os().skip(1)).stdout(File::create(PRINTED)?);
    let (mut figures, began) = (Figures::default(), Instant::now());
    let status = command.status()?;
    figures.add("s", began.elapsed().as_secs_f64());
    figures.add("MiB", peak_mib_of_child()?);
    // ibsim has no traffic to verify a link by, and no module to read.
    ensure!(matches!(status.code(), Some(0 | 1 | 3)), "{status}");
    Ok(figures)
}
