//! The limits on types and values.

use repgraph::{Call, CustomValue, Error, Replicate, Schema, Value};
use repgraph_sim::Rig;

use crate::fixture::{Barrel, Count, MIB};

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Archive {
    title: String,
    index: Vec<u16>,
    front: Vec<u8>,
    back: Vec<u8>,
}

#[derive(Call)]
#[net(message)]
struct Parcel(Vec<u8>, Vec<u8>);

fn archive_rig() -> Rig {
    let schema = Schema::builder().class::<Archive>().call::<Parcel>().build().unwrap();
    Rig::with_config(schema, |config| config.budget = None)
}

#[test]
fn a_value_at_its_limit_arrives_and_one_past_it_changes_nothing() {
    let mut rig = archive_rig();
    let player = rig.join();
    let full = Archive { title: "a".repeat(4096), index: vec![1; 65_535], ..Archive::default() };
    let archive = rig.server.spawn(full.clone()).unwrap();
    let errors = [
        rig.server.set(archive, Archive::TITLE, "a".repeat(4097)),
        rig.server.set(archive, Archive::INDEX, vec![1; 65_536]),
        rig.server.set(archive, Archive::FRONT, vec![1; MIB + 1]),
    ];
    let expected = [
        "Archive.title is 4097 bytes; its limit is 4096 (raise max_len)",
        "Archive.index is 65536 elements; its limit is 65535 (raise max_len)",
        "Archive.front is 1048577 bytes; its limit is 1048576 (raise max_len)",
    ];
    assert_eq!(errors.map(|error| error.unwrap_err().to_string()), expected);
    rig.settle();
    assert!(rig.client(player).actor(rig.id(archive)).unwrap().read() == Some(full));
}

#[test]
fn a_state_or_a_call_may_take_a_mebibyte_and_no_more() {
    let mut rig = archive_rig();
    let player = rig.join();
    let archive = rig.server.spawn(Archive { front: vec![1; MIB], ..Archive::default() }).unwrap();
    assert!(matches!(rig.server.set(archive, Archive::BACK, vec![1; 100]), Err(Error::Limit { limit: MIB, .. })));
    let sent = rig.server.send(rig.connection(player), Parcel(vec![1; MIB], vec![1; 100]));
    assert!(matches!(sent, Err(Error::Limit { limit: MIB, .. })));
    rig.settle();
    let held: Archive = rig.client(player).actor(rig.id(archive)).unwrap().read().unwrap();
    assert_eq!((held.front.len(), held.back.len()), (MIB, 0));
}

#[test]
fn a_schema_holds_4096_classes_and_as_many_calls() {
    let classes = (0..4097).fold(Schema::builder(), |builder, _| builder.class::<Barrel>());
    let calls = (0..4097).fold(Schema::builder(), |builder, _| builder.call::<Count>());
    assert!(matches!(classes.build(), Err(Error::Limit { limit: 4096, .. })));
    assert!(matches!(calls.build(), Err(Error::Limit { limit: 4096, .. })));
}

#[test]
fn a_recursive_type_is_refused_at_the_nesting_limit() {
    #[derive(Value, Clone)]
    struct Tree(Vec<Branch>);
    #[derive(Clone)]
    struct Branch(Tree);
    impl CustomValue for Branch {
        type Wire = Tree;
        fn to_wire(&self) -> Tree {
            self.0.clone()
        }
        fn from_wire(tree: Tree) -> Self {
            Self(tree)
        }
    }
    #[derive(Replicate)]
    struct Forest {
        tree: Tree,
    }
    let error = Schema::builder().class::<Forest>().build().unwrap_err().to_string();
    assert!(error.contains("Forest.tree") && error.contains("nest more than 16 deep"), "{error}");
}

#[test]
fn components_count_towards_the_64_properties() {
    macro_rules! wide {
        ($($name:ident)* : $fields:tt) => { $(wide!(@one $name $fields);)* };
        (@one $name:ident [$($field:ident)*]) => {
            #[derive(Replicate)]
            struct $name { $($field: bool),* }
        };
    }
    wide!(A B C D: [a b c d e f g h i j k l m n o p]);
    #[derive(Replicate)]
    struct Full {
        #[net(component)]
        a: A,
        #[net(component)]
        b: B,
        #[net(component)]
        c: C,
        #[net(component)]
        d: D,
    }
    #[derive(Replicate)]
    struct Over {
        one_more: bool,
        #[net(component)]
        full: Full,
    }
    Schema::builder().class::<Full>().build().unwrap();
    let error = Schema::builder().class::<Over>().build().unwrap_err().to_string();
    assert!(error.starts_with("Over: it has more than 64 properties"), "{error}");
}

#[test]
fn messages_may_name_14_streams() {
    macro_rules! with_streams {
        ($($name:tt)*) => {{
            let builder = Schema::builder();
            $(let builder = {
                #[derive(Call)]
                #[net(message, stream = $name)]
                struct Message;
                builder.call::<Message>()
            };)*
            builder
        }};
    }
    let fourteen = || with_streams!("a" "b" "c" "d" "e" "f" "g" "h" "i" "j" "k" "l" "m" "n");
    fourteen().build().unwrap();
    let error = fourteen().call::<crate::fixture::File>().build().unwrap_err();
    assert!(matches!(error, Error::Limit { name: "the number of named streams", limit: 14, .. }));
}
