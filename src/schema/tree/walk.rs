//! Walks over one tree or two, which pass over the subtrees that do not matter.

use std::cmp::Ordering;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Child, Element, Tree};

/// Which elements of two trees are paired.
#[derive(Clone, Copy)]
pub(crate) enum Match {
    ByKey,
    ByIndex,
}

/// One step of a walk over an old tree and a new one.
pub(crate) enum Step<'a> {
    /// Both have the same subtree of this many elements.
    Shared(usize),
    /// The old tree has this node, and the new one does not.
    OldNode(&'a Child),
    /// An old element and its new one, which may be equal. One of them may be missing.
    Pair(Option<&'a Element>, Option<&'a Element>),
}

impl Tree {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Element> {
        self.leaves(|_| true).flatten()
    }

    /// The elements that were set after a tick, or all of them.
    pub(crate) fn changed_since(&self, tick: Option<u64>) -> impl Iterator<Item = &Element> {
        let is_wanted = move |changed| tick.is_none_or(|tick| changed > tick);
        self.leaves(move |child| is_wanted(child.changed)).flatten().filter(move |element| is_wanted(element.changed))
    }

    fn leaves(&self, is_wanted: impl Fn(&Child) -> bool) -> impl Iterator<Item = &[Element]> {
        let mut cursor = Cursor::new(self);
        std::iter::from_fn(move || {
            loop {
                match cursor.front()? {
                    Front::Child(child) if is_wanted(child) => cursor.enter(child),
                    Front::Child(_) => cursor.skip(),
                    Front::Element(_) => return Some(std::mem::take(&mut cursor.elements)),
                }
            }
        })
    }

    /// Walks both trees in order. By key, it enters only the nodes that they do not share.
    pub(crate) fn compare<'a>(&'a self, new: &'a Self, pairing: Match) -> impl Iterator<Item = Step<'a>> {
        let (mut old, mut new) = (Cursor::new(self), Cursor::new(new));
        std::iter::from_fn(move || {
            loop {
                let fronts = (old.front(), new.front());
                let order = match (fronts, pairing) {
                    ((None, None), _) => return None,
                    ((Some(_), None), _) => Ordering::Less,
                    ((None, Some(_)), _) => Ordering::Greater,
                    ((Some(old), Some(new)), Match::ByKey) => old.key().cmp(new.key()),
                    (_, Match::ByIndex) => Ordering::Equal,
                };
                // Only what comes first is looked at, since the other may yet turn out to be shared.
                match (fronts.0.filter(|_| order.is_le()), fronts.1.filter(|_| order.is_ge())) {
                    (Some(Front::Child(a)), Some(Front::Child(b))) if Arc::ptr_eq(&a.tree, &b.tree) => {
                        old.skip();
                        new.skip();
                        return Some(Step::Shared(a.len));
                    }
                    // The smaller may be the start of the larger.
                    (Some(Front::Child(a)), Some(Front::Child(b))) if a.len < b.len => new.enter(b),
                    (Some(Front::Child(child)), _) => {
                        old.enter(child);
                        return Some(Step::OldNode(child));
                    }
                    (_, Some(Front::Child(child))) => new.enter(child),
                    (a, b) => return Some(Step::Pair(old.take_element(a), new.take_element(b))),
                }
            }
        })
    }
}

/// What is left of a tree: the rest of a leaf, and then the rest of each node above it.
struct Cursor<'a> {
    elements: &'a [Element],
    levels: SmallVec<[&'a [Child]; 6]>,
}

#[derive(Clone, Copy)]
enum Front<'a> {
    Element(&'a Element),
    Child(&'a Child),
}

impl<'a> Front<'a> {
    fn key(self) -> &'a [u32] {
        match self {
            Self::Element(element) => &element.key,
            Self::Child(child) => &child.first_key,
        }
    }
}

impl<'a> Cursor<'a> {
    fn new(tree: &'a Tree) -> Self {
        let mut cursor = Self { elements: &[], levels: SmallVec::new() };
        cursor.open(tree);
        cursor
    }

    fn open(&mut self, tree: &'a Tree) {
        match tree {
            Tree::Leaf(elements) => self.elements = elements,
            Tree::Branch(children) => self.levels.push(children),
        }
    }

    #[inline]
    fn front(&self) -> Option<Front<'a>> {
        match self.elements.first() {
            Some(element) => Some(Front::Element(element)),
            None => self.levels.last()?.first().map(Front::Child),
        }
    }

    /// Passes over the front.
    #[inline]
    fn skip(&mut self) {
        if self.elements.split_off_first().is_none()
            && let Some([_, rest @ ..]) = self.levels.pop()
            && !rest.is_empty()
        {
            self.levels.push(rest);
        }
    }

    /// Replaces the child at the front with what it holds.
    fn enter(&mut self, front: &'a Child) {
        self.skip();
        self.open(&front.tree);
    }

    fn take_element(&mut self, front: Option<Front<'a>>) -> Option<&'a Element> {
        let Some(Front::Element(element)) = front else { return None };
        self.skip();
        Some(element)
    }
}
