//! A world's subjects.
//!
//! A subject for gateways spells out its audience, with a token for each seat, and a gateway subscribes with wildcards
//! for all seats but its own. So NATS copies one message to any set of gateways, and no subscription ever changes.

use repgraph::gateway::Address;

use crate::{Error, Result};

const MAX_NAME_BYTES: usize = 64;

#[derive(Clone)]
pub(crate) struct Subjects {
    world: String,
}

impl Subjects {
    pub(crate) fn new(world: &str) -> Result<Self> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_');
        let problem = match world.chars().find(|&letter| !is_plain(letter)) {
            Some(letter) => format!("has {letter:?}"),
            None if world.is_empty() => "is empty".into(),
            None if world.len() > MAX_NAME_BYTES => "is too long".into(),
            None => return Ok(Self { world: world.into() }),
        };
        Err(Error::Config(format!(
            "the world's name {world:?} {problem}: use 1 to {MAX_NAME_BYTES} ASCII letters, digits, - and _"
        )))
    }

    pub(crate) fn world(&self) -> &str {
        &self.world
    }

    /// Nothing is said on it.
    pub(crate) fn echo(&self) -> String {
        format!("repgraph.{}.echo", self.world)
    }

    pub(crate) fn to(&self, address: Address) -> String {
        match address {
            Address::Authority => format!("repgraph.{}.authority", self.world),
            Address::AllGateways => format!("repgraph.{}.gateways", self.world),
            Address::Seats(seats) => self.of_seats(seats, "0.", "end"),
        }
    }

    /// What a listener subscribes to.
    pub(crate) fn heard_at(&self, address: Address) -> Vec<String> {
        match address {
            Address::Seats(seat) => vec![self.to(Address::AllGateways), self.of_seats(seat, "*.", ">")],
            _ => vec![self.to(address)],
        }
    }

    fn of_seats(&self, seats: u64, for_others: &str, ending: &str) -> String {
        let tokens =
            (0..u64::BITS - seats.leading_zeros()).map(|seat| if seats >> seat & 1 == 0 { for_others } else { "1." });
        format!("repgraph.{}.seats.{}{ending}", self.world, tokens.collect::<String>())
    }
}
