//! The world as one connection sees it: the rules of relevancy, and what it may be told.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::codec::bind::ActorHeader;
use crate::edition::Edition;
use crate::ids::{Actor, ConnectionId, GroupId, LevelId, Row};
use crate::schema::class::Standing;
use crate::schema::descriptor::Dormancy;
use crate::spatial::kernel::distance_squared;
use crate::world::links::Relation;
use crate::world::observers::Observer;
use crate::world::viewer::Viewer;
use crate::world::{Flags, World};

/// Says whether a connection may see an actor.
pub(crate) type Filter = Arc<dyn Fn(&View<'_>, Actor) -> bool + Send + Sync>;

/// Why an actor is, or is not, relevant. [`View::rule`] tries them in this order, down to `OtherSpace`, with
/// `Concealed` before `Filtered` and `Possessed` after `Based`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rule {
    /// No: its streaming level is not loaded on the client.
    LevelNotLoaded,
    /// No: a filter excludes it.
    Filtered,
    /// Yes: it is always relevant.
    Always,
    /// Yes: it is in a group that the connection subscribes to.
    Group,
    /// Yes: the game or a node lists it for the connection.
    Listed,
    /// Yes: it is a viewer's controller or view target.
    Viewer,
    /// Yes: the connection owns it.
    Owned,
    /// Yes: a view target owns or instigated it.
    OfViewTarget,
    /// Yes: it is based on a view target, or a view target on it.
    Based,
    /// As its owner.
    AsOwner,
    /// No: it is only relevant to its owner.
    OwnerOnly,
    /// As what it is attached to or depends on.
    AsParent,
    /// No: it is hidden.
    Hidden,
    /// Yes: it has no position, and is in a viewer's space.
    Everywhere,
    /// Yes: it is within its cull distance of a viewer. An actor that was offered for this lingers.
    InRange,
    /// No: it is beyond its cull distance from every viewer.
    OutOfRange,
    /// No: no viewer is in its space.
    OtherSpace,
    /// Yes: a relevant actor is attached to it or depends on it.
    Parent,
    /// Yes, for now: it went out of range a moment ago.
    Lingering,
    /// No: something that it is attached to or depends on is excluded.
    ParentExcluded,
    /// No: the driver does not offer it.
    NotOffered,
    /// Yes: the connection possesses it, or possesses a pawn that has it as a parent. No filter or concealment
    /// applies to it.
    Possessed,
    /// No: the game has concealed it from the connection.
    Concealed,
    /// Yes, for now: it was filtered or concealed less than its class's `grace` ago.
    Grace,
    /// No: the client has an earlier schema, which lacks its class. This comes before every other rule.
    UnknownClass,
}

impl Rule {
    /// Whether the rule by itself makes an actor relevant, so that a driver should offer it. The server works out
    /// `AsOwner` and `AsParent` on its own.
    pub fn offers(self) -> bool {
        use Rule::*;
        matches!(
            self,
            Always | Group | Listed | Viewer | Owned | OfViewTarget | Based | Possessed | Everywhere | InRange
        )
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LevelNotLoaded => "the client has not loaded its streaming level",
            Self::Filtered => "a filter excludes it",
            Self::Always => "it is always relevant",
            Self::Group => "it is in a group that the connection subscribes to",
            Self::Listed => "it is listed for the connection",
            Self::Viewer => "it is the controller or the view target",
            Self::Owned => "the connection owns it",
            Self::OfViewTarget => "the view target owns or instigated it",
            Self::Based => "it is based on the view target, or the view target on it",
            Self::AsOwner => "it follows its owner's relevancy",
            Self::OwnerOnly => "it is only relevant to its owner",
            Self::AsParent => "it follows what it is attached to or depends on",
            Self::Hidden => "it is hidden",
            Self::Everywhere => "it has no position, and is in a viewer's space",
            Self::InRange => "it is in range",
            Self::OutOfRange => "it is out of range",
            Self::OtherSpace => "no viewer is in its space",
            Self::Parent => "a relevant actor is attached to it or depends on it",
            Self::Lingering => "it lingers after going out of range",
            Self::ParentExcluded => "something that it is attached to or depends on is excluded",
            Self::Possessed => "it is a pawn that the connection possesses, or a parent of one",
            Self::Concealed => "it is concealed from the connection",
            Self::Grace => "it is filtered or concealed, and its grace time has not run out",
            Self::UnknownClass => "the client's schema lacks its class",
            Self::NotOffered => "no node offers it",
        })
    }
}

/// One connection's view of the world, as nodes and filters get it.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub(crate) world: &'a World,
    pub(super) observer: &'a Observer,
    pub(crate) connection: ConnectionId,
    /// By class. Empty while there are none.
    filters: &'a [Option<Filter>],
    context: &'a (dyn Any + Sync),
    /// Set if the client has an earlier schema.
    pub(crate) edition: Option<&'a Edition>,
}

impl<'a> View<'a> {
    #[inline]
    pub(crate) fn new(
        world: &'a World,
        connection: ConnectionId,
        filters: &'a [Option<Filter>],
        context: &'a (dyn Any + Sync),
    ) -> Self {
        Self { world, observer: world.observers().at(connection.index()), connection, filters, context, edition: None }
    }

    #[inline]
    pub(crate) fn with_edition(self, edition: Option<&'a Edition>) -> Self {
        Self { edition, ..self }
    }

    /// The actors.
    pub fn world(&self) -> &'a World {
        self.world
    }

    /// The connection that is being served.
    pub fn connection(&self) -> ConnectionId {
        self.connection
    }

    /// The connection's viewers. There is at least one.
    pub fn viewers(&self) -> &'a [Viewer] {
        self.observer.viewers()
    }

    /// What each cull distance is multiplied by for this connection. A node that offers by distance should apply it.
    #[inline]
    pub fn cull_scale(&self) -> f32 {
        self.observer.cull_scale()
    }

    /// How far away an actor is relevant to this connection.
    #[inline]
    pub(crate) fn cull_distance_of(&self, row: Row) -> f32 {
        self.world.cull_distance_of(row) * self.cull_scale()
    }

    /// The groups that it subscribes to.
    pub fn groups(&self) -> &'a [GroupId] {
        self.observer.details().map_or(&[], |details| &details.groups)
    }

    /// The actors that the game made relevant to it with [`Server::set_listed`](crate::Server::set_listed).
    pub fn listed(&self) -> &'a [Actor] {
        self.observer.details().map_or(&[], |details| details.listed.as_slice())
    }

    /// Whether its client has reported this streaming level as loaded.
    pub fn has_level(&self, level: LevelId) -> bool {
        self.observer.details().is_some_and(|details| details.levels.contains(&level))
    }

    /// What the game lent to [`Server::tick_with`](crate::Server::tick_with), if it is a `T`.
    pub fn context<T: Any>(&self) -> Option<&'a T> {
        (self.context as &dyn Any).downcast_ref()
    }

    /// The first rule of relevancy that matches the actor. Do not call it from a filter, since it asks the filters.
    pub fn rule(&self, actor: Actor) -> Rule {
        self.world
            .known_row(actor)
            .map_or(Rule::NotOffered, |row| self.barred(row).unwrap_or_else(|| self.unbarred_rule(row)))
    }

    /// Whether everything that the connection holds must be looked at again in this tick.
    #[inline]
    pub(crate) fn needs_rescan(&self) -> bool {
        self.observer.needs_rescan()
    }

    /// The actors whose settings for this connection changed in this tick.
    #[inline]
    pub(crate) fn reviews(&self) -> &'a [Actor] {
        self.observer.reviews()
    }

    pub(crate) fn priority_scales(&self) -> impl Iterator<Item = (Actor, f32)> {
        self.observer.details().into_iter().flat_map(|details| &details.scales).map(|(&actor, &scale)| (actor, scale))
    }

    #[inline]
    pub(crate) fn has_filters(&self) -> bool {
        !self.filters.is_empty()
    }

    #[inline]
    pub(crate) fn filter_of(&self, row: Row) -> Option<&'a Filter> {
        if self.filters.is_empty() { None } else { self.filters[self.world.class_of(row).id().index()].as_ref() }
    }

    #[inline]
    pub(crate) fn lacks_level(&self, row: Row) -> bool {
        self.world.level_of(row).is_some_and(|level| !self.has_level(level))
    }

    /// The rules that beat any offer, and that no grace time or possession softens.
    #[inline]
    pub(crate) fn shut_out(&self, row: Row) -> Option<Rule> {
        if self.edition.is_some_and(|edition| edition.to_client().class(self.world.class_of(row).id()).is_none()) {
            Some(Rule::UnknownClass)
        } else if self.lacks_level(row) {
            Some(Rule::LevelNotLoaded)
        } else {
            (self.observer.withholds_any() && self.was_unseen(row)).then_some(Rule::Filtered)
        }
    }

    /// In a mirror, whether the player that this connection watches as was not sent the actor.
    #[cold]
    fn was_unseen(&self, row: Row) -> bool {
        let is_seen = if self.world.is(row, Flags::GHOST) {
            self.observer.has_seen_ghost(self.world.id_of(row))
        } else {
            self.observer.details().is_some_and(|details| details.listed.contains(self.world.handle(row)))
        };
        !is_seen && self.observer.withholds(self.world.class_of(row).id())
    }

    /// The rules that beat any offer.
    #[inline]
    pub(crate) fn barred(&self, row: Row) -> Option<Rule> {
        if let Some(rule) = self.shut_out(row) {
            return Some(rule);
        } else if self.observer.concealed().is_some_and(|concealed| concealed.contains(&self.world.handle(row))) {
            return (!self.is_pawn_or_parent(row)).then_some(Rule::Concealed);
        }
        let allows = self.filter_of(row).filter(|_| !self.is_pawn_or_parent(row))?;
        (!allows(self, self.world.handle(row))).then_some(Rule::Filtered)
    }

    /// A client never holds a child without its parents, so it must have those of its pawns.
    fn is_pawn_or_parent(&self, row: Row) -> bool {
        let mut pawns = self.observer.pawns().iter();
        pawns.any(|pawn| pawn.row == row || self.world.ancestors(pawn.row).any(|parent| parent == row))
    }

    pub(crate) fn unbarred_rule(&self, row: Row) -> Rule {
        let (world, extra) = (self.world, self.world.extra(row));
        let settings = &world.class_of(row).settings;
        let has_owner = extra.link(Relation::Owner).is_some();
        if let Some(rule) = self.personal_rule(row) {
            rule
        } else if settings.use_owner_relevancy && has_owner {
            Rule::AsOwner
        } else if settings.owner_only || settings.use_owner_relevancy && extra.connection.is_some() {
            Rule::OwnerOnly
        } else if extra.link(Relation::Parent).is_some() {
            Rule::AsParent
        } else if world.is(row, Flags::HIDDEN) {
            Rule::Hidden
        } else {
            self.spatial_rule(row)
        }
    }

    fn personal_rule(&self, row: Row) -> Option<Rule> {
        let (world, extra, actor) = (self.world, self.world.extra(row), self.world.handle(row));
        let settings = &world.class_of(row).settings;
        let mut targets = self.targets().filter(|_| !settings.owner_only);
        let owners = || std::iter::successors(extra.link(Relation::Owner), |&owner| world.link(owner, Relation::Owner));
        let is_of = |target| {
            extra.link(Relation::Instigator) == Some(target)
                || !settings.ignore_ownership && owners().any(|owner| owner == target)
        };
        Some(if world.is(row, Flags::ALWAYS) {
            Rule::Always
        } else if extra.groups.iter().any(|group| self.observer.is_subscribed(*group)) {
            Rule::Group
        } else if self.observer.details().is_some_and(|details| details.listed.contains(actor)) {
            Rule::Listed
        } else if self.viewers().iter().any(|viewer| [viewer.controller, viewer.target].contains(&Some(actor))) {
            Rule::Viewer
        } else if extra.connection == Some(self.connection) && !settings.ignore_ownership {
            Rule::Owned
        } else if targets.clone().any(is_of) {
            Rule::OfViewTarget
        } else if targets
            .any(|target| extra.link(Relation::Base) == Some(target) || world.link(target, Relation::Base) == Some(row))
        {
            Rule::Based
        } else if self.is_pawn_or_parent(row) {
            Rule::Possessed
        } else {
            return None;
        })
    }

    /// The rows of the living view targets.
    pub(crate) fn targets(&self) -> impl Iterator<Item = Row> + Clone {
        self.viewers().iter().filter_map(|viewer| self.world.row_with(viewer.target?, Flags::ALIVE))
    }

    pub(crate) fn spatial_rule(&self, row: Row) -> Rule {
        let (space, cull) = (self.world.space_of(row), self.cull_distance_of(row));
        if !self.viewers().iter().any(|viewer| viewer.space == space) {
            Rule::OtherSpace
        } else if self.world.position_of(row)[0].is_nan() {
            Rule::Everywhere
        } else if self.distance_squared(row).is_some_and(|squared| squared <= cull * cull) {
            Rule::InRange
        } else {
            Rule::OutOfRange
        }
    }

    /// To the nearest viewer in the actor's space.
    pub(crate) fn distance_squared(&self, row: Row) -> Option<f32> {
        let (space, position) = (self.world.space_of(row), self.world.position_of(row));
        let viewers = self.viewers().iter().filter(|viewer| viewer.space == space);
        viewers
            .map(|viewer| distance_squared(position, viewer.eye))
            .filter(|squared| !squared.is_nan())
            .min_by(f32::total_cmp)
    }

    /// What the connection may be told of an actor.
    #[inline]
    pub(crate) fn header(&self, row: Row) -> ActorHeader {
        let mut header = self.full_header(row);
        if let Some(class) = self.edition.and_then(|edition| edition.to_client().class(self.world.class_of(row).id())) {
            header.audience.live &= class.known();
        }
        header
    }

    #[inline]
    fn full_header(&self, row: Row) -> ActorHeader {
        let (world, class) = (self.world, self.world.class_of(row));
        if world.is_plain(row) {
            return ActorHeader::plain(class);
        }
        let extra = world.extra(row);
        let owned = extra.connection == Some(self.connection);
        let by_group = extra.overrides.property_groups.fields_of(|group| self.observer.is_subscribed(group));
        let standing = Standing { owner: owned, possessor: owned && extra.possessed, by_group };
        let id_of = |relation| extra.link(relation).map_or(0, |other| world.id_of(other).0);
        ActorHeader {
            audience: class.audience(standing, extra.withheld()),
            owned,
            possessed: standing.possessor,
            attached: extra.attached,
            teleports: extra.overrides.teleports,
            owner: id_of(Relation::Owner),
            parent: id_of(Relation::Parent),
        }
    }

    /// Whether the game wants the actor asleep on this connection.
    #[inline]
    pub(crate) fn wants_asleep(&self, row: Row) -> bool {
        self.world.is(row, Flags::SLEEPY)
            && (self.world.dormancy_of(row) != Dormancy::Partial
                || self.observer.details().is_some_and(|details| details.asleep.contains(&self.world.handle(row))))
    }
}

impl fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "View({})", self.connection)
    }
}
