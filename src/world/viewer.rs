//! A camera.

use glam::Vec3;

use crate::error::{Error, Result, ValueError};
use crate::ids::{Actor, SpaceId};

/// A camera. A connection has one, or several for split screen.
///
/// The default one has no position, so it sees no actor by distance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Viewer {
    /// NaN for none.
    pub(crate) eye: [f32; 3],
    /// Of length one, or NaN for none.
    pub(crate) forward: [f32; 3],
    pub(crate) space: SpaceId,
    pub(super) follows: bool,
    is_valid: bool,
    pub(crate) controller: Option<Actor>,
    pub(crate) target: Option<Actor>,
}

impl Default for Viewer {
    fn default() -> Self {
        let (eye, forward) = ([f32::NAN; 3], [f32::NAN; 3]);
        Self { eye, forward, space: SpaceId::default(), follows: false, is_valid: true, controller: None, target: None }
    }
}

#[inline]
fn is_finite(vector: [f32; 3]) -> bool {
    vector.iter().all(|axis| axis.is_finite())
}

impl Viewer {
    /// A viewer at a position, in the default space, with no direction.
    #[inline]
    pub fn at(position: impl Into<[f32; 3]>) -> Self {
        let eye = position.into();
        Self { eye, is_valid: is_finite(eye), ..Self::default() }
    }

    /// A viewer that has this view target, and goes wherever it goes, into other spaces too.
    pub fn following(target: Actor) -> Self {
        Self { follows: true, target: Some(target), ..Self::default() }
    }

    /// Gives it a direction, of any length. Zero is none.
    #[must_use]
    #[inline]
    pub fn facing(self, direction: impl Into<[f32; 3]>) -> Self {
        let direction = direction.into();
        let forward = Vec3::from(direction).try_normalize().unwrap_or(Vec3::NAN).into();
        Self { forward, is_valid: self.is_valid && is_finite(direction), ..self }
    }

    /// Puts it in a space.
    #[must_use]
    pub fn in_space(self, space: SpaceId) -> Self {
        Self { space, ..self }
    }

    /// Gives it a controller actor, which is then relevant.
    #[must_use]
    pub fn with_controller(self, controller: Actor) -> Self {
        Self { controller: Some(controller), ..self }
    }

    /// Gives it a view target, which is then relevant, with what it owns and instigated.
    #[must_use]
    pub fn with_target(self, target: Actor) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Where it is.
    pub fn position(&self) -> Option<Vec3> {
        is_finite(self.eye).then_some(self.eye.into())
    }

    /// Where it looks, with length one.
    pub fn direction(&self) -> Option<Vec3> {
        is_finite(self.forward).then_some(self.forward.into())
    }

    /// The space that it is in.
    pub fn space(&self) -> SpaceId {
        self.space
    }

    /// The viewer's controller.
    pub fn controller(&self) -> Option<Actor> {
        self.controller
    }

    /// The viewer's view target.
    pub fn target(&self) -> Option<Actor> {
        self.target
    }

    /// The controller and the view target.
    #[inline]
    pub(crate) fn actors(&self) -> impl Iterator<Item = Actor> {
        [self.controller, self.target].into_iter().flatten()
    }

    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        let bad =
            || Error::Value { place: "the viewer's position or direction".into(), problem: ValueError::NotFinite };
        if self.is_valid { Ok(()) } else { Err(bad()) }
    }
}
