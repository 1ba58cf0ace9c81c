//! Begin-play notices, level reports, and resetting the world.

use repgraph::{Actor, ActorId, GroupId, LevelId, RemoveReason};

use crate::common::{on_each_link, on_each_link_with};
use crate::*;

const CAVE: LevelId = LevelId(3);

/// Settles, and takes a client's events as words.
fn story(rig: &mut Rig, peer: usize) -> Vec<&'static str> {
    rig.settle();
    let word = |event| match event {
        ClientEvent::Connected => "connected",
        ClientEvent::Spawned(_) => "spawn",
        ClientEvent::BeginPlay(_) => "begin play",
        ClientEvent::MatchStarted => "match",
        ClientEvent::Call(..) => "call",
        ClientEvent::Message { .. } => "message",
        ClientEvent::Removed(_, RemoveReason::Destroyed, _) => "destroyed",
        ClientEvent::Removed(_, RemoveReason::LevelUnloaded, _) => "unloaded",
        ClientEvent::WorldReset { new_map: None, .. } => "reset",
        other => panic!("{other:?}"),
    };
    rig.take_events(peer).into_iter().map(word).collect()
}

fn spawn_possessed(rig: &mut Rig, peer: usize, id: ActorId, score: u32) -> Actor {
    let pawn = rig.server.spawn_with_id(id, Pawn { score, ..Pawn::default() }).unwrap();
    rig.server.possess(rig.connection(peer), pawn).unwrap();
    pawn
}

#[test]
fn begin_play_follows_each_spawn_once_the_match_has_started_for_late_joiners_too() {
    on_each_link(&schema(), |rig| {
        let early = rig.join();
        let first = rig.server.spawn(Pawn::default()).unwrap();
        assert_eq!(story(rig, early), ["connected", "spawn"]);
        rig.server.begin_play();
        rig.server.begin_play();
        assert_eq!(story(rig, early), ["match", "begin play"]);
        rig.server.despawn(first).unwrap();
        rig.settle();
        rig.server.spawn(Pawn::default()).unwrap();
        assert_eq!(story(rig, early), ["destroyed", "spawn", "begin play"]);

        let late = rig.join();
        let told = story(rig, late);
        assert!(matches!(
            told[..],
            ["connected", "spawn", "match", "begin play"] | ["connected", "match", "spawn", "begin play"]
        ));
        assert!(rig.client(late).is_playing());
    });
}

#[test]
fn a_client_gets_the_actors_of_the_levels_that_it_reports() {
    on_each_link(&schema(), |rig| {
        let troll = rig.server.spawn(Pawn::default()).unwrap();
        rig.server.set_level(troll, Some(CAVE)).unwrap();
        let (other, player) = (rig.join(), connect_with(rig, |_| ()));
        rig.peers[player].client.set_level_loaded(CAVE, true).unwrap();
        assert_eq!((story(rig, player), story(rig, other)), (vec!["connected", "spawn"], vec!["connected"]));
        rig.peers[player].client.set_level_loaded(CAVE, false).unwrap();
        assert_eq!(story(rig, player), ["unloaded"]);
        let reports = rig.events.iter().filter_map(|event| match *event {
            ServerEvent::Level { connection, level, loaded, .. } => Some((connection, level, loaded)),
            _ => None,
        });
        assert!(reports.eq([true, false].map(|loaded| (rig.connection(player), CAVE, loaded))));
    });
}

#[test]
fn a_client_that_reports_too_many_levels_is_ended_and_told_the_setting() {
    on_each_link_with(
        &schema(),
        |config| config.max_levels = 4,
        |rig| {
            let player = rig.join();
            (0..5).for_each(|level| rig.peers[player].client.set_level_loaded(LevelId(level), true).unwrap());
            assert_eq!(run_to_the_end(rig, player), DisconnectReason::Limit("max_levels is limited to 4".into()));
        },
    );
}

#[test]
fn a_reset_runs_the_last_calls_ends_every_actor_and_keeps_the_connection() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let old = spawn_possessed(rig, player, ActorId(7), 1);
        rig.server.begin_play();
        story(rig, player);

        rig.server.call(old, Explode(1)).unwrap();
        rig.server.reset_world(None).unwrap();
        rig.server.send(rig.connection(player), Note(vec![])).unwrap();
        let new = spawn_possessed(rig, player, ActorId(7), 2);
        assert_eq!(story(rig, player), ["call", "destroyed", "reset", "message", "spawn"]);
        assert!(!rig.server.contains(old) && !rig.client(player).is_playing());
        assert_eq!(rig.client(player).get(rig.id(new), Pawn::SCORE), Some(2));
        rig.server.begin_play();
        assert_eq!(story(rig, player), ["match", "begin play"]);
    });
}

#[test]
fn a_reset_clears_subscriptions_and_keeps_levels() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        rig.server.subscribe(rig.connection(player), GroupId(1)).unwrap();
        rig.peers[player].client.set_level_loaded(CAVE, true).unwrap();
        rig.settle();
        rig.server.reset_world(None).unwrap();
        let [teammate, troll] = [(); 2].map(|()| rig.server.spawn(Pawn::default()).unwrap());
        rig.server.set_hidden(teammate, true).unwrap();
        rig.server.add_to_group(teammate, GroupId(1)).unwrap();
        rig.server.set_level(troll, Some(CAVE)).unwrap();
        rig.settle();
        assert_eq!([teammate, troll].map(|actor| rig.holds(player, actor)), [false, true]);
    });
}

#[test]
fn a_client_that_is_joining_during_a_reset_gets_the_new_world() {
    for ticks in 0..6 {
        on_each_link(&schema(), |rig| {
            rig.server.spawn(Pawn::default()).unwrap();
            let player = connect_with(rig, |_| ());
            rig.run(ticks);
            rig.server.reset_world(None).unwrap();
            let pawn = rig.server.spawn(Pawn::default()).unwrap();
            rig.settle();
            assert!(rig.holds(player, pawn) && rig.client(player).len() == 1, "after {ticks} ticks");
        });
    }
}

#[test]
fn nothing_in_flight_from_an_old_world_affects_a_new_one_with_the_same_ids() {
    on_each_link(&schema(), |rig| {
        let (mut random, player, id) = (fastrand::Rng::with_seed(rig.seed), rig.join(), ActorId(7));
        let (mut pawn, mut server_calls) = (spawn_possessed(rig, player, id, 0), 0);
        for world in 0..60 {
            if world > 0 {
                rig.server.reset_world(None).unwrap();
                pawn = spawn_possessed(rig, player, id, world);
            }
            for _ in 0..random.usize(..6).pow(2) {
                match random.u8(..6) {
                    0 => rig.server.set(pawn, Pawn::CARGO, vec![world as u8; random.usize(..4000)]).unwrap(),
                    1 => rig.server.call(pawn, Explode(world)).unwrap(),
                    _ => {}
                }
                // The client's calls say which world it shows.
                if let Some(shown) = rig.client(player).actor(id).and_then(|actor| actor.read::<Pawn>()) {
                    assert!(shown.cargo.iter().all(|&byte| byte == shown.score as u8));
                    rig.peers[player].client.call(id, Fire(shown.score)).unwrap();
                    rig.peers[player].client.call(id, Aim(shown.score)).unwrap();
                }
                rig.tick();
                for event in rig.events.drain(..) {
                    if let ServerEvent::Call { payload, .. } = event {
                        let made_in = payload.get().map(|Fire(n)| n).or(payload.get().map(|Aim(n)| n));
                        assert_eq!(made_in, Some(world), "{payload:?}");
                        server_calls += 1;
                    }
                }
            }
        }
        rig.server.despawn(pawn).unwrap();
        rig.settle();
        let mut called = Vec::new();
        for event in rig.take_events(player) {
            match event {
                ClientEvent::Call(_, payload) => called.push(payload.get::<Explode>().unwrap().0),
                ClientEvent::Removed(_, _, remains) => {
                    assert!(called.drain(..).all(|world| Some(world) == remains.replica().get(Pawn::SCORE)));
                }
                _ => {}
            }
        }
        assert!(server_calls > 50 && rig.client(player).is_empty());
    });
}
