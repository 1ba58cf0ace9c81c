//! Follows the run's journal through its bytes. After each tick, a mirror and a restored save must equal the source,
//! and a connection that watches as a player must be served what that player was.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use repgraph::internals::{convert_map, replicated};
use repgraph::journal::{Decoder, Encoder, Entry, Mirror, Sink};
use repgraph::{
    Actor, ActorId, Client, ClientConfig, ClientState, ConnectionId, Dormancy, DynActor, Owner, Presence, Schema,
    Server, ServerConfig, ServerEvent, Time, Viewer, Wait, World,
};

use super::classes::Guarded;
use super::report::{Broken, Checked, Path, ensure};
use super::{Context, earlier};
use crate::{Link, LinkConfig};

const KEYFRAME_TICKS: u64 = 200;
const MAX_MEMORY: usize = 1 << 28;
const ROUGH_LINK: LinkConfig = LinkConfig::lossy(0.2).with_delay(Duration::from_millis(60));

#[derive(Clone)]
struct Inbox {
    entries: Arc<Mutex<Vec<Arc<Entry>>>>,
    tick: u64,
    is_exact: bool,
}

impl Sink for Inbox {
    fn take(&mut self, entry: &Arc<Entry>) {
        self.tick = entry.tick().0;
        self.entries.lock().unwrap_or_else(PoisonError::into_inner).push(entry.clone());
    }

    fn wants_keyframe(&self, _: Time) -> bool {
        self.tick.is_multiple_of(KEYFRAME_TICKS)
    }

    fn is_closed(&self) -> bool {
        false
    }

    fn needs_exact_sight(&self) -> bool {
        self.is_exact
    }
}

struct Guest {
    connection: ConnectionId,
    client: Client,
    down: Link,
}

pub(super) struct Follower {
    inbox: Inbox,
    schema: Schema,
    encoder: Encoder,
    decoder: Decoder,
    /// Made from the first keyframe, with a watcher and then a client of the earlier build.
    mirror: Option<(Mirror, [Guest; 2])>,
    watched: Option<ConnectionId>,
}

impl Follower {
    pub fn new(server: &mut Server, is_exact: bool) -> Checked<Self> {
        let inbox = Inbox { entries: Arc::default(), tick: 0, is_exact };
        server.add_sink(inbox.clone());
        let recorded = Schema::from_manifest(&server.world().schema().manifest())?;
        let (schema, decoder) = (server.world().schema().clone(), Decoder::new(recorded, MAX_MEMORY));
        Ok(Self { inbox, schema, encoder: Encoder::default(), decoder, mirror: None, watched: None })
    }

    /// The source has just ticked.
    pub fn check(&mut self, cx: &mut Context, source: &Server, is_healing: bool) -> Checked {
        let entries = std::mem::take(&mut *self.inbox.entries.lock().unwrap_or_else(PoisonError::into_inner));
        for entry in entries {
            let mut bytes = Vec::new();
            self.encoder.encode(&entry, &mut bytes);
            let entry = self.decoder.decode(&mut bytes.as_slice())?;
            let (mirror, [watcher, _]) = match &mut self.mirror {
                Some(mirror) => mirror,
                None => self.mirror.insert(open_mirror(cx, &self.schema, &entry)?),
            };
            // Every third keyframe is loaded, and the others are passed over.
            if entry.is_keyframe() && entry.tick().0.is_multiple_of(3 * KEYFRAME_TICKS) && !is_healing {
                self.watched = source.connections().last();
                mirror.watch(watcher.connection, self.watched)?;
            }
            mirror.apply(&entry)?;
        }
        let Some((mirror, guests)) = &mut self.mirror else { return Ok(()) };
        serve(cx, mirror.server_mut(), guests, is_healing)?;
        let stand_in = |player| mirror.players().find(|it| it.0 == player).map(|it| it.1);
        compare("mirror", source, mirror.server().world(), Some(&stand_in))?;
        cx.paths.count(Path::Mirrored);
        if let Some(player) = self.watched.filter(|&player| source.viewers(player).is_ok()) {
            let (seen, shown) = (relevant(source, player)?, relevant(mirror.server(), guests[0].connection)?);
            let leaked: Vec<_> = shown.difference(&seen).collect();
            ensure!(!self.inbox.is_exact || leaked.is_empty(), "secrecy", "a watcher is served {leaked:?}");
            cx.paths.count_if(!seen.is_empty() && seen == shown, Path::Watched);
        }
        self.check_save(source)
    }

    fn check_save(&self, source: &Server) -> Checked {
        let (mut bytes, mut config) = (Vec::new(), ServerConfig::default());
        Encoder::default().encode(&source.snapshot(), &mut bytes);
        config.map = source.config().map.clone();
        let mut restored = Server::new(self.schema.clone(), config)?;
        let left_out =
            restored.restore(&Decoder::new(self.schema.clone(), MAX_MEMORY).decode(&mut bytes.as_slice())?)?;
        ensure!(left_out.is_empty(), "save", "a restore left out {left_out:?}");
        compare("save", source, restored.world(), None)
    }

    /// The links have healed, and the world has stood still but for the actors that were `written`. No player sees
    /// those, but this client may, so one of them can still await its turn.
    pub fn check_earlier_client(&self, cx: &mut Context, written: &[ActorId]) -> Checked {
        let Some((mirror, [_, Guest { connection, client, .. }])) = &self.mirror else { return Ok(()) };
        let world = mirror.server().world();
        for id in relevant(mirror.server(), *connection)? {
            let (actor, replica) = (world.find(id), client.actor(id));
            let wait = actor.and_then(|it| mirror.server().explain(*connection, it).ok()?.wait);
            if wait == Some(Wait::Frequency) && written.contains(&id) {
                continue;
            }
            let fault =
                actor.zip(replica).map_or(Some("it lacks it".into()), |(it, own)| earlier::fault(world, it, &own));
            ensure!(fault.is_none(), "earlier schema", "actor {id}: {}", fault.unwrap_or_default());
            cx.paths.count(Path::EarlierExact);
        }
        Ok(())
    }
}

fn open_mirror(cx: &Context, schema: &Schema, keyframe: &Entry) -> Checked<(Mirror, [Guest; 2])> {
    let (mut config, earlier) = (ServerConfig::default(), earlier::schema()?);
    config.max_connections = 2;
    config.budget = None;
    config.earlier.push(earlier.clone().into());
    let mut mirror = Mirror::new(schema.clone(), config, keyframe)?;
    let mut join = |schema: Schema, link| -> Checked<Guest> {
        let mut config = ClientConfig::default();
        config.nonce = Some(keyframe.tick().0);
        let (connection, down) = (mirror.server_mut().connect(cx.now.into())?, Link::new(link, keyframe.tick().0));
        let mut guest = Guest { connection, client: Client::new(schema, config)?, down: down.expect("a valid link") };
        // The handshake is over before the first map comes.
        while guest.client.server_tick().0 == 0 || mirror.server().connections().all(|joined| joined != connection) {
            mirror.server_mut().tick(cx.now.into());
            let greeting: Vec<_> =
                std::iter::from_fn(|| mirror.server_mut().poll_datagram().map(|it| (it.connection, it.bytes.to_vec())))
                    .collect();
            for (_, bytes) in greeting.iter().filter(|(to, _)| *to == connection) {
                guest.client.handle_datagram(bytes, cx.now.into())?;
            }
            answer(mirror.server_mut(), &mut guest, cx.now)?;
        }
        Ok(guest)
    };
    let guests = [join(schema.clone(), LinkConfig::perfect())?, join(earlier, ROUGH_LINK)?];
    Ok((mirror, guests))
}

fn serve(cx: &Context, server: &mut Server, guests: &mut [Guest; 2], is_healing: bool) -> Checked {
    guests[1].down.set_config(if is_healing { LinkConfig::perfect() } else { ROUGH_LINK }).expect("a valid link");
    server.set_viewers(guests[1].connection, &[Viewer::at([0.0; 3])])?;
    server.tick(cx.now.into());
    while let Some(datagram) = server.poll_datagram() {
        guests[datagram.connection.index()].down.send(datagram.bytes, cx.now);
    }
    for guest in guests {
        while let Some(datagram) = guest.down.receive(cx.now) {
            guest.client.handle_datagram(&datagram, cx.now.into()).ok();
        }
        while let Some(event) = guest.client.poll_event() {
            if let (repgraph::ClientEvent::WorldReset { new_map: Some(_), .. }, Some(map)) =
                (event, &server.config().map)
            {
                // It is refused if another reset is on its way.
                guest.client.load_map(convert_map(map, server.world().schema(), guest.client.schema())?).ok();
            }
        }
        answer(server, guest, cx.now)?;
    }
    Ok(())
}

fn answer(server: &mut Server, Guest { connection, client, .. }: &mut Guest, now: Duration) -> Checked {
    ensure!(!matches!(client.state(), ClientState::Disconnected(_)), "mirror", "a client is {:?}", client.state());
    while let Some(datagram) = client.poll_datagram(now.into()) {
        server.handle_datagram(*connection, datagram, now.into()).ok();
    }
    while let Some(event) = server.poll_event() {
        if let ServerEvent::Login { connection, .. } = event {
            server.accept(connection)?;
        }
    }
    Ok(())
}

fn relevant(server: &Server, connection: ConnectionId) -> Checked<BTreeSet<ActorId>> {
    let held = server.holdings(connection)?.filter(|it| !matches!(it.presence, Presence::Kept | Presence::Leaving));
    Ok(held.map(|holding| server.id(holding.actor)).collect::<Result<_, _>>()?)
}

type StandIns<'a> = Option<&'a dyn Fn(ConnectionId) -> Option<ConnectionId>>;

/// A save has no players, and flushes the writes that await it.
fn compare(what: &str, source: &Server, copy: &World, stand_in: StandIns) -> Checked {
    let world = source.world();
    ensure!(world.len() == copy.len(), "journal", "the {what} has {} actors of {}", copy.len(), world.len());
    for actor in world.actors() {
        let id = world.id(actor)?;
        let twin = copy.find(id).ok_or_else(|| Broken::boxed("journal", format!("the {what} lacks actor {id}")))?;
        let values = if stand_in.is_some() { replicated(world, actor) } else { world.read::<DynActor>(actor)? };
        let is_flushed = values != replicated(world, actor);
        let copied = copy.read::<DynActor>(twin)?;
        ensure!(values == copied, "journal", "the {what} has {copied:?} for {values:?}");
        let (own, theirs) = (
            (links(world, actor), settings(world, actor, is_flushed)),
            (links(copy, twin), settings(copy, twin, false)),
        );
        ensure!(own == theirs, "journal", "the {what} has {theirs:?} for actor {id}, and not {own:?}");
        let player = (world.owning_connection(actor).zip(stand_in)).and_then(|(player, stand_in)| stand_in(player));
        let (own, theirs) = (
            (player, player.is_some() && world.is_possessed(actor)),
            (copy.owning_connection(twin), copy.is_possessed(twin)),
        );
        // A connection that the tick itself ended is in the next entry.
        let is_ended = |player| !source.connections().any(|open| stand_in.is_some_and(|it| it(open) == Some(player)));
        ensure!(
            own == theirs || own.0.is_none() && theirs.0.is_some_and(is_ended),
            "journal",
            "the {what} has {theirs:?} for actor {id}'s player, and not {own:?}"
        );
    }
    Ok(())
}

fn links(world: &World, actor: Actor) -> impl PartialEq + std::fmt::Debug + use<> {
    let owner = world.owner(actor).and_then(|owner| if let Owner::Actor(owner) = owner { Some(owner) } else { None });
    let linked = [owner, world.parent(actor), world.base(actor), world.instigator(actor)];
    let groups: BTreeSet<_> = world.groups(actor).iter().copied().collect();
    (
        linked.map(|other| world.id(other?).ok()),
        world.is_attached(actor),
        groups,
        world.space(actor),
        world.level(actor),
    )
}

fn settings(world: &World, actor: Actor, is_flushed: bool) -> impl PartialEq + std::fmt::Debug + use<> {
    let mode =
        world.dormancy(actor).map(|mode| if is_flushed && mode == Dormancy::Initial { Dormancy::All } else { mode });
    let pacing = (world.cull_distance(actor), world.priority(actor), world.frequency(actor), mode);
    let flags =
        (world.is_hidden(actor), world.is_always_relevant(actor), world.is_switched_on(actor, Guarded::SWITCHED));
    let groups = [Guarded::TEAM, Guarded::SQUAD].map(|property| world.group_override(actor, property));
    let others = (world.teleports(actor), world.user_data(actor).ok());
    (pacing, flags, groups, world.property_group(actor), others)
}
