//! Why the fabric cannot be read at all.

use std::path::PathBuf;

use nix::errno::Errno;

use crate::wire::PortNumber;

/// Each message names the cause and the cure. Ports are written `adapter/number`.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TransportError {
    #[error(
        "this host has no RDMA adapter (nothing in /sys/class/infiniband); load the adapter's driver, \
         such as `modprobe mlx5_ib`, or try `fabrictop --demo`"
    )]
    NoAdapter,
    #[error("there is no adapter named {name:?}; give -C one of: {}", adapters.join(", "))]
    NoSuchAdapter { name: String, adapters: Vec<String> },
    #[error("there is no port {number}; with -C and -P choose one of: {}", ports.join(", "))]
    NoSuchPort { number: PortNumber, ports: Vec<String> },
    #[error(
        "there is no InfiniBand fabric here, only Ethernet ports (RoCE or iWARP): {}; \
         run fabrictop on a host with an InfiniBand port",
        ports.join(", ")
    )]
    OnlyEthernet { ports: Vec<String> },
    #[error("not an InfiniBand port: {}; with -C and -P choose one of: {}", chosen.join(", "), others.join(", "))]
    NotInfiniBand { chosen: Vec<String>, others: Vec<String> },
    #[error(
        "the only InfiniBand ports here are bridges to the GPU board: {}; run fabrictop on a host of the cluster's \
         fabric, or name a bridge with -C",
        ports.join(", ")
    )]
    OnlyBridges { ports: Vec<String> },
    #[error("cannot read the ports of {} in /sys/class/infiniband; check `dmesg` for a failed adapter", adapters.join(", "))]
    UnreadableAdapter { adapters: Vec<String> },
    #[error("the kernel module ib_umad is not loaded; run `modprobe ib_umad` as root")]
    ModuleNotLoaded,
    #[error("the InfiniBand port is down: {}; check the cable and the switch, or choose another port with -C and -P", ports.join(", "))]
    PortDown { ports: Vec<String> },
    #[error(
        "{port} cannot send subnet management packets. If it is a virtual function, run fabrictop on the physical \
         host; if it is a planarized (XDR) port, create its SMI device with `rdma dev add smi0 type SMI parent ADAPTER`"
    )]
    NoSubnetAccess { port: String },
    #[error(
        "no permission to open {}; run as root, or give your group read and write access with a udev rule \
         (that access also allows reconfiguring the fabric)",
        device.display()
    )]
    Denied { device: PathBuf },
    #[error("{} does not exist; in a container, pass /dev/infiniband in, and on a host, check udev", device.display())]
    NoDeviceNode { device: PathBuf },
    #[error("cannot {action} {}: {cause}; check `dmesg`", device.display())]
    Device { device: PathBuf, action: &'static str, cause: Errno },
    #[error("{device} was removed or its driver restarted; check `dmesg`, then start fabrictop again")]
    Removed { device: String },
}
