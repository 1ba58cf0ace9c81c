//! Packets on their way to the socket, sent many to a system call.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::Transmit;

use super::socket::Socket;

const BATCH: usize = 32;
/// How many packets of one connection go down the network stack as one.
const MAX_SEGMENTS: usize = 10;
const RETRY_PAUSE: Duration = Duration::from_micros(200);

pub(crate) struct Outbox {
    socket: Arc<Socket>,
    /// How long to wait for room in a full socket. An I/O thread can afford to, and a game's own thread cannot.
    patience: Duration,
    bytes: Vec<u8>,
    waiting: Vec<Waiting>,
    pub(crate) sent: u64,
    pub(crate) refused: u64,
}

struct Waiting {
    to: SocketAddr,
    from: Option<IpAddr>,
    bytes: Range<usize>,
    segment_size: Option<usize>,
}

impl Outbox {
    pub(crate) fn new(socket: Arc<Socket>, patience: Duration) -> Self {
        Self { socket, patience, bytes: Vec::new(), waiting: Vec::new(), sent: 0, refused: 0 }
    }

    pub(super) fn max_segments(&self) -> usize {
        self.socket.state.max_gso_segments().min(MAX_SEGMENTS)
    }

    /// Takes the packets that QUIC wrote to `buffer`, and leaves it empty for the next.
    pub(super) fn push(&mut self, transmit: &Transmit, buffer: &mut Vec<u8>) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&buffer[..transmit.size]);
        buffer.clear();
        self.waiting.push(Waiting {
            to: transmit.destination,
            from: transmit.src_ip.filter(|_| self.socket.address.ip().is_unspecified()),
            bytes: start..self.bytes.len(),
            segment_size: transmit.segment_size,
        });
        if self.waiting.len() == BATCH {
            self.flush();
        }
    }

    pub(crate) fn flush(&mut self) {
        let mut rest = &self.waiting[..];
        let mut give_up = None;
        while !rest.is_empty() {
            match self.send_some(rest) {
                Ok(count) => {
                    self.sent += rest[..count].iter().map(Waiting::packets).sum::<u64>();
                    rest = &rest[count..];
                }
                Err(error)
                    if error.kind() == io::ErrorKind::WouldBlock
                        && *give_up.get_or_insert_with(|| Instant::now() + self.patience) > Instant::now() =>
                {
                    std::thread::sleep(RETRY_PAUSE);
                }
                // To everything above, this is one more lost packet.
                Err(_) => {
                    self.refused += rest[0].packets();
                    rest = &rest[1..];
                }
            }
        }
        self.waiting.clear();
        self.bytes.clear();
    }

    /// Sends the first of these, and as many after it as the same system call can take.
    fn send_some(&self, waiting: &[Waiting]) -> io::Result<usize> {
        let first = &waiting[0];
        #[cfg(target_os = "linux")]
        {
            let alike = waiting.iter().take_while(|next| next.segment_size.is_none() && next.from == first.from);
            if let count @ 2.. = alike.count() {
                return self.send_many(&waiting[..count]);
            }
        }
        let transmit = quinn_udp::Transmit {
            destination: first.to,
            ecn: None,
            contents: &self.bytes[first.bytes.clone()],
            segment_size: first.segment_size,
            src_ip: first.from,
        };
        self.socket.state.try_send((&self.socket.udp).into(), &transmit).map(|()| 1)
    }

    /// `sendmmsg`, which quinn-udp lacks. Most connections have one packet a tick, so segmentation cannot batch them.
    #[cfg(target_os = "linux")]
    fn send_many(&self, waiting: &[Waiting]) -> io::Result<usize> {
        use std::os::fd::AsRawFd;

        use nix::libc::{in_addr, in_pktinfo, in6_addr, in6_pktinfo};
        use nix::sys::socket::{ControlMessage, MsgFlags, MultiHeaders, SockaddrStorage, sendmmsg};

        let (v4, v6);
        let (source, space) = match waiting[0].from {
            None => (None, None),
            Some(IpAddr::V4(ip)) => {
                let ipi_spec_dst = in_addr { s_addr: u32::from_ne_bytes(ip.octets()) };
                v4 = in_pktinfo { ipi_ifindex: 0, ipi_spec_dst, ipi_addr: in_addr { s_addr: 0 } };
                (Some(ControlMessage::Ipv4PacketInfo(&v4)), Some(nix::cmsg_space!(in_pktinfo)))
            }
            Some(IpAddr::V6(ip)) => {
                v6 = in6_pktinfo { ipi6_ifindex: 0, ipi6_addr: in6_addr { s6_addr: ip.octets() } };
                (Some(ControlMessage::Ipv6PacketInfo(&v6)), Some(nix::cmsg_space!(in6_pktinfo)))
            }
        };
        let contents: Vec<_> = waiting.iter().map(|one| [io::IoSlice::new(&self.bytes[one.bytes.clone()])]).collect();
        let addresses: Vec<_> = waiting.iter().map(|one| Some(SockaddrStorage::from(one.to))).collect();
        let mut headers = MultiHeaders::preallocate(waiting.len(), space);
        let socket = self.socket.udp.as_raw_fd();
        Ok(sendmmsg(socket, &mut headers, &contents, addresses, source.as_slice(), MsgFlags::empty())?.count())
    }
}

impl Waiting {
    fn packets(&self) -> u64 {
        self.segment_size.map_or(1, |size| self.bytes.len().div_ceil(size) as u64)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::UdpSocket;

    use super::*;

    #[test]
    fn a_batch_leaves_in_order_from_the_addresses_that_were_asked_for() {
        let receiver = UdpSocket::bind("127.0.0.1:0").unwrap();
        receiver.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut outbox = Outbox::new(Socket::bind("127.0.0.1:0".parse().unwrap(), 1 << 16).unwrap(), Duration::ZERO);
        let sources = [2, 2, 2, 3, 4, 4].map(|last| IpAddr::from([127, 0, 0, last]));
        for (at, source) in sources.into_iter().enumerate() {
            let to = receiver.local_addr().unwrap();
            outbox.bytes.push(at as u8);
            outbox.waiting.push(Waiting { to, from: Some(source), bytes: at..at + 1, segment_size: None });
        }
        outbox.flush();
        assert_eq!((outbox.sent, outbox.refused), (6, 0));
        for (at, source) in sources.into_iter().enumerate() {
            let mut byte = [0];
            let (_, from) = receiver.recv_from(&mut byte).unwrap();
            assert_eq!((usize::from(byte[0]), from.ip()), (at, source));
        }
    }
}
