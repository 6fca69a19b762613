//! `fabrictop serve`, judged by promtool and a real Prometheus. Everything listens on loopback.

use std::{
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::Command,
};

use flate2::read::GzDecoder;
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::support::{Lab, PATIENCE, Process, Wiring, eventually, fabrictop, run, tool, wait_until};

struct Server {
    process: Process,
    address: String,
}

impl Server {
    fn start(command: &mut Command) -> Self {
        let process = Process::start(command.args(["serve", "--listen", "127.0.0.1:0"]));
        let address = eventually(|| Some(process.stderr().split_once("http://")?.1.split_once('/')?.0.to_owned()));
        Self { address: address.unwrap_or_else(|| panic!("no address in {}", process.stderr())), process }
    }

    /// The metrics, once they hold `text`.
    fn wait_for(&self, text: &str) -> String {
        let scrape = || String::from_utf8(request(&self.address, "GET /metrics", "").unwrap().1).unwrap();
        eventually(|| Some(scrape()).filter(|page| page.contains(text)))
            .unwrap_or_else(|| panic!("{text}\n{}", scrape()))
    }
}

/// With the shipped alert rules.
struct Prometheus {
    _process: Process,
    address: String,
}

impl Prometheus {
    fn scraping(server: &Server, folder: &Path) -> Self {
        let target =
            format!("{{job_name: fabric, scrape_interval: 1s, static_configs: [{{targets: ['{}']}}]}}", server.address);
        let rules = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/alerts.yml");
        let config =
            format!("global: {{evaluation_interval: 1s}}\nrule_files: ['{rules}']\nscrape_configs: [{target}]");
        fs::write(folder.join("prometheus.yml"), config).unwrap();
        let flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"];
        let process = Process::start(tool("prometheus").args(flags).current_dir(folder));
        let listening =
            || Some(process.stderr().split_once("\"Listening on\" address=")?.1.split_once('\n')?.0.to_owned());
        Self { address: eventually(listening).unwrap_or_else(|| panic!("{}", process.stderr())), _process: process }
    }

    /// Null until it is ready.
    fn get(&self, path: &str) -> Value {
        let (_, body) = request(&self.address, &format!("GET /api/v1/{path}"), "").unwrap_or_default();
        let mut answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        assert_ne!(answer["status"], "error", "{answer}");
        answer["data"].take()
    }

    fn query(&self, query: &str) -> Value {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        self.get(&format!("query?query={encoded}"))["result"].take()
    }
}

/// The head in lower case, and the body. HTTP/1.0 keeps the body out of chunks.
fn request(address: &str, line: &str, headers: &str) -> Option<(String, Vec<u8>)> {
    let (mut stream, mut answer) = (TcpStream::connect(address).ok()?, Vec::new());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    write!(stream, "{line} HTTP/1.0\r\n{headers}\r\n").ok()?;
    stream.read_to_end(&mut answer).ok()?;
    let body = answer.split_off(answer.windows(4).position(|bytes| bytes == b"\r\n\r\n")? + 4);
    Some((String::from_utf8(answer).ok()?.to_lowercase(), body))
}

fn value(page: &str, series: &str) -> f64 {
    page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')).expect(series).parse().unwrap()
}

#[track_caller]
fn assert_promtool_accepts(page: &str) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(page.as_bytes()).unwrap();
    let checked = tool("promtool").args(["check", "metrics"]).stdin(file.reopen().unwrap()).output();
    assert!(checked.as_ref().unwrap().status.success(), "{checked:?}");
}

#[test]
fn it_serves_metrics_alone_and_compresses_on_request() {
    let server = Server::start(fabrictop().arg("--demo"));
    let page = server.wait_for("\nfabrictop_sweep_period_seconds ");
    assert!(
        page.contains("infiniband_switch_info") && value(&page, "fabrictop_sweep_period_seconds") == 30.0,
        "{page}"
    );
    let (head, _) = request(&server.address, "GET /metrics", "").unwrap();
    assert!(head.contains("content-type: text/plain; version=0.0.4") && !head.contains("gzip"), "{head}");

    let (head, body) = request(&server.address, "GET /metrics", "Accept-Encoding: gzip\r\n").unwrap();
    let page = std::io::read_to_string(GzDecoder::new(&body[..])).unwrap();
    assert!(head.contains("content-encoding: gzip") && page.contains("simulated=\"true\""), "{head}");
    for (line, status) in [("POST /metrics", " 405 "), ("GET /reset", " 404 "), ("GET /", " 200 ")] {
        assert!(request(&server.address, line, "").unwrap().0.contains(status), "{line}");
    }
}

#[test]
fn a_damaged_or_endless_request_gets_a_status_and_spoils_no_other() {
    let server = Server::start(fabrictop().args(["--simulate", "fat-tree:2"]));
    let status_line = |sent: &[u8]| {
        let (mut stream, mut start) = (TcpStream::connect(&server.address).unwrap(), [0; 12]);
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        // The server may refuse before it has all of it.
        let _ = stream.write_all(sent);
        stream.read_exact(&mut start).unwrap();
        String::from_utf8_lossy(&start).into_owned()
    };
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..200 {
        let mut sent = *b"GET /metrics HTTP/1.1\r\nAccept-Encoding: gzip\r\n\r\n";
        sent[random.usize(..sent.len() - 4)] = random.u8(..);
        let answer = status_line(&sent);
        assert!(["200", "400", "404", "405"].contains(&&answer[9..]), "{}: {answer}", sent.escape_ascii());
    }
    assert_eq!(status_line(format!("GET / HTTP/1.1\r\nA: {}", "a".repeat(70_000)).as_bytes()), "HTTP/1.1 431");
    server.wait_for("infiniband_");
}

#[test]
fn it_ends_cleanly_on_a_signal_even_with_a_client_connected() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let server = Server::start(fabrictop().arg("--demo"));
        let _idle = TcpStream::connect(&server.address).unwrap();
        server.process.signal(signal);
        server.process.wait().success();
    }
}

#[test]
fn an_address_in_use_is_refused() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let finished = run(fabrictop().args(["serve", "--demo", "--listen", &address]));
    assert!(finished.status.code() == Some(2) && finished.stderr.contains(&address), "{finished:?}");
}

#[test]
fn stalled_clients_stop_neither_scrapes_nor_sweeps() {
    // The page is larger than a socket's buffers, and the clients outnumber the places.
    let server = Server::start(fabrictop().args(["--simulate", "fat-tree:64", "--interval", "200ms"]));
    let before = value(&server.wait_for("infiniband_"), "fabrictop_sweeps_total");
    let stall = |sent: &str| {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        stream.write_all(sent.as_bytes()).unwrap();
        stream
    };
    let _stalled: Vec<_> =
        ["", "GET /met", "GET /metrics HTTP/1.1\r\n\r\n"].repeat(80).into_iter().map(stall).collect();
    wait_until("sweeps go on", || value(&server.wait_for("infiniband_"), "fabrictop_sweeps_total") > before + 1.0);
}

#[test]
fn idle_connections_are_closed_to_make_room_for_a_scrape() {
    let server = Server::start(fabrictop().args(["--simulate", "fat-tree:2"]));
    let idle: Vec<_> = (0..300).map(|_| TcpStream::connect(&server.address).unwrap()).collect();
    server.wait_for("infiniband_");
    idle[0].set_nonblocking(true).unwrap();
    assert_eq!((&idle[0]).read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_finding_has_its_panel_label_and_its_advice() {
    let server = Server::start(fabrictop().args(["--demo", "--interval", "500ms"]));
    let page = server.wait_for("kind=\"degraded\",severity=\"warning\",muted");
    let finding = page.lines().find(|line| line.starts_with("fabrictop_finding_info{id=\"degraded")).unwrap();
    assert!(finding.contains(",label=\"1/"), "{finding}");
    let advice = format!("fabrictop_finding_advice_info{{id=\"{}\",advice=\"", finding.split('"').nth(1).unwrap());
    assert!(page.contains(&advice), "{advice}");
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_and_the_alert_rules() {
    assert_promtool_accepts(
        &Server::start(fabrictop().args(["--demo", "--interval", "500ms"])).wait_for("finding_info"),
    );
    let promtool = |arguments| run(tool("promtool").args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")));
    promtool(["check", "rules", "assets/alerts.yml"]).success();
    promtool(["test", "rules", "assets/alerts.test.yml"]).success();
}

#[test]
#[ignore = "needs ibsim, OpenSM and infiniband-diags"]
fn a_scrape_sends_no_query() {
    let lab = Lab::small();
    let server = Server::start(lab.fabrictop().args(["--interval", "1h"]));
    server.wait_for("infiniband_");
    let packets = || lab.perfquery("node5", 1, &[])["PortRcvPkts"];
    let before = packets();
    (0..100).for_each(|_| drop(server.wait_for("fabrictop_sweeps_total 1\n")));
    // perfquery's own packets count too.
    assert!(packets() - before < 20);
}

#[test]
#[ignore = "needs ibsim, OpenSM and Prometheus"]
fn prometheus_returns_the_values_that_were_set_and_serves_the_alerts_and_the_dashboard() {
    let mut lab = Lab::start(Wiring::small().host("odd\\name{x='é'}", ("leaf1", 4)));
    lab.set_counter("leaf1", 2, "PortCounters.SymbolErrorCounter", 42);
    lab.set_counter("leaf1", 2, "PortCounters.PortXmitDiscards", 3);
    lab.set_counter("leaf1", 2, "PortXmitDiscardDetails.PortInactiveDiscards", 3);
    lab.set_counter("leaf1", 6, "PortCountersExtended.PortXmitData", 1000);
    lab.set_counter("node3", 1, "PortCounters.LinkDownedCounter", 255);
    let server = Server::start(lab.fabrictop_with_reports().args(["--interval", "500ms"]));
    assert_promtool_accepts(&server.wait_for("fabrictop_subscribed 1"));

    let prometheus = Prometheus::scraping(&server, lab.folder());
    let expect = |query: &str, expected: &str| {
        wait_until(&format!("{query} is {expected}"), || prometheus.query(query)[0]["value"][1] == expected);
    };
    let to_node4 = "* on (guid, port) infiniband_switch_uplink_info{switch='leaf1', uplink='node4 mlx5_0'}";
    expect(&format!("infiniband_switch_port_symbol_error_total {to_node4}"), "42");
    expect(&format!("fabrictop_port_inactive_discards_total {to_node4}"), "3");
    expect(&format!("infiniband_switch_port_rate_bytes_per_second {to_node4}"), "25000000000");
    expect("max(infiniband_switch_port_transmit_data_bytes_total{port='6'})", "4000");
    expect("infiniband_hca_port_link_downed_total * on (guid) infiniband_hca_info{hca='node3 mlx5_0'}", "255");
    expect("count(fabrictop_port_saturated{counter='LinkDownedCounter'})", "1");
    expect("infiniband_hca_info{hca=`odd\\name{x='é'} mlx5_0`}", "1");

    lab.set_counter("leaf1", 2, "PortCounters.LocalLinkIntegrityErrors", 5);
    expect("ALERTS{alertname='InfiniBandCriticalFinding', kind='bad-link', node='leaf1', port='2'}", "1");
    let alert = prometheus.get("alerts")["alerts"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["labels"]["kind"] == "bad-link")
        .cloned()
        .unwrap();
    let description = alert["annotations"]["description"].as_str().unwrap();
    let command = format!("`curl -s {}/findings`", server.address);
    assert!(description.starts_with("Reseat and clean both ends") && description.contains(&command), "{description}");
    let findings = String::from_utf8(request(&server.address, "GET /findings", "").unwrap().1).unwrap();
    let id = format!("Id: {}", alert["labels"]["id"].as_str().unwrap());
    assert!(findings.contains(&id) && findings.contains("LocalLinkIntegrityErrors +5"), "{findings}");

    lab.unplug("node5", 1);
    expect("fabrictop_port_state{port='3'} * on (guid) infiniband_switch_info{switch='leaf1'}", "1");
    expect("fabrictop_traps_total{trap='65'}", "1");
    expect("fabrictop_traps_total{trap='128'} > bool 0", "1");

    // Every panel of the Grafana dashboard has something to show once each of its counters has risen.
    for counter in ["SymbolErrorCounter", "LinkDownedCounter", "PortXmitDiscards", "PortXmitWait"] {
        for node in ["leaf0", "node2"] {
            lab.set_counter(node, 1, &format!("PortCounters.{counter}"), 2);
        }
    }
    let dashboard: Value = serde_json::from_str(include_str!("../../assets/grafana-dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    let targets: Vec<_> = panels.iter().flat_map(|panel| panel["targets"].as_array().unwrap()).collect();
    assert!(targets.len() > 10);
    for target in targets {
        let query = target["expr"].as_str().unwrap().replace("$instance", &server.address);
        let query = query.replace("$__rate_interval", "5m");
        let series = eventually(|| prometheus.query(&query).get(0).cloned()).unwrap_or_else(|| panic!("{query}"));
        for named in target["legendFormat"].as_str().unwrap_or_default().split("{{").skip(1) {
            assert!(series["metric"][named.split_once("}}").unwrap().0].is_string(), "{named} in {series}");
        }
    }
    server.process.signal(Signal::SIGTERM);
    server.process.wait().success();
}
