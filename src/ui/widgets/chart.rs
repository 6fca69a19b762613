//! Amounts as shapes. A sample that is missing is blank, and so differs from 0.

use ratatui::text::{Line, Span};

use super::text;
use crate::{
    fabric::History,
    ui::theme::{Theme, Tone},
};

/// A trend in a table fills only this much of its row, so that busy rows do not run together.
const TREND_HEIGHT: f64 = 0.74;

/// The glyph for a share from 0 to 1.
pub fn level(theme: Theme, share: f64) -> &'static str {
    let levels = &theme.glyphs().levels;
    levels[((share * levels.len() as f64) as usize).min(levels.len() - 1)]
}

/// As [`level`], for a cell that has others above it.
pub fn low_level(theme: Theme, share: f64) -> &'static str {
    level(theme, share.min(1.0) * TREND_HEIGHT)
}

pub fn peak(samples: &[Option<f64>]) -> f64 {
    samples.iter().flatten().copied().fold(0.0, f64::max)
}

fn share(amount: f64, full: f64) -> f64 {
    if full > 0.0 { amount / full } else { 0.0 }
}

/// The latest `width` samples in one row, newest on the right, with `full` at the top.
pub fn trend(theme: Theme, samples: &[Option<f64>], full: f64, width: usize) -> String {
    let shown = &samples[samples.len().saturating_sub(width)..];
    let glyphs = shown.iter().map(|sample| sample.map_or(" ", |amount| low_level(theme, share(amount, full))));
    text::pad_left(&glyphs.collect::<String>(), width)
}

/// A share from 0 to 1 as a horizontal bar.
pub fn bar(theme: Theme, share: f64, width: usize) -> String {
    let filled = ((share * width as f64).round() as usize).min(width);
    theme.glyphs().bar.repeat(filled) + &theme.glyphs().dot.repeat(width - filled)
}

/// A sample for each sweep, over several rows.
pub struct Graph {
    /// Oldest first.
    pub samples: Vec<Option<f64>>,
    /// The amount at the top.
    pub full: f64,
    pub tone: Tone,
}

impl Graph {
    /// How many sweeps a graph of this width shows.
    pub fn sweeps_in(width: usize) -> usize {
        width.div_ceil(columns_per_sample(width))
    }

    /// The newest sample is on the right.
    pub fn lines(&self, theme: Theme, width: usize, height: usize) -> Vec<Line<'static>> {
        let widened = self.samples.iter().flat_map(|&sample| std::iter::repeat_n(sample, columns_per_sample(width)));
        let columns: Vec<Option<f64>> = widened.collect();
        let shown = &columns[columns.len().saturating_sub(width)..];
        let row = |row: usize| {
            let glyph = |sample: &Option<f64>| match sample.map(|amount| share(amount, self.full) * height as f64) {
                Some(rows) if row == 0 || rows > row as f64 => level(theme, rows - row as f64),
                _ => " ",
            };
            let before_start = if row == 0 { theme.glyphs().dot } else { " " };
            let tone = if self.full > 0.0 { self.tone } else { Tone::Faint };
            let shapes: Span = theme.span(tone, shown.iter().map(glyph).collect::<String>());
            Line::from(vec![theme.span(Tone::Faint, before_start.repeat(width - shown.len())), shapes])
        };
        (0..height).rev().map(row).collect()
    }
}

/// So that a whole history fills any width.
fn columns_per_sample(width: usize) -> usize {
    width.div_ceil(History::SWEEPS).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ui::theme::Colours;

    #[test]
    fn a_missed_sweep_is_not_a_zero() {
        let theme = Theme { colours: Colours::None, unicode: true };
        let samples = vec![Some(0.0), None, Some(4.0), Some(8.0)];
        assert_eq!(trend(theme, &samples, 8.0, 5), " ▁ ▃▆");
        let lines = Graph { samples, full: 8.0, tone: Tone::Plain }.lines(theme, 5, 2);
        assert_eq!(lines.iter().map(Line::to_string).collect::<Vec<_>>(), ["    █", "·▁ ██"]);
    }
}
