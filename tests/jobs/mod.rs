//! Whether the fabric failed a job: the account, the scheduler, the screen, and the names in NCCL's message.

mod account;
mod lab;
mod names;
mod scheduler;
mod slurm;

use std::fs;

use crate::rig::Rig;

const RECORD: &str = "watch --interval 10s --record @service/fabric.rec";

/// The rig's clock starts at this second.
const START: i64 = 1_798_192_800;

/// Sets `jobs_command`, which notes each call in the file `calls`. A job is its id, its hosts, and its start and end in
/// seconds from the start of the rig's clock.
fn schedule(rig: &Rig, jobs: &[(&str, &str, i64, Option<i64>)]) {
    let line = |&(id, hosts, start, end): &(&str, &str, i64, Option<i64>)| {
        format!("{id}|ops|{}|{}|{hosts}\n", START + start, end.map(|end| (START + end).to_string()).unwrap_or_default())
    };
    rig.write("jobs", jobs.iter().map(line).collect::<String>());
    rig.configure(&format!("jobs_command = 'cd \"{}\" && echo >>calls && cat jobs'", rig.file("").display()));
}

fn calls(rig: &Rig) -> usize {
    fs::read_to_string(rig.file("calls")).unwrap_or_default().lines().count()
}

/// The small cluster, on which every host carries as much as the others.
fn even_rig() -> Rig {
    let rig = Rig::new();
    for host in ["gpu01", "gpu02", "gpu03", "gpu04", "gpu05", "gpu06", "gpu07", "gpu08", "cpu01", "cpu02"] {
        rig.inject(&format!("{{ fault = 'load', port = '{host}', share = 0.5 }}"));
    }
    rig
}
