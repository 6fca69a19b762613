//! One table for every list. A column appears whole or not at all, and only visible rows are built.

use ratatui::text::{Line, Span};

use super::{Canvas, Cursor, text};
use crate::ui::theme::{Theme, Tone};

const GAP: &str = " ";

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Number,
    Name,
    Words,
    Picture,
}

/// `K` says what a column holds.
pub struct Column<K> {
    key: K,
    title: String,
    content: Content,
    width: usize,
    /// The width that it grows to where there is room.
    wanted: usize,
    /// 0 is never left out while it fits; higher numbers give way first.
    priority: u8,
    sorted: bool,
}

impl<K> Column<K> {
    fn new(key: K, title: &str, content: Content, width: usize, wanted: usize) -> Self {
        Self { key, title: title.to_owned(), content, width, wanted: wanted.max(width), priority: 0, sorted: false }
    }

    /// Aligned right, and never cut.
    pub fn number(key: K, title: &str, width: usize) -> Self {
        Self::new(key, title, Content::Number, width.max(text::width(title)), 0)
    }

    /// Gets its room before any column with a priority, and is shortened in the middle.
    pub fn name(key: K, title: &str, least: usize, wanted: usize) -> Self {
        let wanted = wanted.max(text::width(title));
        Self::new(key, title, Content::Name, least.min(wanted), wanted)
    }

    /// Shortened at the end.
    pub fn words(key: K, title: &str, least: usize, wanted: usize) -> Self {
        Self::new(key, title, Content::Words, least, wanted)
    }

    /// A bar or a trend, which keeps its look in the selected row. Such columns stand last.
    pub fn picture(key: K, title: &str, least: usize, wanted: usize) -> Self {
        Self::new(key, title, Content::Picture, least, wanted)
    }

    pub fn priority(self, priority: u8) -> Self {
        Self { priority, ..self }
    }

    /// With a mark, this is the column that orders the rows, and it never gives way.
    pub fn sorted(self, mark: Option<&str>) -> Self {
        let Some(mark) = mark else { return self };
        let title = self.title + mark;
        let width = self.width.max(text::width(&title));
        Self { title, width, wanted: self.wanted.max(width), sorted: true, ..self }
    }

    fn is_needed(&self) -> bool {
        self.priority == 0 || self.sorted
    }
}

pub struct Table<K> {
    columns: Vec<Column<K>>,
    theme: Theme,
}

impl<K: Copy> Table<K> {
    /// Room goes to the needed columns, then to names, then to the others by priority, and last to words and pictures.
    pub fn new(canvas: &Canvas, columns: Vec<Column<K>>) -> Self {
        let mut waiting: Vec<(usize, Column<K>)> = columns.into_iter().enumerate().collect();
        waiting.sort_by_key(|(_, column)| column.priority);
        let (needed, optional): (Vec<_>, Vec<_>) = waiting.into_iter().partition(|(_, column)| column.is_needed());

        let mut fitting = Fitting { shown: Vec::new(), room: canvas.width() };
        fitting.admit(needed);
        fitting.grow(|column| column.content == Content::Name);
        fitting.admit(optional);
        fitting.grow(|_| true);
        fitting.shown.sort_by_key(|(position, _)| *position);
        Self { columns: fitting.shown.into_iter().map(|(_, column)| column).collect(), theme: canvas.theme }
    }

    /// 0 for a column that had to give way.
    pub fn width_of(&self, key: K) -> usize
    where
        K: PartialEq,
    {
        self.columns.iter().find(|column| column.key == key).map_or(0, |column| column.width)
    }

    pub fn heading(&self) -> Line<'static> {
        let title = |column: &Column<K>| {
            let tone = if column.sorted { Tone::Heading } else { Tone::Faint };
            [Span::raw(GAP), self.fit(column, self.theme.span(tone, column.title.clone()))]
        };
        self.columns.iter().flat_map(title).collect()
    }

    /// `cell` is given each column's key and width. A selected row is highlighted in the tone given.
    pub fn row(&self, selected: Option<Tone>, cell: impl Fn(K, usize) -> Span<'static>) -> Line<'static> {
        let mut line = Line::default();
        for column in &self.columns {
            let content = self.fit(column, cell(column.key, column.width));
            match selected {
                Some(tone) if column.content != Content::Picture => {
                    let lead = if line.spans.is_empty() { ">" } else { GAP };
                    line.push_span(Span::styled(format!("{lead}{content}"), self.theme.highlight(tone)));
                }
                _ => line.spans.extend([Span::raw(GAP), content]),
            }
        }
        line
    }

    /// Fills the canvas with the heading and the rows around the cursor, whose row is highlighted in `tone`.
    pub fn draw(
        &self,
        canvas: &mut Canvas,
        cursor: &mut Cursor,
        len: usize,
        tone: Tone,
        cell: impl Fn(usize, K, usize) -> Span<'static>,
    ) {
        canvas.line(self.heading());
        let selected = cursor.index;
        for row in canvas.window(cursor, selected, len) {
            canvas.line(self.row((row == selected).then_some(tone), |key, width| cell(row, key, width)));
        }
    }

    fn fit(&self, column: &Column<K>, Span { content, style }: Span<'static>) -> Span<'static> {
        let width = column.width;
        let content = match column.content {
            Content::Number => text::pad_left(&content, width),
            Content::Name => text::pad_right(&text::fit_name(self.theme, &content, width), width),
            Content::Words => text::pad_right(&text::fit(self.theme, &content, width), width),
            Content::Picture => text::pad_left(&content, width),
        };
        Span::styled(content, style)
    }
}

/// The columns that have been given room so far, each with its position in the table.
struct Fitting<K> {
    shown: Vec<(usize, Column<K>)>,
    room: usize,
}

impl<K> Fitting<K> {
    fn admit(&mut self, columns: Vec<(usize, Column<K>)>) {
        let mut columns = columns.into_iter().peekable();
        while let Some(first) = columns.next() {
            // Columns of one priority, such as the two directions, come together or not at all.
            let priority = first.1.priority;
            let mut group = vec![first];
            while let Some(next) = columns.next_if(|(_, next)| !next.is_needed() && next.priority == priority) {
                group.push(next);
            }
            let width: usize = group.iter().map(|(_, column)| column.width + GAP.len()).sum();
            if let Some(left) = self.room.checked_sub(width) {
                self.room = left;
                self.shown.extend(group);
            }
        }
    }

    /// Shares the room out evenly.
    fn grow(&mut self, chosen: impl Fn(&Column<K>) -> bool) {
        while self.room > 0 {
            let columns = self.shown.iter_mut().map(|(_, column)| column);
            let wanting = columns.filter(|column| chosen(column) && column.width < column.wanted);
            let Some(narrowest) = wanting.min_by_key(|column| column.width) else { return };
            narrowest.width += 1;
            self.room -= 1;
        }
    }
}
