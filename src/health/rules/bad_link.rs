//! Physical errors rising on a link.

use crate::{
    fabric::{FindingKind, PortIndex, units},
    health::{
        candidate::Candidate,
        evidence::Signal,
        facts::{Breach, Facts},
        wording::Wording,
    },
    wire::Counter::{self, *},
};

pub fn candidates(facts: &Facts) -> Vec<Candidate> {
    let breaches = facts.breaches(FindingKind::BadLink).into_iter();
    breaches.map(|breach| breach.candidate(facts, FindingKind::BadLink, describe)).collect()
}

fn describe(facts: &Facts, breach: Breach) -> Wording {
    let (near, far) = (breach.port, facts.topology().far_end(breach.port));
    let is_breached = |port| {
        facts
            .series(port)
            .any(|(signal, series)| signal.kind() == Some(FindingKind::BadLink) && facts.severity(series).is_some())
    };
    let series = facts.series(near).find(|(signal, _)| *signal == breach.signal);
    let span = series.map(|(signal, series)| facts.span(signal, series)).unwrap_or_default();
    let since = if matches!(breach.signal, Signal::SinceBaseline(_)) { " since the baseline" } else { "" };
    let noun = noun(breach.signal.counter());
    let summary = format!("{} in {}{since}", units::plural(breach.count as usize, noun), units::duration(span));
    let direction = match far {
        Some(far) if is_breached(far) => "in both directions".into(),
        Some(far) => format!(
            "in the direction {} -> {}",
            facts.topology().node_of(far).title(),
            facts.topology().node_of(near).title()
        ),
        None => "on arrival".into(),
    };
    let mut wording = Wording::at(facts.link(near), summary, advice(facts, near));
    wording.text += &format!(", {direction}");
    let estimate = bit_error_rate(facts, near);
    if let Some(rate) = estimate {
        wording.text += &format!("; bit error rate about {rate:.0e} (an estimate from the counters)");
    }
    wording
        .because(facts.rises(near, &[FindingKind::BadLink, FindingKind::Flapping, FindingKind::Discards]))
        .because(facts.link_state(near))
}

fn noun(counter: Counter) -> &'static str {
    match counter {
        SymbolErrorCounter => "symbol error",
        LinkErrorRecoveryCounter => "retraining",
        LocalLinkIntegrityErrors => "link integrity error",
        ExcessiveBufferOverrunErrors | PortBufferOverrunErrors => "buffer overrun",
        PortMalformedPktErrors => "malformed packet",
        FECUncorrectableBlockCounter => "uncorrectable FEC block",
        _ => "damaged packet",
    }
}

/// Each error is at least one bad bit, and a link signals at its full rate whether or not it carries data.
fn bit_error_rate(facts: &Facts, port: PortIndex) -> Option<f64> {
    let link = &facts.topology()[port].link;
    let bits_a_second = f64::from(link.width?.lanes()) * link.speed?.signalling_gbps() * 1e9;
    let counts_bits = |signal: Signal| match signal.counter() {
        PortRcvErrors => is_physical(facts, port),
        counter => matches!(counter, SymbolErrorCounter | FECUncorrectableBlockCounter),
    };
    let all = facts.series(port).filter(|(signal, _)| counts_bits(*signal));
    let rates = all.map(|(signal, series)| series.total() as f64 / facts.span(signal, series).as_secs_f64());
    rates.filter(|rate| rate.is_finite()).reduce(f64::max).map(|rate| rate / bits_a_second)
}

/// False where the details put everything down to overruns or malformed packets.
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
