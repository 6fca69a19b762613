//! Counted acknowledgements, as a table or as JSON.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use strum::VariantArray;

use crate::{
    fabric::adapters::{AckCounts, AckTally},
    units::plural,
    wire::{
        aeth::NakReason,
        rdma_packet::{Acknowledgement, Endpoint, Flow},
    },
};

/// One line of the listing. `position` counts packets or lines from 1, and `unit` says which.
pub fn write_one(out: &mut dyn Write, found: &Acknowledgement, unit: &str, position: u64) -> io::Result<()> {
    let Acknowledgement { flow, psn, aeth } = found;
    let (detail, qp) = (aeth.syndrome.decode().detail(), flow.qp_name());
    write!(out, "{aeth} {detail} ({unit} {position}, {} > {}, QP {qp}", flow.source, flow.destination)?;
    psn.map_or(Ok(()), |psn| write!(out, ", PSN {psn}"))?;
    writeln!(out, ")")
}

pub fn write_table(out: &mut dyn Write, tally: &AckTally, unit: &str) -> io::Result<()> {
    const HEADINGS: [&str; 8] = ["SOURCE", "DESTINATION", "QP", "ACK", "RNRNAK", "NAK", "RESERVED", "NAK REASONS"];
    let flows = tally.worst_first();
    let row = |(flow, counts): &(Flow, AckCounts)| {
        cells([flow.source.to_string(), flow.destination.to_string(), flow.qp_name()], counts)
    };
    let total = (flows.len() > 1).then(|| cells(["total".into(), String::new(), String::new()], &tally.totals));
    let rows = || [HEADINGS.map(String::from)].into_iter().chain(flows.iter().map(row)).chain(total.clone());
    if !flows.is_empty() {
        let widths =
            rows().fold([0; 8], |widths, row| std::array::from_fn(|column| row[column].len().max(widths[column])));
        for row in rows() {
            let padded = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| match column {
                3..=6 => format!("{cell:>width$}"),
                _ => format!("{cell:<width$}"),
            });
            writeln!(out, "{}", padded.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        writeln!(out)?;
    }
    let found = plural(tally.acknowledgements() as usize, "acknowledgement");
    let skipped = plural(tally.skipped as usize, &format!("other {unit}"));
    writeln!(out, "{found} in {}; {skipped} skipped.", plural(flows.len(), "flow"))?;
    writeln!(out, "{}", tally.totals.conclusion())
}

fn cells([source, destination, qp]: [String; 3], counts: &AckCounts) -> [String; 8] {
    let [ack, rnr_nak, nak, reserved] =
        [counts.ack, counts.rnr_nak, counts.nak(), counts.reserved].map(|n| n.to_string());
    let seen = NakReason::VARIANTS.iter().copied().filter(|&reason| counts.nak_for(reason) > 0);
    let reasons: Vec<_> = seen.map(|reason| format!("{} {}", counts.nak_for(reason), reason.name())).collect();
    [source, destination, qp, ack, rnr_nak, nak, reserved, reasons.join(", ")]
}

/// `complete` is false if the file could not be read to its end.
pub fn write_json(out: &mut dyn Write, tally: &AckTally, complete: bool) -> io::Result<()> {
    let flow = |(flow, counts): (Flow, AckCounts)| FlowJson {
        source: flow.source,
        destination: flow.destination,
        qp: flow.qp,
        counts: counts.into(),
    };
    let document = Document {
        counts: tally.totals.into(),
        flows: tally.worst_first().into_iter().map(flow).collect(),
        skipped: tally.skipped,
        complete: complete && tally.clipped == 0 && tally.lost == 0,
        conclusion: tally.totals.conclusion(),
    };
    serde_json::to_writer(&mut *out, &document)?;
    writeln!(out)
}

#[derive(Serialize)]
struct Document {
    #[serde(flatten)]
    counts: CountsJson,
    flows: Vec<FlowJson>,
    skipped: u64,
    complete: bool,
    conclusion: String,
}

#[derive(Serialize)]
struct FlowJson {
    #[serde(serialize_with = "address")]
    source: Endpoint,
    #[serde(serialize_with = "address")]
    destination: Endpoint,
    qp: Option<u32>,
    #[serde(flatten)]
    counts: CountsJson,
}

#[derive(Serialize)]
struct CountsJson {
    ack: u64,
    rnr_nak: u64,
    nak: u64,
    reserved: u64,
    #[serde(serialize_with = "reasons")]
    nak_reasons: AckCounts,
}

impl From<AckCounts> for CountsJson {
    fn from(counts: AckCounts) -> Self {
        let AckCounts { ack, rnr_nak, reserved, .. } = counts;
        Self { ack, rnr_nak, nak: counts.nak(), reserved, nak_reasons: counts }
    }
}

/// A LID is a number, as in the snapshot document.
fn address<S: Serializer>(endpoint: &Endpoint, serializer: S) -> Result<S::Ok, S::Error> {
    match endpoint {
        Endpoint::Lid(lid) => serializer.serialize_u32(*lid),
        Endpoint::Ip(address) => serializer.collect_str(address),
        Endpoint::Unknown => serializer.serialize_none(),
    }
}

fn reasons<S: Serializer>(counts: &AckCounts, serializer: S) -> Result<S::Ok, S::Error> {
    let key = |reason| match reason {
        NakReason::PsnSequenceError => "psn_sequence_error",
        NakReason::InvalidRequest => "invalid_request",
        NakReason::RemoteAccessError => "remote_access_error",
        NakReason::RemoteOperationalError => "remote_operational_error",
        NakReason::InvalidRdRequest => "invalid_rd_request",
        NakReason::Reserved => "reserved_code",
    };
    serializer.collect_map(NakReason::VARIANTS.iter().map(|&reason| (key(reason), counts.nak_for(reason))))
}
