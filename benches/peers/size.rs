//! Cost grows with size, and no faster.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_json::{Value, json};

use crate::lab::{self, Lab};
use crate::tool::Tool;
use crate::{RUNS, median, remote, tell, tell_cost_at_rest, timed};

/// Installs the release `shop` and upgrades it once, so that there are two records to read and compare.
fn install(lab: &Lab, namespace: &str, objects: &[Value], file: &str) -> Result<()> {
    let chart = tempfile::TempDir::new()?;
    let documents: Vec<_> = objects.iter().map(|object| format!(" {object}")).collect();
    std::fs::create_dir(chart.path().join("templates"))?;
    std::fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}")?;
    std::fs::write(chart.path().join("templates/all.yaml"), documents.join("\n---\n"))?;
    std::fs::write(chart.path().join("file.txt"), file)?;
    let chart = chart.path().to_str().context("the temporary folder's name is not UTF-8")?;
    (0..2).try_for_each(|_| lab.helm(&["upgrade", "--install", "shop", chart, "-n", namespace, "--create-namespace"]))
}

/// A Deployment, its Service and three ConfigMaps.
fn five_objects(number: usize) -> Vec<Value> {
    let name = format!("app-{number}");
    let mut deployment = lab::deployment(&name, 1);
    (deployment["apiVersion"], deployment["kind"]) = ("apps/v1".into(), "Deployment".into());
    let spec = json!({"clusterIP": "None", "selector": {"app": name}, "ports": [{"port": 80}]});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec});
    let config = |n| {
        let metadata = json!({"name": format!("{name}-{n}")});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "{{ .Release.Revision }}"}})
    };
    [deployment, service].into_iter().chain((0..3).map(config)).collect()
}

fn status(tool: &Tool, kubeconfig: &Path, namespace: &str) -> Command {
    let mut command = Command::new(&tool.path);
    command.env("KUBECONFIG", kubeconfig).args(["status", "helm/shop", "--stable-for", "0", "-n", namespace]);
    command.stdout(Stdio::null());
    command
}

/// The user and system time of the children that have ended, which Linux counts in hundredths of a second.
fn cpu_of_children() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(13).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / 100.0)
}

pub fn objects(lab: &Lab, tool: &Tool) -> Result<()> {
    for objects in [50, 500] {
        let namespace = format!("objects-{objects}");
        install(lab, &namespace, &(0..objects / 5).flat_map(five_objects).collect::<Vec<_>>(), "")?;
        lab.run(&["-n", &namespace, "wait", "deploy", "--all", "--for=condition=Available", "--timeout=5m"])?;
        let before = cpu_of_children()?;
        for _ in 0..RUNS {
            ensure!(status(tool, &lab.kubeconfig, &namespace).status()?.success(), "the release did not pass");
        }
        let cpu = (cpu_of_children()? - before) / RUNS as f64;
        tell(tool, &format!("CPU for status helm/shop, {objects} objects"), cpu * 1000.0, "ms");
        lab.helm(&["uninstall", "shop", "-n", &namespace])?;
    }
    Ok(())
}

pub fn record(lab: &Lab, tool: &Tool) -> Result<()> {
    // Random bytes do not pack, so the record is near the 1 MiB that a Secret can hold.
    let mut rng = fastrand::Rng::with_seed(1);
    let file = BASE64_STANDARD.encode(Vec::from_iter((0..600_000).map(|_| rng.u8(..))));
    install(lab, "record", &five_objects(0), &file)?;
    lab.settle("record", "app-0")?;
    let (link, kubeconfig) = remote::connect(lab)?;
    let time = median(3, |_| timed(&mut status(tool, &kubeconfig, "record")))?;
    let received = link.take_kibibytes() / 3.0;
    tell(tool, &format!("slow link: a verdict on records of 1 MB ({received:.0} KiB)"), time, "ms");
    lab.helm(&["uninstall", "shop", "-n", "record"])
}

pub fn list(lab: &Lab, tool: &Tool) -> Result<()> {
    const STUCK: usize = 2000;
    let namespaces: Vec<_> = (0..5).map(|n| format!("many-{n}")).collect();
    for (n, namespace) in namespaces.iter().cycle().take(STUCK).enumerate() {
        let mut deployment = lab::deployment(&format!("app-{n}"), 1);
        deployment["metadata"]["labels"] = json!({"many": "yes"});
        deployment["spec"]["template"]["spec"]["nodeSelector"] = json!({"lab": "none"});
        lab.add(namespace, "deployments", &deployment)?;
    }
    for namespace in &namespaces {
        let unavailable = "--for=jsonpath={.status.unavailableReplicas}=1";
        lab.run(&["-n", namespace, "wait", "deploy", "--all", unavailable, "--timeout=15m"])?;
    }
    let mut running = tool.start_tall(&lab.kubeconfig, &["-A", "-l", "many"])?;
    running.shows_times(&Regex::new("✗ stuck ")?, 50)?;
    running.idle(std::time::Duration::from_secs(60));
    tell_cost_at_rest(tool, &mut running, &format!("the list of {STUCK} stuck workloads"))?;
    namespaces.iter().try_for_each(|namespace| lab.run(&["delete", "namespace", namespace, "--wait=false"]).map(drop))
}
