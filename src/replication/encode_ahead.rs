//! Fills the tick's cache with the updates that strangers get.

use smallvec::SmallVec;

use crate::bits::ones;
use crate::codec::age::Age;
use crate::codec::cache::Share;
use crate::codec::collection::Since;
use crate::codec::columns::{Columns, LANES};
use crate::codec::update::write_update;
use crate::ids::Row;
use crate::spatial::kernel::SimdLevel;
use crate::world::World;

/// A worker's memory for that.
#[derive(Default)]
pub(crate) struct AheadScratch {
    /// By class, the rows that wait to fill the lanes.
    waiting: Vec<SmallVec<[Row; LANES]>>,
    columns: Box<Columns>,
}

pub(crate) fn fill_share(world: &World, mut share: Share, AheadScratch { waiting, columns }: &mut AheadScratch) {
    let oldest = baseline(world, share.ages[0]);
    waiting.resize_with(world.schema().classes().len(), SmallVec::new);
    for &row in share.rows {
        match world.class_in_frames(row, oldest).filter(|_| world.simd() != SimdLevel::Scalar) {
            Some(class) => {
                let rows = &mut waiting[class.index()];
                rows.push(row);
                if rows.len() == LANES {
                    encode_together(world, rows, columns, &mut share);
                    rows.clear();
                }
            }
            None => share.ages.iter().for_each(|&age| encode_alone(world, row, age, &mut share)),
        }
    }
    for rows in waiting.iter_mut().filter(|rows| !rows.is_empty()) {
        encode_together(world, rows, columns, &mut share);
        rows.clear();
    }
}

#[inline(always)]
fn baseline(world: &World, age: Age) -> u64 {
    world.tick().0 - age.index() as u64
}

/// The rows are of one class, and in its frames.
#[inline(never)]
fn encode_together(world: &World, rows: &[Row], columns: &mut Columns, share: &mut Share) {
    world.simd().run(
        #[inline(always)]
        || {
            let (tick, class) = (world.tick().0, world.class_of(rows[0]));
            let (frames, layout) = (world.frames(class.id()), world.values(rows[0]).1);
            columns.clear(layout);
            for &row in rows {
                let (offset, stamps) = frames.locate(row);
                columns.push(offset, stamps, world.withheld(row), tick);
            }
            columns.load(layout, class.public.live, frames.at(tick), share.ages[0].index() as u32);
            // From the newest, which the commit has just read.
            for (index, &age) in share.ages.iter().enumerate().rev() {
                if let Some(&older) = share.ages[..index].last() {
                    columns.prefetch(layout, frames.at(baseline(world, older)));
                }
                columns.encode(layout, frames.at(baseline(world, age)), age.index() as u32);
                let given_up = share.insert_columns(rows, age, columns);
                ones(given_up).for_each(|lane| encode_alone(world, rows[lane], age, share));
            }
        },
    );
}

#[inline(never)]
fn encode_alone(world: &World, row: Row, age: Age, share: &mut Share) {
    let ((state, layout), baseline) = (world.values(row), baseline(world, age));
    let fields = world.changed_since(row, baseline) & world.public_fields(row);
    // A value on the heap may be very long, so it waits until a connection wants it.
    if fields & state.class.on_heap == 0 {
        let base = Some(world.words_at(row, baseline));
        // With no list or map, the bits are the same for a client with any features.
        let since = Since { tick: baseline, long_edits: false };
        share.insert(row, age, |out| write_update((&state, layout), fields, since, base, out));
    }
}
