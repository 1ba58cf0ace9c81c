//! What a client makes of datagrams that pass their check, but that no sound server would send in that order.

use repgraph::internals::Forgery;
use repgraph::{Actor, Client, ClientEvent, ClientState, DatagramError, DisconnectReason, Error};
use repgraph_sim::Rig;

use crate::bits::Bits;
use crate::fixture::*;

/// The client has the rider on the horse, missed that it got off, and now hears that the horse is on the rider.
fn swap_parents_across_a_loss() -> (Rig, [Actor; 2]) {
    let (mut rig, horse) = two_clients(|_| ());
    let rider = rig.server.spawn(Barrel::default()).unwrap();
    rig.server.attach(rider, horse).unwrap();
    rig.settle();
    rig.server.detach(rider).unwrap();
    rig.tick_and_lose_downlink();
    rig.server.attach(horse, rider).unwrap();
    rig.tick();
    (rig, [horse, rider])
}

fn parents(rig: &Rig, actors: [Actor; 2]) -> [Option<repgraph::ActorId>; 2] {
    actors.map(|actor| rig.client(SUSPECT).actor(rig.id(actor)).unwrap().parent())
}

#[test]
fn parents_never_form_a_cycle_on_a_client() {
    let (mut rig, [horse, rider]) = swap_parents_across_a_loss();
    assert!(parents(&rig, [horse, rider]).contains(&None));
    rig.settle();
    assert_eq!(parents(&rig, [horse, rider]), [Some(rig.id(rider)), None]);
    assert!(rig.client(SUSPECT).actor(rig.id(horse)).unwrap().is_attached());
}

#[test]
fn so_two_removals_never_wait_for_each_other() {
    let (mut rig, actors) = swap_parents_across_a_loss();
    actors.into_iter().for_each(|actor| rig.server.despawn(actor).unwrap());
    rig.settle();
    assert!(rig.client(SUSPECT).is_empty());
}

#[test]
fn a_tick_from_before_the_first_is_refused() {
    let (mut rig, barrel) = two_clients(|_| ());
    let (now, client) = (rig.time(), &mut rig.peers[BYSTANDER].client);
    let wrapped = Forgery::to_client(client, u64::MAX - client.server_tick().0).seal();
    assert_eq!(client.handle_datagram(&wrapped, now), Err(DatagramError::Foreign.into()));
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn an_ack_of_what_the_client_never_sent_ends_its_connection() {
    let (mut rig, barrel) = two_clients(|_| ());
    rig.trusts_server = false;
    let (now, client) = (rig.time(), &mut rig.peers[SUSPECT].client);
    let error = DatagramError::Malformed("it acks a datagram that was never sent");
    let forged = Forgery::to_client(client, 0).ack(1000).seal();
    assert_eq!(client.handle_datagram(&forged, now), Err(error.into()));
    assert_eq!(*client.state(), ClientState::Disconnected(DisconnectReason::Protocol(error.to_string())));
    assert_bystander_is_served(&mut rig, barrel);
}

#[test]
fn one_piece_cannot_free_a_flood_of_large_events() {
    let mut rig = Rig::with_config(schema(), |config| config.budget = None);
    let player = join_with(&mut rig, |config| config.max_queued_event_bytes = MIB);
    let barrel = rig.server.spawn(Barrel { items: vec![0; 5000], ..Barrel::default() }).unwrap();
    rig.settle();
    // Each is a bind of channel 0 that changes the list's first item.
    let (id, tick) = (rig.id(barrel), rig.client(player).server_tick().0);
    let edit = |step: u64| {
        let head = Bits::default().golomb(0, 1).sized(tick + step).golomb(5, 0).sized(id.0).golomb(1, 0);
        let facts = head.plain(5, 0).golomb(0, 0).sized(0).sized(0).plain(2, 0).plain(2, 0b10);
        let message = facts.plain(1, 1).golomb(0, 0).golomb(0, 1).plain(1, 1).plain(16, step).bytes();
        [vec![message.len() as u8], message].concat()
    };
    let edits: Vec<u8> = (1..=500).flat_map(edit).collect();
    let (now, client) = (rig.time(), &mut rig.peers[player].client);
    let datagram = Forgery::to_client(client, 500).piece(2, 1, &edits).seal();
    let changes = |client: &mut Client| {
        std::iter::from_fn(|| client.poll_event()).filter(|event| matches!(event, ClientEvent::Changed(..))).count()
    };

    let heap = allocation_counter::measure(|| {
        assert_eq!(client.handle_datagram(&datagram, now), Err(DatagramError::Backlog.into()));
    });
    assert!(heap.bytes_max < 8 * MIB as u64, "{heap:?}");
    let mut seen = changes(client);
    for _ in 0..500 {
        client.handle_datagram(&datagram, now).ok();
        seen += changes(client);
    }
    assert_eq!((seen, client.get(id, Barrel::ITEMS).unwrap()[0]), (500, 500));
}

#[test]
fn endless_resets_cannot_grow_a_clients_queue_for_ever() {
    let mut rig = Rig::new(schema());
    let player = join_with(&mut rig, |config| config.max_reliable_queue = 100);
    let reset = Bits::default().golomb(0, 6).sized(1).sized(u64::MAX).plain(64, 0).bytes();
    let resets = [vec![reset.len() as u8], reset].concat().repeat(500);
    let (now, client) = (rig.time(), &mut rig.peers[player].client);
    let first_error = (0..1000).find_map(|part| {
        while client.poll_event().is_some() {}
        let datagram = Forgery::to_client(client, 0).piece(2, 1 + part * resets.len() as u64, &resets).seal();
        client.handle_datagram(&datagram, now).err()
    });
    assert!(matches!(first_error, Some(Error::Limit { name: "the client's max_reliable_queue", limit: 100, .. })));
}
