//! Which I/O thread owns a packet. Its connection id says, so a client keeps its thread when its address changes.

use std::time::Duration;

use quinn_proto::{ConnectionId, ConnectionIdGenerator, RandomConnectionIdGenerator};

/// A shard is named by one byte.
pub(crate) const MAX_SHARDS: usize = 256;
const ID_BYTES: usize = 8;

/// Makes connection ids that are random but for their first byte, which is the shard.
pub(super) struct ShardIds {
    shard: u8,
    random: RandomConnectionIdGenerator,
}

impl ShardIds {
    pub(super) fn new(shard: usize) -> Self {
        Self { shard: shard as u8, random: RandomConnectionIdGenerator::new(ID_BYTES) }
    }
}

impl ConnectionIdGenerator for ShardIds {
    fn generate_cid(&mut self) -> ConnectionId {
        let mut id = self.random.generate_cid();
        id[0] = self.shard;
        id
    }

    fn cid_len(&self) -> usize {
        ID_BYTES
    }

    fn cid_lifetime(&self) -> Option<Duration> {
        None
    }
}

/// A client's first packets carry a random id of its own choosing, which spreads new clients over the shards.
pub(crate) fn shard_of(packet: &[u8], shards: usize) -> usize {
    // RFC 8999: the id follows the first byte, or in a long header the version and the id's length too.
    let is_long = packet.first().is_some_and(|first| first & 0x80 != 0);
    packet.get(if is_long { 6 } else { 1 }).map_or(0, |&byte| usize::from(byte) % shards)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_header_forms_lead_to_the_shard_that_made_the_id() {
        let id = ShardIds::new(2).generate_cid();
        assert_eq!(shard_of(&[&[0x40][..], &id].concat(), 3), 2);
        assert_eq!(shard_of(&[&[0xc0, 0, 0, 0, 1, 8][..], &id].concat(), 3), 2);
    }

    #[test]
    fn a_packet_too_short_for_an_id_goes_to_the_first_shard() {
        assert_eq!([shard_of(&[], 3), shard_of(&[0x40], 3), shard_of(&[0xc0, 1, 1], 3)], [0; 3]);
    }
}
