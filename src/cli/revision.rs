//! Naming a revision on the command line, and the look at a rollout that finds it.

use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::{Instant, timeout, timeout_at};

use crate::cluster::Link;
use crate::rollout::model::RevisionNumber;
use crate::rollout::model::change::Feed;
use crate::rollout::report::{Doubt, Rollout};
use crate::rollout::revisions::history::RevisionInfo;
use crate::rollout::revisions::last_good::NoChoice;
use crate::rollout::revisions::undo::Refusal;
use crate::rollout::{Report, Target};
use crate::watch::{self, Driver};

/// How long what merely sharpens the history may keep someone from an undo.
const LOOKUPS: Duration = Duration::from_secs(2);

/// How long a slow link or a throttling server may take over what a choice rests on.
const EVIDENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    Previous,
    LastGood,
    Number(RevisionNumber),
}

impl FromStr for Pick {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match (text, text.parse::<u32>()) {
            ("last-good", _) => Ok(Self::LastGood),
            (_, Ok(0)) => Ok(Self::Previous),
            (_, Ok(number)) => Ok(Self::Number(number.into())),
            _ => Err("write a revision's number, or last-good"),
        }
    }
}

impl Pick {
    /// A number also finds the revision that formerly had it.
    pub fn find(self, rollout: &Rollout) -> Result<&RevisionInfo> {
        let mut revisions = rollout.history.revisions();
        let previous = revisions.clone().find(|revision| !revision.current);
        let numbers: Vec<_> = revisions.clone().rev().map(|revision| revision.number.to_string()).collect();
        match self {
            Self::Previous => previous.ok_or_else(|| Refusal::NoHistory.into()),
            Self::LastGood if previous.is_none() => bail!(Refusal::NoHistory),
            Self::LastGood => match &rollout.history.last_good {
                Ok(good) => revisions.find(|revision| revision.uid == good.uid).ok_or_else(|| Refusal::Gone.into()),
                Err(why @ NoChoice::Unread { so_far, .. }) => bail!(
                    "{} Without them, {so_far} is only a guess. See rolltop history, and name one by its number.",
                    why.sentence(rollout.now)
                ),
                Err(why) => bail!("{} See rolltop history, and name one by its number.", why.sentence(rollout.now)),
            },
            Self::Number(number) => {
                let formerly = revisions.clone().find(|revision| revision.formerly.contains(&number));
                revisions.find(|revision| revision.number == number).or(formerly).with_context(|| {
                    format!("There is no revision {number}. The cluster still has: {}.", numbers.join(", "))
                })
            }
        }
    }
}

/// One look at a rollout, with the events that tell how its revisions went. Like kubectl, it can do without pods.
/// To pick the last good revision, it waits for the evidence.
pub async fn look(link: &Link, target: &Target, picks: &[Pick]) -> Result<(Driver, Rollout)> {
    let mut driver = watch::follow(link, target);
    driver.pin(Feed::Events);
    while driver.tracker().loading() {
        driver.advance().await;
    }
    let settled = timeout(LOOKUPS, driver.settled()).await;
    let mut report = settled.unwrap_or_else(|_| driver.report());
    if picks.contains(&Pick::LastGood) {
        report = with_evidence(&mut driver).await;
    }
    match (&report.doubt, &report.rollout) {
        (None | Some(Doubt::Forbidden { feed: Feed::Pods, .. }), Some(rollout)) => Ok((driver, rollout.clone())),
        _ => Err(watch::no_verdict(&link.client, &report).await),
    }
}

/// The first report whose last good revision waits for nothing.
pub async fn with_evidence(driver: &mut Driver) -> Report {
    driver.pin(Feed::Events);
    let deadline = Instant::now() + EVIDENCE;
    loop {
        let report = driver.report();
        let is_loading = report.sure().is_some_and(|rollout| rollout.history.awaits_evidence());
        if !is_loading || timeout_at(deadline, driver.advance()).await.is_err() {
            return report;
        }
    }
}
