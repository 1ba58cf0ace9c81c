//! Who came into and went out of each connection's range, worked out from the world alone.

use super::{RADIUS, World};

/// What each connection should hold, and so how many updates a server owes.
#[derive(Debug)]
pub struct Interest {
    /// For each connection, the relevant actors in rising order.
    pub relevant: Vec<Vec<u32>>,
    /// The pairs of connection and actor that came into range in the last update.
    pub entered: Vec<(u32, u32)>,
    /// The pairs that went out of range in the last update.
    pub left: Vec<(u32, u32)>,
}

impl Interest {
    /// Starts with nothing in range, so that everything enters in the first update.
    pub fn new(world: &World) -> Self {
        let relevant = vec![Vec::new(); world.scene.connections];
        Self { relevant, entered: Vec::new(), left: Vec::new() }
    }

    /// Catches up with the world. Call it after each step.
    pub fn update(&mut self, world: &World) {
        let width = (world.scene.side / RADIUS) as usize + 3;
        let cell_of = |[x, y, _]: [f32; 3]| ((y / RADIUS) as usize + 1) * width + (x / RADIUS) as usize + 1;
        let mut cells = vec![Vec::new(); width * width];
        for (index, actor) in world.actors.iter().enumerate() {
            cells[cell_of(actor.position)].push(index as u32);
        }
        self.entered.clear();
        self.left.clear();
        for (connection, before) in self.relevant.iter_mut().enumerate() {
            let home = cell_of(world.actors[connection].position);
            let mut now: Vec<u32> = [home - width, home, home + width]
                .into_iter()
                .flat_map(|row| cells[row - 1..=row + 1].iter().flatten().copied())
                .filter(|&actor| world.is_relevant(connection, actor as usize))
                .collect();
            now.sort_unstable();
            if now != *before {
                self.entered.extend(missing_from(before, &now).map(|actor| (connection as u32, actor)));
                self.left.extend(missing_from(&now, before).map(|actor| (connection as u32, actor)));
                *before = now;
            }
        }
    }

    /// Counts the pairs of a connection and a relevant actor that changed or came into range in the last step.
    pub fn count_updates(&self, world: &World) -> usize {
        let mut changed = vec![false; world.scene.actors];
        changed[..world.scene.movers].fill(true);
        for &actor in &world.hurt {
            changed[actor as usize] = true;
        }
        let in_range = self.relevant.iter().flatten().filter(|&&actor| changed[actor as usize]).count();
        in_range + self.entered.iter().filter(|(_, actor)| !changed[*actor as usize]).count()
    }
}

fn missing_from(sorted: &[u32], actors: &[u32]) -> impl Iterator<Item = u32> {
    actors.iter().copied().filter(|actor| sorted.binary_search(actor).is_err())
}

#[cfg(test)]
mod tests {
    use super::{Interest, World};
    use crate::scenes::drift::Scene;

    #[test]
    fn interest_agrees_with_testing_every_pair() {
        let mut world = World::new(Scene { connections: 10, actors: 2_000, movers: 300, side: 700.0 }, 1);
        let mut interest = Interest::new(&world);
        let mut held = vec![Vec::new(); 10];
        for _ in 0..30 {
            let before = world.actors.clone();
            world.step();
            interest.update(&world);
            let mut updates = 0;
            for (connection, held) in held.iter_mut().enumerate() {
                let now: Vec<u32> = (0..2_000).filter(|&actor| world.is_relevant(connection, actor as usize)).collect();
                let changed = |actor: u32| before[actor as usize] != world.actors[actor as usize];
                updates += now.iter().filter(|&actor| changed(*actor) || !held.contains(actor)).count();
                *held = now;
            }
            assert_eq!(interest.relevant, held);
            assert_eq!(interest.count_updates(&world), updates);
        }
    }
}
