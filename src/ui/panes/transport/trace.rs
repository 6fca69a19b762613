//! The flows of a followed trace.

use ratatui::text::{Line, Span};

use super::count;
use crate::{
    fabric::adapters::{AckCounts, Trace},
    ui::{
        theme::Tone,
        widgets::{Canvas, Column, Table, text},
    },
    units,
    wire::rdma_packet::Flow,
};

#[derive(Clone, Copy)]
enum Key {
    Source,
    Destination,
    Qp,
    Ack,
    NotReady,
    Sequence,
    Fatal,
    Reserved,
}

/// `filter` is in lower case, and matches a flow's LIDs and QP.
pub fn section(canvas: &Canvas, trace: &Trace, filter: &str) -> Vec<Line<'static>> {
    let theme = canvas.theme;
    let width = canvas.width();
    let title = format!("Trace {}, since start", text::fit_name(theme, &trace.path, width.saturating_sub(24)));
    let mut lines = vec![text::heading(theme, &title, width)];
    let lost = (trace.lost > 0).then(|| format!("The kernel dropped {}.", units::plural(trace.lost as usize, "event")));
    for warning in trace.fault.iter().map(|fault| format!("It cannot be read: {fault}")).chain(lost) {
        lines.extend(text::paragraph(theme, Tone::Warning, " ", &warning, width));
    }
    let skipped = units::plural(trace.skipped as usize, "other line");
    lines.extend(text::paragraph(
        theme,
        Tone::Plain,
        " ",
        &format!("{} {skipped} skipped.", trace.totals.conclusion()),
        width,
    ));

    let columns = vec![
        Column::name(Key::Source, "Source", 9, 12),
        Column::name(Key::Destination, "Destination", 11, 12),
        Column::words(Key::Qp, "QP", 8, 8),
        Column::number(Key::Ack, "ACK", 7).priority(1),
        Column::number(Key::NotReady, "RNR NAK", 7),
        Column::number(Key::Sequence, "Seq NAK", 7),
        Column::number(Key::Fatal, "Fatal", 6),
        Column::number(Key::Reserved, "Reserved", 8).priority(2),
    ];
    let table = Table::new(canvas, columns);
    let row = |(flow, counts): &(Flow, AckCounts)| {
        table.row(None, |key, _| match key {
            Key::Source => Span::raw(flow.source.to_string()),
            Key::Destination => Span::raw(flow.destination.to_string()),
            Key::Qp => Span::raw(flow.qp_name()),
            Key::Ack => count(canvas, Some(counts.ack), Tone::Plain),
            Key::NotReady => count(canvas, Some(counts.rnr_nak), Tone::Warning),
            Key::Sequence => count(canvas, Some(counts.sequence_naks()), Tone::Critical),
            Key::Fatal => count(canvas, Some(counts.fatal_naks()), Tone::Critical),
            Key::Reserved => count(canvas, Some(counts.undefined()), Tone::Warning),
        })
    };
    let matches = |flow: &Flow| {
        format!("{} {} {}", flow.source, flow.destination, flow.qp_name()).to_lowercase().contains(filter)
    };
    let mut flows = trace.flows.iter().filter(|(flow, _)| matches(flow)).peekable();
    lines.extend(flows.peek().map(|_| table.heading()));
    lines.extend(flows.map(row));
    lines
}
