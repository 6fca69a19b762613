//! The umad transport alone, under ibsim's shim.

use std::{env, time::Duration};

use crate::support::{Lab, PATIENCE, Wiring, run};
use fabrictop::{
    transport::{self, PortChoice, Transport},
    wire::{
        Address, Incoming, Key, Lid, Mad, Outgoing, PortNumber, PortState,
        mad::{MadView, Route},
        smp::{self, NodeInfo},
    },
};

/// The shim must be loaded before a program starts, so this test starts itself again inside the lab.
#[test]
#[ignore = "needs ibsim and OpenSM"]
fn mads_cross_ibsim() {
    if env::var_os("FABRICTOP_INSIDE_LAB").is_some() {
        return exchange_mads();
    }
    let lab = Lab::small();
    let mut inside = lab.command(env::current_exe().unwrap());
    let output =
        run(inside.args(["--ignored", "--exact", "lab::transport::mads_cross_ibsim"]).env("FABRICTOP_INSIDE_LAB", "1"));
    assert!(output.success().contains("1 passed"));
}

fn node_info(exits: &[u8], transaction: u64) -> Outgoing {
    let route = exits.iter().fold(Route::LOCAL, |route, &exit| route.then(PortNumber(exit)).expect("a short route"));
    let mut mad = Mad::directed_get(&route, smp::NODE_INFO, 0, Key::default());
    mad.set_transaction(transaction);
    Outgoing { to: Address::subnet(Lid::PERMISSIVE), mad, timeout: Duration::from_secs(1) }
}

fn exchange_mads() {
    let wiring = Wiring::small();
    let mut port: Box<dyn Transport> = transport::open(&PortChoice::default()).unwrap();
    let local = port.local_port();
    assert_eq!((local.adapter.as_str(), local.state), ("ibsim0", PortState::Active));
    assert_eq!((local.lid.0, local.sm_lid.0), (wiring.lid("node2"), wiring.lid("node0")));
    assert_eq!(local.pkey_index(0xffff), Some(0));
    assert!(port.receive(Duration::ZERO).unwrap().is_none());
    assert!(port.claim_reports().unwrap() && port.claim_reports().unwrap());

    port.send(&node_info(&[1, 7], 41)).unwrap();
    let Some(Incoming::Mad { bytes, .. }) = port.receive(PATIENCE).unwrap() else { panic!("no answer") };
    let answer = MadView::new(bytes).unwrap();
    assert_eq!(answer.transaction(), 41);
    assert_eq!(NodeInfo::parse(answer.payload()).unwrap().guid.0, wiring.guid("spine0"));

    port.send(&node_info(&[1, 8], 42)).unwrap();
    assert!(matches!(port.receive(PATIENCE), Ok(Some(Incoming::TimedOut { transaction: 42 }))));

    // Closing with answers on their way must neither hang nor crash.
    for transaction in 100..228 {
        port.send(&node_info(&[1, 7], transaction)).unwrap();
    }
}
