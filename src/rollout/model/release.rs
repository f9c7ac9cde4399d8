//! What Helm's records say of a release. No secret value is in here, so it can be shown and recorded.

mod asked;
mod name;

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Time;
pub use super::diff::{FieldChange, is_checksum};
use super::meta::{self, Stamp};
use super::shape::api_shape;
use super::spec::{ConfigKind, ConfigRef};
use super::{Kind, Name, ObjectId};
pub use asked::{Asked, Touch, is_hook};
pub use name::{ReleaseName, Tool};

api_shape! {
    /// The latest revision.
    struct Record {
        namespace: String,
        name: String,
        revision: u32,
        status: Status,
        /// When Helm began it, by the API server's clock.
        creation_timestamp: Option<Stamp>,
        /// The same by the clock of Helm's machine.
        start_time: Option<Stamp>,
        /// When Helm last wrote the record, by the same clock.
        update_time: Option<Stamp>,
        /// Helm's description, which holds the error of a failed revision.
        message: String,
        is_rollback: bool,
        /// Whether any of its changes has reached the cluster.
        applied: bool,
        /// The live objects have shown that for every change. Otherwise it is partly what Helm's record suggests.
        is_verified: bool,
        /// The objects whose change has not reached the cluster.
        not_applied: Vec<Listed>,
        /// A hook that runs last has begun.
        runs_last_hooks: bool,
        /// The revision that it replaces, and what differs from it.
        from: Option<u32>,
        changes: Vec<ObjectChange>,
        members: Vec<Listed>,
        /// Every object of the revision, and those that it takes out.
        objects: Vec<Asked>,
        /// Only in recordings before format 3: the objects that were not followed.
        unchecked: Vec<ObjectName>,
    }
    /// A member, as its owner lists it.
    struct Listed {
        #[serde(rename = "apiGroup")] group: Name,
        kind: Name,
        namespace: String,
        name: String,
        hook: Option<Hook>,
        /// It need not exist: Helm has not finished, or it is a Job that may have deleted itself.
        optional: bool,
        /// The release's Services that are meant to send to it.
        services: Vec<ObjectName>,
    }
    struct Hook {
        /// Such as `pre-upgrade`.
        #[serde(rename = "type")] event: Name,
        /// How Helm saw it end in this revision, if it has said so yet.
        succeeded: Option<bool>,
    }
    struct ObjectName { kind: Name, name: Name }
    struct ObjectChange {
        kind: Name,
        /// Empty in recordings of format 2.
        namespace: Name,
        name: Name,
        #[serde(rename = "type")] verb: Verb,
        is_hook: bool,
        fields: Vec<FieldChange>,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Deletes,
    #[default]
    Changes,
    Creates,
    /// It is no longer part of the release, and Helm does not delete it.
    Drops,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "&str", from = "Name")]
pub enum Status {
    Deployed,
    Superseded,
    Failed,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Uninstalling,
    Uninstalled,
    #[default]
    Unknown,
}

impl Status {
    const WORDS: [(Self, &str); 8] = [
        (Self::Deployed, "deployed"),
        (Self::Superseded, "superseded"),
        (Self::Failed, "failed"),
        (Self::PendingInstall, "pending-install"),
        (Self::PendingUpgrade, "pending-upgrade"),
        (Self::PendingRollback, "pending-rollback"),
        (Self::Uninstalling, "uninstalling"),
        (Self::Uninstalled, "uninstalled"),
    ];

    pub fn parse(word: &str) -> Self {
        Self::WORDS.iter().find(|known| known.1 == word).map_or(Self::Unknown, |known| known.0)
    }

    pub fn word(self) -> &'static str {
        Self::WORDS.iter().find(|known| known.0 == self).map_or("unknown", |known| known.1)
    }

    /// Helm refuses to upgrade a release whose latest revision is pending.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::PendingInstall | Self::PendingUpgrade | Self::PendingRollback)
    }

    /// Whether Helm finished applying it.
    pub fn succeeded(self) -> bool {
        matches!(self, Self::Deployed | Self::Superseded)
    }
}

impl From<Status> for &str {
    fn from(status: Status) -> Self {
        status.word()
    }
}

impl From<Name> for Status {
    fn from(word: Name) -> Self {
        Self::parse(&word)
    }
}

impl Record {
    pub fn began(&self) -> Option<Time> {
        meta::time(self.start_time.or(self.creation_timestamp))
    }

    /// When Helm was done with it.
    pub fn finished(&self) -> Option<Time> {
        meta::time(self.update_time).max(self.began()).filter(|_| !self.status.is_pending())
    }

    /// `#13 → #14`.
    pub fn revisions(&self) -> String {
        self.from.map_or_else(|| format!("#{}", self.revision), |from| format!("#{from} → #{}", self.revision))
    }

    /// What it changed, for a narrow column: the keys of config stand without the name of their object.
    pub fn brief(&self) -> String {
        brief(&self.changes)
    }

    /// Whether this revision has changed the object in the cluster.
    pub fn has_changed(&self, id: &ObjectId) -> bool {
        self.applied && self.change_of(id).is_some() && !self.not_applied.iter().any(|it| it.id() == *id)
    }

    /// The objects that it changes, less those that the cluster is known to have as before.
    pub fn applied_objects(&self) -> impl Iterator<Item = &ObjectId> {
        let changed = self.objects.iter().filter(|it| it.touch == Touch::Changed);
        changed.map(|it| &it.id).filter(|id| self.has_changed(id))
    }

    pub fn change_of(&self, id: &ObjectId) -> Option<&ObjectChange> {
        self.changes
            .iter()
            .find(|change| change.name == id.name && change.kind == id.kind && change.is_in(&id.namespace))
    }
}

impl Listed {
    pub fn of(ObjectId { group, kind, namespace, name }: &ObjectId) -> Self {
        let (namespace, name) = (namespace.to_string(), name.to_string());
        Self { group: group.clone(), kind: kind.clone(), namespace, name, ..Self::default() }
    }

    pub fn id(&self) -> ObjectId {
        // Recordings of format 2 leave out every group, and the kind of a Deployment.
        let kind = if self.kind.is_empty() { Kind::default().name().into() } else { self.kind.clone() };
        let (namespace, name) = (self.namespace.as_str().into(), self.name.as_str().into());
        ObjectId { group: self.group.clone(), kind, namespace, name }.with_current_group()
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

impl ObjectChange {
    pub fn is_in(&self, namespace: &str) -> bool {
        self.namespace.is_empty() || self.namespace == namespace
    }

    pub fn is_of(&self, config: &ConfigRef) -> bool {
        let kind = match config.kind {
            ConfigKind::ConfigMap => "ConfigMap",
            ConfigKind::Secret => "Secret",
        };
        self.kind == kind && self.name == config.name
    }

    pub fn is_config(&self) -> bool {
        matches!(self.kind.as_str(), "ConfigMap" | "Secret") && !self.is_hook
    }

    /// `ConfigMap settings`, or `hook Job migrate`.
    pub fn subject(&self) -> String {
        format!("{}{} {}", if self.is_hook { "hook " } else { "" }, self.kind, self.name)
    }

    /// What became of the object as a whole. None if only its fields changed.
    pub fn fate(&self) -> Option<&'static str> {
        match self.verb {
            Verb::Changes => None,
            Verb::Creates => Some("added"),
            Verb::Drops if !self.is_hook => Some("left the release and was kept"),
            Verb::Deletes | Verb::Drops => Some("removed"),
        }
    }
}

/// `deletes ConfigMap old`, or `changes Service web (selector.app: web → wbe)`.
impl fmt::Display for ObjectChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verb = match self.verb {
            Verb::Deletes => "deletes",
            Verb::Changes => "changes",
            Verb::Creates => "creates",
            Verb::Drops => "drops",
        };
        write!(f, "{verb} {}", self.subject())?;
        match self.fields.as_slice() {
            [] if self.verb == Verb::Drops && !self.is_hook => f.write_str(" (it is kept in the cluster)"),
            [] => Ok(()),
            [only] => write!(f, " ({only})"),
            [first, second] => write!(f, " ({first}, {second})"),
            [first, rest @ ..] => write!(f, " ({first}, and {} more)", rest.len()),
        }
    }
}

/// Many changes in one line, with config first. Where config has changed, its checksums tell nothing more.
pub fn summary<'a>(changes: impl IntoIterator<Item = &'a ObjectChange>) -> String {
    let (configs, others): (Vec<_>, Vec<_>) = changes.into_iter().partition(|change| change.is_config());
    let mut parts = Vec::new();
    for change in configs.iter().chain(&others) {
        let is_workload = Kind::of_object("", &change.kind).is_some() && !change.is_hook;
        let subject = if is_workload { change.name.to_string() } else { change.subject() };
        parts.extend(change.fate().map(|fate| format!("{} {fate}", change.subject())));
        let fields = change.fields.iter().filter(|field| configs.is_empty() || !field.is_checksum());
        parts.extend(fields.map(|field| format!("{subject} {field}")));
    }
    if parts.is_empty() { "no change to its objects".into() } else { parts.join(", ") }
}

/// The same, without the names of the config whose keys changed, and with only the end of a long path.
pub fn brief<'a>(changes: impl IntoIterator<Item = &'a ObjectChange> + Clone) -> String {
    let edited = changes.clone().into_iter().filter(|change| change.is_config() && change.fate().is_none());
    let text =
        edited.fold(summary(changes.clone()), |text, config| text.replace(&format!("{} ", config.subject()), ""));
    let paths = changes.into_iter().filter(|change| !change.is_config()).flat_map(|change| &change.fields);
    paths.fold(text, |text, field| match field.key.rmatch_indices('.').nth(1) {
        Some((at, _)) if field.key[..at].contains('[') => text.replace(field.key.as_str(), &field.key[at + 1..]),
        _ => text,
    })
}
