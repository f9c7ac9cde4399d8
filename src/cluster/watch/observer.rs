//! The layer between one watcher and the client. It reports what the watcher keeps to itself, and times each watch.

use std::time::Duration;

use futures::stream;
use http::{Request, Response};
use http_body_util::{BodyExt, StreamBody};
use kube::api::{Api, WatchParams};
use kube::client::Body as KubeBody;
use kube::runtime::watcher;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout_at};

use super::next_page::NextPage;
use super::object::{KubeObject, RawObject};
use super::query::{Query, Selection, Updates};
use crate::cluster::backoff::Backoff;
use crate::cluster::reply::Body;
use crate::cluster::{ApiError, Client, Failure};

const OPEN_TIMEOUT: Duration = Duration::from_secs(10);
/// A watch has stalled if it should have ended, and has been silent for this long since.
const OVERDUE: Duration = Duration::from_secs(7);

pub enum Event {
    Watcher(watcher::Result<watcher::Event<RawObject>>),
    WatchOpened {
        asked_at: Instant,
    },
    /// The server ended the watch, and the watcher is opening the next.
    WatchEnded,
    WatchStalled,
    /// The same page or watch will be asked for again after this long.
    Throttled(ApiError, Duration),
}

/// kube's watcher, with what the layer saw of it, in the order that they happened.
pub struct ObservedWatcher {
    watcher: stream::BoxStream<'static, watcher::Result<watcher::Event<RawObject>>>,
    observed: mpsc::UnboundedReceiver<Event>,
    /// From the watcher, and waiting behind what the layer saw meanwhile.
    held: Option<Event>,
}

impl ObservedWatcher {
    pub fn new(client: &Client, query: &Query) -> Self {
        let (events, observed) = mpsc::unbounded_channel();
        let layer = Layer { client: client.clone(), query: query.clone(), events, next_page: NextPage::default() };
        let client = kube::Client::new(tower::service_fn(move |request| layer.clone().send(request)), "");
        let watcher = if query.is_metadata_only { start::<true>(client, query) } else { start::<false>(client, query) };
        Self { watcher, observed, held: None }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Event {
        loop {
            if let Some(event) = self.observed.try_recv().ok().or_else(|| self.held.take()) {
                return event;
            }
            tokio::select! {
                biased;
                Some(event) = self.observed.recv() => return event,
                Some(event) = futures::StreamExt::next(&mut self.watcher) => self.held = Some(Event::Watcher(event)),
            }
        }
    }
}

fn start<const METADATA_ONLY: bool>(
    client: kube::Client,
    query: &Query,
) -> stream::BoxStream<'static, watcher::Result<watcher::Event<RawObject>>> {
    use watcher::Event::{Apply, Delete, Init, InitApply, InitDone};
    let api: Api<KubeObject<METADATA_ONLY>> = match &query.namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &query.resource),
        None => Api::all_with(client, &query.resource),
    };
    // With no timeout, the watcher does not quietly reopen a watch that has stalled. The layer sets the real one.
    let events = watcher(api, query.list_config().timeout(0));
    Box::pin(futures::TryStreamExt::map_ok(events, |event| match event {
        Init => Init,
        InitApply(kube) => InitApply(kube.object),
        InitDone => InitDone,
        Apply(kube) => Apply(kube.object),
        Delete(kube) => Delete(kube.object),
    }))
}

#[derive(Clone)]
struct Layer {
    client: Client,
    query: Query,
    events: mpsc::UnboundedSender<Event>,
    next_page: NextPage,
}

impl Layer {
    /// Waits out a 429 here, because the watcher would answer it by starting the list again from its first page.
    async fn send(self, request: Request<KubeBody>) -> Result<Response<Body>, ApiError> {
        let mut request = request.map(drop);
        let is_watch = request.extensions().get::<&str>() == Some(&"watch");
        if is_watch {
            *request.uri_mut() = self.watch_uri(&request).ok_or_else(|| self.client.unanswered())?;
        }
        let mut backoff = Backoff::default();
        loop {
            let asked_at = Instant::now();
            let reply = self.next_page.reply_to(&self.client, request.clone());
            let reply = match is_watch {
                true => tokio::select! {
                    biased;
                    reply = reply => reply,
                    () = self.client.patience(asked_at, OPEN_TIMEOUT) => return Err(self.client.unanswered()),
                },
                false => reply.await,
            };
            match reply.map_err(|error| self.client.explain(error)) {
                Ok(reply) => {
                    let client = self.client.clone();
                    let reply = reply.map(|body| body.map_err(move |error| client.explain(error)).boxed_unsync());
                    return Ok(reply.map(|body| match is_watch {
                        true => self.timed(body, asked_at),
                        false => self.next_page.after(body, self.client, request),
                    }));
                }
                Err(error) if error.failure == Failure::Throttled => {
                    let wait = backoff.next(error.retry_after);
                    self.report(Event::Throttled(error, wait));
                    sleep(wait).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// The watch that the query wants, from the resource version that the watcher has reached.
    fn watch_uri(&self, request: &Request<()>) -> Option<http::Uri> {
        let version = request.uri().query()?.split('&').find_map(|pair| pair.strip_prefix("resourceVersion="))?;
        let config = match self.query.updates {
            Updates::All => self.query.widened(Selection::All).list_config(),
            Updates::None | Updates::Selected => self.query.list_config(),
        };
        let params = WatchParams {
            label_selector: config.label_selector,
            field_selector: config.field_selector,
            timeout: self.query.watch_length.as_secs().try_into().ok(),
            ..WatchParams::default()
        };
        let version = percent_encoding::percent_decode_str(version).decode_utf8_lossy();
        let watch = kube::core::Request::new(request.uri().path()).watch(&params, &version).ok()?;
        Some(watch.into_parts().0.uri)
    }

    /// Only silence counts, so a watch that is still delivering a backlog may outlast its time.
    fn timed(self, body: Body, asked_at: Instant) -> Body {
        self.report(Event::WatchOpened { asked_at });
        let ends_at = Instant::now() + self.query.watch_length;
        let frames = stream::try_unfold((body, self.events), move |(mut body, events)| async move {
            let end = match timeout_at(ends_at.max(Instant::now()) + OVERDUE, body.frame()).await {
                Ok(Some(frame)) => return Ok(Some((frame?, (body, events)))),
                Ok(None) => Event::WatchEnded,
                Err(_) => Event::WatchStalled,
            };
            let _ = events.send(end);
            Ok(None)
        });
        StreamBody::new(frames).boxed_unsync()
    }

    fn report(&self, event: Event) {
        // Once nobody listens, this request is about to be dropped.
        let _ = self.events.send(event);
    }
}
