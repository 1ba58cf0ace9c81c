//! Actors and viewers as an authority tells a gateway of them, and as the gateway takes them in.
//!
//! A record holds values and not differences, so that one can serve gateways that have had different ones before.

use super::lifecycle::locator;
use super::observers::MAX_VIEWERS;
use super::viewer::Viewer;
use super::{ActorMut, Flags, Mark, Namer, Purpose, World};
use crate::bits::{BitReader, BitSink, Decoded, unzigzag, zigzag};
use crate::bus::parcels::Updates;
use crate::bus::records::{ActorRecord, GhostRecord, ViewerRecord};
use crate::codec::value;
use crate::entry::actors::{Actors, Events};
use crate::entry::bytes::damaged;
use crate::entry::players::Who;
use crate::entry::{Entry, Facts};
use crate::error::DatagramError::Malformed;
use crate::error::Result;
use crate::ids::{Actor, ActorId, ConnectionId, Row, SpaceId};
use crate::schema::descriptor::check_cull_distance;
use crate::schema::mapping::Mapping;

/// A centimetre is about 20 steps of a float at 4 km.
const RESIDUE_ORDER: u32 = 3;

/// The authority's side.
impl World {
    /// The position as the game gave it. An attached actor's is its offset.
    #[inline]
    fn own_position(&self, row: Row) -> [f32; 3] {
        let is_attached = self.is(row, Flags::LINKED) && self.extra(row).attached;
        if is_attached { self.extra(row).offset() } else { self.position_of(row) }
    }

    /// What this tick did to an actor. If it `is_unknown` to the gateway, all of it, or all that its map lacks.
    pub(crate) fn describe(&self, row: Row, is_unknown: bool, dying: Option<u32>) -> ActorRecord {
        let (state, is_new, mut events) =
            (self.state(row), is_unknown && !self.is(row, Flags::FROM_MAP), Events::empty());
        events.set(Events::NEW, is_new);
        events.set(Events::TORN_OFF, self.is(row, Flags::TORN_OFF));
        events.set(Events::FORCED, self.changes.was_forced(row));
        let since = if is_unknown { 0 } else { self.tick - 1 };
        let (fields, mut words) = (if is_new { state.class.all } else { self.changed_since(row, since) }, Vec::new());
        state.class.fields_in(fields).for_each(|(field, _)| words.extend_from_slice(&state.words_of(field)));
        let is_changed = [Mark::Reconfigured, Mark::Tuned].iter().any(|&mark| self.changes.marked(mark).contains(row));
        let settings = (is_unknown || is_changed).then(|| self.settings_of(row, state.absent, Purpose::Mirror));
        ActorRecord {
            id: self.id_of(row).0,
            class: state.class.id().0,
            events: events.bits(),
            dying,
            fields,
            words,
            position: self.own_position(row),
            settings: settings.and_then(|settings| settings.or_else(|| (!is_new).then(Default::default))),
        }
    }

    /// Whether this tick wrote a value whose size varies, which an update cannot hold.
    #[inline]
    pub(crate) fn has_written_heap(&self, row: Row) -> bool {
        self.any_changed_since(row, self.class_of(row).on_heap, self.tick - 1)
    }

    /// A set bit, its step in id, the mask of the fields that were written, their values as on the wire, and by how
    /// many steps of a float each axis of its position differs from the quantized one.
    #[inline]
    pub(crate) fn put_update(&self, row: Row, Updates { bits, last_id }: &mut Updates) {
        let (state, id, fields) = (self.values(row).0, self.id_of(row).0, self.changed_since(row, self.tick - 1));
        bits.write_bool(true);
        bits.write_sized(zigzag(id.wrapping_sub(std::mem::replace(last_id, id)).cast_signed()));
        bits.write_wide(fields, state.class.fields.len() as u32);
        for (index, field) in state.class.fields_in(fields) {
            value::write(&field.kind, &mut &*state.words_of(index), bits);
        }
        for (exact, point) in self.own_position(row).into_iter().zip(state.point().into_iter().flatten()) {
            bits.write_golomb(
                zigzag(exact.to_bits().wrapping_sub(point.to_bits()).cast_signed().into()),
                RESIDUE_ORDER,
            );
        }
    }

    /// Those of this tick, or all of them for a newcomer.
    pub(crate) fn describe_ghosts(&self, for_newcomer: bool) -> Vec<GhostRecord> {
        let describe = |row| GhostRecord {
            id: self.id_of(row).0,
            cull_distance: self.cull_distance_of(row),
            is_always_relevant: self.is(row, Flags::ALWAYS),
            is_gone: for_newcomer && self.is_gone(row),
        };
        if for_newcomer {
            return self.registry.rows_with(Flags::GHOST, 0).map(describe).collect();
        }
        self.changes.spawned().iter().copied().filter(|&row| self.is(row, Flags::GHOST)).map(describe).collect()
    }

    /// Brings the viewers of one who has rested up to date. `last_place` knows where a target was when it died.
    pub(crate) fn catch_up_viewers(&mut self, index: usize, last_place: impl Fn(Actor) -> Option<([f32; 3], SpaceId)>) {
        self.observers.catch_up(index, locator(&self.registry, &self.links, &self.locations), last_place);
    }

    pub(crate) fn describe_viewer(&self, viewer: &Viewer, namer: &Namer) -> ViewerRecord {
        let [controller, target] = [viewer.controller, viewer.target].map(|it| namer.name(self.known_row(it?)?));
        let Viewer { eye, forward, space, follows, .. } = *viewer;
        ViewerRecord { eye, forward, space: space.0, follows, controller, target }
    }
}

/// The gateway's side.
impl World {
    /// `identity` maps the schema to itself. Returns the rows of the dying, by their places on the authority.
    pub(crate) fn follow_records(
        &mut self,
        mut records: Vec<ActorRecord>,
        identity: &Mapping,
        connection_of: impl Fn(u32) -> ConnectionId,
    ) -> Result<Dying> {
        records.sort_unstable_by_key(|record| (record.dying.is_none(), record.dying, record.id));
        let (mut dying, mut living) = (Actors::default(), Actors::default());
        for record in &records {
            self.add_record(record, if record.dying.is_some() { &mut dying } else { &mut living })?;
        }
        let (schema, facts) = (self.schema.clone(), Facts::default());
        let entry = Entry { schema, facts, map: None, dying, living, eyes: Vec::new() };
        let followed = self.follow(&entry, identity, |player| Some(connection_of(player)))?;
        let mut dying = Dying::default();
        for (place, record) in records.iter().enumerate() {
            let living = || self.find(ActorId(record.id)).map(|actor| actor.row);
            let Some(row) = followed.dying.get(place).copied().unwrap_or_else(living) else { continue };
            dying.0.extend(record.dying.map(|place| (place, row)));
            self.put_exactly_at(row, record.position);
        }
        Ok(dying)
    }

    fn add_record(&self, record: &ActorRecord, actors: &mut Actors) -> Result<()> {
        let class = self.schema.class_table().get(usize::from(record.class)).ok_or_else(|| damaged("no such class"))?;
        let (mut state, mut rest) = (class.defaults.clone(), record.words.as_slice());
        for (index, field) in class.fields_in(record.fields & class.all) {
            let words = rest;
            field.kind.skip_if_valid(&mut rest).ok_or_else(|| damaged("a value does not fit its type"))?;
            state.put(class, index, &words[..words.len() - rest.len()]);
        }
        let events = Events::from_bits_truncate(record.events);
        actors.push(ActorId(record.id), events, &state.view(class, 0), record.fields & class.all);
        record.settings.iter().for_each(|settings| actors.add_settings(settings));
        Ok(())
    }

    #[inline]
    fn put_exactly_at(&mut self, row: Row, position: [f32; 3]) {
        if self.class_of(row).position.is_some() && position.iter().all(|axis| axis.is_finite()) {
            ActorMut::new(self, row).move_to(position);
        }
    }

    /// Reads what [`put_update`](Self::put_update) wrote.
    pub(crate) fn follow_updates(&mut self, bytes: &[u8]) -> Decoded<()> {
        let (schema, bits, mut id, mut words) = (self.schema.clone(), &mut BitReader::new(bytes), 0_u64, Vec::new());
        while bits.remaining() > 0 && bits.read_bool()? {
            id = id.wrapping_add_signed(unzigzag(bits.read_sized()?));
            let Some(Actor { row, .. }) = self.find(ActorId(id)) else {
                return Err(Malformed("an update is for no actor"));
            };
            let class = &schema.class_table()[self.registry[row].class.index()];
            let fields = bits.read_wide(class.fields.len() as u32)?;
            if fields & class.on_heap != 0 {
                return Err(Malformed("an update has a value whose size varies"));
            }
            for (index, field) in class.fields_in(fields) {
                words.clear();
                value::read(&field.kind, bits, &mut words)?;
                ActorMut::new(self, row).store_relayed(index, &words);
            }
            if let Some(mut position) = self.values(row).0.point() {
                for axis in &mut position {
                    let steps = unzigzag(bits.read_golomb(RESIDUE_ORDER)?);
                    *axis = f32::from_bits(axis.to_bits().wrapping_add_signed(steps as i32));
                }
                self.put_exactly_at(row, position);
            }
        }
        Ok(())
    }

    /// The ghost was made here in this tick, by its actor's record or else now.
    pub(crate) fn follow_ghost(&mut self, record: &GhostRecord) -> Result<()> {
        check_cull_distance(record.cull_distance).map_err(damaged)?;
        let origin = self.map_actors.row_of(ActorId(record.id), &self.registry);
        let origin = origin.ok_or_else(|| damaged("a ghost is of no actor"))?;
        if record.is_gone && self.is(origin, Flags::ALIVE) {
            ActorMut::new(self, origin).despawn(false);
        }
        let is_new = |&row: &Row| self.is(row, Flags::GHOST) && !self.is(row, Flags::IN_DRIVER);
        let ghost =
            self.same_id(origin).find(is_new).ok_or_else(|| damaged("a ghost's actor is still in its place"))?;
        self.locations.set_cull_distance(ghost, record.cull_distance);
        self.registry.set(ghost, Flags::ALWAYS, record.is_always_relevant);
        Ok(())
    }

    /// Ends an actor here that lives on at the authority.
    pub(crate) fn withdraw(&mut self, id: ActorId) {
        if let Some(Actor { row, .. }) = self.find(id) {
            // It is offered once more, and by then has lost the parent or the owner that kept it out of sight.
            ActorMut::new(self, row).set_flag(Flags::HIDDEN, true);
            ActorMut::new(self, row).despawn(false);
            self.changes.mark(row, Mark::Withdrawn);
        }
    }

    pub(crate) fn follow_viewers(&mut self, of: ConnectionId, records: &[ViewerRecord], dying: &Dying) -> Result<()> {
        let is_vector = |axes: [f32; 3]| axes.iter().all(|it| it.is_finite()) || axes.iter().all(|it| it.is_nan());
        let is_valid = |record: &ViewerRecord| is_vector(record.eye) && is_vector(record.forward);
        if !(1..=MAX_VIEWERS).contains(&records.len()) || !records.iter().all(is_valid) {
            return Err(damaged("a player's viewers make no sense"));
        }
        let viewer = |&ViewerRecord { eye, forward, space, follows, controller, target }: &ViewerRecord| {
            let mut viewer = Viewer::default().in_space(SpaceId(space));
            (viewer.eye, viewer.forward, viewer.follows) = (eye, forward, follows);
            [viewer.controller, viewer.target] =
                [controller, target].map(|it| Some(self.handle(dying.row_of(self, it?)?)));
            viewer
        };
        let viewers: smallvec::SmallVec<[_; 1]> = records.iter().map(viewer).collect();
        self.observers.get_mut(of).map(|observer| observer.put_viewers(&viewers))
    }
}

/// The rows here of those of a tick's dying actors that a gateway was told of, by their places on the authority.
#[derive(Default)]
pub(crate) struct Dying(Vec<(u32, Row)>);

impl Dying {
    pub(crate) fn row_of(&self, world: &World, who: Who) -> Option<Row> {
        match who {
            Who::Dying(place) => self.0.binary_search_by_key(&place, |it| it.0).ok().map(|found| self.0[found].1),
            other => world.row_of(other, &[]),
        }
    }
}
