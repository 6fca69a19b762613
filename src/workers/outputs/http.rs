//! The HTTP server of `serve`. It holds only the receiving end of the snapshots, so it cannot reach the fabric.

use std::{
    convert::Infallible,
    io,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use axum::{
    Extension, Router,
    body::Body,
    extract::State,
    http::header::CONTENT_TYPE,
    response::{Html, IntoResponse},
    routing::get,
};
use futures_util::{StreamExt, stream};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream, lookup_host},
    sync::watch,
    task::{self, AbortHandle, JoinSet},
    time::{Instant, sleep, timeout},
};
use tower_http::{CompressionLevel, compression::CompressionLayer};

use crate::health::Snapshot;

/// Each that is being answered costs a buffer and a compressor, well under a megabyte together.
const ANSWERING: usize = 128;
/// Those that have yet to ask for anything. The oldest gives way at once, so they can keep no scrape waiting.
const SILENT: usize = 128;
const BUFFER_BYTES: usize = 64 << 10;
/// Left to itself the kernel takes megabytes for a client that reads nothing, and we would render them all.
const SOCKET_BYTES: u32 = 128 << 10;
const BACKLOG: u32 = 1024;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection keeps its snapshot alive, so this bounds how many old ones there are.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(120);
/// When every place is taken, a client that has stalled for this long gives its place up.
const STALL: Duration = Duration::from_secs(2);
/// How long a scrape waits for the first sweep: half of Prometheus's default timeout.
const FIRST_SWEEP_WAIT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(100);

/// What is served at one path: a snapshot's text in pieces.
#[derive(Clone, Copy)]
pub struct Page {
    pub path: &'static str,
    pub content_type: &'static str,
    pub render: fn(Arc<Snapshot>) -> Box<dyn Iterator<Item = String> + Send>,
}

type Snapshots = watch::Receiver<Arc<Snapshot>>;

/// When a connection asked for a page, or last took a piece of it. `None` until it has asked.
#[derive(Clone, Default)]
struct LastActive(Arc<Mutex<Option<Instant>>>);

impl LastActive {
    fn note(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    fn idle(&self) -> Option<Duration> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).map(|time| time.elapsed())
    }
}

/// What it takes to admit one more connection.
#[derive(Debug, PartialEq)]
enum Room {
    Free,
    /// The one at this position must go.
    Close(usize),
    Wait,
}

impl Room {
    /// `idle` is what [`LastActive::idle`] says of each open connection, the oldest first.
    fn among(idle: &[Option<Duration>]) -> Self {
        let silent: Vec<_> = (0..idle.len()).filter(|&position| idle[position].is_none()).collect();
        if silent.len() >= SILENT {
            return Self::Close(silent[0]);
        }
        if idle.len() - silent.len() < ANSWERING {
            return Self::Free;
        }
        let idlest = (0..idle.len()).max_by_key(|&position| idle[position]);
        idlest.filter(|&position| idle[position] >= Some(STALL)).map_or(Self::Wait, Self::Close)
    }
}

pub async fn listen(host_and_port: &str) -> io::Result<TcpListener> {
    let address = lookup_host(host_and_port).await?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_send_buffer_size(SOCKET_BYTES)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until it is dropped, which closes every connection.
pub async fn serve(listener: TcpListener, snapshots: Snapshots, pages: &[Page]) -> Infallible {
    let index = "<title>fabrictop</title><a href=\"metrics\">Metrics</a> <a href=\"findings\">Findings</a>\n";
    let mut router = Router::new().route("/", get(Html(index)));
    for &page in pages {
        router = router.route(page.path, get(answer).with_state((snapshots.clone(), page)));
    }
    let router = router.layer(CompressionLayer::new().quality(CompressionLevel::Fastest));
    let mut tasks = JoinSet::new();
    let mut open: Vec<(AbortHandle, LastActive)> = Vec::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely: closing connections will give some back.
            sleep(PAUSE).await;
            continue;
        };
        loop {
            while tasks.try_join_next().is_some() {}
            open.retain(|(task, _)| !task.is_finished());
            match Room::among(&open.iter().map(|(_, last_active)| last_active.idle()).collect::<Vec<_>>()) {
                Room::Free => break,
                Room::Close(position) => open.remove(position).0.abort(),
                Room::Wait => _ = timeout(PAUSE, tasks.join_next()).await,
            }
        }
        let last_active = LastActive::default();
        open.push((tasks.spawn(connection(stream, router.clone().layer(Extension(last_active.clone())))), last_active));
        // Its request is read before a crowd behind it can push it out.
        task::yield_now().await;
    }
}

async fn connection(stream: TcpStream, router: Router) {
    let exchange = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(BUFFER_BYTES)
        .half_close(true)
        .keep_alive(false)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    // A client that fails or stalls concerns no one else.
    let _ = timeout(CONNECTION_TIMEOUT, exchange).await;
}

async fn answer(
    State((mut snapshots, page)): State<(Snapshots, Page)>,
    Extension(last_active): Extension<LastActive>,
) -> impl IntoResponse {
    last_active.note();
    let _ = timeout(FIRST_SWEEP_WAIT, snapshots.wait_for(|snapshot| snapshot.sweep.is_some())).await;
    let snapshot = snapshots.borrow().clone();
    let pieces = stream::iter((page.render)(snapshot)).then(move |piece| {
        last_active.note();
        async {
            // One large scrape must not hold up the others, or a signal.
            task::yield_now().await;
            Ok::<_, Infallible>(piece)
        }
    });
    ([(CONTENT_TYPE, page.content_type)], Body::from_stream(pieces))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silent_connections_give_way_at_once_and_only_busy_ones_are_waited_for() {
        let busy = Some(Duration::ZERO);
        assert_eq!(Room::among(&[vec![busy], vec![None; SILENT]].concat()), Room::Close(1));
        assert_eq!(Room::among(&[vec![busy; ANSWERING - 1], vec![None; SILENT - 1]].concat()), Room::Free);
        assert_eq!(Room::among(&[vec![None], vec![busy; ANSWERING]].concat()), Room::Wait);
        assert_eq!(Room::among(&[vec![None, Some(STALL)], vec![busy; ANSWERING]].concat()), Room::Close(1));
    }
}
