//! A client's limit on unpolled events bounds the memory that they really take, whatever they hold.

use std::collections::BTreeMap;

use repgraph::{Actor, Call, Client, DatagramError, Replicate, Schema};
use repgraph_sim::Rig;

use crate::fixture::MIB;

const LEN: usize = 1000;

#[derive(Replicate, Default)]
struct Board {
    flags: Vec<bool>,
    scores: BTreeMap<u16, u8>,
    text: String,
    turn: u32,
}

#[derive(Call)]
#[net(message)]
struct Survey(Vec<bool>);

#[derive(Call)]
#[net(multicast)]
struct Reveal(Vec<bool>);

fn board() -> Board {
    let scores = (0..LEN as u16).map(|key| (key, 0)).collect();
    Board { flags: vec![false; LEN], scores, text: "a".repeat(4000), turn: 0 }
}

/// Takes a step on each tick until the client, which never polls, refuses more. Then weighs what polling frees.
#[track_caller]
fn assert_full_at_the_limit(mut step: impl FnMut(&mut Rig, &mut Actor, usize)) {
    let schema = Schema::builder().class::<Board>().call::<Survey>().call::<Reveal>().build().unwrap();
    let mut rig = Rig::with_config(schema.clone(), |config| config.budget = None);
    let mut config = rig.client_config();
    config.max_queued_event_bytes = 2 * MIB;
    rig.connect(Client::new(schema, config).unwrap());
    let mut actor = rig.server.spawn(board()).unwrap();
    rig.server.set_owner(actor, rig.connection(0)).unwrap();
    rig.settle();

    let is_full = (0..40_000).any(|count| {
        step(&mut rig, &mut actor, count);
        rig.tick_server();
        let (now, peer, mut is_full) = (rig.now, &mut rig.peers[0], false);
        while let Some(datagram) = peer.down.receive(now) {
            is_full |= peer.client.handle_datagram(&datagram, now.into()) == Err(DatagramError::Backlog.into());
        }
        while let Some(datagram) = peer.client.poll_datagram(now.into()) {
            rig.server.handle_datagram(peer.connection, datagram, now.into()).unwrap();
        }
        is_full
    });
    let heap = allocation_counter::measure(|| while rig.peers[0].client.poll_event().is_some() {});
    let share = -heap.bytes_current as f64 / (2 * MIB) as f64;
    assert!(is_full && (0.5..1.1).contains(&share), "the events took {share} of the limit");
    rig.settle();
    assert!(rig.client(0).actor(rig.id(actor)).unwrap().get(Board::FLAGS) == rig.server.get(actor, Board::FLAGS).ok());
}

#[test]
fn edits_of_a_list_count_each_copy_of_it() {
    assert_full_at_the_limit(|rig, &mut board, count| {
        rig.server.update(board, Board::FLAGS, |flags| flags[count % LEN] ^= true).unwrap();
    });
}

#[test]
fn so_do_edits_of_a_map() {
    assert_full_at_the_limit(|rig, &mut board, count| {
        rig.server.update(board, Board::SCORES, |scores| _ = scores.insert(0, count as u8)).unwrap();
    });
}

#[test]
fn a_value_that_comes_again_with_no_notice_counts() {
    for is_apart in [false, true] {
        assert_full_at_the_limit(|rig, &mut board, count| {
            if !is_apart || count % 4 == 0 {
                rig.server.set(board, Board::TURN, count as u32 + 1).unwrap();
            }
            if !is_apart || count % 4 == 2 {
                rig.server.update(board, Board::FLAGS, |flags| flags[0] = true).unwrap();
                rig.server.update(board, Board::FLAGS, |flags| flags[0] = false).unwrap();
            }
        });
    }
}

#[test]
fn a_removal_counts_the_state_that_it_hands_over() {
    assert_full_at_the_limit(|rig, actor, count| {
        if count % 4 == 0 {
            rig.server.despawn(*actor).unwrap();
            *actor = rig.server.spawn(board()).unwrap();
            rig.server.set_owner(*actor, rig.connection(0)).unwrap();
        }
    });
}

#[test]
fn calls_and_messages_count_at_their_decoded_size() {
    assert_full_at_the_limit(|rig, _, _| rig.server.send(rig.connection(0), Survey(vec![true; LEN])).unwrap());
    assert_full_at_the_limit(|rig, &mut board, _| rig.server.call(board, Reveal(vec![true; LEN])).unwrap());
}
