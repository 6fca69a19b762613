//! Lists and names that are refused as soon as they pass their limit. A port takes far more room in memory than in the file.

use std::fmt;

use serde::{Deserialize, Deserializer, de};

use crate::{fabric::Text, formats::LONGEST_NAME};

pub const MOST_LINES: usize = 1_000_000;
/// A line of a topology file can hold a name of this length.
const LONGEST_STORED_NAME: usize = 4 * LONGEST_NAME;

pub fn lines<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    deserializer.deserialize_seq(Bounded { limit: MOST_LINES, unit: "items in a list", weight: |_| 1 })
}

pub fn name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
    Ok(optional_name(deserializer)?.unwrap_or_default())
}

pub fn optional_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Text>, D::Error> {
    let name = Option::<Text>::deserialize(deserializer)?;
    if name.as_ref().is_some_and(|name| name.len() > LONGEST_STORED_NAME) {
        return Err(de::Error::custom(format_args!("a name is longer than the limit of {LONGEST_STORED_NAME} bytes")));
    }
    Ok(name)
}

pub struct Bounded<T> {
    pub limit: usize,
    pub unit: &'static str,
    pub weight: fn(&T) -> usize,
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
