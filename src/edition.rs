//! The earlier schemas that a server also serves, and which of them a client has.

use std::sync::OnceLock;

use crate::bits::BitReader;
use crate::codec::cache::UpdateCache;
use crate::error::{Error, Result};
use crate::link::send_buffer::Framed;
use crate::map::Map;
use crate::schema::Schema;
use crate::schema::call::Payload;
use crate::schema::manifest::MAX_MANIFEST_BYTES;
use crate::schema::mapping::{Mapping, is_renaming};
use crate::wire::handshake::Build;
use crate::wire::message::{Message, encode_call};

/// An [`EditionId`] fits in the key of a shared encoding.
pub(crate) const MAX_EARLIER: usize = 63;

/// An earlier build of the game, whose clients a server goes on serving.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EarlierBuild {
    /// Its schema, as a rule [from its manifest](Schema::from_manifest).
    pub schema: Schema,
    /// Pairs of [hashes](Map::hash): one of today's maps, and the same map as that build has it.
    ///
    /// A pair is needed only where the server cannot work that build's map out from today's: if a property that the
    /// map's actors have was removed, or has another precision.
    pub maps: Vec<(u64, u64)>,
}

impl From<Schema> for EarlierBuild {
    fn from(schema: Schema) -> Self {
        Self { schema, maps: Vec::new() }
    }
}

/// Zero for the server's own schema. The earlier ones count from one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct EditionId(u8);

impl EditionId {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

/// One earlier schema.
pub(crate) struct Edition {
    id: EditionId,
    to_client: Mapping,
    from_client: Mapping,
    known_maps: Vec<(u64, u64)>,
}

impl Edition {
    pub(crate) fn id(&self) -> EditionId {
        self.id
    }

    pub(crate) fn schema(&self) -> &Schema {
        self.to_client.target()
    }

    pub(crate) fn to_client(&self) -> &Mapping {
        &self.to_client
    }

    pub(crate) fn to_server(&self) -> &Mapping {
        &self.from_client
    }

    /// One of the server's calls as this edition has it, with its stream. `None` if that cannot know of it.
    pub(crate) fn translate(&self, message: &Framed) -> Option<(Framed, usize)> {
        let mut words = Vec::new();
        let decoded = Message::decode(self.to_client.source(), &mut BitReader::new(message.body()), &mut words);
        let (tick, Message::Call { actor, payload, .. }) = decoded.ok()? else { return None };
        let of = self.to_client.call(&payload.call, payload.words(), &mut words)?;
        Some((Framed::new(&encode_call(of, actor, 0, tick, &words).ok()?), of.stream))
    }

    /// A client's call as the server has it. `None` if that was removed, or names a variant which was.
    pub(crate) fn understand(&self, payload: &Payload) -> Option<Payload> {
        let mut words = Vec::new();
        let of = self.from_client.call(&payload.call, payload.words(), &mut words)?.clone();
        Some(Payload::new(of, &mut words))
    }

    fn hash_of(&self, map: &Map) -> u64 {
        let known = self.known_maps.iter().find(|(current, _)| *current == map.hash());
        known.map_or_else(|| map.convert(&self.to_client).map_or(u64::MAX, |map| map.hash()), |pair| pair.1)
    }
}

/// What a client's join says of its schema.
pub(crate) enum Recognition {
    Known(EditionId),
    /// It has this one's encoding under other names. The client must say whether any of them has changed its place.
    Alike(EditionId),
    Unknown,
    /// It gave no names, and only names tell apart the schemas that have its encoding.
    Ambiguous,
}

pub(crate) struct Editions {
    earlier: Vec<Edition>,
    /// These are by [`EditionId`].
    schemas: Vec<Schema>,
    map_hashes: Vec<u64>,
    manifests: Vec<[OnceLock<Option<Framed>>; 2]>,
    /// What an earlier edition's connections read in place of the tick's shared encodings.
    empty_cache: UpdateCache,
}

impl Editions {
    pub(crate) fn new(schema: &Schema, builds: &[EarlierBuild]) -> Result<Self> {
        if builds.len() > MAX_EARLIER {
            return Err(Error::Limit { name: "the number of earlier builds", limit: MAX_EARLIER });
        }
        let edition = |(build, id): (&EarlierBuild, u8)| {
            let subject = format!("earlier build {} (version \"{}\")", id - 1, build.schema.version());
            let from_client = Mapping::checked(&build.schema, schema, &subject)?;
            let to_client = Mapping::new(schema, &build.schema);
            Ok(Edition { id: EditionId(id), to_client, from_client, known_maps: build.maps.clone() })
        };
        let earlier: Vec<_> = builds.iter().zip(1..).map(edition).collect::<Result<_>>()?;
        let schemas: Vec<_> = [schema].into_iter().chain(earlier.iter().map(Edition::schema)).cloned().collect();
        let (map_hashes, manifests) = (vec![0; schemas.len()], vec![Default::default(); schemas.len()]);
        Ok(Self { earlier, schemas, map_hashes, manifests, empty_cache: UpdateCache::default() })
    }

    pub(crate) fn set_map(&mut self, map: Option<&Map>) {
        let earlier = self.earlier.iter().map(|edition| map.map_or(0, |map| edition.hash_of(map)));
        self.map_hashes = [map.map_or(0, Map::hash)].into_iter().chain(earlier).collect();
    }

    /// `None` for the server's own schema.
    #[inline]
    pub(crate) fn get(&self, id: EditionId) -> Option<&Edition> {
        self.earlier.get(id.index().wrapping_sub(1))
    }

    /// The one with this index, if there is such a one.
    pub(crate) fn id(&self, index: u8) -> Option<EditionId> {
        (usize::from(index) < self.schemas.len()).then_some(EditionId(index))
    }

    #[inline]
    pub(crate) fn schema(&self, id: EditionId) -> &Schema {
        &self.schemas[id.index()]
    }

    pub(crate) fn map_hash(&self, id: EditionId) -> u64 {
        self.map_hashes[id.index()]
    }

    #[inline]
    pub(crate) fn empty_cache(&self) -> &UpdateCache {
        &self.empty_cache
    }

    /// The message that gives a client a manifest to compare with its own. `None` if it is too large.
    pub(crate) fn manifest(&self, id: EditionId, is_alike: bool) -> Option<&Framed> {
        let message = || {
            let json = Some(self.schema(id).compact_manifest()).filter(|json| json.len() <= MAX_MANIFEST_BYTES)?;
            Some(Framed::new(&Message::Manifest { is_alike, json: json.into_bytes() }.to_bytes(0)))
        };
        self.manifests[id.index()][usize::from(is_alike)].get_or_init(message).as_ref()
    }

    pub(crate) fn recognize(&self, client: &Build) -> Recognition {
        let all = self.schemas.iter().zip((0..).map(EditionId));
        let mut alike = all.filter(|(schema, _)| schema.hash() == client.schema);
        let Some((first_schema, first)) = alike.clone().next() else { return Recognition::Unknown };
        match client.names {
            Some(names) => match alike.find(|(schema, _)| schema.names_hash() == names) {
                Some((_, id)) => Recognition::Known(id),
                None => Recognition::Alike(first),
            },
            None if alike.skip(1).all(|(schema, _)| is_renaming(first_schema, schema)) => Recognition::Known(first),
            None => Recognition::Ambiguous,
        }
    }
}
