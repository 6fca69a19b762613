//! Finds a plan's columns by their headings.

/// What `links --csv` writes.
pub const OWN_HEADINGS: [&str; 10] =
    ["a_node", "a_port", "b_node", "b_port", "rate", "label", "a_rack", "a_unit", "b_rack", "b_unit"];

pub const ACCEPTED: &str = "a_node, a_port, b_node, b_port; or StartDevice, StartPort, EndDevice, EndPort; \
    or A-Node Name, A-Port, Z-Node Name, Z-Port; or Device A, Termination A, Device B, Termination B; \
    or side_a_device, side_a_name, side_b_device, side_b_name";

/// Headings for each end, in lower case and with letters and digits only. The first that a file has is taken.
type Headings = [&'static [&'static str]; 2];

const NODE: Headings = [
    &["anode", "startdevice", "anodename", "devicea", "sideadevice"],
    &["bnode", "enddevice", "znodename", "deviceb", "sidebdevice"],
];
const PORT: Headings =
    [&["aport", "startport", "terminationa", "sideaname"], &["bport", "endport", "zport", "terminationb", "sidebname"]];
const RACK: Headings = [&["arack", "racka"], &["brack", "zrack", "rackb"]];
const UNIT: Headings = [&["aunit", "au"], &["bunit", "zu"]];
/// These do not say which end they are about: the first is the left one's, and a second the right one's.
const EITHER_RACK: &[&str] = &["rack", "rack1"];
const EITHER_UNIT: &[&str] = &["u", "u1", "unit", "uheight", "uheight1"];
const RATE: &[&str] = &["rate", "speed"];
const LABEL: &[&str] = &["label", "cablelabel"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EndColumns {
    pub node: usize,
    pub port: usize,
    pub rack: Option<usize>,
    pub unit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Columns {
    pub ends: [EndColumns; 2],
    pub rate: Option<usize>,
    pub label: Option<usize>,
}

impl Columns {
    /// `None` unless these cells are the headings of both ends' nodes and ports.
    pub fn find(cells: &[&str]) -> Option<Self> {
        let headings: Vec<_> = cells.iter().map(|cell| plain(cell)).collect();
        let find = |names: &[&str]| names.iter().find_map(|name| headings.iter().position(|heading| heading == name));
        let nodes = [find(NODE[0])?, find(NODE[1])?];
        let end = |side: usize| {
            let from_left = if nodes[side] < nodes[1 - side] { 0 } else { 1 };
            let either =
                |names: &[&str]| (0..headings.len()).filter(|&at| names.contains(&&*headings[at])).nth(from_left);
            Some(EndColumns {
                node: nodes[side],
                port: find(PORT[side])?,
                rack: find(RACK[side]).or_else(|| either(EITHER_RACK)),
                unit: find(UNIT[side]).or_else(|| either(EITHER_UNIT)),
            })
        };
        Some(Self { ends: [end(0)?, end(1)?], rate: find(RATE), label: find(LABEL) })
    }
}

/// Whether this is the heading of an end's node or port.
pub fn is_essential(cell: &str) -> bool {
    let heading = plain(cell);
    NODE.iter().chain(&PORT).any(|names| names.contains(&heading.as_str()))
}

fn plain(heading: &str) -> String {
    let heading = heading.to_ascii_lowercase();
    heading.trim_start_matches("#fields:").chars().filter(char::is_ascii_alphanumeric).collect()
}
