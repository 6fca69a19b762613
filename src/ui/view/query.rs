//! What the user has asked to see.

use std::sync::Arc;

use crate::{
    fabric::{Feed, Text, hostlist::Hostlist},
    health::Snapshot,
    ui::options::Options,
    wire::CounterSet,
};

#[derive(Clone)]
pub struct Query {
    /// A place in the table of panes.
    pub pane_number: usize,
    choices: Vec<Choices>,
    pub scope: Option<Hostlist>,
    /// The job whose hosts the scope is.
    pub job: Option<Text>,
    pub suppressed: CounterSet,
    /// The moment at which the view was zeroed.
    pub zero: Option<Arc<Snapshot>>,
    pub amount: Amount,
    pub clean_ports: bool,
    pub all_counters: bool,
    pub faceplate_by_traffic: bool,
    pub bits: bool,
    /// The feed as it was when the user scrolled away from its end.
    pub held_feed: Option<Arc<Feed>>,
    /// Counts the edits.
    pub revision: u64,
}

/// What each pane remembers for itself.
#[derive(Clone, Default)]
pub struct Choices {
    pub filter: String,
    /// What `v` steps through in this pane.
    views: &'static [&'static str],
    /// A place in `views`.
    pub view: usize,
    /// A place in the page's orders; `None` is its default.
    pub order: Option<usize>,
    pub reversed: bool,
}

/// What the Errors pane shows of each counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Total,
    Increase,
    Rate,
}

impl Query {
    /// `views` has an entry for each pane.
    pub fn new(options: Options, views: impl Iterator<Item = &'static [&'static str]>) -> Self {
        Self {
            pane_number: 0,
            choices: views.map(|views| Choices { views, ..Choices::default() }).collect(),
            scope: options.nodes,
            job: options.job,
            suppressed: options.suppressed,
            zero: None,
            amount: Amount::Total,
            clean_ports: false,
            all_counters: false,
            faceplate_by_traffic: false,
            bits: false,
            held_feed: None,
            revision: 0,
        }
    }

    pub fn choices(&self) -> &Choices {
        &self.choices[self.pane_number]
    }

    pub fn choices_mut(&mut self) -> &mut Choices {
        &mut self.choices[self.pane_number]
    }

    /// One of the pane's views; empty if it has none.
    pub fn view(&self) -> &'static str {
        self.choices().views.get(self.choices().view).copied().unwrap_or_default()
    }

    /// The place of the view that `v` leads to.
    pub fn next_view(&self) -> usize {
        (self.choices().view + 1).checked_rem(self.choices().views.len()).unwrap_or(0)
    }

    /// Which of a page's orders is in force.
    pub fn order<T: Copy>(&self, orders: &[T], default: T) -> T {
        self.choices().order.and_then(|chosen| orders.get(chosen).copied()).unwrap_or(default)
    }

    pub fn filter(&self) -> &str {
        &self.choices().filter
    }

    /// For a caption; empty with no filter.
    pub fn filter_note(&self) -> String {
        if self.filter().is_empty() { String::new() } else { format!("filter: {}", self.filter()) }
    }
}
