//! Helm's reports as lines, for the command and the dashboard alike.

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::Status;
use super::brief::{brief, inline, side};
use super::drift::Drift;
use super::history::{History, KeyChange, ValuesDiff};
use super::report::{Offer, Row, Values};
use super::tree::SourceKind;
use super::usage::Usage;
use super::warnings::Code;
use crate::document::Document;
use crate::document::line::{Line, Tone};
use crate::rollout::model::diff;
use crate::text::{self, some_of};
use crate::yaml;

/// Up to this many untouched chart defaults are listed without being asked for.
const FEW_DEFAULTS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// The values that the user supplied, where they differ from the defaults.
    Supplied,
    All,
    /// All, and long values whole.
    Whole,
}

fn plain(text: impl AsRef<str>) -> Line {
    Tone::Plain.line(text)
}

fn table(rows: Vec<(Tone, Vec<String>)>) -> Vec<Line> {
    let rows = rows.into_iter().map(|(tone, cells)| cells.into_iter().map(move |cell| tone.line(cell)));
    Document::default().table(&[], rows).page()
}

fn ago(time: Option<DateTime<Utc>>, now: DateTime<Utc>) -> Option<String> {
    Some(format!("{} ago", text::age(now.signed_duration_since(time?))))
}

/// Sections with a blank line between them.
fn join(sections: impl IntoIterator<Item = Vec<Line>>) -> Vec<Line> {
    sections.into_iter().filter(|lines| !lines.is_empty()).collect::<Vec<_>>().join(&Line::default())
}

pub fn values(report: &Values, detail: Detail, now: DateTime<Utc>) -> Vec<Line> {
    let mut head = vec![match &report.release {
        Some(release) => {
            let when = ago(release.time, now).map(|ago| format!(" {ago}")).unwrap_or_default();
            let (name, status) = (&release.name, release.status.word());
            Tone::Heading.line(format!(
                "Helm release {}/{name} #{}, {status}{when}, chart {}",
                release.namespace, release.revision, release.chart
            ))
        }
        None => plain(format!("Chart {}, by Helm {}'s rules", report.chart, report.helm_rules)),
    }];
    let rules = report.release.iter().map(|_| plain(format!("Computed by Helm {}'s rules.", report.helm_rules)));
    match report.reproduces {
        Some(true) => head.push(Tone::Good.line("These inputs give the release's values.")),
        Some(false) => head.push(Tone::Bad.line("These inputs give different values (release → these inputs):")),
        None => {}
    }
    head.extend(report.differences.iter().flat_map(change));
    let warnings = report.warnings.iter().filter(|warning| warning.code != Code::ManifestDrift);
    head.extend(warnings.map(|warning| Tone::Warning.line(&warning.summary)));
    head.extend(report.drift.iter().flat_map(|found| drift(found, now)));
    join([head, chains(&report.values, detail), doubts(&report.values).into_iter().chain(rules).collect()])
}

fn chains(all: &[Row], detail: Detail) -> Vec<Line> {
    let is_default = |row: &Row| row.winner.source.kind == SourceKind::Chart;
    let rows: Vec<_> = all.iter().filter(|row| detail != Detail::Supplied || !row.copy).collect();
    let defaults = rows.iter().filter(|row| is_default(row)).count();
    let hide = detail == Detail::Supplied && defaults > FEW_DEFAULTS;
    let mut rows: Vec<_> = rows.into_iter().filter(|row| !(hide && is_default(row))).collect();
    let repeats = rows.extract_if(.., |row| row.repeats_default && detail == Detail::Supplied).count();
    rows.sort_by_key(|row| (is_default(row), row.repeats_default));
    let mut cells = vec![(Tone::Aside, ["KEY", "VALUE", "FROM"].map(String::from).to_vec())];
    let mut whole = Vec::new();
    for row in &rows {
        let value = if row.deleted { "(deleted by null)".into() } else { brief(&row.winner.value) };
        if row.repeats_default && detail == Detail::All {
            let source = format!("{}, same as the default", row.winner.source);
            cells.push((Tone::Plain, vec![row.key.clone(), value, source]));
            continue;
        }
        cells.push((Tone::Plain, vec![row.key.clone(), value, row.winner.source.to_string()]));
        cells.extend(
            row.shadowed
                .iter()
                .map(|offer| (Tone::Aside, vec!["  not".into(), brief(&offer.value), offer.source.to_string()])),
        );
        let offers = [&row.winner].into_iter().chain(&row.shadowed).filter(|_| detail == Detail::Whole);
        for Offer { value, source } in offers.filter(|offer| brief(&offer.value) != inline(&offer.value)) {
            whole.extend([Line::default(), plain(format!("{} from {source}:", row.key))]);
            whole.extend(yaml::to_string(value).lines().map(|line| plain(line).indented(2)));
        }
    }
    let mut lines = match (rows.len(), repeats) {
        (0, 0) => vec![plain("No values were supplied.")],
        (0, _) => vec![plain("No supplied value differs from the chart's default.")],
        _ => table(cells),
    };
    if repeats > 0 {
        lines.push(plain(format!(
            "{} set to the same as the chart's default; --all lists them.",
            text::count(repeats, "key")
        )));
    }
    lines.extend(
        hide.then(|| {
            plain(format!("{} at the chart's default; --all lists them.", text::count(defaults, "other key")))
        }),
    );
    lines.extend(whole);
    lines
}

fn doubts(rows: &[Row]) -> Vec<Line> {
    let is_doubtful =
        |row: &&Row| row.usage == Some(Usage::CannotTell) && row.near_miss.is_none() && !row.repeats_default;
    let keys: Vec<_> = rows.iter().filter(is_doubtful).map(|row| row.key.clone()).collect();
    let line =
        || format!("The chart uses whole maps or subcharts, so rolltop cannot tell what reads {}.", some_of(&keys));
    (!keys.is_empty()).then(line).map(plain).into_iter().collect()
}

/// One line where both sides fit, and otherwise the lines that differ.
fn transition(name: &str, from: Option<&Value>, to: Option<&Value>) -> Vec<Line> {
    if [from, to].into_iter().flatten().all(|value| brief(value) == inline(value)) {
        return vec![plain(format!("{name}: {} → {}", side(from), side(to))).indented(2)];
    }
    let [from, to] = [from, to].map(|value| value.map(yaml::to_string).unwrap_or_default());
    let [from, to] = [&from, &to].map(|text| text.lines().collect::<Vec<_>>());
    let runs = similar::group_diff_ops(diff::align(&from, &to), 2).concat();
    let lines = runs.iter().flat_map(|run| run.iter_changes(&from, &to)).map(|change| match change.tag() {
        similar::ChangeTag::Equal => plain(change.value()).indented(6),
        similar::ChangeTag::Delete => Tone::Removed.line(change.value()).indented(4),
        similar::ChangeTag::Insert => Tone::Added.line(change.value()).indented(4),
    });
    [plain(format!("{name}:")).indented(2)].into_iter().chain(lines).collect()
}

fn change(change: &KeyChange) -> Vec<Line> {
    transition(&change.key, change.from.as_ref(), change.to.as_ref())
}

fn drift(drift: &Drift, now: DateTime<Utc>) -> Vec<Line> {
    if drift.fields.is_empty() {
        return vec![Tone::Good.line(format!("The live {} matches Helm revision {}.", drift.kind, drift.revision))];
    }
    let tone = if drift.summary().is_some() { Tone::Warning } else { Tone::Plain };
    let mut lines = vec![tone.line(format!("Changed since Helm revision {} (Helm → live):", drift.revision))];
    let mut fields: Vec<_> = drift.fields.iter().collect();
    fields.sort_by_key(|field| (field.by.is_none(), &field.by));
    for group in fields.chunk_by(|a, b| a.by == b.by) {
        let by = group.iter().find_map(|field| field.by.as_deref());
        let when = ago(group.iter().filter_map(|field| field.time).max(), now).map(|ago| format!(", {ago}"));
        let by = by.unwrap_or("an unknown user or tool");
        lines.push(Tone::Heading.line(format!("by {by}{}", when.unwrap_or_default())).indented(2));
        let changes = group.iter().flat_map(|f| transition(f.short_path(), f.rendered.as_ref(), f.live.as_ref()));
        lines.extend(changes.map(|line| line.indented(2)));
    }
    lines
}

pub fn diff(diff: &ValuesDiff) -> Vec<Line> {
    let (from, to) = (diff.from_revision, diff.to_revision);
    let mut lines = vec![plain(match diff.changes.len() {
        0 => format!("Revisions {from} and {to} have the same computed values."),
        _ => format!("Computed values, revision {from} → {to}:"),
    })];
    lines.extend(diff.changes.iter().flat_map(change));
    join([lines, user_values(diff, |keys| keys.join(", "))])
}

fn user_values(diff: &ValuesDiff, list: fn(&[String]) -> String) -> Vec<Line> {
    let dropped: Vec<_> = diff.dropped.iter().map(|change| change.key.clone()).collect();
    let how = if diff.reused_values { " (--reuse-values)" } else { "" };
    let lines = [
        (Tone::Warning, "dropped".to_owned(), &dropped),
        (Tone::Plain, format!("carried over{how}"), &diff.carried_over),
    ];
    lines
        .into_iter()
        .filter(|(.., keys)| !keys.is_empty())
        .map(|(tone, what, keys)| tone.line(format!("{what}: {}", list(keys))))
        .collect()
}

pub fn history(history: &History, now: DateTime<Utc>) -> Vec<Line> {
    let revision = |n: u64| format!("rev {n}{}", if Some(n) == history.live_revision { " (live)" } else { "" });
    let kind = history.kind;
    let mut cells = vec![(
        Tone::Aside,
        ["HELM", "WHEN", "STATUS", "CHART", &kind.name().to_uppercase()].map(String::from).to_vec(),
    )];
    let mut details = vec![Vec::new()];
    for entry in &history.revisions {
        let release = &entry.release;
        let (when, status) = (ago(release.time, now).unwrap_or_default(), release.status.word().into());
        let deployment = entry.deployment_revision.map_or("-".into(), revision);
        let number = format!("#{}", release.revision);
        cells.push((Tone::Plain, vec![number, when, status, release.chart.clone(), deployment]));
        let mut lines = Vec::new();
        if release.status == Status::Failed || !release.description.ends_with(" complete") {
            lines.extend(Some(text::clip(&release.description, 200)).filter(|text| !text.is_empty()).map(plain));
        }
        if let Some(diff) = &entry.diff {
            let one = |c: &KeyChange| format!("{}: {} → {}", c.key, side(c.from.as_ref()), side(c.to.as_ref()));
            let shown = if diff.changes.len() > 6 { 5 } else { 6 };
            lines.extend(diff.changes.iter().take(shown).map(one).map(plain));
            lines.extend(
                diff.changes.len().checked_sub(shown).filter(|n| *n > 0).map(|n| plain(format!("and {n} more"))),
            );
            lines.extend(user_values(diff, |keys| some_of(keys)));
        }
        details.push(lines);
    }
    let rows = table(cells).into_iter().zip(details);
    let rows =
        rows.flat_map(|(row, details)| [row].into_iter().chain(details.into_iter().map(|line| line.indented(6))));
    let mut notes: Vec<_> = history
        .unreadable
        .iter()
        .map(|gap| Tone::Warning.line(format!("#{}: {}", gap.revision, gap.problem)))
        .collect();
    match &history.outside_helm {
        None => notes.push(
            Tone::Warning
                .line(format!("The {kind}'s revisions are unknown: its {}s cannot be listed.", kind.revision_kind())),
        ),
        Some(outside) => notes.extend(outside.iter().map(|outside| {
            let deployment = revision(outside.deployment_revision);
            plain(match outside.adds_to {
                Some(helm) => format!("{kind} {deployment} is Helm #{helm} plus fields added outside Helm."),
                None => format!("{kind} {deployment} matches no stored Helm revision."),
            })
        })),
    }
    join([rows.collect(), notes])
}
