//! A port's or a switch's state in one character, for the map, the faceplate and the host grid.

use std::collections::{BTreeMap, BTreeSet};

use ratatui::text::{Line, Span};

use super::{
    theme::{Theme, Tone},
    view::View,
    widgets::chart,
};
use crate::{
    fabric::{End, NodeIndex, PortIndex, ReadStatus, Severity},
    wire::PortState,
};

/// From the least remarkable to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// No cable was ever seen in it.
    Empty,
    Good,
    /// A finding that is only information, or is muted.
    Noted,
    Unread,
    /// An adapter that like hosts have and this one lacks, or an empty port in which the plan has a cable.
    Missing,
    Down,
    Slow,
    Warning,
    Critical,
}

impl Mark {
    pub fn of_port(view: &View, index: PortIndex) -> Self {
        let snapshot = &view.snapshot;
        let port = &snapshot.topology[index];
        let planned = snapshot.plan.as_ref().and_then(|plan| plan.cable_at(index));
        let awaits_cable = planned.is_some() && !port.is_up() && snapshot.topology.far_end(index).is_none();
        match view.trouble(snapshot.topology.id(index)) {
            Some(Severity::Critical) => Self::Critical,
            _ if port.state == PortState::Unknown => Self::Unread,
            _ if awaits_cable => Self::Missing,
            None if port.state == PortState::Down && port.former_peer.is_none() => Self::Empty,
            _ if port.state == PortState::Down => Self::Down,
            Some(Severity::Warning) => Self::Warning,
            _ if port.state != PortState::Active => Self::Down,
            _ if snapshot.readings[index].status != ReadStatus::Ok => Self::Unread,
            Some(Severity::Info) => Self::Noted,
            None => Self::Good,
        }
    }

    /// Good only if all of its links in scope were read.
    pub fn of_node(view: &View, node: NodeIndex) -> Self {
        let snapshot = &view.snapshot;
        let topology = &snapshot.topology;
        let is_unread = |port: PortIndex| {
            let may_be_up = topology[port].is_up() || topology[port].state == PortState::Unknown;
            may_be_up && snapshot.in_scope(port) && snapshot.readings[port].status != ReadStatus::Ok
        };
        match view.trouble(End { guid: topology[node].guid, port: None }) {
            Some(Severity::Critical) => Self::Critical,
            _ if topology[node].lost.is_some() => Self::Down,
            Some(Severity::Warning) => Self::Warning,
            _ if topology.ports_of(node).any(|(port, _)| is_unread(port)) => Self::Unread,
            Some(Severity::Info) => Self::Noted,
            None => Self::Good,
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::Empty => Tone::Faint,
            Self::Good => Tone::Good,
            Self::Noted => Tone::Accent,
            Self::Unread | Self::Missing | Self::Down | Self::Slow | Self::Warning => Tone::Warning,
            Self::Critical => Tone::Critical,
        }
    }

    pub fn glyph(self, theme: Theme) -> Span<'static> {
        let glyph = match self {
            Self::Empty => theme.glyphs().dot,
            Self::Good => theme.glyphs().good,
            Self::Noted => "i",
            Self::Unread => "?",
            Self::Missing => theme.glyphs().missing,
            Self::Down => "D",
            Self::Slow => "S",
            Self::Warning => theme.glyphs().warning,
            Self::Critical => "X",
        };
        theme.span(self.tone(), glyph)
    }

    /// For cells with no space between them.
    pub fn packed_glyph(self, theme: Theme) -> Span<'static> {
        if self == Self::Good { theme.span(self.tone(), theme.glyphs().good_small) } else { self.glyph(theme) }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Good => "good",
            Self::Noted => "info",
            Self::Unread => "not read",
            Self::Missing => "missing",
            Self::Down => "down",
            Self::Slow => "slow",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }

    /// The same cell by traffic: its share of capacity, or the mark if that says why there is none.
    pub fn or_load(self, theme: Theme, share: Option<f64>) -> Span<'static> {
        match (self, share) {
            (Self::Empty | Self::Missing | Self::Down, _) => self.glyph(theme),
            (_, Some(share)) => theme.span(Tone::load(share), chart::low_level(theme, share)),
            (_, None) => Self::Unread.glyph(theme),
        }
    }

    /// The tone of a selected row.
    pub fn highlight(self) -> Tone {
        if self >= Self::Unread { self.tone() } else { Tone::Plain }
    }
}

/// Explains good, warning, critical, and whichever other marks are `shown`.
pub fn legend(theme: Theme, shown: impl IntoIterator<Item = Mark>) -> Line<'static> {
    explain(theme, shown.into_iter().chain([Mark::Good, Mark::Warning, Mark::Critical]))
}

/// For a picture by traffic.
pub fn load_legend(theme: Theme, shown: impl IntoIterator<Item = Mark>, full: &str) -> Line<'static> {
    let levels = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0].map(|share| Mark::Good.or_load(theme, Some(share)));
    let mut line = Line::from_iter([Span::raw(" ")].into_iter().chain(levels));
    line.push_span(theme.span(Tone::Faint, format!(" idle to {full} ")));
    let is_drawn = |mark: &Mark| matches!(mark, Mark::Empty | Mark::Unread | Mark::Missing | Mark::Down | Mark::Slow);
    line.spans.extend(explain(theme, shown.into_iter().filter(is_drawn)));
    line
}

fn explain(theme: Theme, marks: impl Iterator<Item = Mark>) -> Line<'static> {
    let entry =
        |mark: Mark| [Span::raw(" "), mark.glyph(theme), theme.span(Tone::Faint, format!(" {} ", mark.meaning()))];
    BTreeSet::from_iter(marks).into_iter().flat_map(entry).collect()
}

/// `2 critical, 1 down`: how many there are of each mark that asks for attention, worst first.
pub fn tally(marks: impl Iterator<Item = Mark>) -> String {
    let mut counts = BTreeMap::<Mark, usize>::new();
    for mark in marks.filter(|&mark| mark >= Mark::Unread) {
        *counts.entry(mark).or_default() += 1;
    }
    counts.iter().rev().map(|(mark, count)| format!("{count} {}", mark.meaning())).collect::<Vec<_>>().join(", ")
}

/// The place of the first among those that stand out most.
pub fn worst<T: Ord>(marks: impl DoubleEndedIterator<Item = T> + ExactSizeIterator) -> usize {
    marks.enumerate().rev().max_by(|(_, a), (_, b)| a.cmp(b)).map_or(0, |(place, _)| place)
}

/// A cell of three columns, in brackets if it is selected.
pub fn cell(theme: Theme, glyph: Span<'static>, selected: bool) -> Span<'static> {
    // In reverse video, a low level would look like a high one.
    let is_level = theme.glyphs().levels.contains(&glyph.content.as_ref());
    if selected && is_level {
        Span::styled(format!("[{glyph}]"), glyph.style.patch(theme.style(Tone::Strong)))
    } else if selected {
        Span::styled(format!("[{glyph}]"), glyph.style.patch(theme.highlight(Tone::Plain)))
    } else {
        Span::styled(format!(" {glyph} "), glyph.style)
    }
}
