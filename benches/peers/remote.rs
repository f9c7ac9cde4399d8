//! What rolltop costs over a slow link, beside kubectl.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use regex::Regex;
use serde_json::json;

use crate::lab::{self, Lab};
use crate::slow_link::SlowLink;
use crate::tool::{Running, Tool};
use crate::{RUNS, milliseconds, quantile, tell, timed};

/// The link, and a kubeconfig that goes through it.
pub fn connect(lab: &Lab) -> Result<(SlowLink, PathBuf)> {
    let link = SlowLink::to(lab::address())?;
    let kubeconfig = lab.kubeconfig.with_file_name("slow.kubeconfig");
    std::fs::write(&kubeconfig, std::fs::read_to_string(&lab.kubeconfig)?.replace(&lab::address(), &link.address))?;
    Ok((link, kubeconfig))
}

fn status(tool: &Tool, kubeconfig: impl AsRef<OsStr>, args: &[&str]) -> Command {
    let mut command = Command::new(&tool.path);
    command.env("KUBECONFIG", kubeconfig).args(["status", "--watch=false"]).args(args);
    command
}

pub fn verdict(lab: &Lab, tool: &Tool) -> Result<()> {
    let (link, kubeconfig) = connect(lab)?;
    for (namespace, replicas) in [("small", 4), ("thousand", 1000)] {
        lab.deploy(namespace, replicas)?;
        let mut ours = status(tool, &kubeconfig, &["api", "-n", namespace]);
        let mut kubectl = lab.kubectl(&["get", "pods", "-n", namespace]);
        kubectl.env("KUBECONFIG", &kubeconfig);
        // Fills kubectl's discovery cache.
        timed(&mut kubectl)?;
        // In turns, so that a busy moment costs both alike.
        let mut runs = [("a verdict on", &mut ours, vec![], 0.0), ("  kubectl get pods,", &mut kubectl, vec![], 0.0)];
        for _ in 0..RUNS {
            for (_, command, times, received) in &mut runs {
                link.take_kibibytes();
                times.push(timed(command)?);
                *received = link.take_kibibytes();
            }
        }
        let [ours, kubectl] = runs.map(|(what, _, times, received)| {
            let time = quantile(times, 0.5);
            tell(tool, &format!("slow link: {what} {replicas} pods ({received:.0} KiB)"), time, "ms");
            time
        });
        tell(tool, "slow link:   the first, as a share of the second", ours / kubectl * 100.0, "%");
    }
    for n in 0..20 {
        lab.create("twenty", &format!("app-{n}"), 1)?;
    }
    lab.run(&["-n", "twenty", "wait", "deploy", "--all", "--for=condition=Available", "--timeout=5m"])?;
    link.take_connections();
    let time = timed(&mut status(tool, &kubeconfig, &["-l", "app", "-n", "twenty"]))?;
    tell(tool, "slow link: status -l on 20 Deployments", time, "ms");
    tell(tool, "slow link:   its connections", link.take_connections() as f64, "");
    Ok(())
}

pub fn stuck(lab: &Lab, tool: &Tool) -> Result<()> {
    const STUCK: usize = 100;
    let (link, kubeconfig) = connect(lab)?;
    let namespaces = ["stuck-0", "stuck-1", "stuck-2", "stuck-3", "stuck-4"];
    for (n, namespace) in namespaces.iter().cycle().take(STUCK).enumerate() {
        let mut deployment = lab::deployment(&format!("app-{n}"), 1);
        deployment["metadata"]["labels"] = json!({"stuck": "yes"});
        deployment["spec"]["template"]["spec"]["nodeSelector"] = json!({"lab": "none"});
        lab.add(namespace, "deployments", &deployment)?;
    }
    let open = |kubeconfig: &PathBuf| tool.start_tall(kubeconfig, &["-A", "-l", "stuck"]);

    // Until the cluster has found that they are stuck.
    open(&lab.kubeconfig)?.shows_times(&Regex::new(STUCK_ROW)?, STUCK)?;

    tell_cost(lab, tool, &link, "-A", open(&kubeconfig)?, STUCK)?;
    for namespace in namespaces {
        lab.run(&["-n", namespace, "delete", "deploy", "--all"])?;
    }
    Ok(())
}

/// A Helm release of 50 workloads, most of them stuck, beside the list of the same namespace.
pub fn release(lab: &Lab, tool: &Tool) -> Result<()> {
    const STUCK: usize = 46;
    let (link, kubeconfig) = connect(lab)?;
    let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/charts/shop");
    let values = format!("workers={STUCK},workerReplicas=1");
    lab.helm(&["install", "shop", chart, "-n", "release", "--create-namespace", "--set", &values])?;
    tool.start_tall(&lab.kubeconfig, &["-n", "release"])?.shows_times(&Regex::new(STUCK_ROW)?, STUCK)?;
    for (what, args) in [("the list", &["-n", "release"][..]), ("helm/shop", &["-n", "release", "helm/shop"])] {
        tell_cost(lab, tool, &link, what, tool.start_tall(&kubeconfig, args)?, STUCK)?;
    }
    lab.helm(&["uninstall", "shop", "-n", "release"])
}

/// A row is stuck only with a cause.
const STUCK_ROW: &str = "✗ stuck ";

fn tell_cost(lab: &Lab, tool: &Tool, link: &SlowLink, what: &str, mut running: Running, stuck: usize) -> Result<()> {
    let time = milliseconds(running.started, running.shows_times(&Regex::new(STUCK_ROW)?, stuck)?);
    tell(tool, &format!("slow link: {what} until {stuck} causes show ({:.0} KiB)", link.take_kibibytes()), time, "ms");
    running.idle(Duration::from_secs(5));
    let cpu = running.cpu_seconds()?;
    let requests = lab.audited(|| {
        running.idle(Duration::from_secs(60));
        Ok(())
    })?;
    tell(tool, "slow link:   its requests in a minute at rest", requests.len() as f64, "requests");
    tell(tool, "slow link:   its CPU in that minute", (running.cpu_seconds()? - cpu) / 60.0 * 100.0, "%");
    tell(tool, "slow link:   its connections", link.take_connections() as f64, "");
    link.take_kibibytes();
    Ok(())
}
