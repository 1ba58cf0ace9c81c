use repgraph::{Call, Replicate, Schema, Vec3};

#[derive(Replicate)]
#[net(cull_distance = 10)]
pub struct Walker {
    #[net(position, precision = 0.01)]
    pub position: Vec3,
    #[net(max_len = 16)]
    pub name: String,
}

#[derive(Call)]
#[net(server)]
pub enum Step {
    North,
    South,
    East,
    West,
}

pub fn schema() -> repgraph::Result<Schema> {
    Schema::builder().class::<Walker>().call::<Step>().build()
}
