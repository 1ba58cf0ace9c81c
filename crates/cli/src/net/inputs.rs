//! How long the server takes to show a bot's input, with `--game`.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Over half a minute at 30 Hz. An input that is older when it is shown goes untimed.
const MAX_PENDING: usize = 1_024;

#[derive(Default)]
pub(super) struct Inputs {
    /// The inputs that the pawn has not shown yet, oldest first.
    pending: VecDeque<(u16, Instant)>,
}

impl Inputs {
    pub(super) fn note_made(&mut self, number: u16, now: Instant) {
        if self.pending.len() == MAX_PENDING {
            self.pending.pop_front();
        }
        self.pending.push_back((number, now));
    }

    /// The time since an input was made, when the pawn first shows it.
    pub(super) fn echo(&mut self, last_input: u16, now: Instant) -> Option<Duration> {
        let place = self.pending.iter().position(|&(number, _)| number == last_input)?;
        let (_, made) = self.pending[place];
        self.pending.drain(..=place);
        Some(now - made)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_is_timed_once_and_not_after_a_later_one() {
        let (mut inputs, start, second) = (Inputs::default(), Instant::now(), Duration::from_secs(1));
        let (first, next) = (1, 2);
        inputs.note_made(first, start);
        inputs.note_made(next, start + second);
        let echoes = [0, next, next, first].map(|number| inputs.echo(number, start + 3 * second));
        assert_eq!(echoes, [None, Some(2 * second), None, None]);
    }
}
