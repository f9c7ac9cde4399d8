//! A report as lines, for the command and the dashboard alike.

use chrono::{DateTime, Utc};

use super::{Finding, Report, Source};
use crate::document::Document;
use crate::document::line::{Line, Tone};
use crate::text;

/// How many uses of one API are listed.
const MAX_USES: usize = 20;

pub fn report(report: &Report) -> Vec<Line> {
    let apis: Vec<_> = report.findings.chunk_by(|a, b| (&a.api, &a.resource) == (&b.api, &b.resource)).collect();
    let removed = apis.iter().filter(|uses| uses.iter().any(|finding| finding.removed)).count();
    let release = report.target_version.map_or("current or future Kubernetes".into(), |v| format!("Kubernetes {v}"));
    let mut lines = vec![match (removed, apis.len()) {
        (0, 0) if report.unchecked.is_empty() => Tone::Good.line(format!("No API in use is deprecated in {release}.")),
        (0, 0) => {
            Tone::Unknown.line(format!("No API deprecated in {release} was found, but not everything was checked."))
        }
        (0, all) => {
            Tone::Warning.line(format!("{} in use; none is removed in {release}.", text::count(all, "deprecated API")))
        }
        (_, all) => {
            let verb = if removed == 1 { "is" } else { "are" };
            Tone::Bad
                .line(format!("{} in use; {removed} {verb} removed in {release}.", text::count(all, "deprecated API")))
        }
    }];
    lines.push(Tone::Plain.line(format!("Searched {}.", report.scope)).indented(2));
    lines.extend(
        report.unchecked.iter().map(|what| Tone::Unknown.line(format!("Not checked: {}.", what.trim_end_matches('.')))),
    );
    for uses in apis {
        lines.push(Line::default());
        lines.extend(uses.first().map(heading));
        let table = Document::default().table(&[], uses.iter().take(MAX_USES).map(row)).page();
        lines.extend(table.into_iter().map(|line| line.indented(4)));
        let more = uses.len().checked_sub(MAX_USES).filter(|more| *more > 0);
        lines.extend(more.map(|more| Tone::Plain.line(format!("and {more} more; -o json lists them")).indented(4)));
    }
    if report.findings.iter().any(|finding| finding.removed && finding.source == Source::Helm) {
        let advice =
            "Upgrade these Helm releases before the cluster. Helm cannot upgrade a release that uses a removed API.";
        lines.extend([Line::default(), Tone::Plain.line(advice)]);
    }
    lines
}

fn heading(finding: &Finding) -> Line {
    let fate = match (finding.removed_in, finding.deprecated_in) {
        (Some(release), _) if finding.removed => format!("removed in {release}"),
        (Some(release), _) => format!("to be removed in {release}"),
        (None, Some(release)) => format!("deprecated in {release}"),
        (None, None) => "deprecated".into(),
    };
    let advice = match (&finding.replacement, &finding.kind) {
        (Some(replacement), _) => format!("; use {replacement}"),
        (None, Some(_)) => ", with no replacement".into(),
        (None, None) => String::new(),
    };
    let tone = if finding.removed { Tone::Bad } else { Tone::Warning };
    tone.line(format!("{} {}: {fate}{advice}", finding.api, finding.kind.as_ref().unwrap_or(&finding.resource)))
}

fn row(finding: &Finding) -> Vec<String> {
    let or_unknown = |name: &Option<String>| name.clone().filter(|name| !name.is_empty()).unwrap_or("(unknown)".into());
    let object = or_unknown(&finding.object);
    match finding.source {
        Source::AuditLog => {
            let agent = short_agent(&or_unknown(&finding.user_agent));
            let times = finding.first.zip(finding.last).map(period).unwrap_or_default();
            vec![format!("{}×", finding.count), or_unknown(&finding.user), agent, times]
        }
        Source::Helm => vec![object, format!("in Helm release {}", or_unknown(&finding.release))],
        Source::LastApplied => vec![object, "in the last kubectl apply".into()],
        Source::ManagedFields => {
            let day = finding.last.map(|time| format!(" on {}", time.format("%F"))).unwrap_or_default();
            vec![object, format!("written by {}{day}", or_unknown(&finding.manager))]
        }
        Source::Manifest => {
            let place = format!("{}:{}", or_unknown(&finding.file), finding.line.unwrap_or_default());
            let template = finding.template.as_ref().map(|template| format!("from {template}"));
            vec![place, object, template.unwrap_or_default()]
        }
        Source::Metric => {
            vec!["(cluster)".into(), "called since the API server started; its audit log shows who".into()]
        }
    }
}

/// Go clients write `NAME/VERSION (OS/ARCH) kubernetes/COMMIT/PART`, of which the ends tell them apart.
fn short_agent(agent: &str) -> String {
    let short = match (agent.split_once(" ("), agent.split_once(") kubernetes/")) {
        (Some((name, _)), Some((_, build))) => format!("{name} {}", build.split_once('/').map_or("", |(_, part)| part)),
        _ => agent.into(),
    };
    text::clip(short.replace("system:serviceaccount:", "").trim_end(), 64).into_owned()
}

fn period((first, last): (DateTime<Utc>, DateTime<Utc>)) -> String {
    let (from, to) = (first.format("%F %R").to_string(), last.format("%F %R").to_string());
    match (from == to, first.date_naive() == last.date_naive()) {
        (true, _) => format!("{from} UTC"),
        (_, true) => format!("{from} to {} UTC", last.format("%R")),
        _ => format!("{from} to {to} UTC"),
    }
}
