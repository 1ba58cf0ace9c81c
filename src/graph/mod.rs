//! The replication graph: who should see what.
//!
//! A [`Driver`] tells the server which actors each connection should hold. The default one, [`Graph`], gives every
//! rule of relevancy with no set-up, and takes more [`Node`]s: the ones here, or your own.
//!
//! Whatever a driver offers, the server then applies levels and filters, brings each actor's parents and followers
//! along, lets actors linger, and handles dormancy and tear-off. So those work under any driver.

mod default;
pub(crate) mod interest;
mod naive;
mod nearby_movers;
mod nearby_statics;
pub(crate) mod node;
mod nodes;
pub(crate) mod offers;
mod seen;
pub(crate) mod timer;
pub(crate) mod view;

pub use self::default::Graph;
pub use self::naive::NaiveDriver;
pub use self::node::{Driver, Node, NodeId, NodeInfo, Region};
pub use self::nodes::children::{Children, ChildrenState};
pub use self::nodes::dormancy::DormancyNode;
pub use self::nodes::for_connection::ForConnection;
pub use self::nodes::frequency::{FrequencyBuckets, RateLimiter};
pub use self::nodes::grid::Grid;
pub use self::nodes::groups::Groups;
pub use self::nodes::list::ListNode;
pub use self::nodes::predicate::Predicate;
pub use self::nodes::spatial_frequency::{SpatialFrequency, ZonePeriods};
pub use self::offers::Offers;
pub use self::view::{Rule, View};
pub use crate::world::list::ActorList;
