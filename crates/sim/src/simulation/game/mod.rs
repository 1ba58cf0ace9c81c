//! The server's game. It does everything twice: to the server, and to the model that says what should come of it.

mod actions;
mod calls;
mod lives;
mod relevancy;
mod seats;
mod writes;

use repgraph::Server;

pub(super) use self::actions::{Action, mix};
use self::relevancy::Relevancy;
use super::Context;
use super::calls::Made;
use super::graphs::{Fog, OwnRules};
use super::model::{Eye, History, Model, Sight, Tag};
use super::plan::{one_in, pick};
use super::report::Checked;

pub(super) struct Game {
    server: Server,
    rules: OwnRules,
    model: Model,
    relevancy: Relevancy,
    movers: Vec<Tag>,
    recent: [Option<Tag>; 6],
    /// A seat, an actor of its own with its successor, and the tick until which the player calls on either.
    replaced: Option<(usize, [Tag; 2], u64)>,
    is_playing: bool,
    map_seed: u64,
    /// Every call that was made, by its number.
    calls: Vec<Made>,
    /// The server's calls of this tick, each with a seat that it may reach.
    outgoing: Vec<(usize, Made)>,
}

impl Game {
    pub fn new(Context { plan, rng, .. }: &mut Context) -> Checked<Self> {
        let mut server = Server::new(plan.schema()?, plan.server_config(rng))?;
        let routes;
        let rules = OwnRules::new(plan, rng);
        (routes, *rng) = rules.clone().set_up(&mut server)?;
        let sight =
            |_| Sight { eyes: vec![Eye::default()], group_history: History::starting_with(0), ..Sight::default() };
        let (tick, fog) = (server.config().first_tick.0, Fog { salt: 0, is_shared: plan.has_gateways });
        let model = Model { tick, routes, fog, sights: (0..plan.seats).map(sight).collect(), ..Model::default() };
        let (relevancy, movers, recent, replaced, is_playing, map_seed, calls, outgoing) = Default::default();
        Ok(Self { server, rules, model, relevancy, movers, recent, replaced, is_playing, map_seed, calls, outgoing })
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    /// For connections and datagrams only. The model would miss a change to the world that was made through this.
    pub fn server_mut(&mut self) -> &mut Server {
        &mut self.server
    }

    pub fn rules(&self) -> &OwnRules {
        &self.rules
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn is_playing(&self) -> bool {
        self.is_playing
    }

    pub fn calls(&self) -> &[Made] {
        &self.calls
    }

    pub fn take_outgoing(&mut self) -> Vec<(usize, Made)> {
        std::mem::take(&mut self.outgoing)
    }

    /// Now and then, a seat with its replaced actor and that actor's successor, for the player to call on.
    pub fn any_replaced(&self, cx: &mut Context) -> Option<(usize, [Tag; 2])> {
        let (seat, tags, until) = self.replaced?;
        (self.model.tick < until && one_in(&mut cx.rng, 3)).then_some((seat, tags))
    }

    /// An actor to audit on a client: often one that was just used, even if it has died.
    pub fn any_suspect(&self, cx: &mut Context) -> Tag {
        let recent = pick(&mut cx.rng, &self.recent).filter(|_| cx.rng.bool());
        recent.unwrap_or_else(|| pick(&mut cx.rng, &self.model.present))
    }

    /// Starts the next round, on the same map or on another.
    pub fn next_round(&mut self, cx: &mut Context) -> Checked {
        let map_seed = self.map_seed + cx.rng.u64(..2);
        self.reset_world(cx, map_seed)
    }

    /// What goes on in every tick of play: the match may start, and the movers and a viewer take a step.
    pub fn stir(&mut self, cx: &mut Context) -> Checked {
        if !self.is_playing && one_in(&mut cx.rng, 100) {
            self.server.begin_play();
            self.is_playing = true;
        }
        if self.movers.len() < cx.plan.movers {
            let tag = if cx.plan.is_crush { pick(&mut cx.rng, &self.model.present) } else { self.any_actor(cx) };
            if !self.movers.contains(&tag) {
                self.movers.push(tag);
            }
        } else if !cx.plan.is_crush && one_in(&mut cx.rng, 10) {
            self.movers.swap_remove(cx.rng.usize(..self.movers.len()));
        }
        self.move_movers(cx)?;
        self.walk_a_viewer(cx)
    }

    /// Writes down the coming tick in the model: each actor's state, and who may see it.
    pub fn record(&mut self, cx: &mut Context) {
        self.model.record();
        let written = self.model.touched.len();
        self.relevancy.update(&mut self.model, &cx.plan, cx.now);
        for &tag in &self.model.touched[written..] {
            cx.trace.note(None, Some(tag), || format!("{:?}", self.model.entity(tag).standing));
        }
    }

    pub fn tick(&mut self, cx: &Context) {
        self.server.tick_with(cx.now.into(), &self.model.fog);
        self.model.advance();
    }
}
