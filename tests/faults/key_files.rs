//! M_Keys that change while we run.

use std::time::Duration;

use fabrictop::sim;

use crate::rig::Rig;

#[test]
fn a_node_that_wants_a_new_key_answers_once_the_key_file_has_it() {
    let tree = sim::fat_tree(40).unwrap();
    let rig = Rig::on(&tree);
    let mut dashboard = rig.dashboard("");
    dashboard.sweep().unwrap();

    rig.inject(r#"{ fault = "m-key", node = "*", key = 0xabc, level = 2 }"#);
    rig.inject(r#"{ fault = "rename", node = "host0040", name = "renamed mlx5_0" }"#);
    dashboard.run_for(Duration::from_secs(20)).unwrap();
    assert!(dashboard.snapshot().topology.find_node("renamed").is_err());

    let lines: String = tree.addressed_ports().map(|(_, port)| format!("{} 0xabc\n\n", port.guid)).collect();
    rig.write("opensm/guid2mkey", lines);
    dashboard.run_for(Duration::from_secs(60)).unwrap();
    assert!(dashboard.snapshot().topology.find_node("renamed").is_ok());
}
