//! The `cables` command.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{
    Failure, Outcome, Settings, Status, print,
    session::{self, Purpose},
    warn,
};
use crate::{
    engine::Registers, fabric::physical::Extent, health::coverage::Coverage, report::cables, store::document,
    workers::Collector,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print the snapshot document
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print a row for each port, with every lane
    #[arg(long)]
    csv: bool,
}

pub fn run(args: Args, settings: &Settings) -> Outcome {
    if settings.engine.registers == Registers::Never {
        return Err(Failure::refused(
            "`cables` needs vendor MADs, which --no-vendor or the config file has switched off",
        ));
    }
    let mut settings = settings.clone();
    settings.engine.registers = Registers::Everything;
    let mut collector = session::open(&settings, Purpose::Report)?;
    session::discover(&mut collector)?;
    let sweep = collector.sweep()?;
    read_registers(&mut collector)?;
    let snapshot = collector.snapshot();
    drop(collector);

    let ends = cables::ends(&snapshot);
    print(|out| match args {
        Args { json: true, .. } => document::write(out, &snapshot, &[sweep]),
        Args { csv: true, .. } => cables::write_csv(out, &snapshot, &ends),
        _ => cables::write_text(out, &snapshot, &ends),
    })?;
    Coverage::of(&snapshot).gaps.iter().for_each(warn);
    if cables::count_read(&snapshot, &ends) == 0 {
        warn("no device gave a module or a bit error rate; `fabrictop doctor` shows what each model answers");
    }
    Ok(Status::Done)
}

/// Reads the registers that are wanted, with a bar on a terminal if that is all of them.
pub fn read_registers(collector: &mut Collector) -> Result<(), Failure> {
    let template = "Reading modules [{bar:20}] {human_pos} of {human_len} ports, {eta} left";
    let style = ProgressStyle::with_template(template).expect("the template is fixed").progress_chars("=> ");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    collector.read_registers(|extent| {
        if let Extent::Reading { done, ports } = extent {
            bar.set_length(ports as u64);
            bar.set_position(done as u64);
        }
    })?;
    Ok(())
}
