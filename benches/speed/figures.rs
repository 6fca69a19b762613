//! Named figures from several rounds, and the lines that print them.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use thousands::Separable;

/// Each name has a value from each round.
#[derive(Default, Serialize, Deserialize)]
pub struct Figures(BTreeMap<String, Vec<f64>>);

#[derive(Clone, Copy)]
pub enum Target {
    None,
    AtLeast(f64),
    AtMost(f64),
}

impl Figures {
    pub fn add(&mut self, name: &str, value: f64) {
        self.0.entry(name.to_owned()).or_default().push(value);
    }

    pub fn extend(&mut self, other: Self) {
        other.0.into_iter().for_each(|(name, values)| self.0.entry(name).or_default().extend(values));
    }

    /// Makes one round of all that it holds.
    pub fn means(self) -> Self {
        let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
        Self(self.0.into_iter().map(|(name, values)| (name, vec![mean(values)])).collect())
    }

    pub fn get(&self, name: &str) -> Figure {
        let values = &self.0[name];
        let [least, median, most] = [0.0, 0.5, 1.0].map(|share| quantile(values, share));
        Figure { least, median, most }
    }

    pub fn print(&self, name: &str, target: Target) {
        let figure = self.get(name);
        println!("  {name:<58} {figure}{}", target.judge(figure.median));
    }
}

#[derive(Clone, Copy)]
pub struct Figure {
    least: f64,
    pub median: f64,
    pub most: f64,
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} [{}, {}]", rounded(self.median), rounded(self.least), rounded(self.most))
    }
}

/// Prints a figure, its peer, and the first divided by the second.
pub fn compare(what: &str, figure: Figure, peer: Figure, target: Target) {
    let ratio = figure.median / peer.median;
    println!("  {what:<58} {figure} / {peer} = {}{}", rounded(ratio), target.judge(ratio));
}

impl Target {
    /// For a table.
    pub fn cell(self, value: f64) -> String {
        match self {
            Self::None => String::new(),
            Self::AtLeast(bound) => format!("{bound} times{}", if value >= bound { "" } else { ": missed" }),
            Self::AtMost(bound) => format!("at most {bound}{}", if value <= bound { "" } else { ": missed" }),
        }
    }

    fn judge(self, value: f64) -> String {
        let (side, bound, is_met) = match self {
            Self::None => return String::new(),
            Self::AtLeast(bound) => ("least", bound, value >= bound),
            Self::AtMost(bound) => ("most", bound, value <= bound),
        };
        format!("   target at {side} {}: {}", rounded(bound), if is_met { "met" } else { "MISSED" })
    }
}

/// By nearest rank.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((share * sorted.len() as f64).ceil() as usize).saturating_sub(1)]
}

/// To three digits, or to the unit.
pub fn rounded(value: f64) -> String {
    let decimals = if value.fract() == 0.0 { 0 } else { (2.0 - value.log10().floor()) as usize };
    format!("{value:.decimals$}").separate_with_commas()
}
