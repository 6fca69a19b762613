//! `incidents --by-link`.

use jiff::tz::TimeZone;

use super::{Args, nothing_known, span, unknown_nodes, warn_of_unmatched};
use crate::{
    cli::{Console, Failure, Outcome, Settings, Status},
    fabric::Text,
    health::logbook::LinkRecord,
    report::{
        incidents::{self, Extent},
        link_history,
    },
    store::{LookFile, mutes::Marks},
    workers::memory::{LastLooks, Sources},
};

pub fn run(args: &Args, sources: &Sources, settings: &Settings, console: &Console) -> Outcome {
    let now = settings.environment.clock.now().wall;
    let looks = LastLooks::read(sources, &settings.host_rule, &marks(settings, console)?, now)?;
    let Some(last_look) = looks.files.iter().map(|file| file.taken).max() else {
        return Err(looks.faults.into_iter().next().map_or_else(nothing_known, Failure::from));
    };
    if let Some(file) = looks.files.iter().find(|file| !file.kind.holds_findings()) {
        return Err(Failure::refused(format_args!("{}: another tool's file holds no incidents", file.path.display())));
    }
    console.warn_each(looks.faults.first());
    let (from, to) = span(args.from, args.to, last_look, &now.to_zoned_datetime(TimeZone::system()))?;
    let rows = link_history::rows(records(&looks, settings, console)?, from, to);
    let simulated = looks.files.iter().any(|file| file.subnet.simulated);
    let extent =
        Extent { from, to, sources: LookFile::describe_all(&looks.files), last_look, gaps: Vec::new(), simulated };
    console.print(|out| {
        if args.json {
            return link_history::write_json(out, &rows);
        }
        if args.csv {
            return link_history::write_csv(out, &rows);
        }
        link_history::write_table(out, &rows)?;
        incidents::write_sources(out, &extent)?;
        writeln!(out, "{}{}.", link_history::tally(&rows), extent.span())
    })?;
    Ok(Status::Done)
}

/// Only a file that the user named must be readable.
fn marks(settings: &Settings, console: &Console) -> Result<Marks, Failure> {
    match settings.mute_files().map_or(Ok(Marks::default()), |files| files.read()) {
        Err(fault) if settings.mutes.is_none() => {
            console.warn(format_args!("The repairs since the last look are left out: {fault}"));
            Ok(Marks::default())
        }
        read => Ok(read?),
    }
}

fn records(looks: &LastLooks, settings: &Settings, console: &Console) -> Result<Vec<LinkRecord>, Failure> {
    let Some(nodes) = &settings.nodes else {
        return Ok(looks.snapshots.iter().flat_map(|snapshot| snapshot.link_histories(&|_| true)).collect());
    };
    let (mut records, mut unmatched) = (Vec::new(), None::<Vec<Text>>);
    for snapshot in looks.snapshots.iter().map(|snapshot| snapshot.scoped(nodes)) {
        let Some(scope) = snapshot.scope.as_ref().filter(|scope| !scope.is_empty()) else { continue };
        unmatched.get_or_insert_with(|| scope.unmatched().to_vec()).retain(|name| scope.lacks(name));
        records.extend(snapshot.link_histories(&|_| true));
    }
    warn_of_unmatched(&unmatched.ok_or_else(|| unknown_nodes(nodes))?, console);
    Ok(records)
}
