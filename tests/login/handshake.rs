//! What is compared before a client may log in, and the login itself.

use std::ops::Range;
use std::time::Duration;

use repgraph::{ActorId, Dormancy, Map, PROTOCOL_VERSION, Role};

use crate::common::{on_each_link, on_each_link_with};
use crate::forge::forge_in_flight;
use crate::*;

/// The first byte of each kind of handshake datagram, and where its fields lie.
const HELLO: u8 = 1;
const CHALLENGE: u8 = 3;
const JOIN: u8 = 5;
const CLIENT_VERSION: Range<usize> = 21..23;
const CLIENT_FEATURES: Range<usize> = 23..31;
const SERVER_FEATURES: Range<usize> = 29..37;

/// Connects a client, and lets `forge` change the datagrams both ways until it is in or out.
fn connect_forging(rig: &mut Rig, mut forge: impl FnMut(&mut Vec<u8>)) -> usize {
    // With some delay, every datagram is in flight at the end of a tick.
    rig.link = rig.link.with_delay(rig.tick_length);
    let player = connect_with(rig, |_| ());
    while *rig.client(player).state() == ClientState::Connecting {
        rig.tick();
        forge_in_flight(rig, player, &mut forge);
    }
    player
}

#[track_caller]
fn assert_mismatch(rig: &mut Rig, peer: usize, expected: &str) {
    let reason = run_to_the_end(rig, peer);
    assert!(matches!(&reason, DisconnectReason::Mismatch(text) if text.starts_with(expected)), "{reason}");
    assert!(logins(rig, peer).is_empty());
}

#[test]
fn another_protocol_version_is_refused_with_both_numbers_on_both_sides() {
    on_each_link(&schema(), |rig| {
        let player = connect_forging(rig, |datagram| {
            if [HELLO, JOIN].contains(&datagram[0]) {
                datagram[CLIENT_VERSION].copy_from_slice(&999_u16.to_le_bytes());
            }
        });
        assert_mismatch(
            rig,
            player,
            &format!("protocol version mismatch: the server has {PROTOCOL_VERSION}, the client 999"),
        );
    });
}

#[test]
fn unknown_feature_bits_and_extra_handshake_bytes_are_ignored_by_both_sides() {
    on_each_link(&schema(), |rig| {
        let mut forged = std::collections::BTreeSet::new();
        let player = connect_forging(rig, |datagram| {
            let features = match datagram[0] {
                HELLO | JOIN => CLIENT_FEATURES,
                CHALLENGE => SERVER_FEATURES,
                _ => return,
            };
            datagram[features].fill(0xff);
            datagram.extend(b"from a later build");
            forged.insert(datagram[0]);
        });
        let pawn = rig.server.spawn(Pawn::default()).unwrap();
        rig.settle();
        assert!(forged.len() == 3 && rig.holds(player, pawn));
    });
}

#[test]
fn only_a_client_that_offers_long_edits_is_sent_more_than_256_removals() {
    let mut rig = Rig::with_config(schema(), |config| config.budget = None);
    let players = [1, 0, 1].map(|features| {
        connect_forging(&mut rig, |datagram| {
            if [HELLO, JOIN].contains(&datagram[0]) {
                datagram[CLIENT_FEATURES.start] = features;
            }
        })
    });
    // The second round shows that a reset keeps what was agreed.
    for dormancy in [Dormancy::Awake, Dormancy::All] {
        let queue = rig.server.spawn(Queue { items: (0..5000).collect() }).unwrap();
        rig.server.set_dormancy(queue, dormancy).unwrap();
        for (removals, is_whole) in [(256, [false; 3]), (257, [false, true, false])] {
            rig.settle();
            rig.server.update(queue, Queue::ITEMS, |items| drop(items.drain(..removals))).unwrap();
            rig.tick();
            let sent = players.map(|player| rig.peers[player].last_sent.iter().map(Vec::len).sum::<usize>());
            assert_eq!(sent.map(|bytes| bytes > 100), is_whole, "{sent:?}");
            rig.settle();
            let items = rig.server.get(queue, Queue::ITEMS).ok();
            assert!(players.iter().all(|&player| rig.client(player).get(rig.id(queue), Queue::ITEMS) == items));
        }
        rig.server.reset_world(None).unwrap();
    }
}

#[test]
fn other_classes_are_refused_with_both_hashes_on_both_sides() {
    on_each_link(&schema(), |rig| {
        let other = Schema::builder().class::<Pawn>().build().unwrap();
        let text =
            format!("class hash mismatch: the server has {:016x}, the client {:016x}", schema().hash(), other.hash());
        let player = rig.connect(Client::new(other, rig.client_config()).unwrap());
        assert_mismatch(rig, player, &text);
    });
}

#[test]
fn another_map_is_refused_on_both_sides() {
    on_each_link(&schema(), |rig| {
        let mut map = Map::builder(&schema());
        map.add(ActorId(1), Pawn::default()).unwrap();
        let player = connect_with(rig, |config| config.map = Some(map.build().unwrap()));
        assert_mismatch(rig, player, "map hash mismatch");
    });
}

#[test]
fn nothing_is_replicated_until_the_game_has_read_the_login_and_accepted_it() {
    on_each_link(&schema(), |rig| {
        let pawn = rig.server.spawn(Pawn { score: 7, cargo: vec![1; 200] }).unwrap();
        let ticket: Vec<u8> = (0..16 << 10).map(|n| (n % 251) as u8).collect();
        rig.accepts_logins = false;
        let player = connect_with(rig, |config| config.login = ticket.clone());
        let connection = rig.connection(player);
        assert!(rig.server.accept(connection).is_err(), "it has not asked yet");
        // The game takes twice the timeout to make up its mind.
        for _ in 0..600 {
            rig.server.call(pawn, Explode(1)).unwrap();
            rig.tick();
            assert!(rig.peers[player].last_sent.iter().all(|datagram| datagram.len() < 100));
        }
        assert!(logins(rig, player) == [&ticket] && rig.peers[player].events.is_empty());
        assert!(
            rig.server.send(connection, Note(vec![])).is_err() && rig.peers[player].client.send(Note(vec![])).is_err()
        );

        rig.server.accept(connection).unwrap();
        rig.server.possess(connection, pawn).unwrap();
        rig.tick_until(|rig| rig.holds(player, pawn));
        let events = rig.take_events(player);
        assert!(matches!(events[..], [ClientEvent::Connected, ClientEvent::Spawned(_)]), "{events:?}");
        let replica = rig.client(player).actor(rig.id(pawn)).unwrap();
        assert_eq!((replica.get(Pawn::SCORE), replica.is_owned(), replica.role()), (Some(7), true, Role::Autonomous));
        assert!(rig.server.connections().eq([connection]));
    });
}

#[test]
fn a_refused_client_sees_the_games_reason_and_nothing_else() {
    on_each_link(&schema(), |rig| {
        rig.server.spawn(Pawn::default()).unwrap();
        rig.accepts_logins = false;
        let player = connect_with(rig, |_| ());
        rig.tick_until(|rig| !logins(rig, player).is_empty());
        rig.server.refuse(rig.connection(player), "wrong password").unwrap();
        assert_eq!(run_to_the_end(rig, player), DisconnectReason::Refused("wrong password".into()));
        assert_eq!(rig.peers[player].events.len(), 1);
    });
}

#[test]
fn a_client_that_is_refused_at_any_point_of_the_handshake_sees_the_reason() {
    for ticks in 0..6 {
        on_each_link(&schema(), |rig| {
            rig.accepts_logins = false;
            let player = connect_with(rig, |_| ());
            rig.run(ticks);
            rig.server.refuse(rig.connection(player), "banned").unwrap();
            assert_eq!(run_to_the_end(rig, player), DisconnectReason::Refused("banned".into()), "after {ticks} ticks");
        });
    }
}

#[test]
fn a_login_payload_over_the_limit_is_refused_before_the_game_sees_it() {
    for len in [101, 500_000] {
        on_each_link_with(
            &schema(),
            |config| config.max_login_bytes = 100,
            |rig| {
                let player = connect_with(rig, |config| config.login = vec![0; len]);
                assert_eq!(
                    run_to_the_end(rig, player),
                    DisconnectReason::Limit("max_login_bytes is limited to 100".into())
                );
                assert!(logins(rig, player).is_empty());
            },
        );
    }
}

#[test]
fn a_login_that_the_game_never_answers_ends_and_names_the_setting() {
    on_each_link_with(
        &schema(),
        |config| config.login_timeout = Duration::from_secs(3),
        |rig| {
            rig.accepts_logins = false;
            let player = connect_with(rig, |_| ());
            assert_eq!(run_to_the_end(rig, player), DisconnectReason::Limit("login_timeout is 3s".into()));
        },
    );
}
