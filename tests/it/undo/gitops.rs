//! Flux, an operator, and the setups of Argo CD that the real one in `argo` does not have. Their controllers are played by kubectl.

use std::sync::Once;

use serde_json::{Value, json};

use super::dashboard::{dashboard, open};
use super::settings::{close_preview, preview_one_more, says};
use super::{create, dry_run, findings, mark, observed, paste, released, tag, undo, writes};
use crate::support::{Answer, Gateway, Namespace, Output, Rule, deployment};

const ARGO: &str = "argoproj.io/v1alpha1";
const KUSTOMIZE: &str = "kustomize.toolkit.fluxcd.io/v1";
const HELM: &str = "helm.toolkit.fluxcd.io/v2";
const SOURCE: &str = "source.toolkit.fluxcd.io/v1";
const OPERATOR: &str = "operator.example/v1";
const DEPLOYER: &[Rule] = &[("apps", "deployments,replicasets", "get,list,watch,patch")];
const BLOCKED: [&str; 1] = ["gitops-will-revert"];
const WARNED: [&str; 1] = ["gitops-managed"];

/// Two revisions, in a cluster that knows the kinds. They stay: other tests may be using them.
fn with_kinds(prefix: &str) -> Namespace {
    static INSTALL: Once = Once::new();
    let ns = released(prefix, &["v2"]);
    let kinds = [
        (ARGO, "Application", "applications"),
        (KUSTOMIZE, "Kustomization", "kustomizations"),
        (HELM, "HelmRelease", "helmreleases"),
        (SOURCE, "GitRepository", "gitrepositories"),
        (OPERATOR, "Shop", "shops"),
    ];
    INSTALL.call_once(|| {
        for (api, kind, plural) in kinds {
            let (group, version) = api.split_once('/').unwrap();
            let (name, schema) = (format!("{plural}.{group}"), json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
            ns.apply(json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": name},
                "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                    "versions": [{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]},
            }));
            crate::support::until("the kind to be served", || ns.try_kubectl(&["get", &name], ""), |it| it.code == Some(0));
        }
    });
    ns
}

fn object(api: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// It is named after the namespace, since Applications are looked up across the cluster.
fn application(ns: &Namespace) -> String {
    let source = json!({"repoURL": "https://bot:hunter2@git.example/shop.git", "path": "apps/api"});
    create(
        ns,
        object(
            ARGO,
            "Application",
            &ns.name,
            json!({"source": source, "syncPolicy": {"automated": {"selfHeal": true}}}),
        ),
    );
    format!("applications.argoproj.io/{}", ns.name)
}

fn track(ns: &Namespace, app: &str, deployment: &str) {
    let id = format!("{app}:apps/Deployment:{}/{deployment}", ns.name);
    mark(ns, json!({"annotations": {"argocd.argoproj.io/tracking-id": id}}));
}

fn merge(ns: &Namespace, what: &str, patch: Value) {
    ns.kubectl(&["patch", what, "--type=merge", "-p", &patch.to_string()]);
}

#[track_caller]
fn expect(ns: &Namespace, codes: &[&str]) -> Output {
    let output = dry_run(undo(ns, &[]));
    assert_eq!(findings(&output), codes, "{output}");
    output.exits(if codes == BLOCKED { 3 } else { 0 })
}

#[test]
#[ignore = "needs a cluster"]
fn a_tracking_id_names_the_application_unless_it_is_another_objects() {
    let ns = with_kinds("undo-argo");
    track(&ns, &ns.name, "api");
    expect(&ns, &WARNED).prints("is not in this cluster");
    application(&ns);
    track(&ns, &format!("{0}_{0}", ns.name), "api");
    expect(&ns, &BLOCKED).prints("Revert in https://git.example/shop.git, path apps/api");
    track(&ns, &ns.name, "original");
    expect(&ns, &[]);
}

#[test]
#[ignore = "needs a cluster"]
fn an_instance_label_counts_only_if_the_application_lists_the_deployment() {
    let ns = with_kinds("undo-argo-label");
    let app = application(&ns);
    mark(&ns, json!({"labels": {"app.kubernetes.io/instance": ns.name}}));
    expect(&ns, &[]);
    let resource = json!({"group": "apps", "version": "v1", "kind": "Deployment", "namespace": ns.name, "name": "api"});
    merge(&ns, &app, json!({"status": {"resources": [resource]}}));
    expect(&ns, &BLOCKED);
    let blind = dry_run(undo(&ns, &[]).kubeconfig(ns.account("deployer", DEPLOYER)));
    assert_eq!(findings(&blind.prints("Not checked (forbidden): Argo CD.")), ["unchecked"]);

    // As a cluster without Argo CD answers someone with few permissions.
    let gateway = Gateway::start(&ns.cluster);
    gateway.rule(|asked| match asked.target.split_once(ARGO) {
        Some((_, rest)) => Answer::status(if rest.is_empty() { 404 } else { 403 }),
        None => Answer::Pass,
    });
    assert_eq!(findings(&dry_run(undo(&ns, &[]).kubeconfig(gateway.kubeconfig(&ns)))), [""; 0]);
}

#[test]
#[ignore = "needs a cluster"]
fn of_a_hubs_applications_the_one_for_this_cluster_counts() {
    let ns = with_kinds("undo-argo-hub");
    track(&ns, "renamed", "api");
    for (name, server) in [("a-staging", "https://staging.example"), ("b-here", "https://kubernetes.default.svc")] {
        let spec = json!({"destination": {"server": server}, "syncPolicy": {"automated": {"selfHeal": true}}});
        let mut app = object(ARGO, "Application", name, spec);
        app["status"] = json!({"resources": [{"kind": "Deployment", "namespace": ns.name, "name": "api"}]});
        create(&ns, app);
    }
    expect(&ns, &BLOCKED).prints("Argo CD app b-here");
}

#[test]
#[ignore = "needs a cluster"]
fn flux_blocks_while_it_would_correct_drift() {
    let ns = with_kinds("undo-flux");
    let labels = |tool, name| json!({"labels": {format!("{tool}.toolkit.fluxcd.io/name"): name, format!("{tool}.toolkit.fluxcd.io/namespace"): ns.name}});
    mark(&ns, labels("kustomize", "apps"));
    expect(&ns, &WARNED).prints("Kustomization apps is not in this cluster");
    create(
        &ns,
        object(SOURCE, "GitRepository", "fleet", json!({"url": "ssh://git@git.example/fleet", "ignore": "/docs"})),
    );
    let spec = json!({"interval": "10m", "path": "./apps", "sourceRef": {"kind": "GitRepository", "name": "fleet"}});
    create(&ns, object(KUSTOMIZE, "Kustomization", "apps", spec));
    let place = "Revert in ssh://git@git.example/fleet, path ./apps";
    expect(&ns, &BLOCKED)
        .prints(place)
        .prints(&format!("flux suspend kustomization apps -n {} --context lab", ns.name));
    mark(&ns, json!({"annotations": {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}}));
    expect(&ns, &WARNED);
    mark(&ns, json!({"annotations": {"kustomize.toolkit.fluxcd.io/reconcile": null}}));
    merge(&ns, "kustomizations.kustomize.toolkit.fluxcd.io/apps", json!({"spec": {"suspend": true}}));
    expect(&ns, &WARNED).prints("once it is resumed");

    let release = "helmreleases.helm.toolkit.fluxcd.io/shop";
    create(&ns, object(HELM, "HelmRelease", "shop", json!({"interval": "5m"})));
    merge(&ns, release, json!({"metadata": labels("kustomize", "apps")}));
    mark(&ns, labels("helm", "shop"));
    expect(&ns, &WARNED).prints("at its next upgrade");
    let drift = |path| json!({"spec": {"driftDetection": {"mode": "enabled", "ignore": [{"paths": [path], "target": {"kind": "Deployment"}}]}}});
    merge(&ns, release, drift("/spec/replicas"));
    expect(&ns, &BLOCKED).prints(place).prints("flux suspend helmrelease shop");
    merge(&ns, release, drift("/spec/template"));
    expect(&ns, &WARNED);
    let others = json!({"paths": ["/spec/template"], "target": {"labelSelector": "team=other"}});
    merge(&ns, release, json!({"spec": {"driftDetection": {"ignore": [others]}}}));
    expect(&ns, &BLOCKED);
}

#[test]
#[ignore = "needs a cluster"]
fn an_undo_is_written_under_a_name_that_a_kustomization_takes_fields_back_from() {
    let ns = released("undo-flux-manager", &["v2"]);
    let labels = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": ns.name});
    mark(&ns, json!({"labels": labels}));
    let managers = || ns.kubectl(&["get", "deploy/api", "-o", "jsonpath={.metadata.managedFields[*].manager}"]);
    undo(&ns, &[]).run().exits(0);
    observed(&ns);
    assert!(managers().split(' ').any(|manager| manager == "kubectl-rolltop"), "{}", managers());
    // rolltop still knows the undo for its own.
    undo(&ns, &["--to-revision", "last-good"]).run().exits(0);
    assert_eq!((writes(&ns), tag(&ns).as_str()), (1, "v1"));
    // If Flux took a restart back, every pod would be replaced again.
    ns.rolltop(&["restart", "api"]).run().exits(0);
    assert!(managers().split(' ').any(|manager| manager == "rolltop"), "{}", managers());
}

#[test]
#[ignore = "needs a cluster"]
fn a_controlling_owner_is_named() {
    let ns = with_kinds("undo-operator");
    create(&ns, object(OPERATOR, "Shop", "eu", json!({})));
    let uid = &ns.get("shops.operator.example/eu")["metadata"]["uid"];
    let own = |controller| {
        let owner = json!({"apiVersion": OPERATOR, "kind": "Shop", "name": "eu", "uid": uid, "controller": controller});
        mark(&ns, json!({"ownerReferences": [owner]}));
    };
    own(false);
    expect(&ns, &[]);
    own(true);
    expect(&ns, &["operator-managed"]).prints("Shop eu owns this Deployment");
}

#[test]
#[ignore = "needs a cluster"]
fn a_failed_helm_release_blocks_only_while_flux_retries_it() {
    let ns = with_kinds("undo-flux-failed");
    let labels = json!({"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": ns.name});
    mark(&ns, json!({"labels": labels}));
    let mut release = object(HELM, "HelmRelease", "shop", json!({"driftDetection": {"mode": "enabled"}}));
    let history = json!([{"version": 2, "status": "failed"}, {"version": 1, "status": "deployed"}]);
    release["status"] = json!({"history": history, "lastAttemptedReleaseAction": "upgrade", "upgradeFailures": 1});
    create(&ns, release);
    expect(&ns, &WARNED).prints("has failed and stalled");

    let release = "helmreleases.helm.toolkit.fluxcd.io/shop";
    merge(&ns, release, json!({"spec": {"driftDetection": null, "upgrade": {"remediation": {"retries": 3}}}}));
    expect(&ns, &BLOCKED).prints("will retry its failed upgrade").prints("flux suspend helmrelease shop");
    merge(&ns, release, json!({"status": {"upgradeFailures": 4}}));
    expect(&ns, &WARNED);
    merge(&ns, release, json!({"spec": {"upgrade": {"strategy": {"name": "RetryOnFailure"}}}}));
    expect(&ns, &BLOCKED);
    merge(&ns, release, json!({"spec": {"suspend": true}}));
    expect(&ns, &WARNED).prints("once it is resumed");
}

#[test]
#[ignore = "needs a cluster"]
fn a_self_healing_parent_is_named_and_stopped_first() {
    let ns = with_kinds("undo-argo-parent");
    let child = application(&ns);
    track(&ns, &ns.name, "api");
    let root = format!("{}-root", ns.name);
    let parent = format!("applications.argoproj.io/{root}");
    let adopt = |what: &str, name: &str| {
        let id = format!("{root}:argoproj.io/Application:{}/{name}", ns.name);
        merge(&ns, what, json!({"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": id}}}));
    };
    adopt(&child, &ns.name);
    expect(&ns, &BLOCKED).prints(&format!("parent app {root} could not be read"));

    let rule = json!({"group": "argoproj.io", "kind": "Application", "jsonPointers": ["/spec/syncPolicy"]});
    let spec = json!({"syncPolicy": {"automated": {"selfHeal": true}}, "ignoreDifferences": [rule]});
    create(&ns, object(ARGO, "Application", &root, spec));
    // A root Application often manages itself.
    adopt(&parent, &root);
    assert!(!expect(&ns, &BLOCKED).stdout.contains(&root));

    merge(&ns, &parent, json!({"spec": {"ignoreDifferences": null}}));
    let blocked = expect(&ns, &BLOCKED).prints(&format!("(parent app {root} syncs by itself, so stop its sync too):"));
    let command = &blocked.json()["blockers"][0]["command"];
    let (first, _) = command.as_str().unwrap().split_once(" && ").unwrap();
    assert!(first.contains(&root), "{command}");
    paste(&ns, command);
    for app in [&parent, &child] {
        assert_eq!(ns.get(app)["spec"]["syncPolicy"], json!({}));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_revert_is_seen_and_its_manager_named() {
    let ns = Namespace::new("undo-revert");
    let sync = |image: &str, env: Value| {
        let mut manifest = deployment("api", 1);
        // The undo never finishes, so it is still followed when the revert comes.
        manifest["spec"]["minReadySeconds"] = 500.into();
        manifest["spec"]["template"]["spec"]["containers"][0] = json!({"name": "app", "image": image, "env": env});
        let apply = ["apply", "--server-side", "--force-conflicts", "--field-manager=syncer", "-f", "-"];
        ns.try_kubectl(&apply, &manifest.to_string()).exits(0);
        observed(&ns);
    };
    // The variable outlives the revert, since the undo owns it: the template put back is not quite the same.
    sync("lab.invalid/app:v1", json!([{"name": "OLD", "value": "1"}]));
    sync("lab.invalid/app:v2", json!([]));
    let mut running = undo(&ns, &["--watch"]).spawn();
    running.line("the undo", |line| line.contains("rolled back"));
    sync("lab.invalid/app:v2", json!([]));
    running.finish().exits(5).complains("The undo was reverted: syncer put the template back");
    assert_eq!(tag(&ns), "v2");
}

#[test]
#[ignore = "needs a cluster"]
fn a_change_of_settings_is_blocked_only_where_git_sets_them() {
    let ns = with_kinds("settings-gitops");
    let terminal = open(dashboard(&ns), "COMPLETE");
    let preview = |expected: &str| {
        preview_one_more(&terminal);
        says(&terminal, expected);
        close_preview(&terminal);
    };
    // The dashboard has seen all that came before a new revision.
    let seen = |tag: &str, revision: &str| {
        ns.release(tag);
        terminal.wait_for(revision);
    };
    let app = application(&ns);
    ns.apply(deployment("api", 0));
    track(&ns, &ns.name, "api");
    seen("v3", "rev 4");
    preview("will revert this in seconds. Change it in https://git.example/shop.git");
    terminal.press("w+\r");
    says(&terminal, "reverts this only if it is set in https://git.example/shop.git");
    close_preview(&terminal);
    let rule = json!({"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]});
    merge(&ns, &app, json!({"spec": {"ignoreDifferences": [rule]}}));
    preview("reverts this at its next sync");

    create(&ns, object(KUSTOMIZE, "Kustomization", "apps", json!({"interval": "10m"})));
    create(&ns, object(OPERATOR, "Shop", "main", json!({})));
    let uid = ns.get("shops.operator.example/main")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": OPERATOR, "kind": "Shop", "name": "main", "uid": uid, "controller": true});
    let labels = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": ns.name});
    mark(&ns, json!({"labels": labels, "ownerReferences": [owner]}));
    seen("v2", "rev 5");
    preview("Blocked: Flux Kustomization apps will revert this within 10m.");
    preview("Shop main owns this Deployment");
}

#[test]
#[ignore = "needs a cluster"]
fn flux_blocks_a_helm_rollback_until_it_is_suspended() {
    let ns = with_kinds("undo-flux-helm");
    create(&ns, object(HELM, "HelmRelease", "shop", json!({"interval": "5m"})));
    mark(&ns, json!({"labels": {"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": ns.name}}));
    for (revision, status) in [(1, "deployed"), (2, "failed")] {
        let manifest = deployment("api", 0).to_string().replace("app:v1", &format!("app:v{revision}"));
        let record = json!({"version": revision, "info": {"status": status}, "manifest": manifest});
        crate::helm::store(&ns, revision, status, record.to_string().as_bytes());
    }
    let rollback = || ns.rolltop(&["undo", "helm/api", "--dry-run"]).run();
    rollback().exits(3).prints("gitops-will-revert").prints("flux suspend helmrelease shop");
    merge(&ns, "helmreleases.helm.toolkit.fluxcd.io/shop", json!({"spec": {"suspend": true}}));
    // The image was set by kubectl, and not by the Helm of these records.
    let suspended = rollback().exits(3).prints("once it is resumed").prints("overwrites-live-change");
    assert!(!suspended.stdout.contains("gitops-will-revert"), "{suspended}");
}
