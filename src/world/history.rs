//! What one class's actors were over the last ticks, for differences to be taken from.
//!
//! An actor that changed in one recent tick is warm: only what it was before that tick is kept. One that changed again
//! is hot, and is in every frame. So the history's size follows what moves, not the size of the world.

use super::NONE;
use crate::codec::age::MAX_AGE;
use crate::growth::reserve_for;
use crate::ids::Row;

const FRAMES: usize = MAX_AGE as usize + 1;
/// Fewer gaps than this are not worth closing.
const MIN_COMPACTED: usize = 256;

/// Where an actor's past is kept. The meaning depends on the tick at which the actor last warmed up.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Past(u32);

impl Past {
    pub(super) const NONE: Self = Self(NONE);
    const WARM: u32 = 1 << 31;

    /// The actor's index in each frame.
    #[inline(always)]
    pub(super) fn hot(self) -> Option<usize> {
        (self.0 < Self::WARM).then_some(self.0 as usize)
    }

    /// The actor's index among those that warmed up in the same tick.
    #[inline]
    fn warm(self) -> usize {
        (self.0 & !Self::WARM) as usize
    }
}

pub(super) struct History {
    word_count: usize,
    /// For each of the last ticks, the words of the hot actors.
    frames: [Vec<u32>; FRAMES],
    /// For each of the last ticks, the words that the actors which warmed up in it had before.
    formers: [Vec<u32>; FRAMES],
    /// The row at each index of a frame. A slab would take four times the memory.
    hot_rows: Vec<Row>,
    free_hot: Vec<u32>,
}

#[inline]
fn frame_of(tick: u64) -> usize {
    tick as usize % FRAMES
}

impl History {
    pub(super) fn new(word_count: usize) -> Self {
        let (frames, formers, hot_rows, free_hot) = Default::default();
        Self { word_count, frames, formers, hot_rows, free_hot }
    }

    /// Keeps an actor's words from before its first write in `tick`.
    pub(super) fn warm(&mut self, words: &[u32], tick: u64) -> Past {
        let formers = &mut self.formers[frame_of(tick)];
        let index = formers.len().checked_div(self.word_count).unwrap_or(0);
        formers.extend_from_slice(words);
        Past(index as u32 | Past::WARM)
    }

    /// Makes an actor hot before its first write in `tick`. `words` are what it has had since it warmed up.
    pub(super) fn heat(&mut self, row: Row, past: Past, words: &[u32], warmed: u64, tick: u64) -> Past {
        let hot = self.free_hot.pop().unwrap_or_else(|| {
            self.hot_rows.push(Row::new(NONE));
            self.hot_rows.len() as u32 - 1
        });
        self.hot_rows[hot as usize] = row;
        let (count, len) = (self.word_count, self.hot_rows.len() * self.word_count);
        let former = &self.formers[frame_of(warmed)][past.warm() * count..][..count];
        for at in warmed - 1..tick {
            let frame = &mut self.frames[frame_of(at)];
            if frame.len() < len {
                reserve_for(frame, len);
                frame.resize(len, 0);
            }
            frame[hot as usize * count..][..count].copy_from_slice(if at < warmed { former } else { words });
        }
        Past(hot)
    }

    pub(super) fn forget(&mut self, past: Past) {
        if let Some(hot) = past.hot() {
            self.hot_rows[hot] = Row::new(NONE);
            self.free_hot.push(hot as u32);
        }
    }

    pub(super) fn hot_count(&self) -> usize {
        self.hot_rows.len() - self.free_hot.len()
    }

    pub(super) fn hot_row(&self, hot: usize) -> Option<Row> {
        Some(self.hot_rows[hot]).filter(|row| row.get() != NONE)
    }

    /// Closes the gaps that cooled actors have left, once those are most of each frame. `moved` hears of each new past.
    pub(super) fn compact(&mut self, mut moved: impl FnMut(Row, Past)) {
        if self.hot_rows.len() <= 4 * self.hot_count() + MIN_COMPACTED {
            return;
        }
        let kept: Vec<usize> = (0..self.hot_rows.len()).filter(|&hot| self.hot_row(hot).is_some()).collect();
        let count = self.word_count;
        for frame in &mut self.frames {
            // A frame from before an actor became hot may end short of it.
            let present = kept.iter().map_while(|&hot| frame.get(hot * count..(hot + 1) * count));
            *frame = present.flatten().copied().collect();
        }
        self.hot_rows = kept.iter().map(|&hot| self.hot_rows[hot]).collect();
        self.free_hot = Vec::new();
        self.hot_rows.iter().zip(0..).for_each(|(&row, hot)| moved(row, Past(hot)));
    }

    /// A range of hot indices. Those of [`MAX_AGE`] ticks in a row cover all.
    pub(super) fn share_of(&self, tick: u64) -> std::ops::Range<usize> {
        let start = |share: u64| self.hot_rows.len() * share as usize / MAX_AGE as usize;
        start(tick % MAX_AGE)..start(tick % MAX_AGE + 1)
    }

    /// Starts the tick's frame as a copy of the last one, and drops what no baseline can ask for.
    pub(super) fn begin_frame(&mut self, tick: u64) {
        let usual = self.formers[frame_of(tick)].len();
        let formers = &mut self.formers[frame_of(tick + 1)];
        if formers.capacity() > 4 * formers.len().min(usual) + 1024 {
            *formers = Vec::new();
        }
        formers.clear();
        if self.hot_count() == 0 {
            return;
        }
        let Ok([last, frame]) = self.frames.get_disjoint_mut([frame_of(tick - 1), frame_of(tick)]) else { return };
        frame.clear();
        // Doubling would waste up to half of the largest thing that the server holds.
        if frame.capacity() < last.len() {
            *frame = Vec::with_capacity(last.len() + (last.len() / 64).max(last.len().min(4096) / 2));
        }
        frame.extend_from_slice(last);
    }

    #[inline]
    pub(super) fn frame(&self, tick: u64) -> &[u32] {
        &self.frames[frame_of(tick)]
    }

    #[inline]
    pub(super) fn frame_mut(&mut self, tick: u64) -> &mut [u32] {
        &mut self.frames[frame_of(tick)]
    }

    /// An actor's words at a tick that is at most [`MAX_AGE`] old, or `None` if they are the present ones.
    #[inline(always)]
    pub(super) fn words_at(&self, past: Past, warmed: u64, tick: u64) -> Option<&[u32]> {
        let (words, index) = match past.hot() {
            Some(hot) => (self.frame(tick.max(warmed - 1)), hot),
            None if tick < warmed => (self.formers[frame_of(warmed)].as_slice(), past.warm()),
            None => return None,
        };
        Some(&words[index * self.word_count..][..self.word_count])
    }
}
