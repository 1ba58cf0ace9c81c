//! The clients, and the players who join, load, call and leave with them.

use repgraph::{Client, ClientConfig, ClientEvent, ConnectionId, LevelId, Server, ServerEvent};

use super::Context;
use super::calls::{Aim, Chat, Download, Fire, MAX_BACKLOG, Made, Numbered, Voice};
use super::classes::Core;
use super::game::Game;
use super::gateways::{Door, Gateways};
use super::model::Tag;
use super::plan::{self, LEVELS, MAX_SEATS, one_in, pick};
use super::report::{Checked, Path};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Greeting,
    LoggingIn,
    Joined,
    /// The server has ended the connection.
    Ended,
}

pub(super) struct Player {
    pub client: Client,
    /// Behind a gateway, it has none that works until it has logged in.
    pub connection: ConnectionId,
    pub door: Option<Door>,
    pub stage: Stage,
    /// One side has ended the connection, so the other's ending is no surprise.
    pub is_dismissed: bool,
    /// The round that the client is in, and whether it has yet to load that round's map.
    pub round: usize,
    pub awaits_map: bool,
    pub levels: u8,
    pub budget: Option<u32>,
    pub datagram_size: usize,
    /// The largest size that the connection ever had, since a budget saved up under that is still there.
    pub largest_datagram_size: usize,
}

/// A step towards playing that changes what a client holds.
pub(super) enum Step {
    Connected,
    LoadedMap,
}

/// The gateway may have let go of the connection already, or be gone itself.
fn abort_at(gateways: &mut Gateways, door: Door) {
    gateways.server_mut(door).into_iter().for_each(|server| _ = server.abort(door.connection, "lost"));
}

/// By seat. The other parts can only read a player.
#[derive(Default)]
pub(super) struct Players([Option<Player>; MAX_SEATS]);

impl Players {
    pub fn get(&self, seat: usize) -> Option<&Player> {
        self.0[seat].as_ref()
    }

    fn seated(&mut self, seat: usize) -> &mut Player {
        self.0[seat].as_mut().expect("the seat is taken")
    }

    /// For datagrams and the clock only.
    pub fn client_mut(&mut self, seat: usize) -> &mut Client {
        &mut self.seated(seat).client
    }

    pub fn seat_of(&self, connection: ConnectionId) -> Option<usize> {
        self.0.iter().position(|player| player.as_ref().is_some_and(|player| player.connection == connection))
    }

    pub fn seat_behind(&self, door: Door) -> Option<usize> {
        self.0.iter().position(|player| player.as_ref().is_some_and(|player| player.door == Some(door)))
    }

    fn greeting_behind(&mut self, door: Door) -> Option<&mut Player> {
        self.0[self.seat_behind(door)?].as_mut().filter(|player| player.stage == Stage::Greeting)
    }

    /// The authority has heard of a login through this door.
    pub fn introduce(&mut self, door: Door, connection: ConnectionId) {
        self.greeting_behind(door).into_iter().for_each(|player| player.connection = connection);
    }

    /// The authority may never hear of one who ends so soon.
    pub fn see_ending_at(&mut self, door: Door) {
        self.greeting_behind(door).into_iter().for_each(|it| (it.stage, it.is_dismissed) = (Stage::Ended, true));
    }

    pub fn see_gateway_killed(&mut self, gateway: usize) {
        let doors: Vec<_> =
            self.0.iter().flatten().filter_map(|it| it.door).filter(|it| it.gateway == gateway).collect();
        for door in doors {
            self.see_ending_at(door);
            self.seat_behind(door).into_iter().for_each(|seat| self.give_up(seat));
        }
    }

    /// Moves a seat on towards playing, unless it plays already.
    pub fn tend(
        &mut self,
        cx: &mut Context,
        game: &mut Game,
        gateways: Option<&mut Gateways>,
        seat: usize,
    ) -> Checked<Option<Step>> {
        let Some(player) = &mut self.0[seat] else { return self.connect(cx, game, gateways, seat) };
        match player.stage {
            Stage::LoggingIn if one_in(&mut cx.rng, 20) => {
                player.is_dismissed = true;
                cx.paths.count(Path::Refused);
                game.server_mut().refuse(player.connection, "full")?;
            }
            Stage::LoggingIn => {
                player.stage = Stage::Joined;
                cx.paths.count(Path::Joined);
                cx.paths.count_if(player.door.is_some(), Path::JoinedGateway);
                game.accept(cx, seat, player.connection)?;
            }
            Stage::Ended => {
                // The server may have let go of the connection already.
                game.server_mut().abort(player.connection, "replaced").ok();
                return self.connect(cx, game, gateways, seat);
            }
            Stage::Joined if player.awaits_map => {
                game.model().round(player.round).map.clone().map_or(Ok(()), |map| player.client.load_map(map))?;
                player.awaits_map = false;
                cx.paths.count(Path::MapLoaded);
                cx.trace.note(Some(seat), None, || "loads the map".into());
                return Ok(Some(Step::LoadedMap));
            }
            Stage::Greeting | Stage::Joined => {}
        }
        Ok(None)
    }

    fn connect(
        &mut self,
        cx: &mut Context,
        game: &mut Game,
        gateways: Option<&mut Gateways>,
        seat: usize,
    ) -> Checked<Option<Step>> {
        let door = match gateways {
            Some(gateways) => {
                self.get(seat).and_then(|former| former.door).into_iter().for_each(|door| abort_at(gateways, door));
                let Some(door) = gateways.connect(cx, game.server(), seat)? else { return Ok(None) };
                Some(door)
            }
            None => None,
        };
        let (mut config, server) = (ClientConfig::default(), game.server().config());
        (config.map, config.timeout, config.nonce) = (server.map.clone(), server.timeout, Some(cx.rng.u64(..)));
        config.login = vec![seat as u8; cx.plan.size(&mut cx.rng).min(server.max_login_bytes)];
        config.budget = pick(&mut cx.rng, &[None, Some(8_000), Some(64_000)]);
        config.datagram_size = plan::datagram_size(&mut cx.rng);
        config.send_rate = cx.plan.client_send_rate;
        config.history_ticks = pick(&mut cx.rng, &[0, 4, 31]);
        self.0[seat] = Some(Player {
            client: Client::new(game.server().world().schema().clone(), config)?,
            stage: Stage::Greeting,
            is_dismissed: false,
            round: game.model().past_rounds.len(),
            awaits_map: false,
            levels: 0,
            budget: server.budget,
            datagram_size: server.datagram_size,
            largest_datagram_size: server.datagram_size,
            connection: if door.is_some() {
                ConnectionId::from_bits(u64::MAX)
            } else {
                game.server_mut().connect(cx.now.into())?
            },
            door,
        });
        cx.trace.note(Some(seat), None, || "connects".into());
        self.toggle_level(cx, seat)?;
        Ok(Some(Step::Connected))
    }

    /// Ends a connection: the server loses it (`way` 0) or kicks it (1), or the client crashes (2) or quits (3).
    pub fn dismiss(&mut self, server: &mut Server, gateways: Option<&mut Gateways>, seat: usize, way: u8) -> Checked {
        let Some(player) = self.0[seat].as_mut().filter(|player| player.stage != Stage::Ended) else { return Ok(()) };
        player.is_dismissed = true;
        if let Some((gateways, door)) = gateways.zip(player.door).filter(|_| way < 2 && player.stage == Stage::Greeting)
        {
            player.stage = Stage::Ended;
            abort_at(gateways, door);
            return Ok(());
        }
        match way {
            0 => server.abort(player.connection, "lost")?,
            1 => server.disconnect(player.connection, "kicked")?,
            2 => player.client.abort("crashed"),
            _ => player.client.disconnect("quit"),
        }
        Ok(())
    }

    pub fn follow_server_event(&mut self, seat: usize, event: &ServerEvent) {
        let player = self.seated(seat);
        match event {
            ServerEvent::Login { .. } => player.stage = Stage::LoggingIn,
            ServerEvent::Disconnected { .. } => (player.stage, player.is_dismissed) = (Stage::Ended, true),
            _ => {}
        }
    }

    /// The client's next event. If that is a reset, the player is in the new round already.
    pub fn poll_event(&mut self, seat: usize) -> Option<ClientEvent> {
        let player = self.seated(seat);
        let event = player.client.poll_event()?;
        if let ClientEvent::WorldReset { new_map, .. } = event {
            (player.round, player.awaits_map) = (player.round + 1, new_map.is_some());
        }
        Some(event)
    }

    /// The client has ended, for a reason that the checker has passed.
    pub fn give_up(&mut self, seat: usize) {
        self.seated(seat).is_dismissed = true;
    }

    pub fn toggle_level(&mut self, cx: &mut Context, seat: usize) -> Checked {
        let (player, level) = (self.seated(seat), cx.rng.u8(..LEVELS));
        player.levels ^= 1 << level;
        Ok(player.client.set_level_loaded(LevelId(level.into()), player.levels >> level & 1 != 0)?)
    }

    pub fn change_budget(&mut self, cx: &mut Context, server: &mut Server, seat: usize) -> Checked {
        let player = self.seated(seat);
        player.budget = cx.plan.budget(&mut cx.rng);
        cx.trace.note(Some(seat), None, || format!("has the budget {:?}", player.budget));
        Ok(server.set_budget(player.connection, player.budget)?)
    }

    pub fn change_datagram_size(&mut self, cx: &mut Context, server: &mut Server, seat: usize) -> Checked {
        let (player, size) = (self.seated(seat), plan::datagram_size(&mut cx.rng));
        (player.datagram_size, player.largest_datagram_size) = (size, player.largest_datagram_size.max(size));
        cx.trace.note(Some(seat), None, || format!("has datagrams of {size}"));
        server.set_datagram_size(player.connection, size)?;
        Ok(player.client.set_datagram_size(size)?)
    }

    /// Some player, mostly the actor's owner, calls on it or sends a message.
    pub fn call_at_random(&mut self, cx: &mut Context, game: &mut Game, tag: Tag) -> Checked<Option<(usize, Made)>> {
        let owner = game.model().entity(tag).now.seat.filter(|_| !one_in(&mut cx.rng, 8));
        let seat = owner.unwrap_or_else(|| cx.rng.usize(..cx.plan.seats));
        let made = match cx.rng.u8(..if owner.is_some() { 12 } else { 5 }) {
            0 => self.call::<Chat>(cx, game, seat, None),
            1 => self.call::<Voice>(cx, game, seat, None),
            2 => self.call::<Download>(cx, game, seat, None),
            3 | 5 => self.call::<Aim>(cx, game, seat, Some(tag)),
            _ => self.call::<Fire>(cx, game, seat, Some(tag)),
        };
        Ok(made?.map(|made| (seat, made)))
    }

    /// Returns the call, unless the client is in no state to make it.
    pub fn call<C: Numbered>(
        &mut self,
        cx: &mut Context,
        game: &mut Game,
        seat: usize,
        tag: Option<Tag>,
    ) -> Checked<Option<Made>> {
        let (call, made) = game.make_call::<C>(cx, tag);
        let Some(Player { client, round, awaits_map, .. }) = &mut self.0[seat] else { return Ok(None) };
        let id = |tag| game.model().entity(tag).id;
        let holds = |tag| *round == made.round && client.get(id(tag), Core::TAG) == Some(tag as u32);
        if !client.is_connected() || client.backlog::<C>()? > MAX_BACKLOG || !tag.is_none_or(holds) {
            return Ok(None);
        }
        match tag {
            Some(tag) => client.call(id(tag), call)?,
            None => client.send(call)?,
        }
        cx.trace.note(Some(seat), tag, || format!("makes call {}", made.number));
        Ok(Some(Made { tick: client.server_tick().0, is_required: tag.is_none() || !*awaits_map, ..made }))
    }
}
