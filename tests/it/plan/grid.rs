//! Checks the controller's rule, which plans, demos and the "waiting for" line share, against the real controller.
//!
//! No scheduler takes these pods, so the test alone makes them Ready: one at a time, once the controller is at rest.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Namespace, Running, deployment, eventually};

const REPLICAS: [u32; 5] = [1, 2, 3, 5, 7];
/// maxSurge and maxUnavailable.
const BUDGETS: [&str; 9] = ["25% 25%", "1 0", "0 1", "0 25%", "2 1", "50% 50%", "100% 0", "0 100%", "9 3"];

#[derive(Debug)]
struct Case {
    name: String,
    replicas: u32,
    /// Empty for Recreate.
    budgets: &'static str,
}

struct Grid {
    ns: Namespace,
    cases: Vec<Case>,
    watch: Running,
    pokes: u32,
}

fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

fn of_kind<'a>(list: &'a Value, kind: &'a str, app: &'a str) -> impl Iterator<Item = &'a Value> {
    let ours = move |item: &&Value| item["kind"] == kind && item["metadata"]["labels"]["app"] == app;
    list["items"].as_array().unwrap().iter().filter(ours)
}

fn is_ready(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running"
}

/// Whether the ReplicaSet and Deployment controllers have both reported on the pods as they are.
fn caught_up(list: &Value, app: &str) -> bool {
    let (pods, sets) = (|| of_kind(list, "Pod", app), || of_kind(list, "ReplicaSet", app));
    let observed = |item: &Value| item["status"]["observedGeneration"] == item["metadata"]["generation"];
    let reported = |item: &Value| ["replicas", "availableReplicas"].map(|field| number(&item["status"][field]));
    let real = [pods().count() as i64, pods().filter(|pod| is_ready(pod)).count() as i64];
    sets().all(|set| observed(set) && reported(set)[0] == number(&set["spec"]["replicas"]))
        && sets().map(reported).fold([0, 0], |sum, set| [sum[0] + set[0], sum[1] + set[1]]) == real
        && of_kind(list, "Deployment", app).all(|deployment| observed(deployment) && reported(deployment) == real)
}

impl Grid {
    fn new(prefix: &str, settings: Vec<(u32, &'static str)>) -> Self {
        let ns = Namespace::new(prefix);
        let case = |(at, (replicas, budgets))| Case { name: format!("d{at}"), replicas, budgets };
        let cases: Vec<_> = settings.into_iter().enumerate().map(case).collect();
        let columns = "{.metadata.labels.app} {.spec.template.spec.containers[0].image} {.spec.replicas}{\"\\n\"}";
        let watch = crate::support::Rolltop::program("kubectl").kubeconfig(ns.cluster.kubeconfig());
        let watch = watch.args(["get", "rs", "-n", &ns.name, "--watch", "-o", &format!("jsonpath={columns}")]).spawn();
        let manifest = |case: &Case| {
            let mut manifest = deployment(&case.name, case.replicas);
            let amount = |text: &str| text.parse::<u32>().map_or(json!(text), Value::from);
            manifest["metadata"]["labels"] = json!({"app": case.name});
            manifest["spec"]["template"]["spec"]["schedulerName"] = "nobody".into();
            manifest["spec"]["strategy"] = case.budgets.split_once(' ').map_or(
                json!({"type": "Recreate"}),
                |(a, b)| json!({"rollingUpdate": {"maxSurge": amount(a), "maxUnavailable": amount(b)}}),
            );
            manifest
        };
        let list = json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(cases.iter().map(manifest))});
        ns.try_kubectl(&["create", "--validate=false", "-f", "-"], &list.to_string()).exits(0);
        let mut grid = Self { ns, cases, watch, pokes: 0 };
        grid.ready("v1", usize::MAX);
        grid.rest();
        grid
    }

    fn snapshot(&self) -> Value {
        eventually("the controllers to catch up", || {
            let list = self.ns.get("deploy,rs,pods");
            let behind = self.cases.iter().find(|case| !caught_up(&list, &case.name));
            behind.map_or(Ok(list), |case| Err(format!("{case:?}")))
        })
    }

    /// Waits until the controller, made to sync with everything in its cache, resizes nothing.
    fn rest(&mut self) -> Value {
        let generations = |list: &Value| -> Vec<_> {
            let sets = list["items"].as_array().unwrap().iter().filter(|item| item["kind"] == "ReplicaSet");
            sets.map(|set| number(&set["metadata"]["generation"])).collect()
        };
        let mut before = self.snapshot();
        loop {
            self.pokes += 1;
            let poke = json!({"spec": {"revisionHistoryLimit": 100 + self.pokes}}).to_string();
            let names = self.cases.iter().map(|case| case.name.as_str());
            self.ns.kubectl(
                &["patch", "deploy", "--type=merge", "-p", &poke].into_iter().chain(names).collect::<Vec<_>>(),
            );
            let after = self.snapshot();
            if generations(&after) == generations(&before) {
                return after;
            }
            before = after;
        }
    }

    /// Makes up to so many pods with this tag Ready in each Deployment. Tells whether there were any.
    fn ready(&mut self, tag: &str, most: usize) -> bool {
        let (list, image) = (self.rest(), format!("lab.invalid/app:{tag}"));
        let waiting = |pod: &&Value| !is_ready(pod) && pod["spec"]["containers"][0]["image"] == image.as_str();
        let pods = self.cases.iter().flat_map(|case| of_kind(&list, "Pod", &case.name).filter(waiting).take(most));
        let names: Vec<_> = pods.map(|pod| pod["metadata"]["name"].as_str().unwrap()).collect();
        let status = r#"{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}"#;
        if !names.is_empty() {
            self.ns.kubectl(
                &[&["patch", "pod", "--subresource=status", "--type=merge", "-p", status], &names[..]].concat(),
            );
        }
        !names.is_empty()
    }

    fn release_all(&self, tag: &str) {
        self.ns.kubectl(&["set", "image", "deploy", "--all", &format!("app=lab.invalid/app:{tag}")]);
    }

    /// Each Deployment's resizes so far: the image of the ReplicaSet, and its new size.
    fn resizes(&mut self) -> BTreeMap<String, Vec<(String, i64)>> {
        // The watch has delivered everything once it shows a ReplicaSet made afterwards.
        let mark = format!("mark{}", self.pokes);
        let mut set = deployment(&mark, 0);
        (set["kind"], set["metadata"]["labels"]) = (json!("ReplicaSet"), json!({"app": mark}));
        self.ns.apply(set);
        self.watch.line("the mark", |line| line.starts_with(&mark));
        let (mut sizes, mut resizes) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        let seen = self.watch.output().stdout;
        for line in seen.lines().take_while(|line| !line.starts_with(&mark)) {
            let [app, image, size] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
            let size = size.parse().unwrap();
            if sizes.insert((app, image), size).unwrap_or(0) != size {
                resizes.entry(app.into()).or_default().push((image.into(), size));
            }
        }
        resizes
    }

    /// Starts something, readies the pods with this tag one by one, and compares the resizes with the plans' steps.
    fn compare(&mut self, tag: &str, plans: Vec<Value>, start: impl FnOnce(&Self)) {
        let before = self.resizes();
        start(self);
        while self.ready(tag, 1) {}
        let after = self.resizes();
        assert_eq!(plans.len(), self.cases.len());
        for plan in plans {
            let case = self.cases.iter().find(|case| plan["name"] == case.name.as_str()).unwrap();
            let mut sizes = BTreeMap::new();
            let steps = after[&case.name].iter().map(|(image, size)| {
                sizes.insert(image, *size);
                let new: i64 = sizes.iter().filter(|(image, _)| image.ends_with(tag)).map(|(_, size)| size).sum();
                json!({"new": new, "old": sizes.values().sum::<i64>() - new})
            });
            let real = Value::from(steps.collect::<Vec<_>>().split_off(before[&case.name].len()));
            assert_eq!(plan["steps"].to_string(), real.to_string(), "planned and real, for {case:?}");
        }
    }

    fn plan(&self, args: &[&str]) -> Vec<Value> {
        self.ns.rolltop(&["plan", "-o", "json"]).args(args).run().exits(0).json_lines()
    }

    /// Releases v2, and leaves it with one pod Ready.
    fn half_way(prefix: &str, settings: Vec<(u32, &'static str)>) -> Self {
        let mut grid = Self::new(prefix, settings);
        grid.release_all("v2");
        grid.ready("v2", 1);
        grid.rest();
        grid
    }
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_release_makes_the_planned_resizes() {
    let mut settings: Vec<_> = REPLICAS.iter().flat_map(|n| BUDGETS.map(|budgets| (*n, budgets))).collect();
    settings.extend([(4, "25% 25%"), (3, "")]);
    let mut grid = Grid::new("grid", settings);
    let manifests = grid.ns.file("all.json", grid.ns.get("deploy").to_string());
    let plans = grid.plan(&["-f", manifests.to_str().unwrap()]);
    grid.compare("v2", plans, |grid| grid.release_all("v2"));
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn scaling_in_mid_rollout_makes_the_planned_resizes() {
    let scalings = [(4, 7), (5, 6), (6, 3), (7, 5), (5, 1), (4, 0)];
    let each = |budgets| scalings.map(|(from, _)| (from, budgets));
    let mut grid = Grid::half_way("grid-scale", ["25% 25%", "2 0", "0 2"].into_iter().flat_map(each).collect());
    let targets = || scalings.iter().cycle().map(|(_, to)| to.to_string());
    let plan = |(case, to): (&Case, String)| grid.plan(&[&case.name, "--play", "rest", "--replicas", &to]);
    let plans = grid.cases.iter().zip(targets()).flat_map(plan).collect();
    grid.compare("v2", plans, |grid| {
        for (case, to) in grid.cases.iter().zip(targets()) {
            grid.ns.kubectl(&["scale", "deploy", &case.name, "--replicas", &to]);
        }
    });
}

#[test]
#[ignore = "needs a cluster: run tests/run"]
fn a_second_release_makes_the_planned_resizes() {
    let each = |budgets| [3, 6].map(|replicas| (replicas, budgets));
    let budgets = ["25% 25%", "1 0", "0 2", "2 1", "100% 0", ""];
    let mut grid = Grid::half_way("grid-again", budgets.into_iter().flat_map(each).collect());
    let plans = grid.plan(&["deploy", "--play", "rollover"]);
    grid.compare("v3", plans, |grid| grid.release_all("v3"));
}
