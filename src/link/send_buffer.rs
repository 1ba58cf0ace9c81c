//! The unacked bytes of a reliable stream. What many connections are sent is kept once, and each holds runs of it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use crate::growth::trim;

/// A shorter run takes less memory as a copy.
const MIN_SHARED_BYTES: usize = 64;
/// Messages are joined up to this size. A run keeps all of its chunk alive.
const CHUNK_BYTES: usize = 1024;
/// A stream's own bytes are freed in steps of about this size.
const SEGMENT_BYTES: usize = 4096;

fn length_prefix(len: usize) -> impl Iterator<Item = u8> {
    let rests = std::iter::successors(Some(len), |rest| (*rest >= 0x80).then_some(rest >> 7));
    rests.map(|rest| rest as u8 & 0x7f | u8::from(rest >= 0x80) << 7)
}

/// A message behind its length, as a stream has it. Clones share it.
#[derive(Clone)]
pub(crate) struct Framed {
    chunk: Arc<[u8]>,
    range: Range<usize>,
    prefix_len: usize,
}

impl Framed {
    pub(crate) fn new(body: &[u8]) -> Self {
        let framed: Vec<u8> = length_prefix(body.len()).chain(body.iter().copied()).collect();
        Self { range: 0..framed.len(), prefix_len: framed.len() - body.len(), chunk: framed.into() }
    }

    #[inline]
    pub(crate) fn body(&self) -> &[u8] {
        &self.chunk[self.range.start + self.prefix_len..self.range.end]
    }

    /// Lays messages end to end, so that a stream which takes several in a row holds them as one run.
    pub(crate) fn join<'a>(messages: impl Iterator<Item = &'a mut Self>) {
        let (mut messages, mut joined, mut bytes) = (messages.peekable(), Vec::new(), Vec::new());
        while let Some(message) = messages.next() {
            let start = bytes.len();
            bytes.extend_from_slice(&message.chunk[message.range.clone()]);
            message.range = start..bytes.len();
            joined.push(message);
            if messages.peek().is_none_or(|next| bytes.len() + next.range.len() > CHUNK_BYTES) {
                let chunk = Arc::<[u8]>::from(bytes.as_slice());
                joined.drain(..).for_each(|message| message.chunk = chunk.clone());
                bytes.clear();
            }
        }
    }
}

enum Segment {
    Own(Vec<u8>),
    Shared(Arc<[u8]>, Range<usize>),
}

impl Segment {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Shared(chunk, range) => &chunk[range.clone()],
        }
    }
}

pub(super) struct SendBuffer {
    /// Each with the offset at which it starts.
    segments: VecDeque<(u64, Segment)>,
    end: u64,
}

impl SendBuffer {
    pub(super) fn new(first: u64) -> Self {
        Self { segments: VecDeque::new(), end: first }
    }

    /// The offset after the last byte.
    #[inline]
    pub(super) fn end(&self) -> u64 {
        self.end
    }

    pub(super) fn push(&mut self, body: &[u8]) {
        self.copy_short_run();
        let prefix: smallvec::SmallVec<[u8; 4]> = length_prefix(body.len()).collect();
        self.append(&prefix);
        self.append(body);
    }

    #[inline]
    pub(super) fn push_shared(&mut self, Framed { chunk, range, .. }: &Framed) {
        match self.segments.back_mut() {
            Some((_, Segment::Shared(last, run))) if Arc::ptr_eq(last, chunk) && run.end == range.start => {
                run.end = range.end;
            }
            _ => {
                self.copy_short_run();
                self.segments.push_back((self.end, Segment::Shared(chunk.clone(), range.clone())));
            }
        }
        self.end += range.len() as u64;
    }

    /// The last run can grow no more.
    fn copy_short_run(&mut self) {
        if matches!(self.segments.back(), Some((_, Segment::Shared(_, run))) if run.len() < MIN_SHARED_BYTES)
            && let Some((start, run)) = self.segments.pop_back()
        {
            self.end = start;
            self.append(run.bytes());
        }
    }

    fn append(&mut self, bytes: &[u8]) {
        match self.segments.back_mut() {
            Some((_, Segment::Own(last))) if last.len() + bytes.len() <= SEGMENT_BYTES => last.extend_from_slice(bytes),
            last => {
                if let Some((_, Segment::Own(full))) = last {
                    full.shrink_to_fit();
                }
                self.segments.push_back((self.end, Segment::Own(bytes.to_vec())));
            }
        }
        self.end += bytes.len() as u64;
    }

    /// The bytes of a range that was not released.
    pub(super) fn slices(&self, range: Range<u64>) -> impl Iterator<Item = &[u8]> + Clone {
        let first = self.segments.partition_point(|(start, _)| *start <= range.start).saturating_sub(1);
        self.segments.range(first..).take_while(move |(start, _)| *start < range.end).map(move |(start, segment)| {
            let bytes = segment.bytes();
            &bytes[range.start.saturating_sub(*start) as usize..bytes.len().min((range.end - start) as usize)]
        })
    }

    /// Frees the segments that end by this offset.
    pub(super) fn release(&mut self, offset: u64) {
        while self.segments.front().is_some_and(|(start, segment)| start + segment.bytes().len() as u64 <= offset) {
            self.segments.pop_front();
        }
        trim!(self.segments);
    }
}
