//! What becomes of the players when a gateway, the bus or the authority fails.

use std::sync::Arc;
use std::time::Duration;

use repgraph::gateway::{Address, Bus, BusState, GatewayConfig};
use repgraph::{Actor, ActorId, Server, ServerConfig, Vec3};
use repgraph_sim::LinkConfig;

use crate::game::*;
use crate::rig::{AUTHORITY, Rig, SECOND, assert_says};

/// In each tick the pawn is written and called, its player is sent a message, and it calls.
fn chatter(rig: &mut Rig, (player, pawn): (usize, Actor), numbers: std::ops::Range<u32>) {
    for number in numbers {
        rig.authority.set(pawn, Soldier::HEALTH, number as u16).unwrap();
        rig.authority.call(pawn, Shout(number)).unwrap();
        rig.authority.send(rig.connection(player), Chat(number)).unwrap();
        rig.players[player].client.call(rig.authority.id(pawn).unwrap(), Fire(number)).unwrap();
        rig.tick();
    }
}

#[track_caller]
fn assert_all_ran_once(rig: &Rig, (player, pawn): (usize, Actor), count: u32) {
    assert_eq!(rig.ran::<Shout>(player), (0..count).map(Shout).collect::<Vec<_>>());
    assert_eq!(rig.ran::<Chat>(player), (0..count).map(Chat).collect::<Vec<_>>());
    assert_eq!(rig.given::<Fire>(), (0..count).map(Fire).collect::<Vec<_>>());
    assert_eq!(rig.client(player).get(rig.authority.id(pawn).unwrap(), Soldier::HEALTH), Some(count as u16 - 1));
}

#[test]
fn the_players_of_a_killed_gateway_drop_alone_and_take_their_pawns_back_through_another() {
    let mut rig = Rig::new();
    let ((lost, pawn), (other, _)) = (rig.join_with_pawn(0, 0.0), rig.join_with_pawn(1, 0.0));
    rig.gateways[0].is_frozen = true;
    rig.run(11 * SECOND);
    let reason = "transport: the gateway \"east\" was dropped: it was silent for too long";
    assert_eq!(rig.endings(), [(rig.connection(lost), reason.into(), vec![pawn])]);
    let again = rig.join(1, 0.0);
    rig.authority.possess(rig.connection(again), pawn).unwrap();
    rig.run(2);
    assert_eq!(rig.client(again).get(rig.authority.id(pawn).unwrap(), Soldier::AMMO), Some(30));
    assert!(rig.client(other).is_connected());
}

#[test]
fn players_outlast_a_stopped_bus_and_no_call_is_lost_or_run_twice() {
    let mut rig = Rig::new();
    let played = rig.join_with_pawn(0, 0.0);
    rig.board.set_down(true);
    chatter(&mut rig, played, 0..40);
    let heard = rig.client(played.0).link_stats().datagrams_acked;
    chatter(&mut rig, played, 40..60);
    assert!(rig.client(played.0).link_stats().datagrams_acked > heard, "its gateway goes on acking");
    assert_eq!(*rig.state(0), BusState::Stalled);
    rig.board.set_down(false);
    chatter(&mut rig, played, 60..70);
    rig.run(5);
    assert_all_ran_once(&rig, played, 70);
    assert_eq!(*rig.state(0), BusState::Live);
}

#[test]
fn a_bus_that_loses_repeats_and_reorders_changes_nothing() {
    let mut rig = Rig::new();
    let played = rig.join_with_pawn(0, 0.0);
    let mut rough = LinkConfig::lossy(0.3).with_reordering(0.2, Duration::from_millis(120));
    rough.duplicates = 0.2;
    rig.board.set_links(rough);
    chatter(&mut rig, played, 0..300);
    rig.run(3 * SECOND);
    assert_all_ran_once(&rig, played, 300);
}

#[test]
fn a_gateway_that_is_cut_off_for_too_long_tells_its_players_and_joins_again() {
    let mut rig = Rig::new();
    let player = rig.join(0, 0.0);
    rig.board.set_cut(rig.gateways[0].end, true);
    rig.run(11 * SECOND);
    assert_eq!(rig.ending(player), "transport: the world's authority was silent for too long");
    rig.board.set_cut(rig.gateways[0].end, false);
    rig.tick_until(|rig| *rig.state(0) == BusState::Live);
    let (again, pawn) = rig.join_with_pawn(0, 0.0);
    assert!(rig.holds(again, pawn));
}

#[test]
fn a_frozen_gateway_is_sent_a_bounded_amount_and_catches_up_at_its_own_pace() {
    let mut rig = Rig::with_config(|config| config.budget = Some(1_000));
    let (scroll, end) = (rig.authority.spawn(Scroll::default()).unwrap(), rig.gateways[0].end);
    rig.gateways[0].is_frozen = true;
    for step in 0..100 {
        rig.authority.set(scroll, Scroll::BYTES, vec![step; 400_000]).unwrap();
        rig.tick();
    }
    assert!(rig.board.in_flight() * 4_096 < 20 << 20, "of 50 MB, {} messages wait", rig.board.in_flight());
    assert_eq!(rig.authority.gateways().map(|gateway| gateway.ticks_behind > 90).collect::<Vec<_>>(), [true, false]);
    rig.gateways[0].is_frozen = false;
    rig.run(2 * SECOND);
    assert_eq!(rig.gateways[0].server.world().tick(), rig.authority.world().tick());
    assert!(rig.board.bytes_received(end) > 40_000_000);
}

#[test]
fn a_gateway_that_needs_more_than_was_kept_loses_its_players_and_no_call_silently() {
    let mut rig = Rig::with_config(|config| config.max_resend_bytes = 1_000);
    let played = rig.join_with_pawn(0, 0.0);
    rig.board.set_down(true);
    chatter(&mut rig, played, 0..30);
    rig.board.set_down(false);
    rig.run(10);
    assert_says(rig.ending(played.0), "max_resend_bytes");
    assert_eq!(rig.endings().len(), 1);
}

#[test]
fn a_world_and_a_tick_that_are_larger_than_a_message_are_split() {
    let mut rig = Rig::with_config(|config| config.budget = None);
    let bytes = |seed: u32| (0..300_000_u32).map(|at| (at * seed / 7) as u8).collect::<Vec<_>>();
    let scroll = rig.authority.spawn(Scroll { bytes: bytes(3) }).unwrap();
    rig.board.set_links(LinkConfig::lossy(0.1));
    let gateway = rig.add_gateway(GatewayConfig::new("late"));
    let player = rig.join(gateway, 0.0);
    rig.authority.set(scroll, Scroll::BYTES, bytes(5)).unwrap();
    rig.players[player].client.send(File(bytes(9)[..90_000].into())).unwrap();
    let (id, expected) = (rig.authority.id(scroll).unwrap(), Some(bytes(5)));
    rig.tick_until(|rig| !rig.given::<File>().is_empty() && rig.client(player).get(id, Scroll::BYTES) == expected);
}

#[test]
fn after_a_restart_from_a_save_no_client_sees_both_worlds_and_the_old_authority_is_ignored() {
    let mut rig = Rig::new();
    let (player, pawn) = rig.join_with_pawn(0, 0.0);
    let (id, save) = (rig.authority.id(pawn).unwrap(), rig.authority.snapshot());
    rig.authority.set(pawn, Soldier::HEALTH, 1).unwrap();
    rig.run(3);
    rig.board.set_cut(AUTHORITY, true);
    let mut restarted = Server::new(schema(), ServerConfig::default()).unwrap();
    restarted.restore(&save).unwrap();
    restarted.open_to_gateways(rig.board.jack()).unwrap();
    let mut old = std::mem::replace(&mut rig.authority, restarted);
    rig.run(SECOND);
    assert_eq!(rig.ending(player), "transport: the world has a new authority");
    let again = rig.join(0, 0.0);

    // It sends a tick before it learns anything.
    rig.board.set_cut(AUTHORITY, false);
    old.spawn_with_id(ActorId(99), soldier(1.0)).unwrap();
    old.set_position(pawn, Vec3::ONE).unwrap();
    old.tick(rig.now.into());
    assert_eq!((old.bus_state(), old.connections().count()), (Some(&BusState::Superseded), 0));
    drop(old);
    rig.run(SECOND);
    assert_eq!(
        rig.client(again).actors().map(|it| (it.id(), it.get(Soldier::HEALTH))).collect::<Vec<_>>(),
        [(id, Some(100))]
    );
}

#[test]
fn each_side_hears_at_once_when_the_other_stops() {
    let mut rig = Rig::new();
    let (stays, _) = (rig.join(0, 0.0), rig.join(1, 0.0));
    rig.players.pop();
    rig.gateways.pop();
    rig.run(2);
    assert_says(&rig.endings()[0].1, "it has left");
    rig.authority = Server::new(schema(), ServerConfig::default()).unwrap();
    rig.run(5);
    assert_eq!(rig.ending(stays), "transport: the world's authority has stopped");
}

#[test]
fn another_version_of_the_bus_is_an_error_that_names_both() {
    let mut rig = Rig::new();
    let (mut stranger, later): (_, Arc<[u8]>) = (rig.board.jack(), [200, 1, 0, 0, 0, 0, 0, 0, 0, 9, 9].into());
    stranger.listen(Address::AllGateways);
    stranger.send(Address::Authority, &later);
    rig.tick();
    assert_eq!(stranger.poll().map(|answer| answer[0]), Some(1));
    assert_eq!(*rig.state(0), BusState::Live);
    stranger.send(Address::AllGateways, &later);
    rig.tick();
    assert_says(
        format!("{:?}", rig.state(0)),
        "the authority speaks version 200 of the bus, and this gateway version 1",
    );
}

#[test]
fn the_sixty_fifth_gateway_waits_and_says_why() {
    let mut rig = Rig::new();
    (2..64).for_each(|number| _ = rig.add_gateway(GatewayConfig::new(number.to_string())));
    let (player, pawn) = rig.join_with_pawn(63, 0.0);
    assert!(rig.holds(player, pawn));
    let mut surplus = Server::new_gateway(rig.board.jack(), GatewayConfig::new("65"), ServerConfig::default()).unwrap();
    for _ in 0..2 {
        surplus.tick(rig.now.into());
        rig.tick();
    }
    assert_eq!(surplus.bus_state(), Some(&BusState::Joining("an authority has at most 64 gateways".into())));
}
