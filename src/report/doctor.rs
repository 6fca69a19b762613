//! What `doctor` prints.

use std::{fmt::Write, time::Duration};

use thousands::Separable;

use crate::fabric::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Grade {
    #[strum(serialize = "ok")]
    Ok,
    /// Something is lost, but the fabric can be read.
    #[strum(serialize = "warn")]
    Warning,
    #[strum(serialize = "FAIL")]
    Failure,
}

/// One thing that we need. Unless it is in order, the text ends with the remedy.
#[derive(Clone, Debug)]
pub struct Line {
    pub grade: Grade,
    pub topic: &'static str,
    pub text: Text,
}

/// How the nodes of one model answered the queries for one attribute.
#[derive(Clone, Debug)]
pub struct AttributeRow {
    pub attribute: String,
    pub asked: usize,
    pub refused: usize,
    /// Of those that were answered; shortest first.
    pub times: Vec<Duration>,
}

#[derive(Clone, Debug)]
pub struct ModelTable {
    pub heading: String,
    pub rows: Vec<AttributeRow>,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The version, the kernel, and a line for each of this host's ports.
    pub host: Vec<String>,
    pub lines: Vec<Line>,
    pub models: Vec<ModelTable>,
}

impl Line {
    pub fn new(grade: Grade, topic: &'static str, text: impl Into<String>) -> Self {
        Self { grade, topic, text: text.into().replace('\n', ". ").into() }
    }
}

impl Report {
    pub fn works(&self) -> bool {
        self.lines.iter().all(|line| line.grade != Grade::Failure)
    }

    pub fn text(&self) -> String {
        let mut text: String = self.host.iter().map(|line| format!("{}\n", Text::from(line.as_str()))).collect();
        text.push('\n');
        for Line { grade, topic, text: said } in &self.lines {
            let _ = writeln!(text, "{grade:4}  {topic:9}  {said}");
        }
        for ModelTable { heading, rows } in &self.models {
            let _ = writeln!(text, "\n{heading}");
            text += &columns("attribute", ["answered", "refused", "silent", "median", "slowest"].map(String::from));
            text.extend(rows.iter().map(AttributeRow::line));
        }
        text + if self.works() {
            "\nDiscovery and counters work.\n"
        } else {
            "\nThe fabric cannot be read: see FAIL.\n"
        }
    }
}

impl AttributeRow {
    fn line(&self) -> String {
        let answered = self.times.len();
        let silent = self.asked - answered - self.refused;
        let [answered, refused, silent] = [answered, self.refused, silent].map(|count| count.separate_with_commas());
        let time =
            |time: Option<&Duration>| time.map_or("-".into(), |time| format!("{:.2}ms", time.as_secs_f64() * 1e3));
        let median = time(self.times.get(self.times.len() / 2));
        columns(&self.attribute, [answered, refused, silent, median, time(self.times.last())])
    }
}

fn columns(first: &str, [answered, refused, silent, median, slowest]: [String; 5]) -> String {
    format!("  {first:27} {answered:>9} {refused:>8} {silent:>8} {median:>10} {slowest:>10}\n")
}
