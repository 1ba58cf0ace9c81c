//! A client, and its datagrams.

pub mod actors;
pub mod calls;
pub mod events;

use std::ffi::{c_char, c_void};
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use repgraph::{Client, ClientState, Time};
#[cfg(not(target_family = "wasm"))]
use repgraph_quic::{QuicClient, QuicClientConfig, Trust};

use crate::handles::{Handle, Kind, Object};
use crate::pointers::{Growing, Out, bytes, text};
use crate::status::{Result, Status, guard, guard_poll};
use crate::value::{Lent, Slice};

/// A client's settings. Zero or null is each one's default.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ClientConfig {
    /// `sizeof(RepgraphClientConfig)`
    pub struct_size: u32,
    /// How long a silent server is waited for: over 500, and 10,000 by default.
    pub timeout_ms: u32,
    /// Tells this attempt from earlier ones. Random by default.
    pub nonce: u64,
    /// What the server's game accepts or refuses it by.
    pub login: Slice,
    /// The most times a second that it sends. By default, on every frame that has something.
    pub send_rate: f32,
    /// `HOST:PORT`, to connect over QUIC. With null, the game moves the datagrams itself.
    pub server: *const c_char,
    /// The one certificate to accept, as 64 hexadecimal digits. By default, any that the system trusts.
    pub fingerprint: *const c_char,
    /// Or a PEM file of the authorities to trust.
    pub authorities_file: *const c_char,
}

// SAFETY: it begins with its size, and has only numbers and pointers.
unsafe impl Growing for ClientConfig {
    const NAME: &str = "config";
}

/// Where a client stands.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ClientInfo {
    /// `sizeof(RepgraphClientInfo)`
    pub struct_size: u32,
    /// It was accepted, and has not ended.
    pub is_connected: bool,
    /// It has ended.
    pub has_ended: bool,
    /// It has ended, and has nothing more to send.
    pub is_finished: bool,
    /// It has every actor that is relevant to it.
    pub is_caught_up: bool,
    /// The newest tick that it has heard of.
    pub server_tick: u64,
    /// The tick that an input is due for, or zero.
    pub next_input_tick: u64,
    /// The tick, with its fraction, that samples are taken at.
    pub view_tick: f64,
    /// The round trip.
    pub rtt_ms: f64,
}

// SAFETY: it begins with its size, and has only numbers and flags.
unsafe impl Growing for ClientInfo {
    const NAME: &str = "info";
}

pub(crate) struct ClientObject {
    engine: Engine,
    /// The event that was polled last, which reads may ask about.
    event: Option<repgraph::ClientEvent>,
    lent_by_event: Lent,
    lent_by_read: Lent,
}

enum Engine {
    Bare(Box<Client>),
    #[cfg(not(target_family = "wasm"))]
    Quic(Box<QuicClient>),
}

impl Object for ClientObject {
    const KIND: Kind = Kind::Client;
}

impl Engine {
    #[cfg(not(target_family = "wasm"))]
    unsafe fn new(client: Client, config: &ClientConfig) -> Result<Self> {
        use crate::pointers::optional_text;
        let Some(server) = optional_text(config.server, "server")? else {
            return match config.fingerprint.is_null() && config.authorities_file.is_null() {
                true => Ok(Self::Bare(client.into())),
                false => Err(Status::Invalid.because("a fingerprint and authorities are for QUIC: set server too")),
            };
        };
        let pinned = optional_text(config.fingerprint, "fingerprint")?;
        let trust = match (pinned, optional_text(config.authorities_file, "authorities_file")?) {
            (Some(_), Some(_)) => return Err(Status::Invalid.because("give a fingerprint or authorities, not both")),
            (Some(fingerprint), None) => Trust::fingerprint(fingerprint.parse()?),
            (None, Some(file)) => Trust::authorities_from_pem_file(file)?,
            (None, None) => Trust::system()?,
        };
        let mut quic = QuicClientConfig::new(server, trust);
        if config.timeout_ms != 0 {
            quic.connect_timeout = client.config().timeout;
        }
        Ok(Self::Quic(QuicClient::connect(client, quic)?.into()))
    }

    #[cfg(target_family = "wasm")]
    unsafe fn new(client: Client, _: &ClientConfig) -> Result<Self> {
        Ok(Self::Bare(client.into()))
    }

    fn bare(&mut self) -> Result<&mut Client> {
        match self {
            Self::Bare(client) => Ok(client),
            #[cfg(not(target_family = "wasm"))]
            Self::Quic(_) => Err(Status::Invalid.because("this client is on QUIC, which moves its datagrams")),
        }
    }
}

impl Deref for Engine {
    type Target = Client;

    fn deref(&self) -> &Client {
        match self {
            Self::Bare(client) => client,
            #[cfg(not(target_family = "wasm"))]
            Self::Quic(client) => client,
        }
    }
}

impl DerefMut for Engine {
    fn deref_mut(&mut self) -> &mut Client {
        match self {
            Self::Bare(client) => client,
            #[cfg(not(target_family = "wasm"))]
            Self::Quic(client) => client,
        }
    }
}

pub(crate) fn time(nanoseconds: u64) -> Time {
    Duration::from_nanos(nanoseconds).into()
}

/// A config's `timeout_ms`, if it is set. The engine's own refusal would name a setting that C does not have.
pub(crate) fn timeout(milliseconds: u32, keep_alive: Duration) -> Result<Option<Duration>> {
    match Duration::from_millis(milliseconds.into()) {
        Duration::ZERO => Ok(None),
        timeout if timeout > keep_alive => Ok(Some(timeout)),
        _ => Err(Status::Invalid.because(format!(
            "timeout_ms is {milliseconds}; it must be over {}, which is how long an idle connection is silent",
            keep_alive.as_millis()
        ))),
    }
}

/// A datagram that is not used is normal on a real network, so that is no failure.
pub(crate) fn taken(result: repgraph::Result<()>) -> Result {
    match result {
        Err(repgraph::Error::Datagram(_)) => Ok(()),
        result => Ok(result?),
    }
}

fn with_client(client: Handle, work: impl FnOnce(&mut Engine) -> Result) -> Status {
    guard(|| ClientObject::with(client, |client| work(&mut client.engine)))
}

/// Makes a client, which starts to connect. `config` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_new(
    schema: Handle,
    config: *const ClientConfig,
    client: *mut Handle,
) -> Status {
    guard(|| {
        let (out, given) = (Out::new(client, "client")?, ClientConfig::read(config)?);
        let mut config = repgraph::ClientConfig::default();
        config.login = bytes(given.login.data, given.login.length, "login")?.into();
        config.nonce = Some(given.nonce).filter(|&nonce| nonce != 0);
        config.send_rate = Some(given.send_rate).filter(|&rate| rate != 0.0);
        config.timeout = timeout(given.timeout_ms, config.keep_alive)?.unwrap_or(config.timeout);
        let engine = Engine::new(Client::new(crate::schema::get(schema)?, config)?, &given)?;
        let client =
            ClientObject { engine, event: None, lent_by_event: Lent::default(), lent_by_read: Lent::default() };
        client.into_handle().map(|handle| out.set(handle))
    })
}

/// Begins a frame: takes in what has come over QUIC, and moves the clocks of samples and inputs on.
///
/// A client on the game's own transport is given its datagrams before this. One on QUIC keeps its own time.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_client_receive(client: Handle, now_ns: u64) -> Status {
    with_client(client, |engine| {
        let now = match engine {
            Engine::Bare(_) => time(now_ns),
            #[cfg(not(target_family = "wasm"))]
            Engine::Quic(client) => {
                client.receive();
                client.now()
            }
        };
        engine.advance_clock(now);
        Ok(())
    })
}

/// Ends a frame over QUIC: sends acks, calls and inputs, and runs the timers.
#[cfg(not(target_family = "wasm"))]
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_client_transmit(client: Handle) -> Status {
    with_client(client, |engine| match engine {
        Engine::Quic(client) => {
            client.transmit();
            Ok(())
        }
        Engine::Bare(_) => Err(Status::Invalid.because("this client is not on QUIC: poll its datagrams")),
    })
}

/// The game's own transport: gives the client a datagram. One that is damaged or stray is dropped, and is no failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_handle_datagram(
    client: Handle,
    data: *const c_void,
    length: usize,
    now_ns: u64,
) -> Status {
    with_client(client, |engine| taken(engine.bare()?.handle_datagram(bytes(data, length, "data")?, time(now_ns))))
}

/// The game's own transport: the next datagram to send, which lasts until the next call on this client. Poll until
/// there is none on every frame, once the transport is connected: it also runs the timers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_poll_datagram(client: Handle, now_ns: u64, datagram: *mut Slice) -> Status {
    guard_poll(|| {
        let out = Out::new(datagram, "datagram")?;
        ClientObject::with(client, |client| {
            let bytes = client.engine.bare()?.poll_datagram(time(now_ns));
            Ok(bytes.map(|bytes| out.set(Slice { data: bytes.as_ptr().cast(), length: bytes.len() })))
        })
    })
}

/// The game's own transport: sets the most bytes in a datagram, which is 1,200 at first.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_client_set_datagram_size(client: Handle, size: usize) -> Status {
    with_client(client, |engine| Ok(engine.bare()?.set_datagram_size(size)?))
}

/// The game's own transport: ends a connection that it has lost.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_abort(client: Handle, reason: *const c_char) -> Status {
    with_client(client, |engine| text(reason, "reason").map(|reason| engine.abort(reason)))
}

/// Leaves. Run frames until it `is_finished`, so that the server gets its last calls and the reason.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_disconnect(client: Handle, reason: *const c_char) -> Status {
    with_client(client, |engine| text(reason, "reason").map(|reason| engine.disconnect(reason)))
}

/// Reports a streaming level as loaded or not. The client gets only the actors of those that are.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_client_set_level_loaded(client: Handle, level: u32, is_loaded: bool) -> Status {
    with_client(client, |engine| Ok(engine.set_level_loaded(repgraph::LevelId(level), is_loaded)?))
}

/// Says where the client stands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_info(client: Handle, info: *mut ClientInfo) -> Status {
    with_client(client, |engine| {
        ClientInfo::filler(info)?(ClientInfo {
            struct_size: 0,
            is_connected: engine.is_connected(),
            has_ended: matches!(engine.state(), ClientState::Disconnected(_)),
            is_finished: engine.is_finished(),
            is_caught_up: engine.is_caught_up(),
            server_tick: engine.server_tick().0,
            next_input_tick: engine.next_input_tick().map_or(0, |tick| tick.0),
            view_tick: engine.view_tick(),
            rtt_ms: engine.link_stats().rtt.as_secs_f64() * 1e3,
        });
        Ok(())
    })
}
