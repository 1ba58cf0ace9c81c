//! Which I/O thread owns a packet. Its connection id says, so a client keeps its thread when its address changes.

use std::time::Duration;

use quinn_proto::{ConnectionId, ConnectionIdGenerator, RandomConnectionIdGenerator};

/// A shard is named by one byte.
pub(crate) const MAX_SHARDS: usize = 256;
const ID_BYTES: usize = 8;
// RFC 8999: the id follows the first byte, or in a long header the version and the id's length too.
const LONG_HEADER: u8 = 0x80;
const ID_IN_SHORT_HEADER: usize = 1;
const ID_IN_LONG_HEADER: usize = 6;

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
    let is_long = packet.first().is_some_and(|first| first & LONG_HEADER != 0);
    packet
        .get(if is_long { ID_IN_LONG_HEADER } else { ID_IN_SHORT_HEADER })
        .map_or(0, |&byte| usize::from(byte) % shards)
}

/// Has the kernel do [`shard_of`] for the sockets that share this one's port, numbered as they were bound.
#[cfg(target_os = "linux")]
pub(super) fn steer_by_shard(socket: &std::net::UdpSocket, shards: usize) -> std::io::Result<()> {
    use nix::libc::{
        BPF_A, BPF_ABS, BPF_ALU, BPF_B, BPF_JA, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_MOD, BPF_RET, sock_filter,
        sock_fprog,
    };
    use nix::sys::socket::{setsockopt, sockopt::AttachReusePortCbpf};

    let step = |code: u32, k: usize| sock_filter { code: code as u16, jt: 0, jf: 0, k: k as u32 };
    let load_byte = |offset| step(BPF_LD | BPF_B | BPF_ABS, offset);
    let mut program = [
        load_byte(0),
        sock_filter { jf: 2, ..step(BPF_JMP | BPF_JSET | BPF_K, LONG_HEADER.into()) },
        load_byte(ID_IN_LONG_HEADER),
        step(BPF_JMP | BPF_JA, 1),
        load_byte(ID_IN_SHORT_HEADER),
        step(BPF_ALU | BPF_MOD | BPF_K, shards),
        step(BPF_RET | BPF_A, 0),
    ];
    let program = sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    Ok(setsockopt(socket, AttachReusePortCbpf, &program)?)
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
    #[cfg(target_os = "linux")]
    fn the_kernel_gives_each_packet_to_the_socket_of_its_shard() {
        let sockets = crate::io::socket::Socket::bind_shards("127.0.0.1:0".parse().unwrap(), 1 << 16, 3).unwrap();
        let sender = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        for packet in (0..7).flat_map(|id| [vec![0x40, id, 9], vec![0xc0, 0, 0, 0, 1, 8, id]]).chain([vec![0xc0, 1]]) {
            sender.send_to(&packet, sockets[0].address).unwrap();
            let (socket, mut buffer) = (&sockets[shard_of(&packet, 3)].udp, [0; 16]);
            socket.set_nonblocking(false).unwrap();
            socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
            let size = socket.recv(&mut buffer).unwrap();
            assert_eq!(buffer[..size], packet);
        }
    }

    #[test]
    fn a_packet_too_short_for_an_id_goes_to_the_first_shard() {
        assert_eq!([shard_of(&[], 3), shard_of(&[0x40], 3), shard_of(&[0xc0, 1, 1], 3)], [0; 3]);
    }
}
