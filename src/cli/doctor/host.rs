//! The lines about this host: its ports, the one that was chosen, and the keys.

use std::{io::ErrorKind, path::Path};

use crate::{
    fabric::Origin,
    formats::{FileError, ibdiag_conf, m_keys},
    report::doctor::{Grade, Line, Report},
    transport::{Bridge, HostPort, HostPorts},
    units,
    wire::Key,
    workers::{RunPlan, inputs::key_files::KeyFiles},
};

/// `opened` is the port that was opened, or why none was.
pub fn describe(plan: &RunPlan, opened: Result<&Origin, &str>, report: &mut Report) {
    let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let user = nix::unistd::geteuid();
    report.host.push(format!("fabrictop {} on Linux {}, as user {user}", env!("CARGO_PKG_VERSION"), kernel.trim()));
    if !plan.fabric.is_real() {
        report.lines.push(Line::new(Grade::Ok, "device", "none is needed: this fabric is SIMULATED"));
        return;
    }
    let host = HostPorts::read(&plan.machine.root);
    report.host.extend(host.ports.iter().map(port_summary));
    report
        .host
        .extend(host.unread.iter().map(|port| format!("  {}: its link layer or state cannot be read", port.name())));
    match opened {
        Ok(origin) => {
            report.lines.push(Line::new(Grade::Ok, "device", format!("{} is ours to read and write", origin.device)));
            report.lines.push(choice(plan, &host, origin));
        }
        Err(why) => report.lines.push(Line::new(Grade::Failure, "device", why)),
    }
    report.lines.push(keys(plan));
}

fn port_summary(port: &HostPort) -> String {
    let link_layer = if port.is_infiniband { "InfiniBand" } else { "Ethernet" };
    let mut facts = vec![link_layer.to_owned(), port.state.to_string()];
    facts.extend(port.device.iter().map(|device| device.display().to_string()));
    facts.extend(port.firmware().map(|version| format!("firmware {version}")));
    if port.sm_disabled {
        facts.push("no SMPs".into());
    }
    if port.bridge == Bridge::Yes {
        facts.push("bridge to the GPU board".into());
    }
    format!("  {}: {}", port.name(), facts.join(", "))
}

fn choice(plan: &RunPlan, host: &HostPorts, origin: &Origin) -> Line {
    let device = &origin.device;
    let bridge = host.ports.iter().find(|port| port.name() == device.as_str()).map(|port| port.bridge);
    let ports_up = host.ports.iter().filter(|port| port.is_infiniband && port.is_up()).count();
    let why = match bridge {
        Some(Bridge::Yes) => {
            let text = format!("{device} leads to this host's GPU board; for the cluster, leave out -C");
            return Line::new(Grade::Warning, "port", text);
        }
        _ if plan.port.adapter.is_some() => "as -C or the config file says",
        _ if ports_up == 1 => "the only InfiniBand port that is up",
        Some(Bridge::Unknown) => {
            "chosen by the size of its subnet, since no mark of a GPU bridge can be read; -C overrides"
        }
        _ => "the first usable port that is no GPU bridge; -C overrides",
    };
    Line::new(Grade::Ok, "port", format!("{device}, {why}"))
}

/// What one of the SM's files gives, of keys that are called `kind`.
fn key_file(path: &Path, kind: &str) -> (Grade, String) {
    let name = path.display();
    match m_keys::read_keys(path) {
        Ok(keys) => match keys.values().filter(|&&key| key != Key::default()).count() {
            0 => (Grade::Ok, format!("{name} holds no {kind}")),
            count => (Grade::Ok, format!("{} from {name}", units::plural(count, kind))),
        },
        Err(FileError::Unreadable { cause, .. }) if cause.kind() == ErrorKind::NotFound => {
            (Grade::Ok, format!("no {kind}, since there is no {name}"))
        }
        Err(fault) => (Grade::Warning, format!("{fault}; if the fabric has {kind}s, let this user read that file")),
    }
}

fn keys(plan: &RunPlan) -> Line {
    let files = KeyFiles::new(plan.site.sm_cache.clone(), Default::default());
    let (mut grade, mut from_sm) = match plan.site.m_key {
        Some(_) => (Grade::Ok, "one M_Key from -y".to_owned()),
        None => key_file(&files.guid2mkey(), "M_Key"),
    };
    if files.guid2vskey().exists() {
        let (vs_grade, vs_keys) = key_file(&files.guid2vskey(), "VS_Key");
        if vs_grade != Grade::Ok {
            grade = vs_grade;
        }
        from_sm += &format!("; {vs_keys}");
    }
    let conf = ibdiag_conf::read(&plan.machine.file(ibdiag_conf::DEFAULT_PATH));
    let has_sa_key = conf.is_ok_and(|conf| conf.sa_key.unwrap_or_default() != Key::default());
    let sa_key = if has_sa_key { "an SA key from ibdiag.conf" } else { "no SA key" };
    Line::new(grade, "keys", format!("{sa_key}; {from_sm}"))
}
