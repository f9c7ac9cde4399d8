//! Carries out the app's requests about Helm and deprecations. They go straight to the cluster, past any recording.

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use crate::cluster::deprecations::{Search, search};
use crate::cluster::{Client, Link, helm, helm_watch};
use crate::deprecation::render;
use crate::document::line::Tone;
use crate::helm::{Choice, Views};
use crate::rollout::Target;
use crate::tui::state::Message;
use crate::tui::state::helm::{Reply, Request};

/// Dropping it stops what it started.
#[derive(Default)]
pub struct HelmTasks {
    watch: JoinSet<()>,
    reads: JoinSet<()>,
}

impl HelmTasks {
    pub fn run(&mut self, request: Request, link: &Link, messages: mpsc::Sender<Message>) {
        let link = link.clone();
        let send = async move |reply: Reply| drop(messages.send(reply.into()).await);
        while self.reads.try_join_next().is_some() {}
        match request {
            Request::Watch(ticket, id) => {
                let (sender, mut latest) = watch::channel(None);
                self.watch = JoinSet::new();
                self.watch.spawn(async move { helm_watch::latest(&link, &id, sender).await });
                self.watch.spawn(async move {
                    while latest.changed().await.is_ok() {
                        let now = *latest.borrow_and_update();
                        send(Reply::Latest(ticket, now)).await;
                    }
                    send(Reply::Latest(ticket, None)).await;
                });
            }
            Request::Read(ticket, target, choice) => {
                self.reads.spawn(async move {
                    let views = read(&link.client, &target, choice).await;
                    send(Reply::Read(ticket, views.map_err(|error| format!("{error:#}")))).await;
                });
            }
            Request::Record(ticket, id) => {
                self.reads.spawn(async move {
                    send(Reply::Record(ticket, helm_watch::record(&link.client, &id).await.map(Box::new))).await;
                });
            }
            Request::Deprecations(ticket, workload) => {
                self.reads.spawn(async move {
                    let lines = match search(&link.client, Search::Workload(&workload), None).await {
                        Ok(report) => render::report(&report),
                        Err(error) => vec![Tone::Unknown.line(format!("{error:#}"))],
                    };
                    send(Reply::Deprecations(ticket, lines)).await;
                });
            }
        }
    }
}

async fn read(client: &Client, target: &Target, choice: Choice) -> anyhow::Result<Box<Views>> {
    let inspection = helm::inspect(client, target, &[]).await?;
    // A large chart would hold up the keys.
    Ok(tokio::task::spawn_blocking(move || Box::new(Views::new(&inspection, choice))).await?)
}
