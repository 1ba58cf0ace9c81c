//! The three integer codes, written from docs/wire-format.md and sharing nothing with the engine.

#[derive(Default)]
pub struct Bits(Vec<bool>);

impl Bits {
    pub fn plain(mut self, width: u32, value: u64) -> Self {
        self.0.extend((0..width).map(|place| value >> place & 1 == 1));
        self
    }

    pub fn golomb(self, order: u32, value: u64) -> Self {
        let shifted = value + (1 << order);
        self.plain(shifted.ilog2() - order, 0).plain(1, 1).plain(shifted.ilog2(), shifted)
    }

    pub fn sized(self, value: u64) -> Self {
        match 64 - value.leading_zeros() {
            63.. => self.plain(6, 63).plain(64, value),
            width => self.plain(6, width.into()).plain(width.saturating_sub(1), value),
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.0.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit))).collect()
    }
}
