//! All that the server keeps of an actor besides its values.

use serde::{Deserialize, Serialize};

use crate::schema::descriptor::Dormancy;

/// Actors are named by id, and players by their connections' indices. What is `None` is as the class or the map has it,
/// so a later build's tuning applies to it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) owner: Option<u64>,
    /// At the top of its chain of owners.
    pub(crate) player: Option<u32>,
    pub(crate) is_possessed: bool,
    pub(crate) parent: Option<u64>,
    pub(crate) is_attached: bool,
    /// In a save, the position and the space of what it is attached to, in case that is not restored.
    pub(crate) carrier: Option<([f32; 3], u32)>,
    pub(crate) base: Option<u64>,
    pub(crate) instigator: Option<u64>,
    pub(crate) groups: Vec<u64>,
    pub(crate) basics: Basics,
    /// These are masks and indices of its class's fields.
    pub(crate) switched_off: u64,
    pub(crate) own_groups: Vec<(u8, u64)>,
    pub(crate) property_group: Option<u64>,
}

/// The part that is quick to gather and to compare, and all that most actors have.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Basics {
    pub(crate) space_and_level: Option<(u32, Option<u32>)>,
    pub(crate) cull_distance: Option<f32>,
    pub(crate) priority: Option<f32>,
    pub(crate) frequency: Option<Option<f32>>,
    pub(crate) dormancy: Option<Dormancy>,
    pub(crate) is_always_relevant: Option<bool>,
    pub(crate) is_hidden: bool,
    pub(crate) has_left_map: bool,
    pub(crate) teleports: u8,
    pub(crate) user_data: u64,
    /// A mask of its class's fields.
    pub(crate) absent: Option<u64>,
}
