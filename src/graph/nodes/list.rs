//! The list node, which is also the always-relevant node.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::graph::{ActorList, Node, NodeInfo, Offers, Rule, View};
use crate::ids::{Actor, LevelId};
use crate::world::World;

/// Offers its actors to every connection. Those of a streaming level are kept apart, and cost nothing where that level
/// is not loaded.
#[derive(Debug, Default)]
pub struct ListNode {
    is_always: bool,
    by_level: BTreeMap<Option<LevelId>, ActorList>,
    levels: FxHashMap<Actor, Option<LevelId>>,
}

impl ListNode {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty list that offers its actors as [`Rule::Always`].
    pub fn always_relevant() -> Self {
        Self { is_always: true, ..Self::default() }
    }
}

impl Node for ListNode {
    type State = ();

    fn name(&self) -> &'static str {
        if self.is_always { "AlwaysRelevant" } else { "List" }
    }

    fn add(&mut self, actor: Actor, world: &World) {
        self.remove(actor, world);
        self.levels.insert(actor, world.level(actor));
        self.by_level.entry(world.level(actor)).or_default().insert(actor);
    }

    fn remove(&mut self, actor: Actor, _: &World) {
        let Some(level) = self.levels.remove(&actor) else { return };
        let list = self.by_level.entry(level).or_default();
        list.remove(actor);
        if list.is_empty() {
            self.by_level.remove(&level);
        }
    }

    #[inline]
    fn gather(&self, view: &View<'_>, _: &mut (), offers: &mut Offers<'_>) {
        for (_, list) in self.by_level.iter().filter(|(level, _)| level.is_none_or(|level| view.has_level(level))) {
            offers.offer_list(list, if self.is_always { Rule::Always } else { Rule::Listed });
        }
    }

    fn info(&self) -> NodeInfo {
        NodeInfo::new(self.name(), self.levels.len())
    }
}
