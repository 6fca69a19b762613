//! One line of a topology file. Spacing carries no meaning, since terminals turn tabs into spaces or drop them.

use std::fmt;

use crate::wire::{Guid, Lid, PortNumber, Speed, Width, link::NodeKind};

pub enum Line<'a> {
    /// Blank, a comment, or a heading of grouped output.
    Remark,
    Initiator(Guid),
    Property(Property),
    Heading(Heading<'a>),
    Cable(Cable<'a>),
    /// It begins as one of ours, and goes wrong.
    Damaged(&'static str),
    Foreign,
}

pub enum Property {
    Vendor(u32),
    Device(u16),
    SystemGuid(Guid),
    Guid { node: Guid, port_zero: Option<Guid> },
}

/// What cables call a node by: `"S-0002c90300100000"`, or any name in a file written by hand.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum NodeId<'a> {
    Guid(Guid),
    Name(&'a str),
}

pub struct Heading<'a> {
    pub kind: NodeKind,
    pub port_count: u8,
    pub id: NodeId<'a>,
    pub description: &'a str,
    pub enhanced_port_zero: bool,
    pub lid: Lid,
    pub lmc: u8,
}

pub struct End {
    pub number: PortNumber,
    /// Meaningless on a switch, where the same brackets hold a label.
    pub guid: Option<Guid>,
    pub lid: Option<Lid>,
    pub lmc: Option<u8>,
}

pub struct Cable<'a> {
    pub near: End,
    pub far_id: NodeId<'a>,
    pub far: End,
    pub width: Option<Width>,
    pub speed: Option<Speed>,
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut rest = Cursor(text);
        if rest.eat("#") {
            let initiated = ["initiated", "from", "node"].iter().all(|word| rest.eat(word));
            return match rest.hex() {
                Some(guid) if initiated => Self::Initiator(Guid(guid)),
                _ => Self::Remark,
            };
        }
        if text.is_empty() || ["chassis", "non-chassis", "hostname:"].iter().any(|word| rest.eat(word)) {
            return Self::Remark;
        }
        cable(text).or_else(|| property(text)).or_else(|| heading(text)).unwrap_or(Self::Foreign)
    }
}

/// Whether a line begins as those of `ibnetdiscover -p` do: `SW 4 1 0x0002c90300100010`.
pub fn is_ports_report(text: &str) -> bool {
    let mut rest = Cursor(text);
    ["sw", "ca", "rt"].iter().any(|kind| rest.eat(kind))
        && rest.digits().is_some()
        && rest.digits().is_some()
        && rest.eat("0x")
}

impl<'a> NodeId<'a> {
    fn new(text: &'a str) -> Self {
        let digits = text.split_once('-').filter(|(kind, digits)| kind.len() == 1 && digits.len() == 16);
        digits.and_then(|(_, digits)| digits.parse().ok()).map_or(Self::Name(text), Self::Guid)
    }

    pub fn guid(self) -> Option<Guid> {
        match self {
            Self::Guid(guid) => Some(guid),
            Self::Name(_) => None,
        }
    }
}

impl fmt::Display for NodeId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Guid(guid) => guid.fmt(f),
            Self::Name(name) => write!(f, "\"{name}\""),
        }
    }
}

fn property(text: &str) -> Option<Line<'_>> {
    let mut rest = Cursor(text);
    let names = ["vendid", "devid", "sysimgguid", "switchguid", "caguid", "rtguid", "hcaguid"];
    let name = names.into_iter().find(|name| rest.eat(name))?;
    if !rest.eat("=") {
        return None;
    }
    let property = rest.hex().and_then(|value| match name {
        "vendid" => u32::try_from(value).ok().filter(|id| id >> 24 == 0).map(Property::Vendor),
        "devid" => value.try_into().ok().map(Property::Device),
        "sysimgguid" => Some(Property::SystemGuid(Guid(value))),
        _ => Some(Property::Guid { node: Guid(value), port_zero: rest.bracketed_guid() }),
    });
    let whole = rest.0.trim().is_empty() || rest.eat("#");
    Some(match property {
        Some(property) if whole => Line::Property(property),
        _ => Line::Damaged("the value is not a hexadecimal number of the right size"),
    })
}

fn heading(text: &str) -> Option<Line<'_>> {
    let mut rest = Cursor(text);
    let kinds = [("switch", NodeKind::Switch), ("ca", NodeKind::Ca), ("hca", NodeKind::Ca), ("rt", NodeKind::Router)];
    let (_, kind) = kinds.into_iter().find(|(word, _)| rest.eat(word))?;
    let (port_count, id) = (rest.digits()?, rest.between("\"", '"')?);
    let Ok(port_count @ 1..=254) = port_count.parse() else {
        return Some(Line::Damaged("a node has from 1 to 254 ports"));
    };
    let (_, description, after) = split_comment(rest.0);
    Some(Line::Heading(Heading {
        kind,
        port_count,
        id: NodeId::new(id),
        description: description.unwrap_or(id),
        enhanced_port_zero: Cursor(after).eat("enhanced"),
        lid: Lid(value_of("lid", after).unwrap_or(0)),
        lmc: lmc(after).unwrap_or(0),
    }))
}

fn cable(text: &str) -> Option<Line<'_>> {
    let mut rest = Cursor(text);
    let near = rest.end()?;
    let far = rest.between("\"", '"').and_then(|id| Some((id, rest.end()?)));
    let Some((far_id, far)) = far else {
        return Some(Line::Damaged("expected the far end of the cable, as in \"S-0002c90300100000\"[1]"));
    };
    let (before, _, after) = split_comment(rest.0);
    let rate = after.split_whitespace().find_map(|word| {
        let (width, speed) = word.split_at(word.find(['x', 'X'])? + 1);
        Some((width.parse().ok()?, speed.parse().ok()))
    });
    Some(Line::Cable(Cable {
        near: End { lid: value_of("lid", before).map(Lid), lmc: lmc(before), ..near },
        far_id: NodeId::new(far_id),
        far: End { lid: value_of("lid", after).map(Lid), ..far },
        width: rate.map(|(width, _)| width),
        speed: rate.and_then(|(_, speed)| speed),
    }))
}

/// What stands before, within and after a comment's outermost quotes: quotes in a name are not escaped.
fn split_comment(comment: &str) -> (&str, Option<&str>, &str) {
    let parts = comment.split_once('"').and_then(|(before, rest)| Some((before, rest.rsplit_once('"')?)));
    parts.map_or(("", None, comment), |(before, (name, after))| (before, Some(name), after))
}

fn value_of(name: &str, text: &str) -> Option<u16> {
    let mut words = text.split(|c: char| c.is_whitespace() || c == '#').filter(|word| !word.is_empty());
    words.find(|word| word.eq_ignore_ascii_case(name))?;
    words.next()?.parse().ok()
}

fn lmc(text: &str) -> Option<u8> {
    value_of("lmc", text).map(|lmc| lmc.min(7) as u8)
}

/// The unread part of a line. Each step skips the spaces before it.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn eat(&mut self, word: &str) -> bool {
        match self.0.trim_start().split_at_checked(word.len()) {
            Some((start, rest)) if start.eq_ignore_ascii_case(word) => {
                self.0 = rest;
                true
            }
            _ => false,
        }
    }

    fn run(&mut self, fits: fn(&u8) -> bool) -> Option<&'a str> {
        let text = self.0.trim_start();
        let (run, rest) = text.split_at(text.bytes().take_while(fits).count());
        self.0 = rest;
        Some(run).filter(|run| !run.is_empty())
    }

    fn digits(&mut self) -> Option<&'a str> {
        self.run(u8::is_ascii_digit)
    }

    fn hex(&mut self) -> Option<u64> {
        self.eat("0x");
        u64::from_str_radix(self.run(u8::is_ascii_hexdigit)?, 16).ok()
    }

    fn between(&mut self, open: &str, close: char) -> Option<&'a str> {
        let (inside, rest) = self.0.trim_start().strip_prefix(open)?.split_once(close)?;
        self.0 = rest;
        Some(inside.trim())
    }

    /// The last of `(label)(guid)`; grouped output's `[ext 3]` is passed over.
    fn bracketed_guid(&mut self) -> Option<Guid> {
        let mut last = None;
        while let Some(inside) = self.between("(", ')').or_else(|| self.between("[", ']')) {
            last = Some(inside);
        }
        last?.parse().ok()
    }

    fn end(&mut self) -> Option<End> {
        let number = PortNumber(self.between("[", ']')?.parse().ok()?);
        Some(End { number, guid: self.bracketed_guid(), lid: None, lmc: None })
    }
}
