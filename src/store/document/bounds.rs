//! Lists that are refused as soon as they pass their limit. A port takes far more room in memory than in the file.

use std::fmt;

use serde::{Deserialize, Deserializer, de};

use super::layout::{Node, Port};
use crate::formats::topology::MAX_PORTS;

#[derive(Deserialize)]
pub struct Nodes(#[serde(deserialize_with = "nodes")] pub Vec<Node>);

fn nodes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Node>, D::Error> {
    let weight = |node: &Node| usize::from(node.highest_port()).max(node.ports.len()).max(1);
    deserializer.deserialize_seq(Bounded { limit: MAX_PORTS, unit: "ports", weight })
}

pub fn ports<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Port>, D::Error> {
    deserializer.deserialize_seq(Bounded { limit: 255, unit: "ports on one node", weight: |_| 1 })
}

struct Bounded<T> {
    limit: usize,
    unit: &'static str,
    weight: fn(&T) -> usize,
}

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Bounded<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
        let (mut items, mut total) = (Vec::new(), 0);
        while let Some(item) = list.next_element()? {
            total += (self.weight)(&item);
            if total > self.limit {
                return Err(de::Error::custom(format_args!("more than the limit of {} {}", self.limit, self.unit)));
            }
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(items)
    }
}
