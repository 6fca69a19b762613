//! What came of one run of the program.

use std::fmt;

use serde_json::Value;

pub struct Ran {
    pub line: String,
    pub status: u8,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn gives(self, status: u8) -> Self {
        assert!(self.status == status, "expected status {status}\n{self}");
        self
    }

    /// On standard output or standard error.
    #[track_caller]
    pub fn says(self, phrase: &str) -> Self {
        assert!(self.contains(phrase), "expected {phrase:?}\n{self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, phrase: &str) -> Self {
        assert!(!self.contains(phrase), "did not expect {phrase:?}\n{self}");
        self
    }

    pub fn contains(&self, phrase: &str) -> bool {
        self.stdout.contains(phrase) || self.stderr.contains(phrase)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|fault| panic!("{fault}\n{self}"))
    }

    /// The texts of the findings in a JSON document that are worse than `info`.
    #[track_caller]
    pub fn faults(&self) -> Vec<String> {
        let findings = self.json()["findings"].as_array().unwrap().clone();
        let faults = findings.iter().filter(|finding| finding["severity"] != "info");
        faults.map(|finding| finding["text"].as_str().unwrap().to_owned()).collect()
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "$ fabrictop {}\n{}{}status {}", self.line, self.stdout, self.stderr, self.status)
    }
}
