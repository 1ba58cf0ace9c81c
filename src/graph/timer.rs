//! Times nested work by name, for a profile.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::node::AnyNode;
use super::{Children, Graph};
use crate::world::World;

/// Past this, a node's children that share a name are added together, so a node for each cell costs no entry for each.
const MAX_PARTS: usize = 64;

/// The caller's clock.
pub(crate) type Clock = Arc<dyn Fn() -> Duration + Send + Sync>;

/// A tree of spans of time, each summed over all the times that it was entered.
pub(crate) struct Timer {
    clock: Clock,
    /// How many times each measure counts.
    pub(crate) weight: u32,
    /// The first is the root, which is never left.
    pub(crate) spans: Vec<Span>,
    /// The spans that are entered, outermost first, and since when.
    open: Vec<(usize, Duration)>,
}

#[derive(Default)]
pub(crate) struct Span {
    pub(crate) name: &'static str,
    pub(crate) time: Duration,
    pub(crate) parts: Vec<usize>,
    visits: u64,
    /// The parent's visit in which it was last entered. It tells siblings with one name apart.
    parents_visit: u64,
}

impl Timer {
    pub(crate) fn new(clock: Clock) -> Self {
        Self { clock, weight: 1, spans: vec![Span::default()], open: Vec::new() }
    }

    /// Sets every time to zero.
    pub(crate) fn clear(&mut self) {
        self.spans = vec![Span::default()];
    }

    #[cold]
    pub(crate) fn enter(&mut self, name: &'static str) {
        let span = self.visit(name);
        self.open.push((span, (self.clock)()));
    }

    /// Returns the time that it read.
    #[cold]
    pub(crate) fn leave(&mut self) -> Duration {
        let now = (self.clock)();
        if let Some((span, since)) = self.open.pop() {
            let time = &mut self.spans[span].time;
            *time = time.saturating_add(now.saturating_sub(since).saturating_mul(self.weight));
        }
        now
    }

    /// Leaves the innermost span and enters a sibling, with one reading of the clock.
    #[cold]
    pub(crate) fn switch_to(&mut self, name: &'static str) {
        let now = self.leave();
        let span = self.visit(name);
        self.open.push((span, now));
    }

    fn visit(&mut self, name: &'static str) -> usize {
        let parent = self.open.last().map_or(0, |open| open.0);
        let Span { parts, visits, .. } = &self.spans[parent];
        let (visit, may_repeat) = (*visits, parent == 0 || parts.len() >= MAX_PARTS);
        let was_visited = |part: &usize| self.spans[*part].parents_visit == visit;
        let mut same_name = parts.iter().copied().filter(|&part| self.spans[part].name == name);
        let known =
            same_name.clone().find(|part| !was_visited(part)).or_else(|| same_name.next_back().filter(|_| may_repeat));
        let span = match known {
            Some(span) => span,
            None => {
                let (index, span) = (parts.iter().rposition(was_visited).map_or(0, |last| last + 1), self.spans.len());
                self.spans[parent].parts.insert(index, span);
                self.spans.push(Span { name, ..Span::default() });
                span
            }
        };
        self.spans[span].visits += 1;
        self.spans[span].parents_visit = visit;
        span
    }

    /// Prepares a node, and times it. Only the children of a [`Graph`] and of [`Children`] can be told apart.
    #[cold]
    pub(crate) fn prepare(&mut self, node: &mut dyn AnyNode, world: &World, context: &dyn Any) {
        self.enter(node.name_any());
        if let Some(graph) = (node as &mut dyn Any).downcast_mut::<Graph>() {
            graph.nodes_to_prepare().for_each(|child| self.prepare(child, world, context));
        } else if let Some(children) = (node as &mut dyn Any).downcast_mut::<Children>() {
            children.0.iter_mut().for_each(|child| self.prepare(&mut **child, world, context));
        } else {
            node.prepare_any(world, context);
        }
        self.leave();
    }
}
