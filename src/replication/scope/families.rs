//! Linked actors come and go together: a relevant one brings its parents, and whatever follows any of those.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Frame, Scope, has_last_word};
use crate::graph::{Rule, View};
use crate::growth::trim;
use crate::ids::Row;
use crate::world::links::Relation;
use crate::world::{Flags, RowSet, World};

#[derive(Default)]
pub(super) struct Families {
    /// The linked actors that are offered or linger.
    seeds: FxHashSet<Row>,
    /// Those of them that are not excluded, with all that they bring along.
    members: FxHashSet<Row>,
    /// The seeds with a filtered actor in their family, which must be grown anew in every tick.
    watched: FxHashSet<Row>,
}

/// A worker's memory for growing families.
#[derive(Default)]
pub(super) struct Growth {
    /// An actor of each family that must be grown anew.
    pub(super) roots: Vec<Row>,
    seen: RowSet,
    open: Vec<Row>,
}

impl Families {
    /// Returns whether that is a change.
    pub(super) fn set_seed(&mut self, row: Row, is_seed: bool) -> bool {
        if is_seed { self.seeds.insert(row) } else { self.seeds.remove(&row) }
    }

    pub(super) fn contains(&self, row: Row) -> bool {
        self.members.contains(&row)
    }

    pub(super) fn forget(&mut self, row: Row) {
        self.seeds.remove(&row);
        self.members.remove(&row);
        self.watched.remove(&row);
    }

    pub(super) fn watched(&self) -> impl Iterator<Item = Row> {
        self.watched.iter().copied()
    }

    pub(super) fn trim(&mut self) {
        [&mut self.seeds, &mut self.members, &mut self.watched].into_iter().for_each(|set| trim!(set));
    }

    /// Grows the roots' families anew from their seeds, and adds to `rows` those that need a new verdict.
    pub(super) fn regrow(&mut self, scope: &mut Scope, frame: &Frame, growth: &mut Growth, rows: &mut Vec<Row>) {
        let view = &frame.view;
        for root in growth.roots.drain(..) {
            let family = view.world().add_family(root, &mut growth.seen);
            family.iter().for_each(|&row| _ = scope.update_grace(frame, row));
            self.grow(scope, view, family, &mut growth.open, rows);
            if view.has_filters() {
                let is_filtered = family.iter().any(|&row| view.filter_of(row).is_some());
                for row in family {
                    let is_watched = is_filtered && self.seeds.contains(row);
                    _ = if is_watched { self.watched.insert(*row) } else { self.watched.remove(row) };
                }
            }
        }
        growth.seen.clear();
    }

    fn grow(&mut self, scope: &Scope, view: &View, family: &[Row], open: &mut Vec<Row>, rows: &mut Vec<Row>) {
        let (world, admits) = (view.world(), |row: &Row| !is_excluded(scope, view, *row));
        let former_members = rows.len()..;
        for &row in family {
            if self.members.remove(&row) {
                rows.push(row);
            }
        }
        open.extend(family.iter().copied().filter(|row| self.seeds.contains(row)).filter(admits));
        while let Some(row) = open.pop() {
            if self.members.insert(row) {
                open.extend(followers(world, row).filter(|follower| !self.contains(*follower)).filter(admits));
                if !world.is_dead(row) || has_last_word(world, row) {
                    open.extend(world.link(row, Relation::Parent));
                }
            }
        }
        rows.extract_if(former_members, |row| self.contains(*row)).for_each(drop);
        // One that waits for a channel may have become a parent, which must not wait.
        rows.extend(family.iter().filter(|&&row| self.contains(row) && !scope.slot(row).is_served()));
    }
}

/// The actors that are relevant wherever this one is. A child that follows its owner does not follow its parent.
fn followers(world: &World, row: Row) -> impl Iterator<Item = Row> {
    let children = world.sources(row, Relation::Parent).iter();
    let children = children.filter(|&&child| world.link(child, Relation::Leader).is_none());
    children.chain(world.sources(row, Relation::Leader)).copied()
}

/// Whether a rule that beats being brought along excludes the actor, one of its parents, or an owner whose relevancy
/// one of those has.
pub(crate) fn is_excluded(scope: &Scope, view: &View, row: Row) -> bool {
    let world = view.world();
    // Each owner is listed once, since the ways up can part and meet again.
    let (mut owners, mut done) = (SmallVec::<[Row; 8]>::from_slice(&[row]), 0);
    while let Some(&first) = owners.get(done) {
        done += 1;
        for row in std::iter::once(first).chain(world.ancestors(first)) {
            if row != first && owners.contains(&row) {
                break;
            } else if scope.is_barred(view, row) {
                return true;
            }
            let settings = &world.class_of(row).settings;
            let may_be_secret = world.is(row, Flags::HIDDEN) || settings.owner_only || settings.use_owner_relevancy;
            if !may_be_secret || scope.slot(row).is_offered() {
                continue;
            }
            match view.unbarred_rule(row) {
                Rule::OwnerOnly | Rule::Hidden => return true,
                Rule::AsOwner => {
                    let owner = world.link(row, Relation::Leader).filter(|owner| !owners.contains(owner));
                    owners.extend(owner);
                }
                _ => {}
            }
        }
    }
    false
}
