//! Where an Application and its members are found: other namespaces, another cluster, a parent, a chart.

use serde_json::json;

use super::{api, causes, gate, kept, serving};
use crate::support::{App, ArgoLab, Namespace, deployment, key};

#[test]
#[ignore = "needs a cluster"]
fn workloads_in_a_second_cluster_are_found_by_its_address() {
    let lab = ArgoLab::get();
    let app = App::deploying_to(Namespace::new("argo-far"), lab.clone());
    lab.add(&app.ns);
    // A workload of the same name fails in Argo CD's own cluster, and is not the Application's.
    let decoy = Namespace::create(lab.cluster.clone(), app.name.clone());
    decoy.apply(deployment("api", 1).to_string().replace("app:v1", "app:decoy"));
    let first = app.commit(&[api("v1", "old")]);
    let mut manifest = app.manifest();
    manifest["spec"]["destination"]["server"] = app.ns.cluster.server().into();
    lab.apply(&manifest);
    let output = kept(gate(&app, &first), "unreached").run().exits(0).prints("Not checked: deploy/api");
    assert!(!output.prints("--destination-context").stdout.contains("decoy"));

    let far = std::fs::read_to_string(app.ns.cluster.kubeconfig()).unwrap();
    let far =
        far.replace("name: lab", "name: far").replace("cluster: lab", "cluster: far").replace("admin", "far-admin");
    let both = std::env::join_paths([lab.cluster.kubeconfig(), &app.ns.file("far", far)]).unwrap();
    let bad = app.commit(&[api("nope", "new")]);
    let output = kept(gate(&app, &bad), "elsewhere").env("KUBECONFIG", &both).args(["--refresh", "-o", "json"]).run();
    assert_eq!(causes(&output), ["image-pull"]);
    assert!(!output.exits(3).prints("app:nope").stdout.contains("decoy"));

    // By its name alone, a destination cannot be found.
    let name = format!("lab-{}", app.ns.cluster.server().rsplit(':').next().unwrap());
    app.merge(json!({"spec": {"destination": {"server": null, "name": name}}}));
    let look = || app.rolltop(&["status", "--watch=false"]).env("KUBECONFIG", &both);
    look().run().prints(&format!("the cluster that Argo CD calls {name}"));
    look().args(["--destination-context", "far"]).run().exits(3).prints("app:nope");
    let secrets = lab
        .cluster
        .requests("/secrets")
        .into_iter()
        .filter(|it| it.agent.starts_with("rolltop") && it.uri.contains("/argocd/"));
    assert_eq!(secrets.count(), 0);
}

#[test]
#[ignore = "needs a cluster"]
fn an_application_is_looked_for_where_argo_cd_keeps_them() {
    let (app, _) = serving("argo-find");
    let look = || app.rolltop(&["status", "--watch=false"]);
    look().args(["-n", "argocd"]).run().exits(0);
    look().args(["-n", &app.name]).run().exits(1).complains("there is one in argocd");
    let typo = format!("{}x", app.reference());
    app.lab.cluster.rolltop(&["status", &typo]).run().exits(1).complains(&format!("did you mean {}?", app.reference()));
}

#[test]
#[ignore = "needs a cluster"]
fn a_chart_that_argo_cd_deployed_points_to_its_application() {
    let app = App::new("argo-chart");
    let mut api = deployment("api", 0);
    api["metadata"]["labels"] = json!({"app.kubernetes.io/instance": "shop", "app.kubernetes.io/managed-by": "Helm"});
    let chart = ("deploy/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}".into());
    let first = app.commit(&[chart, ("deploy/templates/api.yaml", api.to_string().replace("}}", "} }"))]);
    let mut manifest = app.manifest();
    manifest["spec"]["source"]["helm"] = json!({"releaseName": "shop", "values": "password: hunter2-hunter2"});
    app.lab.apply(&manifest);
    let recording = app.ns.file("run.jsonl", "");
    gate(&app, &first).args(["--record-overwrite", "--record"]).arg(&recording).run().exits(0);
    assert!(!String::from_utf8_lossy(&std::fs::read(recording).unwrap()).contains("hunter2"));
    app.ns.rolltop(&["status", "helm/shop"]).run().exits(1).complains(&app.reference());

    let broken = app.commit(&[("deploy/templates/more.yaml", "a: {{ .Values.db.host }}".into())]);
    gate(&app, &broken)
        .arg("--refresh")
        .run()
        .exits(3)
        .prints("shop/templates/more.yaml:1: .Values.db.host: nil pointer");
}

#[test]
#[ignore = "needs a cluster"]
fn an_application_of_applications_opens_each() {
    let (child, parent) = (App::new("argo-child"), App::new("argo-parent"));
    child.commit(&[api("v1", "old")]);
    let first = parent.commit(&[("deploy/child.yaml", child.manifest().to_string())]);
    let mut manifest = parent.manifest();
    manifest["spec"]["destination"]["namespace"] = "argocd".into();
    parent.lab.apply(&manifest);
    gate(&parent, &first).run().exits(0);
    assert_eq!(child.get()["status"]["health"]["status"], "Healthy");

    child.commit(&[super::unrenderable()]);
    child.refresh();
    parent.rolltop(&["status", "--patience", "0s"]).run().exits(3).prints(&child.reference()).prints("extra.yaml");
    let screen = parent.rolltop(&[]).terminal(100, 30);
    screen.wait_for(&child.reference());
    screen.press(key::ENTER);
    screen.wait_for_all(&["deploy/api", "extra.yaml"]);
    screen.press(key::ESC);
    screen.wait_for(&parent.reference());
}

#[test]
#[ignore = "needs a cluster"]
fn a_child_in_the_same_repository_must_have_the_commit_too_and_its_parent_would_revert_an_undo() {
    let (child, parent) = (App::new("argo-kid"), App::new("argo-mono"));
    let mut manifest = child.manifest();
    manifest["spec"]["source"] = parent.source("deploy");
    let first = parent.commit(&[api("v1", "old"), ("apps/child.yaml", manifest.to_string())]);
    let mut manifest = parent.manifest();
    manifest["spec"]["source"] = parent.source("apps");
    manifest["spec"]["destination"]["namespace"] = "argocd".into();
    manifest["spec"]["syncPolicy"]["automated"]["selfHeal"] = false.into();
    parent.lab.apply(&manifest);
    gate(&parent, &first).run().exits(0).prints(&child.reference());

    let good = parent.commit(&[api("v2", "new")]);
    gate(&parent, &good).arg("--refresh").run().exits(0);
    assert_eq!(super::live(&child), "v2 new");
    child.rolltop(&["undo", "--dry-run"]).run().exits(3).prints(&format!("parent app {}", parent.name));
}
