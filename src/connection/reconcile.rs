//! Turns who came and went into which actors the client should hold, and marks the ones that changed.

use smallvec::SmallVec;

use super::channels::{channel_of, has_bit};
use super::holdings::{Holdings, Slot, state};
use super::{Scratch, Serving};
use crate::bits::ones;
use crate::graph::interest::Gathering;
use crate::graph::{Rule, View};
use crate::ids::{Row, Time};
use crate::world::links::Relation;
use crate::world::{Flags, RowSet, World};

/// About how many bit tests of a scan one look-up in the slots costs.
const LOOKUP_COST: usize = 4;
/// A processor would drop the hints for more.
const FETCHED_ROWS: usize = 4;

impl Holdings {
    /// Afterwards `scratch.dying` holds the actors that died in this tick and have a slot.
    #[inline]
    pub(super) fn reconcile(&mut self, serving: &Serving, gathering: &Gathering, scratch: &mut Scratch) {
        scratch.rows.clear();
        scratch.dying.clear();
        scratch.left.clear();
        if !gathering.entered.is_empty() || !gathering.left.is_empty() {
            self.count_offers(serving, gathering, &mut scratch.rows);
        }
        self.find_affected(serving, &mut scratch.rows);
        let family_changed = serving.view.world.changes().links_changed() || serving.view.has_filters();
        if !scratch.rows.is_empty() || family_changed {
            self.settle_all(serving, family_changed, scratch);
        }
        self.mark_changed(serving, &mut scratch.numbers);
        for slot in gathering.due.iter().filter_map(|row| self.slots.get(row)) {
            if let Some((block, lane)) = slot.channel().map(|channel| self.channels.at_mut(channel)) {
                block.released |= block.dirty & 1 << lane;
            }
        }
        // Nothing is packed, but calls bring actors to the client, and the summaries must own up to their waits.
        if serving.paused {
            self.sum_up(serving);
        }
    }

    #[inline(never)]
    fn count_offers(&mut self, serving: &Serving, gathering: &Gathering, rows: &mut Vec<Row>) {
        let world = serving.view.world;
        gathering
            .entered
            .iter()
            .chain(&gathering.left)
            .take(FETCHED_ROWS)
            .for_each(|&(row, _)| world.prefetch_row(row));
        self.channels.prefetch_some_bits();
        if gathering.entered.len() > self.slots.len() {
            // With room to spare, so that a neighbourhood that ebbs and flows does not allocate.
            self.slots.reserve(gathering.entered.len() * 9 / 8);
        }
        for &(row, hold) in &gathering.entered {
            let slot = self.slots.entry(row).or_default();
            slot.offers = slot.offers.wrapping_add(1);
            slot.paced_offers = slot.paced_offers.wrapping_add(hold.is_paced().into());
            rows.push(row);
        }
        for &(row, hold) in gathering.left.iter().filter(|(row, _)| world.is(*row, Flags::PRESENT)) {
            let slot = self.slots.entry(row).or_default();
            slot.offers = slot.offers.wrapping_sub(1);
            slot.paced_offers = slot.paced_offers.wrapping_sub(hold.is_paced().into());
            slot.flags |= if hold.is_by_range() { state::LEFT_RANGE } else { state::LEFT_OTHERWISE };
            rows.push(row);
        }
        gathering.entered.iter().take(FETCHED_ROWS).for_each(|&(row, _)| world.prefetch_state(row));
    }

    /// The rows of a set that have a slot, by look-ups or by a scan, whichever is less work.
    #[inline]
    pub(super) fn held_among(&self, set: &RowSet, found: &mut Vec<Row>) {
        if set.rows().len() * 2 < self.slots.len() {
            found.extend(set.rows().iter().filter(|row| self.slots.contains_key(row)));
        } else if !set.rows().is_empty() {
            found.extend(self.slots.keys().filter(|&&row| set.contains(row)));
        }
    }

    #[inline]
    fn find_affected(&mut self, serving: &Serving, rows: &mut Vec<Row>) {
        let world = serving.view.world;
        if serving.view.needs_rescan() {
            rows.extend(self.slots.keys());
        } else {
            self.held_among(world.changes().to_review(), rows);
        }
        rows.extend(
            serving
                .view
                .reviews()
                .iter()
                .filter_map(|&actor| world.known_row(actor))
                .filter(|row| self.slots.contains_key(row)),
        );
        if !self.lingering.is_empty() {
            rows.extend(self.lingering.iter().filter(|(_, until)| **until <= serving.now).map(|(row, _)| row));
        }
        if let Some(rare) = &mut self.rare {
            rows.extend(&rare.filtered);
            let (mut room, mut taken) = (serving.limits.max_channels.saturating_sub(self.channels.open as usize), 0);
            // Those that no longer wait do not use up a turn.
            while let Some(row) = rare.starved.get(taken).filter(|_| room > 0) {
                taken += 1;
                if let Some(slot) = self.slots.get_mut(row).filter(|slot| slot.is(state::STARVED)) {
                    slot.flags |= state::CALLED_UP;
                    rows.push(*row);
                    room -= 1;
                }
            }
            rare.starved.drain(..taken);
        }
    }

    /// In the order of the rows, so that the bytes do not depend on the driver, or on the order of a hash map.
    #[inline(never)]
    fn settle_all(&mut self, serving: &Serving, mut family_changed: bool, scratch: &mut Scratch) {
        let (world, rows) = (serving.view.world, &mut scratch.rows);
        rows.sort_unstable();
        rows.dedup();
        for &row in &*rows {
            family_changed |= self.update_standing(serving, row);
        }
        if (family_changed || serving.view.needs_rescan()) && self.rare.is_some() {
            self.find_family(&serving.view, rows, &mut scratch.open);
            rows.sort_unstable();
            rows.dedup();
        }
        // A ghost looks at what became of the actor that it stands for, so it goes last.
        for ghosts in [false, true] {
            for &row in rows.iter().filter(|&&row| world.is(row, Flags::GHOST) == ghosts) {
                self.settle(serving, row, &mut scratch.left);
            }
        }
        scratch.left.sort_unstable();
        scratch.dying.extend(rows.iter().filter(|&&row| world.is_dead(row) && world.is(row, Flags::PRESENT)));
        // Namesakes end in the order in which they began.
        scratch.dying.sort_unstable_by_key(|&row| (world.incarnation(row), row));
    }

    /// Starts or ends an actor's lingering. Returns whether it came or went as the seed of a family.
    fn update_standing(&mut self, serving: &Serving, row: Row) -> bool {
        let (view, world) = (&serving.view, serving.view.world);
        let Some(slot) = self.slots.get_mut(&row) else { return false };
        let left = slot.flags & (state::LEFT_RANGE | state::LEFT_OTHERWISE);
        let (lingered, linger) = (slot.is(state::LINGERING), view.world.class_of(row).settings.linger);
        let starts =
            left == state::LEFT_RANGE && slot.is(state::WANTED) && !linger.is_zero() && !world.is(row, Flags::GHOST);
        let goes_on = lingered && self.lingering.get(&row).is_none_or(|&until| until > serving.now);
        let lingers = slot.offers == 0 && (starts || goes_on) && is_merely_far(view, row);
        slot.flags = slot.flags & !(left | state::LINGERING) | if lingers { state::LINGERING } else { 0 };
        if lingers && !lingered && serving.now + linger != Time::NEVER {
            self.lingering.insert(row, serving.now + linger);
        } else if lingered && !lingers {
            self.lingering.remove(&row);
        }
        let is_seed = world.is(row, Flags::LINKED) && world.is(row, Flags::PRESENT) && (slot.offers > 0 || lingers);
        if view.filter_of(row).is_some() {
            self.rare().filtered.insert(row);
        }
        // Whether an offered parent is excluded depends on the offer, so any change to a linked actor's offers counts.
        let changed = if is_seed {
            self.rare().seeds.insert(row) || left != 0
        } else {
            self.rare.as_mut().is_some_and(|rare| rare.seeds.remove(&row))
        };
        changed || world.is(row, Flags::LINKED) && view.world.is_dead(row)
    }

    /// Whether a rule that beats being brought along excludes the actor, one of its parents, or an owner whose
    /// relevancy one of those has.
    pub(crate) fn is_excluded(&self, view: &View, row: Row) -> bool {
        let world = view.world;
        // Each owner is listed once, since the ways up can part and meet again.
        let (mut owners, mut done) = (SmallVec::<[Row; 8]>::from_slice(&[row]), 0);
        while let Some(&first) = owners.get(done) {
            done += 1;
            for row in std::iter::successors(Some(first), |&row| world.link(row, Relation::Parent)) {
                if row != first && owners.contains(&row) {
                    break;
                } else if view.barred(row).is_some() {
                    return true;
                }
                let settings = &world.class_of(row).settings;
                let may_be_secret = world.is(row, Flags::HIDDEN) || settings.owner_only || settings.use_owner_relevancy;
                match (may_be_secret && self.slot(row).offers == 0).then(|| view.unbarred_rule(row)) {
                    Some(Rule::OwnerOnly | Rule::Hidden) => return true,
                    Some(Rule::AsOwner) => {
                        let owner = world.link(row, Relation::Leader).filter(|owner| !owners.contains(owner));
                        owners.extend(owner);
                    }
                    _ => {}
                }
            }
        }
        false
    }

    /// Grows the seeds into everything that they bring along: their parents, and whatever follows any of those. Adds
    /// the rows that came or went to `rows`.
    fn find_family(&mut self, view: &View, rows: &mut Vec<Row>, open: &mut Vec<Row>) {
        let world = view.world;
        let Some(mut rare) = self.rare.take() else { return };
        let former = rows.len();
        rows.extend(rare.family.drain());
        let admits = |row: Row| !self.is_excluded(view, row);
        open.clear();
        open.extend(rare.seeds.iter().filter(|&&row| admits(row)));
        while let Some(row) = open.pop() {
            if !rare.family.insert(row) {
                continue;
            }
            let extra = world.extra(row);
            // A child that follows its owner does not follow its parent.
            let children =
                extra.sources(Relation::Parent).iter().filter(|&&child| world.link(child, Relation::Leader).is_none());
            open.extend(
                children
                    .chain(extra.sources(Relation::Leader))
                    .filter(|&&follower| !rare.family.contains(&follower) && admits(follower)),
            );
            open.extend(extra.link(Relation::Parent).filter(|_| !world.is_dead(row) || has_last_word(world, row)));
        }
        let mut index = 0;
        rows.retain(|row| {
            index += 1;
            index <= former || !rare.family.contains(row)
        });
        // One that waits for a channel may have become a parent, which must not wait.
        let is_under_way = |slot: Slot| slot.is(state::WANTED) && !slot.is(state::STARVED);
        rows.extend(rare.family.iter().filter(|&&row| !is_under_way(self.slot(row))));
        self.rare = Some(rare);
    }

    fn is_wanted(&self, view: &View, row: Row, slot: Slot) -> bool {
        let world = view.world;
        if !world.is(row, Flags::PRESENT) || world.is(row, Flags::PRISTINE) {
            false
        } else if world.is(row, Flags::LINKED) {
            self.rare.as_ref().is_some_and(|rare| rare.family.contains(&row))
        } else {
            (slot.offers > 0 || slot.is(state::LINGERING)) && view.barred(row).is_none()
        }
    }

    fn settle(&mut self, serving: &Serving, row: Row, left: &mut Vec<Row>) {
        let mut slot = self.slot(row);
        match (slot.is(state::WANTED) && !slot.is(state::STARVED), self.is_wanted(&serving.view, row, slot)) {
            (false, true) => self.begin(serving, row, &mut slot),
            (true, true) => self.review(serving, row, &mut slot, serving.tick - 1),
            (true, false) => {
                self.end(serving, row, &mut slot);
                left.extend((slot.channel().is_some() || slot.is(state::KEPT)).then_some(row));
            }
            (false, false) => self.review_absent(serving, row, &mut slot),
        }
        self.put_slot(row, slot);
    }

    /// Marks the channels of the actors to which nothing happened but a change that strangers see.
    #[inline]
    fn mark_changed(&mut self, serving: &Serving, private: &mut Vec<u32>) {
        let changed = serving.view.world.changes().public();
        private.clear();
        if changed.rows().len() * LOOKUP_COST < self.channels.open as usize {
            for channel in changed.rows().iter().filter_map(|row| self.slots.get(row)?.channel()) {
                let (block, lane) = self.channels.at_mut(channel);
                block.dirty |= 1 << lane & !(block.closing | block.private);
                private.extend(has_bit(block.private & !block.closing, lane).then_some(channel));
            }
        } else {
            for index in self.channels.near_changes(serving.view.world) {
                let block = &self.channels[index];
                let hits = changed.test(&block.rows, block.open & !(block.closing | block.dirty));
                if hits != 0 {
                    let block = &mut self.channels[index];
                    block.dirty |= hits & !block.private;
                    private.extend(ones(hits & block.private).map(|lane| channel_of(index, lane)));
                }
            }
        }
        for &channel in &*private {
            let (world, (block, lane)) = (serving.view.world, self.channels.at(channel));
            let row = block.rows[lane];
            if world.changed_since(row, serving.tick - 1) & self.told(row, world.class_of(row)).audience.live != 0 {
                self.channels.at_mut(channel).0.dirty |= 1 << lane;
            }
        }
    }
}

/// Whether an actor that died in this tick may yet have to be spawned, for a call or for its last state.
pub(super) fn has_last_word(world: &World, row: Row) -> bool {
    world.changes().was_called(row) || world.is(row, Flags::TORN_OFF) || world.class_of(row).settings.final_state
}

/// Whether the only thing against an actor is its distance.
pub(super) fn is_merely_far(view: &View, row: Row) -> bool {
    view.world.is(row, Flags::PRESENT) && view.barred(row).is_none() && view.unbarred_rule(row) == Rule::OutOfRange
}
