//! Both sides of a handshake take tampered and raw datagrams while time jumps. An honest client must still get in.
#![no_main]

use std::time::Duration;

use repgraph::internals::reseal;
use repgraph_fuzz::script::Script;
use repgraph_fuzz::session::{Session, new_client};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let script = &mut Script(bytes);
    let mut session = Session::new(script);
    for nonce in 3..60 {
        if script.is_over() {
            break;
        }
        let choice = script.byte();
        let (to_server, connection) = (choice >= 128, session.suspect.connection);
        match choice % 16 {
            0..4 => session.frame(),
            4 => session.tick(),
            5..8 => session.tamper(to_server, script),
            8 => session.disturb(to_server, script),
            9 => session.forge(to_server, script),
            10 => {
                let mut datagram = script.bytes(80).to_vec();
                reseal(&session.suspect.client, to_server, &mut datagram);
                session.in_flight[usize::from(to_server)].push(datagram);
            }
            // Each side hears its own words.
            11 => session.in_flight.swap(0, 1),
            12 => session.now += Duration::from_millis(script.pick(&[100, 2000, 9000, 61_000])),
            13 => session.suspect.client = new_client(session.server.config(), nonce),
            14 => session.suspect.client.disconnect("é".repeat(script.byte().into())),
            _ => drop(session.server.refuse(connection, "€".repeat(script.byte().into()))),
        }
    }
    session.frame();
    session.add_honest_client();
    session.check_honest_client();
});
