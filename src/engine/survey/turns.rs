//! The order of the first discovery. The nodes take turns, since each may have only a few SMPs outstanding.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::question::{Question, Step};
use crate::{engine::admission::SMPS_PER_NODE, wire::Guid};

/// A question for a port's unknown neighbour counts against the node that has the port.
#[derive(Default)]
pub struct Turns {
    backlogs: FxHashMap<Guid, Backlog>,
    /// The nodes that may have a question and room for it.
    line: VecDeque<Guid>,
}

#[derive(Default)]
struct Backlog {
    questions: VecDeque<Question>,
    in_flight: u8,
    is_in_line: bool,
}

impl Turns {
    /// Whether no question waits for its turn, other than behind one that is in flight.
    pub fn is_idle(&self) -> bool {
        self.line.is_empty()
    }

    pub fn push(&mut self, question: Question) {
        let guid = question.port.guid;
        let questions = &mut self.backlogs.entry(guid).or_default().questions;
        if question.step == Step::Neighbour {
            // Once a link is known, its far end need not ask.
            questions.push_front(question);
        } else {
            questions.push_back(question);
        }
        self.line_up(guid);
    }

    pub fn pop(&mut self) -> Option<Question> {
        loop {
            let guid = self.line.pop_front()?;
            let backlog = self.backlogs.get_mut(&guid)?;
            if backlog.in_flight < SMPS_PER_NODE
                && let Some(question) = backlog.questions.pop_front()
            {
                self.line.push_back(guid);
                return Some(question);
            }
            backlog.is_in_line = false;
            if backlog.in_flight == 0 {
                self.backlogs.remove(&guid);
            }
        }
    }

    pub fn on_sent(&mut self, question: Question) {
        if let Some(backlog) = self.backlogs.get_mut(&question.port.guid) {
            backlog.in_flight += 1;
        }
    }

    pub fn on_answered(&mut self, question: Question) {
        if let Some(backlog) = self.backlogs.get_mut(&question.port.guid) {
            backlog.in_flight -= 1;
            self.line_up(question.port.guid);
        }
    }

    fn line_up(&mut self, guid: Guid) {
        if let Some(backlog) = self.backlogs.get_mut(&guid)
            && !backlog.is_in_line
        {
            backlog.is_in_line = true;
            self.line.push_back(guid);
        }
    }
}
