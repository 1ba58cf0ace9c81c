use std::collections::BTreeMap;

use super::*;

fn element(key: u32, changed: u64) -> Element {
    Element { key: [key][..].into(), value: [changed as u32][..].into(), changed }
}

fn entry(element: &Element) -> (u32, u64) {
    (element.key[0], element.changed)
}

/// Checks the widths and the summaries, and returns the depth.
fn depth(tree: &Tree) -> usize {
    assert!(tree.width() <= MAX_WIDTH);
    let Tree::Branch(children) = tree else { return 1 };
    let below = depth(&children[0].tree);
    for child in children {
        let (first_key, len, changed) = child.tree.summary();
        assert_eq!((&*first_key, len, changed), (&*child.first_key, child.len, child.changed));
        assert!(child.tree.width() >= MIN_WIDTH && depth(&child.tree) == below);
    }
    below + 1
}

#[test]
fn random_edits_agree_with_a_btree_map_and_leave_a_copy_alone() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut model: BTreeMap<u32, u64> = (0..1100).map(|key| (key * 3, 0)).collect();
    let mut tree = Tree::from_sorted(model.keys().map(|&key| element(key, 0)).collect());
    for tick in 1..400 {
        let (old, mut old_model) = (tree.clone(), model.clone());
        // Grows, empties, and grows again.
        let share_of_inserts = if (100..300).contains(&tick) { 0.1 } else { 0.8 };
        for _ in 0..random.usize(..100) {
            if random.f32() < share_of_inserts {
                let key = random.u32(..6000);
                assert_eq!(tree.insert(element(key, tick)).map(|old| old.changed), model.insert(key, tick));
            } else {
                let key = tree.nth(random.usize(..=tree.len())).map_or(6000, |element| element.key[0]);
                assert_eq!(tree.remove(&[key]).map(|old| old.changed), model.remove(&key));
            }
        }
        depth(&tree);
        assert!(old.iter().map(entry).eq(old_model.clone()) && tree.iter().map(entry).eq(model.clone()));
        let since = tick.saturating_sub(3);
        assert!(tree.changed_since(Some(since)).map(entry).eq(model.clone().into_iter().filter(|it| it.1 > since)));
        for step in old.compare(&tree, Match::ByKey) {
            if let Step::Pair(old, new) = step {
                assert!(old.map(entry).is_none_or(|(key, changed)| old_model.remove(&key) == Some(changed)));
                old_model.extend(new.map(entry));
            }
        }
        assert_eq!(old_model, model);
    }
}

#[test]
fn comparing_after_an_edit_takes_a_few_nodes_of_steps() {
    let old = Tree::from_sorted((0..60_000).map(|key| element(key * 2, 0)).collect());
    for key in [0, 1, 64, 30_001, 60_000, 119_998, 200_001] {
        let mut new = old.clone();
        if new.remove(&[key]).is_none() {
            new.insert(element(key, 1));
        }
        assert!(old.compare(&new, Match::ByKey).count() < 4 * (MAX_WIDTH + 2));
    }
}
