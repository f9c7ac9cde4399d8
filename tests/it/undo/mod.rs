//! `undo` and the other writes, `history` and `diff`, against the real cluster.

mod checks;
mod dashboard;
mod gitops;
mod history;
mod last_good;
mod writes;

use serde_json::{Value, json};

use crate::support::{Namespace, Output, Rolltop, codes, deployment, until};

/// How a check tells that it ran out of time, as any may on a busy machine.
const HURRIED: &str = "(no answer)";

/// Waits until the controller has dealt with the latest write.
#[track_caller]
fn observed(ns: &Namespace) -> Value {
    ns.wait_for("deploy/api", |it| it["status"]["observedGeneration"] == it["metadata"]["generation"])
}

/// A namespace with a revision of deploy/api for each tag. It has no pods, which spares the node.
#[track_caller]
fn released(prefix: &str, tags: &[&str]) -> Namespace {
    let ns = Namespace::new(prefix);
    create(&ns, deployment("api", 0));
    tags.iter().for_each(|tag| release(&ns, tag));
    ns
}

/// Leaves no last-applied annotation.
#[track_caller]
fn create(ns: &Namespace, object: Value) {
    ns.try_kubectl(&["create", "-f", "-"], &object.to_string()).exits(0);
    if object["kind"] == "Deployment" {
        ns.settle_named(object["metadata"]["name"].as_str().unwrap());
    }
}

#[track_caller]
fn release(ns: &Namespace, tag: &str) {
    ns.release(tag);
    observed(ns);
}

fn mark(ns: &Namespace, metadata: Value) {
    ns.kubectl(&["patch", "deploy/api", "--type=merge", "-p", &json!({"metadata": metadata}).to_string()]);
}

#[track_caller]
fn tag(ns: &Namespace) -> String {
    let image = &ns.get("deploy/api")["spec"]["template"]["spec"]["containers"][0]["image"];
    image.as_str().unwrap().rsplit(':').next().unwrap().into()
}

fn undo(ns: &Namespace, args: &[&str]) -> Rolltop {
    ns.rolltop(&["undo", "api"]).args(args)
}

/// A dry run in which every check had its answer.
#[track_caller]
fn dry_run(undo: Rolltop) -> Output {
    let undo = undo.args(["--dry-run", "-o", "json"]);
    until("the checks to finish in time", || undo.run(), |output| !output.stdout.contains(HURRIED))
}

/// The blockers and then the warnings of a dry run.
fn findings(output: &Output) -> Vec<String> {
    let report = output.json();
    ["blockers", "warnings"].iter().flat_map(|list| codes(&report[list])).map(String::from).collect()
}

/// Runs the command of a finding as a user who pasted it would.
#[track_caller]
fn paste(ns: &Namespace, command: &Value) {
    Rolltop::program("sh").args(["-c", command.as_str().unwrap()]).kubeconfig(ns.cluster.kubeconfig()).run().exits(0);
}

fn writes(ns: &Namespace) -> usize {
    ns.requests().iter().filter(|request| request.is_write()).count()
}
