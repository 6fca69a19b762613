//! What sysfs says about this host's RDMA ports.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read},
    net::Ipv6Addr,
    path::{Path, PathBuf},
};

use nix::{errno::Errno, fcntl::OFlag, sys::stat::Mode};

use crate::wire::{
    Counter, Gid, Guid, Lid, LocalPort, PhysicalState, PortNumber, PortState, Speed, Width, smp::PortCapabilities,
};

/// In the vital product data of a bridge to the GPU board.
const BRIDGE_MARK: &[u8] = b"SMDL=SW_MNG";
/// Real data takes a few hundred bytes, and each four cost an exchange with the firmware.
const MOST_VPD_BYTES: u64 = 4096;

/// The files in `counters` that speak of a cable, and one whose fall tells of a restart. Each costs a firmware command.
const COUNTER_FILES: [(Counter, &str); 8] = [
    (Counter::SymbolErrorCounter, "symbol_error"),
    (Counter::LinkErrorRecoveryCounter, "link_error_recovery"),
    (Counter::LinkDownedCounter, "link_downed"),
    (Counter::PortRcvErrors, "port_rcv_errors"),
    (Counter::LocalLinkIntegrityErrors, "local_link_integrity_errors"),
    (Counter::ExcessiveBufferOverrunErrors, "excessive_buffer_overrun_errors"),
    (Counter::PortXmitData, "port_xmit_data"),
    (Counter::PortRcvData, "port_rcv_data"),
];

#[derive(Debug)]
pub struct HostPorts {
    /// Every adapter, readable or not, in the order in which infiniband-diags tries them.
    pub adapters: Vec<String>,
    /// The ports that could be read, in the same order.
    pub ports: Vec<HostPort>,
    /// The ports that may be InfiniBand, but whose link layer or state could not be read. Their state is `Unknown`.
    pub unread: Vec<HostPort>,
}

/// Whether an adapter is a bridge to the small subnet of the host's own GPU board, as on a DGX B200.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bridge {
    Yes,
    No,
    /// Only root can read the mark.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct HostPort {
    pub adapter: String,
    pub number: PortNumber,
    pub is_infiniband: bool,
    pub state: PortState,
    pub physical: PhysicalState,
    pub gid: Gid,
    /// Set on a virtual function, and on the half of a planarized port that has only QP1.
    pub sm_disabled: bool,
    pub bridge: Bridge,
    /// Its umad node, if `ib_umad` serves it.
    pub device: Option<PathBuf>,
    folder: PathBuf,
}

impl HostPorts {
    pub fn read(root: &Path) -> Self {
        let class = root.join("sys/class/infiniband");
        let adapters = names_in(&class);
        let mut folders = Vec::new();
        for adapter in &adapters {
            let folder = class.join(adapter).join("ports");
            let mut numbers: Vec<u8> = names_in(&folder).iter().filter_map(|name| name.parse().ok()).collect();
            numbers.sort_unstable();
            if numbers.is_empty() {
                // Every adapter has a port, so the folder could not be listed.
                numbers.push(1);
            }
            for number in numbers {
                folders.push((adapter, PortNumber(number), folder.join(number.to_string())));
            }
        }
        // ibsim's sysfs has no link_layer at all. Every kernel's has, and there a port without it is coming or going.
        let is_all_infiniband = folders.iter().all(|(.., folder)| is_absent(&folder.join("link_layer")));
        let mut ports = Vec::new();
        for (adapter, number, folder) in folders {
            let link_layer = attribute(&folder, "link_layer");
            let mut port = HostPort::read(adapter, number, folder);
            match link_layer.as_deref() {
                Some("InfiniBand") => {}
                Some("Ethernet") => port.is_infiniband = false,
                _ if is_all_infiniband => {}
                _ => port.state = PortState::Unknown,
            }
            ports.push(port);
        }
        mark_bridges(&class, &mut ports);
        let unread = ports.extract_if(.., |port| port.is_infiniband && port.state == PortState::Unknown).collect();

        let mad_class = root.join("sys/class/infiniband_mad");
        for node in names_in(&mad_class).iter().filter(|name| name.starts_with("umad")) {
            let folder = mad_class.join(node);
            let served = attribute(&folder, "ibdev").zip(number(&folder, "port").map(PortNumber));
            let Some((adapter, number)) = served else { continue };
            if let Some(port) = ports.iter_mut().find(|port| port.adapter == adapter && port.number == number) {
                port.device = Some(root.join("dev/infiniband").join(node));
            }
        }
        Self { adapters, ports, unread }
    }

    /// For a user who may not read the mark: a bridge is one chip with four InfiniBand functions, and an adapter has two
    /// at most. A virtual function has no vital product data.
    pub fn resembles_bridge(&self, port: &HostPort) -> bool {
        let is_hidden = |port: &HostPort| {
            let vpd = port.adapter_folder().map(|folder| folder.join("device/vpd"));
            port.is_infiniband && port.bridge == Bridge::Unknown && vpd.is_some_and(|vpd| !is_absent(&vpd))
        };
        let Some((chip, _)) = port.pci_address().filter(|_| is_hidden(port)) else { return false };
        let addresses = self.ports.iter().filter(|other| is_hidden(other)).filter_map(HostPort::pci_address);
        let functions: BTreeSet<_> = addresses.filter(|(other, _)| *other == chip).collect();
        functions.len() > 2
    }
}

/// The functions of one PCI device are one chip, so the mark on any of them counts for all.
fn mark_bridges(class: &Path, ports: &mut [HostPort]) {
    let pci_device = |port: &HostPort| port.pci_address().map(|(chip, _)| chip);
    let mut bridge_devices = Vec::new();
    for port in ports.iter_mut().filter(|port| port.is_infiniband) {
        port.bridge = read_bridge_mark(&class.join(&port.adapter).join("device/vpd"));
        if port.bridge == Bridge::Yes {
            bridge_devices.extend(pci_device(port));
        }
    }
    for port in ports {
        if pci_device(port).is_some_and(|device| bridge_devices.contains(&device)) {
            port.bridge = Bridge::Yes;
        }
    }
}

fn read_bridge_mark(vpd: &Path) -> Bridge {
    let mut data = Vec::new();
    let is_whole = open(vpd).is_some_and(|file| file.take(MOST_VPD_BYTES).read_to_end(&mut data).is_ok());
    if data.windows(BRIDGE_MARK.len()).any(|window| window == BRIDGE_MARK) {
        Bridge::Yes
    } else if is_whole {
        Bridge::No
    } else {
        Bridge::Unknown
    }
}

impl HostPort {
    fn read(adapter: &str, port_number: PortNumber, folder: PathBuf) -> Self {
        let gid = attribute(&folder, "gids/0").and_then(|text| text.parse::<Ipv6Addr>().ok());
        Self {
            adapter: adapter.to_owned(),
            number: port_number,
            is_infiniband: true,
            state: number(&folder, "state").map_or(PortState::Unknown, PortState::from_code),
            physical: PhysicalState::from_code(number(&folder, "phys_state").unwrap_or_default()),
            gid: gid.map(Gid::from).unwrap_or_default(),
            sm_disabled: number::<u32>(&folder, "cap_mask").unwrap_or_default() & PortCapabilities::SM_DISABLED != 0
                || number(&folder, "has_smi") == Some(0u8),
            bridge: Bridge::Unknown,
            device: None,
            folder,
        }
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.adapter, self.number)
    }

    /// The adapter's firmware version.
    pub fn firmware(&self) -> Option<String> {
        attribute(self.adapter_folder()?, "fw_ver")
    }

    /// A virtual function may have been given none; a number made of its name then keeps it apart from the others.
    pub fn node_guid(&self) -> Guid {
        let text = self.adapter_folder().and_then(|folder| attribute(folder, "node_guid"));
        let given = text.and_then(|text| u64::from_str_radix(&text.replace(':', ""), 16).ok());
        let of_name = || self.adapter.bytes().fold(0, |number: u64, byte| number.rotate_left(7) ^ u64::from(byte));
        Guid(given.into_iter().chain([self.gid.guid.0]).find(|&guid| guid != 0).unwrap_or_else(of_name))
    }

    /// Whether this is a virtual function, and we are not in its guest.
    pub(super) fn has_parent_function(&self) -> bool {
        self.adapter_folder().is_some_and(|folder| fs::read_link(folder.join("device/physfn")).is_ok())
    }

    /// From `400 Gb/sec (4X NDR)`. Old kernels name no speed for SDR.
    pub fn rate(&self) -> Option<(Width, Speed)> {
        let text = attribute(&self.folder, "rate")?;
        let mut words = text.split_once('(')?.1.trim_end_matches(')').split_whitespace();
        Some((words.next()?.parse().ok()?, words.next().unwrap_or("SDR").parse().ok()?))
    }

    /// Those that can be read.
    pub fn counters(&self) -> impl Iterator<Item = (Counter, u64)> {
        let folder = self.folder.join("counters");
        COUNTER_FILES
            .into_iter()
            .filter_map(move |(counter, file)| Some((counter, attribute(&folder, file)?.parse().ok()?)))
    }

    /// Its chip, as `0000:05:00`, and its function on that.
    fn pci_address(&self) -> Option<(String, String)> {
        let link = fs::read_link(self.adapter_folder()?.join("device")).ok()?;
        let (chip, function) = link.file_name()?.to_str()?.rsplit_once('.')?;
        Some((chip.to_owned(), function.to_owned()))
    }

    fn adapter_folder(&self) -> Option<&Path> {
        self.folder.parent()?.parent()
    }

    /// The LID of the SM that last configured it, or 0.
    pub fn sm_lid(&self) -> Lid {
        Lid(number(&self.folder, "sm_lid").unwrap_or_default())
    }

    /// Directed routes need no more than this: not even a subnet manager.
    pub fn is_up(&self) -> bool {
        self.state == PortState::Active || self.physical == PhysicalState::LinkUp
    }

    /// Reads the rest. Only for the chosen port, since each P_Key can cost a firmware command.
    pub fn describe(&self) -> LocalPort {
        LocalPort {
            adapter: self.adapter.clone(),
            number: self.number,
            gid: self.gid,
            state: self.state,
            physical: self.physical,
            lid: Lid(number(&self.folder, "lid").unwrap_or_default()),
            sm_lid: self.sm_lid(),
            sm_sl: number(&self.folder, "sm_sl").unwrap_or_default(),
            pkeys: self.pkey_table().read(),
        }
    }

    pub fn pkey_table(&self) -> PkeyTable {
        PkeyTable(self.folder.join("pkeys"))
    }
}

pub struct PkeyTable(PathBuf);

impl PkeyTable {
    /// The whole table, unless the one entry that `local` uses is as it was.
    pub fn if_changed(&self, local: &LocalPort) -> Option<Vec<u16>> {
        let index = local.management_pkey_index();
        (self.entry(index)? != *local.pkeys.get(usize::from(index))?).then(|| self.read())
    }

    fn read(&self) -> Vec<u16> {
        (0..=u16::MAX).map_while(|index| self.entry(index)).collect()
    }

    fn entry(&self, index: u16) -> Option<u16> {
        number(&self.0, &index.to_string())
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// `File::open` calls `open64`, which ibsim does not intercept.
fn open(path: &Path) -> Option<File> {
    nix::fcntl::open(path, OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty()).ok().map(File::from)
}

fn is_absent(path: &Path) -> bool {
    nix::fcntl::open(path, OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty()).is_err_and(|error| error == Errno::ENOENT)
}

fn attribute(folder: &Path, name: &str) -> Option<String> {
    Some(io::read_to_string(open(&folder.join(name))?).ok()?.trim().to_owned())
}

/// Reads `0x1f`, `31` and `4: ACTIVE`.
fn number<T: TryFrom<u32>>(folder: &Path, name: &str) -> Option<T> {
    let text = attribute(folder, name)?;
    let digits = text.split(':').next()?;
    let value = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u32::from_str_radix(hex, 16));
    value.ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_key_that_the_sm_moves_is_found_again() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("sys/class/infiniband/mlx5_0/ports/1");
        fs::create_dir_all(folder.join("pkeys")).unwrap();
        let write =
            |files: &[(&str, &str)]| files.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
        write(&[("state", "2: INIT\n"), ("pkeys/0", "0xffff\n"), ("pkeys/1", "0x0000\n")]);
        let port = &HostPorts::read(root.path()).ports[0];
        let (local, table) = (port.describe(), port.pkey_table());
        assert_eq!(table.if_changed(&local), None);
        write(&[("pkeys/0", "0x8001\n"), ("pkeys/1", "0xffff\n")]);
        assert_eq!(table.if_changed(&local), Some(vec![0x8001, 0xffff]));
    }
}
