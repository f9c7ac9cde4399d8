//! When a rollout should finish.

use crate::rollout::Time;
use crate::rollout::diagnosis::Context;

/// Assumes that the remaining pods become available at the rate of those so far.
pub fn estimate(context: &Context) -> Option<Time> {
    let is_rolling_out = !context.progress.finished && context.kind().rolls_out() && context.progress.steps.is_none();
    let (revision, began) = (context.current().filter(|_| is_rolling_out)?, context.began()?);
    let min_ready = revision.min_ready;
    let (mut done, mut last) = (0, began);
    let lists =
        revision.pods.ready_by(began - min_ready).into_iter().zip(revision.pods.ready_by(context.now - min_ready));
    for ((before, _), (so_far, _)) in lists {
        let arrived = so_far.get(before.len()..).unwrap_or_default();
        done += arrived.len() as i64;
        last = arrived.last().and_then(|pod| pod.available_at(min_ready)).map_or(last, |at| at.max(last));
    }
    let left = context.workload.replicas - context.workload.strategy.partition() - revision.counts.available;
    let seconds = (last - began).num_seconds().checked_mul(left)?.checked_div(done)?;
    Some(last + crate::rollout::seconds(seconds)).filter(|at| *at >= context.now + crate::rollout::seconds(1))
}
