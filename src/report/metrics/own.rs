//! The `fabrictop_` metrics.

use std::collections::{BTreeMap, BTreeSet};

use strum::VariantArray;

use super::{Device, Family, Samples, Scrape, Source, label_guid};
use crate::{
    fabric::{End, Phase, ReadStatus, Severity, Subscription, SweepSummary, Topology, label},
    health::{
        Finding, FindingKind, Snapshot,
        verdict::{Standing, Verdict},
    },
    wire::{
        CounterSet,
        trap::{TRAPS, TrapNumber},
    },
};

pub(super) fn families() -> Vec<Family> {
    let mut families = vec![
        Family::once("fabrictop_info", "The version, and the port through which the fabric is read.", info),
        number("sweeps_total", "Sweeps that have ended.", |scrape| Some(scrape.snapshot.sweep_count as f64)),
        of_sweep("sweep_duration_seconds", "How long the latest sweep took.", |sweep| sweep.duration.as_secs_f64()),
        of_sweep("sweep_period_seconds", "The time from one sweep to the next.", |sweep| sweep.period.as_secs_f64()),
        of_sweep("sweep_queries", "Queries in the latest sweep.", |sweep| sweep.mads as f64),
        number("sweep_age_seconds", "The time since the latest sweep ended.", |scrape| {
            Some(scrape.now.duration_since(scrape.snapshot.sweep?.ended.wall).as_secs_f64().max(0.0))
        }),
        of_sweep("unanswered_ports", "Ports that did not answer the latest sweep.", |sweep| sweep.unanswered.into()),
        flag("local_port_up", "0 while our own link is down and nothing can be read.", |snapshot| {
            (snapshot.phase != Phase::Discovering).then_some(snapshot.phase == Phase::Polling)
        }),
        flag("sm_up", "1 if a master subnet manager answers.", |snapshot| {
            (snapshot.managers.checked && snapshot.phase == Phase::Polling)
                .then_some(snapshot.managers.master.is_some())
        }),
        flag("subscribed", "1 while the subnet manager forwards its notices to us.", |snapshot| {
            Some(snapshot.managers.subscription == Subscription::Active)
        }),
        Family::once("fabrictop_traps_total", "Notices received, by trap number.", traps),
        Family::once("fabrictop_verdict", "1 for the standing that the fabric has now, and 0 for the others.", verdict),
        Family::once("fabrictop_findings", "Open findings that are not muted.", finding_counts),
        Family {
            name: "fabrictop_finding_info".into(),
            help: "An open finding and the ends of its link.".into(),
            source: Source::EachFinding(finding_info),
        },
        // Apart from the finding's own series, which must not begin anew when the advice changes.
        Family {
            name: "fabrictop_finding_advice_info".into(),
            help: "What to do about an open finding.".into(),
            source: Source::EachFinding(|_, finding, out| {
                out.add(&[("id", &finding.id.0), ("advice", &finding.advice)], 1)
            }),
        },
        Family::of_ports("fabrictop_port_state", "1 down, 2 init, 3 armed, 4 active.", None, |snapshot, port, _| {
            state_code(snapshot, port.state as u8)
        }),
        Family::of_ports(
            "fabrictop_port_physical_state",
            "1 sleep, 2 polling, 3 disabled, 4 training, 5 link up, 6 error recovery, 7 PHY test.",
            None,
            |snapshot, port, _| state_code(snapshot, port.physical as u8),
        ),
        Family::of_ports("fabrictop_port_answered", "0 if the port could not be read.", None, |_, _, reading| {
            (reading.status != ReadStatus::Skipped).then_some(u8::from(reading.status == ReadStatus::Ok))
        }),
        Family::of_devices("fabrictop_port_saturated", "A counter that has stopped at its maximum.", None, saturated),
    ];
    families.extend(CounterSet::DISCARD_DETAILS.iter().map(|counter| Family::of_counter("fabrictop", None, counter)));
    families
}

fn number(name: &str, help: &str, value: impl Fn(&Scrape) -> Option<f64> + Send + Sync + 'static) -> Family {
    Family::once(&format!("fabrictop_{name}"), help, move |scrape, out| {
        if let Some(value) = value(scrape) {
            out.add(&[], value);
        }
    })
}

fn of_sweep(name: &str, help: &str, value: fn(&SweepSummary) -> f64) -> Family {
    number(name, help, move |scrape| scrape.snapshot.sweep.as_ref().map(value))
}

fn flag(name: &str, help: &str, value: fn(&Snapshot) -> Option<bool>) -> Family {
    number(name, help, move |scrape| value(&scrape.snapshot).map(f64::from))
}

/// Code 0 is a state that was not read, and with our own link down no state is current.
fn state_code(snapshot: &Snapshot, code: u8) -> Option<u8> {
    (code != 0 && snapshot.phase == Phase::Polling).then_some(code)
}

fn info(scrape: &Scrape, out: &mut Samples) {
    let origin = &scrape.snapshot.origin;
    out.add(
        &[("device", &origin.device), ("simulated", &origin.simulated), ("version", &env!("CARGO_PKG_VERSION"))],
        1,
    );
}

/// The standard traps start at 0, since `increase` misses the first of a series.
fn traps(scrape: &Scrape, out: &mut Samples) {
    let counts = &scrape.snapshot.trap_counts;
    let traps: BTreeSet<_> = TRAPS.iter().map(|trap| Some(trap.number)).chain(counts.keys().copied()).collect();
    for trap in traps {
        let number = trap.map_or_else(|| "vendor".to_owned(), |trap| trap.to_string());
        let name = trap.map_or("Vendor notice", TrapNumber::name);
        out.add(&[("name", &name), ("trap", &number)], counts.get(&trap).unwrap_or(&0));
    }
}

fn verdict(Scrape { snapshot, .. }: &Scrape, out: &mut Samples) {
    let now = Verdict::of_present(snapshot).standing;
    for &standing in Standing::VARIANTS {
        out.add(&[("standing", &standing.name())], u8::from(standing == now));
    }
}

fn finding_counts(Scrape { snapshot, .. }: &Scrape, out: &mut Samples) {
    if snapshot.sweep.is_none() {
        return;
    }
    let mut counts = BTreeMap::<_, usize>::new();
    for finding in snapshot.findings.iter().filter(|finding| finding.mute.is_none()) {
        *counts.entry((finding.kind, finding.severity)).or_default() += 1;
    }
    for kind in FindingKind::ALL {
        for severity in [Severity::Critical, Severity::Warning, Severity::Info] {
            out.add(&[("kind", &kind), ("severity", &severity)], counts.get(&(kind, severity)).unwrap_or(&0));
        }
    }
}

/// Its text is no label: that changes with every count, and each change would begin a new series.
fn finding_info(topology: &Topology, finding: &Finding, out: &mut Samples) {
    let end = |place: usize| finding.ends.get(place).map(|&end| end_labels(topology, end)).unwrap_or_default();
    let ([guid, node, port, label], [peer_guid, peer, peer_port, peer_label]) = (end(0), end(1));
    out.add(
        &[
            ("id", &finding.id.0),
            ("kind", &finding.kind),
            ("severity", &finding.severity),
            ("muted", &finding.mute.is_some()),
            ("guid", &guid),
            ("node", &node),
            ("port", &port),
            ("label", &label),
            ("peer_guid", &peer_guid),
            ("peer", &peer),
            ("peer_port", &peer_port),
            ("peer_label", &peer_label),
        ],
        1,
    );
}

/// GUID, name, port number and panel label.
fn end_labels(topology: &Topology, end: End) -> [String; 4] {
    let port = end.port_id().and_then(|id| topology.port_index(id));
    let panel = port.and_then(|port| label::of_port(topology, port)).unwrap_or_default();
    let guid = port.map_or(end.guid, |port| label_guid(topology, port));
    let name = topology.node_index(end.guid).map_or_else(|| end.guid.to_string(), |n| topology[n].title().to_string());
    [guid.to_string(), name, end.port.map(|port| port.to_string()).unwrap_or_default(), panel.to_string()]
}

fn saturated(device: &Device, out: &mut Samples) {
    for (port, reading) in device.ports().filter(|(_, reading)| reading.status == ReadStatus::Ok) {
        // An error counter whose 64-bit copy still counts has not stopped.
        for counter in (reading.blind() | (reading.saturated - CounterSet::ERRORS)).iter() {
            out.add(&[("counter", &counter), ("guid", &device.guid), ("port", &port.number)], 1);
        }
    }
}
