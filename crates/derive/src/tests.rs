//! What the derives say about mistakes, and where they point.

use crate::{Expand, call, replicate, value};

/// `source` is one line, with the place that the error must point at between `«` and `»`.
#[track_caller]
fn refuses(expand: Expand, source: &str, advice: &str) {
    let marks = ["«", "»"].map(|mark| source[..source.find(mark).unwrap()].chars().count());
    let error = expand(&syn::parse_str(&source.replace(['«', '»'], "")).unwrap()).expect_err(source);
    assert!(error.to_string().contains(advice), "{source}: {error}");
    assert_eq!([error.span().start().column, error.span().end().column + 1], marks, "{source}: {error}");
}

#[track_caller]
fn class_refuses(keys: &str, advice: &str) {
    refuses(replicate::expand, &format!("#[net({keys})] struct A;"), advice);
}

#[track_caller]
fn call_refuses(keys: &str, advice: &str) {
    refuses(call::expand, &format!("#[net({keys})] struct A;"), advice);
}

#[track_caller]
fn property_refuses(fields: &str, advice: &str) {
    refuses(replicate::expand, &format!("struct A {{ {fields} }}"), advice);
}

#[track_caller]
fn every_derive_refuses(field: &str, advice: &str) {
    property_refuses(field, advice);
    refuses(value::expand, &format!("enum A {{ B {{ {field} }} }}"), advice);
    refuses(call::expand, &format!("#[net(server)] struct A {{ {field} }}"), advice);
}

/// The generated code without its spaces.
#[track_caller]
fn expanded(expand: Expand, source: &str) -> String {
    let code = expand(&syn::parse_str(source).unwrap()).unwrap();
    syn::parse2::<syn::File>(code.clone()).unwrap();
    code.to_string().replace(' ', "")
}

#[test]
fn an_unknown_key_lists_the_valid_ones() {
    class_refuses("«cull» = 3", "unknown key `cull`; a class takes `cull_distance`, `priority`,");
    call_refuses("«sever»", "a call takes `server`, `client`,");
    every_derive_refuses("#[net(«step» = 1)] a: f32", "`precision`, `range`, `angle`, `bits`, `max_len` or `was`");
    class_refuses("«3»", "expected a key; a class takes");
    refuses(replicate::expand, "«#[net]» struct A;", "write `#[net(..)]`");
}

#[test]
fn a_key_is_given_once_across_all_attributes() {
    class_refuses("keep, «keep»", "`keep` is given twice");
    every_derive_refuses("#[net(angle)] #[net(«angle»)] a: f32", "`angle` is given twice");
}

#[test]
fn a_misplaced_key_is_told_where_it_belongs() {
    every_derive_refuses("#[net(«priority» = 2)] a: u8", "belongs above a struct that derives Replicate");
    class_refuses("«precision» = 0.1", "`precision` belongs on a field");
    class_refuses("«server»", "belongs above a type that derives Call");
    property_refuses("#[net(«owner_only»)] a: u8", "write `condition = owner_only`");
    refuses(value::expand, "struct A(#[net(«position»)] Vec3);", "on a field of a struct that derives Replicate");
    refuses(value::expand, "#[net(«bits» = 3)] struct A(u8);", "a value takes keys only on its fields");
    refuses(value::expand, "enum A { #[net(«angle»)] B(f32) }", "a variant takes keys only on its fields");
}

#[test]
fn a_key_of_the_wrong_form_is_shown_the_right_one() {
    class_refuses("«keep» = true", "`keep` takes no value");
    class_refuses("«priority»", "such as `priority = 2`");
    class_refuses("«priority» =, keep", "such as `priority = 2`");
    class_refuses("priority = «\"2\"»", "expected a number");
    class_refuses("«routing»", "one of `static`, `moving` or `dormancy_driven`");
    class_refuses("dormancy = «\"all\"»", "one of `never`, `awake`,");
    property_refuses("#[net(condition = «owner»)] a: u8", "one of `always`, `initial_only`,");
}

#[test]
fn class_settings_that_make_no_sense_are_refused() {
    class_refuses("linger = «-1»", "0 or more seconds");
    class_refuses("hold = «never»", "only `linger` can be `never`");
    class_refuses("cull_distance = «-0.5»", "0 or more");
    class_refuses("frequency = «0»", "must be positive");
    class_refuses("priority = «1e999»", "too large");
    class_refuses("always_relevant, «owner_only»", "contradict each other");
}

#[test]
fn a_range_is_closed_and_rises_within_its_type() {
    every_derive_refuses("#[net(range = «0..10»)] a: u8", "write `range = min..=max`");
    every_derive_refuses("#[net(range = «..=10»)] a: u8", "write `range = min..=max`");
    every_derive_refuses("#[net(range = «5..=-5»)] a: i8", "must rise");
    every_derive_refuses("#[net(range = 0..=«256»)] a: u8", "fits in `u8`");
    every_derive_refuses("#[net(range = «-129»..=0)] a: i8", "fits in `i8`");
    every_derive_refuses("#[net(range = «0.5»..=2)] a: u8", "whole number");
}

#[test]
fn an_encoding_must_suit_a_primitive_type() {
    every_derive_refuses("#[net(«precision» = 0.1)] a: u8", "`precision` does not apply to `u8`");
    every_derive_refuses("#[net(«bits» = 3)] a: Option<[u8; 2]>", "an integer takes only `range");
    every_derive_refuses("#[net(«range» = 0..=1)] a: f32", "needs a precision too");
    every_derive_refuses("#[net(«bits» = 8)] a: f32", "or `angle` and `bits`");
    every_derive_refuses("#[net(angle, «precision» = 0.1)] a: f32", "does not apply to an `angle`");
    every_derive_refuses("#[net(angle, bits = «25»)] a: f32", "from 1 to 24 bits");
    every_derive_refuses("#[net(«angle»)] a: String", "a string takes only `max_len");
    every_derive_refuses("#[net(«max_len» = 1)] a: bool", "does not apply to `bool`");
    every_derive_refuses("#[net(precision = «0»)] a: Vec3", "must be positive");
    every_derive_refuses("#[net(max_len = «-1»)] a: String", "not negative");
}

#[test]
fn types_that_cannot_travel_are_told_what_can() {
    every_derive_refuses("a: «usize»", "write `u32` or `u64`");
    every_derive_refuses("a: Vec<(u8, [«isize»; 2])>", "write `i32` or `i64`");
    every_derive_refuses("a: Option<«&'static str»>", "own the value");
    every_derive_refuses("a: «u128»", "at most 64 bits");
    every_derive_refuses("a: «char»", "write `u32` or `String`");
}

#[test]
fn a_type_of_the_users_own_is_left_to_the_library() {
    let code = expanded(value::expand, "struct A(Handle<usize>, #[net(precision = 1)] mine::String);");
    assert!(code.contains("<Handle<usize>as::repgraph::Value>::wire_type"));
}

#[test]
fn each_derive_takes_only_its_own_shapes() {
    refuses(replicate::expand, "enum «A» { B }", "derive `Value`");
    refuses(replicate::expand, "struct A«(u8)»;", "fields need names");
    refuses(replicate::expand, "struct A«<T>» { a: T }", "cannot be generic");
    refuses(value::expand, "enum «A» {}", "no variants");
    refuses(value::expand, "union «A» { a: u8 }", "write an enum");
    refuses(value::expand, "struct A<«'a»>(Cow<'a, str>);", "cannot borrow");
}

#[test]
fn a_class_has_one_position_which_is_a_vector() {
    property_refuses("#[net(position)] a: Vec3, #[net(«position»)] b: Vec3", "`a` is it already");
    property_refuses("#[net(position)] a: «f32»", "two or three floats");
    property_refuses("#[net(position)] a: «Option<Vec3>»", "two or three floats");
}

#[test]
fn a_component_is_a_struct_with_no_other_key() {
    property_refuses("#[net(«notify_always», component)] a: B", "on the component's own fields");
    property_refuses("#[net(component)] a: Option<«u8»>", "remove `component`");
}

#[test]
fn a_class_has_room_for_sixty_four_properties() {
    let full: String = (0..64).map(|index| format!("p{index}: u8, ")).collect();
    assert!(expanded(replicate::expand, &format!("struct A {{ {full} }}")).contains("Property::at(63)"));
    property_refuses(&format!("{full} «extra»: u8"), "at most 64 properties");
    property_refuses(&format!("{full} #[net(component)] «extra»: Option<B>"), "at most 64 properties");
}

#[test]
fn constants_count_properties_alone_and_keep_their_visibility() {
    let code = expanded(replicate::expand, "struct A { a: u8, #[net(component)] b: B, pub(crate) r#type: bool }");
    assert!(code.contains("]constA:::repgraph::Property<Self,u8>=::repgraph::Property::at(0);"));
    assert!(code.contains("]pub(crate)constTYPE:::repgraph::Property<Self,bool>=::repgraph::Property::at(1);"));
    assert!(!code.contains("constB"));
    property_refuses("hp: u8, «HP»: u8", "both have the constant `HP`");
}

#[test]
fn a_call_goes_one_way_with_options_that_suit_it() {
    refuses(call::expand, "#[net(reliable)] struct «A»;", "add `#[net(server)]`");
    call_refuses("server, «client»", "`server` and `client` contradict each other");
    call_refuses("server, unreliable, «reliable»", "contradict each other");
    call_refuses("server, «after_state»", "only a `client` call or a `multicast`");
    call_refuses("client, «stream» = \"a\"", "only a reliable `message`");
    call_refuses("message, unreliable, «stream» = \"a\"", "only a reliable `message`");
    call_refuses("message, stream = «chat»", "in quotes");
    call_refuses("message, stream = «\"\"»", "needs a name");
}

/// The compiler blames the tokens that name a type with a missing trait, so they must be the field's own.
#[test]
fn every_mention_of_a_fields_type_points_at_the_field() {
    fn columns(code: proc_macro2::TokenStream) -> Vec<usize> {
        let of_token = |token| match token {
            proc_macro2::TokenTree::Group(group) => columns(group.stream()),
            proc_macro2::TokenTree::Ident(ident) if ident == "Socket" => vec![ident.span().start().column],
            _ => Vec::new(),
        };
        code.into_iter().flat_map(of_token).collect()
    }
    let source = "struct A { a: Socket }";
    let (input, column) = (syn::parse_str(source).unwrap(), source.find("Socket").unwrap());
    assert_eq!(columns(value::expand(&input).unwrap()), [column; 3]);
    assert_eq!(columns(replicate::expand(&input).unwrap()), [column; 4]);
}
