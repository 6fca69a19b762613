//! Slurm's hostlists: `gpu[0100-0163],leaf7`.

use std::{cmp::Ordering, collections::BTreeMap, fmt, ops::RangeInclusive, str::FromStr, sync::Arc};

use rustc_hash::FxHashSet;

use super::Text;

/// Names in the order given, without repeats. Never empty; cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Hostlist {
    written: Text,
    names: Arc<[Text]>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostlistError {
    #[error("the hostlist is empty; write it as gpu[01-16],leaf7")]
    Empty,
    #[error("the hostlist's brackets do not pair up; write it as gpu[01-16],leaf7")]
    Brackets,
    #[error("{0:?} is not a number or a rising range; write it as [01-16,20]")]
    Range(String),
    #[error("the hostlist has more than {} names", Hostlist::MOST_NAMES)]
    TooMany,
    #[error("the hostlist has a name of more than {} bytes", Hostlist::LONGEST_NAME)]
    TooLong,
}

impl Hostlist {
    /// More than a subnet has LIDs.
    pub const MOST_NAMES: usize = 65_536;
    pub const LONGEST_NAME: usize = 255;

    /// Whether it has every name of another, in any letter case.
    pub fn includes(&self, other: &Self) -> bool {
        let own: FxHashSet<_> = self.names.iter().map(|name| name.to_lowercase()).collect();
        other.names.iter().all(|name| own.contains(&name.to_lowercase()))
    }

    pub fn names(&self) -> &[Text] {
        &self.names
    }
}

/// As it was written.
impl fmt::Display for Hostlist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}

impl TryFrom<String> for Hostlist {
    type Error = HostlistError;

    fn try_from(text: String) -> Result<Self, HostlistError> {
        text.parse()
    }
}

/// Commas or white space separate the names, so the output of `scontrol show hostnames` is a hostlist too.
impl FromStr for Hostlist {
    type Err = HostlistError;

    fn from_str(text: &str) -> Result<Self, HostlistError> {
        let mut in_brackets = false;
        let is_separator = |c: char| {
            match c {
                '[' => in_brackets = true,
                ']' => in_brackets = false,
                _ => {}
            }
            !in_brackets && (c == ',' || c.is_whitespace())
        };
        let items: Vec<&str> = text.split(is_separator).filter(|item| !item.is_empty()).collect();
        let patterns = items.iter().map(|item| Pattern::parse(item)).collect::<Result<Vec<_>, _>>()?;
        match patterns.iter().map(Pattern::count).fold(0, u64::saturating_add) {
            0 => return Err(HostlistError::Empty),
            count if count > Self::MOST_NAMES as u64 => return Err(HostlistError::TooMany),
            _ => {}
        }
        let mut seen = FxHashSet::default();
        let names = patterns.iter().flat_map(Pattern::expand).map(Text::from).filter(|name| seen.insert(name.clone()));
        Ok(Self { names: names.collect(), written: items.join(",").replace(char::is_whitespace, "").into() })
    }
}

/// One item of a list: `rack[1-2]n[01-04]-ib` is two groups and the tail `-ib`.
struct Pattern<'a> {
    groups: Vec<(&'a str, Vec<Run>)>,
    tail: &'a str,
}

/// Consecutive numbers, padded with zeros to `width`.
struct Run {
    numbers: RangeInclusive<u64>,
    width: usize,
}

impl<'a> Pattern<'a> {
    fn parse(item: &'a str) -> Result<Self, HostlistError> {
        let mut pattern = Self { groups: Vec::new(), tail: item };
        while let Some((prefix, rest)) = pattern.tail.split_once('[') {
            let (inside, tail) = rest.split_once(']').ok_or(HostlistError::Brackets)?;
            if prefix.contains(']') || inside.contains('[') {
                return Err(HostlistError::Brackets);
            }
            pattern.groups.push((prefix, inside.split(',').map(Run::parse).collect::<Result<_, _>>()?));
            pattern.tail = tail;
        }
        if pattern.tail.contains(']') {
            return Err(HostlistError::Brackets);
        }
        let widest = |runs: &[Run]| runs.iter().map(|run| run.spell(*run.numbers.end()).len()).max().unwrap_or(0);
        let head: usize = pattern.groups.iter().map(|(prefix, runs)| prefix.len() + widest(runs)).sum();
        if head + pattern.tail.len() > Hostlist::LONGEST_NAME { Err(HostlistError::TooLong) } else { Ok(pattern) }
    }

    fn count(&self) -> u64 {
        let length = |run: &Run| (run.numbers.end() - run.numbers.start()).saturating_add(1);
        let choices = self.groups.iter().map(|(_, runs)| runs.iter().map(length).fold(0, u64::saturating_add));
        choices.fold(1, u64::saturating_mul)
    }

    fn expand(&self) -> Vec<String> {
        let mut names = vec![String::new()];
        for (prefix, runs) in &self.groups {
            let numbers = || runs.iter().flat_map(|run| run.numbers.clone().map(|number| run.spell(number)));
            names = names.iter().flat_map(|head| numbers().map(move |n| format!("{head}{prefix}{n}"))).collect();
        }
        names.into_iter().map(|head| head + self.tail).collect()
    }
}

impl Run {
    fn parse(text: &str) -> Result<Self, HostlistError> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let (first, last) = (first.trim(), last.trim());
        let number = |digits: &str| if digits.starts_with('+') { None } else { digits.parse::<u64>().ok() };
        match (number(first), number(last)) {
            _ if first.len() > Hostlist::LONGEST_NAME => Err(HostlistError::TooLong),
            (Some(low), Some(high)) if low <= high => Ok(Self { numbers: low..=high, width: first.len() }),
            _ => Err(HostlistError::Range(text.to_owned())),
        }
    }

    fn spell(&self, number: u64) -> String {
        format!("{number:00$}", self.width)
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, last) = (self.spell(*self.numbers.start()), self.spell(*self.numbers.end()));
        if first == last { f.write_str(&first) } else { write!(f, "{first}-{last}") }
    }
}

/// The names as a hostlist, sorted and without repeats. Only a number that ends a name is folded,
/// since older releases of Slurm refuse text after the last bracket.
pub fn fold(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut items = Vec::new();
    let mut numbered = BTreeMap::<String, Vec<(usize, u64)>>::new();
    for name in names {
        let name = name.as_ref();
        let (prefix, digits) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        // Slurm holds the number in 32 bits on some platforms.
        match digits.parse::<u32>() {
            Ok(number) => numbered.entry(prefix.to_owned()).or_default().push((digits.len(), number.into())),
            Err(_) => items.push(name.to_owned()),
        }
    }
    for (prefix, mut numbers) in numbered {
        numbers.sort_unstable();
        numbers.dedup();
        let mut runs = Vec::<Run>::new();
        for &(width, number) in &numbers {
            match runs.last_mut() {
                Some(run) if run.numbers.end() + 1 == number && run.spell(number).len() == width => {
                    run.numbers = *run.numbers.start()..=number;
                }
                _ => runs.push(Run { numbers: number..=number, width }),
            }
        }
        let runs = runs.iter().map(Run::to_string).collect::<Vec<_>>().join(",");
        items.push(if numbers.len() == 1 { prefix + &runs } else { format!("{prefix}[{runs}]") });
    }
    items.sort_by(|a, b| natural_order(a, b));
    items.dedup();
    items.join(",")
}

/// Numbers within names compare by value: `gpu9` comes before `gpu10`.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    fn pieces(text: &[u8]) -> impl Iterator<Item = (u8, usize, &[u8])> {
        text.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|piece| {
            if !piece[0].is_ascii_digit() {
                return (piece[0].to_ascii_lowercase(), 0, &piece[..0]);
            }
            let digits = &piece[piece.iter().take_while(|&&digit| digit == b'0').count()..];
            (b'0', digits.len(), digits)
        })
    }
    // Names mostly differ at their end, so skip what they share, up to the number that holds the difference.
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let common = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let start = a[..common].iter().rposition(|byte| !byte.is_ascii_digit()).unwrap_or(0);
    pieces(&a[start..]).cmp(pieces(&b[start..])).then_with(|| a.cmp(b))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn expand(text: &str) -> Result<String, HostlistError> {
        Ok(text.parse::<Hostlist>()?.names().iter().map(Text::as_str).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn ranges_keep_their_padding_and_groups_multiply() {
        assert_eq!(expand("gpu[0099-0101,7],leaf7").unwrap(), "gpu0099 gpu0100 gpu0101 gpu7 leaf7");
        assert_eq!(expand("r[1-2]_n[9-10]-ib").unwrap(), "r1_n9-ib r1_n10-ib r2_n9-ib r2_n10-ib");
    }

    #[test]
    fn spacing_and_repeats_change_nothing() {
        let typed = " a[1 - 2, 4], a1\r\nb,\n";
        assert_eq!(expand(typed).unwrap(), "a1 a2 a4 b");
        assert_eq!(typed.parse::<Hostlist>().unwrap().to_string(), "a[1-2,4],a1,b");
    }

    #[test]
    fn each_fault_is_named() {
        assert_eq!(expand(" , "), Err(HostlistError::Empty));
        for unpaired in ["a[1", "a1]", "a[[1]]", "a]b[1]"] {
            assert_eq!(expand(unpaired), Err(HostlistError::Brackets), "{unpaired}");
        }
        for range in ["", "5-3", "x", "1-", "1-2-3", "+1"] {
            assert_eq!(expand(&format!("a[{range}]")), Err(HostlistError::Range(range.into())));
        }
    }

    #[test]
    fn the_limits_are_checked_before_expanding() {
        assert_eq!("n[1-65536]".parse::<Hostlist>().unwrap().names().len(), Hostlist::MOST_NAMES);
        for huge in ["n[1-65536],m", "n[0-18446744073709551615]", &"n[1-9999]".repeat(20)] {
            assert_eq!(expand(huge), Err(HostlistError::TooMany));
        }
        assert_eq!(expand(&"[1]".repeat(256)), Err(HostlistError::TooLong));
        assert_eq!(expand(&format!("[{}]", "0".repeat(70_000))), Err(HostlistError::TooLong));
    }

    #[test]
    fn folding_sorts_and_keeps_widths_apart() {
        assert_eq!(
            fold(["n10", "login", "n9", "n8", "n9", "gpu0101", "gpu0100", "x1"]),
            "gpu[0100-0101],login,n[8-10],x1"
        );
        assert_eq!(fold(["n1", "n02", "n03", "n1-ib"]), "n1-ib,n[1,02-03]");
        assert_eq!(fold([""; 0]), "");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::with_cases(200) })]

        #[test]
        fn a_folded_list_expands_to_the_same_names(names in prop::collection::btree_set("[ab][019]{0,3}x?", 1..40)) {
            let list: Hostlist = fold(&names).parse().unwrap();
            prop_assert_eq!(list.names().iter().map(Text::to_string).collect::<std::collections::BTreeSet<_>>(), names);
        }

        #[test]
        fn any_text_gives_names_or_a_fault(text in "[a0-3é,\\[\\] -]{0,12}") {
            if let Ok(list) = text.parse::<Hostlist>() {
                prop_assert_eq!(list.to_string().parse::<Hostlist>(), Ok(list));
            }
        }
    }
}
