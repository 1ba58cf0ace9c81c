//! The server's side of the journal: snapshots, and an entry for each tick while anything listens.

use std::sync::Arc;

use super::Server;
use super::tick::unlocked;
use crate::entry::{Entry, Facts, Heard, Keyframe, Reach};
use crate::error::{Error, Result};
use crate::ids::{ActorId, Row, Time, nanos};
use crate::replication::ordering::mailbox::QueuedCall;
use crate::schema::mapping::Mapping;
use crate::spatial::UpAxis;
use crate::world::{Purpose, RowSet, World};

/// Takes a server's journal, on the tick's thread. So it should hand each entry on, and never wait.
pub trait Sink: Send + Sync + 'static {
    /// Takes the next entry. The first is a keyframe, and so is the one after a reset or a restore.
    fn take(&mut self, entry: &Arc<Entry>);

    /// Asked after each tick's changes. The keyframe that it is then given is of the same tick.
    fn wants_keyframe(&self, now: Time) -> bool;

    /// Once it is, it is dropped.
    fn is_closed(&self) -> bool;

    /// Whether entries must say which actors are relevant to each player, for every class. Otherwise they do only where
    /// a filter or a node of the game's decides, and a mirror works out the rest, from positions that are quantized.
    fn needs_exact_sight(&self) -> bool {
        false
    }
}

/// A server has one only while it has a sink.
#[derive(Default)]
pub(super) struct Tap {
    /// With whether each can go on from the last entry that it took.
    sinks: Vec<(Box<dyn Sink>, bool)>,
    sighted: Vec<bool>,
    /// With the rank of each among the tick's calls.
    broadcasts: Vec<(u64, Heard)>,
    scratch: RowSet,
}

impl Tap {
    /// What comes next cannot be told as changes.
    pub(super) fn restart(&mut self) {
        self.sinks.iter_mut().for_each(|(_, is_in_step)| *is_in_step = false);
    }

    pub(super) fn note_broadcast(&mut self, call: &QueuedCall, reach: Reach) {
        self.broadcasts.push((call.order, Heard { reach, message: call.message.body().to_vec() }));
    }
}

/// # Saves and the journal
///
/// `repgraph-journal` builds save files, replays and kill-cams on these.
impl Server {
    /// Copies the world, for [`restore`](Self::restore): every actor that is not of a `transient` class, with its id,
    /// values, links and settings, and the next id. Of the map, only what has changed. Connections are not in it.
    pub fn snapshot(&self) -> Entry {
        let (living, gone) = self.world.capture_all(Purpose::Save);
        let (schema, facts) = (self.world.schema().clone(), self.facts(Some(Keyframe { gone, ..self.keyframe() })));
        Entry { schema, facts, map: None, dying: Default::default(), living, eyes: Vec::new() }
    }

    /// [Resets the world](Self::reset_world) to its map, and makes it what a snapshot holds. That may be of an earlier
    /// schema, and of an earlier map. What a connection owned has no owner.
    ///
    /// Returns the saved actors that were left out, since the schema has lost their class or the map has lost them.
    pub fn restore(&mut self, snapshot: &Entry) -> Result<Vec<ActorId>> {
        if !snapshot.is_keyframe() {
            return Err(Error::invalid("only a keyframe can be restored, and this is one tick's changes"));
        }
        let (schema, config) = (self.world.schema().clone(), &self.config);
        let mapping = Mapping::checked_for_save(&snapshot.schema, &schema)?;
        // A trial comes first, so that a failure changes nothing.
        let mut trial = World::new(schema, 1, 1, config.max_actors, config.up_axis, config.simd);
        trial.reset(config.map.clone());
        trial.follow(snapshot, &mapping, |_| None)?;
        drop(trial);
        self.reset_world(self.config.map.clone())?;
        let followed = self.world.follow(snapshot, &mapping, |_| None)?;
        if snapshot.facts.is_playing {
            self.begin_play();
        }
        Ok(followed.left_out)
    }

    /// Gives a sink an entry at the end of each tick, until it is closed.
    pub fn add_sink(&mut self, sink: impl Sink) {
        self.tap.get_or_insert_default().sinks.push((Box::new(sink), false));
    }

    /// Decides whose sight this tick records.
    #[cold]
    pub(super) fn begin_entry(&mut self) {
        let is_plain = self.has_plain_driver();
        self.tap.iter_mut().for_each(|tap| tap.sinks.retain(|(sink, _)| !sink.is_closed()));
        self.tap.take_if(|tap| tap.sinks.is_empty());
        self.limits.records_sight = false;
        let Some(tap) = &mut self.tap else { return };
        let is_all = !is_plain || tap.sinks.iter().any(|(sink, _)| sink.needs_exact_sight());
        let is_sighted = |class| is_all || self.filters.get(class).is_some_and(Option::is_some);
        let sighted: Vec<_> = (0..self.world.schema().classes().len()).map(is_sighted).collect();
        self.limits.records_sight = sighted.contains(&true);
        if sighted != tap.sighted {
            tap.sighted = sighted;
            tap.restart();
        }
    }

    /// Every connection has been served, and the tick's changes are not yet cleared.
    #[cold]
    pub(super) fn finish_entry(&mut self) {
        let mut sight = Vec::new();
        self.workers.iter_mut().for_each(|worker| sight.append(unlocked(worker).sight_changes()));
        sight.sort_by_key(|&(player, ..)| player);
        let Some(mut tap) = self.tap.take() else { return };
        if tap.sinks.iter().any(|(_, is_in_step)| *is_in_step) {
            let changes = Arc::new(self.entry(&mut tap, None, sight));
            tap.sinks.iter_mut().filter(|(_, is_in_step)| *is_in_step).for_each(|(sink, _)| sink.take(&changes));
        }
        tap.sinks.iter_mut().for_each(|(sink, is_in_step)| *is_in_step &= !sink.wants_keyframe(self.now));
        if tap.sinks.iter().any(|(_, is_in_step)| !is_in_step) {
            let sessions = self.connections.iter().filter(|_| self.limits.records_sight);
            let sight = sessions.flat_map(|it| it.replication().relevant_rows().map(|row| (it.id().index, row, true)));
            let keyframe = Keyframe { sighted: tap.sighted.clone(), ..self.keyframe() };
            let keyframe = Arc::new(self.entry(&mut tap, Some(keyframe), sight.collect()));
            for (sink, is_in_step) in tap.sinks.iter_mut().filter(|(_, is_in_step)| !is_in_step) {
                sink.take(&keyframe);
                *is_in_step = true;
            }
        }
        tap.broadcasts.clear();
        self.tap = Some(tap);
    }

    fn entry(&self, tap: &mut Tap, mut keyframe: Option<Keyframe>, sight: Vec<(u32, Row, bool)>) -> Entry {
        let (world, is_keyframe) = (&self.world, keyframe.is_some());
        let [dying, living] = match &mut keyframe {
            Some(keyframe) => {
                let (living, gone) = world.capture_all(Purpose::Mirror);
                keyframe.gone = gone;
                keyframe.map_hash = world.map().map_or(0, |map| map.hash());
                [Default::default(), living]
            }
            None => world.capture_changes(&mut tap.scratch),
        };
        let namer = world.namer(is_keyframe);
        let mut players = world.capture_players(&namer, is_keyframe);
        let sight = sight.into_iter().filter(|&(_, row, _)| tap.sighted[world.class_of(row).id().index()]);
        players.sight = sight.filter_map(|(player, row, sees)| Some((player, namer.name(row)?, sees))).collect();
        let multicasts = self.multicasts.calls().iter().filter_map(|call| {
            Some((
                call.order,
                Heard { reach: Reach::Actor(namer.name(call.row?)?), message: call.message.body().to_vec() },
            ))
        });
        let mut calls: Vec<_> = multicasts.chain(tap.broadcasts.iter().cloned()).collect();
        calls.sort_by_key(|(order, _)| *order);
        let facts = Facts { calls: calls.into_iter().map(|(_, call)| call).collect(), players, ..self.facts(keyframe) };
        let map = world.map().filter(|_| is_keyframe).cloned();
        Entry { schema: world.schema().clone(), facts, map, dying, living, eyes: world.capture_eyes() }
    }

    fn keyframe(&self) -> Keyframe {
        Keyframe { up_axis: (self.config.up_axis == UpAxis::Y).into(), ..Keyframe::default() }
    }

    fn facts(&self, keyframe: Option<Keyframe>) -> Facts {
        let (tick, next_id, is_playing) = (self.world.tick().0, self.world.next_id(), self.is_playing);
        Facts { tick, nanos: nanos(self.now.into()), next_id, is_playing, keyframe, ..Facts::default() }
    }
}
