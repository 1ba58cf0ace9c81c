//! The node of what matters to one connection alone.

use crate::graph::node::Kept;
use crate::graph::{Node, NodeInfo, Offers, Rule, View};
use crate::ids::{Actor, Row};
use crate::world::World;
use crate::world::links::Relation;

/// Offers a connection its controllers and view targets, what it owns, its pawns' parents, what its view targets own, instigated, carry
/// or stand on, and what the game listed for it.
///
/// The node follows the server's own links, so nothing needs to be routed here.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct ForConnection;

impl ForConnection {
    /// The node.
    pub fn new() -> Self {
        Self
    }
}

impl Node for ForConnection {
    type State = ();

    fn name(&self) -> &'static str {
        "ForConnection"
    }

    fn add(&mut self, _: Actor, _: &World) {}

    fn remove(&mut self, _: Actor, _: &World) {}

    #[inline]
    fn gather(&self, view: &View<'_>, _: &mut (), offers: &mut Offers<'_>) {
        if let Some(details) = view.observer.details() {
            offers.offer_list(&details.listed, Rule::Listed);
            offers.offer_list(&details.owned, Rule::Owned);
        }
        for viewer in view.viewers() {
            viewer.actors().for_each(|actor| offers.offer(actor, Rule::Viewer));
        }
        for &Actor { row, .. } in view.observer.pawns() {
            if view.world.class_of(row).settings.ignore_ownership {
                offers.offer_row(row, Rule::Possessed);
            }
            view.world.ancestors(row).for_each(|parent| offers.offer_row(parent, Rule::Possessed));
        }
        for target in view.targets() {
            offer_around(target, view, offers);
        }
    }

    fn info(&self) -> NodeInfo {
        NodeInfo::kept_by_world(self.name(), Kept::ForConnections)
    }
}

fn offer_around(target: Row, view: &View<'_>, offers: &mut Offers<'_>) {
    let (world, extra) = (view.world, view.world.extra(target));
    let mut offer = |row: Row, rule: Rule| {
        if !world.class_of(row).settings.owner_only {
            offers.offer_row(row, rule);
        }
    };
    // What the connection's own pawn owns is in its list already.
    if extra.connection != Some(view.connection) {
        for &row in &world.tree(target, Relation::Owner)[1..] {
            if !world.class_of(row).settings.ignore_ownership {
                offer(row, Rule::OfViewTarget);
            }
        }
    }
    extra.sources(Relation::Instigator).iter().for_each(|&row| offer(row, Rule::OfViewTarget));
    extra.sources(Relation::Base).iter().chain(&extra.link(Relation::Base)).for_each(|&row| offer(row, Rule::Based));
}
