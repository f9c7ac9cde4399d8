//! Samples a container's log. It is asked for in pieces of a fixed size and never followed, so a flood costs no more.

use std::pin::pin;
use std::time::Duration;

use chrono::{DateTime, TimeDelta};
use futures::AsyncReadExt;
use k8s_openapi::jiff::Timestamp;
use kube::api::LogParams;
use tokio::time::{sleep, timeout};

use super::feeds::FeedTask;
use super::logs::learn_secrets;
use super::{ApiError, Failure, Resource};
use crate::rollout::Time;
use crate::rollout::diagnosis::logs::is_kubelet_error;
use crate::rollout::model::change::Update;
use crate::rollout::model::log_sample::SampleRef;
use crate::source::Object;
use crate::source::objects::log_sample::LogSample;

const PAUSE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(20);
const MOST_LINES: usize = 500;
const MOST_BYTES: usize = 64 << 10;
const MOST_BASELINE_BYTES: usize = 256 << 10;
/// Fewer lines than this say nothing by their spacing.
const FEW_LINES: usize = 10;

/// What one request gave.
struct Piece {
    text: String,
    /// A limit left lines out.
    is_cut: bool,
}

impl FeedTask {
    /// A baseline is read once, and any other log until this is dropped.
    pub(super) async fn sample_log(&self, wanted: &SampleRef) {
        self.send(Update::Listing).await;
        // The first is on the API server's clock, and the second on the node's.
        let mut read_at = wanted.since;
        let mut last_line = wanted.since;
        let mut knows_secrets = false;
        loop {
            let now = self.link.clock.now();
            let mut wait = PAUSE;
            let read = async {
                if !knows_secrets {
                    learn_secrets(&self.link.client, &self.target.namespace, &wanted.pod).await?;
                    knows_secrets = true;
                }
                self.read_piece(wanted, last_line).await
            };
            match timeout(PATIENCE, read).await {
                Ok(Ok(piece)) => {
                    let window = wanted.until.unwrap_or(now) - read_at;
                    let sample = piece.count(&mut last_line, wanted.until, window);
                    self.send(Update::Put(Object::LogSample(Box::new(sample)))).await;
                    read_at = now;
                    if wanted.until.is_some() {
                        return self.send(Update::Listed).await;
                    }
                }
                Ok(Err(error)) if error.failure == Failure::Forbidden => {
                    return self.send(Update::Denied(error.message)).await;
                }
                Ok(Err(error)) => wait = wait.max(error.retry_after.unwrap_or_default()),
                Err(_) => {}
            }
            sleep(wait).await;
            self.link.until_in_contact().await;
        }
    }

    async fn read_piece(&self, wanted: &SampleRef, since: Time) -> Result<Piece, ApiError> {
        let client = &self.link.client;
        // A baseline lies in the past, so it is read from its start and not from the log's end.
        let (most_lines, most_bytes) =
            if wanted.until.is_some() { (None, MOST_BASELINE_BYTES) } else { (Some(MOST_LINES), MOST_BYTES) };
        let params = LogParams {
            container: Some(wanted.container.to_string()),
            timestamps: true,
            since_time: Timestamp::from_second(since.timestamp()).ok(),
            tail_lines: most_lines.map(|lines| lines as i64),
            limit_bytes: Some(most_bytes as i64),
            ..LogParams::default()
        };
        let pods = Resource::PODS.within(Some(&self.target.namespace));
        let request = pods.logs(&wanted.pod, &params).map_err(ApiError::unsendable)?;
        let log = pin!(client.kube.request_stream(request).await.map_err(|error| client.explain(error))?);
        let mut bytes = Vec::new();
        let read = log.take(most_bytes as u64).read_to_end(&mut bytes).await;
        read.map_err(|error| client.explain(kube::Error::ReadEvents(error)))?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        if is_kubelet_error(&text) {
            return Err(ApiError::new(Failure::NotFound, text));
        }
        let is_cut = bytes.len() >= most_bytes || most_lines.is_some_and(|most| text.lines().count() >= most);
        Ok(Piece { text, is_cut })
    }
}

impl Piece {
    /// Counts the lines after `last_line`, and moves that on.
    fn count(&self, last_line: &mut Time, until: Option<Time>, window: TimeDelta) -> LogSample {
        let stamped = self.text.split_inclusive('\n').filter_map(|line| {
            let (at, text) = line.split_once(' ')?;
            Some((DateTime::parse_from_rfc3339(at).ok()?.to_utc(), text))
        });
        let mut lines: Vec<_> = stamped.filter(|(at, _)| *at > *last_line).collect();
        let is_whole = !self.is_cut || lines.last().zip(until).is_some_and(|((at, _), until)| *at > until);
        // The stump of a line would pass for a new kind of error.
        if lines.len() > 1 && !self.text.ends_with('\n') {
            lines.pop();
        }
        lines.retain(|(at, _)| until.is_none_or(|until| *at <= until));
        let times = || lines.iter().map(|(at, _)| *at);
        let span = times().max().zip(times().min()).map(|(last, first)| last - first);
        let covered = span.filter(|_| !is_whole && lines.len() >= FEW_LINES).unwrap_or(window);
        *last_line = times().max().unwrap_or(*last_line);
        LogSample::of(lines.iter().map(|(_, text)| *text), window, covered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_measured_by_the_time_that_its_lines_cover() {
        let start = Time::UNIX_EPOCH;
        let line = |n: i64| {
            let level = if n % 2 == 0 { "ERROR" } else { "INFO" };
            format!("{} {level} order {n}\n", (start + TimeDelta::milliseconds(n)).to_rfc3339())
        };
        let piece =
            Piece { text: (1..=501).map(line).collect::<String>() + "1970-01-01T00:00:01Z ERROR or", is_cut: true };
        let mut last_line = start;
        let sample = piece.count(&mut last_line, None, TimeDelta::seconds(5)).fact();
        assert_eq!((sample.errors, sample.errors_per_minute().round(), sample.lines.len()), (250, 30_000.0, 1));
        // The API takes whole seconds, so the next read brings these lines again.
        let again = Piece { text: (1..=504).map(line).collect(), is_cut: false };
        assert_eq!(again.count(&mut last_line, None, TimeDelta::seconds(5)).errors, 2);
        // A baseline that was read past its end is whole.
        let baseline = piece.count(&mut { start }, Some(start + TimeDelta::milliseconds(100)), TimeDelta::seconds(5));
        assert_eq!((baseline.errors, baseline.covered_millis), (50, 5000));
    }
}
