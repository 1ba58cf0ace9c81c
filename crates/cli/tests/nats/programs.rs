//! The processes that the tests start. Each ends when it is dropped.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use repgraph_nats::{NatsBus, NatsConfig};
use repgraph_quic::Fingerprint;
use tempfile::TempDir;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);
pub const WORLD: &str = "test-world";

pub struct Running(Child);

impl Running {
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn exit_code(&mut self) -> Option<Option<i32>> {
        self.0.try_wait().unwrap().map(|status| status.code())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[track_caller]
pub fn repeat_until(what: &str, mut frame: impl FnMut() -> bool) {
    let began = Instant::now();
    while !frame() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub struct Nats {
    pub process: Option<Running>,
    pub port: u16,
    folder: TempDir,
}

impl Nats {
    /// With these lines in its configuration, besides JetStream's.
    pub fn start(settings: &str) -> Self {
        Self::start_with(|folder| format!("jetstream {{ store_dir: {folder:?} }}\n{settings}"))
    }

    pub fn start_with(settings: impl FnOnce(&str) -> String) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let settings = format!("listen: 127.0.0.1:{port}\n{}\n", settings(folder.path().to_str().unwrap()));
        std::fs::write(folder.path().join("nats.conf"), settings).unwrap();
        let mut nats = Self { process: None, port, folder };
        nats.resume();
        nats
    }

    /// Starts its process, on the same port and files as before.
    pub fn resume(&mut self) {
        let mut command = Command::new("nats-server");
        command.arg("--config").arg(self.folder.path().join("nats.conf")).stderr(Stdio::piped());
        let mut child = command.spawn().expect("nats-server is on the path (on Debian: apt-get install nats-server)");
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        self.process = Some(Running(child));
        let mut seen = Vec::new();
        assert!(log.by_ref().inspect(|line| seen.push(line.clone())).any(|it| it.contains("is ready")), "{seen:#?}");
        std::thread::spawn(move || log.count());
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub fn bus(&self) -> NatsBus {
        NatsBus::connect(NatsConfig::new(self.url(), WORLD)).unwrap()
    }
}

pub fn repgraph(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_repgraph"));
    command.args(arguments).env_remove("NATS_URL");
    command
}

#[track_caller]
pub fn assert_fails_saying(output: &Output, cause: &str) {
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
}

/// A `repgraph gateway` on free ports.
pub struct Gateway {
    pub process: Running,
    pub address: SocketAddr,
    pub fingerprint: Fingerprint,
    health: String,
}

impl Gateway {
    pub fn start(nats: &Nats, name: &str) -> Self {
        let mut command = repgraph(&["gateway", "--nats", &nats.url(), "--world", WORLD, "--name", name]);
        command.args(["--listen=127.0.0.1:0", "--health=127.0.0.1:0", "--connections=50", "--seconds=600"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().take(2).map(Result::unwrap);
        let (process, text) = (Running(child), lines.collect::<Vec<_>>().join(" "));
        let after = |lead: &str| text.split(lead).nth(1).unwrap().split([',', ' ', '/']).next().unwrap().to_owned();
        let (address, fingerprint) = (after("gateway on ").parse().unwrap(), after("fingerprint ").parse().unwrap());
        Self { process, address, fingerprint, health: after("http://") }
    }

    /// The body of one of its health check's pages.
    pub fn page(&self, path: &str) -> String {
        let (mut stream, mut answer) = (TcpStream::connect(&self.health).unwrap(), String::new());
        stream.write_all(format!("GET {path} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer.split_once("\r\n\r\n").unwrap().1.trim().into()
    }
}
