//! Several workloads as commands print them: a table, and a release's verdict as text or JSON.

use serde::Serialize;

use super::json::{self, CauseLine};
use super::text;
use crate::command::Command;
use crate::document::Document;
use crate::document::line::Ink;
use crate::rollout::diagnosis::causes::UndoHelps;
use crate::rollout::diagnosis::notes::Note;
use crate::rollout::diagnosis::state::State;
use crate::rollout::health::{Judged, Standing};
use crate::rollout::model::ObjectId;
use crate::rollout::model::release::Status;
use crate::rollout::report::list::WorkloadRow;
use crate::rollout::report::release::argo::children::Child;
use crate::rollout::report::release::{ReleaseReport, SharedCause, argo};
use crate::rollout::{Name, Time};
use crate::text::{age, clip, span};

const HEADLINE_WIDTH: usize = 100;
/// The label of a member that failed, and that `--undo-on-failure` took back.
pub const UNDONE: &str = "undone";

/// The members, with rows for other objects first.
fn table<'a>(
    rows: impl Iterator<Item = &'a WorkloadRow> + Clone,
    objects: &[&Judged],
    children: Vec<Child>,
    now: Time,
) -> Document {
    let first = rows.clone().next().map(|row| &row.target.namespace);
    let skipped = usize::from(rows.clone().all(|row| Some(&row.target.namespace) == first));
    let cells = |row: &WorkloadRow| {
        let since = row.since.map(|since| age(now - since)).unwrap_or_default();
        [row.target.namespace.clone(), row.target.reference(), row.word(), since, row.counts(), detail(row)]
    };
    let head = ["NAMESPACE", "NAME", "STATE", "FOR", "AVAILABLE", ""].map(String::from);
    let object = |object: &&Judged| {
        let since = object.since.map(|since| age(now - since)).unwrap_or_default();
        let headline = || clip(&crate::secret::mask(&object.headline), HEADLINE_WIDTH).into();
        let detail = object.cause.as_ref().map_or_else(headline, |cause| cause.code.to_string());
        [object.id.namespace.to_string(), object.id.reference(), object.word(), since, String::new(), detail]
    };
    let child = |child: &Child| {
        let (namespace, state) = (child.id.namespace.to_string(), child.state.to_string());
        [namespace, child.reference(), state, String::new(), String::new(), child.commits.clone()]
    };
    let body: Vec<_> = objects.iter().map(object).chain(children.iter().map(child)).chain(rows.map(cells)).collect();
    let mut table = Document::default();
    // The headlines are masked already, and the rest is names and codes.
    let verbatim = |cells: [String; 6]| cells.into_iter().map(|cell| Ink::Plain.verbatim(cell));
    if !body.is_empty() {
        table.table(&[], [head].into_iter().chain(body).map(|cells| verbatim(cells).skip(skipped)));
    }
    table
}

fn detail(row: &WorkloadRow) -> String {
    let headline = || clip(&crate::secret::mask(&row.headline), HEADLINE_WIDTH).into();
    row.cause.map_or_else(headline, |code| code.to_string())
}

/// The table of the members, with the diagnosis under it.
pub fn ending(report: &ReleaseReport) -> Document {
    let mut head = Vec::new();
    if let Some(record) = &report.record {
        let held = report.since.map(|since| format!(" for {}", span(report.now - since))).unwrap_or_default();
        head.push(format!("{} in {} is {}{held}", report.subject.name, report.subject.namespace, report.state));
        let changes = record.from.map(|_| format!(": {}", report.changes())).unwrap_or_default();
        head.extend([format!("  {} ({}){changes}", record.revisions(), record.status.word()), String::new()]);
    }
    if let Some(owner) = report.owner.as_ref().filter(|_| report.application.is_some()) {
        head.push(format!("{} in {} is {}", report.subject.name, report.subject.namespace, report.state));
        head.extend([format!("  {}  {}", owner.revisions, report.changes()).trim_end().into(), String::new()]);
    }
    let objects: Vec<_> = report.objects.objects.iter().filter(|object| object.needs_attention()).collect();
    let children = report.application.iter().flat_map(|watched| argo::children::of(watched, report.now));
    let table = table(report.members.iter().map(|member| &member.row), &objects, children.collect(), report.now);
    let mut document = Document::from_iter(head);
    document.append(table).lines(report.quiet_objects().map(|quiet| format!("{quiet}.")));
    for SharedCause { cause, context, .. } in &report.causes {
        document.append(text::cause(cause, context.as_ref()));
    }
    document.section("Notes", report.notes.iter().map(text::note).collect());
    document.section("Undo", undo_commands(report).into_iter().map(text::verbatim).collect());
    document
}

fn undo_commands(report: &ReleaseReport) -> Vec<Command> {
    let may_help = report.state.troubled() && report.causes.iter().any(|it| it.cause.undo_helps != UndoHelps::No);
    if let Some(watched) = &report.application {
        return may_help.then(|| argo::command(&watched.application, "undo")).into_iter().collect();
    }
    let Some(record) = &report.record else {
        let left = report.rollouts().filter(|(member, _)| member.row.label != Some(UNDONE));
        return left.filter_map(|(_, rollout)| text::undo_command(rollout)).collect();
    };
    let undo = Command::rolltop(&["undo", &report.subject.name, "-n", &record.namespace]);
    (may_help && record.from.is_some()).then_some(undo).into_iter().collect()
}

/// Its fields are a contract: add to them, rename nothing.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseLine {
    schema: u8,
    time: String,
    freshness: &'static str,
    kind: &'static str,
    namespace: String,
    name: String,
    state: State,
    summary: String,
    revision: Option<u32>,
    helm_status: Option<Status>,
    /// Of an Argo CD Application: one for each source.
    #[serde(skip_serializing_if = "Option::is_none")]
    commits: Option<Vec<Name>>,
    changes: Vec<String>,
    causes: Vec<SharedCauseLine>,
    notes: Vec<Note>,
    members: Vec<MemberLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct SharedCauseLine {
    #[serde(flatten)]
    cause: CauseLine,
    members: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct MemberLine {
    kind: Name,
    namespace: Name,
    name: Name,
    /// A state, or `exists` for one that has no say in the verdict.
    state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<String>,
}

impl ReleaseLine {
    pub fn new(report: &ReleaseReport) -> Self {
        let (record, app) = (report.record.as_ref(), report.application.as_ref());
        let cause = |shared: &SharedCause| SharedCauseLine {
            cause: CauseLine::from(&shared.cause.clone().noting(shared.context.clone())),
            members: shared.members.iter().map(ObjectId::reference).collect(),
        };
        let line = |id: &ObjectId, state, owner: Option<&ObjectId>| {
            let ObjectId { kind, namespace, name, .. } = id.clone();
            MemberLine { kind, namespace, name, state, owner: owner.map(ObjectId::reference) }
        };
        let workloads = report.members.iter().filter(|member| member.counts || member.owner.is_some());
        let workloads = workloads.map(|member| line(&member.id, member.row.state.to_string(), member.owner.as_ref()));
        let objects = report.objects.objects.iter().filter(|object| object.standing != Standing::Absent);
        Self {
            schema: 1,
            time: json::timestamp(report.now),
            freshness: json::freshness(&report.freshness),
            kind: "Release",
            namespace: report.subject.namespace.clone(),
            name: record
                .map(|it| &it.name)
                .or(app.map(|it| &it.application.metadata.name))
                .unwrap_or(&report.subject.name)
                .clone(),
            commits: app.map(|watched| argo::commits::before_and_latest(watched).1.all().into()),
            state: report.state,
            summary: report.summary(),
            revision: record.map(|record| record.revision),
            helm_status: record.map(|record| record.status),
            changes: record.iter().flat_map(|record| &record.changes).map(ToString::to_string).collect(),
            causes: report.causes.iter().map(cause).collect(),
            notes: report.notes.clone(),
            members: workloads.chain(objects.map(|object| line(&object.id, object.word(), None))).collect(),
        }
    }

    /// Without what changes by the clock alone, for telling whether there is news.
    pub fn timeless(self) -> Self {
        Self { time: String::new(), ..self }
    }
}
