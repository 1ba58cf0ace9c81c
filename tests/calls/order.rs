//! Calls against each other, and against spawns, states and removals.

use std::collections::BTreeMap;

use repgraph::{ActorId, ClientEvent, Dormancy, Payload, ServerEvent};

use crate::common::{on_each_link, on_each_link_with};
use crate::*;

/// The number in a reliable call.
fn number(payload: &Payload) -> Option<u32> {
    let chat = payload.get().map(|Chat(text)| text.parse().unwrap());
    let on_actor = payload.get().map(|Fire(n)| n).or(payload.get().map(|Hint(n)| n));
    chat.or(on_actor).or(payload.get().map(|Explode(n)| n)).or(payload.get().map(|Reveal(n)| n))
}

/// Takes a client's spawns, calls and removals, as words.
fn story(rig: &mut Rig, peer: usize) -> Vec<&'static str> {
    let word = |event| match event {
        ClientEvent::Spawned(_) => Some("spawn"),
        ClientEvent::Call(_, payload) => Some(payload.name()),
        ClientEvent::Removed(..) => Some("removal"),
        _ => None,
    };
    rig.take_events(peer).into_iter().filter_map(word).collect()
}

#[test]
fn reliable_calls_of_every_kind_run_once_in_the_order_made_across_actors() {
    on_each_link(&schema(), |rig| {
        let (mut random, (player, pawn)) = (fastrand::Rng::with_seed(rig.seed), join_with_pawn(rig));
        let controller = rig.server.spawn(Controller).unwrap();
        rig.server.set_owner(controller, rig.connection(player)).unwrap();
        rig.settle();
        for n in 0..1000 {
            let actor = if random.bool() { pawn } else { controller };
            let (id, connection) = (rig.id(actor), rig.connection(player));
            match random.u8(..3) {
                0 => rig.server.call(actor, Hint(n)).unwrap(),
                1 => rig.server.call(actor, Explode(n)).unwrap(),
                _ => rig.server.send(connection, Chat(n.to_string())).unwrap(),
            }
            let client = &mut rig.peers[player].client;
            if random.bool() { client.call(id, Fire(n)) } else { client.send(Chat(n.to_string())) }.unwrap();
            rig.run(usize::from(random.u8(..5) == 0));
        }
        rig.settle();
        let down = rig.peers[player].events.iter().filter_map(|event| match event {
            ClientEvent::Call(_, payload) | ClientEvent::Message { payload, .. } => number(payload),
            _ => None,
        });
        let up = rig.events.iter().filter_map(|event| match event {
            ServerEvent::Call { payload, .. } | ServerEvent::Message { payload, .. } => number(payload),
            _ => None,
        });
        assert!(down.eq(0..1000) && up.eq(0..1000));
    });
}

#[test]
fn an_actor_that_lives_for_less_than_a_tick_is_spawned_runs_its_calls_and_is_removed() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let rocket = rig.server.spawn(Pawn::default()).unwrap();
        rig.server.set_owner(rocket, rig.connection(player)).unwrap();
        rig.server.call(rocket, Hint(1)).unwrap();
        rig.server.call(rocket, Explode(1)).unwrap();
        rig.server.despawn(rocket).unwrap();
        rig.settle();
        assert_eq!(story(rig, player), ["spawn", "Hint", "Explode", "removal"]);
    });
}

#[test]
fn a_removal_waits_for_a_long_call_that_was_made_before_it() {
    type End = fn(&mut repgraph::Server, Actor) -> repgraph::Result<()>;
    let ends: [End; 3] =
        [repgraph::Server::despawn, repgraph::Server::tear_off, |server, it| server.set_hidden(it, true)];
    for (end, ticks_between) in ends.into_iter().flat_map(|end| [(end, 0), (end, 1)]) {
        on_each_link(&schema(), |rig| {
            let (player, pawn) = (rig.join(), rig.server.spawn(Pawn::default()).unwrap());
            rig.settle();
            rig.server.call(pawn, Paint(noise(20_000))).unwrap();
            rig.run(ticks_between);
            end(&mut rig.server, pawn).unwrap();
            rig.settle();
            assert_eq!(story(rig, player), ["spawn", "Paint", "removal"]);
        });
    }
}

#[test]
fn a_call_waits_for_a_spawn_that_is_larger_than_a_datagram() {
    for ticks_between in [0, 2] {
        on_each_link(&schema(), |rig| {
            let (player, pawn) =
                (rig.join(), rig.server.spawn(Pawn { cargo: noise(30_000), ..Pawn::default() }).unwrap());
            rig.run(ticks_between);
            rig.server.call(pawn, Explode(1)).unwrap();
            rig.settle();
            assert_eq!(story(rig, player), ["spawn", "Explode"]);
        });
    }
}

#[test]
fn calls_on_an_id_that_is_used_again_run_on_the_actor_they_were_made_on() {
    reuse_an_id(|_| ());
    reuse_an_id(|class| class.final_state = true);
}

fn reuse_an_id(tune: impl FnOnce(&mut repgraph::ClassSettings)) {
    on_each_link(
        &Schema::builder().class_with::<Pawn>(tune).call::<Spark>().call::<Explode>().build().unwrap(),
        |rig| {
            let (mut random, player) = (fastrand::Rng::with_seed(rig.seed), rig.join());
            for life in 0..60 {
                let pawn = rig.server.spawn_with_id(ActorId(7), Pawn { score: life, ..Pawn::default() }).unwrap();
                rig.run(random.usize(..3).pow(3));
                rig.server.call(pawn, Spark(life)).unwrap();
                rig.server.call(pawn, Explode(life)).unwrap();
                rig.run(random.usize(..2));
                rig.server.despawn(pawn).unwrap();
            }
            rig.settle();
            assert_eq!(on_client::<Explode>(rig, player), (0..60).map(Explode).collect::<Vec<_>>());
            let mut called = Vec::new();
            for event in rig.take_events(player) {
                match event {
                    ClientEvent::Call(_, payload) => {
                        called.extend(number(&payload).or(payload.get().map(|Spark(n)| n)))
                    }
                    ClientEvent::Removed(_, _, remains) => {
                        let life = remains.replica().get(Pawn::SCORE).unwrap();
                        assert!(called.iter().all(|&made_in| made_in == life), "{called:?} ran on {life}");
                        called.clear();
                    }
                    _ => {}
                }
            }
        },
    );
}

#[test]
fn a_call_that_asks_for_it_finds_a_state_at_least_as_new_as_itself() {
    // One update a second, so the state would otherwise be well behind.
    let slow = Schema::builder().class_with::<Pawn>(|class| class.frequency = Some(1.0));
    on_each_link(&slow.call::<Reveal>().call::<Glimpse>().build().unwrap(), |rig| {
        let (player, chest) = (rig.join(), rig.server.spawn(Pawn::default()).unwrap());
        rig.settle();
        for score in 1..=60 {
            rig.server.set(chest, Pawn::SCORE, score).unwrap();
            if score % 20 == 0 {
                rig.server.set(chest, Pawn::CARGO, noise(5000 + score as usize)).unwrap();
            }
            rig.run(score as usize % 3);
            if score % 2 == 0 { rig.server.call(chest, Reveal(score)) } else { rig.server.call(chest, Glimpse(score)) }
                .unwrap();
            rig.run(4);
        }
        rig.settle();
        assert!(on_client::<Reveal>(rig, player).len() == 30 && on_client::<Glimpse>(rig, player).len() > 10);
        let mut shown = 0;
        for event in rig.take_events(player) {
            match event {
                ClientEvent::Changed(_, change) => shown = change.value(Pawn::SCORE).unwrap_or(shown),
                ClientEvent::Call(_, payload) => {
                    assert!(shown >= number(&payload).or(payload.get().map(|Glimpse(n)| n)).unwrap());
                }
                _ => {}
            }
        }
    });
}

#[test]
fn a_call_that_asks_for_its_state_does_not_run_where_that_may_no_longer_be_sent() {
    on_each_link(&schema(), |rig| {
        let (player, chest) = (rig.join(), rig.server.spawn(Pawn::default()).unwrap());
        rig.settle();
        rig.take_events(player);
        rig.server.set(chest, Pawn::SCORE, 1).unwrap();
        rig.server.call(chest, Reveal(1)).unwrap();
        rig.server.call(chest, Glimpse(1)).unwrap();
        rig.server.call(chest, Explode(1)).unwrap();
        rig.server.set_hidden(chest, true).unwrap();
        rig.settle();
        assert_eq!(story(rig, player), ["Explode", "removal"]);
    });
}

#[test]
fn every_reliable_call_runs_while_its_actor_is_held_though_actors_come_and_go() {
    for (budget, dormancy) in [(64_000, Dormancy::Awake), (2_500, Dormancy::Awake), (64_000, Dormancy::All)] {
        let classes = Schema::builder().class_with::<Pawn>(|class| class.dormancy = dormancy);
        on_each_link_with(
            &classes.call::<Explode>().call::<Reveal>().build().unwrap(),
            |config| config.budget = Some(budget),
            |rig| {
                let (mut random, player) = (fastrand::Rng::with_seed(rig.seed), rig.join());
                let mut pawns = [(); 6].map(|()| (rig.server.spawn(Pawn::default()).unwrap(), true));
                let mut made = Vec::new();
                for n in 0..900 {
                    let (pawn, is_near) = &mut pawns[random.usize(..6)];
                    match random.u8(..12) {
                        0 => {
                            rig.server.despawn(*pawn).unwrap();
                            (*pawn, *is_near) = (rig.server.spawn(Pawn::default()).unwrap(), true);
                        }
                        1..3 => {
                            *is_near = !*is_near;
                            rig.tick();
                            rig.server.set_position(*pawn, if *is_near { Vec3::X } else { FAR }).unwrap();
                            rig.tick();
                        }
                        3 => rig.server.set(*pawn, Pawn::CARGO, noise(random.usize(..12).pow(3))).unwrap(),
                        4..6 => rig.server.set(*pawn, Pawn::SCORE, n).unwrap(),
                        6..10 => {
                            let server = &mut rig.server;
                            if random.bool() { server.call(*pawn, Explode(n)) } else { server.call(*pawn, Reveal(n)) }
                                .unwrap();
                            made.extend(is_near.then(|| (rig.id(*pawn), n)));
                        }
                        _ => rig.tick(),
                    }
                }
                rig.settle();
                let (mut held, mut run) = (BTreeMap::new(), Vec::new());
                for event in rig.take_events(player) {
                    match event {
                        ClientEvent::Spawned(notice) => assert_eq!(held.insert(notice.id, ()), None),
                        ClientEvent::Removed(notice, ..) => held.remove(&notice.id).unwrap(),
                        ClientEvent::Call(notice, payload) => {
                            assert!(held.contains_key(&notice.id));
                            run.push((notice.id, number(&payload).unwrap()));
                        }
                        _ => {}
                    }
                }
                assert_eq!(made.iter().find(|call| !run.contains(call)), None, "the first that was lost");
                assert!(run == made);
                for (pawn, is_near) in pawns {
                    let shown = rig.client(player).actor(rig.id(pawn)).and_then(|actor| actor.read::<Pawn>());
                    assert!(shown == rig.server.world().read(pawn).ok().filter(|_| is_near));
                }
            },
        );
    }
}

#[test]
fn a_clients_call_that_crosses_a_destroy_or_a_new_owner_is_dropped_with_no_penalty() {
    for destroys in [true, false] {
        on_each_link(&schema(), |rig| {
            let heir = rig.join();
            let (player, pawn) = join_with_pawn(rig);
            let id = rig.id(pawn);
            rig.peers[player].client.call(id, Fire(1)).unwrap();
            rig.peers[player].client.send(Chat("after".into())).unwrap();
            if destroys { rig.server.despawn(pawn) } else { rig.server.possess(rig.connection(heir), pawn) }.unwrap();
            rig.settle();
            assert_eq!((on_server::<Fire>(rig, player).len(), on_server::<Chat>(rig, player).len()), (0, 1));
            assert!(rig.client(player).is_connected());
        });
    }
}

#[test]
fn a_call_is_dropped_if_the_game_destroys_its_actor_while_handling_the_one_before() {
    on_each_link(&schema(), |rig| {
        let (player, pawn) = join_with_pawn(rig);
        let (id, connection, now) = (rig.id(pawn), rig.connection(player), rig.time());
        let client = &mut rig.peers[player].client;
        (1..=2).for_each(|n| client.call(id, Fire(n)).unwrap());
        while let Some(datagram) = client.poll_datagram(now) {
            rig.server.handle_datagram(connection, datagram, now).unwrap();
        }
        assert!(matches!(rig.server.poll_event(), Some(ServerEvent::Call { .. })));
        rig.server.despawn(pawn).unwrap();
        assert!(rig.server.poll_event().is_none());
    });
}

#[test]
fn a_clients_call_that_crosses_a_destroy_does_not_run_on_a_new_actor_with_the_same_id() {
    on_each_link(&schema(), |rig| {
        let (player, pawn) = join_with_pawn(rig);
        let id = rig.id(pawn);
        rig.peers[player].client.call(id, Fire(1)).unwrap();
        rig.server.despawn(pawn).unwrap();
        let reborn = rig.server.spawn_with_id(id, Pawn::default()).unwrap();
        rig.server.possess(rig.connection(player), reborn).unwrap();
        rig.settle();
        rig.peers[player].client.call(id, Fire(2)).unwrap();
        rig.settle();
        assert_eq!(on_server::<Fire>(rig, player), [Fire(2)]);
    });
}
