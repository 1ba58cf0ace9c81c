//! A server's app and its clients' apps, joined in memory.

use std::time::Duration;

use bevy::prelude::*;
use bevy::time::{TimePlugin, TimeUpdateStrategy};
use repgraph::{ClientConfig, ServerConfig};
use repgraph_bevy::prelude::*;

pub const TICK: Duration = Duration::from_millis(20);

#[derive(Component, Replicate, Clone, Copy, Debug, PartialEq)]
pub struct Tag(pub u32);

#[derive(Component, Replicate, Clone, Copy, Debug, PartialEq)]
pub struct Health(#[net(range = 0..=100)] pub u8);

#[derive(Component, Replicate, Clone, Debug, PartialEq)]
pub enum Order {
    Wait,
    Go(#[net(precision = 0.5)] Vec3),
    Guard { ward: Entity, foe: Option<Entity>, posts: Vec<(Vec2, u8)> },
}

#[derive(Component, Replicate)]
#[net(cull_distance = 10)]
pub struct Mouse;

#[derive(Component, Replicate, Clone, Copy, Debug, PartialEq)]
pub struct Whiskers(pub u8);

#[derive(Event, Call, Clone, Debug, PartialEq)]
#[net(message)]
pub struct Chat(pub String);

#[derive(EntityEvent, Call, Clone, Debug, PartialEq)]
#[net(server)]
pub struct Use {
    pub entity: Entity,
    pub on: Option<Entity>,
}

#[derive(EntityEvent, Call, Clone, Debug, PartialEq)]
#[net(multicast)]
pub struct Bang(pub Entity);

#[derive(EntityEvent, Call, Clone, Debug, PartialEq)]
#[net(client)]
pub struct Hurt(pub Entity);

#[derive(Call, Clone, Default)]
#[net(message, unreliable)]
pub struct Stick(#[net(precision = 0.1)] pub f32);

/// Each event of the tests, as text.
#[derive(Resource, Default)]
pub struct Heard(pub Vec<String>);

pub fn walk(mut pawns: Query<(&Controls<Stick>, &mut Transform)>, time: Res<Time>) {
    // No multiple of the precision, so that rounding would show.
    pawns.iter_mut().for_each(|(controls, mut at)| at.translation.x += controls.value.0 * 5.2 * time.delta_secs());
}

pub fn app(frame: Duration) -> App {
    let mut app = App::new();
    app.add_plugins((TimePlugin, RepgraphPlugin::default())).init_resource::<Heard>();
    app.insert_resource(TimeUpdateStrategy::ManualDuration(frame)).insert_resource(Time::<Fixed>::from_duration(TICK));
    app.replicate::<Tag>().replicate::<Health>().replicate::<Order>().replicate_on::<Mouse, Whiskers>();
    app.replicate_event::<Chat>().replicate_entity_event::<Use>().replicate_entity_event::<Bang>();
    app.replicate_entity_event::<Hurt>().replicate_input::<Stick>().add_systems(Step, walk);
    let tag = |tags: &Query<&Tag>, entity| tags.get(entity).map_or(0, |tag| tag.0);
    app.add_observer(|chat: On<Chat>, mut heard: ResMut<Heard>| heard.0.push(format!("chat {}", chat.0)));
    app.add_observer(move |bang: On<Bang>, tags: Query<&Tag>, mut heard: ResMut<Heard>| {
        heard.0.push(format!("bang {}", tag(&tags, bang.0)))
    });
    app.add_observer(move |hurt: On<Hurt>, tags: Query<&Tag>, mut heard: ResMut<Heard>| {
        heard.0.push(format!("hurt {}", tag(&tags, hurt.0)))
    });
    app.add_observer(move |used: On<FromClient<Use>>, tags: Query<&Tag>, mut heard: ResMut<Heard>| {
        heard.0.push(format!("use {} on {:?}", tag(&tags, used.event.entity), used.event.on.map(|on| tag(&tags, on))));
    });
    app.add_observer(|chat: On<FromClient<Chat>>, mut commands: Commands| {
        commands.trigger(ToClients::only(chat.connection, Chat(format!("re: {}", chat.event.0))));
    });
    app.add_observer(|ended: On<Disconnected>, mut heard: ResMut<Heard>| heard.0.push(ended.reason.to_string()));
    app.add_observer(|failed: On<NetError>, mut heard: ResMut<Heard>| heard.0.push(failed.error.to_string()));
    app
}

pub fn take_heard(app: &mut App) -> Vec<String> {
    std::mem::take(&mut app.world_mut().resource_mut::<Heard>().0)
}

pub fn find(app: &mut App, tag: u32) -> Option<Entity> {
    app.world_mut().query::<(Entity, &Tag)>().iter(app.world()).find(|(_, own)| own.0 == tag).map(|(entity, _)| entity)
}

pub fn get<C: Component + Clone>(app: &mut App, tag: u32) -> Option<C> {
    find(app, tag).and_then(|entity| app.world().get(entity).cloned())
}

pub fn tags(app: &mut App) -> Vec<u32> {
    let mut tags = Vec::from_iter(app.world_mut().query::<&Tag>().iter(app.world()).map(|tag| tag.0));
    tags.sort_unstable();
    tags
}

pub fn at(x: f32) -> Transform {
    Transform::from_xyz(x, 0.0, 0.0)
}

pub struct Rig {
    pub server: App,
    pub clients: Vec<App>,
    /// Their entities on the server.
    pub players: Vec<Entity>,
    frame: Duration,
}

impl Rig {
    pub fn new(clients: usize) -> Self {
        Self::with_frames_of(TICK, clients)
    }

    /// Each client's viewer stands at the origin.
    pub fn with_frames_of(frame: Duration, clients: usize) -> Self {
        let mut server = app(frame);
        server.insert_resource(NetServer::new(server.world().resource(), ServerConfig::default()).unwrap());
        let mut rig = Self { server, clients: Vec::new(), players: Vec::new(), frame };
        for _ in 0..clients {
            rig.knock("");
            let mut newcomers = rig.world().query_filtered::<Entity, (With<Connection>, Without<Transform>)>();
            let player = newcomers.single(rig.world()).unwrap();
            rig.world().entity_mut(player).insert(at(0.0));
            rig.players.push(player);
        }
        rig
    }

    pub fn knock(&mut self, login: &str) {
        let (mut client, mut config) = (app(self.frame), ClientConfig::default());
        (config.login, config.nonce) = (login.into(), Some(1));
        let joined = NetClient::in_memory(client.world().resource(), config, &mut self.world().resource_mut());
        client.insert_resource(joined.unwrap());
        self.clients.push(client);
        self.settle();
    }

    pub fn world(&mut self) -> &mut World {
        self.server.world_mut()
    }

    pub fn spawn(&mut self, tag: u32, more: impl Bundle) -> Entity {
        self.world().spawn((Replicated, Tag(tag), more)).id()
    }

    pub fn frame(&mut self) {
        self.server.update();
        self.clients.iter_mut().for_each(App::update);
    }

    /// Runs two seconds.
    pub fn settle(&mut self) {
        (0..2000 / self.frame.as_millis()).for_each(|_| self.frame());
    }

    /// What each client has, once all has settled.
    pub fn seen(&mut self) -> Vec<Vec<u32>> {
        self.settle();
        self.clients.iter_mut().map(tags).collect()
    }
}
