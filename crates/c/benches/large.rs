//! A scene served through the C API, and through Rust's, tick by tick in turns: `cargo bench -p repgraph-c`.
//!
//! Each C function is called through a pointer that the compiler cannot see into, as it is from a shared library.

use std::ffi::{CStr, CString};
use std::hint::black_box;
use std::mem::{offset_of, zeroed};
use std::ptr::{null, slice_from_raw_parts};
use std::sync::Arc;
use std::time::{Duration, Instant};

use repgraph::{Client, ClientConfig, ConnectionId, Server, ServerEvent};
use repgraph_c::layout::{FieldType, repgraph_layout_add, repgraph_layout_new};
use repgraph_c::schema::repgraph_schema_from_manifest;
use repgraph_c::server::actors::{repgraph_server_spawn, repgraph_server_write};
use repgraph_c::server::connections::*;
use repgraph_c::server::events::{ServerEventKind, repgraph_server_poll_event};
use repgraph_c::server::relevancy::repgraph_server_move_viewers;
use repgraph_c::server::{ServerConfig, repgraph_server_new, repgraph_server_tick};
use repgraph_c::status::Status;
use repgraph_sim::scenes::Game;
use repgraph_sim::scenes::drift::{Actor, Drift, Scene};

const WARM_UP: usize = 40;
const TICKS: usize = 100;
const STRIDE: usize = size_of::<Actor>();

/// Datagrams end to end, with whose each is and where it ends.
#[derive(Default)]
struct Mail(Vec<u8>, Vec<(u64, usize)>);

impl Mail {
    fn push(&mut self, connection: u64, datagram: &[u8]) {
        self.0.extend_from_slice(datagram);
        self.1.push((connection, self.0.len()));
    }

    fn drain(&mut self, mut take: impl FnMut(u64, &[u8])) {
        self.1.drain(..).fold(0, |start, (connection, end)| (take(connection, &self.0[start..end]), end).1);
        self.0.clear();
    }
}

trait Host {
    /// Takes the clients' datagrams from `mail`, plays a tick, and leaves its own there.
    fn serve(&mut self, game: &mut Drift, mail: &mut Mail, now: Duration);
}

struct FromRust(Server, Vec<ConnectionId>);

impl Host for FromRust {
    fn serve(&mut self, game: &mut Drift, mail: &mut Mail, now: Duration) {
        let Self(server, connections) = self;
        mail.drain(|from, bytes| _ = server.handle_datagram(connections[from as usize], bytes, now.into()));
        while let Some(ServerEvent::Login { connection, .. }) = server.poll_event() {
            server.accept(connection).unwrap();
        }
        game.write(server).unwrap();
        for (&connection, pawn) in connections.iter().zip(&game.world().actors) {
            server.move_viewer(connection, pawn.position, [0.0; 3]).unwrap();
        }
        server.tick(now.into());
        while let Some(datagram) = server.poll_datagram() {
            mail.push(datagram.connection.index() as u64, datagram.bytes);
        }
    }
}

macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        let function: unsafe extern "C" fn($(call!(@any $argument)),*) -> Status = $function;
        // SAFETY: every pointer is to a live value or array of the type that the function asks for.
        let status = unsafe { black_box(function)($($argument),*) };
        assert!(status as i32 >= 0, "{}: {status:?}", stringify!($function));
        matches!(status, Status::Ok)
    }};
    (@any $argument:expr) => { _ };
}

struct FromC {
    server: u64,
    connections: Vec<u64>,
    ids: Vec<u64>,
    poses: u64,
    /// Of walkers, and of props.
    healths: [u64; 2],
}

impl FromC {
    fn new(game: &Drift) -> Self {
        let (json, world, mut schema, mut server) =
            (CString::new(game.schema().manifest()).unwrap(), game.world(), 0, 0);
        // SAFETY: all zeros is its default.
        let config = ServerConfig {
            struct_size: size_of::<ServerConfig>() as u32,
            budget: u32::MAX,
            threads: 1,
            ..unsafe { zeroed() }
        };
        call!(repgraph_schema_from_manifest(json.as_ptr(), &raw mut schema));
        call!(repgraph_server_new(schema, &raw const config, &raw mut server));
        let fields = [
            (c"position", FieldType::F32, offset_of!(Actor, position), 12),
            (c"yaw", FieldType::F32, offset_of!(Actor, yaw), 4),
            (c"health", FieldType::U8, offset_of!(Actor, health), 1),
        ];
        let layout = |class: &CStr, fields: &[(&CStr, FieldType, usize, usize)]| {
            let mut layout = 0;
            call!(repgraph_layout_new(schema, class.as_ptr(), STRIDE, &raw mut layout));
            for &(name, of, offset, size) in fields {
                call!(repgraph_layout_add(layout, name.as_ptr(), of as u32, offset, size));
            }
            layout
        };
        let (mut ids, mut connections) = (vec![0; world.scene.actors], vec![0; world.scene.connections]);
        for (class, range) in [(c"Walker", 0..world.scene.movers), (c"Prop", world.scene.movers..ids.len())] {
            let (all, out, structs) = (layout(class, &fields), ids[range.clone()].as_mut_ptr(), &world.actors[range]);
            call!(repgraph_server_spawn(server, all, out, 0, structs.as_ptr().cast(), 0, structs.len()));
        }
        connections.iter_mut().for_each(|connection| _ = call!(repgraph_server_connect(server, 0, 0, connection)));
        let healths = [c"Walker", c"Prop"].map(|class| layout(class, &fields[2..]));
        Self { server, connections, ids, poses: layout(c"Walker", &fields[..2]), healths }
    }
}

impl Host for FromC {
    fn serve(&mut self, game: &mut Drift, mail: &mut Mail, now: Duration) {
        let (server, world, now) = (self.server, game.world(), now.as_nanos() as u64);
        mail.drain(|from, bytes| {
            call!(repgraph_server_handle_datagram(
                server,
                self.connections[from as usize],
                bytes.as_ptr().cast(),
                bytes.len(),
                now
            ));
        });
        // SAFETY: these have only numbers and pointers.
        let (mut event, mut datagram): (repgraph_c::server::events::ServerEvent, repgraph_c::value::Slice) =
            unsafe { zeroed() };
        event.struct_size = size_of_val(&event) as u32;
        while call!(repgraph_server_poll_event(server, &raw mut event)) && event.kind == ServerEventKind::Login as u32 {
            call!(repgraph_server_accept(server, event.connection));
        }
        call!(repgraph_server_write(
            server,
            self.poses,
            self.ids.as_ptr(),
            0,
            world.actors.as_ptr().cast(),
            0,
            world.scene.movers
        ));
        for index in world.hurt.iter().map(|&index| index as usize) {
            let (layout, hurt) =
                (self.healths[usize::from(index >= world.scene.movers)], &raw const world.actors[index]);
            call!(repgraph_server_write(server, layout, &raw const self.ids[index], 0, hurt.cast(), 0, 1));
        }
        let (players, eyes) = (&self.connections, world.actors.as_ptr().wrapping_byte_add(offset_of!(Actor, position)));
        call!(repgraph_server_move_viewers(server, players.as_ptr(), 0, eyes.cast(), STRIDE, null(), 0, players.len()));
        call!(repgraph_server_tick(server, now));
        let mut to = 0;
        while call!(repgraph_server_poll_datagram(server, &raw mut to, &raw mut datagram)) {
            // SAFETY: the library lends these bytes until the next call.
            mail.push(to - players[0], unsafe { &*slice_from_raw_parts(datagram.data.cast(), datagram.length) });
        }
    }
}

fn main() -> repgraph::Result<()> {
    let scene = Scene::named("large").expect("it is one of the bench's");
    let (mut game, mut config) = (Drift::new(scene, 1)?, repgraph::ServerConfig::default());
    config.budget = None;
    config.thread_pool = repgraph::rayon::ThreadPoolBuilder::new().num_threads(1).build().ok().map(Arc::new);
    let mut server = Server::new(game.schema(), config)?;
    game.populate(&mut server)?;
    let connections =
        (0..scene.connections).map(|_| server.connect(Duration::ZERO.into())).collect::<Result<_, _>>()?;
    let hosts: [Box<dyn Host>; 2] = [Box::new(FromRust(server, connections)), Box::new(FromC::new(&game))];
    let client = |_| Client::new(game.schema(), ClientConfig::default()).unwrap();
    let mut runs =
        hosts.map(|host| (host, Vec::from_iter((0..scene.connections).map(client)), Mail::default(), Vec::new()));
    // A game runs between two ticks, so each starts with cold caches.
    let mut sweep = vec![0_u8; 64 << 20];
    for now in (1..=WARM_UP + TICKS).map(|tick| Duration::from_secs(tick as u64) / 30) {
        game.step();
        for (host, clients, mail, times) in &mut runs {
            black_box(&mut sweep).iter_mut().step_by(64).for_each(|byte| *byte = byte.wrapping_add(1));
            let start = Instant::now();
            host.serve(&mut game, mail, now);
            times.push(start.elapsed().as_secs_f64() * 1e3);
            mail.drain(|to, bytes| _ = clients[to as usize].handle_datagram(bytes, now.into()));
            for (client, index) in clients.iter_mut().zip(0..) {
                while client.poll_event().is_some() {}
                while let Some(datagram) = client.poll_datagram(now.into()) {
                    mail.push(index, datagram);
                }
            }
        }
    }
    let [rust, c] = runs.map(|(_, clients, _, mut times)| {
        (0..scene.connections).step_by(100).for_each(|player| game.check(player, &clients[player]).unwrap());
        *times[WARM_UP..].select_nth_unstable_by(TICKS / 2, f64::total_cmp).1
    });
    println!("large: {rust:.2} ms from Rust, and {c:.2} ms through the C API: {:.2} times", c / rust);
    Ok(())
}
