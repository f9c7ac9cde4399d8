//! Measures rolltop beside k9s and sofka, each as its real binary in a pseudo-terminal, on a cluster of its own.
//!
//! `cargo bench --bench peers [-- WORD...]`. Words choose among the parts and the tools by name.
//! An earlier build on PATH as `rolltop-baseline` is measured too, as the tool `baseline`.

mod daemon_set;
mod lab;
mod remote;
mod size;
mod slow_link;
mod tool;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use regex::Regex;
use serde_json::json;

use lab::Lab;
use tool::{POD_NAME, Running, Tool};

const RUNS: usize = 5;
const REST: Duration = Duration::from_secs(10);
/// In milliseconds, at 60 Hz.
const FRAME: f64 = 1000.0 / 60.0;
/// Each namespace, and the replicas of its `api`.
const SIZES: [(&str, u32); 3] = [("small", 4), ("medium", 500), ("large", 5000)];

enum Part {
    Together(fn(&Lab, &[Tool]) -> Result<()>),
    InTurn(fn(&Lab, &Tool) -> Result<()>),
    WithBaseline(fn(&Lab, &Tool) -> Result<()>),
    WithoutPeers(fn(&Lab, &Tool) -> Result<()>),
}

const PARTS: [(&str, Part); 15] = [
    ("latency", Part::Together(latency)),
    ("start", Part::InTurn(start)),
    ("rest", Part::InTurn(rest)),
    ("status", Part::WithBaseline(status)),
    ("rollout", Part::InTurn(rollout)),
    ("repeat", Part::WithoutPeers(repeat)),
    ("requests", Part::WithoutPeers(requests)),
    ("verdict", Part::WithoutPeers(remote::verdict)),
    ("stuck", Part::WithoutPeers(remote::stuck)),
    ("release", Part::WithoutPeers(remote::release)),
    ("objects", Part::WithoutPeers(size::objects)),
    ("record", Part::WithoutPeers(size::record)),
    ("list", Part::WithoutPeers(size::list)),
    ("history", Part::WithoutPeers(history)),
    ("daemonset", Part::WithoutPeers(daemon_set::rollout)),
];

fn main() -> Result<()> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let chosen = |name: &str, among: &[&str]| {
        words.iter().any(|word| word == name) || !words.iter().any(|word| among.contains(&word.as_str()))
    };
    let rolltop = Tool {
        name: "rolltop",
        path: env!("CARGO_BIN_EXE_rolltop").into(),
        args: &["deploy/api"],
        first_data: "surge",
    };
    let peer = |name, args| Tool { name, path: name.into(), args, first_data: POD_NAME };
    let baseline = Tool { name: "baseline", path: "rolltop-baseline".into(), ..rolltop };
    let mut tools = vec![rolltop];
    for tool in [baseline, peer("k9s", &["--splashless", "-c", "pods"]), peer("sofka", &["pods"])] {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        match std::env::split_paths(&folders).map(|folder| folder.join(&tool.path)).find(|path| path.is_file()) {
            Some(path) => tools.push(Tool { path, ..tool }),
            None => println!("{} is not on PATH, so it is left out", tool.path.display()),
        }
    }
    tools.retain(|tool| chosen(tool.name, &["rolltop", "baseline", "k9s", "sofka"]));
    let lab = Lab::start()?;
    for (_, part) in PARTS.into_iter().filter(|(name, _)| chosen(name, &PARTS.map(|(name, _)| name))) {
        match part {
            Part::Together(measure) => measure(&lab, &tools)?,
            Part::InTurn(measure) => tools.iter().try_for_each(|tool| measure(&lab, tool))?,
            Part::WithBaseline(measure) => {
                tools.iter().filter(|tool| tool.is_rolltop()).try_for_each(|tool| measure(&lab, tool))?
            }
            Part::WithoutPeers(measure) => {
                tools.iter().filter(|tool| tool.name == "rolltop").try_for_each(|tool| measure(&lab, tool))?
            }
        }
    }
    Ok(())
}

fn tell(tool: &Tool, what: &str, figure: f64, unit: &str) {
    println!("{:<8} {what:<58} {figure:>9.1} {unit}", tool.name);
}

fn milliseconds(from: Instant, to: Instant) -> f64 {
    to.saturating_duration_since(from).as_secs_f64() * 1000.0
}

/// In milliseconds.
fn timed(command: &mut Command) -> Result<f64> {
    let began = Instant::now();
    ensure!(command.stdout(Stdio::null()).status()?.success(), "{command:?} failed");
    Ok(milliseconds(began, Instant::now()))
}

fn quantile(mut figures: Vec<f64>, share: f64) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures.get((figures.len() as f64 * share) as usize).or(figures.last()).copied().unwrap_or(f64::NAN)
}

fn median(runs: usize, measure: impl FnMut(usize) -> Result<f64>) -> Result<f64> {
    Ok(quantile((0..runs).map(measure).collect::<Result<_>>()?, 0.5))
}

fn start(lab: &Lab, tool: &Tool) -> Result<()> {
    let marks = [("first data", Regex::new(tool.first_data)?), ("every pod counted", Regex::new("● live")?)];
    for (namespace, replicas) in SIZES {
        lab.deploy(namespace, replicas)?;
        for (what, pattern) in marks.iter().take(if tool.is_rolltop() { 2 } else { 1 }) {
            let time = median(RUNS, |_| {
                // Lets the API server finish with the run before.
                std::thread::sleep(Duration::from_millis(500));
                let mut running = tool.open(lab, namespace)?;
                Ok(milliseconds(running.started, running.shows(pattern)?))
            })?;
            tell(tool, &format!("start to {what}, {replicas} pods"), time, "ms");
        }
    }
    Ok(())
}

/// From sending a pod's new restart count to that number showing. Most of that is the API server's, and varies more
/// than the tools do, so they all watch the same writes.
fn latency(lab: &Lab, tools: &[Tool]) -> Result<()> {
    lab.deploy("small", 4)?;
    let pod = lab.run(&["-n", "small", "get", "pods", "-o", "jsonpath={.items[0].metadata.name}"])?;
    let (mut watching, any_pod) = (Vec::new(), Regex::new(POD_NAME)?);
    for tool in tools {
        let mut running = tool.open(lab, "small")?;
        running.shows(&any_pod)?;
        watching.push((tool, running, Vec::new()));
    }
    let (mut rng, first) = (fastrand::Rng::with_seed(1), fastrand::usize(100..900));
    for restarts in first..first + 41 {
        // At uneven moments, so as not to fall in step with a tool's refresh.
        std::thread::sleep(Duration::from_millis(rng.u64(300..1300)));
        let shown = Regex::new(&format!(r"{pod}.* {restarts}\b"))?;
        let patch = json!([{"op": "replace", "path": "/status/containerStatuses/0/restartCount", "value": restarts}]);
        let sent = Instant::now();
        lab.send("PATCH", &format!("/api/v1/namespaces/small/pods/{pod}/status"), &patch)?;
        // Output is stamped as it comes. Reading it at once would take a core from the tools.
        std::thread::sleep(Duration::from_millis(100));
        for (_, running, times) in &mut watching {
            times.push(milliseconds(sent, running.shows(&shown)?));
        }
    }
    for (tool, _, times) in watching {
        tell(tool, "a pod's status written, to its showing", quantile(times, 0.5), "ms");
    }
    Ok(())
}

fn rest(lab: &Lab, tool: &Tool) -> Result<()> {
    let pod = Regex::new(POD_NAME)?;
    for (namespace, replicas) in SIZES.into_iter().skip(1) {
        lab.deploy(namespace, replicas)?;
        let mut running = tool.open(lab, namespace)?;
        running.shows(&pod)?;
        tell_cost_at_rest(tool, &mut running, &format!("{replicas} pods"))?;
    }
    Ok(())
}

fn tell_cost_at_rest(tool: &Tool, running: &mut Running, what: &str) -> Result<()> {
    running.idle(REST / 2);
    let before = running.cpu_seconds()?;
    running.idle(REST);
    tell(tool, &format!("CPU at rest, {what}"), (running.cpu_seconds()? - before) / REST.as_secs_f64() * 100.0, "%");
    tell(tool, &format!("peak memory, {what}"), running.mebibytes("VmHWM")?, "MiB");
    Ok(())
}

/// A Deployment with many old revisions, each with a large template.
fn history(lab: &Lab, tool: &Tool) -> Result<()> {
    let live = Regex::new("● live")?;
    for (revisions, variables) in [(300, 2000), (600, 200)] {
        let namespace = format!("history-{revisions}");
        let template = |revision: u32| {
            let mut template = lab::deployment("api", 1)["spec"]["template"].take();
            let variable = |n| json!({"name": format!("SETTING_{n}"), "value": format!("value-{n}")});
            template["spec"]["containers"][0]["env"] = (0..variables).map(variable).collect();
            template["spec"]["containers"][0]["image"] = format!("lab.invalid/app:r{revision}").into();
            template
        };
        let mut deployment = lab::deployment("api", 1);
        deployment["spec"]["revisionHistoryLimit"] = revisions.into();
        deployment["spec"]["template"] = template(0);
        // The controller adopts these, since they match the selector and have no owner.
        for revision in 1..=revisions {
            let mut set = lab::deployment("api", 0);
            set["metadata"]["name"] = format!("api-r{revision}").into();
            set["metadata"]["annotations"] = json!({"deployment.kubernetes.io/revision": revision.to_string()});
            set["spec"]["template"] = template(revision);
            lab.add(&namespace, "replicasets", &set)?;
        }
        lab.add(&namespace, "deployments", &deployment)?;
        lab.settle(&namespace, "api")?;
        let size = lab.run(&["get", "--raw", &format!("/apis/apps/v1/namespaces/{namespace}/replicasets")])?.len();
        let mut running = tool.open(lab, &namespace)?;
        running.shows(&live)?;
        tell_cost_at_rest(tool, &mut running, &format!("{revisions} revisions of {variables} env vars"))?;
        tell(tool, "  the size of those ReplicaSets", size as f64 / f64::from(1 << 20), "MiB");
        lab.run(&["delete", "namespace", &namespace, "--wait=false"])?;
    }
    Ok(())
}

fn status(lab: &Lab, tool: &Tool) -> Result<()> {
    for (namespace, replicas) in SIZES.into_iter().skip(1) {
        lab.deploy(namespace, replicas)?;
        let mut ours = Command::new(&tool.path);
        ours.env("KUBECONFIG", &lab.kubeconfig).args(["status", "api", "--watch=false", "-n", namespace]);
        let mut raw =
            lab.kubectl(&["get", "--raw", &format!("/api/v1/namespaces/{namespace}/pods?labelSelector=app%3Dapi")]);
        tell(tool, &format!("status --watch=false, {replicas} pods"), median(9, |_| timed(&mut ours))?, "ms");
        tell(tool, "  against kubectl get --raw of those pods", median(9, |_| timed(&mut raw))?, "ms");
    }
    Ok(())
}

fn rollout(lab: &Lab, tool: &Tool) -> Result<()> {
    lab.deploy("large", 5000)?;
    let mut running = tool.open(lab, "large")?;
    running.shows(&Regex::new(POD_NAME)?)?;
    running.idle(Duration::from_secs(5));
    // The cluster keeps both cores busy, so part of a key's time is the wait for one. `cat` shows how much.
    let mut echo = Running::cat()?;
    let (before, began, mut presses, mut echoes) = (running.cpu_seconds()?, Instant::now(), Vec::new(), Vec::new());
    lab.release("large")?;
    let mut settling = lab.settling("large", "api")?;
    let panes = [("1", Regex::new(r"[┏━] \[1\] Budgets")?), ("5", Regex::new(r"[┏━] \[5\] Pods")?)];
    let mut rng = fastrand::Rng::with_seed(1);
    for (number, (key, focused)) in panes.iter().cycle().enumerate() {
        running.idle(Duration::from_millis(rng.u64(500..1500)));
        if settling.try_wait()?.is_some() {
            break;
        }
        if tool.is_rolltop() {
            presses.push(running.answers(key, focused)?);
            running.idle(Duration::from_millis(100));
            echoes.push(echo.answers(&format!("<{number}>\n"), &Regex::new(&format!(r"<{number}>\s+<{number}>"))?)?);
        }
    }
    tell(tool, "the 5000-pod rollout took", began.elapsed().as_secs_f64(), "s");
    tell(tool, "CPU through it", running.cpu_seconds()? - before, "s");
    tell(tool, "peak memory through it", running.mebibytes("VmHWM")?, "MiB");
    for (what, times) in [("a key answered during it", presses), ("  against a line through cat", echoes)] {
        let times: Vec<_> = times.iter().map(|time| time.as_secs_f64() * 1000.0).collect();
        if !times.is_empty() {
            for (which, share) in [("median", 0.5), ("95th percentile", 0.95), ("slowest", 1.0)] {
                tell(tool, &format!("{what}, {which}"), quantile(times.clone(), share), "ms");
            }
            let late = times.iter().filter(|time| **time > FRAME).count();
            tell(tool, &format!("{what}, later than a frame"), late as f64, &format!("of {}", times.len()));
        }
    }
    Ok(())
}

fn repeat(lab: &Lab, tool: &Tool) -> Result<()> {
    lab.create("repeat", "api", 4)?;
    lab.run(&[
        "-n",
        "repeat",
        "patch",
        "deploy/api",
        "-p",
        r#"{"spec": {"strategy": {"rollingUpdate": {"maxSurge": "100%"}}}}"#,
    ])?;
    let mut running = tool.open(lab, "repeat")?;
    for round in 1..=100 {
        lab.release("repeat")?;
        lab.settle("repeat", "api")?;
        running.idle(Duration::from_millis(10));
        if [20, 60, 100].contains(&round) {
            // Without the program's own pages, which come and go with the page cache.
            tell(tool, &format!("data in memory after {round} rollouts"), running.mebibytes("RssAnon")?, "MiB");
        }
    }
    Ok(())
}

fn requests(lab: &Lab, tool: &Tool) -> Result<()> {
    let count = |what: &str, requests: &[String], test: &dyn Fn(&str) -> bool| {
        tell(tool, what, requests.iter().filter(|uri| test(uri)).count() as f64, "requests");
    };
    lab.deploy("large", 5000)?;
    lab.create("large", "lone", 4)?;
    lab.settle("large", "lone")?;
    let mut running = None;
    let opening = lab.audited(|| {
        running.insert(tool.start(lab, "large", &["deploy/lone"])?).idle(Duration::from_secs(2));
        Ok(())
    })?;
    count("opening a Deployment among 5000 other pods", &opening, &|_| true);
    count("  of which for other pods", &opening, &|uri| {
        uri.contains("/pods") && !uri.contains("%3Dlone") && !uri.contains("/pods/lone-")
    });
    let resting = lab.audited(|| {
        running.take().iter_mut().for_each(|running| running.idle(Duration::from_secs(60)));
        Ok(())
    })?;
    count("a minute at rest: watches renewed", &resting, &|uri| uri.contains("watch=true"));
    count("  liveness checks", &resting, &|uri| uri.starts_with("/version"));
    count("  samples of logs", &resting, &|uri| uri.contains("/log?"));
    count("  anything else", &resting, &|uri| ["watch=true", "/version", "/log?"].iter().all(|it| !uri.contains(it)));
    lab.run(&["-n", "large", "delete", "deploy/lone"])?;

    (0..1000).try_for_each(|n| lab.create("fleet", &format!("app-{n}"), 0))?;
    lab.settle("fleet", "app-999")?;
    let all_listed = Regex::new(r"Releases \(1000\)")?;
    let listing = lab.audited(|| {
        let mut running = tool.start(lab, "fleet", &[])?;
        running.shows(&all_listed)?;
        running.idle(Duration::from_secs(2));
        Ok(())
    })?;
    count("listing 1000 Deployments: watches", &listing, &|uri| uri.contains("watch=true"));
    count("  other requests", &listing, &|uri| !uri.contains("watch=true"));
    let began = Instant::now();
    let mut running = tool.start(lab, "fleet", &[])?;
    tell(tool, "  until all are listed", milliseconds(began, running.shows(&all_listed)?), "ms");
    tell_cost_at_rest(tool, &mut running, "1000 Deployments")
}
