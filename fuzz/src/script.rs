//! The fuzzer's bytes, read as a series of choices.

/// Past its end, every choice is zero.
pub struct Script<'a>(pub &'a [u8]);

impl<'a> Script<'a> {
    pub fn is_over(&self) -> bool {
        self.0.is_empty()
    }

    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn flag(&mut self) -> bool {
        self.byte() & 1 == 1
    }

    pub fn word(&mut self) -> usize {
        u16::from_le_bytes([self.byte(), self.byte()]).into()
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()]
    }

    /// Up to `max` bytes, behind their length.
    pub fn bytes(&mut self, max: usize) -> &'a [u8] {
        let len = (usize::from(self.byte()) % (max + 1)).min(self.0.len());
        self.0.split_off(..len).unwrap_or_default()
    }

    /// Changes a datagram in one place.
    pub fn mutate(&mut self, datagram: &mut Vec<u8>) {
        let (how, at) = (self.byte(), self.word() % (datagram.len() + 1));
        match how % 16 {
            bit @ 0..8 => datagram.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << bit),
            8..12 => datagram[at..].iter_mut().zip(self.bytes(16)).for_each(|(place, byte)| *place = *byte),
            12 => datagram.truncate(at),
            13 => datagram.extend(self.bytes(64)),
            14 => drop(datagram.splice(at..at, self.bytes(16).iter().copied())),
            // Bounded, or a run of these would double it each time.
            _ => datagram.extend_from_within(at..datagram.len().min(at + 4096)),
        }
    }
}
