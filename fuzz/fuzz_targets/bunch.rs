//! The bunch decoder takes raw bytes behind a right header, on a client that holds an actor of each class.
#![no_main]

use std::sync::LazyLock;

use repgraph::internals::Forgery;
use repgraph::{Client, ServerConfig, Time};
use repgraph_fuzz::inspect::{check_replica, poll_events};
use repgraph_fuzz::script::Script;
use repgraph_fuzz::session::{Session, new_client};
use repgraph_fuzz::types::MAPS;

/// What a server sent a client that joined, tick by tick. Replaying it is much quicker than running a server.
static RECORDING: LazyLock<Vec<Vec<Vec<u8>>>> = LazyLock::new(|| {
    let mut session = Session::new(&mut Script(&[]));
    let mut record = |tick| {
        if tick == 4 {
            let players = session.players();
            repgraph_fuzz::game::populate(&mut session.server, &players);
        }
        session.frame();
        session.in_flight[0].clone()
    };
    (0..6).map(&mut record).collect()
});

fn joined_client() -> Client {
    let mut config = ServerConfig::default();
    config.map = Some(MAPS[0].clone());
    let mut client = new_client(&config, 1);
    for datagrams in &*RECORDING {
        while client.poll_datagram(Time::ZERO).is_some() {}
        datagrams.iter().for_each(|datagram| client.handle_datagram(datagram, Time::ZERO).unwrap());
    }
    while client.poll_event().is_some() {}
    assert_eq!(client.len(), 5);
    client
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (script, mut client) = (&mut Script(bytes), joined_client());
    while !script.is_over() && client.is_connected() {
        let choice = script.byte();
        let (forgery, body) = (Forgery::to_client(&client, (choice % 4).into()), script.bytes(255));
        let forgery = if choice & 4 == 0 { forgery.raw(body) } else { forgery.unreliable(body) };
        client.handle_datagram(&forgery.seal(), Time::ZERO).ok();
        if choice & 8 == 0 {
            poll_events(&mut client);
        }
    }
    poll_events(&mut client);
    check_replica(&client);
});
