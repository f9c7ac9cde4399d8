//! Helm acts on the cluster, the namespace and the revision that the preview showed.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::support::key;

fn with_two_revisions(shop: &Release) {
    shop.upgrade(&[config("app", "1"), app("api", "v1", 0)]);
    shop.upgrade(&[config("app", "2"), app("api", "v1", 0)]);
}

fn value(shop: &Release) -> Value {
    shop.ns.get("cm/app")["data"]["value"].take()
}

#[test]
#[ignore = "needs a cluster"]
fn a_kubeconfig_that_is_replaced_does_not_move_helm_and_an_edit_after_the_preview_stops_it() {
    with_each_helm(|shop| {
        with_two_revisions(&shop);
        let kubeconfig = shop.ns.file("kubeconfig", std::fs::read(shop.ns.cluster.kubeconfig()).unwrap());
        let scratch = TempDir::new().unwrap();
        let terminal =
            shop.rolltop(&["helm/shop"]).kubeconfig(&kubeconfig).env("TMPDIR", scratch.path()).terminal(80, 24);
        terminal.wait_for("COMPLETE");
        terminal.press("u");
        terminal.wait_for("Enter: undo to #1");
        shop.ns.patch("cm/app", json!({"data": {"value": "by hand"}}));
        terminal.press(key::ENTER);
        terminal.wait_for("Since the preview, something has changed ConfigMap app.");
        assert_eq!(value(&shop), "by hand");

        // The other cluster is a socket that only counts who comes.
        let other = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        other.set_nonblocking(true).unwrap();
        let moved = std::fs::read_to_string(&kubeconfig).unwrap();
        std::fs::write(
            &kubeconfig,
            moved.replace(&shop.ns.cluster.server(), &format!("https://{}", other.local_addr().unwrap())),
        )
        .unwrap();
        terminal.press(key::ESC);
        terminal.wait_gone("Since the preview");
        terminal.press("u");
        terminal.wait_for("type shop");
        terminal.press("shop");
        terminal.wait_for("Enter: undo to #1");
        terminal.press(key::ENTER);
        terminal.wait_for("#2 → #3");
        crate::support::until(
            "Helm's kubeconfig to go",
            || scratch.path().read_dir().unwrap().count(),
            |files| *files == 0,
        );
        assert_eq!(value(&shop), "1");
        assert!(other.accept().is_err());
    });
}

fn script(folder: &Path, name: &str, text: &str) -> PathBuf {
    write(folder, name, format!("#!/bin/sh\n{text}\n"));
    std::fs::set_permissions(folder.join(name), PermissionsExt::from_mode(0o755)).unwrap();
    folder.join(name)
}

#[test]
#[ignore = "needs a cluster"]
fn helm_gets_the_login_that_rolltop_holds_and_runs_no_plugin() {
    with_each_helm(|shop| {
        with_two_revisions(&shop);
        let account = shop.ns.account("deployer", &[("*", "*", "*")]);
        let mut config: Value = serde_json::from_slice(&std::fs::read(account).unwrap()).unwrap();
        let api_version = "client.authentication.k8s.io/v1beta1";
        let status = json!({"token": config["users"][0]["user"]["token"]});
        let credential = json!({"apiVersion": api_version, "kind": "ExecCredential", "status": status});
        let (folder, runs) = (TempDir::new().unwrap(), shop.ns.file("runs", ""));
        let plugin = script(folder.path(), "login", &format!("echo run >>{}; echo '{credential}'", runs.display()));
        config["users"][0]["user"] = json!({"exec": {"apiVersion": api_version, "command": plugin}});
        shop.undo(&["--yes"]).kubeconfig(shop.ns.file("plugin.kubeconfig", config.to_string())).run().exits(0);
        assert_eq!((value(&shop), std::fs::read_to_string(runs).unwrap()), ("1".into(), "run\n".into()));
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_release_that_lands_while_helm_starts_is_reported() {
    with_each_helm(|shop| {
        with_two_revisions(&shop);
        let (folder, real) = (TempDir::new().unwrap(), shop.helm_folder().join("helm"));
        let (real, chart) = (real.display(), shop.chart.path().display());
        let race = format!("[ $1 != rollback ] || {real} upgrade shop {chart} -n {}\nexec {real} \"$@\"", shop.ns.name);
        script(folder.path(), "helm", &race);
        let undo = shop.undo(&["--yes", "-o", "json"]).env("PATH", folder.path()).run().exits(1);
        let line = undo.complains("over revision 3, which landed after the preview").json();
        assert_eq!((&line["applied"], &line["outcome"]), (&true.into(), &"partly-made".into()));
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_release_whose_records_flux_keeps_elsewhere_is_found_and_not_rolled_back() {
    with_each_helm(|shop| {
        let flux = Namespace::new("rollback-flux");
        for tag in ["v1", "v2"] {
            let mut api = app("api", tag, 0);
            api["metadata"]["labels"] =
                json!({"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": flux.name});
            shop.upgrade(&[api]);
        }
        for mut record in shop.ns.get("secrets")["items"].as_array().unwrap().clone() {
            record["metadata"] = json!({"name": record["metadata"]["name"], "labels": record["metadata"]["labels"]});
            flux.apply(record);
        }
        shop.ns.kubectl(&["delete", "secrets", "--all"]);

        shop.rolltop(&["status", "helm/shop", "--watch=false"]).run().exits(0).prints("deploy/api");
        let from_the_records = flux.rolltop(&["undo", "helm/shop", "--force"]).env("PATH", shop.helm_folder());
        for undo in [shop.undo(&["--force"]), from_the_records] {
            undo.run().exits(1).complains("a second copy").complains("flux reconcile helmrelease shop");
        }
        assert_eq!((flux.get("deployments")["items"].take(), shop.image("api")), (json!([]), "v2".into()));
    });
}
