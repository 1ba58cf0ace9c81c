use std::ops::Range;

/// Which bytes of a stream are accounted for: all those before `prefix`, and some islands after it.
pub(super) struct Ranges {
    pub(super) prefix: u64,
    /// In order, and not touching.
    islands: Vec<Range<u64>>,
}

impl Ranges {
    pub(super) fn new(prefix: u64) -> Self {
        Self { prefix, islands: Vec::new() }
    }

    pub(super) fn islands(&self) -> usize {
        self.islands.len()
    }

    pub(super) fn insert(&mut self, mut range: Range<u64>) {
        let first = self.islands.partition_point(|island| island.end < range.start);
        let last = self.islands.partition_point(|island| island.start <= range.end);
        for island in self.islands.drain(first..last) {
            range = range.start.min(island.start)..range.end.max(island.end);
        }
        if range.start <= self.prefix {
            self.prefix = self.prefix.max(range.end);
        } else {
            self.islands.insert(first, range);
        }
    }
}
