//! Updates and binds for a client that has an earlier class: each value is converted, and written as that class's.

use super::bind::{ActorHeader, Bind};
use super::collection::Since;
use super::update::{write_mask, write_whole};
use super::{collection, difference, value};
use crate::bits::BitWriter;
use crate::schema::class::{Audience, Storage};
use crate::schema::mapping::ClassMapping;
use crate::schema::state::{StateView, Stored};

/// Whether these of the source's fields can go as differences. Only one that lies inline has a history.
pub(crate) fn has_history(mapping: &ClassMapping, state: &StateView, fields: u64) -> bool {
    mapping.mask(fields & state.class.on_heap) & !mapping.target().on_heap == 0
}

/// As [`write_update`](super::update::write_update). `fields` and `live` are masks of the source's.
pub(crate) fn write_update(
    (mapping, state): (&ClassMapping, &StateView),
    (fields, live): (u64, u64),
    since: Since,
    base: Option<&[u32]>,
    out: &mut BitWriter,
) {
    let (class, mask) = (mapping.target(), mapping.mask(fields) & mapping.visible(live));
    let (mut before, mut now) = (Vec::new(), Vec::new());
    write_mask(mask, class.fields.len(), out);
    for (index, field) in class.fields_in(mask) {
        let (Storage::Inline(_), Some(words)) = (&field.storage, base) else {
            write_field(mapping, state, index, Some(since), &mut now, out);
            continue;
        };
        let base = StateView { words, ..*state };
        match mapping.source_of(index) {
            Some((source, true)) => {
                difference::write(&field.kind, &base.words_of(source), &state.words_of(source), out)
            }
            _ => {
                mapping.convert_field(&base, index, &mut before);
                mapping.convert_field(state, index, &mut now);
                difference::write(&field.kind, &before, &now, out);
            }
        }
    }
}

/// As [`Bind::encode`]. Every live field goes whole, since the client's map may have other values than the server's.
pub(crate) fn write_bind(bind: &Bind, mapping: &ClassMapping, state: &StateView, out: &mut BitWriter) {
    let (class, Audience { visible, live }) = (mapping.target(), bind.header.audience);
    let audience = Audience { visible: mapping.visible(visible), live: class.public.live };
    let fields = mapping.mask(bind.fields | live) & audience.visible;
    Bind { header: ActorHeader { audience, ..bind.header }, fields, ..*bind }.encode_head(class, out);
    let mut words = Vec::new();
    class.fields_in(fields).for_each(|(index, _)| write_field(mapping, state, index, None, &mut words, out));
}

/// A list or a map whose type has changed goes whole, since its elements may have other keys, or be left out.
fn write_field(
    mapping: &ClassMapping,
    state: &StateView,
    index: usize,
    since: Option<Since>,
    words: &mut Vec<u32>,
    out: &mut BitWriter,
) {
    if let Some((source, true)) = mapping.source_of(index) {
        return write_whole(state, &state.class.fields[source], since, out);
    }
    let kind = &mapping.target().fields[index].kind;
    mapping.convert_field(state, index, words);
    if kind.is_collection()
        && let Stored::Collection(elements) = Stored::new(kind, words)
    {
        collection::write(&elements, kind, None, out);
    } else {
        value::write(kind, &mut words.as_slice(), out);
    }
}
