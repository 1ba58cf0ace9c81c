//! A header of structs, numbers and layouts, for C and C++.

use repgraph::{Class, Schema};

use super::names::Scope;
use super::structs::{Definition, Fields, Shape, definitions};

/// Of both languages.
const KEYWORDS: &str = "alignas alignof and asm auto bitand bitor bool break case catch char class compl concept const \
                        constexpr continue decltype default delete do double else enum errno explicit export extern \
                        false float for friend goto if inline int linux long mutable namespace new noexcept not NULL \
                        nullptr operator or private protected public register requires restrict return short signed \
                        sizeof static struct switch template this throw true try typedef typeid typename typeof union \
                        unix unsigned using virtual void volatile while xor";

pub(super) fn write(schema: &Schema, prefix: &str) -> Vec<String> {
    let mut lines = vec!["#pragma once\n\n#include <repgraph.h>\n".to_owned()];
    for definition in definitions(schema, "") {
        match definition {
            Definition::Enum { name, variants } => {
                let mut scope = Scope::new("");
                let constants: Vec<_> =
                    variants.iter().map(|it| format!("{prefix}{name}_{}", scope.claim(it))).collect();
                lines.push(format!("typedef uint32_t {prefix}{name};\nenum {{ {} }};\n", constants.join(", ")));
            }
            Definition::Struct { name, fields } => lines.push(structure(prefix, &name, &fields)),
            Definition::Call { name, fields, index, .. } => {
                lines.push(structure(prefix, &name, &fields) + &format!("enum {{ {prefix}{name}_CALL = {index} }};\n"));
            }
            Definition::Class { name, fields, bits, class } => {
                lines.push(
                    structure(prefix, &name, &fields) + &class_items(&format!("{prefix}{name}"), &fields, &bits, class),
                );
            }
        }
    }
    lines
}

fn members(fields: &Fields) -> Vec<String> {
    let mut scope = Scope::new(KEYWORDS);
    fields.iter().map(|(name, _)| scope.claim(name)).collect()
}

fn structure(prefix: &str, name: &str, fields: &Fields) -> String {
    let member = |((_, shape), member): (&(String, Shape), String)| match shape {
        Shape::Slice(of) => format!("  RepgraphSlice {member}; // Of {}\n", declare(prefix, of, "").trim_end()),
        _ => format!("  {};\n", declare(prefix, shape, &member)),
    };
    let body: String = fields.iter().zip(members(fields)).map(member).collect();
    format!(
        "typedef struct {prefix}{name} {{\n{}}} {prefix}{name};\n",
        if body.is_empty() { "  char unused;\n" } else { &body }
    )
}

fn declare(prefix: &str, shape: &Shape, member: &str) -> String {
    let of = match shape {
        Shape::Bool => "bool".into(),
        Shape::Integer { bits, signed } => format!("{}int{bits}_t", if *signed { "" } else { "u" }),
        Shape::Float { bits } => if *bits == 64 { "double" } else { "float" }.into(),
        Shape::Actor => "uint64_t".into(),
        Shape::Text | Shape::Slice(_) => "RepgraphSlice".into(),
        Shape::Array(of, len) => return declare(prefix, of, &format!("{member}[{len}]")),
        Shape::Enum(name) | Shape::Struct(name) => format!("{prefix}{name}"),
    };
    format!("{of} {member}")
}

fn class_items(name: &str, fields: &Fields, bits: &[usize], class: &Class) -> String {
    let (mut masks, mut adds) = (String::new(), String::new());
    for (((property, shape), member), bit) in fields.iter().zip(members(fields)).zip(bits) {
        masks += &format!("#define {name}_{member}_MASK (UINT64_C(1) << {bit})\n");
        adds += &format!(
            "  if (status == REPGRAPH_STATUS_OK)\n    status = repgraph_layout_add(*layout, {}, REPGRAPH_FIELD_TYPE_{}, \
             REPGRAPH_PLACE({name}, {member}));\n",
            quoted(property),
            shape.field_type().to_uppercase()
        );
    }
    format!(
        "enum {{ {name}_CLASS = {} }};\n{masks}\n\
         static inline RepgraphStatus {name}_layout(RepgraphHandle schema, RepgraphHandle *layout) {{\n  \
         RepgraphStatus status = repgraph_layout_new(schema, {}, sizeof({name}), layout);\n{adds}  return status;\n}}\n",
        class.id().index(),
        quoted(class.name()),
    )
}

fn quoted(text: &str) -> String {
    let byte = |byte: u8| match byte.is_ascii_alphanumeric() || b"_. ".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(byte).collect::<String>())
}
