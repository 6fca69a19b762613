//! A part of the screen that is filled from the top down. What does not fit is left out.

use std::ops::Range;

use ratatui::{
    buffer::Buffer,
    layout::Rect,
    text::{Line, Span},
    widgets::{Block, Clear, Padding, Widget},
};
use thousands::Separable;

use super::{Cursor, text};
use crate::ui::theme::{Theme, Tone};

pub struct Canvas<'a> {
    buffer: &'a mut Buffer,
    /// What is still free.
    area: Rect,
    pub theme: Theme,
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer, area: Rect, theme: Theme) -> Self {
        Self { area: area.intersection(buffer.area), buffer, theme }
    }

    pub fn width(&self) -> usize {
        self.area.width.into()
    }

    /// The rows that are still free.
    pub fn height(&self) -> usize {
        self.area.height.into()
    }

    fn part(&mut self, area: Rect) -> Canvas<'_> {
        Canvas { buffer: self.buffer, area, theme: self.theme }
    }

    /// The free area, which stays free so that something else can be drawn over it.
    pub fn underlay(&mut self) -> Canvas<'_> {
        self.part(self.area)
    }

    /// Takes rows from the top.
    pub fn top(&mut self, rows: usize) -> Canvas<'_> {
        let taken = Rect { height: rows.min(self.height()) as u16, ..self.area };
        self.area = Rect { y: taken.bottom(), height: self.area.height - taken.height, ..self.area };
        self.part(taken)
    }

    /// Takes rows from the bottom.
    pub fn bottom(&mut self, rows: usize) -> Canvas<'_> {
        let height = rows.min(self.height()) as u16;
        self.area.height -= height;
        self.part(Rect { y: self.area.bottom(), height, ..self.area })
    }

    /// Takes columns from the left.
    pub fn left(&mut self, columns: usize) -> Canvas<'_> {
        let taken = Rect { width: columns.min(self.width()) as u16, ..self.area };
        self.area = Rect { x: taken.right(), width: self.area.width - taken.width, ..self.area };
        self.part(taken)
    }

    /// Leaves columns at the right free.
    pub fn keep_margin(&mut self, columns: u16) {
        self.area.width = self.area.width.saturating_sub(columns);
    }

    /// Clears a framed box in the middle, and gives its inside.
    pub fn dialog(&mut self, title: &str, width: usize, height: usize) -> Canvas<'_> {
        let width = (width + 4).min(self.width()) as u16;
        let height = (height + 2).min(self.height()) as u16;
        let x = self.area.x + (self.area.width - width) / 2;
        let y = self.area.y + (self.area.height - height) / 2;
        let area = Rect { x, y, width, height };
        let frame = Block::bordered()
            .border_set(self.theme.glyphs().border)
            .padding(Padding::horizontal(1))
            .title(self.theme.span(Tone::Heading, format!(" {title} ")));
        let inside = frame.inner(area).intersection(area);
        // Stray letters beside the frame would read as part of it.
        Clear.render(Rect { y, height, ..self.area }, self.buffer);
        frame.render(area, self.buffer);
        self.part(inside)
    }

    pub fn line(&mut self, line: impl Into<Line<'static>>) {
        let line = line.into();
        let row = self.top(1).area;
        if !row.is_empty() {
            self.buffer.set_style(row, line.style);
            self.buffer.set_line(row.x, row.y, &line, row.width);
        }
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = Line<'static>>) {
        lines.into_iter().take(self.height()).for_each(|line| self.line(line));
    }

    pub fn blank(&mut self) {
        self.top(1);
    }

    /// Text wrapped to the width.
    pub fn paragraph(&mut self, tone: Tone, text: &str) {
        self.lines(text::paragraph(self.theme, tone, " ", text, self.width()));
    }

    /// The line that heads a pane: what it lists, then how. Empty notes are left out.
    pub fn caption(&mut self, title: String, notes: impl IntoIterator<Item = String>) {
        let separator = self.theme.glyphs().separator;
        let notes: String =
            notes.into_iter().filter(|note| !note.is_empty()).flat_map(|note| [separator.into(), note]).collect();
        let notes = text::fit(self.theme, &notes, self.width().saturating_sub(text::width(&title) + 1));
        self.line(vec![Span::raw(" "), self.theme.span(Tone::Strong, title), Span::raw(notes)]);
    }

    /// Which of a list's `rows` fit, `row` among them. If some do not, the last line is taken to say how many.
    pub fn window(&mut self, cursor: &mut Cursor, row: usize, rows: usize) -> Range<usize> {
        self.window_sharing(cursor, row, rows, 0)
    }

    /// As [`Self::window`], for a list that has `other_lines` among its rows.
    pub fn window_sharing(&mut self, cursor: &mut Cursor, row: usize, rows: usize, other_lines: usize) -> Range<usize> {
        let shown = cursor.window(row, rows, self.room_for(rows + other_lines).saturating_sub(other_lines));
        self.count_hidden(&shown, rows);
        shown
    }

    /// As many of `lines` as fit, from where the user has scrolled to.
    pub fn scrolled(&mut self, lines: Vec<Line<'static>>, scroll: &mut Cursor) {
        let shown = scroll.scroll(lines.len(), self.room_for(lines.len()));
        self.count_hidden(&shown, lines.len());
        self.lines(lines.into_iter().skip(shown.start));
    }

    /// The height, less the line that a list too long for it takes to say so.
    pub fn room_for(&self, rows: usize) -> usize {
        if rows > self.height() && self.height() > 1 { self.height() - 1 } else { self.height() }
    }

    /// Takes the last line to say how many of `rows` are above and below those `shown`, if any are.
    pub fn count_hidden(&mut self, shown: &Range<usize>, rows: usize) {
        if shown.len() == rows || shown.len() >= self.height() {
            return;
        }
        let glyphs = self.theme.glyphs();
        let mut words = String::new();
        for (count, mark) in [(shown.start, glyphs.ascending), (rows - shown.end, glyphs.descending)] {
            if count > 0 {
                words += &format!(" {} more {} ", count.separate_with_commas(), mark.trim());
            }
        }
        let line = self.theme.span(Tone::Faint, text::pad_left(&words, self.width()));
        self.bottom(1).line(line);
    }
}
