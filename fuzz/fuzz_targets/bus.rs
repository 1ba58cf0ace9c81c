//! An authority, a gateway and a client, with a bus that changes messages both ways. Both worlds must stay sound.
#![no_main]

use std::sync::{Arc, Mutex};
use std::time::Duration;

use repgraph::gateway::{Address, Bus, BusState, GatewayConfig, LocalBus};
use repgraph::internals::validate;
use repgraph::{Server, ServerConfig, ServerEvent, Time, Viewer};
use repgraph_fuzz::game::{play_client, play_server, populate};
use repgraph_fuzz::inputs::Maker;
use repgraph_fuzz::script::Script;
use repgraph_fuzz::session::new_client;
use repgraph_fuzz::types::{MAPS, SCHEMA};

const MAX_FRAMES: u32 = 60;
/// The version and the epoch, a change to which only ends the visit.
const HEADER_BYTES: usize = 9;

/// Changes the messages that come to it, for as long as it has a script for that.
struct Tampering(LocalBus, Arc<Mutex<Vec<u8>>>);

impl Bus for Tampering {
    fn claim(&mut self) -> repgraph::Result<u64> {
        self.0.claim()
    }

    fn epoch(&self) -> u64 {
        self.0.epoch()
    }

    fn listen(&mut self, address: Address) {
        self.0.listen(address);
    }

    fn send(&mut self, to: Address, message: &Arc<[u8]>) {
        self.0.send(to, message);
    }

    fn poll(&mut self) -> Option<Arc<[u8]>> {
        let (message, mut choices) = (self.0.poll()?, self.1.lock().unwrap());
        let script = &mut Script(&choices);
        let (header, body) = message.split_at(if script.byte() == 255 { 0 } else { HEADER_BYTES });
        let mut body = body.to_vec();
        while script.flag() {
            script.mutate(&mut body);
        }
        *choices = script.0.to_vec();
        Some([header, &body].concat().into())
    }

    fn max_message(&self) -> usize {
        self.0.max_message()
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (script, bus, [to_authority, to_gateway]) = (&mut Script(bytes), LocalBus::new(), Default::default());
    let mut config = ServerConfig::default();
    config.map = Some(MAPS[0].clone());
    let mut authority = Server::new(SCHEMA.clone(), config.clone()).unwrap();
    authority.open_to_gateways(Tampering(bus.clone(), Arc::clone(&to_authority))).unwrap();
    let mut gateway =
        Server::new_gateway(Tampering(bus, Arc::clone(&to_gateway)), GatewayConfig::new(""), config).unwrap();
    let (mut client, mut door, mut players) = (new_client(authority.config(), 1), None, Vec::new());
    let (mut inputs, honest_frames) = (Maker::default(), u32::from(script.byte() % 16));
    for frame in 0..MAX_FRAMES {
        let now = Time::from(Duration::from_millis(100) * frame);
        if frame >= honest_frames {
            if script.is_over() {
                break;
            }
            *script.pick(&[&to_gateway, &to_gateway, &to_authority]).lock().unwrap() = script.bytes(40).into();
            (0..script.byte() % 4)
                .filter(|_| !players.is_empty())
                .for_each(|_| play_server(&mut authority, &players, script));
            play_client(&mut client, script);
        }
        authority.tick(now);
        validate(&authority);
        let tick = gateway.world().tick();
        gateway.tick(now);
        if gateway.bus_state() == Some(&BusState::Live) && gateway.world().tick() != tick {
            validate(&gateway);
            door = door.or_else(|| gateway.connect(now).ok());
        }
        while let Some(datagram) = gateway.poll_datagram() {
            client.handle_datagram(datagram.bytes, now).ok();
        }
        while client.poll_event().is_some() {}
        client.advance_clock(now);
        inputs.frame(&mut client);
        while let Some((datagram, door)) = client.poll_datagram(now).zip(door) {
            gateway.handle_datagram(door, datagram, now).ok();
        }
        while gateway.poll_event().is_some() {}
        gateway.tick(now + Duration::from_millis(50));
        while let Some(event) = authority.poll_event() {
            if let ServerEvent::Login { connection, .. } = event {
                authority.accept(connection).unwrap();
                authority.set_viewers(connection, &[Viewer::at([0.0; 3])]).unwrap();
                players = vec![connection];
                populate(&mut authority, &players);
            }
        }
        while let Ok(Some(_)) = authority.poll_input::<repgraph::DynCall>() {}
    }
});
