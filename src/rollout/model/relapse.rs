//! A pod that had served for long, and then stopped being Ready.

use chrono::TimeDelta;

use super::Time;
use super::pod::Pod;

/// A pod that has been Ready for this long has shown that it can start and serve.
pub const SERVED_LONG: TimeDelta = TimeDelta::minutes(1);
/// The kubelet reports an exit a moment after it.
const REPORTING: TimeDelta = TimeDelta::seconds(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relapse {
    pub at: Time,
    pub served: TimeDelta,
    /// The pod has restarted since, so its status no longer shows the run that served.
    pub is_guess: bool,
}

impl Relapse {
    /// As far as one copy of a pod tells.
    pub fn by_status(pod: &Pod) -> Option<Self> {
        let at = pod.ready_changed.filter(|_| !pod.ready && pod.active())?;
        let lasting = pod.containers.iter().filter(|status| status.role != super::spec::Role::Init && !status.ready);
        let exit = lasting.filter_map(|status| status.last_exit()).find(|exit| exit.finished >= Some(at - REPORTING));
        let (served, is_guess) = match exit {
            None => (pod.ran_before_drop()?, false),
            Some(exit) if exit.started < Some(at) => (at - exit.started.filter(|it| *it >= pod.created)?, false),
            Some(_) => (at - pod.scheduled_at?, true),
        };
        (served >= SERVED_LONG).then_some(Self { at, served, is_guess })
    }

    /// What was seen to happen counts before what a status suggests.
    pub(super) fn between(before: &Pod, after: &Pod) -> Option<Self> {
        let at = after.readiness_since();
        let served = at - before.readiness_since();
        if before.ready && !after.ready && after.active() && served >= SERVED_LONG {
            return Some(Self { at, served, is_guess: false });
        }
        if before.first_ready.is_some() { before.relapse } else { before.relapse.or(after.relapse) }
    }
}
