//! A game with an inspector, and a browser's side of HTTP.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use repgraph::{Actor, Replicate, Schema, Vec3};
use repgraph_inspect::{Inspector, InspectorConfig};
use repgraph_sim::Rig;
use serde_json::Value;

/// Only there so that a test that would hang fails instead.
pub const HANG: Duration = Duration::from_secs(120);
pub const WIDE_VIEW: &str = "/api/frame?left=-2000&bottom=-2000&right=2000&top=2000&cell=100";

#[derive(Replicate)]
pub struct Rock {
    #[net(position)]
    pub position: Vec3,
    pub wear: u32,
}

#[derive(Replicate)]
#[net(dormancy = all)]
pub struct Door {
    #[net(position)]
    pub position: Vec3,
    pub is_open: bool,
}

pub fn schema() -> Schema {
    Schema::builder().class::<Rock>().class::<Door>().build().unwrap()
}

pub fn any_port() -> InspectorConfig {
    let mut config = InspectorConfig::default();
    config.listen = (Ipv4Addr::LOCALHOST, 0).into();
    config
}

pub struct Game {
    pub rig: Rig,
    pub inspector: Inspector,
    /// What the game lends to its filters.
    pub is_foggy: bool,
}

impl Game {
    pub fn new() -> Self {
        Self::of(Rig::new(schema()), any_port())
    }

    pub fn of(rig: Rig, config: InspectorConfig) -> Self {
        Self { rig, inspector: Inspector::with_config(config).unwrap(), is_foggy: false }
    }

    pub fn address(&self) -> SocketAddr {
        self.inspector.local_addr()
    }

    pub fn rock(&mut self, x: f32, y: f32) -> Actor {
        self.rig.server.spawn(Rock { position: Vec3::new(x, y, 0.0), wear: 0 }).unwrap()
    }

    pub fn door(&mut self, x: f32, y: f32) -> Actor {
        self.rig.server.spawn(Door { position: Vec3::new(x, y, 0.0), is_open: false }).unwrap()
    }

    pub fn update(&mut self) {
        self.inspector.update_with(&mut self.rig.server, &self.is_foggy);
    }

    /// Updates, with no tick, so that the world stays as the test left it.
    pub fn update_until(&mut self, mut is_done: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            assert!(start.elapsed() < HANG, "it never happened");
            self.update();
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Sends a request line and headers, as they are.
    pub fn send(&mut self, head: &str) -> Response {
        let (address, head) = (self.address(), head.to_owned());
        let browser = thread::spawn(move || exchange(address, &head));
        self.update_until(|_| browser.is_finished());
        browser.join().unwrap()
    }

    pub fn get(&mut self, path: &str) -> Response {
        self.send(&get(path))
    }

    pub fn json(&mut self, path: &str) -> Value {
        let response = self.get(path);
        assert_eq!(response.status, 200, "{}", response.body);
        serde_json::from_str(&response.body).unwrap()
    }
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

pub fn get(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: localhost")
}

pub fn exchange(address: SocketAddr, head: &str) -> Response {
    let (mut socket, mut text) = (TcpStream::connect(address).unwrap(), String::new());
    socket.set_read_timeout(Some(HANG)).unwrap();
    // A server that refuses early resets the socket, after its answer.
    socket.write_all(format!("{head}\r\nConnection: close\r\n\r\n").as_bytes()).ok();
    socket.read_to_string(&mut text).ok();
    let (head, body) = text.split_once("\r\n\r\n").expect("a response");
    Response { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}
