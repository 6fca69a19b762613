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

use crate::fabric::Snapshot;

/// Each costs a buffer and a compressor, well under a megabyte together.
const CONNECTIONS: usize = 128;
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

/// What is served at `/metrics`: a content type, and a snapshot's text in pieces.
#[derive(Clone, Copy)]
pub struct Page {
    pub content_type: &'static str,
    pub render: fn(Arc<Snapshot>) -> Box<dyn Iterator<Item = String> + Send>,
}

type Snapshots = watch::Receiver<Arc<Snapshot>>;

/// When a connection was accepted, or last took a piece.
#[derive(Clone)]
struct LastActive(Arc<Mutex<Instant>>);

impl LastActive {
    fn note(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    fn idle(&self) -> Duration {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).elapsed()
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
pub async fn serve(listener: TcpListener, snapshots: Snapshots, page: Page) -> Infallible {
    let router = Router::new()
        .route("/", get(Html("<title>fabrictop</title><a href=\"metrics\">Metrics</a>\n")))
        .route("/metrics", get(metrics))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest))
        .with_state((snapshots, page));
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
            if open.len() < CONNECTIONS {
                break;
            }
            let idlest = open.iter().max_by_key(|(_, last_active)| last_active.idle());
            if let Some((task, _)) = idlest.filter(|(_, last_active)| last_active.idle() >= STALL) {
                task.abort();
            }
            let _ = timeout(PAUSE, tasks.join_next()).await;
        }
        let last_active = LastActive(Arc::new(Mutex::new(Instant::now())));
        open.push((tasks.spawn(connection(stream, router.clone().layer(Extension(last_active.clone())))), last_active));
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

async fn metrics(
    State((mut snapshots, page)): State<(Snapshots, Page)>,
    Extension(last_active): Extension<LastActive>,
) -> impl IntoResponse {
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
