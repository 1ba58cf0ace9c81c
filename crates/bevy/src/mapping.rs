//! Entities as actors' ids, and back.

use bevy_ecs::entity::{EntityGeneration, EntityIndex};
use bevy_ecs::prelude::*;
use repgraph::{ActorId, ActorRef};

/// A component, an event or an input that can travel. Derive [`Replicate`](crate::Replicate) or [`Call`](crate::Call):
/// its items are hidden, and change.
#[diagnostic::on_unimplemented(note = "derive `Replicate` or `Call`, from `repgraph_bevy::prelude`")]
pub trait Networked: Sized + Send + Sync + 'static {
    #[doc(hidden)]
    type Wire: Send + Sync;
    #[doc(hidden)]
    fn to_wire(&self, map: &mut dyn Mapper) -> Self::Wire;
    #[doc(hidden)]
    fn from_wire(wire: Self::Wire, map: &mut dyn Mapper) -> Self;
}

#[allow(missing_docs, reason = "only generated code sees it")]
pub trait Mapper {
    fn reference(&mut self, entity: Entity) -> ActorRef;
    fn entity(&mut self, reference: ActorRef) -> Option<Entity>;

    fn entity_or_placeholder(&mut self, reference: ActorRef) -> Entity {
        self.entity(reference).unwrap_or(Entity::PLACEHOLDER)
    }
}

/// On the authority an id is its entity's bits, so it needs no table, and can name an entity that is replicated later.
pub(crate) fn id_of(entity: Entity) -> ActorId {
    ActorId((u64::from(entity.generation().to_bits()) << 32 | u64::from(entity.index_u32())) + 1)
}

pub(crate) fn entity_of(id: ActorId) -> Option<Entity> {
    let bits = id.0.checked_sub(1)?;
    let generation = EntityGeneration::from_bits((bits >> 32) as u32);
    Some(Entity::from_index_and_generation(EntityIndex::from_raw_u32(bits as u32)?, generation))
}

/// Maps the world's own entities, whether or not they are replicated.
pub(crate) struct SameWorld;

impl Mapper for SameWorld {
    fn reference(&mut self, entity: Entity) -> ActorRef {
        Some(entity).filter(|&entity| entity != Entity::PLACEHOLDER).map(id_of).into()
    }

    fn entity(&mut self, reference: ActorRef) -> Option<Entity> {
        entity_of(reference.id()?)
    }
}

/// Maps what a client sent, which may name only entities that are replicated.
pub(crate) struct Untrusted<'a>(pub(crate) &'a repgraph::Server);

impl Mapper for Untrusted<'_> {
    fn reference(&mut self, entity: Entity) -> ActorRef {
        SameWorld.reference(entity)
    }

    fn entity(&mut self, reference: ActorRef) -> Option<Entity> {
        self.0.resolve(reference).and(SameWorld.entity(reference))
    }
}
