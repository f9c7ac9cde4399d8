//! What differs between two revisions of a Helm release, or two commits of an Application.

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use crate::change::argo;
use crate::change::offer::{self, Offer};
use crate::cli::exit::Usage;
use crate::cli::output::{self, Format};
use crate::cli::revision::Pick;
use crate::cluster::{Link, helm};
use crate::document::{self, Document, diff};
use crate::helm::{ReleaseId, changes};
use crate::rollout::model::difference;
use crate::rollout::report::release::ReleaseReport;
use crate::rollout::report::release::argo::commits;
use crate::watch::WayBack;

const ONLY_TEMPLATES: &str = "Only pod templates are compared: Argo CD keeps no manifests in the cluster.";

/// Its fields are a contract: add to them, rename nothing.
#[derive(Serialize)]
struct Line<'a> {
    schema: u8,
    kind: &'static str,
    namespace: &'a str,
    name: &'a str,
    from: &'a str,
    to: &'a str,
    changes: &'a [String],
}

pub struct Compared {
    /// `#13` and `#14`, or two commits.
    revisions: [String; 2],
    changes: Vec<String>,
    document: Document,
}

impl Compared {
    pub fn print(self, report: &ReleaseReport, format: Format) -> std::io::Result<()> {
        let (subject, [from, to]) = (&report.subject, &self.revisions);
        if format == Format::Text {
            let same = if self.changes.is_empty() { ": no difference" } else { "" };
            let title = format!("{} {from} → {to}{same}", subject.name);
            return output::document(Document::from_iter([title]).append(self.document));
        }
        output::json(&Line {
            schema: 1,
            kind: "Release",
            namespace: &subject.namespace,
            name: subject.name.rsplit('/').next().unwrap_or_default(),
            from: from.trim_start_matches('#'),
            to: to.trim_start_matches('#'),
            changes: &self.changes,
        })
    }
}

pub async fn of_helm(link: &Link, id: ReleaseId, report: &ReleaseReport, picks: &[Pick]) -> Result<Compared> {
    let (client, record) = (&link.client, report.record.as_ref().with_context(|| report.summary())?);
    let stored = helm::revisions(client, &id).await?;
    let read = async |pick: Pick| {
        let number = match pick {
            Pick::Number(number) => number,
            Pick::Previous => record.from.context("There is no earlier revision to compare it with.")?.into(),
            Pick::LastGood => {
                match Offer::of_release(client, &WayBack::HelmRollback(id.clone()), report, None, false).await {
                    Offer { chosen: Some(offer::Pick::Release(number)), .. } => number.into(),
                    Offer { change, .. } => bail!(change.err().map(|why| why.to_string()).unwrap_or_default()),
                }
            }
        };
        let one = stored.iter().find(|stored| i64::from(stored.revision) == number);
        let one =
            one.with_context(|| format!("Helm has no revision {number} of this release; see rolltop history."))?;
        Ok(helm::read(client, one).await?)
    };
    let from = read(picks.first().copied().unwrap_or(Pick::Previous)).await?;
    let to = read(picks.get(1).copied().unwrap_or(Pick::Number(record.revision.into()))).await?;
    let changes = changes::between(&from, &to);
    Ok(Compared {
        revisions: [from.revision, to.revision].map(|number| format!("#{number}")),
        document: document::release::changes(&changes),
        changes: changes.iter().map(ToString::to_string).collect(),
    })
}

/// `wanted` are the commits, or `last-good`.
pub fn of_application(report: &ReleaseReport, wanted: &[String]) -> Result<Compared> {
    ensure!(wanted.len() <= 2, Usage("give at most two commits".into()));
    let watched = report.application.as_ref().with_context(|| report.summary())?;
    let history = commits::history(watched, &report.members);
    let named = |word: &String| match word.as_str() {
        "last-good" => commits::last_good(&history).context("No earlier commit is good; see rolltop history."),
        commit => {
            let id = argo::entry_of(report, commit).map_err(anyhow::Error::msg)?;
            history.iter().find(|synced| synced.entry.id == id).context("That commit has left the history.")
        }
    };
    let previous =
        || history.iter().find(|it| !it.is_current).context("There is no earlier commit to compare it with.");
    let (from, to) = (wanted.first().map_or_else(previous, named)?, wanted.get(1).map(named).transpose()?);
    let latest = commits::before_and_latest(watched).1;
    let revisions = [&from.entry.commits, to.map_or(latest, |to| &to.entry.commits)].map(ToString::to_string);
    let mut compared = Compared { revisions, changes: Vec::new(), document: Document::default() };
    for (at, (rollout, old)) in from.revisions.iter().enumerate() {
        let name = rollout.workload.target.reference();
        let new = to.map_or(Some(&rollout.workload.template), |to| Some(&to.revisions.get(at)?.1?.template));
        let Some((old, new)) = old.map(|old| &old.template).zip(new) else {
            compared.changes.push(format!("{name} has no revision from that time"));
            compared.document.line(format!("{name} has no revision from that time."));
            continue;
        };
        let differences = difference::between(old, new);
        if !differences.is_empty() {
            compared.changes.extend(differences.iter().map(|difference| format!("{name} {difference}")));
            compared.document.item(name, diff::templates(old, new).into_iter().collect());
        }
    }
    compared.document.blank().line(ONLY_TEMPLATES);
    Ok(compared)
}
