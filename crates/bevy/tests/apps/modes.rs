//! Alone, a listen server, a server that comes and goes, and real sockets.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use bevy::prelude::*;
use repgraph::ServerConfig;
use repgraph_bevy::prelude::*;

use crate::rig::*;

/// Gives the app a local player, which walks, chats, calls and is called.
fn play_locally(rig: &mut Rig) {
    let player = rig.world().spawn(LocalPlayer).id();
    let (entity, other) = (rig.spawn(1, (at(0.0), OwnedBy(player), Possessed)), rig.spawn(2, at(0.0)));
    rig.server.insert_resource(LocalInput(Stick(1.0)));
    rig.world().trigger(ToServer(Chat("hi".into())));
    [entity, other].into_iter().for_each(|entity| rig.world().trigger(ToServer(Use { entity, on: Some(other) })));
    rig.world().trigger(ToClients::all(Hurt(entity)));
    rig.world().trigger(ToClients::all(Bang(entity)));
    rig.settle();
    let mut heard = take_heard(&mut rig.server);
    heard.sort();
    assert_eq!(heard, ["bang 1", "chat re: hi", "hurt 1", "use 1 on Some(2)"]);
    assert!(get::<Transform>(&mut rig.server, 1).unwrap().translation.x > 9.0);
    assert_eq!([1, 2].map(|tag| get::<Owned>(&mut rig.server, tag).is_some()), [true, false]);
}

#[test]
fn one_plays_alone_with_the_same_code() {
    let mut rig = Rig::new(0);
    rig.world().remove_resource::<NetServer>();
    play_locally(&mut rig);
}

#[test]
fn a_listen_servers_player_is_seen_by_the_others() {
    let mut rig = Rig::new(1);
    play_locally(&mut rig);
    assert!(get::<Transform>(&mut rig.clients[0], 1).unwrap().translation.x > 9.0);
    assert_eq!(take_heard(&mut rig.clients[0]), ["bang 1"]);
}

#[test]
fn a_new_server_takes_over_the_world_that_is_there() {
    let mut rig = Rig::new(1);
    let root = rig.spawn(1, (at(900.0), Health(7), CullDistance(1000.0)));
    rig.spawn(2, ChildOf(root));
    rig.settle();
    let successor = NetServer::new(rig.server.world().resource(), ServerConfig::default()).unwrap();
    rig.server.insert_resource(successor);
    rig.knock("");
    let player = rig.world().query_filtered::<Entity, With<Connection>>().single(rig.server.world()).unwrap();
    rig.world().entity_mut(player).insert(at(0.0));
    assert_eq!(rig.seen()[1], [1, 2]);
    assert_eq!(get(&mut rig.clients[1], 1), Some(Health(7)));
    assert_eq!(take_heard(&mut rig.clients[0]), ["transport: the server stopped"]);
}

#[cfg(feature = "inspect")]
#[test]
fn the_inspector_shows_the_apps_world() {
    use std::io::{Read, Write};
    let mut config = repgraph_inspect::InspectorConfig::default();
    config.listen.set_port(0);
    let (mut rig, inspector) = (Rig::new(1), repgraph_inspect::Inspector::with_config(config).unwrap());
    let address = inspector.local_addr();
    rig.server.add_plugins(InspectorPlugin::new(inspector));
    rig.spawn(1, (Mouse, at(1.0)));
    let page = std::thread::spawn(move || {
        let (mut stream, mut answer) = (std::net::TcpStream::connect(address).unwrap(), Vec::new());
        write!(stream, "GET /api/report HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_end(&mut answer).unwrap();
        String::from_utf8_lossy(&answer).into_owned()
    });
    while !page.is_finished() {
        rig.frame();
    }
    let answer = page.join().unwrap();
    assert!(answer.contains("MouseEntity"), "{answer}");
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
    }
}

/// `cargo test` builds the example beside the tests.
#[test]
fn the_example_hosts_and_joins_over_quic_in_a_hundred_lines() {
    assert!(include_str!("../../examples/players.rs").lines().count() <= 100);
    let program = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join("players");
    let start = |words: &[&str]| {
        let mut child = Command::new(&program).args(words).stdout(Stdio::piped()).spawn().unwrap();
        (BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap).take(200), Running(child))
    };
    let (mut host, _host) = start(&[]);
    let command = host.next().unwrap().replace("NAME", "guest");
    let (mut guest, _guest) = start(&Vec::from_iter(command.split(' ').skip(4)));
    let has_walked = |name: &str, line: &str| line.starts_with(&format!("{name} is at")) && !line.contains("[0.0, 0.0");
    assert!(
        guest.any(|line| has_walked("host", &line))
            && guest.any(|line| has_walked("guest", &line) && line.ends_with("(you)"))
    );
    assert!(host.any(|line| has_walked("guest", &line)));
}

#[test]
fn one_who_has_long_played_alone_joins_a_host_that_has_long_run() {
    let (mut host, mut rig) = (app(TICK), Rig::new(0));
    rig.world().remove_resource::<NetServer>();
    play_locally(&mut rig);
    (0..1000).for_each(|_| (host.update(), rig.frame()).0);
    let mut server = NetServer::new(host.world().resource(), ServerConfig::default()).unwrap();
    let client = NetClient::in_memory(host.world().resource(), repgraph::ClientConfig::default(), &mut server);
    let mut guest = std::mem::replace(&mut rig.server, host);
    guest.insert_resource(client.unwrap());
    rig.server.insert_resource(server);
    rig.clients.push(guest);
    rig.spawn(5, ());
    assert_eq!(rig.seen(), [[1, 2, 5]]);
    let guest = &mut rig.clients[0];
    assert!(get::<Owned>(guest, 1).is_none() && get::<Controls<Stick>>(guest, 1).is_none());
}
