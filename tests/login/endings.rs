//! Every end has a reason on both sides, and leaves nothing that can touch a later connection.

use std::time::Duration;

use repgraph::{Error, Role};

use crate::common::on_each_link;
use crate::*;

#[test]
fn either_game_ends_a_connection_with_a_reason_that_both_see() {
    on_each_link(&schema(), |rig| {
        let [kicked, quitter, other] = [(); 3].map(|()| rig.join());
        rig.server.disconnect(rig.connection(kicked), "cheating").unwrap();
        rig.peers[quitter].client.disconnect("bedtime");
        assert_eq!(run_to_the_end(rig, kicked), DisconnectReason::ByServer("cheating".into()));
        assert_eq!(run_to_the_end(rig, quitter), DisconnectReason::ByClient("bedtime".into()));
        assert!(rig.server.connections().eq([rig.connection(other)]));
        assert_eq!(
            rig.server.send(rig.connection(kicked), Note(vec![])),
            Err(Error::StaleConnection(rig.connection(kicked)))
        );
        assert!(rig.peers[kicked].client.send(Note(vec![])).is_err());
    });
}

#[test]
fn a_long_reason_is_cut_between_characters() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        rig.server.disconnect(rig.connection(player), "界".repeat(100)).unwrap();
        rig.settle();
        assert_eq!(*rig.client(player).state(), ClientState::Disconnected(DisconnectReason::ByServer("界".repeat(73))));
    });
}

#[test]
fn keep_alives_hold_an_idle_connection_open() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        rig.run(30 * 120);
        assert!(rig.client(player).is_connected() && rig.server.connections().count() == 1);
    });
}

#[test]
fn a_link_that_dies_either_way_times_out_on_both_sides() {
    for (up, down) in [(true, true), (true, false), (false, true)] {
        on_each_link(&schema(), |rig| {
            let player = rig.join();
            rig.settle();
            rig.peers[player].up.set_partitioned(up);
            rig.peers[player].down.set_partitioned(down);
            let cut = rig.now;
            rig.run(30 * 7);
            assert!(rig.client(player).is_connected() && rig.server.connections().count() == 1);
            assert_eq!(run_to_the_end(rig, player), DisconnectReason::TimedOut);
            assert!(rig.now - cut < Duration::from_secs(14));
        });
    }
}

#[test]
fn a_handshake_that_is_never_answered_times_out_on_both_sides() {
    on_each_link(&schema(), |rig| {
        let player = connect_with(rig, |_| ());
        rig.peers[player].down.set_partitioned(true);
        assert_eq!(run_to_the_end(rig, player), DisconnectReason::TimedOut);
    });
}

#[test]
fn a_connection_that_the_transport_lost_ends_at_once_and_sends_nothing_more() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let sent = rig.client(player).link_stats().datagrams_sent;
        rig.server.abort(rig.connection(player), "socket closed").unwrap();
        rig.peers[player].client.abort("socket closed");
        rig.tick();
        assert!(rig.peers[player].last_sent.is_empty() && rig.client(player).link_stats().datagrams_sent == sent);
        assert_eq!(run_to_the_end(rig, player), DisconnectReason::Transport("socket closed".into()));
    });
}

#[test]
fn the_game_is_told_what_a_leaver_owned_and_a_player_who_comes_back_can_possess_it() {
    on_each_link(&schema(), |rig| {
        let leaver = rig.join();
        let [pawn, pet, _bystander] = [(); 3].map(|()| rig.server.spawn(Pawn::default()).unwrap());
        rig.server.possess(rig.connection(leaver), pawn).unwrap();
        rig.server.set_owner(pet, pawn).unwrap();
        rig.peers[leaver].client.disconnect("back soon");
        run_to_the_end(rig, leaver);
        let [_, ServerEvent::Disconnected { owned, .. }, _] = &mut rig.events[..] else { panic!() };
        owned.sort();
        assert_eq!(*owned, [pawn, pet]);
        assert_eq!([pawn, pet].map(|actor| rig.server.world().owning_connection(actor)), [None; 2]);

        let returner = rig.join();
        rig.settle();
        let standing =
            |rig: &Rig, actor| rig.client(returner).actor(rig.id(actor)).map(|it| (it.is_owned(), it.role()));
        assert_eq!(rig.connection(returner).index(), rig.connection(leaver).index());
        assert_eq!(standing(rig, pawn), Some((false, Role::Simulated)));
        rig.server.possess(rig.connection(returner), pawn).unwrap();
        rig.settle();
        assert_eq!(
            [pawn, pet].map(|actor| standing(rig, actor)),
            [Some((true, Role::Autonomous)), Some((true, Role::Simulated))]
        );
    });
}

#[test]
fn the_datagrams_of_an_old_connection_never_affect_a_new_one() {
    on_each_link(&schema(), |rig| {
        // With some delay, every datagram is in flight at the end of a tick.
        rig.link = rig.link.with_delay(rig.tick_length);
        let (old, pawn) =
            (connect_with(rig, |config| config.login = b"old".into()), rig.server.spawn(Pawn::default()).unwrap());
        let (mut up, mut down) = (Vec::new(), Vec::new());
        for turn in 0..150 {
            rig.server.set(pawn, Pawn::SCORE, turn).unwrap();
            rig.tick();
            let peer = &mut rig.peers[old];
            if turn == 80 {
                peer.client.disconnect("leaving");
                rig.server.disconnect(peer.connection, "left").unwrap();
            } else if peer.client.is_connected() {
                peer.client.send(Note(vec![1])).unwrap();
            }
            down.extend(peer.last_sent.clone());
            for datagram in peer.up.take_in_flight() {
                peer.up.inject(&datagram, rig.now);
                up.push(datagram);
            }
        }
        rig.events.clear();

        let new = connect_with(rig, |config| config.login = b"new".into());
        for _ in 0..90 {
            let (now, peer) = (rig.time(), &mut rig.peers[new]);
            up.iter().for_each(|datagram| drop(rig.server.handle_datagram(peer.connection, datagram, now)));
            down.iter().for_each(|datagram| assert!(peer.client.handle_datagram(datagram, now).is_err()));
            rig.tick();
        }
        assert!(logins(rig, new) == [b"new"] && rig.events.len() == 1, "{:?}", rig.events);
        assert!(matches!(rig.peers[new].events[..], [ClientEvent::Connected, ClientEvent::Spawned(_)]));
        assert_eq!(rig.client(new).get(rig.id(pawn), Pawn::SCORE), Some(149));
    });
}
