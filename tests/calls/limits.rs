//! A client's calls are checked for size and rate before the game sees them, and what they hold is bounded.

use repgraph::{Client, ClientState, DisconnectReason, Error};

use crate::common::{on_each_link, on_each_link_with};
use crate::forge::forge_in_flight;
use crate::*;

#[track_caller]
fn assert_ended_by_limit(rig: &mut Rig, peer: usize, text: &str) {
    rig.settle();
    let reason = DisconnectReason::Limit(text.into());
    assert_eq!(ending(rig, peer), Some(reason.clone()));
    assert_eq!(*rig.client(peer).state(), ClientState::Disconnected(reason));
}

/// Connects a client, and lets `forge` change each handshake datagram that it gets or sends.
fn join_forging(rig: &mut Rig, schema: Schema, forge: impl Fn(&mut [u8])) -> usize {
    let player = rig.connect(Client::new(schema, rig.client_config()).unwrap());
    while !rig.client(player).is_connected() {
        rig.tick();
        forge_in_flight(rig, player, |datagram| forge(datagram));
    }
    player
}

/// A link with some delay, so that every datagram is in flight at the end of a tick.
fn add_delay(rig: &mut Rig) {
    rig.link = rig.link.with_delay(rig.tick_length);
}

#[test]
fn a_client_refuses_to_send_a_call_over_the_servers_size_limit() {
    on_each_link_with(
        &schema(),
        |config| config.max_call_bytes = 2000,
        |rig| {
            let player = rig.join();
            let client = &mut rig.peers[player].client;
            client.send(Terrain(noise(2000))).unwrap();
            let refused = client.send(Terrain(noise(2100)));
            assert!(matches!(refused, Err(Error::Limit { name: "the server's max_call_bytes", limit: 2000, .. })));
            rig.settle();
            assert_eq!(on_server::<Terrain>(rig, player).len(), 1);
        },
    );
}

#[test]
fn a_client_that_ignores_the_size_limit_is_ended_before_the_game_sees_the_call() {
    const CHALLENGE: u8 = 3;
    const ITS_MAX_CALL_BYTES: std::ops::Range<usize> = 37..41;
    for reliable in [true, false] {
        on_each_link_with(
            &schema(),
            |config| config.max_call_bytes = 200,
            |rig| {
                add_delay(rig);
                let cheat = join_forging(rig, schema(), |datagram| {
                    if datagram[0] == CHALLENGE {
                        datagram[ITS_MAX_CALL_BYTES].fill(0x7f);
                    }
                });
                for _ in 0..20 {
                    let client = &mut rig.peers[cheat].client;
                    if reliable { client.send(Terrain(noise(900))) } else { client.send(Voice(noise(900))) }.unwrap();
                }
                rig.run(30);
                assert_ended_by_limit(rig, cheat, "max_call_bytes is limited to 200");
                assert!(on_server::<Terrain>(rig, cheat).is_empty() && on_server::<Voice>(rig, cheat).is_empty());
            },
        );
    }
}

/// A client whose one call is a `Forged` claims the hash of a server whose one call is a `Real`, and sends it.
fn send_forged<Real: Call, Forged: Call + Clone>(message: Forged, complaint: &str) {
    const JOIN: u8 = 5;
    const ITS_CLASS_HASH: std::ops::Range<usize> = 31..39;
    let real = Schema::builder().call::<Real>().build().unwrap();
    on_each_link(&real, |rig| {
        add_delay(rig);
        let honest = rig.join();
        let cheat = join_forging(rig, Schema::builder().call::<Forged>().build().unwrap(), |datagram| {
            if datagram[0] == JOIN {
                datagram[ITS_CLASS_HASH].copy_from_slice(&real.hash().to_le_bytes());
            }
        });
        rig.trusts_server = false;
        rig.peers[cheat].client.send(message.clone()).unwrap();
        rig.settle();
        assert_eq!(ending(rig, cheat), Some(DisconnectReason::Protocol(complaint.into())));
        assert!(on_server::<Real>(rig, cheat).is_empty() && rig.client(honest).is_connected());
    });
}

#[test]
fn a_call_that_breaks_its_own_type_ends_that_connection_alone() {
    #[derive(Call, Clone)]
    #[net(message)]
    struct Raw<T>(T);

    #[derive(Call)]
    #[net(message)]
    struct Roll(#[net(range = 0..=200)] u8);

    #[derive(Call)]
    #[net(message)]
    struct Name(#[net(max_len = 4)] String);

    send_forged::<Roll, _>(Raw(201_u8), "a number is outside its declared range");
    send_forged::<Name, _>(Raw(String::from("longer")), "a length is over max_len");
    send_forged::<Name, _>(Raw(vec![0xff_u8]), "a string is not UTF-8");
    send_forged::<Raw<f32>, _>(Raw([0xff_u8; 4]), "a number is outside its declared range");
    send_forged::<Explode, _>(Raw((1_u64, 1_u32)), "a client may not make that call");
}

#[test]
fn a_flood_of_reliable_calls_ends_the_connection_and_names_the_limit() {
    on_each_link_with(
        &schema(),
        |config| config.max_calls_per_second = 50,
        |rig| {
            let (player, pawn) = join_with_pawn(rig);
            let id = rig.id(pawn);
            (0..1000).for_each(|n| rig.peers[player].client.call(id, Fire(n)).unwrap());
            assert_ended_by_limit(rig, player, "max_calls_per_second is limited to 50");
            assert!((190..300).contains(&on_server::<Fire>(rig, player).len()));
        },
    );
}

#[test]
fn unreliable_calls_over_the_rate_are_dropped_and_do_not_count_against_reliable_ones() {
    on_each_link_with(
        &schema(),
        |config| config.max_calls_per_second = 50,
        |rig| {
            let (player, pawn) = join_with_pawn(rig);
            let id = rig.id(pawn);
            for turn in 0..150 {
                (0..20).for_each(|n| rig.peers[player].client.call(id, Aim(n)).unwrap());
                rig.peers[player].client.call(id, Fire(turn)).unwrap();
                rig.tick();
            }
            rig.settle();
            assert_eq!(on_server::<Fire>(rig, player).len(), 150);
            // Five seconds of the rate, and the four that it had saved up.
            assert!((400..=460).contains(&on_server::<Aim>(rig, player).len()));
            assert!(rig.server.connection_stats(rig.connection(player)).unwrap().calls_dropped > 1000);
        },
    );
}

#[test]
fn the_default_rate_lets_a_busy_game_through_even_after_an_outage() {
    on_each_link(&schema(), |rig| {
        let (player, pawn) = join_with_pawn(rig);
        let id = rig.id(pawn);
        for turn in 0..450 {
            rig.peers[player].up.set_partitioned((100..250).contains(&turn));
            assert_eq!(*rig.client(player).state(), ClientState::Connected, "turn {turn}");
            (0..16).for_each(|n| rig.peers[player].client.call(id, Fire(n)).unwrap());
            rig.tick();
        }
        rig.settle();
        assert_eq!(on_server::<Fire>(rig, player).len(), 450 * 16);
    });
}

#[test]
fn a_client_is_made_to_wait_while_the_game_does_not_poll_and_loses_nothing() {
    on_each_link_with(
        &schema(),
        |config| config.max_queued_call_bytes = 10_000,
        |rig| {
            let player = rig.join();
            let chunks = || (1000..1100).map(|len| Terrain(noise(len)));
            chunks().for_each(|chunk| rig.peers[player].client.send(chunk).unwrap());
            for _ in 0..150 {
                rig.tick_server();
                let (now, peer) = (rig.time(), &mut rig.peers[player]);
                while let Some(datagram) = peer.down.receive(rig.now) {
                    peer.client.handle_datagram(&datagram, now).ok();
                }
                while let Some(datagram) = peer.client.poll_datagram(now) {
                    peer.up.send(datagram, rig.now);
                }
                while let Some(datagram) = peer.up.receive(rig.now) {
                    rig.server.handle_datagram(peer.connection, &datagram, now).ok();
                }
            }
            rig.events.extend(std::iter::from_fn(|| rig.server.poll_event()));
            // A repair can complete several calls at once, from the bytes that had come ahead of it.
            assert!((1..60).contains(&on_server::<Terrain>(rig, player).len()));
            rig.settle();
            assert!(on_server::<Terrain>(rig, player).into_iter().eq(chunks()));
        },
    );
}
