//! A write is sent once, whatever becomes of its reply.

use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::seconds;
use super::server::{Call, Server};
use crate::change::{self, Change, Made, Outcome};
use crate::rollout::kinds::deployment::objects::Deployment;
use crate::rollout::revisions::undo::Write;

fn deployment(uid: &str, paused: bool) -> Value {
    let metadata = json!({"namespace": "shop", "name": "api", "uid": uid, "generation": 1 + i64::from(paused)});
    json!({"metadata": metadata, "spec": {"paused": paused, "template": {}}})
}

/// Starts to pause a Deployment, and gives its one request.
async fn pause(server: &mut Server) -> (JoinHandle<Made>, Call) {
    let before: Deployment = serde_json::from_str(&deployment("first", false).to_string()).unwrap();
    let client = server.link.client.clone();
    let change = Change::of_write(Write::Pause(Arc::new(before.fact())), None).unwrap();
    let result = tokio::spawn(async move { change::make(&client, &change, None).await });
    let patch = server.next().await;
    assert_eq!(patch.request.method(), Method::PATCH);
    (result, patch)
}

/// Gives `answer` to each further request, which must be a read, until the write has its result.
async fn finish(server: &mut Server, mut result: JoinHandle<Made>, answer: impl Fn(Call)) -> Made {
    loop {
        tokio::select! {
            result = &mut result => return result.unwrap(),
            call = server.next() => {
                assert_eq!(call.request.method(), Method::GET, "it wrote again");
                answer(call);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_reply_is_lost_is_found_when_it_lands_late() {
    let mut server = Server::start();
    let (result, patch) = pause(&mut server).await;
    drop(patch);
    let lost_at = tokio::time::Instant::now();
    let answer = |call: Call| call.json(deployment("first", lost_at.elapsed() > seconds(3)));
    let made = finish(&mut server, result, answer).await;
    assert_eq!((made.outcome, made.generations[0].1), (Outcome::Made, 2));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_may_not_have_landed_says_what_is_known() {
    let mut server = Server::start();
    let (result, patch) = pause(&mut server).await;
    patch.refuse(504);
    let unchanged = finish(&mut server, result, |call| call.json(deployment("first", false))).await.outcome;
    assert!(matches!(&unchanged, Outcome::Unknown(why) if why.contains("does not show")), "{unchanged:?}");

    let (result, patch) = pause(&mut server).await;
    drop(patch);
    let unreadable = finish(&mut server, result, drop).await.outcome;
    assert!(matches!(&unreadable, Outcome::Unknown(why) if why.contains("cannot be read")), "{unreadable:?}");
}

#[tokio::test(start_paused = true)]
async fn a_throttled_write_is_not_sent_again() {
    let mut server = Server::start();
    let (result, patch) = pause(&mut server).await;
    patch.throttle(1);
    let refused = finish(&mut server, result, drop).await.outcome;
    assert!(matches!(&refused, Outcome::NotMade(why) if why.contains("was refused")), "{refused:?}");
}

#[tokio::test(start_paused = true)]
async fn a_write_is_guarded_against_another_deployment_of_the_same_name() {
    let mut server = Server::start();
    let (result, patch) = pause(&mut server).await;
    let operations: Value = serde_json::from_slice(patch.request.body()).unwrap();
    assert_eq!(operations[0], json!({"op": "test", "path": "/metadata/uid", "value": "first"}));
    patch.refuse(422);
    let refused = finish(&mut server, result, |call| call.json(deployment("second", false))).await.outcome;
    assert!(matches!(&refused, Outcome::NotMade(why) if why.contains("has been deleted")), "{refused:?}");
}
