//! A manifest with any changes. One that is accepted must be written back as itself, and if no change is breaking, a
//! world of the honest schema must convert to it and be served.
#![no_main]

use repgraph::internals::validate;
use repgraph::{Client, ClientConfig, Schema, Server, ServerConfig, Time};
use repgraph_fuzz::script::Script;
use repgraph_fuzz::stored::honest;

/// Lines are swapped, copied and dropped too, since most single bytes only break the JSON.
fn change(script: &mut Script) -> String {
    let mut lines: Vec<_> =
        honest().manifest.lines().filter(|line| !line.contains("checksum")).map(Vec::from).collect();
    while !script.is_over() {
        let [a, b] = [0; 2].map(|_| script.word() % lines.len());
        match script.byte() % 4 {
            0 => lines.swap(a, b),
            1 => lines[a] = lines[b].clone(),
            2 => lines[a].clear(),
            _ => script.mutate(&mut lines[a]),
        }
    }
    String::from_utf8_lossy(&lines.concat()).into_owned()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(schema) = Schema::from_manifest(&change(&mut Script(bytes))) else { return };
    let again = Schema::from_manifest(&schema.manifest()).unwrap();
    assert!(again.hash() == schema.hash() && again.changes_since(&schema).is_empty());

    let source = honest().server.lock().unwrap();
    let (own, snapshot) = (source.world().schema(), source.snapshot());
    let mut later = Server::new(schema.clone(), ServerConfig::default()).unwrap();
    if later.restore(&snapshot).is_ok() {
        later.tick(Time::ZERO);
        validate(&later);
    }

    let mut config = ServerConfig::default();
    config.earlier.push(schema.clone().into());
    config.budget = None;
    let Ok(mut server) = Server::new(own.clone(), config) else { return };
    server.restore(&snapshot).unwrap();
    let (connection, actors) = (server.connect(Time::ZERO).unwrap(), Vec::from_iter(server.world().actors()));
    actors.into_iter().for_each(|actor| server.set_listed(connection, actor, true).unwrap());
    let mut client = Client::new(schema, ClientConfig::default()).unwrap();
    for _ in 0..6 {
        while let Some(datagram) = client.poll_datagram(Time::ZERO) {
            server.handle_datagram(connection, datagram, Time::ZERO).unwrap();
        }
        server.accept(connection).ok();
        server.tick(Time::ZERO);
        while let Some(datagram) = server.poll_datagram() {
            client.handle_datagram(datagram.bytes, Time::ZERO).unwrap();
        }
    }
    assert!(client.is_connected(), "{:?}", client.state());
});
