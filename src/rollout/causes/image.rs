//! `image-pull`.

use super::{Cause, CauseCode, UndoHelps};
use crate::rollout::pending::Group;
use crate::rollout::scene::Scene;

pub fn pull(_: &Scene, group: &Group) -> Option<Cause> {
    let status = group.status().filter(|status| status.pull_error.is_some() || group.reason == "ImagePullBackOff")?;
    let image = &group.pods.first()?.build.containers.iter().find(|container| container.name == status.name)?.image;
    let fix = "Check the image's name and tag, and the pull secret.".into();
    let cause = Cause::of(group, CauseCode::ImagePull, format!("The image {image} cannot be pulled."), fix);
    Some(Cause { undo_helps: UndoHelps::Yes, ..cause })
}
