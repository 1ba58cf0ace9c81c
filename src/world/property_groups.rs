//! Whose subscribers see each of one actor's `group` properties.

use crate::ids::GroupId;

#[derive(Default, PartialEq)]
pub(crate) struct PropertyGroups {
    /// For each field that has no group of its own.
    common: Option<GroupId>,
    own: Box<[(usize, GroupId)]>,
}

impl PropertyGroups {
    pub(super) fn common(&self) -> Option<GroupId> {
        self.common
    }

    pub(super) fn own(&self, field: usize) -> Option<GroupId> {
        self.own.iter().find(|own| own.0 == field).map(|own| own.1)
    }

    pub(super) fn all_own(&self) -> impl Iterator<Item = (usize, GroupId)> {
        self.own.iter().copied()
    }

    /// Returns whether that was a change.
    pub(super) fn set_common(&mut self, group: Option<GroupId>) -> bool {
        std::mem::replace(&mut self.common, group) != group
    }

    /// Returns whether that was a change.
    pub(super) fn set_own(&mut self, field: usize, group: Option<GroupId>) -> bool {
        let is_change = self.own(field) != group;
        if is_change {
            let others = self.own.iter().copied().filter(|own| own.0 != field);
            self.own = others.chain(group.map(|group| (field, group))).collect();
        }
        is_change
    }

    /// A mask of the fields whose group passes a test.
    #[inline]
    pub(crate) fn fields_of(&self, passes: impl Fn(GroupId) -> bool) -> u64 {
        let common = if self.common.is_some_and(&passes) { u64::MAX } else { 0 };
        self.own.iter().fold(common, |mask, &(field, group)| mask & !(1 << field) | u64::from(passes(group)) << field)
    }
}
