//! Several profiles as one, for each tick.

use repgraph::{Cost, Profile};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Costs {
    is_exact: bool,
    seconds: Share,
    bytes: Share,
}

#[derive(Default, Serialize)]
struct Share {
    name: String,
    /// In a tick, with its parts.
    amount: f64,
    parts: Vec<Share>,
}

impl Costs {
    /// None if they cover no tick.
    pub(super) fn of<'a>(profiles: impl Iterator<Item = &'a Profile> + Clone) -> Option<Self> {
        let ticks = profiles.clone().map(|profile| profile.ticks).sum::<u64>() as f64;
        let mut costs = Self { is_exact: true, seconds: Share::default(), bytes: Share::default() };
        for profile in profiles {
            costs.is_exact &= profile.is_exact;
            costs.seconds.add(&profile.time, &|time| time.as_secs_f64() / ticks);
            costs.bytes.add(&profile.bits, &|&bits| bits as f64 / 8.0 / ticks);
        }
        (ticks > 0.0).then_some(costs)
    }
}

impl Share {
    /// Parts are matched by name, and those with one name by their order.
    fn add<T>(&mut self, cost: &Cost<T>, measure: &impl Fn(&T) -> f64) {
        self.name.clone_from(&cost.name);
        self.amount += measure(&cost.amount);
        for (index, part) in cost.parts.iter().enumerate() {
            let earlier = cost.parts[..index].iter().filter(|other| other.name == part.name).count();
            let place = (0..self.parts.len()).filter(|&at| self.parts[at].name == part.name).nth(earlier);
            let place = place.unwrap_or_else(|| {
                self.parts.push(Self::default());
                self.parts.len() - 1
            });
            self.parts[place].add(part, measure);
        }
    }
}
