//! Plays a story on the simulator, through the program's own entry.

use std::time::Duration;

use fabrictop::fabric::Moment;
use jiff::SignedDuration;

use super::story::{Command, Deed, Fault, Harmless, Link, Look, Minute, Story, User, fabric};
use crate::rig::{Ran, Rig, SERVICE};

pub struct Performance {
    pub rig: Rig,
    /// One for each look.
    pub answers: Vec<(Minute, Look, Ran)>,
}

pub fn play(story: &Story) -> Performance {
    let mut rig = Rig::on(&fabric());
    rig.machine.name = "login".into();
    if story.has_one_host {
        rig.machine.boot_id = Some("one".into());
        rig.machine.booted = Some(rig.clock.now().wall - SignedDuration::from_hours(100));
    }
    if story.is_idle {
        // Management packets move the data counters of an idle link too.
        rig.inject("{ fault = 'load', port = '*', share = 1e-7 }");
        rig.configure("vendor = false");
    }
    if story.has(Fault::SlowPcie) {
        rig.configure("optics = true");
    }
    if story.has(Fault::StandbyGoes) {
        rig.inject("{ fault = 'start-sm', node = 'gpu4' }");
    }
    for act in &story.acts {
        let steps = match act.deed {
            Deed::Fault(fault) => fault_steps(fault, story.victim),
            Deed::Harmless(harmless) => harmless_steps(harmless, story.victim),
            Deed::Look(_) => Vec::new(),
        };
        for (second, step) in steps {
            rig.play(&format!("{{ at = {}, {step} }}", 60 * act.at + 30 + second));
        }
    }
    for act in story.acts.iter().filter(|act| act.deed == Deed::Harmless(Harmless::Maintenance)) {
        plan_window(&rig, act.at);
    }
    let mut answers = Vec::new();
    for (at, look) in story.looks() {
        rig.clock.sleep((Moment::START + Duration::from_mins(at.into())).since(rig.clock.moment()));
        answers.push((at, look, take_look(&mut rig, look, story.victim)));
    }
    Performance { rig, answers }
}

/// Opens a window ahead of its time, since another run may be under way then. All users share the file.
fn plan_window(rig: &Rig, at: Minute) {
    std::fs::create_dir_all(rig.file("service/shared")).unwrap();
    let ahead = SignedDuration::from_mins(at.into());
    rig.clock.step_wall(ahead);
    rig.run("mute --nodes gpu2 --for 5m").gives(0);
    rig.clock.step_wall(-ahead);
}

impl Performance {
    pub fn transcript(&self) -> String {
        let entry = |(at, look, ran): &(Minute, Look, Ran)| format!("At minute {at}, {look:?}:\n{ran}\n\n");
        self.answers.iter().map(entry).collect()
    }
}

pub fn take_look(rig: &mut Rig, look: Look, victim: Link) -> Ran {
    let [near, elsewhere] = victim.hosts();
    rig.user = match (look.command, look.user) {
        (Command::Service(_), _) => SERVICE,
        (_, User::Ann) => "ann",
        (_, User::Bob) => "bob",
    }
    .into();
    set_clock(rig, look.hours_off);
    let time = format!("{}m", look.command.minutes());
    let ran = match look.command {
        Command::Check => rig.run("check"),
        Command::CheckBrief => rig.run("check --brief"),
        Command::CheckJson => rig.run("check --json"),
        Command::CheckNear => rig.run(&format!("check --nodes {near}")),
        Command::CheckHosts => rig.run("check --nodes login,gpu[1-4]"),
        Command::CheckElsewhere => rig.run(&format!("check --nodes {elsewhere}")),
        Command::CheckLocal => rig.run("check --local"),
        Command::Path => rig.run(&format!("path {elsewhere} {near} --json")),
        Command::Watch(_) => rig.run_for(&time, "watch --interval 10"),
        Command::Service(_) => rig.run_for(&time, "serve --listen 127.0.0.1:0 --record @service/fabric.rec"),
    };
    set_clock(rig, -look.hours_off);
    ran
}

fn set_clock(rig: &mut Rig, hours: i64) {
    let step = SignedDuration::from_hours(hours);
    rig.clock.step_wall(step);
    rig.machine.booted = rig.machine.booted.map(|booted| booted + step);
}

/// Steps of the simulator, each with its delay in seconds. All is over before the next minute begins.
fn fault_steps(fault: Fault, victim: Link) -> Vec<(u32, String)> {
    let ([port, _], switch) = (victim.ends(), victim.switch());
    let step = match fault {
        Fault::SymbolErrors(amount) => add(port, "SymbolErrorCounter", amount),
        Fault::DamagedPackets(amount) => add(port, "PortRcvErrors", amount),
        Fault::Drops(count) => {
            return (0..count)
                .map(|drop| (4 * drop, format!("fault = 'pull', port = '{port}', seconds = 1")))
                .collect();
        }
        Fault::SteadyErrors => {
            format!("fault = 'rate', port = '{port}', counter = 'SymbolErrorCounter', per_second = 10")
        }
        Fault::Narrow => format!("fault = 'train', port = '{port}', width = '1x'"),
        Fault::LowMtu => format!("fault = 'configure', port = '{port}', mtu = 2048"),
        Fault::SlowPcie => "fault = 'pcie', node = 'gpu3', generation = 3".into(),
        Fault::LacksPartition => "fault = 'pkeys', port = 'gpu3 mlx5_0', keys = [0x7fff]".into(),
        Fault::SecondMaster => "fault = 'second-master', node = 'gpu4', priority = 3".into(),
        Fault::StandbyGoes => "fault = 'end-sm', node = 'gpu4'".into(),
        Fault::Pulled => format!("fault = 'pull', port = '{port}'"),
        Fault::SwitchDies => format!("fault = 'kill', node = '{switch}'"),
        Fault::SwitchRestarts => format!("fault = 'reboot', node = '{switch}', seconds = 10"),
    };
    vec![(0, step)]
}

fn harmless_steps(harmless: Harmless, victim: Link) -> Vec<(u32, String)> {
    match harmless {
        // A link counts errors while it goes down and trains.
        Harmless::HostReboots => vec![
            (0, "fault = 'reboot', node = 'gpu2', seconds = 10".into()),
            (10, add("leaf1/3", "SymbolErrorCounter", 700)),
        ],
        Harmless::Maintenance => {
            let drops = (0..5).map(|drop| (4 * drop, "fault = 'pull', port = 'leaf1/3', seconds = 2".into()));
            drops.chain([(18, add("leaf1/3", "SymbolErrorCounter", 700))]).collect()
        }
        Harmless::LidMoves(lid) => vec![(0, format!("fault = 'lid', port = 'gpu2 mlx5_0/1', lid = {lid}"))],
        Harmless::SmRestarts => vec![(0, "fault = 'stop-sm'".into()), (2, "fault = 'start-sm', node = 'login'".into())],
        Harmless::CablesSwapped => vec![(0, "fault = 'swap', port = 'leaf1/4', with = 'leaf1/5'".into())],
        Harmless::StrayError => vec![(0, add("spine1/1", "SymbolErrorCounter", 1))],
        Harmless::Reset { everywhere, traffic } => {
            let ports = if everywhere { &["*"][..] } else { &victim.ends() };
            ports.iter().map(|port| (0, format!("fault = 'clear', port = '{port}', traffic = {traffic}"))).collect()
        }
    }
}

fn add(port: &str, counter: &str, amount: u64) -> String {
    format!("fault = 'add', port = '{port}', counter = '{counter}', amount = {amount}")
}
