//! Whether the service's memory stops growing: a month of a flapping link, in virtual time.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Result, ensure};
use fabrictop::{
    cli::{self, Console, Environment, Status},
    fabric::Moment,
    sim::{self, Fault, Simulator, Step},
    transport::Clock,
    workers::Fabric,
};
use tempfile::TempDir;

use crate::trial::peak_mib;

const DAYS: u32 = 30;
const DAY: Duration = Duration::from_hours(24);
/// Long enough for each drop to be an incident of its own.
const BETWEEN_FLAPS: Duration = Duration::from_mins(20);

/// Run it alone, since the peak is that of this process.
pub fn report() -> Result<()> {
    println!("`serve --interval 5m --optics --record`, with a link that drops every {BETWEEN_FLAPS:?}");
    let clock = Clock::starting_at("2026-01-01T00:00:00Z".parse()?);
    let control = Simulator::new(&sim::fat_tree(4)?, clock.clone()).control();
    let fault = Fault::Pull { port: "host0003/1".into(), seconds: Some(10.0) };
    control.play([Step { at: 60.0, every: Some(BETWEEN_FLAPS.as_secs_f64()), fault }]);
    let mut day = 0;
    control.tap(move |sent| {
        if sent.at >= Moment::START + DAY * day {
            println!("  day {day:>2}: {:.1} MiB", peak_mib().unwrap_or(f64::NAN));
            day += 3;
        }
    });
    let folder = TempDir::new()?;
    let environment = Environment {
        console: Console::new(Arc::new(Mutex::new(io::sink())), Arc::new(Mutex::new(io::sink()))),
        clock,
        fabric: Fabric::Given(vec![Arc::new(move || Box::new(Simulator::of(control.clone())))]),
        config_folder: None,
        state_folder: Some(folder.path().into()),
        service_folder: folder.path().into(),
        stop_after: Some(DAY * DAYS + BETWEEN_FLAPS),
        ..Environment::of_process()
    };
    let mut arguments: Vec<_> =
        "fabrictop serve --listen 127.0.0.1:0 --interval 5m --optics --record".split(' ').map(Into::into).collect();
    arguments.push(folder.path().join("fabric.rec").into_os_string());
    ensure!(cli::run(&arguments, environment) == Status::Done, "serve has failed");
    Ok(())
}
