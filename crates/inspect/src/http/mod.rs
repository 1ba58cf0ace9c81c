//! The thread that owns the sockets. Nothing that a browser does, or fails to do, gets past it.

mod assets;
mod guard;
mod reply;
mod routes;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{sleep, timeout};

use self::routes::Site;
use crate::config::InspectorConfig;
use crate::queue::Asker;
use crate::timeline::Controls;

/// A page keeps about four open. More wait in the system's backlog.
const MAX_SOCKETS: usize = 64;
/// The most that is buffered for a socket, and so the largest request. Other local sites' cookies come along too.
const MAX_BUFFER_BYTES: usize = 32 << 10;
/// How long a socket may take to send a request, and to read its last response.
const PATIENCE: Duration = Duration::from_secs(5);
/// Every socket is closed at this age, which is what frees one that stopped reading. Browsers open another.
const SOCKET_LIFE: Duration = Duration::from_secs(10);
/// The rest after a failed accept, which most often means that the process is out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The running thread. Dropping it closes every socket.
pub(crate) struct Listener {
    pub(crate) address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Listener {
    pub(crate) fn start(config: InspectorConfig, asker: Asker, controls: Controls) -> io::Result<Self> {
        let socket = std::net::TcpListener::bind(config.listen)?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        let ((stop, stopped), (report, started)) = (oneshot::channel(), std::sync::mpsc::sync_channel(1));
        let site = Arc::new(Site::new(config, asker, controls));
        // The runtime is made and dropped on its own thread, since the game's may be in a runtime of its own.
        let thread = thread::Builder::new().name("repgraph-inspect".into()).spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
                runtime.spawn(accept(runtime.block_on(async { TcpListener::from_std(socket) })?, site));
                Ok(runtime)
            });
            match runtime {
                Ok(runtime) => {
                    report.send(Ok(())).ok();
                    runtime.block_on(stopped).ok();
                }
                Err(error) => drop(report.send(Err(error))),
            }
        })?;
        started.recv().map_err(io::Error::other)??;
        Ok(Self { address, running: Some((stop, thread)) })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

async fn accept(listener: TcpListener, site: Arc<Site>) {
    let room = Arc::new(Semaphore::new(MAX_SOCKETS));
    while let Ok(permit) = room.clone().acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let site = site.clone();
        tokio::spawn(async move {
            serve(socket, &site).await;
            drop(permit);
        });
    }
}

/// A socket's errors are its browser's business, so they are dropped with it.
async fn serve(socket: TcpStream, site: &Site) {
    socket.set_nodelay(true).ok();
    let service = service_fn(|request: hyper::Request<_>| async {
        Ok::<_, Infallible>(site.respond(request.into_parts().0).await)
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_BUFFER_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service));
    if timeout(SOCKET_LIFE, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        timeout(PATIENCE, connection).await.ok();
    }
}
