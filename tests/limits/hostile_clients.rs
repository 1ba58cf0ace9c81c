//! A client that floods, never acks, lies in its acks or never ends a message costs bounded memory, and only itself.

use allocation_counter::measure;
use repgraph::internals::{Forgery, reseal};
use repgraph::{Client, DatagramError, DisconnectReason, Error, Tick, Vec3};

use crate::bits::Bits;
use crate::fixture::*;

/// The stream that `File` names. Nothing has been sent in it, so it stands at the first tick.
const FILES: u8 = 2;

#[test]
fn unreliable_calls_over_the_rate_are_dropped_and_counted() {
    let (mut rig, barrel) = two_clients(|config| config.max_calls_per_second = 100);
    let ping = Bits::default().golomb(0, 0).sized(1).golomb(2, 1).bytes();
    let heap = measure(|| {
        for ahead in 0..1000 {
            forge(&mut rig, ahead, |forgery| (0..100).fold(forgery, |forgery, _| forgery.unreliable(&ping))).unwrap();
        }
    });
    assert!(heap.bytes_max < 128 << 10, "{heap:?}");
    let stats = rig.server.connection_stats(rig.connection(SUSPECT)).unwrap();
    assert_eq!((stats.calls_received, stats.calls_dropped), (400, 99_600));
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn reliable_calls_over_the_rate_end_the_connection_after_those_within_it() {
    let (mut rig, barrel) = two_clients(|config| config.max_calls_per_second = 10);
    rig.run(30);
    (0..41).for_each(|count| rig.peers[SUSPECT].client.send(Count(count)).unwrap());
    assert_ends_at(&mut rig, SUSPECT, "max_calls_per_second is limited to 10");
    assert_eq!(counts_on_server(&mut rig), Vec::from_iter(0..40));
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn a_flood_of_noise_and_probes_holds_no_memory_and_gets_one_answer() {
    let (mut rig, barrel) = two_clients(|_| ());
    let mut random = fastrand::Rng::with_seed(1);
    let heap = measure(|| {
        for ahead in 0..5000 {
            let noise: Vec<u8> = (0..random.usize(..60)).map(|_| random.u8(..)).collect();
            assert!(rig.server.handle_datagram(rig.connection(SUSPECT), &noise, rig.time()).is_err());
            forge(&mut rig, ahead, |forgery| forgery).unwrap();
        }
    });
    assert_eq!(heap.bytes_current, 0);
    assert_bystander_is_served(&mut rig, barrel);
    assert_eq!(rig.peers[SUSPECT].last_sent.len(), 1);
}

#[test]
fn a_client_that_talks_but_never_acks_times_out() {
    let (mut rig, barrel) = two_clients(|_| ());
    let mut ticks = 0;
    while forge(&mut rig, ticks, |forgery| forgery).is_ok() && ending(&rig, SUSPECT).is_none() && ticks < 400 {
        let position = Vec3::X * (1 + ticks % 100) as f32;
        rig.server.set_position(barrel, position).unwrap();
        rig.tick();
        assert_eq!(rig.client(BYSTANDER).get(rig.id(barrel), Barrel::POSITION), Some(position));
        ticks += 1;
    }
    assert_eq!(ending(&rig, SUSPECT), Some(DisconnectReason::TimedOut));
    assert!((300..305).contains(&ticks), "{ticks}");
}

/// It never times out, since it answers, so only the limits bound it.
#[test]
fn a_client_that_calls_everything_lost_holds_no_more_as_actors_come_and_go() {
    let (mut rig, barrel) = two_clients(|config| config.max_channels = 64);
    rig.peers[SUSPECT].is_stalled = true;
    let (mut ahead, mut passing) = (0, rig.server.spawn(Barrel::default()).unwrap());
    let mut churn = || {
        for _ in 0..600 {
            rig.server.despawn(passing).unwrap();
            passing = rig.server.spawn(Barrel { items: vec![1; 150], ..Barrel::default() }).unwrap();
            rig.tick();
            let peer = &mut rig.peers[SUSPECT];
            peer.down.take_in_flight();
            if let Some(last) = peer.last_sent.last() {
                let sequence = u64::from(u16::from_le_bytes([last[0], last[1]]) >> 1);
                forge(&mut rig, ahead, |forgery| forgery.ack(sequence)).unwrap();
                ahead += 1;
            }
            rig.take_events(BYSTANDER);
        }
    };
    churn();
    let heap = measure(churn);
    assert!(heap.bytes_current < 32 << 10, "{heap:?}");
    assert_eq!(ending(&rig, SUSPECT), None);
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn an_ack_of_what_was_never_sent_ends_the_connection() {
    let (mut rig, barrel) = two_clients(|_| ());
    let error = DatagramError::Malformed("it acks a datagram that was never sent");
    assert_eq!(forge(&mut rig, 0, |forgery| forgery.ack(1000)), Err(error.into()));
    rig.tick();
    assert_eq!(ending(&rig, SUSPECT), Some(DisconnectReason::Protocol(error.to_string())));
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn a_large_message_that_never_ends_holds_only_what_came_and_is_freed() {
    let (mut rig, barrel) = two_clients(|_| ());
    let announced = measure(|| forge(&mut rig, 0, |forgery| forgery.piece(FILES, 1, &[0x80, 0x80, 0x40])).unwrap());
    assert!(announced.bytes_max < 1000, "{announced:?}");
    let heap = measure(|| {
        for part in 0..1000 {
            forge(&mut rig, 1 + part, |forgery| forgery.piece(FILES, 4 + part * 1000, &[1; 1000])).unwrap();
        }
    });
    assert!(heap.bytes_current < 2 * MIB as i64, "{heap:?}");
    assert_bystander_is_served(&mut rig, barrel);
    let freed = measure(|| rig.server.disconnect(rig.connection(SUSPECT), "enough").unwrap());
    assert!(freed.bytes_current < -1_000_000, "{freed:?}");
}

#[test]
fn a_message_over_the_limit_is_refused_by_its_length_alone() {
    let (mut rig, barrel) = two_clients(|_| ());
    let refused = forge(&mut rig, 0, |forgery| forgery.piece(FILES, 1, &[0x80, 0x80, 0x41]));
    assert!(matches!(refused, Err(Error::Limit { name: "max_call_bytes", limit: MIB, .. })));
    assert_ends_at(&mut rig, SUSPECT, "max_call_bytes is limited to 1048576");
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn pieces_may_not_run_past_the_window_or_leave_endless_gaps() {
    let too_far = Err(DatagramError::Malformed("a stream runs too far ahead").into());
    let (mut rig, _) = two_clients(|_| ());
    forge(&mut rig, 0, |forgery| forgery.piece(FILES, 256 << 10, &[1])).unwrap();
    assert_eq!(forge(&mut rig, 1, |forgery| forgery.piece(FILES, 1 + (256 << 10), &[1])), too_far);

    let (mut rig, barrel) = two_clients(|_| ());
    let mut island = |place| forge(&mut rig, place, |forgery| forgery.piece(FILES, 2 + 2 * place, &[1]));
    (0..4096).for_each(|place| island(place).unwrap());
    assert_eq!(island(4096), too_far);
    assert_bystander_is_served(&mut rig, barrel);
}

/// No ack could be written for it, since an ack starts with a run that arrived.
#[test]
fn a_first_datagram_numbered_before_the_start_is_refused() {
    let (mut rig, barrel) = two_clients(|config| config.first_tick = Tick(1000));
    let peer = rig.connect(Client::new(schema(), rig.client_config()).unwrap());
    rig.tick();
    rig.tick_server();
    let (connection, now, joining) = (rig.connection(peer), rig.time(), &mut rig.peers[peer]);
    joining.client.handle_datagram(&joining.last_sent[0], now).unwrap();
    rig.server.handle_datagram(connection, joining.client.poll_datagram(now).expect("its join"), now).unwrap();
    let mut early = Forgery::to_server(rig.client(peer), 0).seal();
    early[..2].copy_from_slice(&(900_u16 << 1).to_le_bytes());
    reseal(rig.client(peer), true, &mut early);
    assert_eq!(rig.server.handle_datagram(connection, &early, now), Err(DatagramError::Foreign.into()));
    assert_bystander_is_served(&mut rig, barrel);
}
