//! What the checks of Argo CD and Flux share.

use super::{Found, applied};
use crate::cluster::{ApiError, Client, Failure};
use crate::rollout::model::application::without_login;
use crate::rollout::revisions::finding::{Finding, FindingCode, Gap};
use crate::rollout::revisions::undo::Write;

/// An object that cannot be had is no all-clear. Without an error, it was looked for and is not there.
pub(super) fn unread(tool: &str, object: &str, error: Option<&ApiError>) -> Found {
    let gap = error.filter(|error| error.failure != Failure::NotFound).map(super::gap);
    let why = gap.map_or("is not in this cluster".into(), |gap| format!("could not be read ({gap})"));
    let finding = Finding::new(FindingCode::GitopsManaged, format!("{tool} may revert this: {object} {why}."));
    if gap == Some(Gap::NoAnswer) { finding.unanswered() } else { finding }.into()
}

/// Whether all that the write changes is under these JSON pointers into the workload.
pub(super) fn ignored<'a>(write: &Write, pointers: impl Iterator<Item = &'a String>) -> bool {
    let pointers: Vec<_> = pointers.collect();
    let within = |pointer: &&String| match pointer.as_str() {
        "" | "/spec" => Some(String::new()),
        pointer => pointer.strip_prefix("/spec/template").map(String::from),
    };
    let is_covered = |field: &String| pointers.iter().any(|it| format!("{field}/").starts_with(&format!("{it}/")));
    match write {
        Write::Undo(plan) => plan
            .target
            .template
            .same_outside(&plan.workload.template, &pointers.iter().filter_map(within).collect::<Vec<_>>()),
        Write::Settings(change) => change.pointers().iter().all(is_covered),
        _ => false,
    }
}

/// What makes the write last, to begin a sentence and after `Also`.
pub(super) fn remedy(write: &Write) -> [&'static str; 2] {
    if matches!(write, Write::Undo(_)) { ["Revert", "revert"] } else { ["Change it", "change it"] }
}

/// Every manifest has a template, but many leave the replicas or the strategy out, and then nothing sets them back.
/// Git cannot be read, so this goes by what was last applied, or else by which fields the tool owns.
pub(super) async fn seems_left_out(client: &Client, write: &Write, is_tool: fn(&str) -> bool) -> bool {
    let Write::Settings(change) = write else { return false };
    if let Ok(Some(manifest)) = applied::last_manifest(client, &change.workload).await {
        return !change.is_set_in(&manifest);
    }
    let mut writers = change.workload.writers.iter().filter(|writer| is_tool(&writer.manager)).peekable();
    writers.peek().is_some() && !writers.any(|writer| writer.areas.iter().any(|area| change.touches(*area)))
}

pub(super) fn left_out(tool: &str, place: &str) -> Finding {
    let summary = format!("{tool} reverts this only if it is set in {place}. It is probably not set there.");
    Finding::new(FindingCode::GitopsManaged, summary)
}

/// A repository and a path in it. A URL may hold a password or a token, which is left out.
pub(super) fn place(url: &str, path: &str) -> String {
    let url = without_login(url);
    if ["", ".", "./"].contains(&path) { url } else { format!("{url}, path {path}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_names_no_credentials() {
        assert_eq!(place("https://jo:t@k@git.example/a@b", "apps"), "https://git.example/a@b, path apps");
        assert_eq!(place("git@git.example:shop.git", "."), "git@git.example:shop.git");
    }
}
