//! The actors that both sides load for themselves.

use std::fmt;
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3Default;

use crate::codec::size::check_size;
use crate::error::{Error, Result};
use crate::ids::{ActorId, ClassId, LevelId, SpaceId};
use crate::schema::Schema;
use crate::schema::descriptor::Replicate;
use crate::schema::draft::{Draft, Quantized};
use crate::schema::mapping::Mapping;
use crate::schema::state::{State, StateView, Stored};

/// The actors that a level designer placed. Both sides build the same one, so no spawn is sent for them.
///
/// A map is read-only and cheap to clone: a server and any number of clients in one process can share it.
///
/// ```
/// use repgraph::{ActorId, Map, Replicate, Schema, ServerConfig, Vec3};
///
/// #[derive(Replicate)]
/// struct Tree {
///     #[net(position, precision = 0.1)]
///     position: Vec3,
/// }
///
/// let mut map = Map::builder(&Schema::builder().class::<Tree>().build()?);
/// map.add(ActorId(1), Tree { position: Vec3::X })?;
/// let mut config = ServerConfig::default();
/// config.map = Some(map.build()?); // And the same in each `ClientConfig`.
/// # Ok::<(), repgraph::Error>(())
/// ```
#[derive(Clone)]
pub struct Map(Arc<MapData>);

struct MapData {
    schema: Schema,
    /// In the order of the ids.
    entries: Vec<MapEntry>,
    settings: Vec<Setting>,
    classes: Vec<ClassRows>,
    /// A second copy of the classes that hide something from strangers, without it.
    public: Vec<ClassRows>,
    hash: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct MapEntry {
    pub(crate) id: ActorId,
    /// NaN if the class has no position.
    pub(crate) position: [f32; 3],
    pub(crate) class: ClassId,
    index: u32,
    setting: u32,
}

/// What long runs of map actors have in common.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Setting {
    pub(crate) space: SpaceId,
    pub(crate) level: Option<LevelId>,
    absent: u64,
}

#[derive(Clone, Default)]
struct ClassRows {
    len: u32,
    words: Vec<u32>,
    heap: Vec<Stored>,
}

impl ClassRows {
    fn push(&mut self, state: &State) {
        self.len += 1;
        self.words.extend_from_slice(&state.words);
        self.heap.extend_from_slice(&state.heap);
    }
}

impl Map {
    /// Starts an empty map.
    pub fn builder(schema: &Schema) -> MapBuilder {
        let classes = vec![ClassRows::default(); schema.classes().len()];
        let data = MapData {
            schema: schema.clone(),
            entries: Vec::new(),
            settings: Vec::new(),
            public: classes.clone(),
            classes,
            hash: 0,
        };
        MapBuilder { data, setting: Setting::default(), scratch: Quantized::default() }
    }

    /// A hash of every actor's id, class, place and values. The order in which they were added does not count.
    pub fn hash(&self) -> u64 {
        self.0.hash
    }

    /// How many actors it has.
    pub fn len(&self) -> usize {
        self.0.entries.len()
    }

    /// Whether it has no actors.
    pub fn is_empty(&self) -> bool {
        self.0.entries.is_empty()
    }

    pub(crate) fn check_schema(&self, schema: &Schema) -> Result<()> {
        if self.0.schema.hash() == schema.hash() {
            Ok(())
        } else {
            Err(Error::invalid("the map was built for another schema"))
        }
    }

    pub(crate) fn is_of(&self, schema: &Schema) -> bool {
        self.0.schema.is(schema)
    }

    /// The same map in another schema, without the actors whose class that lacks.
    pub(crate) fn convert(&self, mapping: &Mapping) -> Result<Self> {
        let (mut builder, mut scratch) = (Self::builder(mapping.target()), Vec::new());
        for entry in self.entries() {
            let Some(class) = mapping.class(entry.class) else { continue };
            let ((state, absent), setting) = (class.convert(&self.state(entry), &mut scratch), self.setting(entry));
            let draft = Draft { state, absent, position: None };
            builder.space(setting.space).level(setting.level).add_draft(entry.id, class.target().id(), draft)?;
        }
        builder.build()
    }

    pub(crate) fn has_class(&self, class: ClassId) -> bool {
        self.0.classes[class.index()].len > 0
    }

    pub(crate) fn entries(&self) -> &[MapEntry] {
        &self.0.entries
    }

    pub(crate) fn find(&self, id: ActorId) -> Option<usize> {
        self.0.entries.binary_search_by_key(&id, |entry| entry.id).ok()
    }

    pub(crate) fn setting(&self, entry: &MapEntry) -> Setting {
        self.0.settings[entry.setting as usize]
    }

    pub(crate) fn state(&self, entry: &MapEntry) -> StateView<'_> {
        self.0.state(entry, &self.0.classes)
    }

    /// As a stranger has it, with the defaults of what it may not see.
    pub(crate) fn public_state(&self, entry: &MapEntry) -> StateView<'_> {
        let is_secretive = self.0.public[entry.class.index()].len > 0;
        self.0.state(entry, if is_secretive { &self.0.public } else { &self.0.classes })
    }
}

impl MapData {
    fn state<'a>(&'a self, entry: &MapEntry, rows: &'a [ClassRows]) -> StateView<'a> {
        let (class, rows) = (&self.schema.class_table()[entry.class.index()], &rows[entry.class.index()]);
        let (index, words, values) = (entry.index as usize, class.defaults.words.len(), class.defaults.heap.len());
        let absent = self.settings[entry.setting as usize].absent;
        StateView {
            class,
            words: &rows.words[index * words..][..words],
            heap: &rows.heap[index * values..][..values],
            absent,
        }
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Map({} actors, hash {:016x})", self.len(), self.hash())
    }
}

/// Collects the actors of a [`Map`].
pub struct MapBuilder {
    data: MapData,
    setting: Setting,
    scratch: Quantized,
}

impl MapBuilder {
    /// Puts the actors that are added from now on in this space.
    pub fn space(&mut self, space: SpaceId) -> &mut Self {
        self.setting.space = space;
        self
    }

    /// Puts the actors that are added from now on in this streaming level.
    pub fn level(&mut self, level: Option<LevelId>) -> &mut Self {
        self.setting.level = level;
        self
    }

    /// Adds an actor.
    pub fn add<C: Replicate>(&mut self, id: ActorId, actor: C) -> Result<&mut Self> {
        let class = actor.class_in_schema(&self.data.schema)?;
        let declared = &self.data.schema.class_table()[class.index()];
        self.scratch.fill(declared, 0, &actor)?;
        self.add_draft(id, class, self.scratch.to_draft(declared))
    }

    /// Its position is taken from its values, unless it has an exact one.
    pub(crate) fn add_draft(&mut self, id: ActorId, class: ClassId, mut draft: Draft) -> Result<&mut Self> {
        if id.0 == 0 {
            return Err(Error::IdTaken(id));
        }
        let data = &mut self.data;
        let declared = &data.schema.class_table()[class.index()];
        draft.position = draft.position.or_else(|| draft.state.view(declared, 0).point());
        check_size(&draft.state.view(declared, 0), None)?;
        let setting = Setting { absent: draft.absent, ..self.setting };
        if data.settings.last() != Some(&setting) {
            data.settings.push(setting);
        }
        let (rows, position) = (&mut data.classes[class.index()], draft.position.unwrap_or([f32::NAN; 3]));
        data.entries.push(MapEntry { id, position, class, index: rows.len, setting: data.settings.len() as u32 - 1 });
        rows.push(&draft.state);
        if declared.public.visible != declared.all {
            draft.state.reset(declared, declared.all & !declared.public.visible);
            data.public[class.index()].push(&draft.state);
        }
        Ok(self)
    }

    /// Finishes the map. Fails if two actors have one id.
    pub fn build(self) -> Result<Map> {
        let mut data = self.data;
        data.entries.sort_unstable_by_key(|entry| entry.id);
        if let Some(pair) = data.entries.windows(2).find(|pair| pair[0].id == pair[1].id) {
            return Err(Error::IdTaken(pair[0].id));
        }
        data.entries.shrink_to_fit();
        data.classes.iter_mut().for_each(|rows| rows.words.shrink_to_fit());
        let (mut hasher, mut bytes) = (Xxh3Default::new(), Vec::new());
        for entry in &data.entries {
            let (state, Setting { space, level, absent }) =
                (data.state(entry, &data.classes), data.settings[entry.setting as usize]);
            let header = [
                entry.id.0,
                entry.class.0.into(),
                space.0.into(),
                level.map_or(u64::MAX, |level| level.0.into()),
                absent,
            ];
            bytes.clear();
            header.iter().for_each(|number| bytes.extend(number.to_le_bytes()));
            for field in 0..state.class.fields.len() {
                state.words_of(field).iter().for_each(|word| bytes.extend(word.to_le_bytes()));
            }
            hasher.update(&bytes);
        }
        // Zero stands for no map.
        data.hash = hasher.digest().max(1);
        Ok(Map(Arc::new(data)))
    }
}

impl fmt::Debug for MapBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MapBuilder({} actors)", self.data.entries.len())
    }
}
