//! Random writes, each made to the server and to the model.

use std::rc::Rc;

use repgraph::{ActorRef, Vec2, Vec3};

use super::Game;
use crate::portable::Rng;
use crate::simulation::Context;
use crate::simulation::classes::{
    Cargo, Core, Guarded, Heading, KINDS, Nested, Order, Place, STEPS_IN_A_TURN, Shield, State, Turn,
};
use crate::simulation::model::Tag;
use crate::simulation::plan::{one_in, pick, step};
use crate::simulation::report::Checked;

/// Gives a field of a component a value, in the model and on the server.
macro_rules! set {
    ($game:ident, $actor:ident, $field:expr, $property:expr, $value:expr) => {{
        let value = $value;
        $field = value;
        $game.server.set($actor, $property, $field.clone())?
    }};
}

impl Game {
    /// The state that the next write starts from, which may not be replicated yet.
    fn draft(&self, tag: Tag) -> State {
        let entity = self.model.entity(tag);
        entity.staged.as_ref().unwrap_or(&entity.now.state).clone()
    }

    fn submit(&mut self, cx: &mut Context, tag: Tag, state: State) {
        cx.trace.note(None, Some(tag), || format!("writes {state:?}"));
        let entity = self.model.entity(tag);
        if entity.is_sleepy() && cx.plan.classes[entity.class].manual_flush {
            self.model.edit(tag).staged = Some(state);
        } else {
            self.model.set_state(tag, state);
        }
    }

    /// One step for each mover, in one bulk write.
    pub(super) fn move_movers(&mut self, cx: &mut Context) -> Checked {
        let mut writes = Vec::with_capacity(self.movers.len());
        for index in 0..self.movers.len() {
            let (tag, mut state) = (self.movers[index], self.draft(self.movers[index]));
            let Some(place) = &mut state.place else { continue };
            place.position += step(&mut cx.rng);
            writes.push((self.model.entity(tag).actor, place.position));
            self.submit(cx, tag, state);
        }
        Ok(self.server.set_positions(writes)?)
    }

    /// One bulk write to actors of any classes, which may name one twice.
    pub(super) fn write_many(&mut self, cx: &mut Context, _: Tag) -> Checked {
        let mut writes = Vec::new();
        for _ in 0..cx.rng.u8(..8) {
            let tag = self.any_actor(cx);
            let mut state = self.draft(tag);
            state.core.count = state.core.count.wrapping_add(cx.rng.i32(0..40));
            writes.push((self.model.entity(tag).actor, state.core.count));
            self.submit(cx, tag, state);
        }
        Ok(self.server.set_many(Core::COUNT, writes)?)
    }

    /// A jump to anywhere, or to about where some viewer would lose sight of it.
    pub(super) fn jump(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        let (entity, mut state) = (self.model.entity(tag), self.draft(tag));
        let Some(place) = &mut state.place else { return Ok(()) };
        let eye = self.model.sights[cx.rng.usize(..cx.plan.seats)].eyes[0].position.filter(|_| cx.rng.bool());
        let offset = Vec3::X * (entity.site.cull_distance + pick(&mut cx.rng, &[-5.0, 0.0, 0.25]));
        place.position = eye.map_or_else(|| cx.plan.position(&mut cx.rng), |eye| eye + offset);
        match cx.rng.u8(..4) {
            0 => self.server.teleport(entity.actor, place.position)?,
            3 => {
                self.server.set(entity.actor, Place::POSITION, place.position)?;
                self.server.mark_teleport(entity.actor)?;
            }
            1 => self.server.set_position(entity.actor, place.position)?,
            _ => self.server.set(entity.actor, Place::POSITION, place.position)?,
        }
        self.submit(cx, tag, state);
        Ok(())
    }

    pub(super) fn write(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        self.count_wakes(cx, tag);
        let (entity, mut state) = (self.model.entity(tag), self.draft(tag));
        let (actor, class, core) = (entity.actor, entity.class, &mut state.core);
        match (cx.rng.u8(..12), &mut state.guarded, &mut state.cargo) {
            (0..=2, _, Some(cargo)) | (7..=9, _, Some(cargo)) => self.write_cargo(cx, tag, Rc::make_mut(cargo))?,
            (2..=5, Some(guarded), _) => self.write_guarded(cx, tag, guarded)?,
            (6, Some(_), _) => {
                state.shield = cx.rng.bool().then(|| new_shield(&mut cx.rng));
                match state.shield.clone() {
                    Some(shield) => self.server.write(actor, shield)?,
                    None => drop(self.server.remove_component::<Shield>(actor)?),
                }
            }
            (0 | 1, ..) => set!(self, actor, core.flag, Core::FLAG, cx.rng.bool()),
            (10, ..) => {
                (core.health, core.count) = (cx.rng.u8(..=100), pick(&mut cx.rng, &[i32::MIN, 0, i32::MAX]));
                (KINDS[class].write)(&mut self.server, actor, &state)?;
            }
            _ => set!(self, actor, core.count, Core::COUNT, core.count.wrapping_add(cx.rng.i32(-3..40))),
        }
        self.submit(cx, tag, state);
        Ok(())
    }

    /// A write that no client may learn of, if the actor allows one.
    pub fn write_in_secret(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        let (entity, mut state) = (self.model.entity(tag), self.draft(tag));
        let actor = entity.actor;
        match &mut state.guarded {
            _ if entity.standing.may == 0 => set!(self, actor, state.core.count, Core::COUNT, cx.rng.i32(..)),
            Some(guarded) if entity.now.seat.is_none() => {
                set!(self, actor, guarded.owner_only, Guarded::OWNER_ONLY, cx.rng.u16(1..));
            }
            _ => return Ok(()),
        }
        self.submit(cx, tag, state);
        Ok(())
    }

    fn write_guarded(&mut self, cx: &mut Context, tag: Tag, guarded: &mut Guarded) -> Checked {
        let (actor, value) = (self.model.entity(tag).actor, cx.rng.u16(1..));
        match cx.rng.u8(..10) {
            0 => set!(self, actor, guarded.initial, Guarded::INITIAL, guarded.initial + 1),
            1 => set!(self, actor, guarded.initial_or_owner, Guarded::INITIAL_OR_OWNER, guarded.initial_or_owner + 1),
            2 => set!(self, actor, guarded.owner_only, Guarded::OWNER_ONLY, value),
            3 => set!(self, actor, guarded.skip_owner, Guarded::SKIP_OWNER, value),
            4 => set!(self, actor, guarded.simulated, Guarded::SIMULATED, value),
            5 => set!(self, actor, guarded.autonomous, Guarded::AUTONOMOUS, value),
            6 => set!(self, actor, guarded.switched, Guarded::SWITCHED, value),
            7 if value % 2 == 0 => set!(self, actor, guarded.squad, Guarded::SQUAD, value),
            7 => set!(self, actor, guarded.team, Guarded::TEAM, value),
            _ => {
                edit_list(&mut cx.rng, &mut guarded.hand, value);
                self.server.update(actor, Guarded::HAND, |hand| hand.clone_from(&guarded.hand))?;
            }
        }
        Ok(())
    }

    fn write_cargo(&mut self, cx: &mut Context, tag: Tag, cargo: &mut Cargo) -> Checked {
        let other = self.any_actor(cx);
        let (actor, other) = (self.model.entity(tag).actor, ActorRef::from(self.model.entity(other).id));
        let (rng, plan) = (&mut cx.rng, &cx.plan);
        let text = |rng: &mut Rng| ["", "a", "grüße", "a longer name for it"][rng.usize(..4)].to_owned();
        match rng.u8(..24) {
            0 => set!(self, actor, cargo.wide, Cargo::WIDE, rng.u64(..) >> rng.u8(..64)),
            1 => set!(self, actor, cargo.signed, Cargo::SIGNED, rng.i64(..) >> rng.u8(..64)),
            2 => set!(self, actor, cargo.raw, Cargo::RAW, rng.f32() * 2e9 - 1e9),
            3 => {
                cargo.level = f32::from(rng.i16(-199..=199)) * 0.5;
                self.server.set(actor, Cargo::LEVEL, cargo.level + rng.f32() * 0.4 - 0.2)?;
            }
            4 => set!(self, actor, cargo.flat, Cargo::FLAT, Vec2::new(rng.f32(), -rng.f32())),
            5 => set!(self, actor, cargo.heading, Cargo::HEADING, Heading(rng.u8(..STEPS_IN_A_TURN))),
            6 => set!(self, actor, cargo.turn, Cargo::TURN, Turn(rng.u8(..STEPS_IN_A_TURN))),
            7 => {
                let orders = [Order::Hold, Order::Follow(other), Order::Patrol { route: vec![(rng.i8(..), -1); 3] }];
                set!(self, actor, cargo.order, Cargo::ORDER, orders[rng.usize(..3)].clone());
            }
            8 => set!(self, actor, cargo.name, Cargo::NAME, text(rng)),
            9 => {
                let nested = rng.bool().then(|| Nested { pair: [rng.i16(..), 1], precise: rng.f64() });
                set!(self, actor, cargo.nested, Cargo::NESTED, nested);
            }
            10 => set!(self, actor, cargo.target, Cargo::TARGET, other),
            11 | 12 => {
                let len = if one_in(rng, 3) { rng.usize(..=plan.largest) } else { plan.size(rng) };
                set!(self, actor, cargo.blob, Cargo::BLOB, vec![rng.u8(..); len]);
            }
            13 => {
                edit_list(rng, &mut cargo.friends, other);
                self.server.set(actor, Cargo::FRIENDS, cargo.friends.clone())?;
            }
            14..=18 => {
                let item = rng.u32(..50);
                let before = cargo.items.clone();
                edit_list(rng, &mut cargo.items, item);
                self.write_items(cx, tag, &before, &cargo.items)?;
            }
            19..=21 => {
                let key = rng.u8(..6);
                if one_in(rng, 3) {
                    if cargo.stock.remove(&key).is_some() {
                        self.server.remove_element(actor, Cargo::STOCK, key)?;
                    } else {
                        self.server.set(actor, Cargo::STOCK, cargo.stock.clone())?;
                    }
                } else {
                    cargo.stock.insert(key, text(rng));
                    self.server.set_element(actor, Cargo::STOCK, key, cargo.stock[&key].clone())?;
                }
            }
            _ => {
                let key = rng.u16(..4);
                match rng.bool() {
                    true => cargo.marks.remove(&key),
                    false => cargo.marks.insert(key, rng.i8(..)),
                };
                self.server.set(actor, Cargo::MARKS, cargo.marks.clone())?;
            }
        }
        Ok(())
    }

    /// Writes one element where that sends what a write of the whole list would.
    fn write_items(&mut self, cx: &Context, tag: Tag, old: &[u32], new: &[u32]) -> Checked {
        let entity = self.model.entity(tag);
        let (actor, at) = (entity.actor, old.iter().zip(new).take_while(|(old, new)| old == new).count());
        // A flush sends the edits that were made, which need not be those that a comparison finds.
        let is_staged = entity.is_sleepy() && cx.plan.classes[entity.class].manual_flush;
        match (&old[at..], &new[at..]) {
            ([], &[item]) if !is_staged => drop(self.server.push_element(actor, Cargo::ITEMS, item)?),
            ([_, old @ ..], new) if !is_staged && old == new => {
                self.server.remove_element(actor, Cargo::ITEMS, at)?;
            }
            ([_, old @ ..], [item, new @ ..]) if !is_staged && old == new => {
                self.server.set_element(actor, Cargo::ITEMS, at, *item)?;
            }
            _ => self.server.set(actor, Cargo::ITEMS, new.to_vec())?,
        }
        Ok(())
    }
}

pub(super) fn new_state(cx: &mut Context, class: usize, tag: Tag) -> State {
    let (kind, rng) = (&KINDS[class], &mut cx.rng);
    let guarded = kind.has("guarded").then(|| {
        let [owner_only, skip_owner, simulated, autonomous, switched, team, squad] = [(); 7].map(|()| rng.u16(1..));
        let (initial, initial_or_owner, hand) = (1, 1, vec![owner_only; rng.usize(..3)]);
        Guarded {
            initial,
            initial_or_owner,
            owner_only,
            skip_owner,
            simulated,
            autonomous,
            switched,
            team,
            squad,
            hand,
        }
    });
    State {
        place: kind.has("place").then(|| Place { position: cx.plan.position(rng) }),
        core: Core { tag: tag as u32, health: rng.u8(..=100), ..Core::default() },
        shield: (guarded.is_some() && rng.bool()).then(|| new_shield(rng)),
        guarded,
        cargo: kind.has("cargo").then(|| Rc::new(Cargo { items: vec![7; rng.usize(..4)], ..Cargo::default() })),
    }
}

fn new_shield(rng: &mut Rng) -> Shield {
    Shield { charge: rng.u8(..3), code: rng.u16(1..) }
}

fn edit_list<T: Clone>(rng: &mut Rng, list: &mut Vec<T>, item: T) {
    let at = rng.usize(..=list.len());
    match rng.u8(..12) {
        0 => list.truncate(at),
        1 => list.resize(rng.usize(..24), item),
        2..=4 if at < list.len() => drop(list.remove(at)),
        5..=7 if at < list.len() => list[at] = item,
        _ => list.insert(at, item),
    }
}
