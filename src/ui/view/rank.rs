//! Putting many rows in order, quickly enough for a key not to wait.

/// An amount of 0 or more in 31 bits, which order as the amounts do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(u32);

impl Rank {
    const HIGHEST: u32 = u32::MAX >> 1;

    pub fn of(amount: f64) -> Self {
        Self((amount as f32).abs().to_bits())
    }

    /// Above every rank of a lower grade. Grades run from 0 to 7.
    pub fn graded(grade: u32, amount: f64) -> Self {
        Self(grade.min(7) << 28 | Self::of(amount).0 >> 3)
    }
}

/// Highest first, unless reversed. Equal rows keep their order, and those with no rank go last either way.
pub fn by_rank<T: Copy>(rows: impl Iterator<Item = (T, Option<Rank>)>, reversed: bool) -> Vec<T> {
    let mut unsorted = Vec::new();
    // The rank above the row's place: plain integers sort several times as fast as pairs.
    let mut words: Vec<u64> = Vec::new();
    for (row, rank) in rows {
        let position = match rank {
            None => u32::MAX,
            Some(Rank(rank)) if reversed => rank,
            Some(Rank(rank)) => Rank::HIGHEST - rank,
        };
        words.push(u64::from(position) << 32 | unsorted.len() as u64);
        unsorted.push(row);
    }
    words.sort_unstable();
    words.into_iter().map(|word| unsorted[word as u32 as usize]).collect()
}

/// For rows that come from the catalog, and so are in the order of their names already.
pub fn by_name<T>(rows: impl Iterator<Item = T>, reversed: bool) -> Vec<T> {
    let mut rows: Vec<T> = rows.collect();
    if reversed {
        rows.reverse();
    }
    rows
}
