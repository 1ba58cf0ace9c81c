//! Two endpoints on loopback whose clock stands still, so that whatever is put off never happens.

mod browsers;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::credentials::Credentials;
use super::endpoint::Endpoint;
use super::events::{Event, PeerId};
use super::outbox::Outbox;
use super::settings;
use super::socket::{Reader, Socket};
use crate::{Identity, Trust};

const PATIENCE: Duration = Duration::from_secs(20);

struct End {
    endpoint: Endpoint,
    reader: Reader,
    address: SocketAddr,
    events: Vec<(PeerId, Event)>,
}

fn new_socket() -> Arc<Socket> {
    Socket::bind("127.0.0.1:0".parse().unwrap(), 1 << 20).unwrap()
}

impl End {
    fn new(endpoint: impl FnOnce(Outbox) -> Endpoint) -> Self {
        let socket = new_socket();
        let endpoint = endpoint(Outbox::new(socket.clone(), Duration::ZERO));
        Self { endpoint, address: socket.address, reader: Reader::new(socket), events: Vec::new() }
    }

    fn change_port(&mut self) {
        let socket = new_socket();
        self.endpoint.outbox = Outbox::new(socket.clone(), Duration::ZERO);
        (self.address, self.reader) = (socket.address, Reader::new(socket));
    }

    fn step(&mut self, now: Instant) {
        self.reader.read(|packet| {
            if let Some(incoming) = self.endpoint.receive(packet, now) {
                self.endpoint.accept(incoming, now, now + PATIENCE);
            }
        });
        self.endpoint.flush(now);
        self.events.extend(std::iter::from_fn(|| self.endpoint.poll_event()));
    }
}

#[track_caller]
fn until_the_server_has(ends: [&mut End; 2], now: Instant, is_awaited: impl Fn(&Event) -> bool) {
    let ([server, client], began) = (ends, Instant::now());
    while !server.events.iter().any(|(_, event)| is_awaited(event)) {
        assert!(began.elapsed() < PATIENCE, "the server has only {:?}", server.events);
        client.step(now);
        server.step(now);
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_new_port_is_proven_without_waiting_for_any_timer() {
    let (identity, now) = (Identity::generate().unwrap(), Instant::now());
    let trust = settings::client(&Trust::fingerprint(identity.fingerprint()));
    let credentials = Credentials::new(identity, String::new());
    let (config, quic) = (settings::server_endpoint(0, credentials.clone()), settings::server(credentials, false));
    let mut server = End::new(|outbox| Endpoint::new(config, Some(quic), outbox));
    let mut client = End::new(|outbox| Endpoint::new(settings::client_endpoint(), None, outbox));
    let peer = client.endpoint.connect(trust, (server.address, "localhost"), now, now + PATIENCE).unwrap();
    until_the_server_has([&mut server, &mut client], now, |event| matches!(event, Event::Connected { .. }));
    for _ in 0..3 {
        client.change_port();
        client.endpoint.send(peer, b"an ack", now);
        let address = client.address;
        until_the_server_has(
            [&mut server, &mut client],
            now,
            |event| matches!(event, Event::Moved(to) if *to == address),
        );
    }
}
