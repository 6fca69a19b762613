//! From a plan to a collector: reads the input files, opens the fabric, and attaches the inputs and outputs.

use std::{sync::Arc, time::Duration};

use super::{
    Breadth, CollectError, Collector, Fabric, Input, Judging, RunPlan, Setup,
    connect::{Connection, connect},
    diagnosis::Diagnosis,
    inputs::{
        adapters, diagnostic_files::DiagnosticFiles, plan_matcher::PlanMatcher, site_files, sm_log::SmLog,
        subnets::OtherSubnets, trace::TraceFollower,
    },
    memory::{Memory, Sources},
    outputs::{pager::Pager, reception_keeper::ReceptionKeeper, recorder::Recorder},
};
use crate::{
    engine,
    fabric::Look,
    formats::{self, FileError},
    store::LookFile,
};

/// Nothing has been sent yet when it returns. A bad input file is found before the fabric is opened.
pub fn start(plan: &RunPlan) -> Result<Collector, CollectError> {
    let sm_log = plan.sm_log.as_deref().map(SmLog::open).transpose()?;
    let (engine, key_files) = site_files::engine_settings(plan)?;
    let mut setup = setup(plan, engine)?;
    let cabling = if plan.cabling.is_empty() { None } else { Some(formats::plan::read(&plan.cabling)?) };

    let Connection { transport, other_ports } = connect(plan, &setup.engine)?;
    let keeper = ReceptionKeeper::open(plan, transport.local_port().gid.guid);
    if let Some(keeper) = &keeper {
        setup.engine.reception = keeper.saved.clone();
    }
    let mut collector = Collector::new(transport, plan.clock.clone(), setup);
    if let Some(keeper) = keeper {
        collector.add_output(Box::new(keeper));
    }
    if plan.judging.as_ref().is_some_and(|judging| !judging.remembers) {
        collector.remember_nothing();
    }
    // Threads that read sysfs start only now, since ibsim's shim cannot set itself up from two threads at once.
    for input in host_inputs(plan)? {
        collector.add_input(input);
    }
    if plan.pager.is_some() {
        plan.jobs.want_always();
    }
    // Only the dashboard can come to want them later.
    if plan.jobs.is_always_wanted() || matches!(plan.breadth, Breadth::Everything) {
        collector.add_input(Box::new(plan.jobs.clone()));
    }
    if let Some(cabling) = cabling {
        collector.add_input(Box::new(PlanMatcher::new(Arc::new(cabling))));
    }
    collector.add_input(Box::new(OtherSubnets::new(other_ports, plan.warnings.clone())));
    collector.add_input(Box::new(DiagnosticFiles {
        files: plan.diagnostics.files().cloned().collect(),
        warnings: plan.warnings.clone(),
    }));
    if let Some(files) = key_files {
        collector.add_engine_input(Box::new(files.follow(&plan.clock, plan.warnings.clone())));
    }
    if let Some(log) = sm_log {
        collector.add_engine_input(Box::new(SmLog::follow(log, &plan.clock, plan.warnings.clone())));
    }
    if let Some(recording) = &plan.recording {
        collector.add_output(Box::new(Recorder::start(
            &recording.path,
            recording.limit_bytes,
            &plan.clock,
            plan.warnings.clone(),
        )?));
    }
    if let Some(pager) = &plan.pager {
        collector.add_output(Box::new(Pager::start(plan, pager, collector.snapshot().origin.clone())));
    }
    Ok(collector)
}

/// Reads the baseline, the mutes and the list of earlier looks.
pub(super) fn setup(plan: &RunPlan, mut engine: engine::Settings) -> Result<Setup, FileError> {
    let (mut baseline, mut diagnosis, mut memory) = (None, None, None);
    if let Some(judging) = &plan.judging {
        if let Some(path) = &judging.baseline {
            baseline = Some(Arc::new(LookFile::open(path)?.baseline(!plan.fabric.is_real())?));
        }
        let sources = beside_baseline(judging.earlier_looks.clone(), baseline.as_deref());
        if sources != Sources::default() {
            let compares_cabling = baseline.is_some() || !plan.cabling.is_empty();
            let sources = Sources { compares_cabling, boot: plan.machine.boot(), ..sources };
            memory = Some(Memory::open(sources, &plan.clock, plan.warnings.clone())?);
        }
        engine.keep_lost = memory.as_ref().and_then(Memory::keep_lost).unwrap_or(engine.keep_lost);
        diagnosis = Some(start_diagnosis(plan, judging, engine.keep_lost)?);
    }
    Ok(Setup {
        engine,
        simulated: !plan.fabric.is_real(),
        read_only: plan.read_only,
        notices: plan.notices,
        host_rule: plan.host_rule.clone(),
        nodes: plan.nodes.clone(),
        confine: !matches!(plan.breadth, Breadth::Everything),
        baseline,
        diagnosis,
        memory,
        state_folder: plan.state_folder.clone(),
        warnings: plan.warnings.clone(),
    })
}

/// A baseline is the earlier look that was asked for. One without counters leaves those to a recording.
fn beside_baseline(sources: Sources, baseline: Option<&Look>) -> Sources {
    match baseline {
        None => sources,
        Some(baseline) if baseline.counters.is_none() => Sources { folder: None, service_folder: None, ..sources },
        Some(_) if sources.must_use_named => {
            Sources { named: sources.named, must_use_named: true, ..Sources::default() }
        }
        Some(_) => Sources::default(),
    }
}

/// A broken home must not keep anyone from the fabric, so only a mutes file that the user named can stop the run.
fn start_diagnosis(plan: &RunPlan, judging: &Judging, keep_lost: Duration) -> Result<Diagnosis, FileError> {
    let mut thresholds = judging.thresholds.clone();
    thresholds.keep_lost = keep_lost;
    let mut diagnosis = Diagnosis::new(thresholds);
    if let Some(files) = &judging.mutes
        && let Err(fault) = diagnosis.follow_mutes(files.clone(), &plan.clock, plan.warnings.clone())
    {
        if judging.are_mutes_named && files.main.exists() {
            return Err(fault);
        }
        plan.warnings.warn(format!("Stored mutes are left out, and new ones last for this run only: {fault}"));
    }
    Ok(diagnosis)
}

/// What watches this host rather than the fabric.
pub(super) fn host_inputs(plan: &RunPlan) -> Result<Vec<Box<dyn Input>>, FileError> {
    let mut inputs = Vec::<Box<dyn Input>>::new();
    match plan.fabric {
        Fabric::Umad if plan.follows_adapters => {
            inputs.push(Box::new(adapters::Sysfs::start(&plan.machine, &plan.clock)))
        }
        Fabric::Demo if plan.follows_adapters => inputs.push(Box::new(adapters::Demo::default())),
        _ => {}
    }
    if let Some(path) = &plan.trace {
        inputs.push(Box::new(TraceFollower::open(path, &plan.clock, plan.warnings.clone())?));
    }
    Ok(inputs)
}
