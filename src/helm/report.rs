//! Where each value came from. Secrets are masked here, before anything is printed or drawn.

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::Value;

use super::chart::Chart;
use super::compute::{self, Computed};
use super::drift::Drift;
use super::history::{self, KeyChange, ValuesDiff};
use super::inputs::{Inputs, Reuse};
use super::inspection::{Inspection, ReleaseSummary};
use super::mask::Masker;
use super::tree::{self, Source, SourceKind, Tree, covers};
use super::usage::{Mentions, Usage};
use super::warnings::{self, Code, Warning};
use super::{Major, Release, Status, Version};
use crate::text;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Values {
    pub release: Option<ReleaseSummary>,
    pub chart: String,
    pub helm_version: Major,
    /// Whose rules were applied.
    pub helm_rules: Version,
    pub values: Vec<Row>,
    pub warnings: Vec<Warning>,
    /// With a release and inputs: whether they give its computed values, and where they do not.
    pub reproduces: Option<bool>,
    pub differences: Vec<KeyChange>,
    pub drift: Option<Drift>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub key: String,
    #[serde(flatten)]
    pub winner: Offer,
    pub shadowed: Vec<Offer>,
    /// A null removed the key, so templates do not see it.
    pub deleted: bool,
    /// The user supplied it, and every source says what the chart's default says.
    pub repeats_default: bool,
    /// Only for values that the user supplied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub near_miss: Option<String>,
    /// A global that Helm copied into a subchart.
    #[serde(skip)]
    pub copy: bool,
}

#[derive(Serialize)]
pub struct Offer {
    pub value: Value,
    #[serde(flatten)]
    pub source: Source,
}

/// The inputs of an upgrade. Without a chart, the release's own is used.
pub struct Upgrade<'a> {
    pub chart: Option<&'a Chart>,
    pub inputs: &'a Inputs,
    pub version: Option<Version>,
}

impl Values {
    /// A stored revision, or the latest.
    pub fn of_release(inspection: &Inspection, revision: Option<u32>, masker: &Masker) -> Result<Self> {
        let release = inspection.release(revision)?;
        let version = Version::newest(release.written_by);
        let mut report = Self::new(&Chart::of(release), &Computed::of(release)?, version, masker);
        report.describe(inspection, release);
        if let Some(diff) = inspection.before(release).and_then(|before| ValuesDiff::new(before, release, masker).ok())
        {
            let by = format!("revision {}", release.revision);
            report.warnings.extend(diff.dropped.iter().map(|change| Warning::dropped(change, &by)));
            if diff.reused_values {
                let summary = format!(
                    "Revision {} probably used --reuse-values: its chart defaults are the values of revision {}.",
                    diff.to_revision, diff.from_revision
                );
                report.warnings.push(Warning::new(Code::DefaultsFrozen, summary));
            }
        }
        report.drift = inspection.drift(revision, masker);
        let drift = report.drift.as_ref().and_then(Drift::summary);
        report.warnings.extend(drift.map(|summary| Warning::new(Code::ManifestDrift, summary)));
        Ok(report)
    }

    /// An install, with no cluster.
    pub fn of_chart(chart: &Chart, inputs: &Inputs, version: Option<Version>, masker: &mut Masker) -> Result<Self> {
        Ok(Self::of_inputs(chart, &Upgrade { chart: Some(chart), inputs, version }, None, Major::Four, masker)?.0)
    }

    /// The next upgrade or, given a revision, the upgrade that made it.
    pub fn of_upgrade(
        inspection: &Inspection,
        revision: Option<u32>,
        upgrade: &Upgrade,
        masker: &mut Masker,
    ) -> Result<Self> {
        let release = inspection.release(revision)?;
        let old = if revision.is_some() { inspection.before(release) } else { inspection.deployed() };
        if old.is_none() && matches!(upgrade.inputs.reuse, Reuse::Everything | Reuse::UserValues) {
            bail!("there are no values to reuse: the revision before {} is not stored", release.revision);
        }
        let own = Chart::of(release);
        let (mut report, computed) =
            Self::of_inputs(upgrade.chart.unwrap_or(&own), upgrade, old, release.written_by, masker)?;
        report.describe(inspection, release);
        report.chart = upgrade.chart.map_or(report.chart, Chart::label);
        report.differences = history::changes(&Computed::of(release)?.values, &computed.values, masker);
        report.reproduces = Some(report.differences.is_empty());
        if let Some(old) = old {
            let dropped = history::dropped(&compute::user_values(old, ""), &computed, masker);
            report.warnings.extend(dropped.iter().map(|change| Warning::dropped(change, "these inputs")));
        }
        let frozen = |before| ValuesDiff::new(before, release, masker).is_ok_and(|diff| diff.reused_values);
        if upgrade.chart.is_none()
            && upgrade.inputs.reuse != Reuse::Everything
            && inspection.before(release).is_some_and(frozen)
        {
            let summary =
                "After --reuse-values a release no longer has the chart's own defaults; give them with --chart.";
            report.warnings.push(Warning::new(Code::DefaultsFrozen, summary.into()));
        }
        Ok(report)
    }

    fn of_inputs(
        chart: &Chart,
        upgrade: &Upgrade,
        old: Option<&Release>,
        assumed: Major,
        masker: &mut Masker,
    ) -> Result<(Self, Computed)> {
        let version = upgrade.version.unwrap_or(Version::newest(assumed));
        let computed = Computed::upgrade(chart, upgrade.inputs, old, version)?;
        computed.layers().for_each(|layer| masker.learn(layer));
        let mut report = Self::new(chart, &computed, version, masker);
        if upgrade.version.is_none() && assumed == Major::Four {
            let differences = |(name, other): (&str, Version)| {
                let other = Computed::upgrade(chart, upgrade.inputs, old, other).ok()?;
                warnings::of_other_helm(name, &computed, &other)
            };
            // A release that Helm 4 wrote will hardly be upgraded by Helm 3.
            let three = old.is_none().then(|| ("3", Version::newest(Major::Three)));
            report.warnings.extend([("4.1", Version::V4_1)].into_iter().chain(three).filter_map(differences));
        }
        Ok((report, computed))
    }

    fn new(chart: &Chart, computed: &Computed, version: Version, masker: &Masker) -> Self {
        let mentions = Mentions::new(chart, &computed.values);
        let defaults = computed.defaults();
        let row = |path: Vec<&str>, tree: &Tree, deleted: bool| {
            let offer = |tree: &Tree| Offer { value: masker.value(&path, tree.value()), source: tree.source.clone() };
            let shadowed: Vec<_> = computed.shadowed(&path, tree).into_iter().map(offer).collect();
            let above = computed.inherited(&path);
            let copy =
                above.iter().filter_map(|path| tree::find(&computed.values, path)).any(|t| t.source == tree.source);
            let supplied = tree.source.kind != SourceKind::Chart && !copy && !deleted;
            let usage = supplied.then(|| mentions.usage(&path));
            let near_miss = match usage {
                Some(Usage::NotMentioned) => mentions.near_miss(&path),
                Some(Usage::CannotTell) => mentions.likely_slip(&path, &tree.value(), &defaults),
                _ => None,
            };
            let repeats_default = tree.source.kind != SourceKind::Chart && computed.is_always_default(&path);
            Row {
                key: tree::key(&path),
                winner: offer(tree),
                shadowed,
                deleted,
                repeats_default,
                usage,
                near_miss,
                copy,
            }
        };
        let deleted = tree::leaves(&computed.user)
            .filter(|(path, tree)| tree.is_null() && tree::find(&computed.values, path).is_none())
            .map(|(path, tree)| row(path, tree, true));
        let mut values: Vec<_> =
            tree::leaves(&computed.values).map(|(path, tree)| row(path, tree, false)).chain(deleted).collect();
        values.sort_by(|a, b| a.key.cmp(&b.key));
        let missing = computed.missing.iter().map(|name| {
            let summary = format!(
                "Subchart {name} is not in charts/, so its defaults are left out; run `helm dependency build`."
            );
            Warning::new(Code::SubchartMissing, summary)
        });
        let warnings =
            missing.chain(values.iter().filter_map(unused)).chain(warnings::of_overrides(computed, masker)).collect();
        let chart = chart.label();
        Self {
            release: None,
            chart,
            helm_version: version.major,
            helm_rules: version,
            values,
            warnings,
            reproduces: None,
            differences: Vec::new(),
            drift: None,
        }
    }

    fn describe(&mut self, inspection: &Inspection, release: &Release) {
        let summary = inspection.summary(release);
        let deployed = inspection.deployed().filter(|deployed| deployed.status == Status::Deployed);
        let deployed = deployed
            .map_or("No revision is deployed.".into(), |r| format!("Revision {} is the deployed one.", r.revision));
        let (revision, status) = (release.revision, release.status.word());
        let mut first = Vec::new();
        if release.status.is_pending() {
            let text = format!(
                "Revision {revision} is {status}: Helm refuses upgrades until it ends or is rolled back. {deployed}"
            );
            first.push(Warning::new(Code::ReleasePending, text));
        } else if release.status == Status::Failed {
            let why = text::clip(summary.description.trim_end_matches('.'), 300);
            first.push(Warning::new(Code::ReleaseFailed, format!("Revision {revision} failed: {why}. {deployed}")));
        }
        if let Some(argo) = &inspection.argo {
            let text = format!(
                "{argo} also manages this {} and does not update the Helm release, which may be out of date.",
                inspection.kind
            );
            first.push(Warning::new(Code::GitopsManaged, text));
        }
        self.warnings.splice(..0, first);
        self.chart.clone_from(&release.chart);
        self.release = Some(summary);
    }

    /// Keeps what is about one key or the keys inside it.
    pub fn narrow(&mut self, key: &str) -> Result<()> {
        if !self.values.iter().any(|row| covers(key, &row.key)) && !self.differences.iter().any(|d| covers(key, &d.key))
        {
            match text::near_misses(key, self.values.iter().map(|row| row.key.as_str())).as_slice() {
                [] => bail!("no value has the key {key}; list them with --all"),
                near => bail!("no value has the key {key}; did you mean {}?", near.join(" or ")),
            }
        }
        self.values.retain(|row| covers(key, &row.key));
        self.differences.retain(|change| covers(key, &change.key));
        self.warnings.retain(|warning| warning.key.as_ref().is_none_or(|own| covers(key, own)));
        Ok(())
    }
}

fn unused(row: &Row) -> Option<Warning> {
    let summary = match (row.usage?, &row.near_miss) {
        (Usage::NotMentioned, None) => "no template mentions it.".into(),
        (Usage::NotMentioned, Some(key)) => format!("no template mentions it; did you mean {key}?"),
        (Usage::CannotTell, Some(key)) => format!("no template or default names it; did you mean {key}?"),
        _ => return None,
    };
    Some(Warning::about(Code::UnusedKey, &row.key, &summary))
}
