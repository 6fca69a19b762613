//! The shipped binary on ibsim, judged by the real OpenSM, ibnetdiscover and perfquery.

mod counters;
mod dashboard;
mod discovery;
mod events;
mod real_agents;
mod relay;
mod transport;

use crate::support::{Lab, run};
use serde_json::Value;

fn snapshot(lab: &Lab, flags: &[&str]) -> Value {
    serde_json::from_str(&run(lab.fabrictop().args(["snapshot", "--sweeps", "1"]).args(flags)).success()).unwrap()
}

/// The SA's list of them.
fn subscriptions(lab: &Lab) -> String {
    run(lab.command("saquery").arg("IIR")).success()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// As our JSON writes it.
fn guid_of(lab: &Lab, node: &str) -> String {
    format!("{:#018x}", lab.wiring.guid(node))
}

fn port_in<'a>(document: &'a Value, lab: &Lab, node: &str, number: u8) -> &'a Value {
    let node = items(&document["nodes"]).find(|listed| listed["guid"] == guid_of(lab, node)).unwrap();
    items(&node["ports"]).find(|port| port["number"] == number).unwrap()
}
