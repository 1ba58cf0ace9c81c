//! The elements of a list or a map, in a B-tree whose copies share what they have in common.
//!
//! An edit copies at most one path from the root, so an earlier state is cheap to keep and to compare with. The
//! standard `BTreeMap` has neither that, nor a search by index or by tick.

#[cfg(test)]
mod tests;
mod walk;

use std::sync::Arc;

pub(crate) use self::walk::{Match, Step};
use super::packed::{Packed, shared_bytes};

/// The most elements or children of a node. Copying one is then under 2 kB, and 10,000 elements are three deep.
const MAX_WIDTH: usize = 32;
/// The fewest, except in the root. Well under half, so that a node which was just split does not merge again.
const MIN_WIDTH: usize = MAX_WIDTH / 4;

#[derive(Clone, Debug)]
pub(crate) struct Element {
    pub(crate) key: Packed,
    pub(crate) value: Packed,
    /// The tick that it was last set in. Zero on a client.
    pub(crate) changed: u64,
}

/// Elements in the order of their keys. Each subtree is a tree too.
#[derive(Clone, Debug)]
pub(crate) enum Tree {
    Leaf(Vec<Element>),
    Branch(Vec<Child>),
}

/// A subtree, with what a search needs to know of it.
#[derive(Clone, Debug)]
pub(crate) struct Child {
    tree: Arc<Tree>,
    first_key: Packed,
    len: usize,
    /// The latest tick of any of its elements.
    changed: u64,
}

impl Child {
    fn new(tree: Tree) -> Self {
        let (first_key, len, changed) = tree.summary();
        Self { tree: Arc::new(tree), first_key, len, changed }
    }

    fn edit<R>(&mut self, edit: impl FnOnce(&mut Tree) -> R) -> R {
        let result = edit(Arc::make_mut(&mut self.tree));
        (self.first_key, self.len, self.changed) = self.tree.summary();
        result
    }

    /// The memory of its own node.
    pub(crate) fn node_bytes(&self) -> usize {
        shared_bytes(&self.tree) + self.tree.root_bytes()
    }
}

impl Default for Tree {
    fn default() -> Self {
        Self::Leaf(Vec::new())
    }
}

impl Tree {
    pub(crate) fn from_sorted(elements: Vec<Element>) -> Self {
        let mut tree = Self::Leaf(elements);
        while tree.width() > MAX_WIDTH {
            tree = Self::Branch(match tree {
                Self::Leaf(elements) => share_out(elements, Self::Leaf),
                Self::Branch(children) => share_out(children, Self::Branch),
            });
        }
        tree
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Leaf(elements) => elements.len(),
            Self::Branch(children) => children.iter().map(|child| child.len).sum(),
        }
    }

    fn width(&self) -> usize {
        match self {
            Self::Leaf(elements) => elements.len(),
            Self::Branch(children) => children.len(),
        }
    }

    /// The heap memory of its top node.
    pub(crate) fn root_bytes(&self) -> usize {
        match self {
            Self::Leaf(elements) => elements.capacity() * size_of::<Element>(),
            Self::Branch(children) => children.capacity() * size_of::<Child>(),
        }
    }

    /// The first key, the length and the latest tick of a tree that is not empty.
    fn summary(&self) -> (Packed, usize, u64) {
        let (first_key, changed) = match self {
            Self::Leaf(elements) => (&elements[0].key, elements.iter().map(|element| element.changed).max()),
            Self::Branch(children) => (&children[0].first_key, children.iter().map(|child| child.changed).max()),
        };
        (first_key.clone(), self.len(), changed.unwrap_or(0))
    }

    pub(crate) fn get(&self, key: &[u32]) -> Option<&Element> {
        match self {
            Self::Leaf(elements) => search(elements, key).ok().map(|at| &elements[at]),
            Self::Branch(children) => children[child_for(children, key)].tree.get(key),
        }
    }

    pub(crate) fn nth(&self, mut index: usize) -> Option<&Element> {
        match self {
            Self::Leaf(elements) => elements.get(index),
            Self::Branch(children) => {
                for child in children {
                    if index < child.len {
                        return child.tree.nth(index);
                    }
                    index -= child.len;
                }
                None
            }
        }
    }

    /// Returns the element that had its key.
    pub(crate) fn insert(&mut self, element: Element) -> Option<Element> {
        let old = self.insert_below(element);
        if let Some(upper) = self.split_if_wide() {
            *self = Self::Branch(vec![Child::new(std::mem::take(self)), upper]);
        }
        old
    }

    fn insert_below(&mut self, element: Element) -> Option<Element> {
        match self {
            Self::Leaf(elements) => match search(elements, &element.key) {
                Ok(at) => Some(std::mem::replace(&mut elements[at], element)),
                Err(at) => {
                    elements.insert(at, element);
                    None
                }
            },
            Self::Branch(children) => {
                let at = child_for(children, &element.key);
                let (old, upper) = children[at].edit(|tree| (tree.insert_below(element), tree.split_if_wide()));
                if let Some(upper) = upper {
                    children.insert(at + 1, upper);
                }
                old
            }
        }
    }

    pub(crate) fn remove(&mut self, key: &[u32]) -> Option<Element> {
        let old = self.remove_below(key);
        if let Self::Branch(children) = self
            && children.len() == 1
        {
            *self = Arc::unwrap_or_clone(children.remove(0).tree);
        }
        old
    }

    fn remove_below(&mut self, key: &[u32]) -> Option<Element> {
        match self {
            Self::Leaf(elements) => search(elements, key).ok().map(|at| elements.remove(at)),
            Self::Branch(children) => {
                let at = child_for(children, key);
                let old = children[at].edit(|tree| tree.remove_below(key));
                if children[at].tree.width() < MIN_WIDTH {
                    merge_with_next(children, at.saturating_sub(1));
                }
                old
            }
        }
    }

    /// Returns the upper half.
    fn split_if_wide(&mut self) -> Option<Child> {
        (self.width() > MAX_WIDTH).then(|| {
            Child::new(match self {
                Self::Leaf(elements) => Self::Leaf(split_in_half(elements)),
                Self::Branch(children) => Self::Branch(split_in_half(children)),
            })
        })
    }
}

fn search(elements: &[Element], key: &[u32]) -> Result<usize, usize> {
    elements.binary_search_by(|element| (*element.key).cmp(key))
}

fn child_for(children: &[Child], key: &[u32]) -> usize {
    children[1..].partition_point(|child| *child.first_key <= *key)
}

fn split_in_half<T>(items: &mut Vec<T>) -> Vec<T> {
    let upper = items.split_off(items.len() / 2);
    items.shrink_to_fit();
    upper
}

/// Makes the fewest nodes that hold the items, all about as wide.
fn share_out<T>(items: Vec<T>, node: fn(Vec<T>) -> Tree) -> Vec<Child> {
    let (count, mut items) = (items.len().div_ceil(MAX_WIDTH), items.into_iter());
    let child = |nodes_left: usize| {
        let width = items.len() / nodes_left;
        Child::new(node(items.by_ref().take(width).collect()))
    };
    (1..=count).rev().map(child).collect()
}

fn merge_with_next(children: &mut Vec<Child>, at: usize) {
    let next = Arc::unwrap_or_clone(children.remove(at + 1).tree);
    let upper = children[at].edit(|tree| {
        match (&mut *tree, next) {
            (Tree::Leaf(own), Tree::Leaf(next)) => own.extend(next),
            (Tree::Branch(own), Tree::Branch(next)) => own.extend(next),
            _ => unreachable!("every leaf is at the same depth"),
        }
        tree.split_if_wide()
    });
    if let Some(upper) = upper {
        children.insert(at + 1, upper);
    }
}
