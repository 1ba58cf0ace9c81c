//! The first stage: from the graph's offers to which actors the client should hold, and what it may see of each.

pub(crate) mod backlog;
mod families;
mod graces;
mod graves;
mod kept;
mod slot;
mod slots;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::families::is_excluded;
use self::families::{Families, Growth};
use self::graces::{Grace, Graces};
use self::graves::Graves;
pub(crate) use self::graves::is_unvisited;
use self::kept::Kept;
pub(crate) use self::kept::KeptActor;
pub(crate) use self::slot::Slot;
use self::slots::Slots;
use super::Frame;
use crate::codec::bind::ActorHeader;
use crate::graph::interest::Gathering;
use crate::graph::{Rule, View};
use crate::growth::trim;
use crate::ids::{Row, Time};
use crate::schema::class::Class;
use crate::world::{Flags, RowSet, World};

/// A processor would drop the hints for more.
const FETCHED_ROWS: usize = 4;

/// Whether the client was being served an actor, and whether it should be now.
#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    Came,
    Stayed,
    Went,
    StayedAway,
}

/// What the scope hands on, in memory that a worker reuses.
#[derive(Default)]
pub(crate) struct ScopeChanges {
    /// For each actor that needs a look, in the order in which to take them.
    pub(crate) verdicts: Vec<(Row, Verdict)>,
    /// Those that died in this tick, each after its predecessors.
    pub(crate) dying: Vec<Row>,
    rows: Vec<Row>,
    growth: Growth,
}

/// What a client has of an actor besides its values. Most actors have the default, which is not stored.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Shown {
    /// The header of the last bind, unless that is the class's plain one.
    pub(crate) header: Option<ActorHeader>,
    /// During a bind, the fields that the client may have wrong even if they did not change.
    pub(crate) doubtful_fields: u64,
}

/// What few connections have.
#[derive(Default)]
struct Rare {
    families: Families,
    /// The slots whose class has a filter, which is asked on every tick.
    filtered: FxHashSet<Row>,
    /// The line for a channel. Some in it may have stopped waiting.
    starved: Vec<Row>,
    kept: Kept,
    graves: Graves,
    graces: Graces,
}

#[derive(Default)]
pub(crate) struct Scope {
    /// Each actor that is offered, or that the client holds or may hold.
    slots: Slots,
    shown: FxHashMap<Row, Shown>,
    /// When each lingering actor goes. One that lingers for ever is not here.
    lingering: FxHashMap<Row, Time>,
    rare: Option<Box<Rare>>,
    /// Those that both sides know.
    features: u64,
}

impl Scope {
    pub(crate) fn set_features(&mut self, features: u64) {
        self.features = features;
    }

    pub(crate) fn features(&self) -> u64 {
        self.features
    }

    #[inline]
    pub(crate) fn has_feature(&self, feature: u64) -> bool {
        self.features & feature != 0
    }
}

/// The stage itself.
impl Scope {
    /// Takes in who came and went. Up to `free_channels` actors are called up from the line.
    #[inline]
    pub(crate) fn update(&mut self, frame: &Frame, offers: &Gathering, free_channels: usize, out: &mut ScopeChanges) {
        out.rows.clear();
        out.verdicts.clear();
        out.dying.clear();
        if !offers.entered.is_empty() || !offers.left.is_empty() {
            self.count_offers(frame.world, offers, &mut out.rows);
        }
        self.find_affected(frame, free_channels, &mut out.rows);
        if let Some(rare) = &mut self.rare {
            out.growth.roots.extend(rare.families.watched());
            let is_linked = |&row: &Row| frame.world.is(row, Flags::PRESENT) && frame.world.is(row, Flags::LINKED);
            out.growth.roots.extend(rare.graces.take_cut_short().into_iter().filter(is_linked));
            // Concealing a parent excludes its children, even if it has no slot itself.
            let reviews = frame.view.reviews().iter().filter_map(|&actor| frame.world.known_row(actor));
            out.growth.roots.extend(reviews.filter(|&row| frame.world.is(row, Flags::LINKED)));
            self.find_among(frame.world.changes().relinked(), &mut out.growth.roots);
        }
        if !out.rows.is_empty() || !out.growth.roots.is_empty() {
            self.judge_all(frame, out);
        }
    }

    #[inline(never)]
    fn count_offers(&mut self, world: &World, Gathering { entered, left, .. }: &Gathering, rows: &mut Vec<Row>) {
        entered.iter().chain(left).take(FETCHED_ROWS).for_each(|&(row, _)| world.prefetch_row(row));
        if entered.len() > self.slots.len() {
            // With room to spare, so that a neighbourhood that ebbs and flows does not allocate.
            self.slots.reserve(entered.len() * 9 / 8);
        }
        for &(row, hold) in entered {
            self.slots.ensure(row).add_offer(hold);
            rows.push(row);
        }
        for &(row, hold) in left.iter().filter(|(row, _)| world.is(*row, Flags::PRESENT)) {
            self.slots.ensure(row).end_offer(hold);
            rows.push(row);
        }
        entered.iter().take(FETCHED_ROWS).for_each(|&(row, _)| world.prefetch_state(row));
    }

    #[inline]
    fn find_affected(&mut self, frame: &Frame, mut free_channels: usize, rows: &mut Vec<Row>) {
        if frame.view.needs_rescan() {
            rows.extend(self.slots.rows());
        } else {
            self.find_among(frame.world.changes().to_review(), rows);
        }
        let reviews = frame.view.reviews().iter().filter_map(|&actor| frame.world.known_row(actor));
        rows.extend(reviews.filter(|&row| self.slots.get(row).is_some()));
        if !self.lingering.is_empty() {
            rows.extend(self.lingering.iter().filter(|(_, until)| **until <= frame.now).map(|(row, _)| row));
        }
        let Some(rare) = &mut self.rare else { return };
        rows.extend(&rare.filtered);
        rows.extend(rare.graces.running_out(frame.now));
        rare.graves.find_visited(&frame.view, rows);
        let mut taken = 0;
        while free_channels > 0 && taken < rare.starved.len() {
            let row = rare.starved[taken];
            taken += 1;
            // Those that no longer wait do not use up a turn.
            if let Some(slot) = self.slots.get_mut(row).filter(|slot| slot.is_starved()) {
                slot.call_up();
                rows.push(row);
                free_channels -= 1;
            }
        }
        rare.starved.drain(..taken);
    }

    /// In the order of the rows, so that the bytes do not depend on the driver, or on the order of a hash map.
    #[inline(never)]
    fn judge_all(&mut self, frame: &Frame, out: &mut ScopeChanges) {
        let (world, rows) = (frame.world, &mut out.rows);
        rows.sort_unstable();
        rows.dedup();
        for &row in &*rows {
            if self.update_standing(frame, row) {
                out.growth.roots.push(row);
            }
        }
        if !out.growth.roots.is_empty() {
            let mut families = std::mem::take(&mut self.rare().families);
            families.regrow(self, frame, &mut out.growth, rows);
            self.rare().families = families;
            rows.sort_unstable();
            rows.dedup();
        }
        // A ghost looks at what became of the actor that it stands for, so it goes last.
        for ghosts in [false, true] {
            let rows = rows.iter().filter(|&&row| world.is(row, Flags::GHOST) == ghosts);
            out.verdicts.extend(rows.map(|&row| (row, self.judge(&frame.view, row))));
        }
        if let Some(rare) = &mut self.rare {
            let gone = out.verdicts.iter().filter(|(_, verdict)| matches!(verdict, Verdict::Went));
            gone.for_each(|&(row, _)| rare.graces.see_off(row));
        }
        out.dying.extend(rows.iter().filter(|&&row| world.is_dead(row) && world.is(row, Flags::PRESENT)));
        out.dying.sort_unstable_by_key(|&row| (world.incarnation(row), row));
    }

    /// Starts or ends an actor's lingering. Returns whether its family must be grown anew.
    fn update_standing(&mut self, frame: &Frame, row: Row) -> bool {
        let (view, world) = (&frame.view, frame.world);
        let Some(slot) = self.slots.get_mut(row) else { return false };
        let (lost_an_offer, left_range) = slot.take_ended_offers();
        let (lingered, linger) = (slot.is_lingering(), world.class_of(row).settings.linger);
        let starts = left_range && slot.is_wanted() && !linger.is_zero() && !world.is(row, Flags::GHOST);
        let goes_on = lingered && self.lingering.get(&row).is_none_or(|&until| until > frame.now);
        let lingers = !slot.is_offered() && (starts || goes_on) && is_merely_far(view, row);
        slot.set_lingering(lingers);
        if lingers && !lingered && frame.now + linger != Time::NEVER {
            self.lingering.insert(row, frame.now + linger);
        } else if lingered && !lingers {
            self.lingering.remove(&row);
        }
        let is_linked = world.is(row, Flags::LINKED);
        let is_seed = is_linked && world.is(row, Flags::PRESENT) && (slot.is_offered() || lingers);
        if view.filter_of(row).is_some() {
            self.rare().filtered.insert(row);
        }
        let seeds_changed = (is_seed || self.rare.is_some()) && self.rare().families.set_seed(row, is_seed);
        let grace_ran_out = self.update_grace(frame, row);
        // Whether an offered parent is excluded depends on the offer, so any change to a linked actor's offers counts.
        seeds_changed
            || is_seed && lost_an_offer
            || is_linked && (grace_ran_out || world.is_dead(row) || view.needs_rescan())
    }

    /// Starts or ends the grace time of an actor that the client holds. Returns whether it has run out.
    #[inline]
    fn update_grace(&mut self, frame: &Frame, row: Row) -> bool {
        if !self.may_be_in_grace(frame.world, row) {
            return false;
        } else if matches!(frame.view.barred(row), Some(Rule::Filtered | Rule::Concealed)) {
            self.rare().graces.refuse(row, frame.now, frame.world.class_of(row).settings.grace);
        } else if let Some(rare) = &mut self.rare {
            rare.graces.forget(row);
        }
        self.grace_of(row) == Some(Grace::Over)
    }

    #[inline]
    fn may_be_in_grace(&self, world: &World, row: Row) -> bool {
        world.has_grace(row) && self.slot(row).is_served() && !world.is(row, Flags::GHOST)
    }

    fn grace_of(&self, row: Row) -> Option<Grace> {
        self.rare.as_ref()?.graces.of(row)
    }

    /// Whether a rule that beats any offer keeps an actor from the client. Its grace must be up to date.
    #[inline]
    fn is_barred(&self, view: &View, row: Row) -> bool {
        if self.may_be_in_grace(view.world(), row) {
            view.shut_out(row).is_some() || self.grace_of(row) == Some(Grace::Over)
        } else {
            view.barred(row).is_some()
        }
    }

    fn judge(&self, view: &View, row: Row) -> Verdict {
        let (world, slot) = (view.world(), self.slot(row));
        let is_wanted = if !world.is(row, Flags::PRESENT) || world.is(row, Flags::PRISTINE) {
            false
        } else if world.is(row, Flags::LINKED) {
            self.rare.as_ref().is_some_and(|rare| rare.families.contains(row))
        } else {
            (slot.is_offered() || slot.is_lingering()) && !self.is_barred(view, row)
        };
        match (slot.is_served(), is_wanted) {
            (false, true) => Verdict::Came,
            (true, true) => Verdict::Stayed,
            (true, false) => Verdict::Went,
            (false, false) => Verdict::StayedAway,
        }
    }

    fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }
}

/// What the later stages read.
impl Scope {
    #[inline]
    pub(crate) fn slot(&self, row: Row) -> Slot {
        self.slots.get(row).unwrap_or_default()
    }

    /// Those that have a slot, in no order.
    pub(crate) fn rows(&self) -> impl ExactSizeIterator<Item = Row> {
        self.slots.rows()
    }

    /// Finds the rows of a set that have a slot.
    #[inline]
    pub(crate) fn find_among(&self, set: &RowSet, found: &mut Vec<Row>) {
        self.slots.find_among(set, found);
    }

    #[inline]
    pub(crate) fn shown(&self, row: Row) -> Shown {
        if self.shown.is_empty() { Shown::default() } else { self.shown.get(&row).copied().unwrap_or_default() }
    }

    /// The header that the client has, or is being sent.
    #[inline]
    pub(crate) fn header(&self, row: Row, class: &Class) -> ActorHeader {
        self.shown(row).header.unwrap_or_else(|| ActorHeader::plain(class))
    }

    /// Whether a property that this client is sent has changed after `tick`.
    #[inline]
    pub(crate) fn sees_change(&self, world: &World, row: Row, tick: u64) -> bool {
        world.any_changed_since(row, self.header(row, world.class_of(row)).audience.live, tick)
    }

    pub(crate) fn is_in_grace(&self, row: Row) -> bool {
        self.grace_of(row).is_some()
    }

    /// Whether time alone will take some actor from the client.
    pub(crate) fn is_any_about_to_go(&self) -> bool {
        !self.lingering.is_empty() || self.rare.as_ref().is_some_and(|rare| rare.graces.is_any_timed())
    }

    #[inline]
    pub(crate) fn is_any_starved(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| !rare.starved.is_empty())
    }
}

/// What the lifecycle reports back, having acted on a verdict. It changes a copy of a slot, and then puts it.
impl Scope {
    /// Stores a slot, or forgets it if nothing needs it.
    #[inline]
    pub(crate) fn put_slot(&mut self, row: Row, slot: Slot) {
        if !slot.is_unused() {
            *self.slots.ensure(row) = slot;
            return;
        }
        self.slots.remove(row);
        self.edit_shown(row, |shown| *shown = Shown::default());
        if let Some(rare) = &mut self.rare {
            rare.filtered.remove(&row);
        }
    }

    #[inline]
    pub(crate) fn edit_shown(&mut self, row: Row, edit: impl FnOnce(&mut Shown)) {
        let before = self.shown(row);
        let mut shown = before;
        edit(&mut shown);
        if shown != before && shown == Shown::default() {
            self.shown.remove(&row);
        } else if shown != before {
            self.shown.insert(row, shown);
        }
    }

    /// Forgets all of a dead actor but the channel that its close goes on, and that the client keeps it.
    pub(crate) fn forget_dead(&mut self, row: Row, slot: Slot) {
        self.lingering.remove(&row);
        if let Some(rare) = &mut self.rare {
            rare.families.forget(row);
            rare.graces.forget(row);
            if slot.is_kept() {
                rare.graves.insert(row);
            }
        }
        let mut closing = Slot::default();
        closing.set_kept(slot.is_kept());
        closing.set_channel(slot.channel());
        self.put_slot(row, closing);
    }

    /// Adds to `needed` the dead rows that the client keeps, when the world must hear of them.
    #[inline]
    pub(crate) fn report_graves(&mut self, world: &World, needed: &mut Vec<Row>) {
        if let Some(rare) = &mut self.rare {
            rare.graves.report(world.is_roll_call(), needed);
        }
    }

    pub(crate) fn join_line(&mut self, row: Row) {
        self.rare().starved.push(row);
    }

    /// Drops from the line for a channel those that have stopped waiting, and those that are in it twice.
    pub(crate) fn prune_line(&mut self) {
        if let Some(rare) = self.rare.as_mut().filter(|rare| !rare.starved.is_empty()) {
            let mut seen = FxHashSet::default();
            rare.starved.retain(|&row| self.slots.get(row).is_some_and(|slot| slot.is_starved()) && seen.insert(row));
        }
    }

    /// Gives back the memory that a crowd has left.
    pub(crate) fn trim(&mut self) {
        self.slots.trim();
        trim!(self.shown);
        trim!(self.lingering);
        if let Some(rare) = &mut self.rare {
            rare.families.trim();
            rare.graces.trim();
            trim!(rare.filtered);
            trim!(rare.starved);
        }
    }

    pub(crate) fn keep(&mut self, row: Row, slot: &mut Slot, kept: KeptActor) {
        slot.set_kept(true);
        self.rare().kept.insert(row, kept);
    }

    pub(crate) fn stop_keeping(&mut self, row: Row, slot: &mut Slot) -> Option<KeptActor> {
        if !slot.is_kept() {
            return None;
        }
        slot.set_kept(false);
        self.rare().graves.remove(row);
        self.rare().kept.remove(row)
    }

    /// The actor that was kept longest, if more than `limit` are. The caller must stop keeping it.
    pub(crate) fn oldest_kept_past(&mut self, limit: usize) -> Option<Row> {
        self.rare().kept.oldest_past(limit)
    }

    #[cfg(feature = "internals")]
    pub(crate) fn validate(&self) {
        let rare = self.rare.as_deref();
        let line: FxHashSet<_> = rare.iter().flat_map(|rare| &rare.starved).collect();
        for (row, mut slot) in self.rows().map(|row| (row, self.slot(row))) {
            assert!(!slot.is_unused(), "a slot that nothing needs is forgotten");
            assert!(!slot.take_ended_offers().0, "an offer that ended was judged in its tick");
            assert!(!(slot.is_kept() && slot.is_wanted()), "a kept actor is not relevant");
            assert_eq!(slot.is_kept(), rare.is_some_and(|rare| rare.kept.contains(row)), "the kept are listed");
            assert!(!(slot.is_lingering() && slot.is_offered()), "an offered actor does not linger");
            if slot.is_starved() {
                assert!(slot.is_wanted() && slot.channel().is_none(), "a starved actor is wanted, and has no channel");
                assert!(line.contains(&row), "a starved actor is in the line");
            }
        }
        rare.iter().for_each(|rare| rare.graces.validate(|row| self.slot(row).is_served()));
        assert!(self.lingering.keys().all(|&row| self.slot(row).is_lingering()), "only a lingering actor has a time");
        assert!(self.shown.keys().all(|&row| self.slots.get(row).is_some()), "a header goes with its slot");
    }
}

/// Whether an actor that died in this tick may yet have to be spawned, for a call or for its last state.
pub(crate) fn has_last_word(world: &World, row: Row) -> bool {
    world.changes().was_called(row) || has_last_state(world, row)
}

/// Whether an actor's final state is sent with its removal.
pub(crate) fn has_last_state(world: &World, row: Row) -> bool {
    world.is(row, Flags::TORN_OFF) || world.class_of(row).settings.final_state
}

/// Whether the only thing against an actor is its distance.
pub(crate) fn is_merely_far(view: &View, row: Row) -> bool {
    view.world().is(row, Flags::PRESENT) && view.barred(row).is_none() && view.unbarred_rule(row) == Rule::OutOfRange
}
