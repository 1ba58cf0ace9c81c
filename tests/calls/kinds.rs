//! Where each kind of call runs.

use repgraph::{ActorId, Call, ClientEvent, Error, GroupId, ServerEvent, Viewer};

use crate::common::{is_clean, on_each_link};
use crate::*;

#[test]
fn a_server_call_runs_with_its_senders_id_and_anyone_elses_is_dropped_and_counted() {
    on_each_link(&schema(), |rig| {
        let stranger = rig.join();
        let (owner, pawn) = join_with_pawn(rig);
        let id = rig.id(pawn);
        rig.events.clear();
        rig.peers[owner].client.call(id, Fire(1)).unwrap();
        rig.peers[stranger].client.call(id, Fire(2)).unwrap();
        rig.settle();
        let [ServerEvent::Call { connection, actor, payload, .. }] = &rig.events[..] else {
            panic!("{:?}", rig.events)
        };
        assert_eq!((*connection, *actor, payload.get()), (rig.connection(owner), pawn, Some(Fire(1))));
        assert_eq!(payload.get::<Aim>(), None);
        let dropped =
            [owner, stranger].map(|peer| rig.server.connection_stats(rig.connection(peer)).unwrap().calls_dropped);
        assert_eq!(dropped, [0, 1]);
    });
}

#[test]
fn a_client_call_runs_on_the_owner_alone() {
    on_each_link(&schema(), |rig| {
        let stranger = rig.join();
        let (owner, pawn) = join_with_pawn(rig);
        rig.server.call(pawn, Hint(1)).unwrap();
        rig.settle();
        let [ClientEvent::Call(notice, payload)] = &rig.peers[owner].events[..] else { panic!() };
        assert_eq!((notice.id, payload.get()), (rig.id(pawn), Some(Hint(1))));
        assert_eq!(on_client::<Hint>(rig, stranger), []);
        rig.server.unpossess(pawn).unwrap();
        assert_eq!(rig.server.call(pawn, Hint(2)), Err(Error::NotOwned(rig.id(pawn))));
    });
}

#[test]
fn a_multicast_runs_where_the_actor_is_held_or_relevant_now_and_never_later() {
    on_each_link(&schema(), |rig| {
        let holder = rig.join();
        let [arriving, far] = [(); 2].map(|()| rig.join_as(Viewer::at(FAR)));
        let pawn = rig.server.spawn(Pawn::default()).unwrap();
        rig.settle();
        rig.server.set_viewers(rig.connection(arriving), &[Viewer::at(Vec3::ZERO)]).unwrap();
        rig.server.call(pawn, Explode(1)).unwrap();
        let latecomer = rig.join();
        rig.server.set_viewers(rig.connection(far), &[Viewer::at(Vec3::ZERO)]).unwrap();
        rig.settle();
        let peers = [holder, arriving, far, latecomer];
        assert!(peers.iter().all(|&peer| rig.holds(peer, pawn)));
        assert_eq!(peers.map(|peer| on_client::<Explode>(rig, peer).len()), [1, 1, 0, 0]);
    });
}

#[test]
fn a_client_that_is_accepted_just_after_a_multicast_does_not_run_it() {
    on_each_link(&schema(), |rig| {
        let pawn = rig.server.spawn(Pawn::default()).unwrap();
        rig.accepts_logins = false;
        let player = rig.connect(repgraph::Client::new(schema(), rig.client_config()).unwrap());
        rig.server.set_viewers(rig.connection(player), &[Viewer::at(Vec3::ZERO)]).unwrap();
        rig.tick_until(|rig| !rig.events.is_empty());
        rig.server.call(pawn, Explode(1)).unwrap();
        rig.server.accept(rig.connection(player)).unwrap();
        rig.server.call(pawn, Explode(2)).unwrap();
        rig.accepts_logins = true;
        rig.settle();
        assert_eq!(on_client::<Explode>(rig, player), [Explode(2)]);
    });
}

#[test]
fn a_multicast_reaches_a_client_that_still_holds_a_lingering_actor() {
    let lingering = Schema::builder().class_with::<Pawn>(|class| class.linger = std::time::Duration::from_secs(2));
    on_each_link(&lingering.call::<Explode>().build().unwrap(), |rig| {
        let (player, pawn) = (rig.join(), rig.server.spawn(Pawn::default()).unwrap());
        rig.settle();
        rig.server.set_position(pawn, FAR).unwrap();
        rig.run(10);
        rig.server.call(pawn, Explode(1)).unwrap();
        rig.settle();
        assert!(on_client::<Explode>(rig, player) == [Explode(1)] && !rig.holds(player, pawn));
    });
}

#[test]
fn a_multicast_that_is_made_after_a_client_lost_the_right_to_the_actor_does_not_reach_it() {
    const TEAM: GroupId = GroupId(1);
    type Revoke = fn(&mut Rig, usize, Actor) -> repgraph::Result<()>;
    let ways: [Revoke; 2] = [
        |rig, player, _| rig.server.unsubscribe(rig.connection(player), TEAM),
        |rig, _, pawn| rig.server.remove_from_group(pawn, TEAM),
    ];
    for revoke in ways {
        on_each_link(&schema(), |rig| {
            let (player, pawn) = (rig.join(), rig.server.spawn(Pawn { position: FAR, ..Pawn::default() }).unwrap());
            rig.server.add_to_group(pawn, TEAM).unwrap();
            rig.server.subscribe(rig.connection(player), TEAM).unwrap();
            rig.settle();
            rig.server.call(pawn, Explode(1)).unwrap();
            revoke(rig, player, pawn).unwrap();
            rig.server.call(pawn, Explode(2)).unwrap();
            rig.settle();
            assert_eq!(on_client::<Explode>(rig, player), [Explode(1)]);
        });
    }
}

#[test]
fn messages_go_both_ways_with_no_actor() {
    on_each_link(&schema(), |rig| {
        let [player, other] = [(); 2].map(|()| rig.join());
        rig.peers[player].client.send(Chat("up".into())).unwrap();
        rig.server.send(rig.connection(player), Chat("down".into())).unwrap();
        rig.settle();
        assert_eq!(
            (on_server(rig, player), on_client(rig, player)),
            (vec![Chat("up".into())], vec![Chat("down".into())])
        );
        assert_eq!(on_client::<Chat>(rig, other), []);
    });
}

#[test]
fn unreliable_calls_run_at_most_once_and_are_not_sent_again() {
    on_each_link(&schema(), |rig| {
        let (player, pawn) = join_with_pawn(rig);
        let id = rig.id(pawn);
        for turn in 0..200 {
            rig.server.call(pawn, Nudge(turn)).unwrap();
            rig.server.call(pawn, Spark(turn)).unwrap();
            rig.server.send(rig.connection(player), Voice(vec![turn as u8])).unwrap();
            rig.peers[player].client.call(id, Aim(turn)).unwrap();
            rig.peers[player].client.send(Voice(vec![turn as u8])).unwrap();
            rig.tick();
        }
        rig.run(30);
        let runs: [Vec<u32>; 5] = [
            on_client(rig, player).into_iter().map(|Nudge(turn)| turn).collect(),
            on_client(rig, player).into_iter().map(|Spark(turn)| turn).collect(),
            on_client(rig, player).into_iter().map(|Voice(turn)| turn[0].into()).collect(),
            on_server(rig, player).into_iter().map(|Aim(turn)| turn).collect(),
            on_server(rig, player).into_iter().map(|Voice(turn)| turn[0].into()).collect(),
        ];
        for mut turns in runs {
            turns.sort_unstable();
            assert!(turns.windows(2).all(|pair| pair[0] != pair[1]), "{turns:?}");
            assert!(if is_clean(rig) { 200..=200 } else { 80..=170 }.contains(&turns.len()), "{}", turns.len());
        }
    });
}

#[test]
fn a_call_that_cannot_be_made_is_an_error_that_says_why_and_sends_nothing() {
    #[derive(Call)]
    #[net(message)]
    struct Unlisted;

    on_each_link(&schema(), |rig| {
        let (player, pawn) = join_with_pawn(rig);
        let (id, connection, long) = (rig.id(pawn), rig.connection(player), Chat("x".repeat(5000)));
        let dead = rig.server.spawn(Controller).unwrap();
        rig.server.despawn(dead).unwrap();
        rig.events.clear();
        let (server, client) = (&mut rig.server, &mut rig.peers[player].client);
        let refusals = [
            (server.send(connection, long.clone()), "Chat is 5000 bytes; its limit is 4096"),
            (client.send(long), "Chat is 5000 bytes; its limit is 4096"),
            (server.call(pawn, Fire(1)), "make it with Client::call"),
            (server.send(connection, Hint(1)), "make it with Server::call"),
            (client.call(id, Explode(1)), "make it with Server::call"),
            (client.call(id, Chat(String::new())), "use send"),
            (client.send(Unlisted), "is not in the schema"),
            (server.call(dead, Explode(1)), "was despawned"),
            (client.call(ActorId(99), Fire(1)), "does not hold actor 99"),
        ];
        for (result, expected) in refusals {
            let message = result.unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
        rig.settle();
        assert!(rig.events.is_empty() && rig.peers[player].events.is_empty());
    });
}
