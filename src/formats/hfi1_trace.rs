//! The packet headers that the hfi1 driver writes to the kernel's trace.
//!
//! Its releases write `slid 0001` or `slid:0x0001`, with or without a name after the syndrome.
//! The number is always hexadecimal, and only the number is believed.

use std::{
    cell::Cell,
    io::{self, BufRead, BufReader, Read},
    ops::ControlFlow,
};

use encoding_rs_io::DecodeReaderBytes;

use super::{LineSplitter, TooLong};
use crate::wire::{
    aeth::{Aeth, Syndrome},
    rdma_packet::{Acknowledgement, Endpoint, Flow, Packet},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line {
    Packet(Packet),
    /// The kernel's buffer overflowed, and this many events are missing.
    Lost(u64),
    Blank,
}

/// A file with more NUL bytes than this in its first `OPENING_BYTES` is binary. A compressed one has about 30.
const STRAY_ZEROS: usize = 4;
const OPENING_BYTES: u64 = 8192;

const KEYS: [&str; 8] = ["slid", "dlid", "op", "qpn", "psn", "syn", "msn", "lost"];

pub fn parse(line: &str) -> Line {
    let mut values = [None; KEYS.len()];
    let mut previous = "";
    let mut has_aeth = false;
    for word in line.split(is_separator).filter(|word| !word.is_empty()) {
        if let Some(key) = KEYS.iter().position(|key| key.eq_ignore_ascii_case(previous)) {
            values[key] = Some(word);
        }
        if word.eq_ignore_ascii_case("aeth") {
            has_aeth = true;
        }
        previous = word;
    }
    if previous.is_empty() {
        return Line::Blank;
    }
    let [slid, dlid, opcode, qp, psn, syndrome, msn, _] = values.map(|word| word.and_then(hexadecimal));
    if let [.., Some(lost)] = values
        && previous.eq_ignore_ascii_case("EVENTS]")
    {
        return Line::Lost(lost.parse().unwrap_or(1));
    }
    // A line cut inside its syndrome would read as another one, so the MSN after it must be there.
    Line::Packet(match (syndrome.and_then(|syndrome| syndrome.try_into().ok()), msn) {
        (Some(syndrome), Some(msn)) if has_aeth => {
            let [source, destination] = [slid, dlid].map(|lid| lid.map_or(Endpoint::Unknown, Endpoint::Lid));
            let aeth = Aeth { syndrome: Syndrome(syndrome), msn };
            Packet::Acknowledgement(Acknowledgement { flow: Flow { source, destination, qp }, psn, aeth })
        }
        _ if opcode.is_none() || slid.is_none() && qp.is_none() => Packet::NotRdma,
        _ if has_aeth => Packet::Clipped,
        _ => Packet::OtherRdma,
    })
}

/// A line that is too long counts as one that holds no packet.
pub fn parse_split(line: Result<&str, TooLong>) -> Line {
    line.map_or(Line::Packet(Packet::NotRdma), parse)
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\0' | ':' | ',' | '[' | '"')
}

fn hexadecimal(word: &str) -> Option<u32> {
    u32::from_str_radix(word.strip_prefix("0x").or_else(|| word.strip_prefix("0X")).unwrap_or(word), 16).ok()
}

/// Passes on each line in turn, until `each` has had enough. A binary file gives none, and is not read to its end.
pub fn read(input: impl Read, mut each: impl FnMut(Line) -> ControlFlow<()>) -> io::Result<()> {
    let mut input = DecodeReaderBytes::new(input);
    let mut opening = Vec::new();
    input.by_ref().take(OPENING_BYTES).read_to_end(&mut opening)?;
    if opening.iter().filter(|&&byte| byte == 0).count() > STRAY_ZEROS {
        return Ok(());
    }
    let mut input = BufReader::with_capacity(1 << 16, opening.chain(input));
    let mut splitter = LineSplitter::default();
    let wanted = Cell::new(true);
    let mut pass_on = |line: Result<&str, TooLong>| wanted.set(wanted.get() && each(parse_split(line)).is_continue());
    while wanted.get() && !input.fill_buf()?.is_empty() {
        splitter.feed(input.buffer(), &mut pass_on);
        input.consume(input.buffer().len());
    }
    splitter.finish(&mut pass_on);
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const OLD: &str = "<idle>-0 [003] d.h. 51.1: input_ibhdr: [0000:81:00.0] vl 0 lver 0 sl 0 lnh 2,LRH_BTH dlid 0020 \
        len 7 slid 001a op 0x11,RC_ACKNOWLEDGE se 0 m 0 pad 0 tver 0 pkey 0xffff f 0 b 0 qpn 0x000012 a 0 \
        psn 0x00000064 aeth syn 0x60 msn 0x00000005";
    const NEW: &str = "kworker/3:1-77 [003] .... 51.1: input_ibhdr: [0000:81:00.0] (IB) len:7 sc:0 dlid:0x0020 \
        slid:0x001a lnh:2,LRH_BTH lver:0 sl:0 op:0x12,RC_ATOMIC_ACKNOWLEDGE se:0 m:0 pad:0 tver:0 pkey:0xffff f:0 b:0 \
        qpn:0x000012 a:0 psn:0x00000064 hlen:12 aeth syn:0x60 NAK msn:0x00000005 origdata:7";

    fn nak() -> Line {
        let flow = Flow { source: Endpoint::Lid(26), destination: Endpoint::Lid(32), qp: Some(0x12) };
        let aeth = Aeth { syndrome: Syndrome(0x60), msn: 5 };
        Line::Packet(Packet::Acknowledgement(Acknowledgement { flow, psn: Some(100), aeth }))
    }

    #[test]
    fn every_wording_gives_the_same_acknowledgement() {
        let named = OLD.replace("0x60", "0x60 NAK");
        for line in
            [OLD, NEW, &named, &NEW.replace(' ', "\u{a0}"), &NEW.to_uppercase(), &(OLD.replace(' ', " \t") + "\r\n")]
        {
            assert_eq!(parse(line), nak(), "{line}");
        }
    }

    #[test]
    fn other_lines_are_told_apart() {
        let (request, _) = NEW.split_once(" aeth").unwrap();
        assert_eq!(parse(request), Line::Packet(Packet::OtherRdma));
        assert_eq!(parse(&format!("{request} aeth syn:0x6")), Line::Packet(Packet::Clipped));
        assert_eq!(parse("CPU:3 [LOST 120 EVENTS]"), Line::Lost(120));
        assert_eq!(parse("# tracer: nop"), Line::Packet(Packet::NotRdma));
    }

    #[test]
    fn an_overlong_line_counts_once_and_spoils_no_other() {
        let text = format!("{}{OLD}\n{NEW}", " ".repeat(3 * LineSplitter::LONGEST_LINE));
        assert_eq!(lines(text.as_bytes()), [Line::Packet(Packet::NotRdma), nak()]);
    }

    fn lines(input: impl Read) -> Vec<Line> {
        let mut lines = Vec::new();
        let keep = |line| {
            lines.push(line);
            ControlFlow::Continue(())
        };
        read(input, keep).unwrap();
        lines
    }

    #[test]
    fn bare_returns_colours_and_a_stray_zero_lose_nothing() {
        let coloured = NEW.replace("aeth", "\x1b[01;31m\x1b[Kaeth\x1b[m\x1b[K");
        let text = format!("{OLD}\0\r") + &format!("{coloured}\r").repeat(999);
        assert_eq!(lines(text.as_bytes()), [nak(); 1000]);
    }

    #[test]
    fn a_compressed_file_is_given_up_at_its_start() {
        let mut random = fastrand::Rng::with_seed(6);
        let packed: Vec<_> = [0x1f, 0x8b, 8].into_iter().chain((0..1 << 17).map(|_| random.u8(..))).collect();
        let mut unread = &packed[..];
        assert!(lines(&mut unread).is_empty() && unread.len() > 1 << 16);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::with_cases(300) })]

        #[test]
        fn a_line_cut_short_never_gives_another_syndrome(task in "\\PC{0,16}", length in 0..NEW.len()) {
            if let Line::Packet(Packet::Acknowledgement(found)) = parse(&format!("{task}-1 {}", &NEW[..length])) {
                prop_assert_eq!(found.aeth.syndrome, Syndrome(0x60));
            }
        }
    }
}
