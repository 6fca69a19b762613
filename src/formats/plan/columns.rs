//! Finds a plan's columns by their headings.

pub const ACCEPTED: &str = "a_node, a_port, b_node, b_port; or StartDevice, StartPort, EndDevice, EndPort; \
    or A-Node, A-Port, Z-Node, Z-Port; or Name, HCA/Port, Name, Port; \
    or Device A, Termination A, Device B, Termination B; \
    or side_a_device, side_a_name, side_b_device, side_b_name";

/// Headings for each end, in lower case and with letters and digits only. The first that a file has is taken.
type Headings = [&'static [&'static str]; 2];

const NODE: Headings = [
    &["anode", "startdevice", "anodename", "devicea", "sideadevice"],
    &["bnode", "enddevice", "znode", "znodename", "deviceb", "sidebdevice"],
];
const PORT: Headings =
    [&["aport", "startport", "terminationa", "sideaname"], &["bport", "endport", "zport", "terminationb", "sidebname"]];
const RACK: Headings = [&["arack", "racka"], &["brack", "zrack", "rackb"]];
const UNIT: Headings = [&["aunit", "au", "aru"], &["bunit", "zu", "zru"]];
/// These do not say which end they are about: the first is the left one's, and a second the right one's.
const EITHER_NODE: &[&str] = &["name", "name1", "name2"];
const EITHER_RACK: &[&str] = &["rack", "rack1"];
const EITHER_UNIT: &[&str] = &["u", "u1", "unit", "uheight", "uheight1"];
const RATE: &[&str] = &["rate", "speed"];
const PROTOCOL: &[&str] = &["protocol"];
const LABEL: &[&str] = &["label", "cablelabel"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EndColumns {
    pub node: usize,
    pub port: usize,
    /// Whether `port` is headed `HCA/Port`, under which a host's number is that of an adapter.
    pub counts_adapters: bool,
    pub rack: Option<usize>,
    pub unit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Columns {
    pub ends: [EndColumns; 2],
    pub rate: Option<usize>,
    pub label: Option<usize>,
    pub protocol: Option<usize>,
}

impl Columns {
    /// Each column that is read.
    pub fn all(&self) -> impl Iterator<Item = usize> {
        let of_ends = self.ends.iter().flat_map(|end| [Some(end.node), Some(end.port), end.rack, end.unit]);
        of_ends.chain([self.rate, self.label, self.protocol]).flatten()
    }

    /// `None` unless these cells are the headings of both ends' nodes and ports.
    pub fn find(cells: &[&str]) -> Option<Self> {
        let headings: Vec<_> = cells.iter().map(|cell| plain(cell)).collect();
        let find = |names: &[&str]| names.iter().find_map(|name| headings.iter().position(|heading| heading == name));
        let by_own_headings = || Some(([find(NODE[0])?, find(NODE[1])?], [find(PORT[0])?, find(PORT[1])?]));
        // Older sheets of the Cable Validation Tool head both nodes `Name`. Each stands before its port.
        let by_position = || {
            let ports = [find(&["hcaport"])?, find(&["port"])?];
            let node = |port: usize| headings[..port].iter().rposition(|heading| EITHER_NODE.contains(&&**heading));
            let nodes = [node(ports[0])?, node(ports[1])?];
            if nodes[0] == nodes[1] { None } else { Some((nodes, ports)) }
        };
        let (nodes, ports) = by_own_headings().or_else(by_position)?;
        let end = |side: usize| {
            let from_left = if nodes[side] < nodes[1 - side] { 0 } else { 1 };
            let either =
                |names: &[&str]| (0..headings.len()).filter(|&at| names.contains(&&*headings[at])).nth(from_left);
            EndColumns {
                node: nodes[side],
                port: ports[side],
                counts_adapters: headings[ports[side]] == "hcaport",
                rack: find(RACK[side]).or_else(|| either(EITHER_RACK)),
                unit: find(UNIT[side]).or_else(|| either(EITHER_UNIT)),
            }
        };
        Some(Self { ends: [end(0), end(1)], rate: find(RATE), label: find(LABEL), protocol: find(PROTOCOL) })
    }
}

/// Whether this is the heading of an end's node or port.
pub fn is_essential(cell: &str) -> bool {
    let heading = plain(cell);
    NODE.iter().chain(&PORT).chain([&EITHER_NODE]).any(|names| names.contains(&heading.as_str()))
}

fn plain(heading: &str) -> String {
    let heading = heading.to_ascii_lowercase();
    heading.trim_start_matches("#fields:").chars().filter(char::is_ascii_alphanumeric).collect()
}
