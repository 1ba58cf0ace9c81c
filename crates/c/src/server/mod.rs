//! A server: making one, and its frame.

pub mod actors;
pub mod calls;
pub mod connections;
pub mod events;
pub mod relevancy;
pub mod saves;

use std::ffi::{CString, c_char};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use repgraph::{Actor, ActorId, Server, UpAxis};
use repgraph_quic::{Identity, QuicServer, QuicServerConfig};

use crate::client::{time, timeout};
use crate::handles::{Handle, Kind, Object};
use crate::pointers::{Column, Growing, Out, optional_text, text};
use crate::status::{Failure, Result, Status, c_text, guard};
use crate::value::Lent;

/// A server's settings. Zero or null is each one's default.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ServerConfig {
    /// `sizeof(RepgraphServerConfig)`
    pub struct_size: u32,
    /// Bytes a second to each connection. 64,000 by default, and `UINT32_MAX` is no limit.
    pub budget: u32,
    /// How many threads serve connections. By default one for each core, which all servers share.
    pub threads: u32,
    /// The most connections at once. By default 65,536, or 10,000 over QUIC.
    pub max_connections: u32,
    /// How long a silent client is waited for: over 500, and 10,000 by default.
    pub timeout_ms: u32,
    /// Y points up, and not Z.
    pub is_y_up: bool,
    /// `IP:PORT`, to serve QUIC. With null, the game moves the datagrams itself.
    pub listen: *const c_char,
    /// The PEM file of its certificate chain. By default it makes a certificate, which clients pin by its fingerprint.
    pub certificate_file: *const c_char,
    /// The PEM file of that certificate's key.
    pub key_file: *const c_char,
    /// `IP:PORT` of the health check, over TCP.
    pub health: *const c_char,
    /// The origins of the pages that may connect from a browser.
    pub origins: *const *const c_char,
    /// How many there are.
    pub origin_count: usize,
}

// SAFETY: it begins with its size, and has only numbers, flags and pointers.
unsafe impl Growing for ServerConfig {
    const NAME: &str = "config";
}

/// Where a server stands.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ServerInfo {
    /// `sizeof(RepgraphServerInfo)`
    pub struct_size: u32,
    /// The tick that a write made now goes out in.
    pub tick: u64,
    /// How many actors are alive.
    pub actors: u64,
    /// The `IP:PORT` that it listens on, or empty without QUIC. It lasts as long as the server.
    pub address: *const c_char,
    /// What a client pins it by, likewise.
    pub fingerprint: *const c_char,
}

// SAFETY: it begins with its size, and has only numbers and pointers.
unsafe impl Growing for ServerInfo {
    const NAME: &str = "info";
}

pub(crate) struct ServerObject {
    engine: Engine,
    address: CString,
    fingerprint: CString,
    /// Those of the call that is under way.
    actors: Vec<Actor>,
    lent_by_event: Lent,
    lent_by_read: Lent,
}

enum Engine {
    Bare(Box<Server>),
    Quic(Box<QuicServer>),
}

impl Object for ServerObject {
    const KIND: Kind = Kind::Server;
}

impl From<repgraph_quic::Error> for Failure {
    fn from(error: repgraph_quic::Error) -> Self {
        let is_argument = matches!(error, repgraph_quic::Error::Config(_) | repgraph_quic::Error::Fingerprint(_));
        if is_argument { Status::Invalid } else { Status::Io }.because(error)
    }
}

impl ServerObject {
    #[inline]
    fn actor(&self, id: u64) -> Result<Actor> {
        actor_of(self.engine.world(), id)
    }
}

#[inline]
pub(crate) fn actor_of(world: &repgraph::World, id: u64) -> Result<Actor> {
    world.find(ActorId(id)).ok_or_else(|| Status::Stale.because(format!("actor {id} was despawned, or never was")))
}

impl Engine {
    fn bare(&mut self) -> Result<&mut Server> {
        match self {
            Self::Bare(server) => Ok(server),
            Self::Quic(_) => Err(Status::Invalid.because("this server is on QUIC, which moves its datagrams")),
        }
    }
}

impl Deref for Engine {
    type Target = Server;

    #[inline]
    fn deref(&self) -> &Server {
        match self {
            Self::Bare(server) => server,
            Self::Quic(server) => server,
        }
    }
}

impl DerefMut for Engine {
    #[inline]
    fn deref_mut(&mut self) -> &mut Server {
        match self {
            Self::Bare(server) => server,
            Self::Quic(server) => server,
        }
    }
}

impl ServerConfig {
    fn for_engine(&self) -> Result<repgraph::ServerConfig> {
        let mut config = repgraph::ServerConfig::default();
        if self.budget != 0 {
            config.budget = Some(self.budget).filter(|&budget| budget != u32::MAX);
        }
        if self.threads > 1024 {
            return Err(Status::Invalid.because(format!("threads is {}; the most is 1,024", self.threads)));
        } else if self.threads != 0 {
            let pool = repgraph::rayon::ThreadPoolBuilder::new().num_threads(self.threads as usize).build();
            config.thread_pool = Some(Arc::new(pool.map_err(|error| Status::Io.because(error))?));
        }
        if self.max_connections != 0 {
            config.max_connections = self.max_connections as usize;
        }
        config.timeout = timeout(self.timeout_ms, config.keep_alive)?.unwrap_or(config.timeout);
        config.up_axis = if self.is_y_up { UpAxis::Y } else { UpAxis::Z };
        Ok(config)
    }

    unsafe fn for_quic(&self) -> Result<Option<QuicServerConfig>> {
        let address = |pointer, name| {
            let wrong = |text| Status::Invalid.because(format!("{name} is {text:?}; it must be like 0.0.0.0:4433"));
            optional_text(pointer, name)?.map(|text| text.parse().map_err(|_| wrong(text))).transpose()
        };
        let Some(listen) = address(self.listen, "listen")? else {
            let is_bare = [self.certificate_file, self.key_file, self.health].iter().all(|text| text.is_null());
            return match is_bare && self.origin_count == 0 {
                true => Ok(None),
                false => Err(Status::Invalid.because("a certificate, health and origins are for QUIC: set listen too")),
            };
        };
        let mut config = QuicServerConfig::new(match self.certificate_file.is_null() && self.key_file.is_null() {
            true => Identity::generate()?,
            false => Identity::from_pem_files(
                text(self.certificate_file, "certificate_file")?,
                text(self.key_file, "key_file")?,
            )?,
        });
        (config.listen, config.health) = (listen, address(self.health, "health")?);
        for origin in Column::of(self.origins, 0, self.origin_count, "origins")?.values() {
            config.origins.push(text(origin, "an origin")?.into());
        }
        if self.max_connections != 0 {
            config.limits.connections = self.max_connections as usize;
        }
        Ok(Some(config))
    }
}

#[inline]
fn with_server(server: Handle, work: impl FnOnce(&mut ServerObject) -> Result) -> Status {
    guard(|| ServerObject::with(server, work))
}

/// Makes a server. `config` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_new(
    schema: Handle,
    config: *const ServerConfig,
    server: *mut Handle,
) -> Status {
    guard(|| {
        let (out, config) = (Out::new(server, "server")?, ServerConfig::read(config)?);
        let server = Server::new(crate::schema::get(schema)?, config.for_engine()?)?;
        let (address, fingerprint, engine) = match config.for_quic()? {
            Some(quic) => {
                let server = QuicServer::bind(server, quic)?;
                (c_text(server.local_addr()), c_text(server.fingerprint()), Engine::Quic(server.into()))
            }
            None => (CString::default(), CString::default(), Engine::Bare(server.into())),
        };
        let (actors, lent_by_event, lent_by_read) = Default::default();
        let server = ServerObject { engine, address, fingerprint, actors, lent_by_event, lent_by_read };
        server.into_handle().map(|handle| out.set(handle))
    })
}

/// Begins a frame over QUIC: takes in what has come.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_receive(server: Handle) -> Status {
    with_server(server, |server| match &mut server.engine {
        Engine::Quic(server) => {
            server.receive();
            Ok(())
        }
        Engine::Bare(_) => Err(Status::Invalid.because("this server is not on QUIC: give it its datagrams")),
    })
}

/// Ends a frame: works out what each client is sent. A server on QUIC sends that, and keeps its own time.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_tick(server: Handle, now_ns: u64) -> Status {
    with_server(server, |server| {
        match &mut server.engine {
            Engine::Bare(server) => server.tick(time(now_ns)),
            Engine::Quic(server) => server.tick(),
        }
        Ok(())
    })
}

/// Starts the match. Until then, no client gets `MATCH_STARTED` or `BEGIN_PLAY`.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_begin_play(server: Handle) -> Status {
    with_server(server, |server| {
        server.engine.begin_play();
        Ok(())
    })
}

/// Says where the server stands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_info(server: Handle, info: *mut ServerInfo) -> Status {
    with_server(server, |server| {
        ServerInfo::filler(info)?(ServerInfo {
            struct_size: 0,
            tick: server.engine.world().tick().0,
            actors: server.engine.world().len() as u64,
            address: server.address.as_ptr(),
            fingerprint: server.fingerprint.as_ptr(),
        });
        Ok(())
    })
}
