//! Several profiles as one, for each tick.

use std::collections::VecDeque;
use std::time::Duration;

use repgraph::Cost;
use serde::Serialize;

use crate::snapshot::connections::is_named;
use crate::snapshot::sample::Sample;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Costs {
    is_exact: bool,
    /// Without the next.
    seconds: Share,
    /// What the measuring and the snapshots took.
    own_seconds: f64,
    bytes: Share,
}

#[derive(Default, Serialize)]
pub(super) struct Share {
    name: String,
    /// In a tick, with its parts.
    amount: f64,
    parts: Vec<Share>,
}

impl Costs {
    /// None if they cover no tick.
    pub(super) fn of(samples: &VecDeque<Sample>) -> Option<Self> {
        let profiled = samples.iter().filter_map(|sample| Some((sample.profile.as_ref()?, sample.own_time)));
        let ticks = profiled.clone().map(|(profile, _)| profile.ticks).sum::<u64>() as f64;
        let seconds = |time: &Duration| time.as_secs_f64() / ticks;
        let mut costs = Self { is_exact: true, seconds: Share::default(), own_seconds: 0.0, bytes: Share::default() };
        for (profile, own_time) in profiled {
            costs.is_exact &= profile.is_exact;
            costs.seconds.add(&profile.time, &seconds);
            costs.seconds.take_from("serve", seconds(&profile.measuring));
            costs.own_seconds += seconds(&(profile.measuring + own_time));
            costs.bytes.add(&profile.bits, &bytes_in_each_of(ticks));
        }
        (ticks > 0.0).then_some(costs)
    }
}

fn bytes_in_each_of(ticks: f64) -> impl Fn(&u64) -> f64 {
    move |&bits| bits as f64 / 8.0 / ticks
}

impl Share {
    /// One connection's bytes. None until it has been measured apart.
    pub(super) fn sent_to(samples: &VecDeque<Sample>, name: &str) -> Option<Self> {
        let measured = samples.iter().filter_map(|sample| sample.profile.as_ref()).filter_map(|profile| {
            Some((profile.ticks, &profile.bits_apart.iter().find(|(connection, _)| is_named(*connection, name))?.1))
        });
        let (ticks, mut sent) = (measured.clone().map(|(ticks, _)| ticks).sum::<u64>() as f64, Self::default());
        measured.for_each(|(_, bits)| sent.add(bits, &bytes_in_each_of(ticks)));
        (ticks > 0.0).then_some(sent)
    }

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

    fn take_from(&mut self, part: &str, amount: f64) {
        if let Some(part) = self.parts.iter_mut().find(|it| it.name == part) {
            let amount = amount.min(part.amount);
            part.amount -= amount;
            self.amount -= amount;
        }
    }
}
