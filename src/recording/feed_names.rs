//! How a recording names each feed. Every later rolltop must read these names.

use crate::rollout::model::LockKind;
use crate::rollout::model::change::{Feed, LogRef};
use crate::rollout::model::diff::RenamedConfig;
use crate::rollout::model::log_sample::SampleRef;
use crate::rollout::model::spec::{ConfigKind, ConfigRef};
use crate::rollout::{Name, Time, Uid};

pub fn feed_name(feed: &Feed) -> Name {
    match feed {
        Feed::Workload => "workload".into(),
        Feed::Revisions => "revisions".into(),
        Feed::Pods => "pods".into(),
        Feed::Events => "events".into(),
        Feed::EventsOf(name) => format!("events/{name}").into(),
        Feed::EventBacklog => "event-backlog".into(),
        Feed::Nodes => "nodes".into(),
        Feed::Neighbours => "neighbours".into(),
        Feed::OtherPods => "other-pods".into(),
        Feed::LimitRanges => "limit-ranges".into(),
        Feed::Locks(LockKind::Lease) => "leases".into(),
        Feed::Locks(LockKind::ConfigMap) => "configmap-owners".into(),
        Feed::Quotas => "quotas".into(),
        Feed::Claims => "claims".into(),
        Feed::Namespace => "namespace".into(),
        Feed::Autoscalers => "autoscalers".into(),
        Feed::Analyses(hash) => format!("analyses/{hash}").into(),
        Feed::Services => "services".into(),
        Feed::Check => "check".into(),
        Feed::LogSample(SampleRef { revision, pod, container, since, until }) => {
            let until = until.map(|until| until.timestamp().to_string()).unwrap_or_default();
            format!("log-sample/{}/{pod}/{container}/{}/{until}", revision.0, since.timestamp()).into()
        }
        Feed::ConfigDiff(RenamedConfig { from, to }) => {
            format!("{}/{from}", feed_name(&Feed::Config(to.clone()))).into()
        }
        Feed::Endpoints(service) => format!("endpoints/{service}").into(),
        Feed::Config(ConfigRef { kind: ConfigKind::ConfigMap, name }) => format!("configmap/{name}").into(),
        Feed::Config(ConfigRef { kind: ConfigKind::Secret, name }) => format!("secret/{name}").into(),
        Feed::Log(LogRef { pod, container, restarts, reading: Some(reading), .. }) => {
            format!("log/{pod}/{container}/{restarts}/running-{reading}").into()
        }
        Feed::Log(LogRef { pod, container, restarts, previous, reading: None }) => {
            format!("log/{pod}/{container}/{restarts}/{}", if *previous { "previous" } else { "current" }).into()
        }
    }
}

pub fn feed_named(name: &str) -> Option<Feed> {
    Some(match name.splitn(6, '/').collect::<Vec<_>>()[..] {
        ["workload" | "deployment"] => Feed::Workload,
        ["revisions" | "replicasets"] => Feed::Revisions,
        ["pods"] => Feed::Pods,
        ["events"] => Feed::Events,
        ["events", name] => Feed::EventsOf(name.into()),
        ["event-backlog"] => Feed::EventBacklog,
        ["nodes"] => Feed::Nodes,
        ["neighbours"] => Feed::Neighbours,
        ["other-pods"] => Feed::OtherPods,
        ["limit-ranges"] => Feed::LimitRanges,
        ["leases"] => Feed::Locks(LockKind::Lease),
        ["configmap-owners"] => Feed::Locks(LockKind::ConfigMap),
        ["quotas"] => Feed::Quotas,
        ["claims"] => Feed::Claims,
        ["namespace"] => Feed::Namespace,
        ["autoscalers"] => Feed::Autoscalers,
        ["analyses", hash] => Feed::Analyses(hash.into()),
        ["services"] => Feed::Services,
        ["check"] => Feed::Check,
        ["log-sample", revision, pod, container, since, until] => {
            let time = |seconds: &str| Time::from_timestamp(seconds.parse().ok()?, 0);
            Feed::LogSample(SampleRef {
                revision: Uid(revision.into()),
                pod: pod.into(),
                container: container.into(),
                since: time(since)?,
                until: time(until),
            })
        }
        [kind @ ("configmap" | "secret"), name, from] => {
            let kind = if kind == "secret" { ConfigKind::Secret } else { ConfigKind::ConfigMap };
            Feed::ConfigDiff(RenamedConfig { from: from.into(), to: ConfigRef { kind, name: name.into() } })
        }
        ["endpoints", service] => Feed::Endpoints(service.into()),
        ["configmap", name] => Feed::Config(ConfigRef { kind: ConfigKind::ConfigMap, name: name.into() }),
        ["secret", name] => Feed::Config(ConfigRef { kind: ConfigKind::Secret, name: name.into() }),
        ["log", pod, container, restarts, run] => Feed::Log(LogRef {
            pod: pod.into(),
            container: container.into(),
            restarts: restarts.parse().ok()?,
            previous: run == "previous",
            reading: run.strip_prefix("running-").and_then(|reading| reading.parse().ok()),
        }),
        _ => return None,
    })
}

pub fn carries_events(feed: &Feed) -> bool {
    matches!(feed, Feed::Events | Feed::EventsOf(_) | Feed::EventBacklog)
}
