//! The verdict in GitHub Actions' own terms: an annotation for a failure, and the job's summary.

use std::io::Write;

use crate::cli::report::release;
use crate::cli::{Exit, output};
use crate::document::Document;
use crate::rollout::report::release::ReleaseReport;
use crate::text::clip;

/// GitHub cuts an annotation at 4 kB.
const MESSAGE_WIDTH: usize = 1000;

/// The runner decodes these, and a line break would end the annotation.
fn escape(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn annotate(title: &str, message: &str) {
    let title = escape(title).replace(':', "%3A").replace(',', "%2C");
    output::workflow_command(&format!("error title={title}"), &escape(&clip(message, MESSAGE_WIDTH)));
}

/// A summary that cannot be written does not change the verdict.
fn summarize(body: Document, title: &str) {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return };
    let markdown = Document::default().section(title, body).markdown();
    let file = std::fs::File::options().append(true).create(true).open(&path);
    if let Err(error) = file.and_then(|mut file| writeln!(file, "\n{markdown}")) {
        output::note(&format!("rolltop: cannot write the job's summary to {}: {error}", path.display()));
    }
}

/// `reasons` say why the gate ended.
pub fn verdict(report: &ReleaseReport, exit: Exit, reasons: &[String]) {
    if !output::is_under_github_actions() {
        return;
    }
    let word = match exit {
        Exit::Replaced => "has been replaced".into(),
        Exit::Error => "could not be judged".into(),
        _ => format!("is {}", report.state),
    };
    let (title, summary) = (format!("{} {word}", report.subject.name), report.summary());
    if exit != Exit::Done {
        let is_explained = exit == Exit::Trouble && !report.causes.is_empty();
        let message = if is_explained || reasons.is_empty() { summary.clone() } else { reasons.join("; ") };
        annotate(&title, &Document::from_iter([message]).text());
    }
    let mut body = Document::from_iter([&summary]);
    body.lines(reasons.iter().filter(|reason| **reason != summary))
        .preformatted("text", release::ending(report).text_lines());
    summarize(body, &title);
}

pub fn error(error: &anyhow::Error) {
    if output::is_under_github_actions() {
        let body: Document = format!("{error:#}").lines().collect();
        let title = "rolltop could not judge the release";
        annotate(title, &body.text());
        summarize(body, title);
    }
}
