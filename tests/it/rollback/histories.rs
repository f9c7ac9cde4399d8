//! Plays generated histories of a release, and holds each preview against the objects before and after the rollback.
//!
//! `ROLLTOP_TEST_HISTORIES=200` plays more of them, and `ROLLTOP_TEST_FIRST_HISTORY` says where to start. Each number is
//! the seed of one history. No pod ever runs, so this needs no kubelet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use regex::Regex;
use serde_json::json;

use super::*;

/// The live objects by `Kind/name`.
type Objects = BTreeMap<String, Value>;

/// Something that was done by hand: the object, a JSON pointer, and the value that it left there.
struct Edit(&'static str, &'static str, Option<Value>);

struct History {
    shop: Release,
    rng: Rng,
    upgrades: u32,
    edits: Vec<Edit>,
    log: Vec<String>,
}

impl History {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// No value in it is one that an edit by hand gives.
    fn chart(&mut self) -> Vec<Value> {
        self.upgrades += 1;
        let never_runs = |mut workload: Value| {
            workload["spec"]["template"]["spec"]["schedulerName"] = "nobody".into();
            workload
        };
        let mut api = never_runs(app("api", self.pick(&["v1", "v2", "v3"]), self.rng.u32(1..=2)));
        api["spec"]["template"]["metadata"]["annotations"] = json!({"upgrade": self.upgrades.to_string()});
        let variables = ["A", "B", "C"].into_iter().filter(|_| self.rng.bool()).collect::<Vec<_>>();
        let env =
            variables.iter().map(|name| json!({"name": name, "value": self.pick(&["x", "y"])})).collect::<Value>();
        let pod = &mut api["spec"]["template"]["spec"];
        pod["containers"][0]["env"] = env;
        if self.rng.bool() {
            pod["containers"][0]["resources"] = json!({"requests": {"cpu": self.pick(&[0.001, 0.002])}});
            pod["volumes"] = json!([{"name": "settings", "configMap": {"name": "settings"}}]);
        }
        let mut settings = json!({"data": {"fixed": "always", "value": self.pick(&["1", "2", "3"])}});
        if self.rng.bool() {
            settings["data"]["extra"] = "sometimes".into();
        }
        let ports: Vec<_> = [80, 443]
            .iter()
            .take(self.rng.usize(1..=2))
            .map(|port| json!({"name": format!("p{port}"), "port": port}))
            .collect();
        let mut objects = vec![
            api,
            object("v1", "ConfigMap", "settings", settings),
            object(
                "v1",
                "Secret",
                "db",
                json!({"stringData": {"password": self.pick(&["first-password", "next-password"])}}),
            ),
            object("v1", "Service", "api", json!({"spec": {"selector": {"app": "api"}, "ports": ports}})),
        ];
        let optional = [
            (2, config("optional", "")),
            (6, claim("uploads")),
            (8, kept(claim("kept-uploads"))),
            (8, kept(config("kept", self.pick(&["1", "2"])))),
            (6, never_runs(database(self.rng.u32(0..=2)))),
            (12, never_runs(job("seed", "true"))),
            (4, hook("pre-install,pre-upgrade,pre-rollback", config("prepare", ""))),
        ];
        objects
            .extend(optional.into_iter().filter(|(one_in, _)| self.rng.u32(..one_in) == 0).map(|(_, object)| object));
        objects
    }

    fn upgrade(&mut self) {
        let (mut chart, way) =
            (self.chart(), self.pick(&["plainly", "plainly", "plainly", "hook fails", "half applies", "is killed"]));
        let mark = self.upgrades.to_string();
        match way {
            "hook fails" => chart.push(hook("pre-upgrade", invalid("bad-hook"))),
            // Helm creates a Role after the ConfigMaps and the claims, and before the workloads.
            "half applies" => chart.push(object(
                "rbac.authorization.k8s.io/v1",
                "Role",
                "bad",
                json!({"rules": [{"verbs": ["get"]}]}),
            )),
            _ => {}
        }
        if way == "is killed" {
            self.shop.kill_an_upgrade(&chart, "deploy/api", |api| {
                api["spec"]["template"]["metadata"]["annotations"]["upgrade"] == mark
            });
        } else {
            self.shop.upgrading(&chart).run();
        }
        self.log.push(format!("upgrade {mark} {way}: {}", Value::from(chart)));
    }

    fn edit(&mut self) {
        let image = "/spec/template/spec/containers/0/image";
        let edit = match self.rng.u32(..7) {
            0 => Edit("Deployment/api", "/spec/replicas", Some(3.into())),
            1 => Edit("Deployment/api", image, Some("lab.invalid/app:hotfix".into())),
            2 => Edit("Secret/db", "/data/password", Some("cm90YXRlZA==".into())),
            3 => Edit("ConfigMap/settings", "/data/value", Some("by hand".into())),
            4 => Edit("ConfigMap/settings", "/data/mine", Some("by hand".into())),
            5 => Edit("ConfigMap/settings", "/data/fixed", None),
            _ => {
                self.shop.rolltop(&["undo", "deploy/api", "--force"]).run();
                return self.log.push("undo of deploy/api".into());
            }
        };
        let Edit(name, pointer, value) = &edit;
        let patch = json!([{"op": if value.is_some() { "add" } else { "remove" }, "path": pointer, "value": value}]);
        match *pointer {
            "/spec/replicas" => self.shop.ns.try_kubectl(&["scale", name, "--replicas", "3"], ""),
            _ => self.shop.ns.try_kubectl(&["patch", name, "--type", "json", "-p", &patch.to_string()], ""),
        };
        self.log.push(format!("edit of {name}: {patch}"));
        self.edits.push(edit);
    }

    /// Without what the controllers and Helm keep for themselves.
    fn objects(&self) -> Objects {
        let all = self.shop.ns.get("configmaps,secrets,services,deployments,statefulsets,persistentvolumeclaims,jobs");
        let entry = |object: &Value| {
            let name = format!("{}/{}", object["kind"].as_str()?, object["metadata"]["name"].as_str()?);
            let is_others = ["sh.helm.release", "kube-root-ca", "data-db-"].iter().any(|part| name.contains(part));
            let mut object = object.clone();
            let metadata = object["metadata"].take();
            object["metadata"] =
                json!({"uid": metadata["uid"], "labels": metadata["labels"], "annotations": metadata["annotations"]});
            object["status"].take();
            if let Some(annotations) = object["metadata"]["annotations"].as_object_mut() {
                annotations.retain(|key, _| !key.starts_with("deployment.kubernetes.io/"));
            }
            (!is_others && metadata["deletionTimestamp"].is_null()).then_some((name, object))
        };
        all["items"].as_array().unwrap().iter().filter_map(entry).collect()
    }

    /// Gives the first line. The rollout is not followed, since it never ends.
    fn roll_back(&self, to: usize, flag: &str) -> Value {
        let mut undo = self.shop.undo(&["--to-revision", &to.to_string(), flag, "-o", "json"]).spawn();
        undo.json("the line of the undo", |line| line.get("applied").is_some())
    }

    /// Tells whether it went ahead with nobody there.
    fn check(&mut self) -> bool {
        let to = self.rng.usize(1..self.shop.revisions().len());
        let before = self.objects();
        let mut line = self.roll_back(to, "--yes");
        let is_unattended = line["applied"] == true;
        if !is_unattended {
            assert!(!codes(&line["blockers"]).is_empty() || line["skipped"].is_string(), "{line}");
            assert_eq!(self.objects(), before, "a rollback that was not made has changed objects");
            line = self.roll_back(to, "--force");
        }
        self.log.push(line.to_string());
        let after = self.objects();
        let is_doomed = codes(&line["blockers"]).contains(&"cannot-be-applied");
        assert!(line["outcome"] == "made" || line["skipped"].is_string() || is_doomed, "it failed unannounced");
        assert!(line["outcome"] != "made" || !is_doomed, "it was announced to fail, and did not");
        hold_against(&line, &before, &after, is_doomed);

        let is_lost = |Edit(name, pointer, value): &&Edit| {
            let [then, now] = [&before, &after].map(|objects| objects[*name].pointer(pointer));
            then == value.as_ref() && now != then
        };
        let lost = self.edits.iter().find(is_lost).map(|Edit(name, pointer, _)| format!("{name} {pointer}"));
        let is_named = codes(&line["blockers"]).contains(&"overwrites-live-change");
        assert!(lost.is_none() || (is_named && !is_unattended), "it overwrote {lost:?} with no blocker");
        let by_hand = !self.edits.is_empty() || self.log.iter().any(|step| step.starts_with("undo"));
        assert!(by_hand || !is_named, "nothing was edited by hand");

        let pods = |objects: &Objects| objects.get("StatefulSet/db").map(|set| set["spec"]["replicas"].as_u64());
        let loses_claims =
            before.keys().any(|name| name.starts_with("PersistentVolumeClaim/") && !after.contains_key(name))
                || pods(&after).is_some_and(|after| pods(&before) > Some(after));
        let is_named = codes(&line["blockers"]).contains(&"deletes-data");
        assert!(loses_claims == is_named || (is_named && is_doomed), "deletes-data is {is_named}");
        assert!(!loses_claims || !is_unattended);
        is_unattended
    }
}

/// Every value, by a path in which a list's items go by their names.
fn leaves(path: String, value: &Value, all: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, value)| leaves(format!("{path}.{key}"), value, all)),
        Value::Array(items) => {
            let name = |at: usize, item: &Value| item["name"].as_str().map_or(at.to_string(), String::from);
            items.iter().enumerate().for_each(|(at, item)| leaves(format!("{path}[{}]", name(at, item)), item, all));
        }
        Value::Null => {}
        _ => drop(all.insert(path, value.clone())),
    }
}

/// Nothing changed that the line did not list. Unless Helm failed part-way, all that it listed has happened.
fn hold_against(line: &Value, before: &Objects, after: &Objects, may_be_partial: bool) {
    let effects = line["effects"].as_array().unwrap();
    let name_of = |effect: &Value| format!("{}/{}", effect["kind"].as_str().unwrap(), effect["name"].as_str().unwrap());
    let listed: BTreeMap<_, _> = effects.iter().map(|effect| (name_of(effect), effect)).collect();
    // Items of a list with no names are matched by their content, which a path cannot tell.
    let index = Regex::new(r"\[\d+\].*").unwrap();
    for name in before.keys().chain(after.keys()).chain(listed.keys()).collect::<BTreeSet<_>>() {
        let action = listed.get(name).map(|effect| effect["action"].as_str().unwrap());
        let happened = match (before.get(name), after.get(name)) {
            _ if action == Some("runs") => continue,
            (then, now) if then == now => None,
            (None, _) => Some("creates"),
            (_, None) => Some("deletes"),
            _ => Some("changes"),
        };
        assert!(
            happened == action || (may_be_partial && happened.is_none()),
            "{name}: listed {action:?}, seen {happened:?}"
        );
        if happened == Some("changes") {
            let [mut then, mut now] = [BTreeMap::new(), BTreeMap::new()];
            leaves(String::new(), &before[name], &mut then);
            leaves(String::new(), &after[name], &mut now);
            let fields = listed[name]["fields"].as_array().unwrap();
            let fields: Vec<_> =
                fields.iter().map(|path| format!(".{}", index.replace(path.as_str().unwrap(), ""))).collect();
            for path in then.keys().chain(now.keys()).filter(|path| then.get(*path) != now.get(*path)) {
                assert!(
                    fields.iter().any(|field| path.starts_with(field)),
                    "{name}: {path} changed, and only {fields:?} were listed"
                );
            }
        }
    }
}

/// Prints what was done, if a check fails.
impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log.join("\n"));
        }
    }
}

fn play(seed: u64) -> bool {
    let shop = Release::new(if seed.is_multiple_of(2) { 4 } else { 3 });
    let log = vec![format!("history {seed}, with Helm {}", shop.major)];
    let mut history = History { shop, rng: Rng::with_seed(seed), upgrades: 0, edits: Vec::new(), log };
    let first = history.chart();
    history.shop.upgrade(&first);
    history.log.push(format!("install: {}", Value::from(first)));
    for _ in 0..history.rng.u32(1..=4) {
        if history.rng.u32(..5) < 2 { history.edit() } else { history.upgrade() }
    }
    // Helm stores no record of an upgrade that it refuses.
    while history.shop.revisions().len() < 2 {
        history.upgrade();
    }
    history.check()
}

/// In these, Helm is killed after a write that only removes fields, which then look as if removed by hand.
#[test]
#[ignore = "needs a cluster"]
fn what_a_killed_upgrade_removed_is_no_edit() {
    assert_eq!([35, 187].map(play), [false, false], "a pending revision blocks");
}

#[test]
#[ignore = "needs a cluster"]
fn each_preview_holds_against_the_real_rollback() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, count) = (setting("ROLLTOP_TEST_FIRST_HISTORY", 0), setting("ROLLTOP_TEST_HISTORIES", 12));
    let (next, unattended) = (AtomicU64::new(first), AtomicU64::new(0));
    let player = || {
        for seed in
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < first + count)
        {
            unattended.fetch_add(play(seed).into(), Ordering::Relaxed);
        }
    };
    std::thread::scope(|scope| drop([scope.spawn(player), scope.spawn(player)]));
    let unattended = unattended.into_inner();
    println!("{count} histories, of which {unattended} were rolled back with no blocker");
    assert!(count < 12 || (1..count).contains(&unattended), "the histories try only one side of the policy");
}
