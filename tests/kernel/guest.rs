//! What runs inside the guest. It changes the machine's devices, so it must never run anywhere else.

use std::{
    fs,
    net::Ipv6Addr,
    os::unix::fs::symlink,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use fabrictop::{
    host::adapters::{SYSFS_FOLDER, read_ports},
    transport::{
        self, PortChoice, TransportError,
        umad::{Agent, Device, GlobalRoute, HeaderForm},
    },
    wire::{
        Address, Incoming, Lid, Mad, Outgoing,
        mad::{Class, MadView, Method, Status},
        sa,
    },
    workers::inputs::follow::Follower,
};
use nix::unistd::{Uid, seteuid};

use crate::support::{PATIENCE, Pty, eventually, run, wait_until};

pub const ALL_CHECKED: &str = "every check in the guest passed";

const UMAD: &str = "/dev/infiniband/umad0";
const PORT: &str = "/sys/class/infiniband/rxe0/ports/1";

pub fn check_everything() {
    assert_eq!(fs::read_to_string("/sys/class/dmi/id/sys_vendor").unwrap().trim(), "QEMU");
    assert_eq!(transport::open(&PortChoice::default()).err(), Some(TransportError::NoAdapter));
    shell("ip link set dummy0 up && rdma link add rxe0 type rxe netdev dummy0");
    wait_until("the port has an address", || !own_address().is_unspecified());

    a_request_is_answered();
    an_unanswered_request_times_out();
    a_host_whose_sm_has_ended_refuses_for_it();
    reports_have_one_listener();
    a_long_table_is_read_whole();
    hardware_counters_are_read();
    the_trace_pipe_is_followed_without_blocking();
    the_examples_name_the_device_as_the_kernel_does();
    an_ethernet_host_is_explained();
    a_port_without_qp0_and_a_closed_device_are_explained();
    removal_is_noticed();
    println!("{ALL_CHECKED}");
}

fn shell(script: &str) {
    run(Command::new("sh").args(["-c", script])).success();
}

fn own_address() -> Ipv6Addr {
    let text = fs::read_to_string(format!("{PORT}/gids/0")).unwrap_or_default();
    text.trim().parse().unwrap_or(Ipv6Addr::UNSPECIFIED)
}

/// A descriptor with one agent, which sends to its own port.
struct End {
    device: Device,
    agent: Agent,
}

impl End {
    fn client(class: Class) -> Self {
        let mut device = Device::open(Path::new(UMAD)).unwrap();
        let agent = device.register(class).unwrap();
        Self { device, agent }
    }

    fn listener(class: Class, method: Method) -> Option<Self> {
        let mut device = Device::open(Path::new(UMAD)).unwrap();
        let agent = device.listen(class, method).unwrap()?;
        Some(Self { device, agent })
    }

    fn try_send(&self, mad: Mad, timeout: Duration) -> Result<bool, TransportError> {
        let route = GlobalRoute { destination: own_address().into(), source_index: 0, hop_limit: 64 };
        self.device.send(self.agent, &Outgoing { to: Address::general(Lid(0), 0, 0), mad, timeout }, Some(route))
    }

    /// The kernel refuses until the port's address is usable.
    fn send(&self, mad: Mad, timeout: Duration) {
        wait_until("the kernel takes a MAD", || self.try_send(mad.clone(), timeout).unwrap());
    }

    fn receive(&mut self) -> (Address, Vec<u8>) {
        match self.device.receive(PATIENCE).unwrap() {
            Some(Incoming::Mad { from, bytes }) => (from, bytes.to_vec()),
            other => panic!("expected a MAD, got {other:?}"),
        }
    }
}

fn request(class: Class, method: Method, transaction: u64) -> Mad {
    let mut mad = Mad::from_bytes(&[1, class.0, class.version(), method.0]);
    mad.set_transaction(transaction);
    mad
}

fn a_request_is_answered() {
    let (mut client, mut server) = (End::client(Class::PMA), End::listener(Class::PMA, Method::SET).unwrap());
    assert_eq!(client.device.header_form(), HeaderForm::Long);
    let mut sent = request(Class::PMA, Method::SET, 0xffff_ffff_0000_0007);
    sent.payload_mut()[191] = 0x5a;
    client.send(sent, PATIENCE);

    let (from, bytes) = server.receive();
    let asked = MadView::new(&bytes).unwrap();
    assert_eq!((from.qp, from.qkey, bytes.len(), asked.payload()[191]), (1, Address::GENERAL_QKEY, 256, 0x5a));
    assert_ne!(asked.full_transaction() >> 32, 0xffff_ffff, "the kernel rewrites the high half");
    server.send(asked.response(Status::BUSY), Duration::ZERO);

    let (_, bytes) = client.receive();
    let answer = MadView::new(&bytes).unwrap();
    assert_eq!((answer.transaction(), answer.status(), answer.method()), (7, Status::BUSY, Method(0x81)));
}

fn an_unanswered_request_times_out() {
    let (mut client, mut silent) = (End::client(Class::PMA), End::listener(Class::PMA, Method::SET).unwrap());
    let start = Instant::now();
    client.send(request(Class::PMA, Method::SET, 8), Duration::from_millis(300));
    let record = client.device.receive(PATIENCE).unwrap();
    assert!(matches!(record, Some(Incoming::TimedOut { transaction: 8 })), "{record:?}");
    assert!(start.elapsed() >= Duration::from_millis(290));
    silent.receive();
    assert!(silent.device.receive(Duration::ZERO).unwrap().is_none(), "the kernel must not resend");
}

/// ibsim stays silent instead.
fn a_host_whose_sm_has_ended_refuses_for_it() {
    let mut client = End::client(Class::SA);
    client.send(sa::ping(), PATIENCE);
    assert_eq!(MadView::new(&client.receive().1).unwrap().status(), Status::UNSUPPORTED);
}

fn reports_have_one_listener() {
    let mut first = End::listener(Class::SA, Method::REPORT).unwrap();
    assert!(End::listener(Class::SA, Method::REPORT).is_none());
    End::client(Class::SA).send(request(Class::SA, Method::REPORT, 9), Duration::ZERO);
    assert_eq!(MadView::new(&first.receive().1).unwrap().transaction(), 9);
    drop(first);
    assert!(End::listener(Class::SA, Method::REPORT).is_some());
}

/// The kernel joins the segments, and refuses the first read because the buffer holds only one.
fn a_long_table_is_read_whole() {
    let (mut client, mut server) = (End::client(Class::SA), End::listener(Class::SA, Method::GET_TABLE).unwrap());
    client.send(request(Class::SA, Method::GET_TABLE, 10), PATIENCE);
    let mut segment = *MadView::new(&server.receive().1).unwrap().response(Status::OK).bytes();
    // An agent of a class without RMPP sends these as they are.
    let sender = End::client(Class::PMA);
    for (number, flags, payload_length) in [(1, 0b011, 660u32), (2, 0b001, 0), (3, 0b101, 220)] {
        segment[24..32].copy_from_slice(&[1, 1, flags, 0, 0, 0, 0, number]);
        segment[32..36].copy_from_slice(&payload_length.to_be_bytes());
        segment[56..].fill(number);
        sender.send(Mad::from_bytes(&segment), Duration::ZERO);
    }
    let (_, table) = client.receive();
    assert_eq!(MadView::new(&table).unwrap().payload(), [[1; 200], [2; 200], [3; 200]].concat());
}

fn hardware_counters_are_read() {
    let ports = read_ports(Path::new(SYSFS_FOLDER));
    let [port] = ports.as_slice() else { panic!("not one port: {ports:?}") };
    assert_eq!((port.title().as_str(), port.ethernet), ("rxe0/1", true));
    let acknowledgements = [
        "rcvd_seq_err",
        "out_of_seq_request",
        "duplicate_request",
        "retry_exceeded_err",
        "rcvd_rnr_err",
        "send_rnr_err",
        "retry_rnr_exceeded_err",
    ];
    for name in acknowledgements {
        let counter = port.counters.iter().find(|counter| counter.name.as_str() == name).expect(name);
        let file = fs::read_to_string(format!("{PORT}/hw_counters/{name}")).unwrap();
        assert_eq!(counter.total, Some(file.trim().parse().unwrap()), "{name}");
    }
}

fn the_trace_pipe_is_followed_without_blocking() {
    shell("mount -t tracefs tracefs /sys/kernel/tracing");
    let mut pipe = Follower::from_end(Path::new("/sys/kernel/tracing/trace_pipe")).unwrap();
    pipe.lines(|line| panic!("nothing was traced, yet it read {line:?}")).unwrap();
    fs::write("/sys/kernel/tracing/trace_marker", "hello").unwrap();
    let mut lines = Vec::new();
    pipe.lines(|line| lines.push(line.unwrap().to_owned())).unwrap();
    assert!(lines.len() == 1 && lines[0].ends_with("hello"), "{lines:?}");
}

fn the_examples_name_the_device_as_the_kernel_does() {
    let subsystem = fs::read_link("/sys/class/infiniband_mad/umad0/subsystem").unwrap();
    let subsystem = format!("SUBSYSTEM=={:?}", subsystem.file_name().unwrap());
    assert!(include_str!("../../assets/90-fabrictop.rules").contains(&subsystem));
    let drivers = fs::read_to_string("/proc/devices").unwrap();
    let unit = include_str!("../../assets/fabrictop.service");
    assert!(drivers.split_whitespace().any(|driver| unit.contains(&format!("DeviceAllow=char-{driver} rw"))));
}

fn an_ethernet_host_is_explained() {
    let error = transport::open(&PortChoice::default()).err();
    assert_eq!(error, Some(TransportError::OnlyEthernet { ports: vec!["rxe0/1".into()] }));
    let refused = run(&mut Command::new("fabrictop"));
    assert_eq!(refused.status.code(), Some(3));
    assert!(refused.stderr.contains("only Ethernet ports") && refused.stderr.contains("--host-only"), "{refused:?}");

    shell("mkdir -p /dev/pts && mount -t devpts devpts /dev/pts");
    let mut pane = Pty::start(Command::new("/bin/fabrictop").arg("--host-only").current_dir("/"), 120, 40);
    pane.wait_until("the port's counters", |text| text.contains("rxe0") && text.contains("rcvd_rnr_err"));
    pane.keys("q");
    assert!(pane.wait().success());
}

/// A sysfs tree that calls the port InfiniBand makes it look like a virtual function's.
fn a_port_without_qp0_and_a_closed_device_are_explained() {
    let root = Path::new("/tmp/disguised");
    let port = root.join(&PORT[1..]);
    fs::create_dir_all(&port).unwrap();
    fs::write(port.join("state"), "4: ACTIVE\n").unwrap();
    for real in ["/dev", "/sys/class/infiniband_mad"] {
        symlink(real, root.join(&real[1..])).unwrap();
    }
    let open = || transport::open_under(root, &PortChoice::default()).err();
    assert_eq!(open(), Some(TransportError::NoSubnetAccess { port: "rxe0/1".into() }));

    seteuid(Uid::from_raw(1000)).unwrap();
    assert_eq!(open(), Some(TransportError::Denied { device: root.join(&UMAD[1..]) }));
    seteuid(Uid::from_raw(0)).unwrap();

    shell("rmmod ib_umad");
    assert_eq!(open(), Some(TransportError::ModuleNotLoaded));
    shell("insmod /modules/3.ko");
}

fn removal_is_noticed() {
    let mut client = End::client(Class::PMA);
    shell("rdma link delete rxe0");
    let removed = Some(TransportError::Removed { device: UMAD.into() });
    assert_eq!(eventually(|| client.device.receive(PATIENCE).err()), removed);
    assert_eq!(client.try_send(request(Class::PMA, Method::GET, 11), PATIENCE).err(), removed);
}
