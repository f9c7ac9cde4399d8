//! Runs under the very Roles and rules that docs/permissions.md gives.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Namespace, Rolltop, codes, key, until};

const PAGE: &str = include_str!("../../docs/permissions.md");

/// A rule from the page's table.
struct Row {
    /// Its resources and verbs, as the tests name it.
    name: String,
    rule: Value,
    cluster_wide: bool,
}

fn role(name: &str) -> Value {
    let blocks = PAGE.split("```yaml").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut roles = blocks.map(|block| serde_saphyr::from_str::<Value>(block).unwrap());
    roles.find(|role| role["metadata"]["name"] == name).unwrap()
}

fn rows() -> Vec<Row> {
    let row = |line: &str| {
        let cells: Vec<Vec<_>> =
            line.split('|').map(|cell| cell.split([' ', ',', '`']).filter(|word| !word.is_empty()).collect()).collect();
        let groups: Vec<_> = cells[1].iter().map(|group| group.replace("core", "")).collect();
        Row {
            name: format!("{} {}", cells[3][0], cells[2].join(",")),
            rule: json!({"apiGroups": groups, "resources": cells[2], "verbs": cells[3]}),
            cluster_wide: cells[4] == ["cluster"],
        }
    };
    PAGE.lines().filter(|line| line.starts_with('|')).skip(2).map(row).collect()
}

/// An account that starts with no permissions.
struct User<'a> {
    ns: &'a Namespace,
    name: String,
    kubeconfig: PathBuf,
}

impl<'a> User<'a> {
    fn new(ns: &'a Namespace) -> Self {
        let name = format!("user-{:x}", fastrand::u32(..));
        Self { ns, kubeconfig: ns.account(&name, &[]), name }
    }

    fn with(self, role_name: &str) -> Self {
        self.grant("Role", role(role_name)["rules"].clone());
        self
    }

    fn grant_row(&self, name: &str) {
        let row = rows().into_iter().find(|row| row.name == name).unwrap_or_else(|| panic!("no row for {name}"));
        self.grant(if row.cluster_wide { "ClusterRole" } else { "Role" }, json!([row.rule]));
    }

    /// The namespace owns what this makes, so that even a ClusterRole goes with it.
    fn grant(&self, kind: &str, rules: Value) {
        let (ns, group) = (&self.ns.name, "rbac.authorization.k8s.io");
        let uid = &self.ns.get(&format!("namespace/{ns}"))["metadata"]["uid"];
        let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": ns, "uid": uid});
        let metadata = json!({"name": format!("{ns}-{:x}", fastrand::u32(..)), "ownerReferences": [owner]});
        self.ns.apply(json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": metadata, "rules": rules},
            {"apiVersion": format!("{group}/v1"), "kind": format!("{kind}Binding"), "metadata": metadata,
             "roleRef": {"apiGroup": group, "kind": kind, "name": metadata["name"]},
             "subjects": [{"kind": "ServiceAccount", "name": self.name, "namespace": ns}]},
        ]}));
        self.ns.until_allowed(&self.name, &rules[0]);
    }

    fn rolltop(&self, args: &[&str]) -> Rolltop {
        self.ns.rolltop(args).kubeconfig(&self.kubeconfig)
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn one_role_watches_and_the_other_undoes() {
    let ns = Namespace::staged("bad-image");
    let user = User::new(&ns).with("rolltop-watch");
    let report = user.rolltop(&["status", "api", "--watch=false", "-o", "json"]).run().exits(3).json();
    assert_eq!(codes(&report["causes"]), ["image-pull"]);
    assert!(codes(&report["notes"]).contains(&"not-permitted"), "{report}");
    user.rolltop(&["history", "api"]).run().exits(0).prints("v1");
    user.rolltop(&["diff", "api"]).run().exits(0).prints("v1");
    user.rolltop(&["undo", "api", "--yes"]).run().exits(1).complains("may not patch");

    let dashboard = user.rolltop(&[]).terminal(80, 24);
    dashboard.wait_for_all(&["live", "api"]);
    dashboard.press(key::ENTER);
    dashboard.wait_for_all(&["live", "STUCK", "Revisions"]);

    let mut rules = role("rolltop-undo")["rules"].clone();
    rules[0]["resourceNames"] = json!(["api"]);
    user.grant("Role", rules);
    user.rolltop(&["undo", "api", "--yes"]).run().exits(0);
    dashboard.wait_for("COMPLETE");
    for verb in ["pause", "resume", "restart"] {
        user.rolltop(&[verb, "api"]).run().exits(0);
    }
    user.rolltop(&["status", "api"]).run().exits(0);
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn no_verb_can_be_left_out_of_the_roles() {
    let ns = Namespace::new("smallest");
    ns.deploy(0);
    let words = |rule: &Value, list: &str| rule[list].as_array().unwrap().clone();
    let commands: [(_, &[&str]); 2] =
        [("rolltop-watch", &["status", "api", "--stable-for", "1h"]), ("rolltop-undo", &["restart", "api"])];
    for (name, command) in commands {
        let mut single = Vec::new();
        for rule in words(&role(name), "rules") {
            for (resource, verb) in
                words(&rule, "resources").iter().flat_map(|r| words(&rule, "verbs").into_iter().map(move |v| (r, v)))
            {
                single.push(json!({"apiGroups": rule["apiGroups"], "resources": [resource], "verbs": [verb]}));
            }
        }
        for missing in &single {
            let user = User::new(&ns);
            user.grant("Role", single.iter().filter(|rule| *rule != missing).cloned().collect());
            let [verb, resource] = ["verbs", "resources"].map(|list| missing[list][0].as_str().unwrap());
            user.rolltop(command).run().exits(1).complains(&format!("cannot {verb} resource \"{resource}\""));
        }
    }
}

/// What shows that a row has been granted.
enum Sign {
    /// `status` no longer names these as unreadable, and says this.
    Status(&'static [&'static str], &'static str),
    /// The same, for what is read only once a log has pointed to it.
    AfterLogs(&'static [&'static str], &'static str),
    /// An undo no longer calls this unchecked.
    Checked(&'static str),
    Yaml,
    /// `x` no longer says that it may not.
    Deletion,
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn each_further_permission_adds_what_the_table_says() {
    use Sign::*;
    let cases: [(&str, &[(&str, Sign)]); 12] = [
        ("never-ready", &[("list events", Status(&["events"], "404")), ("delete pods", Deletion)]),
        ("crash", &[("get pods/log", Status(&["pod logs"], "column plan_id is missing"))]),
        ("quota", &[("list resourcequotas", Status(&["ResourceQuotas"], "team-pods"))]),
        ("limit-range", &[("list limitranges", Status(&["LimitRanges"], "LimitRange caps"))]),
        ("leader-lease", &[("list leases", AfterLogs(&["Leases"], "holds the Lease api-leader"))]),
        ("unbound-claim", &[("get persistentvolumeclaims", Status(&["PersistentVolumeClaims"], "data"))]),
        ("config-edit", &[("get configmaps", Status(&["ConfigMaps"], "config-newer-than-pods"))]),
        ("port-renamed", &[("list services,endpointslices", Status(&["Services", "EndpointSlices"], "no-traffic"))]),
        ("stale-scale-mark", &[("get namespaces", Status(&["namespace"], "stale-annotation"))]),
        ("no-room", &[("list nodes,pods", Status(&["nodes", "pods in all namespaces"], "free"))]),
        (
            "autoscaled",
            &[
                ("list horizontalpodautoscalers", Status(&["HorizontalPodAutoscalers"], "api-scaler")),
                ("get deployments,replicasets,pods", Yaml),
            ],
        ),
        (
            "",
            &[
                ("get secrets", Status(&["Secrets"], "complete")),
                ("get serviceaccounts", Checked("ServiceAccount")),
                ("create pods", Checked("admission")),
            ],
        ),
    ];
    for Row { name, .. } in rows() {
        assert!(cases.iter().flat_map(|(_, signs)| *signs).any(|(row, _)| *row == name), "nothing tests {name}");
    }
    std::thread::scope(|scope| {
        for half in cases.chunks(3) {
            scope.spawn(move || {
                for (case, signs) in half {
                    let ns = if case.is_empty() { with_references() } else { Namespace::staged(case) };
                    signs.iter().for_each(|(row, sign)| sign.comes_with(row, User::new(&ns).with("rolltop-watch")));
                }
            });
        }
    });
}

/// Two revisions that use a Secret and a ServiceAccount.
fn with_references() -> Namespace {
    let ns = Namespace::new("references");
    ns.kubectl(&["create", "secret", "generic", "db"]);
    ns.kubectl(&["create", "serviceaccount", "runner"]);
    let mut deployment = crate::support::deployment("api", 1);
    let pod = &mut deployment["spec"]["template"]["spec"];
    pod["serviceAccountName"] = "runner".into();
    pod["containers"][0]["envFrom"] = json!([{"secretRef": {"name": "db"}}]);
    ns.apply(deployment);
    ns.settle();
    ns.release("v2");
    ns.settle();
    ns
}

impl Sign {
    fn comes_with(&self, row: &str, user: User) {
        let summary = |list: &Value, code: &str| {
            let items = list.as_array().unwrap().iter().filter(|item| item["code"] == code);
            items.map(|item| item["summary"].to_string()).collect::<String>()
        };
        match self {
            Self::Status(nouns, text) => {
                let status = || user.rolltop(&["status", "api", "--watch=false", "-o", "json"]).run().json();
                let denied = |report: &Value, noun: &str| summary(&report["notes"], "not-permitted").contains(noun);
                until(&format!("the lack of {row}"), status, |report| denied(report, nouns[0]));
                user.grant_row(row);
                until(row, status, |r| !nouns.iter().any(|noun| denied(r, noun)) && r.to_string().contains(text));
            }
            Self::AfterLogs(nouns, text) => {
                user.grant_row("get pods/log");
                Self::Status(nouns, text).comes_with(row, user);
            }
            Self::Checked(what) => {
                let user = user.with("rolltop-undo");
                let undo = || user.rolltop(&["undo", "api", "--dry-run=server", "-o", "json"]).run().json();
                let unchecked = |preview: &Value| summary(&preview["warnings"], "unchecked").contains(what);
                until(&format!("the lack of {row}"), undo, unchecked);
                user.grant_row(row);
                until(row, undo, |preview| !unchecked(preview));
            }
            Self::Deletion => {
                let dashboard = user.rolltop(&["api"]).terminal(200, 24);
                dashboard.wait_for_all(&["live", "not Ready"]);
                dashboard.press("x");
                dashboard.wait_for_all(&["You may not delete pods", "kubectl delete pod api-"]);
                user.grant_row(row);
                dashboard.press(&format!("{}x", key::ESC));
                dashboard.wait_for("Enter: delete api-");
            }
            Self::Yaml => {
                let dashboard = user.rolltop(&["api"]).terminal(200, 24);
                dashboard.wait_for_all(&["live", "Revisions"]);
                dashboard.press("y");
                dashboard.wait_for("cannot get");
                user.grant_row(row);
                dashboard.press(&format!("{}y", key::ESC));
                dashboard.wait_for("apiVersion:");
            }
        }
    }
}
