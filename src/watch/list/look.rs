//! The closer look at one workload of the list, which reads its pods.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use crate::rollout::diagnosis::state::State;
use crate::rollout::model::change::Feed;
use crate::rollout::model::release::ReleaseName;
use crate::rollout::report::list::WorkloadRow;
use crate::rollout::report::overview::{self, Listed, Row, Workloads};
use crate::rollout::{Report, Uid};
use crate::source::Command;
use crate::watch::Driver;

/// Changes that come closer together make one report.
const BURST: Duration = Duration::from_millis(200);
/// How often to look again for what time alone changes.
const TICK: Duration = Duration::from_secs(2);
/// Rows that are in trouble already are judged again in turn, one in this time, so that thousands of them can rest.
const TURN: Duration = Duration::from_millis(25);

pub struct Look {
    pub driver: Driver,
    pub uid: Uid,
    pub workloads: watch::Sender<Workloads>,
    pub samples_logs: bool,
    pub wanted: BTreeSet<Feed>,
}

impl Look {
    /// Keeps the row up to date until its rollout is complete. Each look holds a clone of `followed`.
    pub async fn run(mut self: Box<Self>, followed: Arc<()>) {
        loop {
            let (state, answered) = self.judge();
            if state == State::Complete && answered && !self.wanted.iter().any(|it| matches!(it, Feed::LogSample(_))) {
                return;
            }
            let tick = if state.troubled() { TICK.max(TURN * Arc::strong_count(&followed) as u32) } else { TICK };
            if timeout(tick, self.driver.advance()).await.is_ok() && !self.driver.tracker().loading() && answered {
                self.driver.advance_until(Instant::now() + BURST).await;
            }
        }
    }

    /// Gives the row's state, and whether all that it rests on has been read.
    fn judge(&mut self) -> (State, bool) {
        let tracker = self.driver.tracker();
        let report = Report::new(tracker, self.driver.now());
        // What spans the cluster, or serves only a note, is left for the workload's own screen.
        let cheap = |feed: &&Feed| {
            !matches!(feed, Feed::Nodes | Feed::Neighbours | Feed::Autoscalers | Feed::Config(_) | Feed::ConfigDiff(_))
        };
        let mut needs: BTreeSet<_> = report.needs.iter().filter(cheap).cloned().collect();
        let answered = !tracker.loading() && needs.iter().all(|feed| tracker.feeds.answered(feed));
        let latest = report.sure().filter(|_| self.workloads.borrow().latest.contains(&self.uid));
        needs.extend(latest.filter(|_| self.samples_logs).iter().flat_map(|it| it.logs_to_sample.iter().cloned()));
        if needs != self.wanted {
            self.wanted = needs.clone();
            self.driver.send(Command::Want(needs));
        }

        if let Some(workload) = tracker.workload.as_ref().filter(|_| !tracker.loading()) {
            let why =
                report.sure().filter(|it| it.state.troubled()).and_then(|it| it.causes.first().cloned().map(Arc::new));
            let looked = Listed {
                workload: workload.clone(),
                release: ReleaseName::of(workload),
                row: Row { why, ..Row::of_workload(&WorkloadRow::glance(workload, report.now).with(&report)) }.into(),
                is_settled: answered,
                revisions: latest.map(overview::revisions),
            };
            self.workloads.send_if_modified(|workloads| {
                let news = |it: &Listed| (it.row.clone(), it.is_settled, it.revisions.as_ref().map(Vec::len));
                let listed = workloads.all.get_mut(&self.uid);
                listed.is_some_and(|listed| news(&std::mem::replace(listed, looked)) != news(listed))
            });
        }
        (report.state(), answered)
    }
}
