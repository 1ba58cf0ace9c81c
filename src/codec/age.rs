//! How old an update's baseline is.

/// The oldest baseline that differences are taken from, in ticks. About a second at 30 Hz, which caps the history.
pub(crate) const MAX_AGE: u64 = 31;
/// How many ages there are.
pub(crate) const AGES: usize = MAX_AGE as usize + 1;

/// The ticks from the state that an update's differences are taken from to the update, or [`WHOLE`](Self::WHOLE).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Age(u8);

impl Age {
    /// The values are whole, and need no baseline.
    pub(crate) const WHOLE: Self = Self(0);

    /// The baseline is the client's newest state that is at least this old.
    pub(crate) const OLDEST: Self = Self(MAX_AGE as u8);

    /// Takes the low five bits.
    #[inline(always)]
    pub(crate) fn from_index(index: usize) -> Self {
        Self((index % AGES) as u8)
    }

    #[inline(always)]
    pub(crate) fn of(baseline: u64, tick: u64) -> Self {
        if tick - baseline > MAX_AGE { Self::WHOLE } else { Self((tick - baseline) as u8) }
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        usize::from(self.0) % AGES
    }

    /// The tick of the baseline of an update that was sent in `tick`.
    #[inline]
    pub(crate) fn baseline(self, tick: u64) -> Option<u64> {
        (self != Self::WHOLE).then(|| tick.saturating_sub(self.0.into()))
    }
}
