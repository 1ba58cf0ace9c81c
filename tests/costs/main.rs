//! What changes cost, counted in allocations and bytes.

mod lists;
mod properties;

use allocation_counter::AllocationInfo;
use repgraph::{Client, ClientEvent};
use repgraph_sim::Rig;

/// Ticks, and measures the first client as it takes in its datagrams and hands each event to `handle`.
fn frame(rig: &mut Rig, mut handle: impl FnMut(&Client, ClientEvent)) -> AllocationInfo {
    rig.tick_server();
    let (now, peer) = (rig.now, &mut rig.peers[0]);
    let datagrams: Vec<_> = std::iter::from_fn(|| peer.down.receive(now)).collect();
    let cost = allocation_counter::measure(|| {
        datagrams.iter().for_each(|datagram| peer.client.handle_datagram(datagram, now.into()).unwrap());
        while let Some(event) = peer.client.poll_event() {
            handle(&peer.client, event);
        }
    });
    rig.tick_clients();
    cost
}
