//! Large calls, named streams, and how they share the budget with state.

use repgraph::{ClientEvent, ClientState, DisconnectReason, Error, StreamSettings};

use crate::common::{is_clean, on_each_link, on_each_link_with};
use crate::*;

const MEBIBYTE: usize = 1 << 20;

#[test]
fn a_call_of_a_whole_mebibyte_is_split_and_put_together_each_way() {
    on_each_link(&schema(), |rig| {
        let (player, pawn) = join_with_pawn(rig);
        let (id, bytes) = (rig.id(pawn), noise(MEBIBYTE));
        rig.server.call(pawn, Paint(bytes.clone())).unwrap();
        rig.peers[player].client.call(id, Upload(bytes.clone())).unwrap();
        let refusal = rig.server.call(pawn, Paint(vec![0; MEBIBYTE + 1])).unwrap_err().to_string();
        assert!(refusal.contains("its limit is 1048576"), "{refusal}");
        rig.settle();
        assert!(on_client::<Paint>(rig, player) == [Paint(bytes.clone())]);
        assert!(on_server::<Upload>(rig, player) == [Upload(bytes)]);
    });
}

#[test]
fn calls_of_every_size_around_a_datagrams_arrive_whole() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let sizes = (1140..1220).chain([0, 127, 128, 16_383, 16_384]);
        for bytes in sizes.clone().map(noise) {
            rig.server.send(rig.connection(player), Voice(bytes.clone())).unwrap();
            rig.peers[player].client.send(Voice(bytes)).unwrap();
            rig.run(3);
        }
        rig.settle();
        for arrived in [on_client::<Voice>(rig, player), on_server(rig, player)] {
            assert!(arrived.iter().all(|Voice(bytes)| *bytes == noise(bytes.len())));
            assert!(arrived.len() >= if is_clean(rig) { sizes.clone().count() } else { 50 }, "{}", arrived.len());
        }
    });
}

#[test]
fn a_download_in_a_stream_of_its_own_holds_up_neither_chat_nor_calls() {
    on_each_link(&schema(), |rig| {
        let (player, pawn) = join_with_pawn(rig);
        let (id, connection) = (rig.id(pawn), rig.connection(player));
        rig.server.send(connection, Terrain(noise(500_000))).unwrap();
        rig.peers[player].client.send(Terrain(noise(500_000))).unwrap();
        rig.run(10);
        rig.server.send(connection, Chat("hi".into())).unwrap();
        rig.server.call(pawn, Hint(1)).unwrap();
        rig.peers[player].client.call(id, Fire(1)).unwrap();
        let ticks =
            rig.tick_until(|rig| rig.peers[player].events.len() == 2 && on_server::<Fire>(rig, player).len() == 1);
        assert!(ticks <= if is_clean(rig) { 1 } else { 60 }, "{ticks} ticks");
        assert!(on_client::<Terrain>(rig, player).is_empty() && on_server::<Terrain>(rig, player).is_empty());
        rig.settle();
        assert_eq!((on_client::<Terrain>(rig, player).len(), on_server::<Terrain>(rig, player).len()), (1, 1));
    });
}

#[test]
fn streams_keep_their_own_order_and_split_the_budget_by_their_shares() {
    on_each_link(&builder().stream("terrain", StreamSettings::default().with_share(3.0)).build().unwrap(), |rig| {
        let player = rig.join();
        let chunks = || (0..400).map(|n| noise(1000 + n));
        for chunk in chunks() {
            rig.server.send(rig.connection(player), Music(chunk.clone())).unwrap();
            rig.server.send(rig.connection(player), Terrain(chunk)).unwrap();
        }
        rig.tick_until(|rig| rig.server.backlog::<Terrain>(rig.connection(player)) == Ok(0));
        let music = on_client::<Music>(rig, player).len();
        assert!((110..if is_clean(rig) { 160 } else { 240 }).contains(&music), "{music} of 400");
        rig.settle();
        assert!(on_client::<Terrain>(rig, player).into_iter().eq(chunks().map(Terrain)));
        assert!(on_client::<Music>(rig, player).into_iter().eq(chunks().map(Music)));
    });
}

#[test]
fn bulk_data_and_state_share_the_budget_and_neither_starves() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let crowd: Vec<_> = (0..100).map(|_| rig.server.spawn(Pawn::default()).unwrap()).collect();
        rig.settle();
        (0..500).for_each(|_| rig.server.send(rig.connection(player), Terrain(noise(1000))).unwrap());
        // Each alone could fill the budget, which comes to 320 kB in these five seconds.
        for turn in 0..150 {
            rig.server.set_many(Pawn::CARGO, crowd.iter().map(|&pawn| (pawn, vec![turn; 100]))).unwrap();
            rig.tick();
        }
        let updates = rig.peers[player].events.iter().filter(|event| matches!(event, ClientEvent::Changed(..))).count();
        let (state_kb, bulk_kb) = (updates / 10, on_client::<Terrain>(rig, player).len());
        let least = if is_clean(rig) { 140 } else { 50 };
        assert!(state_kb >= least && bulk_kb >= least, "{state_kb} kB of state, {bulk_kb} kB of bulk");
    });
}

#[test]
fn the_sender_reads_each_streams_backlog_and_a_full_queue_is_an_error() {
    let limited = builder().stream("terrain", StreamSettings::default().with_max_queue(25_000));
    on_each_link(&limited.build().unwrap(), |rig| {
        let player = rig.join();
        rig.settle();
        let (connection, chunk) = (rig.connection(player), Terrain(noise(10_000)));
        let fills_at_the_third = |sends: [_; 3]| {
            matches!(sends, [Ok(()), Ok(()), Err(Error::Limit { name: "the stream's max_queue", limit: 25_000, .. })])
        };
        for _ in 0..2 {
            let (server, client) = (&mut rig.server, &mut rig.peers[player].client);
            assert!(fills_at_the_third([(); 3].map(|()| server.send(connection, chunk.clone()))));
            assert!(fills_at_the_third([(); 3].map(|()| client.send(chunk.clone()))));
            for backlog in [server.backlog::<Terrain>(connection), client.backlog::<Terrain>()] {
                assert!((20_000..20_050).contains(&backlog.unwrap()));
            }
            assert_eq!((server.backlog::<Music>(connection), client.backlog::<Chat>()), (Ok(0), Ok(0)));
            server.send(connection, Music(noise(30_000))).unwrap();
            rig.settle();
        }
        assert_eq!((on_client::<Terrain>(rig, player).len(), on_server::<Terrain>(rig, player).len()), (4, 4));
    });
}

#[test]
fn a_client_call_that_finds_the_queue_full_is_an_error_and_those_before_it_run() {
    on_each_link_with(
        &schema(),
        |config| config.max_reliable_queue = 1000,
        |rig| {
            let (player, pawn) = join_with_pawn(rig);
            let refused = (0..1000).find(|&n| rig.server.call(pawn, Hint(n)).is_err()).unwrap();
            assert!(matches!(
                rig.server.call(pawn, Hint(refused)),
                Err(Error::Limit { name: "max_reliable_queue", limit: 1000, .. })
            ));
            rig.settle();
            assert!(refused > 100 && on_client::<Hint>(rig, player).into_iter().eq((0..refused).map(Hint)));
        },
    );
}

#[test]
fn a_multicast_that_finds_one_queue_full_reaches_the_others_and_ends_that_connection() {
    on_each_link_with(
        &schema(),
        |config| config.max_reliable_queue = 20_000,
        |rig| {
            let [slow, healthy] = [(); 2].map(|()| rig.join());
            let pawn = rig.server.spawn(Pawn::default()).unwrap();
            rig.settle();
            rig.server.set_budget(rig.connection(slow), Some(4000)).unwrap();
            for _ in 0..100 {
                rig.server.call(pawn, Paint(noise(400))).unwrap();
                rig.tick();
            }
            rig.settle();
            assert_eq!(on_client::<Paint>(rig, healthy).len(), 100);
            let reason = DisconnectReason::Limit("max_reliable_queue is limited to 20000".into());
            assert_eq!(ending(rig, slow), Some(reason.clone()));
            assert_eq!(*rig.client(slow).state(), ClientState::Disconnected(reason));
        },
    );
}
