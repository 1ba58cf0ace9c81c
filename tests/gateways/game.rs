//! The classes and calls that the tests play with.

use repgraph::{Call, Replicate, Schema, SchemaBuilder, Vec3};

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
#[net(cull_distance = 100)]
pub struct Soldier {
    #[net(position, precision = 0.5)]
    pub position: Vec3,
    pub health: u16,
    #[net(condition = owner_only)]
    pub ammo: u16,
}

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
#[net(always_relevant)]
pub struct Scroll {
    #[net(max_len = 500_000)]
    pub bytes: Vec<u8>,
}

/// Seen by distance only while nobody owns it.
#[derive(Replicate)]
#[net(use_owner_relevancy)]
pub struct Purse;

#[derive(Call, Debug, PartialEq)]
#[net(server)]
pub struct Fire(pub u32);

#[derive(Call, Debug, PartialEq)]
#[net(client)]
pub struct Hint(pub u32);

#[derive(Call, Debug, PartialEq)]
#[net(multicast)]
pub struct Shout(pub u32);

#[derive(Call, Debug, PartialEq)]
#[net(message)]
pub struct Chat(pub u32);

#[derive(Call)]
#[net(message, stream = "files")]
pub struct File(#[net(max_len = 100_000)] pub Vec<u8>);

#[derive(Call, Clone, Copy, Debug, PartialEq)]
#[net(message, unreliable)]
pub struct Stick(pub u32);

pub fn calls(builder: SchemaBuilder) -> SchemaBuilder {
    builder.call::<Fire>().call::<Hint>().call::<Shout>().call::<Chat>().call::<File>().input::<Stick>()
}

pub fn schema() -> Schema {
    calls(Schema::builder().class::<Soldier>().class::<Scroll>().class::<Purse>()).build().unwrap()
}

pub fn soldier(x: f32) -> Soldier {
    Soldier { position: Vec3::X * x, health: 100, ammo: 30 }
}
