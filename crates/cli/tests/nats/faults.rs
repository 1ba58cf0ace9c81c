//! What becomes of the players when a gateway, NATS or the authority fails.

use std::sync::Arc;

use repgraph::gateway::{Address, Bus, BusState};
use repgraph::{Server, ServerConfig};
use repgraph_nats::NatsBus;
use serde_json::Value;

use crate::programs::{Gateway, Nats, repeat_until, repgraph};
use crate::world::{Pawn, World, schema};

#[test]
fn load_holds_bots_on_two_gateways_and_finds_them_exact() {
    let nats = Nats::start("");
    let arguments = "load small --game --connections 12 --hz 10 --seconds 1 --gateways 2 --json --nats";
    let output = repgraph(&arguments.split(' ').collect::<Vec<_>>()).arg(nats.url()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(report["replica_exact"] == 12 && report["calls_per_s"].as_u64() > Some(0), "{report}");
    for gateway in [&report["gateways"][0], &report["gateways"][1]] {
        assert!(gateway["connections"] == 6 && gateway["cpu_percent"].is_number(), "{report}");
        assert!((1..25_000).contains(&gateway["actors"].as_u64().unwrap()), "{report}");
    }
}

#[test]
fn the_players_of_a_killed_gateway_drop_alone_and_take_their_pawns_back_through_another() {
    let nats = Nats::start("");
    let (mut world, [east, west]) = (World::new(nats.bus()), ["east", "west"].map(|name| Gateway::start(&nats, name)));
    let (_, other) = (world.join(&east, 1), world.join(&west, 2));
    east.process.signal("KILL");
    world.run_until("the game hears of it", |world| !world.left.is_empty());
    assert!(matches!(&world.left[..], [(1, reason)] if reason.contains("\"east\" was dropped")), "{:?}", world.left);
    let again = world.join(&west, 1);
    world.assert_exact(&[other, again]);
    assert_eq!(world.pawns.len(), 2);
}

#[test]
fn players_stay_while_nats_is_paused_and_while_it_restarts() {
    let mut nats = Nats::start("");
    let (mut world, gateway) = (World::new(nats.bus()), Gateway::start(&nats, "east"));
    let players = [1, 2].map(|account| world.join(&gateway, account));
    nats.process.iter().for_each(|process| process.signal("STOP"));
    world.run_for(3);
    assert_eq!(gateway.page("/ready"), "stalled");
    nats.process.iter().for_each(|process| process.signal("CONT"));
    world.assert_exact(&players);

    nats.process = None;
    world.run_for(3);
    nats.resume();
    world.run_for(1);
    world.assert_exact(&players);
    assert_eq!((gateway.page("/ready"), world.left.len()), ("ok".into(), 0));
}

/// Drops a fifth of the messages, both ways.
struct Leaky(NatsBus, fastrand::Rng);

impl Bus for Leaky {
    fn claim(&mut self) -> repgraph::Result<u64> {
        self.0.claim()
    }

    fn epoch(&self) -> u64 {
        self.0.epoch()
    }

    fn listen(&mut self, address: Address) {
        self.0.listen(address);
    }

    fn send(&mut self, to: Address, message: &Arc<[u8]>) {
        if self.1.u8(..5) != 0 {
            self.0.send(to, message);
        }
    }

    fn poll(&mut self) -> Option<Arc<[u8]>> {
        std::iter::from_fn(|| self.0.poll()).find(|_| self.1.u8(..5) != 0)
    }

    fn max_message(&self) -> usize {
        self.0.max_message()
    }
}

#[test]
fn dropped_messages_lose_nothing_and_what_is_too_large_is_split() {
    let nats = Nats::start("max_payload: 16384");
    let mut server = Server::new(schema(), ServerConfig::default()).unwrap();
    let load = |seed| std::iter::repeat_with(fastrand_bytes(seed)).take(100_000).collect::<Vec<_>>();
    let pawn = server.spawn(Pawn { load: load(1), ..Pawn::default() }).unwrap();
    let (mut world, gateway) =
        (World::around(server, Leaky(nats.bus(), fastrand::Rng::with_seed(1))), Gateway::start(&nats, "east"));
    let player = world.join(&gateway, 0);
    world.server.set(pawn, Pawn::LOAD, load(2)).unwrap();
    world.run_for(3);
    world.assert_exact(&[player]);
}

fn fastrand_bytes(seed: u64) -> impl FnMut() -> u8 {
    let mut random = fastrand::Rng::with_seed(seed);
    move || random.u8(..)
}

#[test]
fn a_frozen_gateway_holds_up_nobody_else_and_catches_up() {
    let nats = Nats::start("");
    let (mut world, [east, west]) = (World::new(nats.bus()), ["east", "west"].map(|name| Gateway::start(&nats, name)));
    let players = [world.join(&east, 1), world.join(&west, 2)];
    east.process.signal("STOP");
    // More than NATS would hold for it. No client is sent the actor, but both gateways are.
    let ballast = world.server.spawn(Pawn::default()).unwrap();
    world.server.set_level(ballast, Some(repgraph::LevelId(1))).unwrap();
    for step in 0..80 {
        world.server.set(ballast, Pawn::LOAD, vec![step | 0x80; 800_000]).unwrap();
        world.step();
    }
    world.server.despawn(ballast).unwrap();
    world.assert_exact(&players[1..]);
    east.process.signal("CONT");
    world.assert_exact(&players);
}

#[test]
fn a_restarted_authority_takes_the_gateways_over_and_the_old_one_is_ignored() {
    let nats = Nats::start("");
    let (mut old, gateway) = (World::new(nats.bus()), Gateway::start(&nats, "east"));
    let player = old.join(&gateway, 1);
    let save = old.server.snapshot();
    old.join(&gateway, 2);

    let mut server = Server::new(schema(), ServerConfig::default()).unwrap();
    server.restore(&save).unwrap();
    let mut new = World::around(server, nats.bus());
    repeat_until("the old world's players are told", || {
        new.step();
        old.players.iter_mut().for_each(|player| player.step(true));
        old.ending(player).is_some()
    });
    assert_eq!(old.ending(player).unwrap(), "transport: the world has a new authority");
    let again = new.join(&gateway, 1);
    repeat_until("the old authority knows", || {
        old.step();
        new.step();
        old.server.bus_state() == Some(&BusState::Superseded)
    });
    drop(old);
    new.run_for(1);
    new.assert_exact(&[again]);
    assert_eq!(new.pawns.len(), 1);
}

#[test]
fn a_gateway_says_when_it_is_ready_how_loaded_it_is_and_when_it_has_drained() {
    let nats = Nats::start("");
    let mut gateway = Gateway::start(&nats, "east");
    repeat_until("it has begun to look", || gateway.page("/ready") == "joining");
    let mut world = World::new(nats.bus());
    let player = world.join(&gateway, 1);
    assert_eq!(gateway.page("/load"), r#"{"connections":1,"capacity":50}"#);
    gateway.process.signal("TERM");
    world.run_until("it drains", |_| gateway.page("/ready") == "draining");
    world.assert_exact(&[player]);
    world.players[player].client.disconnect("done");
    world.run_until("it has stopped", |_| gateway.process.exit_code() == Some(Some(0)));
    world.run_until("its seat is free", |world| world.server.gateways().count() == 0);
    assert_eq!(world.left, [(1, "closed by the client: done".into())]);
}
