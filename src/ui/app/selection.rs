//! A page's cursor, which stays on its row while rows move.

use crate::ui::{
    page::{Page, RowKey},
    view::View,
    widgets::Cursor,
};

#[derive(Default)]
pub struct Selection {
    pub cursor: Cursor,
    /// Until the user moves, the cursor stays on the page's worst or newest row.
    moved: bool,
    key: Option<RowKey>,
}

impl Selection {
    /// On the row with this key, once it has been settled.
    pub fn on(key: RowKey) -> Self {
        Self { moved: true, key: Some(key), ..Self::default() }
    }

    /// Finds the selected row again. If it has gone, gives its key.
    pub fn settle(&mut self, page: &dyn Page, view: &View) -> Option<RowKey> {
        let rows = page.rows()?;
        if !self.moved {
            self.cursor.index = page.home(view);
            return None;
        }
        let mut gone = None;
        if self.key.is_some() && page.key(view, self.cursor.index) != self.key {
            match (0..rows).find(|&row| page.key(view, row) == self.key) {
                Some(row) => self.cursor.index = row,
                None => gone = self.key.take(),
            }
        }
        self.cursor.index = self.cursor.index.min(rows.saturating_sub(1));
        self.pin(page, view);
        gone
    }

    /// From now on the cursor stays with the row that it is on.
    pub fn pin(&mut self, page: &dyn Page, view: &View) {
        self.moved = true;
        self.key = page.key(view, self.cursor.index);
    }

    /// Sends the cursor home.
    pub fn release(&mut self) {
        self.moved = false;
    }
}

/// What to say of a selected row that is no longer listed.
pub fn describe_gone(view: &View, key: &RowKey) -> Option<String> {
    let what = match key {
        RowKey::Finding(_) => "The selected finding".to_owned(),
        RowKey::Port(id) | RowKey::Link(id) | RowKey::Offender(id) => match view.snapshot.topology.port_index(*id) {
            Some(port) => view.location(port).to_string(),
            None => format!("{}/{}", id.guid, id.port),
        },
        RowKey::Job(id) => format!("Job {id}"),
        RowKey::Node(guid) => guid.to_string(),
        RowKey::Incident(..) | RowKey::Event(_) => return None,
    };
    Some(format!("{what} is no longer listed; the selection has moved."))
}
