//! A bot's input with `--game`, and how long the server takes to show it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use repgraph_sim::scenes::play::Input;

/// Over half a minute at 30 Hz. An input that is older when it is shown goes untimed.
const MAX_PENDING: usize = 1_024;

#[derive(Default)]
pub(super) struct Inputs {
    last_number: u16,
    /// The inputs that the pawn has not shown yet, oldest first.
    pending: VecDeque<(u16, Instant)>,
}

impl Inputs {
    pub(super) fn make(&mut self, now: Instant) -> Input {
        self.last_number = self.last_number.wrapping_add(1);
        if self.pending.len() == MAX_PENDING {
            self.pending.pop_front();
        }
        self.pending.push_back((self.last_number, now));
        Input::numbered(self.last_number)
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
        let [first, next] = [start, start + second].map(|now| inputs.make(now).number);
        let echoes = [0, next, next, first].map(|number| inputs.echo(number, start + 3 * second));
        assert_eq!(echoes, [None, Some(2 * second), None, None]);
    }
}
