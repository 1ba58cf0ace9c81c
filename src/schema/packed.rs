//! The words of an element's key or value.

use std::ops::Deref;
use std::sync::Arc;

/// As many as fit beside the tag and the length in the size of an `Arc<[u32]>` and its tag.
const INLINE_WORDS: usize = 5;

/// Words that are cheap to clone: a few lie in place, and more are shared.
#[derive(Clone, Debug)]
pub(crate) enum Packed {
    Inline(u8, [u32; INLINE_WORDS]),
    Shared(Arc<[u32]>),
}

impl Packed {
    /// The heap memory that it takes and does not share with `other`.
    pub(super) fn bytes_not_in(&self, other: Option<&Self>) -> usize {
        match (self, other) {
            (Self::Inline(..), _) => 0,
            (Self::Shared(own), Some(Self::Shared(other))) if Arc::ptr_eq(own, other) => 0,
            (Self::Shared(own), _) => shared_bytes(own),
        }
    }
}

impl From<&[u32]> for Packed {
    fn from(words: &[u32]) -> Self {
        if words.len() > INLINE_WORDS {
            return Self::Shared(words.into());
        }
        Self::Inline(words.len() as u8, std::array::from_fn(|at| words.get(at).copied().unwrap_or(0)))
    }
}

impl Deref for Packed {
    type Target = [u32];

    #[inline]
    fn deref(&self) -> &[u32] {
        match self {
            Self::Inline(len, words) => &words[..usize::from(*len)],
            Self::Shared(words) => words,
        }
    }
}

/// The size of its allocation, with the two counts.
pub(super) fn shared_bytes<T: ?Sized>(value: &Arc<T>) -> usize {
    (2 * size_of::<usize>() + size_of_val(&**value)).next_multiple_of(size_of::<usize>())
}
