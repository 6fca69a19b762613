//! What Enter opens: a port, a switch, a host, a path, or words alone.

mod counters;
pub mod faceplate;
pub mod host;
pub mod optics;
pub mod path;
pub mod port;
pub mod story;
pub mod switch;

use std::sync::Arc;

use ratatui::text::Line;

use super::{
    page::Page,
    place::Place,
    target::KeyTarget,
    theme::Tone,
    view::View,
    widgets::{Canvas, Cursor, text},
};
use crate::report::ticket::TicketLine;

pub fn open(view: &View, target: &KeyTarget) -> Arc<dyn Page> {
    let target = target.clone();
    match (view.port_of(&target), view.node_of(&target)) {
        (Some(port), _) => Arc::new(port::PortPage { target, port }),
        (None, Some(node)) if view.snapshot.topology[node].is_switch() => {
            Arc::new(switch::SwitchPage::new(view, target, node))
        }
        (None, Some(node)) => Arc::new(host::HostPage::new(view, target, node)),
        (None, None) => Arc::new(Note(target)),
    }
}

/// A finding or an event that has no place in the fabric.
struct Note(KeyTarget);

impl Page for Note {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let mut lines = story::in_full(view, &self.0, canvas.width());
        if let Some(end) = self.0.end {
            let port = end.port.map(|port| format!("/{port}")).unwrap_or_default();
            let words = format!("{}{port} is not on the fabric at the moment shown.", end.guid);
            lines.extend(text::paragraph(view.theme, Tone::Warning, " ", &words, canvas.width()));
        }
        canvas.scrolled(lines, cursor);
    }

    fn place(&self) -> Place {
        Place::Note
    }

    fn target(&self, _: &View, _: usize) -> Option<KeyTarget> {
        Some(self.0.clone())
    }
}

/// The lines of a ticket, as they went to the clipboard.
pub struct TicketPage(pub Vec<TicketLine>);

impl Page for TicketPage {
    fn draw(&self, view: &View, cursor: &mut Cursor, canvas: &mut Canvas) {
        let theme = view.theme;
        let width = canvas.width();
        canvas.line(text::heading(theme, "Ticket: sent to the clipboard, if the terminal allows it", width));
        let wrapped = |line: &TicketLine| -> Vec<Line<'static>> {
            text::paragraph(theme, Tone::Plain, theme.span(Tone::Strong, line.label.clone()), &line.words, width)
        };
        canvas.scrolled(self.0.iter().flat_map(wrapped).collect(), cursor);
    }

    fn place(&self) -> Place {
        Place::Text
    }
}
