//! Two gateways that every player is behind, and the faults that strike them and their bus.

use std::time::Duration;

use repgraph::gateway::{BusState, GatewayConfig};
use repgraph::internals::{alias, validate};
use repgraph::{ConnectionId, Server, ServerConfig, ServerEvent};

use super::Context;
use super::game::Game;
use super::plan::{one_in, pick};
use super::report::{Checked, Path, ensure};
use crate::LinkConfig;
use crate::bus::Switchboard;

const COUNT: usize = 2;
/// After a fault, a budget that was saved up meanwhile is spent within this.
const AFTERMATH: Duration = Duration::from_secs(2);

/// Where a player's datagrams go.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Door {
    /// The gateway's end of the bus, which no later one has.
    pub gateway: usize,
    pub connection: ConnectionId,
}

struct Gateway {
    end: usize,
    server: Server,
    is_frozen: bool,
}

pub(super) struct Gateways {
    board: Switchboard,
    gateways: Vec<Gateway>,
    /// The tick at which the present fault ends, and the last in which one or its aftermath was felt.
    fault_ends: Option<u64>,
    troubled_until: u64,
}

impl Gateways {
    pub fn new(cx: &mut Context, game: &mut Game) -> Checked<Self> {
        let board = Switchboard::new(cx.rng.u32(..).into(), pick(&mut cx.rng, &[4_096, 4_096, 1 << 20]));
        game.server_mut().open_to_gateways(board.jack())?;
        let gateways = (0..COUNT).map(|place| start(&board, game, place)).collect::<Checked<_>>()?;
        Ok(Self { board, gateways, fault_ends: None, troubled_until: 0 })
    }

    /// Whether a gateway is behind its authority, or was a moment ago.
    pub fn is_troubled(&self, tick: u64) -> bool {
        tick <= self.troubled_until
    }

    /// `None` if the gateway was killed.
    pub fn server(&self, door: Door) -> Option<&Server> {
        self.gateways.iter().find(|gateway| gateway.end == door.gateway).map(|gateway| &gateway.server)
    }

    /// `None` if the gateway was killed.
    pub fn server_mut(&mut self, door: Door) -> Option<&mut Server> {
        self.gateways.iter_mut().find(|gateway| gateway.end == door.gateway).map(|gateway| &mut gateway.server)
    }

    pub fn is_frozen(&self, door: Door) -> bool {
        self.gateways.iter().any(|gateway| gateway.end == door.gateway && gateway.is_frozen)
    }

    /// Each gateway's end of the bus, and its server.
    pub fn servers_mut(&mut self) -> impl Iterator<Item = (usize, &mut Server)> {
        self.gateways.iter_mut().map(|gateway| (gateway.end, &mut gateway.server))
    }

    /// Opens a connection, if the seat's gateway is in the same round as the authority for sure.
    pub fn connect(&mut self, cx: &Context, authority: &Server, seat: usize) -> Checked<Option<Door>> {
        let Gateway { end, server, is_frozen } = &mut self.gateways[seat % COUNT];
        if *is_frozen || !is_in_step(server, authority) {
            return Ok(None);
        }
        Ok(Some(Door { gateway: *end, connection: server.connect(cx.now.into())? }))
    }

    /// The door that one of the authority's connections came through.
    pub fn door_of(authority: &Server, connection: ConnectionId) -> Option<Door> {
        Some(Door {
            gateway: authority.gateway_of(connection)?.parse().ok()?,
            connection: alias(authority, connection)?,
        })
    }

    /// The next connection that has ended on a gateway. Polling is also what passes the other events on.
    pub fn poll_ending(&mut self) -> Option<Door> {
        self.gateways.iter_mut().filter(|gateway| !gateway.is_frozen).find_map(|Gateway { end, server, .. }| {
            let mut events = std::iter::from_fn(|| server.poll_event());
            let ending = events.find(|event| matches!(event, ServerEvent::Disconnected { .. }))?;
            Some(Door { gateway: *end, connection: ending.connection() })
        })
    }

    pub fn set_time(&self, now: Duration) {
        self.board.set_time(now);
    }

    /// Runs what has come, and sends what is due.
    pub fn tick(&mut self, cx: &mut Context, game: &Game) -> Checked {
        for Gateway { server, .. } in self.gateways.iter_mut().filter(|gateway| !gateway.is_frozen) {
            let (first, actors) = (server.world().tick(), server.world().len());
            server.tick_with(cx.now.into(), &game.model().fog);
            let (ticks, state) = (server.world().tick().since(first), server.bus_state());
            ensure!(!matches!(state, Some(BusState::Failed(_))), "gateways", "a gateway is {state:?}");
            if ticks > 0 {
                validate(server);
            }
            cx.paths.count_if((3..100).contains(&ticks), Path::CaughtUp);
            let is_partial = server.world().len() < game.server().world().len() && is_in_step(server, game.server());
            cx.paths.count_if(is_partial && ticks == 1 && server.world().len() + 2 < actors, Path::RegionsLeft);
        }
        if self.fault_ends.is_some() || !self.gateways.iter().all(|it| is_in_step(&it.server, game.server())) {
            self.troubled_until = game.model().tick + cx.plan.ticks_in(AFTERMATH);
        }
        Ok(())
    }

    /// Now and then starts a fault, or ends one. Returns the end of the bus of a gateway that it killed.
    pub fn stir(&mut self, cx: &mut Context, game: &Game) -> Checked<Option<usize>> {
        let tick = game.model().tick;
        if self.fault_ends.is_some_and(|end| end <= tick) {
            self.heal();
        }
        if self.is_troubled(tick) || !one_in(&mut cx.rng, 120) {
            return Ok(None);
        }
        let (place, millis) = (cx.rng.usize(..COUNT), pick(&mut cx.rng, &[100, 500, 1_500, 3_000]));
        let (delay, fault) = (Duration::from_millis(pick(&mut cx.rng, &[0, 40, 150])), cx.rng.u8(..8));
        self.fault_ends = Some(tick + cx.plan.ticks_in(Duration::from_millis(millis)));
        cx.trace.note(None, None, || format!("the gateways have fault {fault} for {millis} ms"));
        match fault {
            0 | 1 => self.board.set_down(true),
            2 => self.gateways[place].is_frozen = true,
            3 => {
                let killed = self.gateways[place].end;
                self.board.set_cut(killed, true);
                self.gateways[place] = start(&self.board, game, place)?;
                cx.paths.count(Path::GatewayKilled);
                return Ok(Some(killed));
            }
            _ => {
                let mut link = LinkConfig::lossy(pick(&mut cx.rng, &[0.0, 0.05, 0.3])).with_delay(delay);
                link.duplicates = pick(&mut cx.rng, &[0.0, 0.2]);
                self.board.set_links(link.with_reordering(pick(&mut cx.rng, &[0.0, 0.2]), Duration::from_millis(70)));
            }
        }
        Ok(None)
    }

    pub fn heal(&mut self) {
        self.fault_ends = None;
        self.board.set_down(false);
        self.board.set_links(LinkConfig::perfect());
        self.gateways.iter_mut().for_each(|gateway| gateway.is_frozen = false);
    }
}

fn is_in_step(gateway: &Server, authority: &Server) -> bool {
    gateway.bus_state() == Some(&BusState::Live) && gateway.world().tick() == authority.world().tick()
}

/// The first takes only its regions wherever that is right. The second has no game code wherever none is needed.
fn start(board: &Switchboard, game: &Game, place: usize) -> Checked<Gateway> {
    let (jack, rules) = (board.jack(), game.rules().clone());
    let (end, routes_any) = (jack.number(), game.model().routes != [Default::default(); _]);
    let mut config = GatewayConfig::new(end.to_string());
    config.whole_world = (place == 0 && !routes_any).then_some(false);
    if place == 0 || routes_any || rules.has_fog() {
        config =
            config.set_up(game.server().world().schema().clone(), move |server| rules.clone().set_up(server).map(drop));
    }
    Ok(Gateway { end, server: Server::new_gateway(jack, config, ServerConfig::default())?, is_frozen: false })
}
