//! A story from a seed.

use fastrand::Rng;

use super::story::{Act, Command, Deed, Fault, Harmless, Link, Look, Minute, Story, User};

/// Between two acts: from a prolog's pace, over both sides of the quiet time, to both sides of `--keep-lost`.
const PAUSES: [Minute; 14] = [1, 1, 2, 3, 5, 10, 14, 15, 16, 20, 60, 480, 1440, 2000];
const USERS: [User; 2] = [User::Ann, User::Bob];

pub fn story(seed: u64) -> Story {
    let random = &mut Rng::with_seed(seed);
    let victim = pick(random, &[Link::Own, Link::Host, Link::Host, Link::Uplink, Link::Uplink]);
    let mut deeds = opening(random, victim);
    for _ in 0..random.usize(..3) {
        deeds.push(look_or_harmless(random, victim));
    }
    if random.u8(..8) == 0 {
        deeds.push(Deed::Harmless(Harmless::CablesSwapped));
    }
    // Every fourth story has no fault.
    let fault = if seed.is_multiple_of(4) { None } else { Some(fault(random, victim)) };
    deeds.extend(fault.map(Deed::Fault));
    let after_fault = deeds.len();
    for _ in 0..random.usize(..5) {
        deeds.push(look_or_harmless(random, victim));
    }
    let added = random.usize(after_fault..=deeds.len());
    let has_added = fault.is_some() && seed % 2 == 1;
    if let Some(fault) = fault
        && has_added
    {
        deeds.insert(added, more_evidence(random, victim, fault));
    }
    let command = match fault {
        Some(Fault::LacksPartition) => Command::CheckHosts,
        _ if victim == Link::Own && random.bool() => Command::CheckLocal,
        _ => Command::Check,
    };
    deeds.push(Deed::Look(Look { user: pick(random, &USERS), command, hours_off: 0 }));

    let mut acts = Vec::new();
    let mut at = 0;
    for (position, deed) in deeds.into_iter().enumerate() {
        acts.push(Act { at, deed, is_added: has_added && position == added });
        at += pick(random, &PAUSES);
    }
    if fault.is_some_and(Fault::is_of_managers) {
        acts.retain(|act| act.deed != Deed::Harmless(Harmless::SmRestarts));
    }
    keep_looks_apart(random, &mut acts);
    // To a run with a wrong clock, a window is at another time.
    if seed.is_multiple_of(3) && acts.iter().all(|act| !matches!(act.deed, Deed::Look(look) if look.hours_off != 0)) {
        for act in acts
            .iter_mut()
            .filter(|act| matches!(act.deed, Deed::Harmless(Harmless::HostReboots | Harmless::StrayError)))
        {
            act.deed = Deed::Harmless(Harmless::Maintenance);
        }
    }
    Story { victim, is_idle: random.u8(..4) == 0 && fault != Some(Fault::SlowPcie), has_one_host: random.bool(), acts }
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Gives both users a past.
fn opening(random: &mut Rng, victim: Link) -> Vec<Deed> {
    let look = |user, command| Deed::Look(Look { user, command, hours_off: 0 });
    let mut deeds = match random.u8(..3) {
        0 => vec![look(User::Ann, Command::Service(1))],
        _ => USERS.map(|user| look(user, Command::Check)).to_vec(),
    };
    if victim == Link::Own {
        deeds.extend(USERS.map(|user| look(user, Command::CheckLocal)));
    }
    deeds
}

fn fault(random: &mut Rng, victim: Link) -> Fault {
    let mut faults = vec![
        Fault::SymbolErrors(pick(random, &[30, 130, 900, 60_000])),
        Fault::SymbolErrors(60_000),
        Fault::DamagedPackets(pick(random, &[8, 80, 5000])),
        Fault::Drops(pick(random, &[2, 3, 5, 6])),
        Fault::SteadyErrors,
        Fault::SteadyErrors,
        Fault::Narrow,
    ];
    if victim != Link::Own {
        faults.extend([Fault::SwitchDies, Fault::SwitchDies, Fault::SwitchRestarts]);
    }
    if victim == Link::Host {
        faults.extend([Fault::LowMtu, Fault::SlowPcie, Fault::LacksPartition, Fault::SecondMaster, Fault::StandbyGoes]);
    }
    if victim == Link::Uplink {
        faults.push(Fault::Pulled);
    }
    pick(random, &faults)
}

fn look_or_harmless(random: &mut Rng, victim: Link) -> Deed {
    if random.u8(..3) > 0 {
        return Deed::Look(look(random, victim));
    }
    let reset = reset(random);
    let lid = Harmless::LidMoves(random.u16(100..200));
    Deed::Harmless(pick(
        random,
        &[Harmless::HostReboots, lid, Harmless::SmRestarts, Harmless::StrayError, reset, reset],
    ))
}

fn reset(random: &mut Rng) -> Harmless {
    Harmless::Reset { everywhere: random.bool(), traffic: random.bool() }
}

fn look(random: &mut Rng, victim: Link) -> Look {
    use Command::*;
    let local = if victim == Link::Own { CheckLocal } else { Check };
    let service = Service(pick(random, &[1, 1, 1, 2, 4, 17]));
    let commands =
        [CheckBrief, CheckJson, CheckNear, CheckHosts, CheckElsewhere, local, local, Path, Watch(1), service, service];
    let hours_off = if random.u8(..8) == 0 { pick(random, &[-30, -2, 2, 30, 2000]) } else { 0 };
    Look { user: pick(random, &USERS), command: pick(random, &commands), hours_off }
}

fn more_evidence(random: &mut Rng, victim: Link, fault: Fault) -> Deed {
    // A drop ends with the link up and trained anew, which would mend these.
    let can_drop = !matches!(fault, Fault::Pulled | Fault::Narrow | Fault::LowMtu | Fault::SwitchDies);
    match random.u8(..5) {
        0 | 1 if can_drop => Deed::Fault(Fault::Drops(1)),
        0..=2 => Deed::Fault(Fault::SymbolErrors(pick(random, &[1, 700]))),
        3 => Deed::Harmless(reset(random)),
        _ => Deed::Look(look(random, victim)),
    }
}

/// Other acts may happen while a lasting command runs, but the next look waits for its end.
fn keep_looks_apart(random: &mut Rng, acts: &mut [Act]) {
    let (mut delay, mut busy_until) = (0, 0);
    for act in acts {
        act.at += delay;
        if let Deed::Look(look) = act.deed {
            if act.at < busy_until {
                let wait = busy_until - act.at + random.u32(..2);
                delay += wait;
                act.at += wait;
            }
            busy_until = act.at + look.command.minutes() + 1;
        }
    }
}
