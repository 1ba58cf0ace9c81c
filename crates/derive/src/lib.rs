//! Derive macros for repgraph's classes, values and calls. Use them through `repgraph`, which re-exports them.

mod attributes;
mod call;
mod class;
mod encoding;
mod replicate;
#[cfg(test)]
mod tests;
mod tokens;
mod types;
mod value;

use proc_macro::TokenStream;
use syn::DeriveInput;

/// Makes a struct a class of actors, or a component of one.
///
/// The struct has named fields or none, and no generics. Each field is a property, whose type is a `Value`, or a
/// component. A class has at most 64 properties, counting those of its components and one for each optional component.
///
/// ```
/// # use repgraph::{Replicate, Vec3};
/// #[derive(Replicate)]
/// struct Shield {
///     charge: u8,
/// }
///
/// #[derive(Replicate)]
/// #[net(cull_distance = 200, priority = 2, routing = moving)]
/// struct Soldier {
///     #[net(position, precision = 0.01)]
///     position: Vec3,
///     health: u8,
///     #[net(condition = owner_only, range = 0..=300)]
///     ammo: u16,
///     #[net(component)]
///     shield: Option<Shield>,
/// }
/// ```
///
/// Each property gets a constant that names it, and is as visible as its field: `Soldier::HEALTH` is a
/// `Property<Soldier, u8>`.
///
/// # On the struct
///
/// These tune the class, and are ignored where the struct is a component. A number is any integer or float expression.
/// A mistake that the derive cannot see, such as a negative constant, is an error when the schema is built.
///
/// | Key | Meaning | Default |
/// |---|---|---|
/// | `cull_distance = 200` | It is relevant to a viewer up to this far away | 150 |
/// | `priority = 2` | Its share of a tight budget | 1 |
/// | `frequency = 10` | The most updates a second | every tick |
/// | `linger = 0.5` | Seconds that it stays after it goes out of range; `never` means that it never leaves | 0.25 |
/// | `grace = 0.5` | Seconds that it stays after a filter refuses it, or it is concealed | 0 |
/// | `hold = 2` | Seconds that a dormant actor keeps its channel after a flush | 1 |
/// | `routing = moving` | How the grid files it: `static`, `moving` or `dormancy_driven` | `dormancy_driven` |
/// | `dormancy = all` | The mode that it starts in: `never`, `awake`, `all`, `partial` or `initial` | `awake` |
/// | `always_relevant` | It is relevant to everyone, at any distance | off |
/// | `owner_only` | It is relevant only to the connection that owns it | off |
/// | `use_owner_relevancy` | It is relevant wherever its owner is | off |
/// | `ignore_ownership` | Owning it does not make it relevant | off |
/// | `manual_flush` | Writes to it while it is dormant wait for a flush | off |
/// | `keep` | A client keeps it while it is dormant and out of range | off |
/// | `final_state` | Its last state is delivered with its destroy | off |
/// | `transient` | Its actors are left out of saves | off |
/// | `was = "Old"`, or a list | Its earlier names, for old clients and saves. A field, a variant and a call take it too | |
///
/// # On a field
///
/// | Key | Meaning |
/// |---|---|
/// | `position` | This is where the actor is: two or three floats, such as a `Vec3`. A class has at most one |
/// | `condition = owner_only` | Which connections see it (below) |
/// | `notify_always` | A client is told each time that it arrives, even with the value that the client has |
/// | `component` | The type derives `Replicate`, and its properties join the class. Written `Option<T>`, it can come and go. It takes no other key |
/// | `skip` | It is not replicated, may be of any type, and reads back as its `Default`. It takes no other key |
/// | `precision`, `range`, `angle`, `bits`, `max_len` | How it is encoded: see [`Value`](derive@Value) |
///
/// | Condition | Who sees the property |
/// |---|---|
/// | `always` | Everyone. This is the default |
/// | `initial_only` | Everyone, but only its value when the actor reaches them |
/// | `owner_only` | The owner |
/// | `skip_owner` | All but the owner |
/// | `simulated_only` | All but the connection that possesses the actor |
/// | `autonomous_only` | The connection that possesses the actor |
/// | `initial_or_owner` | The owner sees every value, and the others the initial one |
/// | `switch` | Everyone, while it is switched on, which it is at first |
/// | `group` | Subscribers of the actor's property group |
#[proc_macro_derive(Replicate, attributes(net))]
pub fn derive_replicate(input: TokenStream) -> TokenStream {
    run(replicate::expand, input)
}

/// Lets a struct or an enum be a property, or a field of a call or of another value.
///
/// Each field's type must be a `Value`, and so must each type parameter. An enum needs at least one variant. Variants
/// travel by their position, so their discriminants do not matter and their order does.
///
/// ```
/// # use repgraph::{Value, Vec3};
/// #[derive(Value)]
/// enum Order {
///     Hold,
///     Face(#[net(angle, bits = 10)] f32),
///     Patrol {
///         #[net(precision = 0.1, max_len = 8)]
///         route: Vec<Vec3>,
///     },
/// }
/// ```
///
/// # On a field
///
/// | Key | Applies to | Meaning |
/// |---|---|---|
/// | `precision = 0.01` | floats and their vectors | It is rounded to a multiple of this. Without it, a float is sent whole |
/// | `range = 0..=100` | integers, and floats that have a `precision` | It takes only the bits that the range needs. A value outside is an error |
/// | `angle` | floats | It is in radians, and wraps around |
/// | `bits = 10` | an `angle`, or a `Quat` | The bits of an angle (1 to 24; 16 by default), or of each of a rotation's three parts (4 to 24; 12 by default) |
/// | `max_len = 32` | strings, lists and maps | The most bytes of a `String` (4,096 by default) or a `Vec<u8>` (1 MiB), or elements of another `Vec` or a map (65,535) |
///
/// `precision` and the ends of a `range` are any integer or float expressions; `bits` is a `u32`, and `max_len` a
/// `usize`. Keys on an `Option`, an array, a list or a map apply to the values that it holds, except that a list or a
/// map keeps `max_len` for itself. A field whose type is a tuple, a struct or an enum takes none.
#[proc_macro_derive(Value, attributes(net))]
pub fn derive_value(input: TokenStream) -> TokenStream {
    run(value::expand, input)
}

/// Makes a struct or an enum a call on an actor, or a message.
///
/// It derives [`Value`](derive@Value) too, and the fields take the same keys.
///
/// ```
/// # use repgraph::Call;
/// #[derive(Call)]
/// #[net(server, unreliable)]
/// struct Aim {
///     #[net(angle)]
///     yaw: f32,
/// }
///
/// #[derive(Call)]
/// #[net(message, stream = "chat")]
/// struct Chat(#[net(max_len = 200)] String);
/// ```
///
/// # On the type
///
/// It needs exactly one of the first four.
///
/// | Key | Meaning |
/// |---|---|
/// | `server` | From the client that owns the actor to the server |
/// | `client` | From the server to the client that owns the actor |
/// | `multicast` | From the server to each client to which the actor is relevant, or where it lingers |
/// | `message` | Either way, with no actor |
/// | `reliable` | It arrives once, and in order. This is the default |
/// | `unreliable` | It may be lost |
/// | `after_state` | It waits for the actor's state as of the call. Only for `client` and `multicast` |
/// | `allow_infinite` | A client may put an infinity in a float that has no `precision`. Only for `server` and `message` |
/// | `stream = "chat"` | It is ordered only with messages that name the same stream. Only for a reliable `message` |
#[proc_macro_derive(Call, attributes(net))]
pub fn derive_call(input: TokenStream) -> TokenStream {
    run(call::expand, input)
}

type Expand = fn(&DeriveInput) -> syn::Result<proc_macro2::TokenStream>;

fn run(expand: Expand, input: TokenStream) -> TokenStream {
    syn::parse(input).and_then(|input| expand(&input)).unwrap_or_else(syn::Error::into_compile_error).into()
}
