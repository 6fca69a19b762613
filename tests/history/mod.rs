//! A link's history, taking a link out, hosts that go together, and maintenance windows.

mod departures;
mod episodes;
mod lab;
mod maintenance;
mod taking_out;

use std::fs;

use serde_json::Value;

use crate::rig::Rig;

impl Rig {
    /// A flag for a pager whose pages [`Self::pages`] gives.
    fn paging(&self) -> String {
        format!("--on-finding 'cat >>\"{}\"'", self.file("pages").display())
    }

    fn pages(&self) -> Vec<String> {
        texts(&fs::read_to_string(self.file("pages")).unwrap_or_default())
    }

    fn by_link(&self, flags: &str) -> Vec<Value> {
        self.run(&format!("incidents --by-link --json {flags}")).gives(0).json()["links"].as_array().unwrap().clone()
    }

    /// Each of `host0011` to `host0210` goes for two minutes, within 20 s of the first, which goes after `at` seconds.
    fn reboot_200(&self, at: u32, stays_down: Option<u32>) {
        for host in 11..=210 {
            let fault = if Some(host) == stays_down { "'kill'" } else { "'reboot', seconds = 120" };
            let at = f64::from(at) + f64::from(host - 11) / 10.0;
            self.play(&format!("{{ at = {at:.1}, fault = {fault}, node = 'host{host:04}' }}"));
        }
    }
}

fn texts(pages: &str) -> Vec<String> {
    let text = |line| serde_json::from_str::<Value>(line).unwrap()["text"].as_str().unwrap().to_owned();
    pages.lines().map(text).collect()
}

/// The cluster after a first look, with firmware that answers as `how` says.
fn known_cluster(how: &str) -> Rig {
    let rig = Rig::new();
    rig.inject(&format!("{{ fault = 'registers', node = '*', how = '{how}' }}"));
    rig.wait("1h");
    rig.run("check").gives(0);
    rig
}

fn hosts_220() -> Rig {
    let rig = Rig::on(&fabrictop::sim::fat_tree(220).unwrap());
    rig.inject("{ fault = 'registers', node = '*', how = 'refused' }");
    rig.wait("1h");
    rig
}
