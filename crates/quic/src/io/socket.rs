//! A non-blocking UDP socket that is read in batches.

use std::io::{self, IoSliceMut};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;

use bytes::BytesMut;
use quinn_udp::{BATCH_SIZE, RecvMeta, UdpSocketState};
use socket2::{Domain, Protocol, Type};

use crate::{Error, Result};

/// The system may join a run of packets from one sender into a single buffer of up to this size.
const JOINED_BYTES: usize = 64 * 1024;
/// No peer is told that it may send more than this.
const MAX_PACKET_BYTES: usize = 1_500;

pub(crate) struct Socket {
    pub(crate) udp: UdpSocket,
    pub(super) state: UdpSocketState,
    pub(crate) address: SocketAddr,
    /// What the system granted, which may be far less than was asked for.
    pub(crate) receive_buffer: usize,
    joins_packets: bool,
}

/// One UDP packet as it arrived.
pub(crate) struct Packet {
    pub(crate) from: SocketAddr,
    /// The local address that it was sent to, from which a host with several must answer.
    pub(crate) to: Option<IpAddr>,
    pub(crate) bytes: BytesMut,
}

pub(crate) struct Reader {
    socket: Arc<Socket>,
    buffers: Vec<u8>,
}

impl Socket {
    pub(crate) fn bind(address: SocketAddr, buffer_bytes: usize) -> Result<Arc<Self>> {
        Self::open(address, buffer_bytes, |_| Ok(())).map(Arc::new).map_err(|cause| match cause.kind() {
            io::ErrorKind::AddrInUse => Error::PortInUse(address),
            _ => Error::Socket { address, cause },
        })
    }

    /// A socket for each shard, all on one port, where the system can sort packets among them. Elsewhere, one.
    pub(crate) fn bind_shards(address: SocketAddr, buffer_bytes: usize, shards: usize) -> Result<Vec<Arc<Self>>> {
        // It does not share the port until it has it, so a port that is in use is still refused.
        let first = Self::bind(address, buffer_bytes)?;
        let others = if shards > 1 { first.share_port(buffer_bytes, shards).unwrap_or_default() } else { Vec::new() };
        Ok([first].into_iter().chain(others).collect())
    }

    #[cfg(target_os = "linux")]
    fn share_port(&self, buffer_bytes: usize, shards: usize) -> io::Result<Vec<Arc<Self>>> {
        socket2::SockRef::from(&self.udp).set_reuse_port(true)?;
        let open = |_| Self::open(self.address, buffer_bytes, |socket| socket.set_reuse_port(true)).map(Arc::new);
        let others = (1..shards).map(open).collect::<io::Result<_>>()?;
        super::routing::steer_by_shard(&self.udp, shards).map(|()| others)
    }

    #[cfg(not(target_os = "linux"))]
    fn share_port(&self, _buffer_bytes: usize, _shards: usize) -> io::Result<Vec<Arc<Self>>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn open(
        address: SocketAddr,
        buffer_bytes: usize,
        prepare: impl FnOnce(&socket2::Socket) -> io::Result<()>,
    ) -> io::Result<Self> {
        let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, Some(Protocol::UDP))?;
        if address.is_ipv6() && address.ip().is_unspecified() {
            // Where the system has no dual-stack sockets, IPv6 alone is still what was asked for.
            socket.set_only_v6(false).ok();
        }
        // Linux grants what it can. The BSDs refuse a size over their limit, so ask again for less.
        let sizes = || std::iter::successors(Some(buffer_bytes.min(1 << 30)), |size| Some(size / 2)).take(16);
        sizes().find(|&size| socket.set_recv_buffer_size(size).is_ok());
        sizes().find(|&size| socket.set_send_buffer_size(size).is_ok());
        prepare(&socket)?;
        socket.bind(&address.into())?;
        // Linux reports twice the size, to cover its own bookkeeping.
        let receive_buffer = socket.recv_buffer_size()? / if cfg!(target_os = "linux") { 2 } else { 1 };
        let udp = UdpSocket::from(socket);
        let (state, address) = (UdpSocketState::new((&udp).into())?, udp.local_addr()?);
        let joins_packets = ask_for_less(&udp, address).is_err();
        Ok(Self { state, address, udp, receive_buffer, joins_packets })
    }
}

/// Turns off what quinn-udp asks to be told of each packet, and we do not use. Packets of a game seldom come in runs, and
/// without room for those the read buffers lie close together.
#[cfg(target_os = "linux")]
fn ask_for_less(udp: &UdpSocket, address: SocketAddr) -> io::Result<()> {
    use nix::sys::socket::{setsockopt, sockopt};

    setsockopt(udp, sockopt::IpRecvTos, &false).ok();
    setsockopt(udp, sockopt::Ipv6RecvTClass, &false).ok();
    setsockopt(udp, sockopt::ReceiveTimestampns, &false).ok();
    if !address.ip().is_unspecified() {
        setsockopt(udp, sockopt::Ipv4PacketInfo, &false).ok();
        setsockopt(udp, sockopt::Ipv6RecvPacketInfo, &false).ok();
    }
    Ok(setsockopt(udp, sockopt::UdpGroSegment, &false)?)
}

#[cfg(not(target_os = "linux"))]
fn ask_for_less(_udp: &UdpSocket, _address: SocketAddr) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

impl Reader {
    pub(crate) fn new(socket: Arc<Socket>) -> Self {
        // With room to spare, so that a packet which was cut to fit is seen to be too large.
        let each = if socket.joins_packets { JOINED_BYTES } else { MAX_PACKET_BYTES + 100 };
        Self { socket, buffers: vec![0; BATCH_SIZE * each] }
    }

    /// Reads one batch with one system call. Returns whether more may be waiting.
    pub(crate) fn read(&mut self, mut each: impl FnMut(Packet)) -> bool {
        let size = self.buffers.len() / BATCH_SIZE;
        let mut chunks = self.buffers.chunks_mut(size);
        let mut buffers: [_; BATCH_SIZE] = std::array::from_fn(|_| IoSliceMut::new(chunks.next().unwrap_or_default()));
        let mut metas = [RecvMeta::default(); BATCH_SIZE];
        let count = match self.socket.state.recv((&self.socket.udp).into(), &mut buffers, &mut metas) {
            Ok(count) => count,
            // Windows reports here that an earlier packet bounced, which says nothing about those waiting.
            Err(error) => return error.kind() == io::ErrorKind::ConnectionReset,
        };
        for (meta, buffer) in metas.iter().zip(&buffers).take(count) {
            if (1..=MAX_PACKET_BYTES).contains(&meta.stride) {
                for bytes in buffer[..meta.len].chunks(meta.stride) {
                    each(Packet { from: meta.addr, to: meta.dst_ip, bytes: bytes.into() });
                }
            }
        }
        count == BATCH_SIZE
    }
}
