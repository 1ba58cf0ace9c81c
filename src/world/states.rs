//! An actor's state, and what changed in it, as the encoders read them.

use super::{Record, World};
use crate::codec::short_update::Change;
use crate::ids::{ClassId, Row};
use crate::prefetch::prefetch_element;
use crate::schema::state::StateView;

impl World {
    /// Fetches what a spawn reads.
    #[inline]
    pub(crate) fn prefetch_state(&self, row: Row) {
        let Record { class, index, .. } = self.rows[row.index()];
        let table = &self.tables[class.index()];
        prefetch_element(&self.ids, row.index());
        prefetch_element(&table.lanes, index as usize * table.lane_count);
    }

    /// The replicated state.
    #[inline]
    pub(crate) fn state(&self, row: Row) -> StateView<'_> {
        let Record { class, index, extra, .. } = self.rows[row.index()];
        let (table, absent) = (&self.tables[class.index()], self.extras[extra as usize].absent);
        StateView {
            class: &self.classes[class.index()],
            words: table.lanes_of(index),
            heap: table.heap_of(index),
            absent,
        }
    }

    /// The state as the game last wrote it.
    pub(super) fn latest_state(&self, row: Row) -> StateView<'_> {
        match &self.extra(row).staged {
            Some(draft) => draft.state.view(self.class_of(row), draft.absent),
            None => self.state(row),
        }
    }

    /// The fields that changed after `tick`.
    #[inline]
    pub(crate) fn changed_since(&self, row: Row, tick: u64) -> u64 {
        let row = &self.rows[row.index()];
        self.tables[row.class.index()].changed_since(row.stamps, tick)
    }

    /// The actor's lanes at a tick that is recent enough for differences.
    #[inline]
    pub(crate) fn words_at(&self, row: Row, tick: u64) -> &[u32] {
        let row = &self.rows[row.index()];
        self.tables[row.class.index()].lanes_at(row, tick)
    }

    /// Gives the leading rows that are of one class, each with what a stranger lacks of it since a recent tick.
    /// They must have been written in this tick. Returns the others.
    #[inline(always)]
    pub(crate) fn visit_public_changes<'a>(
        &self,
        id: ClassId,
        mut rows: &'a [Row],
        tick: u64,
        mut visit: impl FnMut(Row, Change),
    ) -> &'a [Row] {
        let (live, history) = (self.classes[id.index()].public.live, self.tables[id.index()].since(tick));
        while let Some((&row, rest)) = rows.split_first()
            && let record = &self.rows[row.index()]
            && record.class == id
        {
            let live = if record.is_plain() { live } else { live & !self.extra(row).withheld() };
            visit(row, history.change(record, live));
            rows = rest;
        }
        rows
    }

    /// The fields whose changes a stranger is sent.
    #[inline]
    pub(crate) fn public_fields(&self, row: Row) -> u64 {
        self.class_of(row).public.live & !self.extra(row).withheld()
    }
}
