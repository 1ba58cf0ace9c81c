//! Classes and their properties: types, components, conditions, notices, and the class hash.

#[path = "../common/mod.rs"]
mod common;

mod collections;
mod components;
mod conditions;
mod elements;
mod hash;
mod identity;
mod notices;
mod references;
mod secrecy;
mod settings;
mod ticks;
mod types;

use repgraph::{Actor, Change, ClientEvent, Replicate};
use repgraph_sim::Rig;

/// An actor, or one of its components, as a client shows it.
#[track_caller]
fn seen<C: Replicate>(rig: &Rig, peer: usize, actor: Actor) -> C {
    rig.client(peer).actor(rig.id(actor)).expect("an actor that it holds").read().expect("the class or a component")
}

/// Takes a client's events, and keeps the change notices.
fn take_changes(rig: &mut Rig, peer: usize) -> Vec<Change> {
    let change = |event| if let ClientEvent::Changed(_, change) = event { Some(change) } else { None };
    rig.take_events(peer).into_iter().filter_map(change).collect()
}

/// Settles, and takes the one change notice that a client must then have had.
#[track_caller]
fn settle_to_one_change(rig: &mut Rig, peer: usize) -> Change {
    rig.settle();
    let mut changes = take_changes(rig, peer);
    assert_eq!(changes.len(), 1, "{changes:?}");
    changes.remove(0)
}

/// Ticks, and returns the bytes that the server sent to a client in that tick.
fn bytes_of_a_tick(rig: &mut Rig, peer: usize) -> usize {
    rig.tick();
    rig.peers[peer].last_sent.iter().map(Vec::len).sum()
}

/// The size of a keep-alive with no ack in it. It leaves the rig settled.
fn empty_datagram(rig: &mut Rig, peer: usize) -> usize {
    rig.settle();
    let smallest = (0..120).map(|_| bytes_of_a_tick(rig, peer)).filter(|&bytes| bytes > 0).min();
    smallest.expect("a keep-alive")
}
