//! A server whose world follows another's journal.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;

use super::Server;
use super::config::ServerConfig;
use crate::bits::BitReader;
use crate::entry::bytes::damaged;
use crate::entry::{Entry, Heard, Keyframe, Reach};
use crate::error::{Error, Result};
use crate::ids::{ConnectionId, LevelId, Row, Tick};
use crate::map::Map;
use crate::schema::Schema;
use crate::schema::mapping::Mapping;
use crate::spatial::UpAxis;
use crate::wire::message::Message;
use crate::world::World;

/// A [`Server`] whose world is what a journal's entries say. It serves clients like any other, and its ticks and its
/// connections are its own.
///
/// The source's connections are its *players*. A connection of the mirror can [`watch`](Self::watch) as one.
pub struct Mirror {
    server: Server,
    /// From the last keyframe's schema.
    mapping: Option<Mapping>,
    /// The source's tick that it is at. `None` until a keyframe.
    tick: Option<Tick>,
    /// The hash of the source's map that the server's is.
    map_hash: Option<u64>,
    withheld: Option<Arc<[bool]>>,
    /// By the source's index: the player, and the observer here that stands for it.
    players: BTreeMap<u32, (ConnectionId, ConnectionId)>,
    /// The observers of the players that nobody watches. Their indices follow those of the connections.
    stand_ins: Slab<()>,
    watchers: FxHashMap<ConnectionId, Watcher>,
}

struct Watcher {
    player: ConnectionId,
    /// Those that its own client had loaded, for when it stops watching.
    levels: FxHashSet<LevelId>,
}

impl Mirror {
    /// An empty world. `schema` is the source's or a later one, and the source's up axis is taken from `keyframe`. Set
    /// `max_connections` low, since the players' indices come after all of those.
    pub fn new(schema: Schema, mut config: ServerConfig, keyframe: &Entry) -> Result<Self> {
        let is_y_up = keyframe.facts.keyframe.as_ref().is_some_and(|keyframe| keyframe.up_axis == 1);
        config.up_axis = if is_y_up { UpAxis::Y } else { UpAxis::Z };
        let mapping = Some(Mapping::checked(&keyframe.schema, &schema, "it was recorded")?);
        let (tick, map_hash, withheld, players, stand_ins, watchers) = Default::default();
        Ok(Self {
            server: Server::new(schema, config)?,
            mapping,
            tick,
            map_hash,
            withheld,
            players,
            stand_ins,
            watchers,
        })
    }

    /// Its server.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// Its server, to connect to and to tick. A change to its actors is not undone until a keyframe is loaded.
    pub fn server_mut(&mut self) -> &mut Server {
        &mut self.server
    }

    /// The source's tick that it is at. `None` while it needs a keyframe.
    pub fn tick(&self) -> Option<Tick> {
        self.tick
    }

    /// The source's connections, each with the one that stands for it in the mirror's world, as an owner for one.
    pub fn players(&self) -> impl Iterator<Item = (ConnectionId, ConnectionId)> {
        self.players.values().copied()
    }

    /// Makes a connection see what a player saw, and nothing while that player is not there. With `None` it has viewers
    /// of its own again. Either way the mirror then needs a keyframe.
    pub fn watch(&mut self, connection: ConnectionId, player: Option<ConnectionId>) -> Result<()> {
        self.server.connections.open(connection)?;
        self.watchers.retain(|&watcher, _| self.server.connections.open(watcher).is_ok());
        if self.watchers.iter().any(|(&other, watcher)| other != connection && Some(watcher.player) == player) {
            return Err(Error::invalid("another connection is watching as that player"));
        }
        self.forget();
        let world = &mut self.server.world;
        let own_levels = world.observers().get(connection)?.details().map(|details| details.levels.clone());
        let levels = self.watchers.remove(&connection).map_or(own_levels.unwrap_or_default(), |watcher| watcher.levels);
        world.renew_observer(connection, None);
        match player {
            Some(player) => {
                self.watchers.insert(connection, Watcher { player, levels });
                self.blind(connection);
            }
            None => world.observers_mut().get_mut(connection)?.set_levels(levels),
        }
        Ok(())
    }

    /// Follows one entry, and queues its calls for the server's next tick. A keyframe resets the world, unless the
    /// mirror is at its tick already. Changes must be those of the next tick.
    ///
    /// After an error the world may be part of the way there, and the mirror needs a keyframe.
    pub fn apply(&mut self, entry: &Entry) -> Result<()> {
        self.follow(entry, &entry.facts.calls)
    }

    /// As [`apply`](Self::apply), without its calls: for the ticks that a seek passes over.
    pub fn skip(&mut self, entry: &Entry) -> Result<()> {
        self.follow(entry, &[])
    }

    fn follow(&mut self, entry: &Entry, calls: &[Heard]) -> Result<()> {
        match &entry.facts.keyframe {
            Some(_) if self.tick == Some(entry.tick()) => return Ok(()),
            Some(keyframe) => self.reset(entry, keyframe)?,
            None if self.tick.take().is_some_and(|tick| tick + 1 == entry.tick()) => {}
            None => return Err(Error::Invalid(format!("the changes of tick {} do not come next", entry.tick()))),
        }
        self.meet_players(entry);
        let Self { server, players, mapping, .. } = self;
        let mapping = mapping.as_ref().filter(|mapping| mapping.source().is_same_as(&entry.schema));
        let mapping = mapping.ok_or_else(|| damaged("changes have another schema than their keyframe"))?;
        let observer_of = |player: u32| players.get(&player).map(|&(_, observer)| observer);
        let dying = server.world.follow(entry, mapping, observer_of)?.dying;
        follow_players(server, entry, observer_of, &dying)?;
        if entry.facts.is_playing {
            server.begin_play();
        }
        calls.iter().try_for_each(|call| repeat_call(server, call, mapping, &dying))?;
        self.tick = Some(entry.tick());
        Ok(())
    }

    fn reset(&mut self, entry: &Entry, keyframe: &Keyframe) -> Result<()> {
        self.forget();
        let schema = self.server.world.schema().clone();
        let mapping = match self.mapping.take().filter(|mapping| mapping.source().is_same_as(&entry.schema)) {
            Some(mapping) => mapping,
            None => Mapping::checked(&entry.schema, &schema, "it was recorded")?,
        };
        let mapping = self.mapping.insert(mapping);
        let map = if self.map_hash.take() == Some(keyframe.map_hash) {
            self.server.config.map.clone()
        } else {
            let convert = |map: &Map| if map.is_of(&schema) { Ok(map.clone()) } else { map.convert(mapping) };
            entry.map.as_ref().map(convert).transpose()?
        };
        let mut withheld = vec![false; schema.classes().len()];
        for (class, _) in entry.schema.classes().zip(&keyframe.sighted).filter(|(_, is_sighted)| **is_sighted) {
            mapping.class(class.id()).into_iter().for_each(|class| withheld[class.target().id().index()] = true);
        }
        self.withheld = withheld.contains(&true).then(|| withheld.into());
        self.server.reset_world(map)?;
        self.map_hash = Some(keyframe.map_hash);
        self.watchers.keys().copied().collect::<Vec<_>>().into_iter().for_each(|watcher| self.blind(watcher));
        Ok(())
    }

    fn forget(&mut self) {
        self.tick = None;
        std::mem::take(&mut self.players).into_values().for_each(|(_, observer)| self.dismiss(observer));
    }

    fn blind(&mut self, watcher: ConnectionId) {
        if self.server.connections.open(watcher).is_ok() {
            let everything = vec![true; self.server.world.schema().classes().len()];
            self.server.world.renew_observer(watcher, Some(everything.into()));
        }
    }

    fn dismiss(&mut self, observer: ConnectionId) {
        match observer.index().checked_sub(self.server.config.max_connections) {
            Some(key) => {
                self.stand_ins.remove(key);
                self.server.world.close_observer(observer);
            }
            None => self.blind(observer),
        }
    }

    /// Closes the observers of the players that have left, and opens those of the new ones.
    fn meet_players(&mut self, entry: &Entry) {
        let present = || entry.eyes.chunk_by(|a, b| a.player.index == b.player.index).map(|eyes| eyes[0].player);
        if present().eq(self.players.values().map(|&(player, _)| player)) {
            return;
        }
        let staying: FxHashSet<_> = present().collect();
        let gone: Vec<_> = self.players().filter(|(player, _)| !staying.contains(player)).collect();
        for (player, observer) in gone {
            self.players.remove(&player.index);
            self.dismiss(observer);
        }
        for player in present() {
            if !self.players.contains_key(&player.index) {
                let is_open = |watcher| self.server.connections.open(watcher).is_ok();
                let watcher = self.watchers.iter().find(|&(&own, watcher)| watcher.player == player && is_open(own));
                let observer = watcher.map(|(&watcher, _)| watcher).unwrap_or_else(|| {
                    let index = self.server.config.max_connections + self.stand_ins.insert(());
                    ConnectionId { index: index as u32, generation: player.generation }
                });
                self.server.world.renew_observer(observer, self.withheld.clone());
                self.players.insert(player.index, (player, observer));
            }
        }
    }
}

/// A watcher whose connection has ended has no observer any more, and is passed over.
fn follow_players(
    Server { world, .. }: &mut Server,
    entry: &Entry,
    observer_of: impl Fn(u32) -> Option<ConnectionId>,
    dying: &[Option<Row>],
) -> Result<()> {
    let open = |world: &World, player| observer_of(player).filter(|&it| world.observers().get(it).is_ok());
    for eyes in entry.eyes.chunk_by(|a, b| a.player.index == b.player.index) {
        open(world, eyes[0].player.index).map_or(Ok(()), |observer| world.follow_eyes(observer, eyes))?;
    }
    let news = &entry.facts.players;
    for membership in &news.memberships {
        open(world, membership.player).map_or(Ok(()), |observer| world.follow_membership(observer, membership))?;
    }
    for preferences in &news.preferences {
        if let Some((observer, row)) = open(world, preferences.player).zip(world.row_of(preferences.actor, dying)) {
            world.follow_preferences(observer, row, preferences)?;
        }
    }
    for &(player, who, sees) in &news.sight {
        open(world, player).into_iter().for_each(|observer| world.follow_sight(observer, who, sees, dying));
    }
    Ok(())
}

fn repeat_call(server: &mut Server, call: &Heard, mapping: &Mapping, dying: &[Option<Row>]) -> Result<()> {
    let mut words = Vec::new();
    let decoded = Message::decode(mapping.source(), &mut BitReader::new(&call.message), &mut words).map_err(damaged)?;
    let (_, Message::Call { payload, .. }) = decoded else { return Err(damaged("a call is some other message")) };
    let Some(of) = mapping.call(&payload.call, payload.words(), &mut words) else { return Ok(()) };
    match call.reach {
        Reach::Actor(who) => server.world.row_of(who, dying).map_or(Ok(()), |row| server.multicast(row, of, &words)),
        reach => server.send_to_each(reach, of, &words),
    }
    .map_err(damaged)
}

impl fmt::Debug for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mirror({:?}, at {:?})", self.server, self.tick)
    }
}
