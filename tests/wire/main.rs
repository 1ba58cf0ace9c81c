//! Real datagrams are what docs/wire-format.md says they are, field by field and byte by byte.

mod bits;
mod kernels;

use std::time::Duration;

use repgraph::{Call, Client, ClientConfig, ConnectionId, Replicate, Schema, Server, ServerConfig, Vec3, Viewer};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use self::bits::Bits;

const NONCE: u64 = 7;

#[derive(Replicate)]
struct Barrel {
    #[net(position, precision = 0.01)]
    position: Vec3,
    health: u8,
}

#[derive(Call)]
#[net(message)]
struct Chat(String);

struct Talk {
    server: Server,
    client: Client,
    connection: ConnectionId,
    now: Duration,
    datagrams: Vec<Vec<u8>>,
}

impl Talk {
    /// The client speaks, and then the server.
    fn round(&mut self, play: impl FnOnce(&mut Server)) {
        while let Some(datagram) = self.client.poll_datagram(self.now.into()) {
            self.server.handle_datagram(self.connection, datagram, self.now.into()).unwrap();
            self.datagrams.push(datagram.to_vec());
        }
        play(&mut self.server);
        self.now += Duration::from_millis(10);
        self.server.tick(self.now.into());
        while let Some(datagram) = self.server.poll_datagram() {
            self.client.handle_datagram(datagram.bytes, self.now.into()).unwrap();
            self.datagrams.push(datagram.bytes.to_vec());
        }
    }
}

/// The connection that the page's example follows.
fn real_datagrams() -> Vec<Vec<u8>> {
    let schema = Schema::builder().class::<Barrel>().call::<Chat>().build().unwrap();
    let (mut config, now) = (ClientConfig::default(), Duration::ZERO);
    (config.nonce, config.login) = (Some(NONCE), b"me".to_vec());
    let mut server = Server::new(schema.clone(), ServerConfig::default()).unwrap();
    let connection = server.connect(now.into()).unwrap();
    server.set_viewers(connection, &[Viewer::at([0.0; 3])]).unwrap();
    let barrel = server.spawn(Barrel { position: Vec3::new(1.0, -0.5, 0.0), health: 100 }).unwrap();
    let mut talk = Talk { server, client: Client::new(schema, config).unwrap(), connection, now, datagrams: vec![] };
    talk.round(|_| ());
    talk.round(|server| server.accept(connection).unwrap());
    talk.round(|server| server.set_position(barrel, [1.03, -0.52, 0.0]).unwrap());
    talk.client.send(Chat("hi".into())).unwrap();
    talk.round(|server| server.despawn(barrel).unwrap());
    talk.round(|server| server.disconnect(connection, "bye").unwrap());
    talk.datagrams
}

fn number(text: &str) -> u64 {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16)).unwrap()
}

/// The bytes that an example lists, and those that its fields make.
fn read_example(block: &str) -> (Vec<u8>, Vec<u8>) {
    let (mut listed, mut bits) = (Vec::new(), Bits::default());
    for line in block.lines().filter(|line| !line.is_empty()) {
        if let Some(hex) = line.strip_prefix("= ") {
            listed.extend(hex.split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()));
            continue;
        }
        for field in line.split('|').next().unwrap().split_whitespace() {
            let (code, value) = field.split_once(':').unwrap();
            bits = match code.split_at(1) {
                ("u", width) => bits.plain(width.parse().unwrap(), number(value)),
                ("g", order) => bits.golomb(order.parse().unwrap(), number(value)),
                ("s", "") => bits.sized(number(value)),
                _ => panic!("{code} is not a code"),
            };
        }
    }
    (listed, bits.bytes())
}

#[test]
fn the_examples_are_real_datagrams() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/wire-format.md")).unwrap();
    let blocks = page.split("```text").skip(1).map(|rest| rest.split("```").next().unwrap());
    let (examples, real) = (blocks.map(read_example).collect::<Vec<_>>(), real_datagrams());
    assert_eq!(examples.len(), 11, "the datagrams are {real:02x?}");
    assert_eq!(examples.len(), real.len());
    for (index, ((listed, from_fields), datagram)) in examples.iter().zip(&real).enumerate() {
        assert_eq!(listed, datagram, "the bytes of example {index}, of {real:02x?}");
        assert_eq!(from_fields, datagram, "the fields of example {index}");
    }
}

#[test]
fn the_checks_follow_their_formulas() {
    let real = real_datagrams();
    let token = u64::from_le_bytes(real[1][13..21].try_into().unwrap());
    let key = xxh3_64_with_seed(&NONCE.to_le_bytes(), token);
    for handshake in [0, 1, 2, 10].map(|index| &real[index]) {
        assert_eq!(handshake[1..5], (xxh3_64(&handshake[5..]) as u32 ^ u32::from(handshake[0])).to_le_bytes());
    }
    // Each with the size of its check, its sequence number and its tick.
    for (index, size, sequence, tick) in [(3, 4, 1, 1_u64), (4, 2, 1, 2), (5, 4, 2, 2), (6, 2, 2, 3)] {
        let (check, body) = real[index][4..].split_at(size);
        assert_eq!(check, &xxh3_64_with_seed(body, key ^ sequence ^ tick.rotate_left(32)).to_le_bytes()[..size]);
    }
}
