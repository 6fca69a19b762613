//! Physical errors rising on a link.

use super::{breach::Breach, candidate::Candidate, disabling::Disabling, facts::Facts};
use crate::{
    fabric::{PortIndex, ReadStatus},
    health::{
        FindingKind,
        evidence::series::Series,
        time::between,
        wording::{Wording, noun},
    },
    units,
    wire::Counter::{self, *},
};

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let disabling = Disabling::default();
    let candidate = |breach: Breach| {
        let disabling = disabling.clone();
        breach.candidate(facts, FindingKind::BadLink, move |facts, breach| describe(facts, breach, &disabling))
    };
    Breach::all(facts, FindingKind::BadLink).into_iter().map(candidate).collect()
}

fn describe(facts: &Facts, breach: Breach, disabling: &Disabling) -> Wording {
    let (near, far) = (breach.port, facts.topology().far_end(breach.port));
    let is_breached = |port| {
        facts
            .series(port)
            .any(|(signal, series)| signal.kind() == Some(FindingKind::BadLink) && series.severity().is_some())
    };
    let summary = format!(
        "{} {}",
        units::plural(breach.count as usize, noun(breach.signal.counter())),
        facts.during(breach.span)
    );
    let direction = match far {
        Some(far) if is_breached(far) => "in both directions".into(),
        _ => format!("arriving at {}", facts.node_of(near)),
    };
    let mut wording = Wording::at(facts.link(near), summary, advice(facts, near));
    wording.text += &format!(", {direction}");
    if FindingKind::BadLink.calls_for_disabling(breach.severity) && !facts.is_of_own_host {
        wording.disabling = disabling.advice(facts, near);
    }
    if facts.topology()[near].is_listed_down() {
        wording.text += "; the link is down";
    }
    let estimate = bit_error_rate(facts, near);
    if let Some(rate) = estimate {
        wording.text += &format!("; bit error rate about {rate:.0e} (an estimate from the counters)");
    }
    wording
        .because(facts.rises(near, &[FindingKind::BadLink, FindingKind::Flapping, FindingKind::Discards]))
        .because(facts.link_state(near))
        .for_now(why_still_open(facts, breach))
        .for_now(facts.errors_to_be_judged(near))
}

/// A bad link closes only when it is seen to heal, so one whose errors are long past says what is lacking.
fn why_still_open(facts: &Facts, breach: Breach) -> Option<String> {
    if between(breach.latest, facts.now) < facts.thresholds.quiet + facts.thresholds.settle {
        return None;
    }
    let (reading, port) = (&facts.snapshot.readings[breach.port], facts.port(breach.port));
    let why = if !facts.topology()[breach.port].is_up() {
        "it is down".into()
    } else if reading.status != ReadStatus::Ok {
        format!("{port} was not read")
    } else if reading.blind().contains(breach.signal.counter()) {
        format!("the counter at {port} is stuck until it is reset")
    } else {
        format!("it has yet to carry traffic for {} without errors", units::duration(facts.thresholds.quiet))
    };
    Some(format!(
        "The link has not been seen to heal: {why}. After a repair, run fabrictop verify or fabrictop repaired"
    ))
}

/// Each error is at least one bad bit, and a link signals at its full rate whether or not it carries data.
fn bit_error_rate(facts: &Facts, port: PortIndex) -> Option<f64> {
    let link = &facts.topology()[port].link;
    let bits_a_second = f64::from(link.width?.lanes()) * link.speed?.signalling_gbps() * 1e9;
    let counts_bits = |counter| match counter {
        PortRcvErrors => is_physical(facts, port),
        FECUncorrectableBlockCounter => !facts.thresholds.limits_at(counter, link.speed).is_empty(),
        _ => counter == SymbolErrorCounter,
    };
    let a_second = |series: &Series| series.total() as f64 / series.span().length().as_secs_f64();
    let all = facts.series(port).filter(|(signal, _)| counts_bits(signal.counter()));
    // What we watched may be a burst that the time since an earlier look would dilute.
    let rates = all.flat_map(|(_, series)| [a_second(series), a_second(&series.watched_part())]);
    rates.filter(|rate| rate.is_finite()).reduce(f64::max).map(|rate| rate / bits_a_second)
}

/// Whether the errors speak of the cable. They do not where the details put everything down to overruns or malformed packets.
fn is_physical(facts: &Facts, port: PortIndex) -> bool {
    let any = |counters: &[Counter]| counters.iter().any(|&counter| facts.risen(port, counter) > 0);
    any(&[
        SymbolErrorCounter,
        LinkErrorRecoveryCounter,
        LocalLinkIntegrityErrors,
        PortLocalPhysicalErrors,
        FECUncorrectableBlockCounter,
    ]) || !any(&[PortMalformedPktErrors, PortBufferOverrunErrors, ExcessiveBufferOverrunErrors])
}

fn advice(facts: &Facts, port: PortIndex) -> &'static str {
    if is_physical(facts, port) {
        "Reseat and clean both ends; if the errors go on, replace the cable. Then run fabrictop verify."
    } else if facts.risen(port, PortMalformedPktErrors) > 0 {
        "The far end sends malformed packets: check its firmware first, then the cable."
    } else {
        "The far end sends more than it has credit for: compare MTU, virtual lanes and firmware at both ends."
    }
}
