//! What a game registers, and the schema that this makes.

use std::any::type_name;
use std::sync::Arc;

use bevy_app::{App, FixedPostUpdate};
use bevy_ecs::change_detection::Tick;
use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use repgraph::__private::ClassDescriptor;
use repgraph::{Call, Replicate, Schema, SchemaBuilder};

use crate::events::{self, EventKind};
use crate::inputs::{self, InputKind};
use crate::mapping::{Networked, SameWorld};
use crate::plugin::RepgraphPlugin;
use crate::pose::Pose;
use crate::server::{Phase, writes};

/// What was registered. A server and its clients must register the same, in the same order.
#[derive(Resource, Clone, Default)]
pub struct Protocol {
    pub(crate) plugin: RepgraphPlugin,
    /// Those with a marker. The class of all other entities comes after them.
    pub(crate) classes: Vec<MarkedClass>,
    pub(crate) components: Vec<ComponentKind>,
    pub(crate) events: Vec<EventKind>,
    pub(crate) input: Option<InputKind>,
}

/// A protocol that a server or a client has started with.
#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) protocol: Arc<Protocol>,
    pub(crate) schema: Schema,
}

#[derive(Clone)]
pub(crate) struct MarkedClass {
    pub(crate) marker: ComponentId,
    describe: fn() -> repgraph::Result<ClassDescriptor>,
}

/// A registered component, without its type.
#[derive(Clone)]
pub(crate) struct ComponentKind {
    pub(crate) id: ComponentId,
    /// In the schema.
    pub(crate) name: String,
    /// The markers of the classes that have it, or `None` for all.
    only_on: Option<Vec<ComponentId>>,
    describe: fn() -> repgraph::Result<ClassDescriptor>,
    pub(crate) copy_from_replica: crate::client::replicas::Copier,
    /// Rounds it, if it has changed since a tick of Bevy's.
    pub(crate) quantize: fn(&mut EntityWorldMut, &Schema, Tick),
}

impl Protocol {
    /// Its schema, whose manifest lets other languages join. Fails if, say, a class has more than 64 properties.
    pub fn schema(&self) -> repgraph::Result<Schema> {
        let rest = ClassDescriptor::dynamic("Entity", self.plugin.class.clone());
        let marked = self.classes.iter().map(|class| ((class.describe)(), Some(class.marker)));
        let mut builder = Schema::builder();
        for (class, marker) in marked.chain([(Ok(rest), None)]) {
            builder = builder.described_class(class.and_then(|class| self.fill(class, marker)));
        }
        let calls = self.events.iter().map(|event| event.declare).chain(self.input.iter().map(|input| input.declare));
        calls.fold(builder, |builder: SchemaBuilder, declare| declare(builder)).build().map_err(|error| match error {
            repgraph::Error::Invalid(text) if text.contains("more than 64") => repgraph::Error::Invalid(format!(
                "{text}. Each Bevy component takes one more, and Transform three: split them with replicate_on"
            )),
            error => error,
        })
    }

    fn fill(&self, mut class: ClassDescriptor, marker: Option<ComponentId>) -> repgraph::Result<ClassDescriptor> {
        class.described_component(Pose::descriptor(self.plugin.precision)?, false);
        for component in self.components.iter().filter(|component| component.is_in(marker)) {
            class.described_component((component.describe)()?, true);
        }
        Ok(class)
    }

    pub(crate) fn share(&self) -> repgraph::Result<Shared> {
        Ok(Shared { schema: self.schema()?, protocol: Arc::new(self.clone()) })
    }

    /// The components of the class at this place in the schema.
    pub(crate) fn components_of(&self, class: usize) -> impl Iterator<Item = &ComponentKind> {
        let marker = self.classes.get(class).map(|class| class.marker);
        self.components.iter().filter(move |component| component.is_in(marker))
    }
}

impl ComponentKind {
    fn is_in(&self, class: Option<ComponentId>) -> bool {
        self.only_on.as_ref().is_none_or(|markers| class.is_some_and(|marker| markers.contains(&marker)))
    }
}

/// Registers what travels. Call these after adding the [`RepgraphPlugin`], and before a server or a client is made.
pub trait AppExt {
    /// Replicates a component, on any entity.
    fn replicate<C: Component + Networked<Wire: Replicate>>(&mut self) -> &mut Self;

    /// Replicates a component only on the entities that have the component `M` when they are first replicated.
    ///
    /// Those are a class of their own, with its own 64 properties, and with the settings in `M`'s `#[net]` attribute.
    /// `M` is replicated too, so `replicate_on::<M, M>()` just makes the class.
    fn replicate_on<M, C>(&mut self) -> &mut Self
    where
        M: Component + Networked<Wire: Replicate>,
        C: Component + Networked<Wire: Replicate>;

    /// Lets an event that is `#[net(message)]` be sent, with [`ToServer`](crate::ToServer) or
    /// [`ToClients`](crate::ToClients).
    fn replicate_event<E>(&mut self) -> &mut Self
    where
        E: for<'a> Event<Trigger<'a>: Default> + Networked<Wire: Call>;

    /// Likewise for a call on the event's target: one that is `#[net(server)]`, `client` or `multicast`.
    fn replicate_entity_event<E>(&mut self) -> &mut Self
    where
        E: EntityEvent + for<'a> Event<Trigger<'a>: Default> + Networked<Wire: Call>;

    /// Makes a `#[net(message, unreliable)]` the players' input. See [`Step`](crate::Step).
    fn replicate_input<I: Networked<Wire: Call> + Clone + Default>(&mut self) -> &mut Self;
}

impl AppExt for App {
    fn replicate<C: Component + Networked<Wire: Replicate>>(&mut self) -> &mut Self {
        add_component::<C>(self, None);
        self
    }

    fn replicate_on<M, C>(&mut self) -> &mut Self
    where
        M: Component + Networked<Wire: Replicate>,
        C: Component + Networked<Wire: Replicate>,
    {
        let marker = self.world_mut().register_component::<M>();
        let describe = || {
            M::Wire::describe_class().map(|own| ClassDescriptor::dynamic(&format!("{}Entity", own.name), own.settings))
        };
        if protocol(self).classes.iter().all(|class| class.marker != marker) {
            protocol(self).classes.push(MarkedClass { marker, describe });
        }
        add_component::<M>(self, Some(marker));
        add_component::<C>(self, Some(marker));
        self
    }

    fn replicate_event<E>(&mut self) -> &mut Self
    where
        E: for<'a> Event<Trigger<'a>: Default> + Networked<Wire: Call>,
    {
        let kind = events::register::<E>(self, |_| None);
        protocol(self).events.push(kind);
        self
    }

    fn replicate_entity_event<E>(&mut self) -> &mut Self
    where
        E: EntityEvent + for<'a> Event<Trigger<'a>: Default> + Networked<Wire: Call>,
    {
        let kind = events::register::<E>(self, |event| Some(event.event_target()));
        protocol(self).events.push(kind);
        self
    }

    fn replicate_input<I: Networked<Wire: Call> + Clone + Default>(&mut self) -> &mut Self {
        assert!(protocol(self).input.is_none(), "{} is a second input: make one type of the two", type_name::<I>());
        protocol(self).input = Some(inputs::register::<I>(self));
        self
    }
}

fn protocol(app: &mut App) -> Mut<'_, Protocol> {
    app.world_mut().get_resource_mut().expect("add the RepgraphPlugin before registering anything")
}

fn add_component<C: Component + Networked<Wire: Replicate>>(app: &mut App, class: Option<ComponentId>) {
    let (id, mut protocol) = (app.world_mut().register_component::<C>(), protocol(app));
    if let Some(known) = protocol.components.iter_mut().find(|known| known.id == id) {
        known.only_on = known.only_on.take().zip(class).map(|(markers, class)| [markers, vec![class]].concat());
        return;
    }
    protocol.components.push(ComponentKind {
        id,
        name: C::Wire::describe_class().map(|class| class.name).unwrap_or_default(),
        only_on: class.map(|class| vec![class]),
        describe: C::Wire::describe_class,
        copy_from_replica: crate::client::replicas::copy::<C>,
        quantize: |entity, schema, since| {
            let now = entity.world().read_change_tick();
            let changed = entity.get_ref::<C>().filter(|own| own.last_changed().is_newer_than(since, now));
            let rounded = changed.and_then(|own| schema.quantize(&own.to_wire(&mut SameWorld)).ok());
            rounded.map(|wire| entity.insert(C::from_wire(wire, &mut SameWorld)));
        },
    });
    app.add_systems(FixedPostUpdate, writes::write_component::<C>.in_set(Phase::Write));
    app.add_observer(writes::note_removal::<C>);
}
