//! A client that caps its packets a second.

use std::time::Duration;

use repgraph::{Client, ClientConfig, ServerEvent};
use repgraph_sim::Rig;

use crate::game::{Game, Stick, link, schema};

/// A minute of a client at 60 frames a second with a call in each, whose server ticks a hair slower than ten times a
/// second. Returns its datagrams, the calls that arrived, and the longest that the server took the round trip to be.
fn play_a_minute(send_rate: Option<f32>) -> (u64, usize, Duration) {
    let (mut rig, frame) = (Rig::new(schema()), Duration::from_secs(1) / 60);
    let mut config = rig.client_config();
    config.send_rate = send_rate;
    rig.connect(Client::new(schema(), config).unwrap());
    rig.tick_until(|rig| rig.client(0).is_connected());
    let (before, mut longest_trip) = (rig.client(0).link_stats().datagrams_sent, Duration::ZERO);
    rig.tick_length = frame + Duration::from_millis(1);
    for count in 0..3600 {
        if count % 6 == 0 {
            rig.server.send(rig.connection(0), Stick::default()).unwrap();
            rig.tick_server();
        } else {
            rig.now += frame;
        }
        rig.peers[0].client.send(Stick::default()).unwrap();
        rig.tick_clients();
        longest_trip = longest_trip.max(rig.server.connection_stats(rig.connection(0)).unwrap().link.rtt);
    }
    let datagrams = rig.client(0).link_stats().datagrams_sent - before;
    rig.run(30);
    (datagrams, rig.events.iter().filter(|event| matches!(event, ServerEvent::Message { .. })).count(), longest_trip)
}

#[test]
fn calls_share_packets_and_acks_do_not_wait() {
    assert_eq!(play_a_minute(None), (3600, 3600, Duration::ZERO));
    for rate in [5, 10, 20] {
        let (datagrams, calls, longest_trip) = play_a_minute(Some(rate as f32));
        assert!((rate * 58..=rate * 61).contains(&datagrams), "{datagrams} at {rate}");
        assert_eq!((calls, longest_trip), (3600, Duration::ZERO), "at {rate}");
    }
}

#[test]
fn inputs_are_made_earlier_and_still_come_in_time() {
    for (rate, is_busy) in [15, 20, 30, 60].into_iter().flat_map(|rate| [(rate, true), (rate, false)]) {
        let mut game = Game::sending_at(Some(rate as f32), schema(), link(60), 1);
        game.is_busy = is_busy;
        game = game.warmed_up();
        let before = game.client().link_stats().datagrams_sent;
        game.run(1800);
        game.assert_in_order();
        assert!(game.stand_ins() <= 2, "{} late at {rate}", game.stand_ins());
        assert!(game.client().link_stats().datagrams_sent - before <= 30 * rate + 2);
    }
}

#[test]
fn a_rate_out_of_range_is_refused_by_name() {
    for rate in [0.0, 1.9, 1001.0, f32::NAN] {
        let mut config = ClientConfig::default();
        config.send_rate = Some(rate);
        assert!(Client::new(schema(), config).unwrap_err().to_string().contains("send_rate is"));
    }
}
