//! Counts the actors of the nodes that keep no list of their own.

use rustc_hash::FxHashSet;

use super::World;
use crate::ids::Actor;

impl World {
    /// How many actors are in any group.
    pub(crate) fn count_grouped(&self) -> usize {
        self.count_living(self.links.grouped())
    }

    /// How many actors some connection owns, has listed, or has as a controller or a view target.
    pub(crate) fn count_personal(&self) -> usize {
        self.count_living(self.observers().iter().flat_map(|(_, observer)| {
            let lists = observer.details().into_iter().flat_map(|details| [&details.listed, &details.owned]);
            let viewed = observer.viewers().iter().flat_map(|viewer| viewer.actors());
            lists.flat_map(|list| list.as_slice()).copied().chain(viewed)
        }))
    }

    fn count_living(&self, actors: impl Iterator<Item = Actor>) -> usize {
        actors.filter(|&actor| self.contains(actor)).collect::<FxHashSet<_>>().len()
    }
}
