//! A private fabric: ibsim, with the real OpenSM and the standard tools on it.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::{
    PATIENCE, Process, Relay, Wiring, isolate, process::text_of, run, tool, tool_path, tools::under_shim, unique_name,
    within,
};

const PROMPT: &str = "sim> ";

/// As perfquery names them, in the order of the codes 4C31 to 4C3C.
pub const ERROR_COUNTERS: [&str; 12] = [
    "SymbolErrorCounter",
    "LinkErrorRecoveryCounter",
    "LinkDownedCounter",
    "PortRcvErrors",
    "PortRcvRemotePhysicalErrors",
    "PortRcvSwitchRelayErrors",
    "PortXmitDiscards",
    "PortXmitConstraintErrors",
    "PortRcvConstraintErrors",
    "LocalLinkIntegrityErrors",
    "ExcessiveBufferOverrunErrors",
    "VL15Dropped",
];

/// Everything is stopped when this is dropped. OpenSM runs on the topology's first adapter, [`Lab::fabrictop`] on its
/// second, and other programs on its third; a test must leave those three cabled.
pub struct Lab {
    relay: Option<Relay>,
    sm: Option<Process>,
    ibsim: Process,
    socket: String,
    hosts: Vec<String>,
    pub wiring: Wiring,
    folder: TempDir,
}

impl Lab {
    /// [`Wiring::small`], with the subnet up.
    pub fn small() -> Self {
        Self::start(Wiring::small())
    }

    pub fn start(wiring: Wiring) -> Self {
        let mut lab = Self::without_sm(wiring);
        lab.start_sm();
        lab
    }

    pub fn without_sm(wiring: Wiring) -> Self {
        Self { wiring: wiring.clone(), ..Self::from_text(&wiring.text()) }
    }

    /// From ibnetdiscover's output, with no SM yet. The methods that take a node's name do not apply.
    pub fn from_text(topology: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("fabric.topo"), topology).unwrap();
        let socket = format!("fabrictop-{}", unique_name());
        let mut command = tool("ibsim");
        // The limits on nodes, switches, ports and LIDs.
        command.args(["-s", "-N", "9000", "-S", "800", "-P", "60000", "-L", "49152", "fabric.topo"]);
        let mut ibsim = Process::start(command.env("IBSIM_SOCKNAME", &socket).current_dir(folder.path()));
        ibsim.wait_for(PROMPT);
        let adapters = topology.lines().filter(|line| line.starts_with("Ca\t") && !line.contains("Aggregation"));
        let hosts = adapters.filter_map(|line| line.split('"').nth(1)).take(3).map(str::to_owned).collect();
        Self { relay: None, sm: None, ibsim, socket, hosts, wiring: Wiring::default(), folder }
    }

    /// The working and home folder of every program in the lab.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn sm_log(&self) -> PathBuf {
        self.folder().join("opensm.log")
    }

    pub fn start_sm(&mut self) {
        self.start_sm_with(&[]);
    }

    /// Starts OpenSM with more arguments, and waits until the subnet is up.
    pub fn start_sm_with(&mut self, arguments: &[&str]) {
        let log = self.sm_log();
        let old_length = text_of(&log).len();
        let mut command = self.command_on(0, tool_path("opensm"));
        // No file of this host's; one thread, or it stalls on a client that takes Reports; a log flushed at once.
        command.args(["-F", "/dev/null", "-d0", "-d2", "-f"]).arg(&log).args(arguments);
        let sm = self.sm.insert(Process::start(command.env("OSM_TMP_DIR", self.folder.path())));
        let is_up = || text_of(&log)[old_length..].contains("SUBNET UP");
        // A sample of thousands of nodes takes it a quarter of a minute of processor time.
        within(3 * PATIENCE, || (is_up() || !sm.is_running()).then_some(()));
        assert!(is_up(), "OpenSM did not bring the subnet up:\n{}\n{}\n{}", sm.stdout(), sm.stderr(), text_of(&log));
    }

    /// An OpenSM with files of its own, on the topology's first or third adapter. It ends when it is dropped.
    pub fn start_sm_on(&self, host: usize, arguments: &[&str]) -> Process {
        let folder = self.folder().join(format!("sm{host}"));
        fs::create_dir_all(&folder).unwrap();
        let mut command = self.command_on(host, tool_path("opensm"));
        command.args(["-F", "/dev/null", "-d2", "-f"]).arg(folder.join("opensm.log")).args(arguments);
        Process::start(command.env("OSM_TMP_DIR", &folder).env("OSM_CACHE_DIR", &folder))
    }

    /// Kills OpenSM, leaving it no time to say goodbye.
    pub fn stop_sm(&mut self) {
        self.sm = None;
        // Left to itself, ibsim would notice only later, and then take IsSM from the next SM on that port.
        let clients = self.console("Attached");
        if let Some(dead) = clients.lines().find(|line| line.contains(&self.hosts[0])) {
            self.console(&format!("X {}", dead.split([' ', ':']).nth(1).unwrap()));
        }
    }

    /// SIGSTOP makes an SM that hangs, and SIGCONT mends it.
    pub fn signal_sm(&self, signal: Signal) {
        self.sm.as_ref().unwrap().signal(signal);
    }

    /// From now on, every program that is started here reaches ibsim through this. A running OpenSM does not.
    pub fn relay(&mut self) -> &Relay {
        self.relay.get_or_insert_with(|| Relay::start(&self.socket))
    }

    /// A program that sees the lab's fabric in place of this host's adapters.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let program = Path::new(&program);
        self.command_on(2, if program.is_absolute() { program.into() } else { tool_path(program.to_str().unwrap()) })
    }

    /// The binary under test. The SA's Reports do not reach it.
    pub fn fabrictop(&self) -> Command {
        self.command_on(1, env!("CARGO_BIN_EXE_fabrictop").into())
    }

    /// The binary under test, on a port that Reports reach. ibsim then shows that port as an SM's.
    pub fn fabrictop_with_reports(&self) -> Command {
        let mut command = self.fabrictop();
        command.env("SIM_SET_ISSM", "1");
        command
    }

    /// Runs one line on ibsim's console, and returns what it printed.
    #[track_caller]
    pub fn console(&mut self, line: &str) -> String {
        let old_length = self.ibsim.stdout().len();
        self.ibsim.type_line(line);
        self.ibsim.wait_until("its prompt", |output| output[old_length..].contains(PROMPT)).split_off(old_length)
    }

    /// `counter` is as ibsim names it, such as `PortCounters.SymbolErrorCounter`.
    #[track_caller]
    pub fn set_counter(&mut self, node: &str, port: u8, counter: &str, value: u64) {
        let answer = self.console(&format!("PerformanceSet \"{}\"[{port}] {counter}={value}", self.wiring.id(node)));
        assert!(answer.contains("has been set"), "ibsim did not set {counter}: {answer}");
    }

    pub fn unplug(&mut self, node: &str, port: u8) {
        self.console(&format!("Unlink \"{}\"[{port}]", self.wiring.id(node)));
    }

    pub fn replug(&mut self, node: &str, port: u8) {
        self.console(&format!("ReLink \"{}\"[{port}]", self.wiring.id(node)));
    }

    /// The counters that `perfquery FLAGS LID PORT` prints.
    #[track_caller]
    pub fn perfquery(&self, node: &str, port: u8, flags: &[&str]) -> BTreeMap<String, u64> {
        let address = [self.wiring.lid(node).to_string(), port.to_string()];
        let output = run(self.command("perfquery").args(flags).args(address)).success();
        let fields = output.lines().filter_map(|line| line.split_once(":."));
        let counters = fields.filter(|(name, _)| !name.contains("Select"));
        counters.map(|(name, value)| (name.to_owned(), value.trim_start_matches('.').parse().unwrap())).collect()
    }

    fn command_on(&self, host: usize, program: PathBuf) -> Command {
        let mut command = under_shim(&program);
        isolate(&mut command, self.folder());
        let socket = self.relay.as_ref().map_or(self.socket.as_str(), Relay::name);
        command.current_dir(self.folder()).env("IBSIM_SOCKNAME", socket);
        command.env_remove("IBSIM_SERVER_NAME").env("SIM_HOST", &self.hosts[host]);
        command
    }
}
