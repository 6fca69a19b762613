//! `--plan`, `links`, `replay` and `verify --nodes` as a user runs them.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Finished, Process, fabrictop_in, run, wait_until};

struct Site(TempDir);

impl Site {
    /// With `plan.csv` as `links` writes it, and `wrong.csv`, in which the first two hosts have each other's ports.
    fn new() -> Self {
        let site = Self(TempDir::new().unwrap());
        let plan = site.on(4, "links --csv").success();
        site.save("plan.csv", &plan);
        site.save(
            "wrong.csv",
            &plan.replace("host0001", "x").replace("host0002", "host0001").replace(",x,", ",host0002,"),
        );
        site
    }

    fn save(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn start(&self, arguments: &str) -> Process {
        Process::start(fabrictop_in(self.0.path()).current_dir(self.0.path()).args(arguments.split(' ')))
    }

    fn offline(&self, arguments: &str) -> Finished {
        run(fabrictop_in(self.0.path()).current_dir(self.0.path()).args(arguments.split(' ')))
    }

    fn on(&self, hosts: usize, arguments: &str) -> Finished {
        let pace = if arguments.starts_with("links") { "" } else { " --interval 100ms" };
        self.offline(&format!("{arguments} --simulate fat-tree:{hosts}{pace}"))
    }
}

fn kinds(document: &str) -> Vec<Value> {
    let document: Value = serde_json::from_str(document).unwrap();
    document["findings"].as_array().unwrap().iter().map(|finding| finding["kind"].clone()).collect()
}

#[test]
fn check_ends_with_the_count_and_its_status_follows() {
    let site = Site::new();
    let report = site.on(4, "check --plan plan.csv").success();
    assert!(report.ends_with("Cables: 36 planned, 36 right, 0 miswired, 0 missing.\n"), "{report}");

    site.save("more.csv", "a_node;a_port;b_node;b_port\nleaf001;99;host0009;mlx5_0\n");
    let partial = site.on(4, "check --plan plan.csv --plan more.csv");
    assert!(partial.stdout.contains("more.csv: line 2: leaf001 has no port 99"), "{partial:?}");
    assert!(partial.status.code() == Some(3) && partial.stdout.ends_with("; 1 row left out.\n"), "{partial:?}");

    site.save("config.toml", "plan = ['wrong.csv', 'more.csv']");
    let found = site.on(4, "check --config config.toml");
    assert!(found.status.code() == Some(1) && found.stdout.contains("leaf001 1/1/1 and 1/1/2"), "{found:?}");
    assert_eq!(site.on(4, "check --plan config.toml").status.code(), Some(2));
}

#[test]
fn a_plan_from_each_tool_finds_two_swapped_hosts() {
    let site = Site::new();
    for (headings, row) in [
        ("StartDevice,StartPort,EndDevice,EndPort,Speed", "HOST,mlx5_0,leaf001,Port N,400000"),
        ("StartDevice,StartPort,EndDevice,EndPort,Speed", "HOST,mlx5_0,leaf001,Port N,fast"),
        ("Protocol,A-Node,A-Port,Z-Node,Z-Port", "ib,leaf001,sw1pN,HOST,mlx5_0\nethernet,tor,swpN,HOST,eth0"),
        ("Rack,U,Name,HCA/Port,Rack,U,Name,Port", "B9,N,HOST,1,B9,38,leaf001,1/N"),
    ] {
        let rows =
            [("1", "host0002"), ("2", "host0001")].map(|(port, host)| row.replace('N', port).replace("HOST", host));
        site.save("tool.csv", &format!("{headings}\n{}", rows.join("\n")));
        let report = site.on(4, "check --plan tool.csv").stdout;
        assert!(report.contains("Cables: 2 planned, 0 right, 2 miswired, 0 missing.\n"), "{report}");
    }
}

#[test]
fn links_lists_each_cable_once_from_a_fabric_or_a_document() {
    let site = Site::new();
    let table = site.on(4, "links").success();
    let first: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(first, ["leaf001/1", "1/1/1", "host0001", "mlx5_0", "4xNDR", "active"]);
    assert!(table.ends_with("36 links of a SIMULATED fabric.\n"), "{table}");

    site.save("now.json", &site.on(4, "snapshot").success());
    assert_eq!(site.offline("links now.json").success(), table);
    let document: Value = serde_json::from_str(&site.offline("links now.json --json").success()).unwrap();
    assert_eq!((&document["format"], &document["links"][0]["b"]["node"]), (&json!(1), &json!("host0001 mlx5_0")));
}

#[test]
fn a_recording_keeps_the_labels_and_is_compared_with_no_fabric() {
    let site = Site::new();
    site.save("labels.csv", "a_node,a_port,b_node,b_port,label,a_rack\nleaf001,1,host0001,mlx5_0,0042,B09\n");
    let mut watch = site.start("watch --simulate fat-tree:4 --interval 100ms --plan labels.csv --record four.rec");
    watch.wait_for("unplanned opened");
    wait_until("a frame is stored", || site.offline("links four.rec").status.success());
    drop(watch);
    let plan = site.offline("links four.rec --csv").success();
    assert!(plan.contains("leaf001,1,host0001,mlx5_0,4xNDR,'0042,B09,"), "{plan}");
    assert_eq!(kinds(&site.offline("replay four.rec --json --plan wrong.csv").success()), ["miswired"]);

    let four = site.offline("replay four.rec --json --plan plan.csv").success();
    site.save("slow.json", &four.replace("\"NDR\"", "\"HDR\""));
    assert!(kinds(&site.offline("replay slow.json --json --baseline four.rec").success()).contains(&json!("degraded")));
}

#[test]
fn verify_gives_one_table_for_many_links() {
    let site = Site::new();
    let verify = |more: &str| site.on(4, &format!("verify --for 500ms --nodes {more}"));
    let table = verify("host[0001-0002]").success();
    assert!(table.ends_with("In all: 34 PASS.\n") && !table.contains("host0003"), "{table}");
    let absent = verify("host0001,host0009");
    assert!(absent.status.code() == Some(3) && absent.stdout.ends_with("33 PASS, 1 INCONCLUSIVE.\n"), "{absent:?}");
    let wrong = verify("host[0002-0003] --plan wrong.csv");
    assert!(wrong.status.code() == Some(1) && wrong.stdout.ends_with("33 PASS, 1 FAIL.\n"), "{wrong:?}");
    assert_eq!(site.on(4, "verify").status.code(), Some(2));
}
