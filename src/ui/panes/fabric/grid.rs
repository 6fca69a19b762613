//! The host grid: a block for each host, a character for each adapter.

mod slots;

use std::collections::BTreeSet;

use ratatui::text::{Line, Span};
use slots::{Slot, Slots};

use crate::{
    fabric::{Direction, End},
    ui::{
        cells::{self, Field},
        details::{host::Socket, port},
        marks::{self, Mark},
        page::{Page, RowKey},
        place::Place,
        target::KeyTarget,
        theme::Tone,
        view::{Amount, View},
        widgets::{Canvas, Cursor, Layout, text},
    },
    units,
};

const LONGEST_LABEL: usize = 17;

pub struct Grid {
    slots: Slots,
    by_traffic: bool,
    adapters: usize,
    /// The marks that occur, and how often in words.
    marks: BTreeSet<Mark>,
    tally: String,
    label_width: usize,
    home: usize,
}

impl Grid {
    pub fn new(view: &View, by_traffic: bool) -> Self {
        let slots = Slots::new(view);
        let mark = |slot: &Slot| if by_traffic && slot.slow { Mark::Slow } else { slot.mark };
        let present = slots.slots.iter().flatten();
        let is_picked = |slot: &Slot| {
            view.filter.picked.is_some_and(|picked| slot.socket.port() == view.snapshot.topology.port_index(picked))
        };
        let stands_out = |slot: &Slot| (is_picked(slot), by_traffic && slot.slow, slot.mark);
        // Hosts that are longer by far, and those with no name, would cost all the others their room.
        let mut widths: Vec<usize> = slots.hosts.iter().map(|host| text::width(host)).collect();
        widths.sort_unstable();
        Self {
            by_traffic,
            adapters: present.clone().filter(|slot| slot.socket.port().is_some()).count(),
            marks: present.clone().map(mark).collect(),
            tally: marks::tally(present.map(mark)),
            label_width: widths.get(widths.len() / 2).map_or(0, |&width| width.min(LONGEST_LABEL)),
            home: marks::worst(slots.slots.iter().map(|slot| slot.as_ref().map(stands_out))),
            slots,
        }
    }

    fn draw_blocks(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let Slots { hosts, width: block_width, .. } = &self.slots;
        let label = self.label_width;
        // Every host has its name where all fit on the screen; otherwise only the first of each row.
        let named_per_row = (canvas.width() / (label + block_width + 3)).max(1);
        let all_named = named_per_row * canvas.height() >= hosts.len();
        let per_row = if all_named {
            named_per_row
        } else {
            (canvas.width().saturating_sub(label + 1) / (block_width + 1)).max(1)
        };
        cursor.layout = Layout::Grid(per_row * block_width);
        let selected = cursor.index;
        for row in canvas.window(cursor, selected / (per_row * block_width), hosts.len().div_ceil(per_row)) {
            let mut line = Line::default();
            for block in (row * per_row..hosts.len()).take(per_row) {
                if all_named || line.spans.is_empty() {
                    let name = text::pad_right(&view.catalog.shorten(view.theme, &hosts[block], false, label), label);
                    let gap = if line.spans.is_empty() { " " } else { "  " };
                    line.push_span(view.theme.span(Tone::Faint, format!("{gap}{name}")));
                }
                let places = block * block_width..(block + 1) * block_width;
                line.push_span(if places.contains(&selected) { ">" } else { " " });
                for place in places {
                    let glyph = self.slots.get(place).map_or(Span::raw(" "), |slot| self.glyph(view, slot));
                    line.push_span(if place == selected {
                        glyph.patch_style(view.theme.highlight(Tone::Plain))
                    } else {
                        glyph
                    });
                }
            }
            canvas.line(line);
        }
    }

    fn glyph(&self, view: &View, slot: &Slot) -> Span<'static> {
        if !self.by_traffic {
            slot.mark.packed_glyph(view.theme)
        } else if slot.slow {
            Mark::Slow.glyph(view.theme)
        } else {
            slot.mark.or_load(view.theme, slot.rate.map(|rate| rate / self.slots.full_rate))
        }
    }

    /// The adapter under the cursor in words, and why it stands out.
    fn describe(&self, view: &View, place: usize, width: usize) -> Vec<Line<'static>> {
        let theme = view.theme;
        let host = self.slots.hosts.get(place / self.slots.width).cloned().unwrap_or_default();
        let (slot, port) = match self.slots.get(place) {
            None => return vec![Line::raw(format!(" {host} has no more adapters."))],
            Some(Slot { socket: Socket::Missing(name), .. }) => {
                let words =
                    format!(" {host} lacks {}, which hosts like it have.", name.as_deref().unwrap_or("an adapter"));
                return vec![theme.span(Tone::Warning, words).into()];
            }
            Some(slot @ Slot { socket: Socket::Port(port), .. }) => (slot, *port),
        };
        let cell = |field| cells::port_cell(view, port, field, Amount::Rate, width);
        let [sent, received] = Direction::BOTH.map(Field::Data).map(cell);
        let facts = match cells::condition(view, port) {
            Some(condition) => format!("  {condition}"),
            None => format!("  {}  sends {sent}, receives {received}", cell(Field::Rate)),
        };
        let link = view.link_name(port, view.snapshot.topology.far_end(port), width.saturating_sub(1));
        let facts = text::fit(theme, &facts, width.saturating_sub(text::width(&link) + 1));
        let mut why = cells::worst_finding(view, view.snapshot.topology.id(port).into());
        if why.content.is_empty() && slot.slow {
            why = theme.span(Tone::Warning, "slow: it carries far less than the other adapters of its host");
        }
        let why = Span::styled(text::fit(theme, &format!(" {why}"), width), why.style);
        vec![Line::from(vec![theme.span(Tone::Strong, format!(" {link}")), Span::raw(facts)]), why.into()]
    }
}

impl Page for Grid {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let shading = if self.by_traffic { "by traffic" } else { "by health" };
        let notes = [view.query.filter_note(), shading.to_owned(), self.tally.clone()];
        canvas.caption(units::plural(self.adapters, "adapter"), notes);
        if self.slots.slots.is_empty() {
            return canvas.paragraph(Tone::Plain, &cells::why_no_counters(view));
        }
        if let Some(port) = self.slots.port(cursor.index) {
            port::preview(view, port, canvas);
        }
        let about = self.describe(view, cursor.index, canvas.width());
        canvas.bottom(2).lines(about);
        let marks = self.marks.iter().copied();
        let full = cells::data_rate(view, Some(self.slots.full_rate)).to_string();
        let legend = if self.by_traffic {
            marks::load_legend(view.theme, marks, &full)
        } else {
            marks::legend(view.theme, marks)
        };
        canvas.bottom(1).line(legend);
        self.draw_blocks(view, cursor, canvas);
    }

    fn place(&self) -> Place {
        Place::Grid
    }

    fn rows(&self) -> Option<usize> {
        Some(self.slots.slots.len())
    }

    fn key(&self, view: &View, row: usize) -> Option<RowKey> {
        Some(RowKey::Port(view.snapshot.topology.id(self.slots.port(row)?)))
    }

    /// A place with no adapter leads to its host.
    fn target(&self, view: &View, row: usize) -> Option<KeyTarget> {
        let topology = &view.snapshot.topology;
        if let Some(port) = self.slots.port(row) {
            return Some(KeyTarget::at(topology.id(port)));
        }
        let first = row.checked_div(self.slots.width)? * self.slots.width;
        let sibling = (first..first + self.slots.width).find_map(|place| self.slots.port(place))?;
        Some(KeyTarget::at(End { guid: topology.id(sibling).guid, port: None }))
    }

    /// The host's page, at this adapter.
    fn opens(&self, view: &View, row: usize) -> Option<KeyTarget> {
        Some(KeyTarget::at(End { port: None, ..self.target(view, row)?.end? }))
    }

    fn home(&self, _: &View) -> usize {
        self.home
    }
}
