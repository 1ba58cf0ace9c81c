//! A `Transform` as the engine has it.

use bevy_math::{Quat, Vec3};
use bevy_transform::components::Transform;
use repgraph::__private::{ClassDescriptor, Hints};
use repgraph::{ActorId, Client, Replicate};

/// Every class has one, since a position cannot be in an optional component.
#[derive(Replicate, Clone, Copy)]
pub(crate) struct Pose {
    pub(crate) translation: [f32; 3],
    pub(crate) rotation: repgraph::Quat,
    /// `None` if the entity has no `Transform`.
    pub(crate) scale: Option<[f32; 3]>,
}

impl Pose {
    /// As the derive's, with a precision that is known only at run time.
    pub(crate) fn descriptor(precision: f64) -> repgraph::Result<ClassDescriptor> {
        let (mut pose, plain, mut rounded) =
            (ClassDescriptor::new::<Self>("Transform", &[]), Hints::default(), Hints::default());
        rounded.precision = Some(precision);
        pose.property::<[f32; 3]>("translation", &[], &rounded)?.position = true;
        pose.property::<repgraph::Quat>("rotation", &[], &plain)?;
        pose.property::<Option<[f32; 3]>>("scale", &[], &plain)?;
        Ok(pose)
    }

    pub(crate) fn of(transform: Option<&Transform>) -> Self {
        let Transform { translation, rotation, .. } = transform.copied().unwrap_or_default();
        let (rotation, scale) =
            (repgraph::Quat::from_array(rotation.to_array()), transform.map(|it| it.scale.to_array()));
        Self { translation: translation.to_array(), rotation, scale }
    }

    pub(crate) fn to_transform(self) -> Option<Transform> {
        let (translation, rotation) = (Vec3::from_array(self.translation), Quat::from_array(self.rotation.to_array()));
        Some(Transform { translation, rotation, scale: Vec3::from_array(self.scale?) })
    }

    pub(crate) fn sample(client: &Client, id: ActorId) -> Option<Self> {
        let (translation, rotation) = (client.sample(id, Self::TRANSLATION)?, client.sample(id, Self::ROTATION)?);
        Some(Self { translation, rotation, scale: client.get(id, Self::SCALE)? })
    }
}
