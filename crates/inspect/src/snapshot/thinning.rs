//! Keeps a limited number of many things, in one pass.

/// Each kind keeps the things whose rank is under its bar, and the bar of the most numerous kind is the one that falls.
/// So rare kinds stay whole. A rank follows from the thing's key, so the next frame keeps the same ones.
pub(super) struct Thinner<T> {
    limit: usize,
    len: usize,
    kinds: Vec<Kind<T>>,
}

struct Kind<T> {
    offered: usize,
    bar: u64,
    kept: Vec<(u64, T)>,
}

impl<T> Thinner<T> {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, len: 0, kinds: Vec::new() }
    }

    /// `make` is called only for a thing that is kept for now.
    #[inline]
    pub(super) fn offer(&mut self, kind: usize, key: usize, make: impl FnOnce() -> Option<T>) {
        if self.kinds.len() <= kind {
            self.kinds.resize_with(kind + 1, || Kind { offered: 0, bar: u64::MAX, kept: Vec::new() });
        }
        let (kind, rank) = (&mut self.kinds[kind], rank_of(key));
        kind.offered += 1;
        if rank < kind.bar
            && let Some(thing) = make()
        {
            kind.kept.push((rank, thing));
            self.len += 1;
            self.shed();
        }
    }

    fn shed(&mut self) {
        while self.len > self.limit
            && let Some(Kind { bar, kept, .. }) = self.kinds.iter_mut().max_by_key(|kind| kind.kept.len())
        {
            *bar = *bar / 4 * 3;
            self.len -= kept.len();
            kept.retain(|(rank, _)| rank < bar);
            self.len += kept.len();
        }
    }

    /// How many of each kind were offered.
    pub(super) fn offered(&self) -> Vec<usize> {
        self.kinds.iter().map(|kind| kind.offered).collect()
    }

    /// The most numerous kinds come first, so that rare ones are drawn over them.
    pub(super) fn into_kept(mut self) -> Vec<T> {
        self.kinds.sort_by_key(|kind| std::cmp::Reverse(kind.offered));
        self.kinds.into_iter().flat_map(|kind| kind.kept).map(|(_, thing)| thing).collect()
    }
}

/// Scrambles well enough that a world which was spawned in rows is not thinned in stripes. Never `u64::MAX`.
fn rank_of(key: usize) -> u64 {
    let spread = (key as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (spread ^ (spread >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) & !1
}
