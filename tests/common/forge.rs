//! Changes datagrams as a hostile peer could.

use repgraph::internals::reseal;
use repgraph_sim::Rig;

/// Lets `forge` change each of a peer's datagrams that is in flight, both ways, and gives it a right check again.
pub fn forge_in_flight(rig: &mut Rig, peer: usize, mut forge: impl FnMut(&mut Vec<u8>)) {
    let peer = &mut rig.peers[peer];
    for (to_server, link) in [(true, &mut peer.up), (false, &mut peer.down)] {
        for mut datagram in link.take_in_flight() {
            forge(&mut datagram);
            reseal(&peer.client, to_server, &mut datagram);
            link.inject(&datagram, rig.now);
        }
    }
}
