//! A long list with a few edits in each tick, against a short one with the same edits.

use repgraph::{Actor, Replicate, Result, Schema};

use crate::Ratio;
use crate::stage::{MAX_LAG, Stage, Times, alternate};

const EDITS: u32 = 40;

#[derive(Replicate)]
#[net(always_relevant)]
struct Market {
    #[net(max_len = 20_000)]
    orders: Vec<u32>,
}

struct Trading {
    stage: Stage,
    market: Actor,
}

impl Trading {
    /// At 200 ms of round trip.
    fn new(len: u32) -> Result<Self> {
        let mut stage = Stage::with_lags(Schema::builder().class::<Market>().build()?, [MAX_LAG].into_iter(), |_| ())?;
        let market =
            stage.act(|server| server.spawn(Market { orders: (0..len).map(|order| order % 1_000).collect() }))?;
        stage.settle().map(|()| Self { stage, market })
    }

    fn frame(&mut self) -> Result<Times> {
        self.stage.frame(|server| {
            (0..EDITS).try_for_each(|order| {
                server.remove_element(self.market, Market::ORDERS, 0)?;
                server.push_element(self.market, Market::ORDERS, order).map(drop)
            })
        })
    }

    fn kilobytes_sent(&self) -> f64 {
        self.stage.server().stats().bytes_sent as f64 / 1e3
    }
}

pub(crate) fn edits() -> Result<Vec<Ratio>> {
    let mut sides = [Trading::new(10_000)?, Trading::new(1_000)?];
    let before = sides.each_ref().map(Trading::kilobytes_sent);
    let [long, short] = alternate(|side| sides[side].frame())?;
    let [measured, against] = [0, 1].map(|side| sides[side].kilobytes_sent() - before[side]);
    for Trading { stage, market } in &sides {
        let shown = stage.peers[0].client.get(stage.server().id(*market)?, Market::ORDERS);
        assert!(shown == Some(stage.server().get(*market, Market::ORDERS)?), "the client's copy must keep up");
    }
    Ok(vec![
        Ratio {
            what: "40 of 10,000 go and 40 come in each tick, against 1,000",
            measured,
            against,
            unit: "kB",
            limit: 1.1,
        },
        Ratio::of_times("The same, on the server", [long.server, short.server], 2.0),
        Ratio::of_times("The same, on the client", [long.client, short.client], 2.0),
    ])
}
