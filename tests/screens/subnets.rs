//! Moving between the subnets of a host.

use std::sync::{Arc, mpsc};

use fabrictop::{
    fabric::Text,
    health::Snapshot,
    ui::{Effect, Options, Subnets},
    workers::{Replies, Source},
};
use tokio::sync::watch;

use super::stage::{COLOUR, Stage};

fn through(device: &str, others: &[&str]) -> Snapshot {
    let mut snapshot = Snapshot::clone(&Stage::small(&[]).snapshot());
    snapshot.origin.device = device.into();
    snapshot.origin.other_subnets = others.iter().map(|&port| port.into()).collect();
    snapshot
}

fn source(snapshot: Snapshot) -> Source {
    Source {
        snapshots: watch::channel(Arc::new(snapshot)).1,
        requests: mpsc::channel().0,
        replies: Replies::channel().1,
    }
}

#[test]
fn a_key_lists_the_subnets_and_offers_the_next() {
    Stage::small(&[]).lacks("N subnet").press("N").shows("no port on another subnet");
    let mut stage = Stage::showing(through("mlx5_4/1", &["mlx5_10/1", "mlx5_0/1"]), COLOUR);
    stage.shows("N subnet").press("N").shows("mlx5_4/1 (on screen)").shows(">mlx5_10/1");
    stage.press("Enter N N Enter N N N Enter N Esc");
    assert_eq!(stage.effects, ["mlx5_10/1", "mlx5_0/1"].map(|port| Effect::Subnet(port.into())));
}

#[test]
fn a_subnet_is_watched_once_whichever_port_leads_to_it() {
    let mut opened = Vec::new();
    let mut open = |port: &str| {
        opened.push(port.to_owned());
        if port == "b/1" { Ok(source(through(port, &["a/1", "a/2", "c/1"]))) } else { Err("no access".into()) }
    };
    let mut subnets = Subnets::new(source(through("a/1", &["b/1", "c/1"])), Options::default(), &mut open);
    for (port, shown) in [("b/1", "b/1"), ("a/2", "a/1"), ("c/1", "a/1"), ("b/1", "b/1")] {
        subnets.show(&Text::from(port));
        assert_eq!(subnets.shown().source.snapshots.borrow().origin.device.as_str(), shown);
    }
    assert_eq!([subnets.fall_back(), subnets.fall_back()], [true, false]);
    drop(subnets);
    assert_eq!(opened, ["b/1", "c/1"]);
}
