//! The rate that a plan asks of a link.

use crate::wire::{Speed, Width};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlannedRate {
    /// `None` where the plan gives only a speed, which half of a split cable has too.
    pub width: Option<Width>,
    pub speed: Speed,
}

impl PlannedRate {
    /// `4xNDR`, `NDR`, `NDR200`, `400G` or, in Mb/s, `400000`; in any letter case and spacing.
    pub fn parse(text: &str) -> Option<Self> {
        let text: String = text.chars().filter(|c| !c.is_whitespace() && *c != '-').collect();
        let text = text.to_ascii_lowercase();
        if let Ok(speed) = text.parse() {
            return Some(Self { width: None, speed });
        }
        let gbps = ["g", "gb", "gb/s", "gbps", "gbit/s"].into_iter().find_map(|unit| text.strip_suffix(unit));
        let number = whole_gbps(gbps.unwrap_or(&text));
        let (width, speed) = match number.as_deref().or(gbps).unwrap_or(&text) {
            "40" => (Width::X4, Speed::Qdr),
            "56" => (Width::X4, Speed::Fdr),
            "100" => (Width::X4, Speed::Edr),
            "hdr100" => (Width::X2, Speed::Hdr),
            "200" | "hdr200" => (Width::X4, Speed::Hdr),
            "ndr200" => (Width::X2, Speed::Ndr),
            "400" | "ndr400" => (Width::X4, Speed::Ndr),
            "800" | "xdr800" => (Width::X4, Speed::Xdr),
            other => {
                let (width, speed) = other.split_at(other.find('x')? + 1);
                (width.parse().ok()?, speed.parse().ok()?)
            }
        };
        Some(Self { width: Some(width), speed })
    }
}

/// The `400` of `400.0`, and of `400000`, `4.00E+05` or `400,000 Mb/s`.
fn whole_gbps(text: &str) -> Option<String> {
    let number = ["m", "mb/s", "mbps", "mbit/s"].into_iter().find_map(|unit| text.strip_suffix(unit)).unwrap_or(text);
    // Only zeros follow a separator in a rate, so it does not matter whether that parts thousands or a fraction.
    let (whole, rest) = number.split_at(number.find(['.', ',', '\'']).unwrap_or(number.len()));
    let is_round = rest.chars().all(|c| matches!(c, '0' | '.' | ',' | '\''));
    let amount: f64 = if is_round { whole.parse() } else { number.replace(',', ".").parse() }.ok()?;
    Some(if amount < 10_000.0 { amount } else { amount / 1000.0 }.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_read_as_people_write_it() {
        let full = Some(PlannedRate { width: Some(Width::X4), speed: Speed::Ndr });
        assert_eq!(["4xNDR", "4X ndr", "400G", "400 Gb/s", "400", "NDR-400"].map(PlannedRate::parse), [full; 6]);
        assert_eq!(
            ["400000", "400,000", "400.000,00", "400000.0", "400 000 Mb/s", "4,0E+05"].map(PlannedRate::parse),
            [full; 6]
        );
        assert_eq!(PlannedRate::parse("XDR"), Some(PlannedRate { width: None, speed: Speed::Xdr }));
        assert_eq!(PlannedRate::parse("HDR100"), Some(PlannedRate { width: Some(Width::X2), speed: Speed::Hdr }));
        assert_eq!(["fast", "3xNDR", "4x", "25G", "é", "4000", "400.5"].map(PlannedRate::parse), [None; 7]);
    }
}
