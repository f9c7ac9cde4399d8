//! Reads containers' logs.

use std::collections::BTreeSet;
use std::io;
use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use chrono::DateTime;
use futures::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, StreamExt, TryStreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use kube::api::LogParams;
use serde_json::Value;
use tokio::sync::mpsc;

use super::backoff::Backoff;
use super::{ApiError, Client, Failure, Link, Resource};
use crate::rollout::diagnosis::logs::is_kubelet_error;
use crate::rollout::model::change::LogRef;
use crate::rollout::model::spec::ConfigKind;
use crate::rollout::model::template::Template;
use crate::rollout::{Name, Time};
use crate::secret;
use crate::source::{LogLine, LogRequest};

const LONGEST_LINE: u64 = 8 << 10;
const BACKLOG: i64 = 1000;
/// Enough to reach the error above a stack trace.
const TAIL: i64 = 150;
const TAIL_TRIES: u32 = 4;
const RETRY: Duration = Duration::from_secs(2);
const SECRETS_AT_ONCE: usize = 4;

/// The Secrets that may not be read, by namespace and name. Each refusal is a line in the cluster's audit log.
static FORBIDDEN: Mutex<BTreeSet<(String, Name)>> = Mutex::new(BTreeSet::new());

/// Has the secrets that a pod was given masked in its log: those in its spec, and those in the Secrets that it uses.
pub(super) async fn learn_secrets(client: &Client, namespace: &str, pod: &str) -> Result<(), ApiError> {
    let forbidden = || FORBIDDEN.lock().unwrap_or_else(PoisonError::into_inner);
    // Following a rollout takes the permission to list pods, and not that to get one.
    let pods =
        client.list_cached::<Value>(Resource::PODS.within(Some(namespace)), &format!("metadata.name={pod}")).await?;
    let Some(pod) = pods.into_iter().next().map(Template::new) else { return Ok(()) };
    pod.learn_secrets();
    let used = pod.spec.config_uses().into_iter().map(|used| used.config).filter(|it| it.kind == ConfigKind::Secret);
    let mut names: BTreeSet<_> = used.map(|secret| secret.name).collect();
    names.retain(|name| !forbidden().contains(&(namespace.into(), name.clone())));
    let learn = |name: Name| async move {
        match client.patiently(|| client.get(Resource::SECRETS, namespace, &name)).await {
            Ok(object) => secret::learn_object(&object),
            Err(error) if error.failure == Failure::Forbidden => drop(forbidden().insert((namespace.into(), name))),
            Err(error) if error.failure == Failure::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(())
    };
    stream::iter(names).map(learn).buffer_unordered(SECRETS_AT_ONCE).try_collect().await
}

/// It is read only once, so it is tried again if it never got through.
pub async fn tail(link: &Link, namespace: &str, log: &LogRef) -> Result<Vec<String>, ApiError> {
    let params = LogParams {
        container: Some(log.container.to_string()),
        previous: log.previous,
        tail_lines: Some(TAIL),
        limit_bytes: Some(512 << 10),
        ..LogParams::default()
    };
    let pods = Resource::PODS.within(Some(namespace));
    let mut backoff = Backoff::default();
    let is_temporary = |failure| matches!(failure, Failure::Lost | Failure::Unreachable | Failure::Throttled);
    let mut tries = 1..TAIL_TRIES;
    let text = loop {
        let read = async {
            // The log comes first, since the kubelet may be about to remove it.
            let text = link.client.text(pods.logs(&log.pod, &params)).await;
            // A termination message is quoted even where the log cannot be read.
            let learned = learn_secrets(&link.client, namespace, &log.pod).await;
            text.and_then(|text| learned.map(|()| text))
        };
        match link.while_in_contact(read).await {
            Err(_) => link.until_in_contact().await,
            Ok(Err(error)) if is_temporary(error.failure) && tries.next().is_some() => {
                tokio::time::sleep(backoff.next(error.retry_after)).await;
            }
            Ok(read) => break read?,
        }
    };
    Ok(text.lines().filter(|line| !is_kubelet_error(line)).map(String::from).collect())
}

/// Follows a container across its restarts, until its pod is gone or nobody listens.
pub async fn follow(link: &Link, namespace: &str, wanted: &LogRequest, out: &mpsc::Sender<LogLine>) {
    let stream = async {
        let mut last = None;
        let mut remarked = None;
        loop {
            let before = last;
            let result = link.while_in_contact(read(&link.client, namespace, wanted, &mut last, out)).await;
            let result = result.unwrap_or_else(|outage| Err(ApiError::new(Failure::Lost, outage.why)));
            let is_final = |error: &ApiError| matches!(error.failure, Failure::Forbidden | Failure::NotFound);
            let done = wanted.previous || result.as_ref().is_err_and(is_final);
            let wait = result.as_ref().err().and_then(|error| error.retry_after).unwrap_or_default().max(RETRY);
            let remark = result.map_or_else(|error| error.message, |()| "end of this run's log".into());
            if remarked.replace(remark.clone()).as_ref() != Some(&remark) || last != before {
                let _ = out.send(LogLine { pod: wanted.pod.clone(), at: None, text: remark }).await;
            }
            if done {
                return;
            }
            tokio::time::sleep(wait).await;
        }
    };
    tokio::select! {
        () = stream => {}
        () = out.closed() => {}
    }
}

/// Sends the lines after `last`, and moves it on.
async fn read(
    client: &Client,
    namespace: &str,
    wanted: &LogRequest,
    last: &mut Option<Time>,
    out: &mpsc::Sender<LogLine>,
) -> Result<(), ApiError> {
    let seen = *last;
    let params = LogParams {
        container: Some(wanted.container.to_string()),
        previous: wanted.previous,
        follow: !wanted.previous,
        timestamps: true,
        tail_lines: Some(BACKLOG),
        since_time: seen.and_then(|at| Timestamp::from_second(at.timestamp()).ok()),
        ..LogParams::default()
    };
    let request = Resource::PODS.within(Some(namespace)).logs(&wanted.pod, &params).map_err(ApiError::unsendable)?;
    let mut log = pin!(client.kube.request_stream(request).await.map_err(|error| client.explain(error))?);
    while let Some(line) = next_line(&mut log).await.map_err(|error| client.explain(kube::Error::ReadEvents(error)))? {
        let stamped =
            line.split_once(' ').and_then(|(at, text)| Some((DateTime::parse_from_rfc3339(at).ok()?.to_utc(), text)));
        let Some((at, text)) = stamped else {
            return Err(ApiError::new(Failure::Undecodable, line));
        };
        if Some(at) > seen {
            // A new run may have been given new values.
            if *last == seen {
                learn_secrets(client, namespace, &wanted.pod).await?;
            }
            *last = Some(at).max(*last);
            let _ = out.send(LogLine { pod: wanted.pod.clone(), at: Some(at), text: text.into() }).await;
        }
    }
    Ok(())
}

/// What a line holds past `LONGEST_LINE` bytes is dropped.
async fn next_line(log: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    log.take(LONGEST_LINE).read_until(b'\n', &mut line).await?;
    let mut rest = line.clone();
    while rest.last().is_some_and(|last| *last != b'\n') {
        rest.clear();
        log.take(LONGEST_LINE).read_until(b'\n', &mut rest).await?;
    }
    Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned()))
}
