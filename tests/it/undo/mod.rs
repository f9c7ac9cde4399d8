//! `undo` and the other writes, `history` and `diff`, against the real cluster.

mod checks;
mod dashboard;
mod gitops;
mod history;
mod last_good;
mod quitting;
mod settings;
mod stuck_pod;
mod writes;

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use crate::support::{Answer, Asked, Gateway, Namespace, Output, Rolltop, codes, deployment};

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

/// A dry run, which waits for every check.
#[track_caller]
fn dry_run(undo: Rolltop) -> Output {
    undo.args(["--dry-run", "-o", "json"]).run()
}

/// The blockers and then the warnings of a dry run.
fn findings(output: &Output) -> Vec<String> {
    let report = output.json();
    ["blockers", "warnings"].iter().flat_map(|list| codes(&report[list])).map(String::from).collect()
}

/// Runs the command of a finding as a user who pasted it would.
#[track_caller]
fn paste(ns: &Namespace, command: &Value) {
    let line = format!("rolltop() {{ '{}' \"$@\"; }}; {}", env!("CARGO_BIN_EXE_rolltop"), command.as_str().unwrap());
    Rolltop::program("sh").args(["-c", &line]).kubeconfig(ns.cluster.kubeconfig()).run().exits(0);
}

/// Holds back these requests until the returned function is called.
fn hold(gateway: &Gateway, held: fn(&Asked) -> bool) -> impl FnOnce() + use<> {
    let released = Arc::new(OnceLock::new());
    let signal = released.clone();
    gateway.rule(move |asked| {
        let released = released.clone();
        if held(asked) { Answer::PassAfter(Box::new(move || *released.wait())) } else { Answer::Pass }
    });
    move || signal.set(()).unwrap()
}

/// Revision 2 needs a ConfigMap that is gone, and revision 3 runs.
fn with_pruned_config(prefix: &str) -> Namespace {
    let ns = released(prefix, &[]);
    ns.patch_container(json!({"envFrom": [{"configMapRef": {"name": "pruned"}}]}));
    observed(&ns);
    ns.patch_container(json!({"envFrom": null, "image": "lab.invalid/app:v2"}));
    observed(&ns);
    ns
}

fn writes(ns: &Namespace) -> usize {
    ns.requests().iter().filter(|request| request.is_write()).count()
}
