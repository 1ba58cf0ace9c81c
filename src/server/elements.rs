//! The server's API for one element of a list or a map.

use super::Server;
use crate::error::Result;
use crate::ids::Actor;
use crate::schema::descriptor::{Property, Replicate};
use crate::schema::elements::Elements;
use crate::schema::value::Value;

/// # Elements of lists and maps
///
/// Each takes time for one element, where [`set`](Self::set) and [`update`](Self::update) take time for them all. A
/// write that fails changes nothing. A `Vec<u8>` is a byte string, which has no elements.
///
/// ```
/// use std::collections::BTreeMap;
///
/// use repgraph::{Replicate, Schema, Server, ServerConfig};
///
/// #[derive(Replicate, Default)]
/// struct Market {
///     orders: Vec<u32>,
///     prices: BTreeMap<String, u16>,
/// }
///
/// let mut server = Server::new(Schema::builder().class::<Market>().build()?, ServerConfig::default())?;
/// let market = server.spawn(Market { orders: vec![10, 20], ..Market::default() })?;
///
/// let last = server.push_element(market, Market::ORDERS, 30)?;
/// server.set_element(market, Market::ORDERS, last, 35)?;
/// assert_eq!(server.remove_element(market, Market::ORDERS, 0)?, 10);
/// assert_eq!(server.get(market, Market::ORDERS)?, [20, 35]);
///
/// server.set_element(market, Market::PRICES, "salt".into(), 4)?;
/// assert_eq!(server.remove_element(market, Market::PRICES, "salt".into())?, 4);
/// # Ok::<(), repgraph::Error>(())
/// ```
impl Server {
    /// Adds an element to the end of a list, and returns its index. Fails if the list is at its `max_len`.
    pub fn push_element<C: Replicate, T: Value>(
        &mut self,
        actor: Actor,
        list: Property<C, Vec<T>>,
        value: T,
    ) -> Result<usize> {
        self.world.edit(actor)?.push_element(list, &value)
    }

    /// Replaces a list's element at an index, or inserts or replaces a map's at a key. A value that quantizes to what
    /// it was sends nothing.
    ///
    /// Fails if a list has no such index, or if a map would pass its `max_len`.
    pub fn set_element<C: Replicate, T: Elements>(
        &mut self,
        actor: Actor,
        property: Property<C, T>,
        key: T::Key,
        value: T::Item,
    ) -> Result<()> {
        self.world.edit(actor)?.set_element(property, &key, &value)
    }

    /// Removes a list's element at an index, or a map's at a key, and returns it. A list's later elements move down.
    ///
    /// Fails if there is no such element.
    pub fn remove_element<C: Replicate, T: Elements>(
        &mut self,
        actor: Actor,
        property: Property<C, T>,
        key: T::Key,
    ) -> Result<T::Item> {
        self.world.edit(actor)?.remove_element(property, &key)
    }
}
