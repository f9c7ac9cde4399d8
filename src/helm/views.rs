//! What the dashboard shows of a release: lines with the secrets masked, and nothing else of what was read.

use anyhow::{Context, Result};

use super::render::{self, Detail};
use super::{History, Inspection, Release, Values, ValuesDiff, manifest};
use crate::document::line::{Line, Tone};

/// Revisions of the workload, each standing for the release revision that rendered it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Choice {
    /// Without one, the release's latest.
    pub shown: Option<u64>,
    /// What to compare it with. Without one, the release revision before it.
    pub marked: Option<u64>,
}

pub struct Views {
    pub values: Vec<Line>,
    pub history: Vec<Line>,
    pub diff: Vec<Line>,
    /// YAML, or why there is none.
    pub manifest: Result<String, String>,
    /// The note `manifest-drift`.
    pub drift: Option<String>,
}

impl Views {
    pub fn new(inspection: &Inspection, choice: Choice) -> Self {
        let (masker, now) = (inspection.masker(), inspection.now);
        let shown = || rendered(inspection, choice.shown);
        let or_why =
            |lines: Result<Vec<Line>>| lines.unwrap_or_else(|error| vec![Tone::Warning.line(format!("{error:#}"))]);
        let values =
            shown().and_then(|release| Values::of_release(inspection, choice.shown.map(|_| release.revision), &masker));
        let diff = shown().and_then(|to| {
            let from = match choice.marked {
                Some(_) => rendered(inspection, choice.marked)?,
                None => inspection
                    .before(to)
                    .with_context(|| format!("no readable revision comes before #{}", to.revision))?,
            };
            ValuesDiff::new(from, to, &masker)
        });
        Self {
            values: or_why(values.map(|values| render::values(&values, Detail::All, now))),
            history: render::history(&History::new(inspection, &masker), now),
            diff: or_why(diff.map(|diff| render::diff(&diff))),
            manifest: shown().map(|release| masker.manifest(&release.manifest)).map_err(|error| format!("{error:#}")),
            drift: inspection.drift(None, &masker).and_then(|drift| drift.summary()),
        }
    }
}

fn rendered(inspection: &Inspection, workload_revision: Option<u64>) -> Result<&Release> {
    let Some(number) = workload_revision else { return inspection.release(None) };
    let [namespace, name] = manifest::identity(&inspection.workload);
    let template = inspection.templates.iter().flatten().find(|(revision, _)| *revision == number);
    let origin = template
        .and_then(|(_, template)| manifest::origin(&inspection.releases, inspection.kind, namespace, name, template));
    let origin = origin
        .with_context(|| format!("no stored Helm revision rendered the {}'s revision {number}", inspection.kind))?;
    inspection.release(Some(origin.revision))
}
