//! Lists that are refused as soon as they pass their limit. A port takes far more room in memory than in the file.

use std::fmt;

use serde::{Deserialize, de};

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
