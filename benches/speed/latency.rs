//! Against ibqueryerrors where answers take time, as those of firmware do.

use std::time::Duration;

use anyhow::Result;

use crate::{
    figures::{Figures, Target, compare},
    tree::{Tree, WAITING},
};

const LATENCY: Duration = Duration::from_millis(1);
const TREES: [Tree; 2] =
    [Tree { leaves: 12, spines: 16, hosts_per_leaf: 16 }, Tree { leaves: 32, spines: 16, hosts_per_leaf: 16 }];

pub fn report(rounds: u32) -> Result<()> {
    println!("{LATENCY:?} added to each answer, PortXmitWait above 0 on each switch");
    for tree in TREES {
        let mut lab = tree.start();
        lab.relay().set_latency(LATENCY);
        let mut all = Figures::default();
        for _ in 0..rounds {
            all.add("ibqueryerrors", tree.seconds(&mut lab.command("ibqueryerrors"), WAITING)?);
            all.add("errors", tree.seconds(lab.fabrictop().arg("errors"), WAITING)?);
        }
        let what = format!("s: ibqueryerrors / fabrictop errors, {} ports", tree.ports());
        compare(&what, all.get("ibqueryerrors"), all.get("errors"), Target::AtLeast(7.0));
    }
    Ok(())
}
