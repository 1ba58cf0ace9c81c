//! Two builds of one game, a patch apart.

pub mod old {
    use std::collections::BTreeMap;

    use repgraph::{Call, Quat, Replicate, Schema, Value, Vec3};

    #[derive(Value, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
    pub enum Weapon {
        #[default]
        Knife,
        Rifle,
        Crossbow,
        Pistol,
    }

    #[derive(Replicate, Clone, Debug, Default, PartialEq)]
    pub struct Shield {
        pub charge: u8,
    }

    #[derive(Replicate, Clone, Debug, Default, PartialEq)]
    pub struct Soldier {
        pub hp: u8,
        #[net(position, precision = 0.5)]
        pub position: Vec3,
        pub stamina: u8,
        #[net(bits = 8)]
        pub aim: Quat,
        pub weapon: Weapon,
        pub spare: Option<Weapon>,
        pub bag: Vec<Weapon>,
        pub ammo: BTreeMap<Weapon, u8>,
        #[net(max_len = 4)]
        pub name: String,
        pub code: u16,
        pub log: Vec<u32>,
        #[net(component)]
        pub shield: Option<Shield>,
    }

    #[derive(Replicate, Default)]
    #[net(dormancy = initial)]
    pub struct Crate {
        #[net(position, precision = 0.5)]
        pub position: Vec3,
        pub coins: u16,
    }

    #[derive(Replicate)]
    pub struct Dog;

    #[derive(Call, Debug, PartialEq)]
    #[net(server)]
    pub struct Equip {
        pub weapon: Weapon,
        pub slot: u8,
    }

    #[derive(Call, Debug, PartialEq)]
    #[net(multicast)]
    pub struct Bang(pub Weapon);

    #[derive(Call, Debug, PartialEq)]
    #[net(message, stream = "chat")]
    pub struct Chat(pub String);

    #[derive(Call)]
    #[net(message)]
    pub struct Whistle;

    #[derive(Call, Clone)]
    #[net(message, unreliable)]
    pub struct Steer {
        #[net(precision = 0.5, range = -1..=1)]
        pub turn: f32,
    }

    pub fn schema() -> Schema {
        let classes = Schema::builder().version("1.0").class::<Soldier>().class::<Dog>().class::<Crate>();
        classes.call::<Equip>().call::<Bang>().call::<Chat>().call::<Whistle>().input::<Steer>().build().unwrap()
    }
}

pub mod new {
    use std::collections::BTreeMap;

    use repgraph::{Call, Quat, Replicate, Schema, Value, Vec3};

    #[derive(Value, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
    pub enum Weapon {
        #[default]
        Knife,
        Laser {
            heat: u8,
        },
        #[net(was = "Pistol")]
        Revolver,
        Rifle,
    }

    #[derive(Replicate, Clone, Debug, Default, PartialEq)]
    #[net(was = "Shield")]
    pub struct Barrier {
        pub colour: u8,
        pub charge: u8,
    }

    #[derive(Replicate, Clone, Debug, Default, PartialEq)]
    #[net(was = ["Soldier", "Grunt"])]
    pub struct Trooper {
        #[net(position, precision = 0.01)]
        pub position: Vec3,
        pub armour: u8,
        #[net(was = "hp")]
        pub health: u16,
        pub aim: Quat,
        pub weapon: Weapon,
        pub spare: Option<Weapon>,
        pub bag: Vec<Weapon>,
        pub ammo: BTreeMap<Weapon, u8>,
        pub name: String,
        #[net(condition = owner_only)]
        pub code: u16,
        pub log: Vec<u32>,
        #[net(component)]
        pub barrier: Option<Barrier>,
    }

    #[derive(Replicate, Default)]
    #[net(dormancy = initial)]
    pub struct Crate {
        pub is_locked: bool,
        pub coins: u16,
        #[net(position, precision = 0.5)]
        pub position: Vec3,
    }

    #[derive(Replicate, Default)]
    pub struct Drone {
        #[net(position)]
        pub position: Vec3,
    }

    #[derive(Call, Debug, PartialEq)]
    #[net(server)]
    pub struct Equip {
        pub slot: u16,
        pub is_quick: bool,
        pub weapon: Weapon,
    }

    #[derive(Call)]
    #[net(multicast, was = "Bang")]
    pub struct Shot(pub Weapon);

    #[derive(Call, Debug, PartialEq)]
    #[net(message)]
    pub struct Chat(pub String);

    #[derive(Call)]
    #[net(message, stream = "news")]
    pub struct News(pub u8);

    #[derive(Call, Clone, Debug, PartialEq)]
    #[net(message, unreliable)]
    pub struct Steer {
        pub jumps: bool,
        #[net(precision = 0.01, range = -1..=1)]
        pub turn: f32,
    }

    pub fn schema() -> Schema {
        let classes = Schema::builder().version("1.1").class::<Drone>().class::<Crate>().class::<Trooper>();
        classes.input::<Steer>().call::<News>().call::<Chat>().call::<Shot>().call::<Equip>().build().unwrap()
    }
}
