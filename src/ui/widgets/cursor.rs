//! A place in a list or a picture, and the part of it that is on screen.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    First,
    Last,
}

/// Where an item stands in a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub row: usize,
    pub column: usize,
}

/// How the items were laid out in the last frame, which decides where an arrow leads.
#[derive(Clone, Debug, Default)]
pub enum Layout {
    #[default]
    List,
    /// So many items to a row.
    Grid(usize),
    /// The spot of each item.
    Picture(Vec<Spot>),
}

#[derive(Clone, Debug, Default)]
pub struct Cursor {
    pub index: usize,
    pub layout: Layout,
    /// The first row on screen.
    offset: usize,
    /// How many rows were on screen in the last frame.
    height: usize,
}

impl Cursor {
    pub fn at(index: usize) -> Self {
        Self { index, ..Self::default() }
    }

    pub fn step(&mut self, motion: Motion, len: usize) {
        let page = self.height.max(1) as isize;
        let index = match motion {
            Motion::Up => self.rows_away(-1),
            Motion::Down => self.rows_away(1),
            Motion::PageUp => self.rows_away(-page),
            Motion::PageDown => self.rows_away(page),
            Motion::Left => self.columns_away(-1),
            Motion::Right => self.columns_away(1),
            Motion::First => 0,
            Motion::Last => len,
        };
        self.index = index.min(len.saturating_sub(1));
    }

    fn rows_away(&self, rows: isize) -> usize {
        match &self.layout {
            Layout::List => self.index.saturating_add_signed(rows),
            Layout::Grid(per_row) => {
                let top_of_column = self.index.checked_rem(*per_row).unwrap_or(0);
                self.index.checked_add_signed(rows * *per_row as isize).unwrap_or(top_of_column)
            }
            Layout::Picture(spots) => {
                let Some(from) = spots.get(self.index) else { return self.index.saturating_add_signed(rows) };
                let wanted = from.row.saturating_add_signed(rows);
                let that_way = spots.iter().enumerate().filter(|(_, to)| to.row.cmp(&from.row) == rows.cmp(&0));
                let nearest = that_way.min_by_key(|(_, to)| (to.row.abs_diff(wanted), to.column.abs_diff(from.column)));
                nearest.map_or(self.index, |(index, _)| index)
            }
        }
    }

    /// At the end of a row it goes on to the next item.
    fn columns_away(&self, columns: isize) -> usize {
        let next = self.index.saturating_add_signed(columns);
        match &self.layout {
            Layout::List => self.index,
            Layout::Grid(_) => next,
            Layout::Picture(spots) => {
                let Some(from) = spots.get(self.index) else { return next };
                let is_that_way = |to: &Spot| to.row == from.row && to.column.cmp(&from.column) == columns.cmp(&0);
                let that_way = spots.iter().enumerate().filter(|(_, to)| is_that_way(to));
                that_way.min_by_key(|(_, to)| to.column.abs_diff(from.column)).map_or(next, |(index, _)| index)
            }
        }
    }

    /// Which of `rows` to draw, scrolled no more than it takes to show `row`.
    pub fn window(&mut self, row: usize, rows: usize, height: usize) -> Range<usize> {
        self.height = height;
        self.offset = self.offset.max((row + 1).saturating_sub(height)).min(row).min(rows.saturating_sub(height));
        self.offset..rows.min(self.offset + height)
    }

    /// For a text, which has no selection: the lines to draw, of which the cursor is the first.
    pub fn scroll(&mut self, len: usize, height: usize) -> Range<usize> {
        self.index = self.index.min(len.saturating_sub(height));
        self.height = height;
        self.index..len.min(self.index + height)
    }
}
