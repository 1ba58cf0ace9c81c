//! Who may see what, worked out the slow and obvious way.
//!
//! The [`Oracle`] has a model of its own, which a test keeps in step with its calls on the server. It shares no code
//! with the engine and never asks it: handles serve only as keys.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::time::Duration;

use repgraph::{Actor, ConnectionId, GroupId, LevelId, Owner, SpaceId, Vec3};

/// All that relevancy depends on in an actor. The default is that of a class with no settings and no position.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ModelActor {
    /// Its own position, as the game gave it.
    pub position: Option<Vec3>,
    /// Its own space.
    pub space: SpaceId,
    /// Its streaming level.
    pub level: Option<LevelId>,
    /// How far away it is relevant.
    pub cull_distance: f32,
    /// How long it stays after it goes out of range.
    pub linger: Duration,
    /// How long it stays after it is filtered or concealed.
    pub grace: Duration,
    /// It is relevant to everyone.
    pub always_relevant: bool,
    /// It is relevant only to its owner.
    pub owner_only: bool,
    /// It is relevant wherever its owner is.
    pub use_owner_relevancy: bool,
    /// Owning it does not make it relevant.
    pub ignore_ownership: bool,
    /// It is not relevant by distance.
    pub hidden: bool,
    /// Its direct owner.
    pub owner: Option<Owner>,
    /// Whether the connection that owns it possesses it.
    pub is_possessed: bool,
    /// What it is attached to, or depends on.
    pub parent: Option<Actor>,
    /// Whether it is attached to its parent, and so counts as being there, rather than dependent on it.
    pub is_attached: bool,
    /// What it stands on.
    pub base: Option<Actor>,
    /// Who caused it.
    pub instigator: Option<Actor>,
    /// The groups that it is in.
    pub groups: BTreeSet<GroupId>,
}

impl Default for ModelActor {
    fn default() -> Self {
        Self {
            position: None,
            space: SpaceId::default(),
            level: None,
            cull_distance: 150.0,
            linger: Duration::from_millis(250),
            grace: Duration::ZERO,
            always_relevant: false,
            owner_only: false,
            use_owner_relevancy: false,
            ignore_ownership: false,
            hidden: false,
            owner: None,
            is_possessed: false,
            parent: None,
            is_attached: false,
            base: None,
            instigator: None,
            groups: BTreeSet::new(),
        }
    }
}

/// All that relevancy depends on in a viewer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ModelViewer {
    /// Where it is.
    pub position: Option<Vec3>,
    /// Its space.
    pub space: SpaceId,
    /// Its controller.
    pub controller: Option<Actor>,
    /// Its view target.
    pub target: Option<Actor>,
    /// Whether each tick puts it where its target is.
    pub follows: bool,
}

impl ModelViewer {
    /// A viewer at a position in the default space.
    pub fn at(position: impl Into<Vec3>) -> Self {
        Self { position: Some(position.into()), ..Self::default() }
    }

    /// A viewer that goes wherever its target goes.
    pub fn following(target: Actor) -> Self {
        Self { target: Some(target), follows: true, ..Self::default() }
    }
}

/// All that relevancy depends on in a connection.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ModelConnection {
    /// Its viewers.
    pub viewers: Vec<ModelViewer>,
    /// The levels that the server knows it to have loaded.
    pub levels: BTreeSet<LevelId>,
    /// The groups that it subscribes to.
    pub groups: BTreeSet<GroupId>,
    /// The actors that are listed for it.
    pub listed: BTreeSet<Actor>,
    /// The actors that a filter keeps from it, or that are concealed from it.
    pub filtered: BTreeSet<Actor>,
    /// What each cull distance is multiplied by, if anything.
    pub cull_scale: Option<f32>,
}

/// The first row of the relevancy table that an actor matches on a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    /// Rows 1, 6 and 8.
    Excluded,
    /// Rows 2 to 4.
    Granted,
    /// Rows 5 and 7.
    Follows(Actor),
    /// Row 9, and near enough.
    InRange,
    /// Row 9, and too far from the viewers of its space.
    OutOfRange,
    /// Row 9, with no viewer in its space.
    Elsewhere,
}

/// What one connection came to at the last tick.
#[derive(Clone, Debug, Default)]
struct Outcome {
    relevant: BTreeSet<Actor>,
    held: BTreeSet<Actor>,
    /// Those that distance keeps, each with the time of the first tick that found it out of range.
    by_distance: BTreeMap<Actor, Option<Duration>>,
    /// Those that are filtered and held, each with the time of the first tick that found it filtered.
    in_grace: BTreeMap<Actor, Duration>,
}

/// A brute-force model of relevancy.
///
/// Mirror each call on the server in [`actors`](Self::actors) and [`connections`](Self::connections), and call
/// [`tick`](Self::tick) with each tick of the server.
#[derive(Clone, Debug, Default)]
pub struct Oracle {
    /// The living actors. Take one out with [`despawn`](Self::despawn), which also ends the links to it.
    pub actors: BTreeMap<Actor, ModelActor>,
    /// The open connections. Take one out with [`disconnect`](Self::disconnect).
    pub connections: BTreeMap<ConnectionId, ModelConnection>,
    outcomes: BTreeMap<ConnectionId, Outcome>,
}

impl Oracle {
    /// An actor's model, to change. A new actor starts as the default.
    pub fn actor(&mut self, actor: Actor) -> &mut ModelActor {
        self.actors.entry(actor).or_default()
    }

    /// A connection's model, to change. A new connection has no viewers.
    pub fn connection(&mut self, connection: ConnectionId) -> &mut ModelConnection {
        self.connections.entry(connection).or_default()
    }

    /// Ends an actor. Whatever it owned or carried lives on, unlinked, and where it was.
    ///
    /// On the server, one that ends with a call, a final state or a tear-off keeps its parents relevant for one more
    /// tick. The model does not.
    pub fn despawn(&mut self, actor: Actor) {
        if self.actors.contains_key(&actor) {
            self.set_down_riders(actor);
        }
        self.actors.remove(&actor);
        for other in self.actors.values_mut() {
            other.owner.take_if(|owner| *owner == Owner::Actor(actor));
            for link in [&mut other.parent, &mut other.base, &mut other.instigator] {
                link.take_if(|linked| *linked == actor);
            }
        }
        for viewer in self.connections.values_mut().flat_map(|connection| &mut connection.viewers) {
            for link in [&mut viewer.controller, &mut viewer.target] {
                link.take_if(|linked| *linked == actor);
            }
        }
    }

    fn set_down_riders(&mut self, carrier: Actor) {
        let (space, anchor) = self.place(carrier);
        let parent = |model: &&ModelActor| model.parent.filter(|_| model.is_attached).map(|it| &self.actors[&it]);
        let carriers = successors(Some(&self.actors[&carrier]), parent);
        let origin = anchor.map(|_| carriers.filter_map(|model| model.position).sum::<Vec3>());
        for rider in self.actors.values_mut().filter(|model| model.parent == Some(carrier) && model.is_attached) {
            rider.space = space;
            rider.position = rider.position.map(|own| origin.map_or(own, |origin| origin + own));
        }
    }

    /// Ends a connection. What it owned lives on, unowned.
    pub fn disconnect(&mut self, connection: ConnectionId) {
        self.connections.remove(&connection);
        self.outcomes.remove(&connection);
        for actor in self.actors.values_mut() {
            actor.owner.take_if(|owner| *owner == Owner::Connection(connection));
        }
    }

    /// Whether making `to` the owner or the parent of `from` would close a cycle.
    pub fn would_cycle(&self, from: Actor, to: Actor) -> bool {
        let model = &self.actors[&to];
        let owner = match model.owner {
            Some(Owner::Actor(owner)) => Some(owner),
            _ => None,
        };
        from == to || [owner, model.parent].into_iter().flatten().any(|next| self.would_cycle(from, next))
    }

    /// An actor's owner, that one's owner, and so on.
    pub fn owners(&self, actor: Actor) -> impl Iterator<Item = Owner> {
        successors(self.actors[&actor].owner, |owner| match owner {
            Owner::Actor(owner) => self.actors[owner].owner,
            Owner::Connection(_) => None,
        })
    }

    /// The space and the position where an actor counts as being.
    pub fn place(&self, actor: Actor) -> (SpaceId, Option<Vec3>) {
        match &self.actors[&actor] {
            ModelActor { parent: Some(parent), is_attached: true, .. } => self.place(*parent),
            model => (model.space, model.position),
        }
    }

    /// Judges every actor on every connection, at the time of the server's tick.
    pub fn tick(&mut self, now: Duration) {
        let mut connections = std::mem::take(&mut self.connections);
        for (&id, connection) in &mut connections {
            for viewer in connection.viewers.iter_mut().filter(|viewer| viewer.follows) {
                if let Some(target) = viewer.target {
                    (viewer.space, viewer.position) = self.place(target);
                }
            }
            let before = self.outcomes.remove(&id).unwrap_or_default();
            let outcome = self.judge_all(id, connection, &before, now);
            self.outcomes.insert(id, outcome);
        }
        self.connections = connections;
    }

    /// The actors that were relevant to a connection at the last tick, lingering apart.
    ///
    /// Panics if no tick has seen the connection.
    pub fn relevant(&self, connection: ConnectionId) -> &BTreeSet<Actor> {
        &self.outcomes[&connection].relevant
    }

    /// What a connection should hold as of the last tick, given a perfect link and no budget: the relevant actors,
    /// those that linger or are in their grace time, and those that follow them.
    ///
    /// Panics if no tick has seen the connection.
    pub fn held(&self, connection: ConnectionId) -> &BTreeSet<Actor> {
        &self.outcomes[&connection].held
    }

    fn judge_all(&self, id: ConnectionId, connection: &ModelConnection, before: &Outcome, now: Duration) -> Outcome {
        let strict = self.judge_sparing(&BTreeMap::new(), id, connection, before, now);
        let refused =
            connection.filtered.iter().filter(|actor| before.held.contains(actor) && !strict.held.contains(actor));
        let since = refused.map(|&actor| (actor, before.in_grace.get(&actor).copied().unwrap_or(now)));
        let in_grace: BTreeMap<_, _> = since
            .filter(|(actor, since)| self.actors.get(actor).is_some_and(|model| now - *since < model.grace))
            .collect();
        if in_grace.is_empty() {
            return strict;
        }
        let lenient = self.judge_sparing(&in_grace, id, connection, before, now);
        Outcome { relevant: strict.relevant, in_grace, ..lenient }
    }

    /// As if the actors of `spared` were not filtered, but for this: they do not linger.
    fn judge_sparing(
        &self,
        spared: &BTreeMap<Actor, Duration>,
        id: ConnectionId,
        connection: &ModelConnection,
        before: &Outcome,
        now: Duration,
    ) -> Outcome {
        let is_filtered = |actor| connection.filtered.contains(&actor) && !spared.contains_key(&actor);
        let verdicts: BTreeMap<_, _> =
            self.actors.keys().map(|&actor| (actor, self.judge(actor, id, connection, is_filtered(actor)))).collect();
        let (mut seeds, mut by_distance) = (BTreeSet::new(), BTreeMap::new());
        for (&actor, verdict) in &verdicts {
            match (verdict, before.by_distance.get(&actor)) {
                (Verdict::Granted, _) if !self.is_barred(actor, &verdicts) => {
                    seeds.insert(actor);
                }
                (Verdict::InRange, _) => {
                    seeds.insert(actor);
                    by_distance.insert(actor, None);
                }
                _ if spared.contains_key(&actor) => (),
                (Verdict::OutOfRange, Some(left)) if now - left.unwrap_or(now) < self.actors[&actor].linger => {
                    by_distance.insert(actor, left.or(Some(now)));
                }
                _ => (),
            }
        }
        let relevant = self.spread(seeds, &verdicts);
        let held = self.spread(relevant.iter().chain(by_distance.keys()).copied().collect(), &verdicts);
        Outcome { relevant, held, by_distance, in_grace: BTreeMap::new() }
    }

    /// Adds parents and followers until there are no more.
    fn spread(&self, mut set: BTreeSet<Actor>, verdicts: &BTreeMap<Actor, Verdict>) -> BTreeSet<Actor> {
        loop {
            let parents = set.iter().filter_map(|actor| self.actors[actor].parent);
            let followers = verdicts.iter().filter_map(|(&actor, verdict)| {
                let is_led = matches!(verdict, Verdict::Follows(leader) if set.contains(leader));
                (is_led && !self.is_barred(actor, verdicts)).then_some(actor)
            });
            let new: Vec<_> = parents.chain(followers).filter(|actor| !set.contains(actor)).collect();
            if new.is_empty() {
                return set;
            }
            set.extend(new);
        }
    }

    /// Whether it is excluded, or something that it follows or cannot be without is.
    fn is_barred(&self, actor: Actor, verdicts: &BTreeMap<Actor, Verdict>) -> bool {
        let itself = match verdicts[&actor] {
            Verdict::Excluded => true,
            Verdict::Follows(leader) => self.is_barred(leader, verdicts),
            _ => false,
        };
        itself || self.actors[&actor].parent.is_some_and(|parent| self.is_barred(parent, verdicts))
    }

    /// The table, row by row.
    fn judge(&self, actor: Actor, id: ConnectionId, connection: &ModelConnection, is_filtered: bool) -> Verdict {
        let model = &self.actors[&actor];
        let is_owned_by = |owner: Owner| !model.ignore_ownership && self.owners(actor).any(|other| other == owner);
        let targets = || connection.viewers.iter().filter_map(|viewer| viewer.target);

        if model.level.is_some_and(|level| !connection.levels.contains(&level)) {
            return Verdict::Excluded;
        }
        let is_pawn =
            |pawn: &Actor| self.actors[pawn].is_possessed && self.owners(*pawn).any(|it| it == Owner::Connection(id));
        let with_parents = |pawn| successors(Some(pawn), |child| self.actors[child].parent);
        if self.actors.keys().copied().filter(is_pawn).flat_map(with_parents).any(|other| other == actor) {
            return Verdict::Granted;
        }
        if is_filtered {
            return Verdict::Excluded;
        }
        if model.always_relevant || !model.groups.is_disjoint(&connection.groups) || connection.listed.contains(&actor)
        {
            return Verdict::Granted;
        }
        if connection.viewers.iter().any(|viewer| [viewer.controller, viewer.target].contains(&Some(actor)))
            || is_owned_by(Owner::Connection(id))
            || !model.owner_only
                && targets().any(|target| is_owned_by(Owner::Actor(target)) || model.instigator == Some(target))
        {
            return Verdict::Granted;
        }
        // Watching a pawn never reveals an owner-only actor, not even one that stands on it.
        if !model.owner_only
            && targets().any(|target| model.base == Some(target) || self.actors[&target].base == Some(actor))
        {
            return Verdict::Granted;
        }
        match model.owner {
            Some(Owner::Actor(owner)) if model.use_owner_relevancy => return Verdict::Follows(owner),
            Some(Owner::Connection(_)) if model.use_owner_relevancy => return Verdict::Excluded,
            _ => (),
        }
        if model.owner_only {
            return Verdict::Excluded;
        }
        if let Some(parent) = model.parent {
            return Verdict::Follows(parent);
        }
        if model.hidden {
            return Verdict::Excluded;
        }
        let viewers = || connection.viewers.iter().filter(|viewer| viewer.space == model.space);
        let reach = model.cull_distance * connection.cull_scale.unwrap_or(1.0);
        let sees = |viewer: &ModelViewer| match (model.position, viewer.position) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(position), Some(eye)) => position.distance_squared(eye) <= reach * reach,
        };
        if viewers().any(sees) {
            Verdict::InRange
        } else if viewers().next().is_some() {
            Verdict::OutOfRange
        } else {
            Verdict::Elsewhere
        }
    }
}
