//! Tells whether a gateway was set up as its authority was. Closures cannot be compared, so the set-up's calls are counted.

use std::any::Any;
use std::collections::BTreeMap;

use super::Server;
use crate::bus::records::Rules;
use crate::error::{Error, Result};
use crate::graph::NodeInfo;
use crate::ids::ClassId;

#[derive(Default)]
pub(super) struct RuleEdits {
    filters: BTreeMap<ClassId, u64>,
    driver: u64,
}

impl RuleEdits {
    pub(super) fn note_filter(&mut self, class: ClassId) {
        *self.filters.entry(class).or_default() += 1;
    }

    pub(super) fn note_driver(&mut self) {
        self.driver += 1;
    }
}

fn names_of(node: &NodeInfo) -> String {
    let children: Vec<_> = node.children.iter().map(names_of).collect();
    if children.is_empty() { node.name.into() } else { format!("{}({})", node.name, children.join(", ")) }
}

impl Server {
    pub(super) fn rules(&self, context: &dyn Any) -> Rules {
        let name_of = |class: &ClassId| self.world.schema().class_table()[class.index()].name().to_owned();
        let filters: Vec<_> = self.rule_edits.filters.iter().map(|(class, &edits)| (name_of(class), edits)).collect();
        let driver = (!self.has_plain_driver()).then(|| (names_of(&self.driver.info_any()), self.rule_edits.driver));
        let have_context = (!filters.is_empty() || driver.is_some()) && !context.is::<()>();
        Rules { filters, driver, have_context }
    }
}

/// Fails unless a gateway's rules would decide as its authority's do.
pub(super) fn check_same(own: &Rules, theirs: &Rules) -> Result<()> {
    const SET_UP: &str = "give GatewayConfig::set_up the function that sets the authority up";
    const CHANGED: &str = "set both up with one function, and keep what changes later in the world's actors";
    let lacking = |of: &Rules, other: &Rules| {
        of.filters.iter().map(|(class, _)| class).find(|&class| other.filters.iter().all(|it| it.0 != *class)).cloned()
    };
    let nodes = |rules: &Rules| rules.driver.as_ref().map_or("the default".into(), |(names, _)| names.clone());
    Err(Error::Invalid(if let Some(class) = lacking(theirs, own) {
        format!("the authority has a filter on {class}, and this gateway has none: {SET_UP}")
    } else if let Some(class) = lacking(own, theirs) {
        format!("this gateway has a filter on {class}, and the authority has none: {CHANGED}")
    } else if nodes(own) != nodes(theirs) {
        format!("the authority has other nodes than this gateway: {SET_UP}. Its graph is {}", nodes(theirs))
    } else if own.filters != theirs.filters {
        format!("the authority's filters were set or added to more or less often than this gateway's: {CHANGED}")
    } else if own.driver != theirs.driver {
        format!("the authority's graph was set or changed more or less often than this gateway's: {CHANGED}")
    } else if theirs.have_context && !own.have_context {
        "the authority lends its filters and nodes a context, and this gateway none: call tick_with here too".into()
    } else {
        return Ok(());
    }))
}
