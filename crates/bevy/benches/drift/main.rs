//! What the plugin and Bevy's world add to the library's tick: `cargo bench --bench drift -- [SCENE]...`

mod hosts;

use std::hint::black_box;
use std::time::Instant;

use repgraph_sim::scenes::drift;

use crate::hosts::{Host, Library, Plugin, Stage};

const WARM_UP: usize = 30;
const TICKS: usize = 100;

fn main() {
    let named = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    // A game runs between two ticks, so each starts with cold caches.
    let mut sweep = vec![0_u8; 64 << 20];
    for name in if named.is_empty() { vec!["medium".into(), "crowd".into()] } else { named } {
        let mut world = drift::World::new(drift::Scene::named(&name).expect("a scene of `repgraph bench`"), 1);
        let hosts: [Box<dyn Host>; 3] =
            [Box::new(Library::new(&world)), Box::new(Plugin::new(&world, false)), Box::new(Plugin::new(&world, true))];
        let mut stages = hosts.map(|host| (Stage::new(host, &world), Vec::new(), 0));
        for _ in 0..WARM_UP + TICKS {
            world.step();
            for (stage, times, bytes) in &mut stages {
                black_box(&mut sweep).iter_mut().step_by(64).for_each(|byte| *byte = byte.wrapping_add(1));
                let start = Instant::now();
                stage.tick(&world, true);
                times.push(start.elapsed().as_secs_f64() * 1e3);
                *bytes = stage.deliver();
            }
        }
        let held =
            stages.each_ref().map(|(stage, ..)| stage.clients.iter().map(|(_, client)| client.len()).sum::<usize>());
        assert_eq!(held, [held[0]; 3], "the clients must hold the same");
        let medians = stages.map(|(_, mut times, bytes)| {
            (*times[WARM_UP..].select_nth_unstable_by(TICKS / 2, f64::total_cmp).1, bytes)
        });
        for (label, (median, bytes)) in
            ["the library", "Bevy, with a yaw of 8 bits", "Bevy, with a rotation"].iter().zip(medians)
        {
            println!("{name:8} {label:28} {median:7.2} ms {:5.2} times {bytes:9} bytes a tick", median / medians[0].0);
        }
    }
}
