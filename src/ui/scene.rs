//! A view, with the pane that was built from it.

use std::{ops::Deref, sync::Arc};

use super::{
    options::Options,
    page::Page,
    pane::{Pane, Shows},
    panes::{self, PANES},
    view::{Query, View},
};
use crate::health::Snapshot;

/// Cheap to clone, so that another thread can bring a copy up to date.
#[derive(Clone)]
pub struct Scene {
    view: View,
    page: Arc<dyn Page>,
    /// The snapshot that the page was built from.
    page_snapshot: Arc<Snapshot>,
    page_stamp: PageStamp,
}

/// While this stays the same, so does the page.
#[derive(Clone, Copy, PartialEq)]
struct PageStamp {
    view: u64,
    query: u64,
    events: Option<u64>,
    jobs: u64,
}

impl PageStamp {
    fn of(view: &View) -> Self {
        let events = match panes::current(&view.query).shows {
            Shows::FabricAndEvents => Some(view.snapshot.feed.pushed()),
            _ => None,
        };
        Self { view: view.revision, query: view.query.revision, events, jobs: view.snapshot.jobs.revision }
    }
}

impl Deref for Scene {
    type Target = View;

    fn deref(&self) -> &View {
        &self.view
    }
}

impl Scene {
    pub fn new(options: Options) -> Self {
        let (theme, zone, thresholds) = (options.theme, options.zone.clone(), options.thresholds.clone());
        let view = View::new(Query::new(options, PANES.iter().map(|pane| pane.views)), theme, zone, thresholds);
        let page = (panes::current(&view.query).build)(&view);
        Self { page, page_snapshot: view.snapshot.clone(), page_stamp: PageStamp::of(&view), view }
    }

    pub fn pane(&self) -> &'static Pane {
        panes::current(&self.view.query)
    }

    pub fn page(&self) -> Arc<dyn Page> {
        self.page.clone()
    }

    /// The view to draw the pane with. Readings change during a sweep, and a table must show those that it is sorted by.
    pub fn as_sorted(&self) -> View {
        let mut view = self.view.clone();
        if self.pane().shows != Shows::ThisHost {
            view.snapshot = self.page_snapshot.clone();
        }
        view
    }

    pub fn show(&mut self, snapshot: Arc<Snapshot>) {
        self.view.unscoped = snapshot;
        self.refresh();
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Query)) {
        change(&mut self.view.query);
        self.view.query.revision += 1;
        self.refresh();
    }

    /// Takes the place of `self`, keeping any change made to the query since `newer` was cloned.
    pub fn replace(&mut self, newer: Self) {
        let query = std::mem::replace(self, newer).view.query;
        if query.revision != self.view.query.revision {
            self.view.query = query;
            self.refresh();
        }
    }

    fn refresh(&mut self) {
        self.view.refresh();
        let stamp = PageStamp::of(&self.view);
        if self.page_stamp != stamp {
            self.page = (self.pane().build)(&self.view);
            self.page_snapshot = self.view.snapshot.clone();
            self.page_stamp = stamp;
        }
    }
}
