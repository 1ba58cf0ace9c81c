//! The health check: a few pages over HTTP, from a thread that answers even when the game's is stuck.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token, Waker};
use repgraph::gateway::BusState;

use crate::io::credentials::Credentials;

/// One more pushes out the oldest, so that connections which ask nothing cannot keep a probe out.
const MAX_CALLERS: usize = 32;
const MAX_REQUEST_BYTES: usize = 8 * 1024;
const MAX_HEADERS: usize = 64;
/// There are so few sockets that any event has them all looked at.
const ANY: Token = Token(0);

/// Dropping it closes the port.
pub(super) struct Health {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    waker: Waker,
    thread: Option<JoinHandle<()>>,
}

#[derive(Clone, Copy, Default)]
struct State {
    last_frame: Option<Instant>,
    stuck_after: Duration,
    /// Why its bus keeps it from being ready.
    hitch: Option<&'static str>,
    connections: usize,
    capacity: usize,
    is_draining: bool,
    is_stopped: bool,
}

struct Caller {
    stream: TcpStream,
    request: Vec<u8>,
}

impl Health {
    pub(super) fn start(
        address: SocketAddr,
        stuck_after: Duration,
        capacity: usize,
        credentials: Arc<Credentials>,
    ) -> io::Result<Self> {
        let (mut listener, poll) = (TcpListener::bind(address)?, Poll::new()?);
        poll.registry().register(&mut listener, ANY, Interest::READABLE)?;
        let (address, waker) = (listener.local_addr()?, Waker::new(poll.registry(), ANY)?);
        let state = Arc::new(Mutex::new(State { stuck_after, capacity, ..State::default() }));
        let shared = state.clone();
        let thread = thread::Builder::new()
            .name("repgraph-health".into())
            .spawn(move || run(&listener, poll, &shared, &credentials))?;
        Ok(Self { address, state, waker, thread: Some(thread) })
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(super) fn note_frame(&self, connections: usize, bus: Option<&BusState>) {
        let hitch = match bus {
            None | Some(BusState::Live) => None,
            Some(BusState::Joining(_)) => Some("joining\n"),
            Some(BusState::Stalled) => Some("stalled\n"),
            Some(BusState::Superseded) => Some("superseded\n"),
            Some(_) => Some("failed\n"),
        };
        let mut state = lock(&self.state);
        *state = State { last_frame: Some(Instant::now()), hitch, connections, ..*state };
    }

    pub(super) fn note_draining(&self) {
        lock(&self.state).is_draining = true;
    }
}

impl Drop for Health {
    fn drop(&mut self) {
        lock(&self.state).is_stopped = true;
        self.waker.wake().ok();
        self.thread.take().map(JoinHandle::join);
    }
}

fn run(listener: &TcpListener, mut poll: Poll, state: &Mutex<State>, credentials: &Credentials) {
    let (mut callers, mut events) = (VecDeque::new(), Events::with_capacity(MAX_CALLERS));
    loop {
        // The timeout retries an accept that failed for want of a file descriptor.
        poll.poll(&mut events, Some(Duration::from_secs(1))).ok();
        let state = *lock(state);
        if state.is_stopped {
            return;
        }
        callers.retain_mut(|caller: &mut Caller| caller.is_still_asking(&state, credentials));
        while let Ok((mut stream, _)) = listener.accept() {
            if poll.registry().register(&mut stream, ANY, Interest::READABLE).is_ok() {
                callers.truncate(MAX_CALLERS - 1);
                callers.push_front(Caller { stream, request: Vec::new() });
            }
        }
    }
}

impl Caller {
    fn is_still_asking(&mut self, state: &State, credentials: &Credentials) -> bool {
        let room = (MAX_REQUEST_BYTES - self.request.len()) as u64;
        let read = (&self.stream).take(room).read_to_end(&mut self.request);
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let (fingerprints, load): (String, String);
        let mut sharing = "";
        let (status, text) = match request.parse(&self.request) {
            Ok(httparse::Status::Complete(_)) if request.path.map(path_of) == Some("/fingerprints") => {
                fingerprints = credentials.browser_fingerprints().iter().map(|it| format!("{it}\n")).collect();
                // They are no secret, so any page may read them.
                sharing = "Access-Control-Allow-Origin: *\r\nCache-Control: no-store\r\n";
                ("200 OK", fingerprints.as_str())
            }
            Ok(httparse::Status::Complete(_)) if request.path.map(path_of) == Some("/load") => {
                load = format!("{{\"connections\":{},\"capacity\":{}}}\n", state.connections, state.capacity);
                ("200 OK", load.as_str())
            }
            Ok(httparse::Status::Complete(_)) => state.page(request.path.unwrap_or_default(), Instant::now()),
            Ok(_) if read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) => return true,
            _ => ("400 Bad Request", "that is no HTTP request of up to 8 KiB\n"),
        };
        let (length, body) = (text.len(), if request.method == Some("HEAD") { "" } else { text });
        let answer = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\n{sharing}\
             Connection: close\r\n\r\n{body}"
        );
        self.stream.write_all(answer.as_bytes()).ok();
        false
    }
}

impl State {
    fn page(&self, target: &str, now: Instant) -> (&'static str, &'static str) {
        const UNAVAILABLE: &str = "503 Service Unavailable";
        let is_stuck = self.last_frame.is_some_and(|last| now - last > self.stuck_after);
        match path_of(target) {
            "/live" | "/ready" if is_stuck => (UNAVAILABLE, "stuck\n"),
            "/ready" if self.is_draining => (UNAVAILABLE, "draining\n"),
            "/ready" if self.last_frame.is_none() => (UNAVAILABLE, "starting\n"),
            "/ready" if self.hitch.is_some() => (UNAVAILABLE, self.hitch.unwrap_or_default()),
            "/live" | "/ready" => ("200 OK", "ok\n"),
            _ => ("404 Not Found", "there are /live and /ready, /load, and /fingerprints for pages\n"),
        }
    }
}

fn path_of(target: &str) -> &str {
    target.split_once('?').map_or(target, |(path, _query)| path)
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_game_that_stops_receiving_is_stuck_and_one_that_is_still_loading_is_not() {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let loading = State { stuck_after: 10 * second, ..State::default() };
        let running = State { last_frame: Some(start), ..loading };
        let pages =
            |state: State, seconds| ["/live", "/ready"].map(|path| state.page(path, start + second * seconds).1);
        assert_eq!(pages(loading, 60), ["ok\n", "starting\n"]);
        assert_eq!(pages(running, 10), ["ok\n", "ok\n"]);
        assert_eq!(pages(running, 11), ["stuck\n", "stuck\n"]);
    }
}
