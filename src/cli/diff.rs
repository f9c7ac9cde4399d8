//! `rolltop diff`: what differs between two revisions.

mod release;

use anyhow::Result;
use serde::Serialize;

use super::Exit;
use super::output::{self, Format, Output};
use super::revision::{self, Pick};
use super::target::{Targets, Wanted, release_id};
use crate::cluster::{self, ConnectOptions, Link};
use crate::document::{Document, diff};
use crate::rollout::model::{RevisionNumber, difference};
use crate::watch::Supervisor;

/// Compare two revisions of a workload or a release
#[derive(clap::Args)]
#[command(
    override_usage = "rolltop diff [OPTIONS] TARGET [A [B]]",
    after_help = "A and B are revision numbers, or last-good. Without them, A is the previous revision and B is the current one. For app/NAME they are commits."
)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Line<'a> {
    schema: u8,
    namespace: &'a str,
    name: &'a str,
    from: RevisionNumber,
    /// None for a template that has no revision yet.
    to: Option<RevisionNumber>,
    changes: Vec<String>,
    diff: Vec<String>,
}

/// Takes the revisions off the end of the words, leaving what names the workload.
fn take_picks(targets: &mut Targets) -> Vec<Pick> {
    let (keep, mut picks) = (usize::from(targets.selector.is_none()), Vec::new());
    while let Some(pick) = targets.words.last().and_then(|word| word.parse().ok())
        && targets.words.len() > keep
        && picks.len() < 2
    {
        targets.words.pop();
        picks.insert(0, pick);
    }
    picks
}

pub async fn run(mut args: Args, connection: &ConnectOptions) -> Result<Exit> {
    let first = Wanted::from_words(args.targets.words.get(..1).unwrap_or_default());
    let commits = if let Ok(Wanted::Application(_)) = first { args.targets.words.split_off(1) } else { Vec::new() };
    let picks = take_picks(&mut args.targets);
    let wanted = args.targets.parse()?;
    let link = Link::new(cluster::connect(connection).await?);
    if let Wanted::Release(_) | Wanted::Application(_) = wanted {
        let owner = wanted.owner(&args.targets, &link).await?;
        let report = Supervisor::new(&link, owner, None, |driver| driver).first_look().await?;
        let compared = match &wanted {
            Wanted::Release(name) => release::of_helm(&link, release_id(&link, name), &report, &picks).await?,
            _ => release::of_application(&report, &commits)?,
        };
        compared.print(&report, args.output.format)?;
        return Ok(Exit::Done);
    }
    let target = wanted.resolve_one(&link.client).await?;
    let (driver, rollout) = revision::look(&link, &target, &picks).await?;
    let old = picks.first().unwrap_or(&Pick::Previous).find(&rollout)?;
    let (to, new) = match picks.get(1).map(|pick| pick.find(&rollout)).transpose()? {
        Some(revision) => (Some(revision.number), &revision.template),
        None => (rollout.revision(), &rollout.workload.template),
    };
    let changes = driver.tracker().differences(&old.template, new);
    let lines = diff::templates(&old.template, new);
    match args.output.format {
        Format::Json => output::json(&Line {
            schema: 1,
            namespace: &target.namespace,
            name: &target.name,
            from: old.number,
            to,
            changes: changes.iter().map(ToString::to_string).collect(),
            diff: lines.iter().map(|line| line.text()).collect(),
        })?,
        Format::Text => {
            let to = to.map_or("next".into(), |number| number.to_string());
            let title = format!("rev {} → {to}: {}", old.number, difference::summary(&changes));
            output::document(Document::default().line(title).lines(lines))?;
        }
    }
    Ok(Exit::Done)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn revisions_come_off_the_end_and_a_name_always_stays() {
        let split = |line: &str| {
            let mut targets = Targets { words: line.split(' ').map(String::from).collect(), ..Default::default() };
            (take_picks(&mut targets), targets.words.join(" "))
        };
        assert_eq!(
            split("deployment api last-good 7"),
            (vec![Pick::LastGood, Pick::Number(7)], "deployment api".into())
        );
        assert_eq!(split("2048 3"), (vec![Pick::Number(3)], "2048".into()));
        assert_eq!(split("api"), (vec![], "api".into()));
    }
}
