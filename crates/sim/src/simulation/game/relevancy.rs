//! The rules of relevancy, worked out anew from the model on every tick, for all seats at once.

use std::collections::BTreeSet;
use std::iter::successors;
use std::time::Duration;

use repgraph::Dormancy;

use crate::simulation::model::{Entity, Holder, Life, Model, Seats, Sight, Site, Standing, Tag};
use crate::simulation::plan::{GROUPS, LEVELS, MAX_SEATS, Plan};

/// What is known of one actor while a tick is worked out.
#[derive(Clone, Copy, Default)]
struct Marks {
    /// The seats whose controller or view target the actor is.
    viewed: Seats,
    /// The seats whose living view target the actor is, and those whose target stands on it.
    targeted: Seats,
    carries_target: Seats,
    /// The seats that possess the actor, or a child of it.
    possessed: Seats,
    /// The seats to which the actor is relevant for a reason of its own, at any distance.
    personal: Seats,
    excluded: Seats,
    /// Those of them on which no grace time might keep the actor.
    surely_excluded: Seats,
    standing: Standing,
}

#[derive(Default)]
pub(super) struct Relevancy {
    marks: Vec<Marks>,
    /// The actors that have a parent, or follow an owner.
    followers: Vec<Tag>,
    joined: Seats,
    subscribers: [Seats; 1 << GROUPS],
    loaders: [Seats; LEVELS as usize],
    /// Each viewer's seat, space and position, which is NaN if it has none, and its cull scale.
    eyes: Vec<(Seats, u32, [f32; 3], f32)>,
}

impl Relevancy {
    /// Sets every actor's standing, and adds those whose standing changed to the model's `touched`.
    pub fn update(&mut self, model: &mut Model, plan: &Plan, now: Duration) {
        self.marks.resize(model.round.entities.len(), Marks::default());
        self.read_sights(model);
        self.followers.clear();
        for index in 0..model.present.len() {
            self.apply_own_rules(model, plan, model.present[index], now);
        }
        self.bring_families(model, plan);
        for &(tag, site) in &model.ghosts {
            let entity = model.entity(tag);
            let near = if plan.classes[entity.class].owner_only { 0 } else { self.reach(&site).1 };
            let offered = if site.is_always_relevant { self.joined } else { near };
            self.marks[tag].standing.haunted = offered & !(self.lacks_level(&site) | fogged(model, plan, entity));
        }
        for &tag in &model.graves {
            let Entity { site, standing, .. } = model.entity(tag);
            let (in_space, near) = self.reach(site);
            self.marks[tag].standing.keepable = standing.keepable & in_space & !near & !self.lacks_level(site);
        }
        let dead = model.ghosts.iter().map(|ghost| ghost.0).filter(|&tag| model.entity(tag).life == Life::Dead);
        let dead: BTreeSet<_> = dead.chain(model.graves.iter().copied()).collect();
        for &tag in model.present.iter().chain(&dead) {
            let (entity, standing) = (&mut model.round.entities[tag], std::mem::take(&mut self.marks[tag]).standing);
            if entity.standing != standing {
                entity.standing = standing;
                entity.standings.record(model.tick, &standing);
                model.touched.push(tag);
            }
        }
        model.graves.retain(|&tag| model.round.entities[tag].standing.keepable != 0);
    }

    fn read_sights(&mut self, model: &mut Model) {
        (self.joined, self.subscribers, self.loaders) = Default::default();
        self.eyes.clear();
        let entities = &model.round.entities;
        for (seat, sight) in model.sights.iter_mut().enumerate().filter(|(_, sight)| sight.connection.is_some()) {
            let bit = 1 << seat;
            self.joined |= bit;
            for (groups, subscribers) in self.subscribers.iter_mut().enumerate() {
                *subscribers |= if groups as u8 & sight.groups != 0 { bit } else { 0 };
            }
            (0..LEVELS).for_each(|level| self.loaders[level as usize] |= (sight.levels >> level & 1) << seat);
            for tag in sight.pawns.iter().flat_map(|&pawn| successors(Some(pawn), |&child| entities[child].parent)) {
                self.marks[tag].possessed |= bit;
            }
            for eye in &mut sight.eyes {
                let viewed = [eye.controller, eye.target].into_iter().flatten();
                viewed.filter(|&tag| entities[tag].life != Life::Dead).for_each(|tag| self.marks[tag].viewed |= bit);
                if let Some(target) = eye.target.filter(|&tag| entities[tag].life == Life::Alive) {
                    self.marks[target].targeted |= bit;
                    if let Some(base) = entities[target].base {
                        self.marks[base].carries_target |= bit;
                    }
                    let mut anchor = &entities[target];
                    while let Some(parent) = anchor.parent.filter(|_| anchor.now.is_attached) {
                        anchor = &entities[parent];
                    }
                    if eye.follows {
                        (eye.position, eye.space) = (anchor.site.position, anchor.site.space);
                    }
                }
                self.eyes.push((
                    bit,
                    eye.space,
                    eye.position.map_or([f32::NAN; 3], Into::into),
                    sight.cull_scale.unwrap_or(1.0),
                ));
            }
        }
    }

    /// Who has a viewer in the site's space, and who has one in range.
    fn reach(&self, site: &Site) -> (Seats, Seats) {
        let at = site.position.unwrap_or_default();
        let (mut in_space, mut in_range) = (0, 0);
        for &(bit, space, [x, y, z], scale) in &self.eyes {
            let reach = site.cull_distance * scale;
            let (bit, dx, dy, dz) = (if space == site.space { bit } else { 0 }, at.x - x, at.y - y, at.z - z);
            in_space |= bit;
            in_range |= if dx * dx + dy * dy + dz * dz <= reach * reach { bit } else { 0 };
        }
        (in_space, if site.position.is_some() { in_range } else { in_space })
    }

    fn lacks_level(&self, site: &Site) -> Seats {
        site.level.map_or(0, |level| !self.loaders[level as usize])
    }

    /// The seats to which an actor is relevant at any distance.
    fn personal(&self, model: &Model, plan: &Plan, tag: Tag) -> Seats {
        let (entity, marks) = (model.entity(tag), &self.marks);
        let settings = &plan.classes[entity.class];
        let mut seats = self.subscribers[entity.groups as usize] | entity.listed | marks[tag].viewed;
        seats |= marks[tag].possessed;
        let targeted = |other: Option<Tag>| other.map_or(0, |other| marks[other].targeted);
        let mut by_target = marks[tag].carries_target | targeted(entity.base) | targeted(entity.instigator);
        if !settings.ignore_ownership {
            seats |= entity.now.seat.map_or(0, |seat| 1 << seat);
            let mut owner = entity.owner;
            while let Some(Holder::Actor(above)) = owner {
                by_target |= marks[above].targeted;
                owner = model.entity(above).owner;
            }
        }
        seats |= if settings.owner_only { 0 } else { by_target };
        self.joined & if entity.site.is_always_relevant { Seats::MAX } else { seats }
    }

    fn apply_own_rules(&mut self, model: &mut Model, plan: &Plan, tag: Tag, now: Duration) {
        let entity = model.entity(tag);
        let (settings, personal) = (&plan.classes[entity.class], self.personal(model, plan, tag));
        let possessed = self.marks[tag].possessed;
        let (lacks_level, refused) =
            (self.lacks_level(&entity.site), (fogged(model, plan, entity) | entity.concealed) & !possessed);
        let barred = lacks_level | refused;
        let (in_space, near) = self.reach(&entity.site);
        let (mut offered, mut excluded, mut far) = (personal, lacks_level, 0);
        let leader = leader(entity, plan);
        if leader.is_some() || entity.parent.is_some() {
            self.followers.push(tag);
        }
        let is_private = settings.owner_only || settings.use_owner_relevancy && entity.owner.is_some();
        match (leader, entity.parent) {
            (Some(_), _) => {}
            _ if is_private => excluded |= !personal,
            (_, Some(_)) => {}
            _ if entity.is_hidden => excluded |= !personal,
            _ if model.route(entity.class).ignores_distance() => offered = self.joined,
            _ => (offered, far) = (personal | near, in_space & !(near | personal | barred)),
        }
        let entity = &mut model.round.entities[tag];
        let (left, stayed_away) = (far & std::mem::replace(&mut entity.near, near), far & entity.lingering);
        entity.lingering = 0;
        for seat in (0..MAX_SEATS).take_while(|seat| (left | stayed_away) >> seat != 0) {
            if left >> seat & 1 != 0 {
                entity.lingers_until[seat] = now.saturating_add(settings.linger);
            }
            entity.lingering |= (left | stayed_away) & u8::from(now < entity.lingers_until[seat]) << seat;
        }
        let sleeps = if entity.dormancy == Dormancy::Partial { entity.asleep } else { Seats::MAX };
        let keepable = if settings.keep && entity.is_sleepy() { far & sleeps } else { 0 };
        let marks = &mut self.marks[tag];
        marks.personal = personal;
        marks.excluded = excluded | refused;
        marks.surely_excluded = excluded | refused & !in_grace(entity, refused, settings.grace, now);
        let may = offered & !marks.surely_excluded | entity.lingering;
        marks.standing = Standing { must: offered & !marks.excluded, may, keepable, haunted: 0 };
    }

    /// Parents are pulled in by their children, and followers go with what they follow, until nothing changes.
    fn bring_families(&mut self, model: &Model, plan: &Plan) {
        let marks = &mut self.marks;
        for &tag in &self.followers {
            let excluded = excluded_with_family(model, plan, marks, tag, |own| own.excluded);
            let surely_excluded = excluded_with_family(model, plan, marks, tag, |own| own.surely_excluded);
            let marks = &mut marks[tag];
            (marks.excluded, marks.surely_excluded) = (excluded, surely_excluded);
            marks.standing.must &= !excluded;
            marks.standing.may &= !surely_excluded;
        }
        let mut bring = |from: Tag, to: Tag, is_sure: bool| {
            let (from, Marks { standing, excluded, surely_excluded, .. }) = (marks[from].standing, &mut marks[to]);
            let before = *standing;
            standing.must |= if is_sure { from.must & !*excluded } else { 0 };
            standing.may |= from.may & !*surely_excluded;
            *standing != before
        };
        let mut grew = true;
        while grew {
            grew = false;
            for &tag in &self.followers {
                let entity = model.entity(tag);
                // One that is ending brings its parent only if there is something left to tell of it.
                grew |= entity.parent.is_some_and(|parent| bring(tag, parent, entity.life == Life::Alive));
                grew |= leader(entity, plan).or(entity.parent).is_some_and(|followed| bring(followed, tag, true));
            }
        }
    }
}

fn fogged(model: &Model, plan: &Plan, entity: &Entity) -> Seats {
    let hides = |sight: &Sight| sight.connection.is_some_and(|connection| model.fog.hides(connection, entity.id));
    let sights = model.sights.iter().enumerate().filter(|_| plan.fogged_class == Some(entity.class));
    sights.fold(0, |seats, (seat, sight)| seats | u8::from(hides(sight)) << seat)
}

/// Those of the seats that an actor is now `refused` to on which its grace time might keep it.
fn in_grace(entity: &mut Entity, refused: Seats, grace: Duration, now: Duration) -> Seats {
    let began = refused & !std::mem::replace(&mut entity.refused, refused);
    let mut running = 0;
    for seat in (0..MAX_SEATS).take_while(|seat| refused >> seat != 0) {
        if began >> seat & 1 != 0 {
            entity.grace_until[seat] = now + grace;
        }
        running |= u8::from(now < entity.grace_until[seat]) << seat;
    }
    running & refused & entity.standing.may
}

/// An actor is excluded along with its parent, and with an owner whose relevancy it has.
fn excluded_with_family(model: &Model, plan: &Plan, marks: &[Marks], tag: Tag, seats: fn(&Marks) -> Seats) -> Seats {
    let (entity, own) = (model.entity(tag), marks[tag]);
    let of = |other: Option<Tag>| other.map_or(0, |other| excluded_with_family(model, plan, marks, other, seats));
    seats(&own) | of(entity.parent) | of(leader(entity, plan)) & !own.personal
}

fn leader(entity: &Entity, plan: &Plan) -> Option<Tag> {
    match entity.owner {
        Some(Holder::Actor(owner)) if plan.classes[entity.class].use_owner_relevancy => Some(owner),
        _ => None,
    }
}
