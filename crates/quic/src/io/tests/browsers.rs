//! What a real browser would not do, by a client that speaks HTTP/3 by hand. Chromium has tests of its own.

use quinn_proto::{Dir, StreamId};

use super::*;
use crate::io::web::request::tests::asking_from;
use crate::io::web::{self, Origins};

const ORIGIN: &str = "https://game.example";

struct Visit {
    server: End,
    browser: End,
    peer: PeerId,
    now: Instant,
}

impl Visit {
    /// TLS is done, and nothing is asked yet.
    fn new() -> Self {
        let (credentials, now) = (Credentials::new(Identity::generate().unwrap(), String::new()), Instant::now());
        let mut transport = settings::transport();
        settings::allow_http3_streams(&mut transport);
        let trust = Trust::fingerprint(credentials.browser_fingerprints()[0]);
        let (config, quic) = (settings::server_endpoint(0, credentials.clone()), settings::server(credentials, true));
        let origins = Arc::new(Origins::new(&[ORIGIN.into()]).unwrap());
        let server = End::new(|outbox| Endpoint::new(config, Some(quic), outbox).with_origins(&origins));
        let mut browser = End::new(|outbox| Endpoint::new(settings::client_endpoint(), None, outbox));
        let client = settings::client_of(web::PROTOCOL, &trust, transport);
        let peer = browser.endpoint.connect(client, (server.address, "localhost"), now, now + PATIENCE).unwrap();
        let mut visit = Self { server, browser, peer, now };
        until_the_server_has([&mut visit.browser, &mut visit.server], now, |it| matches!(it, Event::Connected { .. }));
        visit
    }

    fn write(&mut self, direction: Dir, bytes: &[u8]) -> StreamId {
        let connection = self.browser.endpoint.connection_mut(self.peer, self.now);
        let stream = connection.streams().open(direction).unwrap();
        assert_eq!(connection.send_stream(stream).write(bytes), Ok(bytes.len()));
        stream
    }

    /// The server's first event since the last call, as text.
    fn next_event(&mut self) -> String {
        until_the_server_has([&mut self.server, &mut self.browser], self.now, |_| true);
        format!("{:?}", self.server.events.remove(0).1)
    }
}

#[test]
fn a_browser_that_asks_for_nothing_is_still_in_its_handshake_and_times_out() {
    let mut visit = Visit::new();
    visit.browser.step(visit.now);
    visit.server.step(visit.now);
    visit.now += PATIENCE;
    assert_eq!(visit.next_event(), "Closed(TimedOut)");
}

#[test]
fn only_its_own_sessions_datagrams_count_and_the_streams_end_is_its_end() {
    let mut visit = Visit::new();
    let stream = visit.write(Dir::Bi, &asking_from(ORIGIN));
    assert!(visit.next_event().starts_with("Connected"));
    for datagram in [&b""[..], b"\x01another's", b"\0ours"] {
        visit.browser.endpoint.send(visit.peer, datagram, visit.now);
    }
    assert_eq!(visit.next_event(), r#"Datagram(b"ours")"#);
    visit.browser.endpoint.connection_mut(visit.peer, visit.now).send_stream(stream).finish().unwrap();
    assert!(visit.next_event().contains("the browser closed the session"));
}

#[test]
fn a_foreign_origin_and_too_many_bytes_never_reach_the_game() {
    for (direction, bytes, ending) in [
        (Dir::Bi, asking_from("https://other.example"), "Closed(LocallyClosed)"),
        (Dir::Bi, vec![0x21; 5000], "over 4,096 bytes"),
        (Dir::Uni, vec![0; web::MAX_STREAM_BYTES], "16 KiB on its streams"),
    ] {
        let mut visit = Visit::new();
        visit.write(direction, &bytes);
        let event = visit.next_event();
        assert!(event.contains(ending), "{event}");
    }
}
