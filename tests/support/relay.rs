//! A relay between ibsim's shim and ibsim, which adds what ibsim lacks: latency, slow agents and other answers.
//!
//! Shim and ibsim talk over Unix datagram sockets with abstract names. A client sends control messages to `NAME:ctl`, and
//! is given a slot there; MADs then travel between `NAME:inPID` and `NAME:outSLOT`. The relay plays ibsim under a name
//! of its own, and is a client of the real one.

use std::{
    collections::{BTreeMap, HashMap},
    os::{
        fd::AsFd,
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixDatagram},
    },
    sync::{Arc, Mutex, Weak},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use nix::poll::{PollFd, PollFlags, ppoll};

use super::{PATIENCE, packet::Packet};

const CONTROL_BYTES: usize = 80;
/// The offsets of a control message's fields. When connecting, the data are a PID in the request and a slot in the reply.
const CONTROL_SLOT: usize = 4;
const CONTROL_TYPE: usize = 8;
const CONTROL_DATA: usize = 16;
const CONNECT: u32 = 1;
const DISCONNECT: u32 = 2;
/// How soon an idle relay notices that it was dropped.
const IDLE: Duration = Duration::from_millis(50);

/// What becomes of a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It goes on to ibsim, with any changes.
    Forward,
    /// It returns as its own answer, with the status and the payload that the hook wrote into it.
    Answer,
    /// It returns as the driver's record of a timeout, without the wait. So does whatever ibsim drops.
    TimeOut,
    /// Nothing returns.
    Lose,
}

type QueryHook = Box<dyn FnMut(&mut Packet) -> Fate + Send>;
type AnswerHook = Box<dyn FnMut(&mut Packet) + Send>;

#[derive(Default)]
struct Rules {
    latency: Duration,
    slow_agents: HashMap<u16, SlowAgent>,
    on_query: Option<QueryHook>,
    on_answer: Option<AnswerHook>,
}

struct SlowAgent {
    each_query: Duration,
    busy_until: Instant,
}

/// Each setting replaces the one before it, also while programs run. A hook must not call the relay.
pub struct Relay {
    rules: Arc<Mutex<Rules>>,
    thread: Option<JoinHandle<()>>,
    name: String,
}

impl Relay {
    pub(super) fn start(ibsim: &str) -> Self {
        let name = format!("{ibsim}-relay");
        let rules = Arc::default();
        let upstream = connected(&format!("{ibsim}:ctl-relay"), &format!("{ibsim}:ctl"));
        upstream.set_read_timeout(Some(PATIENCE)).unwrap();
        let forwarder = Forwarder {
            control: bound(&format!("{name}:ctl")),
            upstream,
            name: name.clone(),
            ibsim: ibsim.to_owned(),
            clients: BTreeMap::new(),
            delayed: BTreeMap::new(),
            delayed_so_far: 0,
        };
        let watched = Arc::downgrade(&rules);
        Self { rules, thread: Some(thread::spawn(move || forwarder.run(&watched))), name }
    }

    /// For `IBSIM_SOCKNAME`.
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Added to everything that a program receives. The waits overlap, as on a wire.
    pub fn set_latency(&self, latency: Duration) {
        self.rules.lock().unwrap().latency = latency;
    }

    /// The node works through the queries sent to its LID one at a time. Directed-route SMPs name no LID, and pass.
    pub fn set_slow_agent(&self, lid: u16, each_query: Duration) {
        self.rules.lock().unwrap().slow_agents.insert(lid, SlowAgent { each_query, busy_until: Instant::now() });
    }

    /// Shows `hook` every MAD that a program sends.
    pub fn on_query(&self, hook: impl FnMut(&mut Packet) -> Fate + Send + 'static) {
        self.rules.lock().unwrap().on_query = Some(Box::new(hook));
    }

    /// Lets `hook` alter every MAD that comes from ibsim, except its records of timeouts.
    pub fn on_answer(&self, hook: impl FnMut(&mut Packet) + Send + 'static) {
        self.rules.lock().unwrap().on_answer = Some(Box::new(hook));
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // The thread ends once the rules are gone.
        self.rules = Arc::default();
        let outcome = self.thread.take().unwrap().join();
        assert!(outcome.is_ok() || thread::panicking(), "the relay or one of its hooks panicked");
    }
}

struct Forwarder {
    name: String,
    ibsim: String,
    control: UnixDatagram,
    upstream: UnixDatagram,
    /// By slot.
    clients: BTreeMap<u32, Client>,
    /// Packets and their slots, by when they are due and then in the order of their arrival.
    delayed: BTreeMap<(Instant, u64), (u32, Packet)>,
    delayed_so_far: u64,
}

struct Client {
    program: UnixDatagram,
    ibsim: UnixDatagram,
}

impl Forwarder {
    fn run(mut self, rules: &Weak<Mutex<Rules>>) {
        loop {
            let has_control_message = self.wait();
            let Some(rules) = rules.upgrade() else { return };
            let slots: Vec<u32> = self.clients.keys().copied().collect();
            for slot in slots {
                self.take_packets(slot, &mut rules.lock().unwrap());
            }
            if has_control_message {
                self.pass_control_message();
            }
            self.deliver_due();
        }
    }

    /// Until a socket is readable or a packet is due. True if the control socket is readable.
    fn wait(&self) -> bool {
        let data = self.clients.values().flat_map(|client| [&client.program, &client.ibsim]);
        let sockets = [&self.control].into_iter().chain(data);
        let mut polled: Vec<_> = sockets.map(|socket| PollFd::new(socket.as_fd(), PollFlags::POLLIN)).collect();
        let until_due = self.delayed.keys().next().map(|(due, _)| due.saturating_duration_since(Instant::now()));
        let result = ppoll(&mut polled, Some(until_due.unwrap_or(IDLE).min(IDLE).into()), None);
        result.is_ok() && polled[0].any() == Some(true)
    }

    fn take_packets(&mut self, slot: u32, rules: &mut Rules) {
        while let Some(mut query) = Packet::try_receive(&self.clients[&slot].program) {
            match rules.on_query.as_mut().map_or(Fate::Forward, |hook| hook(&mut query)) {
                Fate::Forward => query.send(&self.clients[&slot].ibsim).expect("ibsim has ended"),
                Fate::Answer => self.delay(slot, query.into_answer(), rules),
                Fate::TimeOut => self.delay(slot, query.into_timeout(), rules),
                Fate::Lose => {}
            }
        }
        while let Some(mut answer) = Packet::try_receive(&self.clients[&slot].ibsim) {
            if let Some(hook) = &mut rules.on_answer
                && !answer.is_timeout()
            {
                hook(&mut answer);
            }
            self.delay(slot, answer, rules);
        }
    }

    fn delay(&mut self, slot: u32, packet: Packet, rules: &mut Rules) {
        let mut ready = Instant::now();
        if let Some(agent) = rules.slow_agents.get_mut(&packet.source())
            && !packet.is_timeout()
        {
            ready = ready.max(agent.busy_until) + agent.each_query;
            agent.busy_until = ready;
        }
        self.delayed_so_far += 1;
        self.delayed.insert((ready + rules.latency, self.delayed_so_far), (slot, packet));
    }

    fn deliver_due(&mut self) {
        while let Some(first) = self.delayed.first_entry()
            && first.key().0 <= Instant::now()
        {
            let (slot, packet) = first.remove();
            if packet.send(&self.clients[&slot].program).is_err() {
                // The program was killed. ibsim learns that in the same way, when it next sends.
                self.forget(slot);
            }
        }
    }

    fn pass_control_message(&mut self) {
        let mut message = [0; CONTROL_BYTES];
        let (_, sender) = self.control.recv_from(&mut message).unwrap();
        match field(&message, CONTROL_TYPE) {
            CONNECT => self.connect(&mut message),
            DISCONNECT => {
                self.forget(field(&message, CONTROL_SLOT));
                self.ask_ibsim(&mut message);
            }
            _ => self.ask_ibsim(&mut message),
        }
        // The sender may have been killed meanwhile.
        let _ = self.control.send_to_addr(&message, &sender);
    }

    fn connect(&mut self, message: &mut [u8; CONTROL_BYTES]) {
        let pid = field(message, CONTROL_DATA);
        let ibsim = bound(&format!("{}:in{pid}", self.ibsim));
        self.ask_ibsim(message);
        if field(message, CONTROL_TYPE) != CONNECT {
            return;
        }
        let slot = field(message, CONTROL_DATA);
        self.forget(slot);
        ibsim.connect_addr(&address(&format!("{}:out{slot}", self.ibsim))).unwrap();
        let program = bound(&format!("{}:out{slot}", self.name));
        if program.connect_addr(&address(&format!("{}:in{pid}", self.name))).is_ok() {
            program.set_nonblocking(true).unwrap();
            ibsim.set_nonblocking(true).unwrap();
            self.clients.insert(slot, Client { program, ibsim });
        }
    }

    /// Replaces `message` with the reply.
    fn ask_ibsim(&self, message: &mut [u8; CONTROL_BYTES]) {
        self.upstream.send(message).expect("ibsim has ended");
        self.upstream.recv(message).expect("ibsim does not reply");
    }

    fn forget(&mut self, slot: u32) {
        self.clients.remove(&slot);
        self.delayed.retain(|_, (owner, _)| *owner != slot);
    }
}

fn field(message: &[u8; CONTROL_BYTES], offset: usize) -> u32 {
    u32::from_ne_bytes(message[offset..offset + 4].try_into().unwrap())
}

/// ibsim counts the closing NUL as a part of the name.
fn address(name: &str) -> SocketAddr {
    SocketAddr::from_abstract_name(format!("{name}\0")).unwrap()
}

fn bound(name: &str) -> UnixDatagram {
    UnixDatagram::bind_addr(&address(name)).unwrap_or_else(|error| panic!("cannot bind {name}: {error}"))
}

fn connected(name: &str, peer: &str) -> UnixDatagram {
    let socket = bound(name);
    socket.connect_addr(&address(peer)).unwrap_or_else(|error| panic!("cannot reach {peer}: {error}"));
    socket
}
