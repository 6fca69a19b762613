//! The `serve` command.

use jiff::Timestamp;
use tokio::net::TcpListener;

use super::{Console, Failure, Outcome, Purpose, Settings, Status, inspection, signals};
use crate::{
    fabric::{Moment, Phase},
    health::{Snapshot, Verdict},
    report::{
        check,
        metrics::{CONTENT_TYPE, Exposition},
    },
    workers::{self, Collector, Source, Sweeping, outputs::http},
};

const PAGES: [http::Page; 2] = [
    http::Page {
        path: "/metrics",
        content_type: CONTENT_TYPE,
        render: |snapshot| Box::new(Exposition::new(snapshot, Timestamp::now())),
    },
    http::Page {
        path: "/findings",
        content_type: "text/plain; charset=utf-8",
        render: |snapshot| Box::new(std::iter::once(findings(&snapshot))),
    },
];

#[derive(Debug, clap::Args)]
#[command(after_help = "Unless --interval or the config file says otherwise, it sweeps every 30s.")]
pub struct Args {
    /// The address and port; 0.0.0.0:9315 opens it to other hosts
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9315", value_parser = address)]
    listen: String,
}

pub fn run(args: Args, settings: &Settings, console: &Console) -> Outcome {
    let runtime = signals::runtime()?;
    let cannot_listen =
        |error| Failure::refused(format_args!("cannot listen on {}: {error}; see --listen", args.listen));
    let listener = runtime.block_on(http::listen(&args.listen)).map_err(cannot_listen)?;
    let address = listener.local_addr().map_err(cannot_listen)?;

    if let Err(cause) = settings.share_mutes_with_group() {
        console.warn(format_args!(
            "mutes are not shared through {}: {cause}",
            settings.environment.service_folder.display()
        ));
    }
    let plan = settings.plan(Purpose::Serve);
    let collector = workers::start(&plan)?;
    // Only now, so that a signal still ends the wait for an input file.
    let stop = signals::stop_signal(&runtime, console)?;
    console.warn(format_args!("serving http://{address}/metrics for {}", collector.snapshot().origin.device));
    runtime.block_on(serve(listener, collector, plan.sweeping, stop, console))
}

async fn serve(
    listener: TcpListener,
    collector: Collector,
    sweeping: Sweeping,
    stop: impl Future<Output = ()>,
    console: &Console,
) -> Outcome {
    let (running, source) = workers::spawn(collector, sweeping);
    let snapshots = source.snapshots.clone();
    tokio::select! {
        () = stop => {}
        () = collection_ends(source, console) => {}
        never = http::serve(listener, snapshots, &PAGES) => match never {},
    }
    running.stop()?;
    Ok(Status::Done)
}

/// On the way, names our ports on other subnets, and the names of `--nodes` that discovery did not find.
async fn collection_ends(Source { mut snapshots, .. }: Source, console: &Console) {
    if let Ok(snapshot) = snapshots.wait_for(|snapshot| snapshot.phase != Phase::Discovering).await {
        if !snapshot.origin.other_subnets.is_empty() {
            console.warn(&snapshot.origin);
        }
        inspection::warn_of_unmatched_names(&snapshot, console);
    }
    while snapshots.changed().await.is_ok() {}
}

/// As `check` would print them. An alert points here, since no other process has seen what this one has.
fn findings(snapshot: &Snapshot) -> String {
    if snapshot.sweep.is_none() && snapshot.phase != Phase::LocalPortDown {
        return "Nothing is known until the first sweep has ended.\n".into();
    }
    let mut text = Vec::new();
    _ = check::write(
        &mut text,
        snapshot,
        &Verdict::of_present(snapshot),
        Some(snapshot.taken.moment.since(Moment::START)),
    );
    String::from_utf8_lossy(&text).into_owned()
}

/// `:9315` is every interface, as in other exporters; a bare port is on loopback.
fn address(text: &str) -> Result<String, &'static str> {
    match text.rsplit_once(':') {
        None if text.parse::<u16>().is_ok() => Ok(format!("127.0.0.1:{text}")),
        Some((host, port)) if port.parse::<u16>().is_ok() => {
            Ok(format!("{}:{port}", if host.is_empty() { "0.0.0.0" } else { host }))
        }
        _ => Err("give an address and a port, such as 127.0.0.1:9315"),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::{prelude::*, test_runner::RngSeed};
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };

    use super::*;
    use crate::{
        sim::{self, Fault, Simulator},
        transport::Clock,
        workers::Setup,
    };

    #[tokio::test]
    async fn when_the_adapter_is_removed_it_stops_serving_and_gives_status_3() {
        let clock = Clock::system();
        let simulator = Simulator::new(&sim::fat_tree(4).unwrap(), clock.clone());
        let control = simulator.control();
        let listener = http::listen("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let scrape_and_remove = async {
            let (mut stream, mut page) = (TcpStream::connect(address).await.unwrap(), String::new());
            stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await.unwrap();
            stream.read_to_string(&mut page).await.unwrap();
            assert!(page.contains("fabrictop_info"), "{page}");
            control.inject(Fault::RemoveDevice {}).unwrap();
            tokio::time::sleep(Duration::from_secs(60)).await;
        };
        let collector = Collector::new(Box::new(simulator), clock, Setup::default());
        let failure = serve(listener, collector, Sweeping::Continuous(None), scrape_and_remove, &Console::standard())
            .await
            .unwrap_err();
        assert!(failure.status as u8 == 3 && failure.message.contains("was removed"), "{failure:?}");
        assert!(TcpStream::connect(address).await.is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_interface_is_opened_only_when_asked_for(text in "(:|0\\.0\\.0\\.0|\\[::1\\]|[0-9]{1,5}|a| ){1,3}") {
            if let Ok(address) = address(&text) {
                prop_assert!(address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()));
                prop_assert_eq!(address.starts_with("0.0.0.0"), text.starts_with("0.0.0.0") || text.rfind(':') == Some(0));
            }
        }
    }

    #[test]
    fn only_an_address_that_says_so_leaves_loopback() {
        let parsed = ["9315", "[::1]:80", ":9315"].map(|text| address(text).unwrap());
        assert_eq!(parsed, ["127.0.0.1:9315", "[::1]:80", "0.0.0.0:9315"]);
        assert!(["", "localhost", "127.0.0.1", "a:70000"].iter().all(|text| address(text).is_err()));
    }
}
