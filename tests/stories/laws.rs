//! What must hold of any story. An error says which law was broken, and shows what the program printed.

use std::collections::BTreeSet;

use super::{
    play::{Performance, play, take_look},
    story::{Command, Deed, Fault, Harmless, Link, Look, Minute, Story},
};
use crate::rig::Ran;

/// A minute less than the default quiet time, within which nothing can be seen to heal.
const TOO_SOON_TO_HEAL: Minute = 14;

pub fn judge(story: &Story) -> Result<(), String> {
    let mut performance = play(story);
    let verdict = nothing_healthy_is_blamed(story, &performance)
        .and_then(|()| a_fault_is_told_until_it_is_seen_to_heal(story, &performance))
        .and_then(|()| more_evidence_never_helps(story, &performance))
        .and_then(|()| every_form_agrees(story, &mut performance));
    verdict.map_err(|breach| format!("{breach}\n\n{}", performance.transcript()))
}

/// Until the first fault every status is 0. Afterwards no finding is about the host of the harmless events.
fn nothing_healthy_is_blamed(story: &Story, performance: &Performance) -> Result<(), String> {
    let first_fault = story.faults().next().map_or(Minute::MAX, |(at, _)| at);
    let bystander = performance.rig.control.port_id("gpu2 mlx5_0/1").unwrap().guid.to_string();
    for (at, look, ran) in &performance.answers {
        let is_lasting = look.command.minutes() > 0;
        // A watcher may catch the seconds in which a restarting SM is away, and that is a true incident.
        let tells_of_absent_sm = story.has_watched_sm_restart() && ran.stdout.contains("no-sm");
        if (*at <= first_fault || is_lasting) && ran.status != 0 && !tells_of_absent_sm {
            return Err(format!("A healthy fabric is blamed, at minute {at}"));
        }
        if look.command == Command::Check && fault_ids(ran).iter().any(|id| id.contains(&bystander)) {
            return Err(format!("A healthy host is blamed, at minute {at}"));
        }
    }
    Ok(())
}

fn a_fault_is_told_until_it_is_seen_to_heal(story: &Story, performance: &Performance) -> Result<(), String> {
    let Some((since, fault)) = story.faults().next() else { return Ok(()) };
    for (at, look, ran) in &performance.answers {
        if *at > since && ran.status != 1 && must_tell(story, (since, fault), (*at, *look)) {
            return Err(format!("A fault is not told, at minute {at}"));
        }
    }
    Ok(())
}

fn must_tell(story: &Story, (since, fault): (Minute, Fault), (at, look): (Minute, Look)) -> bool {
    let covers = match look.command {
        // Tenants differ by design, so partitions are compared only among hosts that are named together.
        command if fault == Fault::LacksPartition => command == Command::CheckHosts,
        Command::Check | Command::CheckBrief | Command::CheckJson => true,
        // The standby is on a host that these do not ask about.
        Command::CheckNear | Command::Path if fault == Fault::StandbyGoes => false,
        Command::CheckNear | Command::CheckHosts => fault != Fault::SwitchRestarts,
        Command::Path => story.victim != Link::Uplink && fault != Fault::SwitchRestarts,
        Command::CheckLocal => story.victim == Link::Own,
        Command::CheckElsewhere | Command::Watch(_) | Command::Service(_) => false,
    };
    let has_past = story.looks().any(|(then, earlier)| then < since && informs(earlier, look) && reads_all(earlier));
    if !covers || !has_past {
        return false;
    }
    // The runs since the fault whose knowledge this one starts from.
    let may_have_seen_it = |earlier: Look| match earlier.command {
        Command::Path => earlier.user == look.user && look.command != Command::CheckLocal,
        // Every check asks the subnet managers, whatever its scope.
        Command::CheckElsewhere => earlier.user == look.user && fault == Fault::StandbyGoes,
        _ => informs(earlier, look),
    };
    let witnesses = story
        .looks()
        .filter(|&(then, earlier)| then < at && then + earlier.command.minutes() > since && may_have_seen_it(earlier));
    let witnesses: Vec<_> = witnesses.collect();
    let is_erased = story.resets().any(|reset| reset > since && reset < at && !is_witnessed(story, since, reset, look));
    // Nothing tells a clock that is ahead from time that has passed, but the boot time in a user's own memory.
    let has_service = story.looks().any(|(_, look)| matches!(look.command, Command::Service(_)));
    let is_time_known = story.has_one_host && !has_service || story.looks().all(|(_, look)| look.hours_off == 0);
    let is_plain = match fault {
        // `check --local` spreads the errors evenly over the time since its last run.
        Fault::SteadyErrors if look.command == Command::CheckLocal => {
            return is_time_known && at > since + 10 && story.resets().next().is_none();
        }
        _ if fault.lasts() => return true,
        // An incident that has ended is told once, to a user who has checked before.
        Fault::SwitchRestarts => {
            let last_check =
                story.looks().rfind(|&(then, it)| then < at && it.user == look.user && it.command.is_whole_check());
            return !is_erased && last_check.is_some_and(|(then, _)| then < since);
        }
        // `check --local` goes by the even spread of errors alone.
        Fault::SymbolErrors(_) | Fault::DamagedPackets(_) if look.command == Command::CheckLocal => false,
        Fault::SymbolErrors(count) | Fault::DamagedPackets(count) => count > 120,
        Fault::Drops(count) => count >= 5,
        _ => false,
    };
    if fault == Fault::StandbyGoes {
        // A standby that has gone is forgotten after `--keep-lost`.
        return witnesses.is_empty() || is_time_known && at < since + 23 * 60;
    }
    let cannot_heal = story.is_idle && !matches!(fault, Fault::Drops(_));
    is_plain && !is_erased && (witnesses.is_empty() || cannot_heal || is_time_known && at < since + TOO_SOON_TO_HEAL)
}

/// Whether a later run starts from what an earlier one saw.
fn informs(earlier: Look, later: Look) -> bool {
    match earlier.command {
        _ if later.command == Command::CheckLocal => earlier.command == later.command && earlier.user == later.user,
        Command::Service(_) => true,
        Command::CheckLocal | Command::Path | Command::CheckElsewhere => false,
        _ => earlier.user == later.user,
    }
}

fn reads_all(look: Look) -> bool {
    !matches!(look.command, Command::CheckNear | Command::CheckHosts)
}

/// Whether a run that informs `later` read the victim link between these two minutes.
fn is_witnessed(story: &Story, after: Minute, before: Minute, later: Look) -> bool {
    story.looks().any(|(at, earlier)| at > after && at <= before && informs(earlier, later))
}

fn more_evidence_never_helps(story: &Story, with_more: &Performance) -> Result<(), String> {
    let (Some((_, last_look, ending)), Some(added)) =
        (with_more.answers.last(), story.acts.iter().find(|act| act.is_added))
    else {
        return Ok(());
    };
    let plain = story.without(|act| act.is_added);
    let (Some((since, fault)), Some((end, _))) = (plain.faults().next(), plain.looks().next_back()) else {
        return Ok(());
    };
    let is_no_cure = match added.deed {
        // More errors or another drop can take the place of a count that a reset then erases.
        Deed::Fault(_) => {
            !story.resets().any(|reset| reset < added.at && !is_witnessed(story, reset, added.at, *last_look))
        }
        Deed::Harmless(Harmless::Reset { .. }) => fault.lasts() || is_witnessed(story, since, added.at, *last_look),
        Deed::Harmless(_) => false,
        // A user who has never checked is owed no incident that has ended.
        Deed::Look(_) if fault == Fault::SwitchRestarts => {
            story.looks().any(|(at, it)| at < since && it.user == last_look.user && it.command.is_whole_check())
        }
        Deed::Look(_) if fault == Fault::StandbyGoes => false,
        Deed::Look(look) => fault.lasts() || look.hours_off == 0 && end < added.at + TOO_SOON_TO_HEAL,
    };
    // An incident that has ended counts once, and only since the user's last check.
    let uses_up_incidents =
        matches!(added.deed, Deed::Look(look) if look.command.is_whole_check() && informs(look, *last_look));
    if is_no_cure && added.at < end && ending.status == 0 {
        let with_less = play(&plain);
        if let Some((_, _, ending)) = with_less.answers.last()
            && ending.status == 1
            && !(uses_up_incidents && fault_ids(ending).is_empty())
        {
            return Err(format!("More evidence has helped. Without the added act:\n{ending}"));
        }
    }
    Ok(())
}

/// At the end, the last user asks in every form.
fn every_form_agrees(story: &Story, performance: &mut Performance) -> Result<(), String> {
    let Some(&(_, last, _)) = performance.answers.last() else { return Ok(()) };
    if last.command != Command::Check
        || story.has(Fault::LacksPartition)
        || story.has(Fault::StandbyGoes)
        || story.acts.iter().any(|act| act.is_added)
    {
        return Ok(());
    }
    let rig = &mut performance.rig;
    let mut ask = |command| take_look(rig, Look { command, ..last }, story.victim);
    let before = ask(Command::CheckJson);
    let [brief, near, path] = [Command::CheckBrief, Command::CheckNear, Command::Path].map(&mut ask);
    let after = ask(Command::Check);
    // A link may be seen to heal while we ask.
    let findings = fault_ids(&before);
    if findings != fault_ids(&after) && !fault_ids(&after).is_empty() {
        return Err(format!("Two forms of check differ:\n{before}\n{after}"));
    }
    if fault_ids(&after).is_empty() && !findings.is_empty() {
        return Ok(());
    }
    let incidents = rig.run("incidents --json");
    let is_path_judged = story.victim != Link::Uplink;
    // If its cables were moved unseen before it died, nobody knows which paths a spine was on.
    let is_on_known_path =
        is_path_judged || story.acts.iter().all(|act| act.deed != Deed::Harmless(Harmless::CablesSwapped));
    let agreements = [
        (&brief, brief.status == before.status && brief.stdout.starts_with("ok") == (before.status == 0)),
        (&after, after.status == before.status),
        (&near, near.status == before.status && fault_ids(&near) == findings),
        (
            &path,
            (path.status == before.status || !is_path_judged) && (fault_ids(&path) == findings || !is_on_known_path),
        ),
        (&incidents, findings.iter().all(|id| incidents.stdout.contains(id))),
    ];
    match agreements.into_iter().find(|(_, agrees)| !agrees) {
        Some((other, _)) => Err(format!("Two forms differ:\n{before}\n{other}")),
        None => Ok(()),
    }
}

/// The ids of the findings that are worse than `info`, from a report or from a JSON document.
fn fault_ids(ran: &Ran) -> BTreeSet<String> {
    let mut ids = BTreeSet::new();
    if ran.stdout.starts_with('{') {
        for finding in ran.json()["findings"].as_array().unwrap() {
            if finding["severity"] != "info" {
                ids.insert(finding["id"].as_str().unwrap().to_owned());
            }
        }
        return ids;
    }
    let mut is_fault = false;
    for line in ran.stdout.lines() {
        if let Some(id) = line.trim().strip_prefix("Id: ")
            && is_fault
        {
            ids.insert(id.to_owned());
        } else if !line.starts_with(' ') {
            is_fault = line.starts_with("CRITICAL") || line.starts_with("WARNING");
        }
    }
    ids
}
