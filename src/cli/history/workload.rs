//! The history of a workload: its revisions, and the edits that made none.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use crate::cli::output::{self, Format};
use crate::cli::report::json::{RevisionLine, timestamp};
use crate::cli::revision::{self, Pick};
use crate::cli::target::Target;
use crate::cluster::Link;
use crate::document::{Document, diff};
use crate::rollout::Name;
use crate::rollout::model::RevisionNumber;
use crate::rollout::report::Rollout;
use crate::rollout::revisions::history::{Entry, RevisionInfo};
use crate::rollout::tracker::{Edit, EditKind};
use crate::secret;
use crate::text::{age, clip};

const CHANGES_WIDTH: usize = 60;

pub async fn print(link: &Link, target: &Target, revision: Option<Pick>, format: Format) -> Result<()> {
    let (_, rollout) = revision::look(link, target, &[Pick::LastGood]).await?;
    rollout.history.revisions().for_each(|revision| revision.template.learn_secrets());
    // As with kubectl, revision 0 means all of them.
    let one = revision.filter(|pick| *pick != Pick::Previous).map(|pick| pick.find(&rollout)).transpose()?;
    Ok(match (format, one) {
        (Format::Json, _) => output::json(&Line::new(&rollout, one)),
        (Format::Text, Some(revision)) => output::document(&details(&rollout, revision)),
        (Format::Text, None) => output::document(&timeline(&rollout)),
    }?)
}

fn outcome(rollout: &Rollout, revision: &RevisionInfo) -> Option<String> {
    if revision.current && rollout.pods_known { Some(rollout.state.to_string()) } else { revision.outcome() }
}

fn change_cause(revision: &RevisionInfo) -> String {
    let inherited = if revision.inherited_cause { " (inherited)" } else { "" };
    revision.change_cause().map(|cause| format!("{cause}{inherited}")).unwrap_or_default()
}

fn number(revision: &RevisionInfo) -> String {
    let formerly: Vec<_> = revision.formerly.iter().rev().take(3).map(ToString::to_string).collect();
    match formerly.is_empty() {
        true => revision.number.to_string(),
        false => format!("{} (was {})", revision.number, formerly.join(", ")),
    }
}

fn timeline(rollout: &Rollout) -> Document {
    let who = |manager: &Option<Name>| manager.as_deref().unwrap_or_default().to_owned();
    let none = String::new;
    let row = |entry: &Entry| match entry {
        Entry::Revision(revision) => vec![
            number(revision),
            revision.began.map(|began| age(rollout.now - began)).unwrap_or_default(),
            outcome(rollout, revision).unwrap_or_default(),
            clip(&revision.summary(), CHANGES_WIDTH).into(),
            who(&revision.author),
            change_cause(revision),
        ],
        Entry::Pruned(gone) => {
            let (first, last) = (gone.start(), gone.end());
            vec![if first == last { first.to_string() } else { format!("{first}-{last}") }, none(), "pruned".into()]
        }
        Entry::Edit(edit) => {
            let what = format!("{}{}", edit.kind, edit.reach(&rollout.workload.template));
            vec!["·".into(), edit.age(rollout.now), none(), what, who(&edit.by)]
        }
    };
    let titles = ["REVISION", "AGE", "OUTCOME", "CHANGES", "BY", "CHANGE-CAUSE"];
    let waiting = rollout.current().is_none().then(|| {
        let changes = rollout.history.waiting_summary(&rollout.workload.template);
        vec!["next".into(), none(), "waiting".into(), clip(&changes, CHANGES_WIDTH).into()]
    });
    let mut document = Document::from_iter([rollout.workload.target.qualified_name()]);
    document.table(&titles, waiting.into_iter().chain(rollout.history.entries.iter().map(row)));
    if let Some(good) = rollout.last_good() {
        document.blank().line(format!("Last good: revision {} ({}).", good.revision, good.why));
    }
    document
}

fn details(rollout: &Rollout, revision: &RevisionInfo) -> Document {
    let object = format!("{}:", rollout.workload.target.kind.revision_kind());
    let facts = [
        ("Revision:", Some(number(revision))),
        (object.as_str(), Some(revision.name.to_string())),
        ("Began:", revision.began.map(|began| format!("{} ({} ago)", timestamp(began), age(rollout.now - began)))),
        ("By:", revision.author.as_ref().map(Name::to_string)),
        ("Outcome:", outcome(rollout, revision)),
        ("Changes:", revision.changes.is_some().then(|| revision.summary())),
        ("Change-cause:", Some(change_cause(revision)).filter(|cause| !cause.is_empty())),
    ];
    let mut document = Document::from_iter([rollout.workload.target.qualified_name()]);
    document.table(&[], facts.into_iter().filter_map(|(name, fact)| Some([name.into(), fact?])));
    document.item("Pod template:", diff::yaml(revision.template.plain()).into_iter().collect());
    document
}

/// The fields are a contract: add to them, rename nothing.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    schema: u8,
    namespace: &'a str,
    name: &'a str,
    revision: Option<RevisionNumber>,
    last_good: Option<RevisionNumber>,
    revisions: Vec<FullRevision<'a>>,
    pruned: Vec<Gap>,
    edits: Vec<EditLine<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FullRevision<'a> {
    #[serde(flatten)]
    brief: RevisionLine,
    change_cause_inherited: bool,
    current: bool,
    time: Option<String>,
    by: Option<&'a Name>,
    outcome: Option<String>,
    changes: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    template: Option<Value>,
}

#[derive(Serialize)]
struct Gap {
    from: RevisionNumber,
    to: RevisionNumber,
}

#[derive(Serialize)]
struct EditLine<'a> {
    kind: &'static str,
    summary: String,
    time: Option<String>,
    by: Option<&'a Name>,
}

impl<'a> From<&'a Edit> for EditLine<'a> {
    fn from(edit: &'a Edit) -> Self {
        let kind = match edit.kind {
            EditKind::Scaled { .. } => "scaled",
            EditKind::Paused => "paused",
            EditKind::Resumed => "resumed",
            EditKind::Strategy(_) => "strategy",
            EditKind::Config(_) => "config",
        };
        Self {
            kind,
            summary: edit.kind.to_string(),
            time: edit.dated.then(|| timestamp(edit.at)),
            by: edit.by.as_ref(),
        }
    }
}

impl<'a> Line<'a> {
    fn new(rollout: &'a Rollout, one: Option<&'a RevisionInfo>) -> Self {
        let full = |revision: &'a RevisionInfo| FullRevision {
            brief: revision.into(),
            change_cause_inherited: revision.inherited_cause,
            current: revision.current,
            time: revision.began.map(timestamp),
            by: revision.author.as_ref(),
            outcome: outcome(rollout, revision),
            changes: revision.changes.as_ref().map(|changes| changes.iter().map(ToString::to_string).collect()),
            template: one.map(|_| secret::masked(revision.template.plain())),
        };
        let Target { namespace, name, .. } = &rollout.workload.target;
        let mut line = Self {
            schema: 1,
            namespace,
            name,
            revision: rollout.revision(),
            last_good: rollout.last_good().map(|good| good.revision),
            revisions: one.map(full).into_iter().collect(),
            pruned: Vec::new(),
            edits: Vec::new(),
        };
        for entry in rollout.history.entries.iter().filter(|_| one.is_none()) {
            match entry {
                Entry::Revision(revision) => line.revisions.push(full(revision)),
                Entry::Pruned(gone) => line.pruned.push(Gap { from: *gone.start(), to: *gone.end() }),
                Entry::Edit(edit) => line.edits.push(edit.into()),
            }
        }
        line
    }
}
