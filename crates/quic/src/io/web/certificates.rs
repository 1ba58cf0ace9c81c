//! Certificates that a browser takes by their hash, which it does only if they last under two weeks.

use std::time::{Duration, SystemTime};

use crate::{Identity, Result};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Each is shown for this long, and is known for as long before that.
const TURN: Duration = DAY.saturating_mul(4);
/// Allows for a player's clock that is wrong.
const MARGIN: Duration = DAY.saturating_mul(2);

/// The certificate of this turn, and that of the next, so that a page which was loaded just before a change connects.
#[derive(Debug, Default)]
pub(crate) struct ShortLived(Option<(SystemTime, [Identity; 2])>);

impl ShortLived {
    pub(crate) fn at(&mut self, now: SystemTime) -> Result<&[Identity; 2]> {
        let made_for = |turn: SystemTime| Identity::self_signed(Some(turn - MARGIN..turn + TURN + MARGIN));
        let turn = match self.0.take() {
            Some((began, identities)) if (began..began + TURN).contains(&now) => (began, identities),
            Some((began, [_, next])) if (began..began + 2 * TURN).contains(&now) => {
                (began + TURN, [next, made_for(began + 2 * TURN)?])
            }
            _ => (now, [made_for(now)?, made_for(now + TURN)?]),
        };
        Ok(&self.0.insert(turn).1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_certificate_is_known_before_it_is_shown_and_a_long_sleep_replaces_both() {
        let (mut certificates, start) = (ShortLived::default(), SystemTime::UNIX_EPOCH + 20_000 * DAY);
        let mut on = |day: u32| certificates.at(start + day * DAY).unwrap().each_ref().map(Identity::fingerprint);
        let [first, same, renewed, after_a_sleep] = [0, 3, 5, 30].map(&mut on);
        assert_eq!((same, renewed[0]), (first, first[1]));
        assert!(!first.contains(&renewed[1]) && after_a_sleep.iter().all(|it| !renewed.contains(it)));
    }
}
