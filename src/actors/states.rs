//! An actor's state, and what changed in it, as the encoders read them.

use super::{Row, World};
use crate::ids::ClassId;
use crate::prefetch::prefetch_element;
use crate::schema::state::StateView;
use crate::wire::short_update::Change;

impl World {
    /// Fetches what a spawn reads.
    #[inline]
    pub(crate) fn prefetch_state(&self, row: u32) {
        let Row { class, index, .. } = self.rows[row as usize];
        let table = &self.tables[class.index()];
        prefetch_element(&self.ids, row as usize);
        prefetch_element(&table.lanes, index as usize * table.lane_count);
    }

    /// The replicated state.
    #[inline]
    pub(crate) fn state(&self, row: u32) -> StateView<'_> {
        let Row { class, index, extra, .. } = self.rows[row as usize];
        let (table, absent) = (&self.tables[class.index()], self.extras[extra as usize].absent);
        StateView {
            class: &self.classes[class.index()],
            lanes: table.lanes_of(index),
            heap: table.heap_of(index),
            absent,
        }
    }

    /// The state as the game last wrote it.
    pub(super) fn latest_state(&self, row: u32) -> StateView<'_> {
        match &self.extra(row).staged {
            Some(draft) => draft.state.view(self.class_of(row), draft.absent),
            None => self.state(row),
        }
    }

    /// The fields that changed after `tick`.
    #[inline]
    pub(crate) fn changed_since(&self, row: u32, tick: u64) -> u64 {
        let row = &self.rows[row as usize];
        self.tables[row.class.index()].changed_since(row.stamps, tick)
    }

    /// The actor's lanes at a tick that is recent enough for differences.
    #[inline]
    pub(crate) fn lanes_at(&self, row: u32, tick: u64) -> &[u32] {
        let row = &self.rows[row as usize];
        self.tables[row.class.index()].lanes_at(row, tick)
    }

    /// Gives the leading rows that are of one class, each with what a stranger lacks of it since a recent tick.
    /// They must have been written in this tick. Returns the others.
    #[inline(always)]
    pub(crate) fn visit_public_changes<'a>(
        &self,
        id: ClassId,
        mut rows: &'a [u32],
        tick: u64,
        mut visit: impl FnMut(u32, Change),
    ) -> &'a [u32] {
        let (live, history) = (self.classes[id.index()].public.live, self.tables[id.index()].since(tick));
        while let Some((&row, rest)) = rows.split_first()
            && let record = &self.rows[row as usize]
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
    pub(crate) fn public_fields(&self, row: u32) -> u64 {
        self.class_of(row).public.live & !self.extra(row).withheld()
    }
}
