//! Times `rolltop deprecations --audit-log` against the jq filter that finds the same calls, and checks that they agree.
//!
//!     cargo bench --bench audit_log [-- MEBIBYTES]

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const JQ_FILTER: &str = r#"
    reduce (inputs | select(.stage == "ResponseComplete" and .annotations["k8s.io/deprecated"] == "true")) as $e ({};
        .[[$e.objectRef.apiGroup, $e.objectRef.apiVersion, $e.objectRef.resource, $e.user.username, $e.userAgent] | tojson] += 1)
    | [.[]] | sort"#;

/// One request in this many is to a deprecated API.
const DEPRECATED_EVERY: u64 = 50;

fn main() -> Result<()> {
    let mebibytes: u64 = std::env::args().skip(1).find_map(|arg| arg.parse().ok()).unwrap_or(1024);
    let folder = tempfile::tempdir()?;
    let log = folder.path().join("audit.log");
    write_log(&log, mebibytes << 20)?;

    let mut rolltop = Command::new(env!("CARGO_BIN_EXE_rolltop"));
    rolltop.args(["deprecations", "--target-version", "1.21", "-o", "json", "--audit-log"]).arg(&log);
    let ours = measure(&mut rolltop, folder.path())?;
    let theirs = measure(Command::new("jq").args(["-n", JQ_FILTER]).arg(&log), folder.path())?;

    let findings = ours.output["findings"].as_array().context("no findings")?;
    let mut counts: Vec<_> = findings.iter().filter_map(|finding| finding["count"].as_u64()).collect();
    counts.sort_unstable();
    ensure!(!counts.is_empty() && theirs.output == Value::from(counts), "rolltop and jq count differently");

    println!("{mebibytes} MiB of audit log, 1 request in {DEPRECATED_EVERY} deprecated");
    for (name, run) in [("rolltop", &ours), ("jq", &theirs)] {
        let seconds = run.time.as_secs_f64();
        let memory = run.peak_kib.map_or("unknown".into(), |kib| format!("{} MiB", kib >> 10));
        println!("{name:8} {seconds:6.2} s  {:5.0} MiB/s  peak memory {memory}", mebibytes as f64 / seconds);
    }
    let ratio = theirs.time.div_duration_f64(ours.time);
    println!("rolltop is {ratio:.1} times as fast");
    ensure!(ratio >= 10.0, "the goal is 10 times");
    Ok(())
}

/// Events shaped like those of a real API server at the Metadata level, two stages a request.
fn write_log(path: &Path, bytes: u64) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    let (mut written, mut request) = (0, 0u64);
    while written < bytes {
        request += 1;
        let deprecated = request.is_multiple_of(DEPRECATED_EVERY);
        let (group, version, resource) = match request % 3 {
            _ if deprecated => ("batch", "v1beta1", "cronjobs"),
            0 => ("apps", "v1", "deployments"),
            _ => ("coordination.k8s.io", "v1", "leases"),
        };
        let marks = if deprecated { r#","k8s.io/deprecated":"true","k8s.io/removed-release":"1.25""# } else { "" };
        let outcome = format!(
            r#","responseStatus":{{"metadata":{{}},"code":200}},"annotations":{{"authorization.k8s.io/decision":"allow","authorization.k8s.io/reason":"RBAC: allowed by ClusterRoleBinding \"operator\""{marks}}}"#
        );
        let (user, time) = (request % 37, format!("2026-03-02T14:{:02}:31.{:06}Z", request % 60, request % 1_000_000));
        for (stage, outcome) in [("RequestReceived", ""), ("ResponseComplete", &outcome)] {
            let line = format!(
                r#"{{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Metadata","auditID":"79f399a9-7a93-46eb-8573-{request:012x}","stage":"{stage}","requestURI":"/apis/{group}/{version}/namespaces/shop/{resource}/api","verb":"get","user":{{"username":"system:serviceaccount:shop:operator-{user}","uid":"c32080ff-40da-4e70-a3b6-bacc225d09e0","groups":["system:serviceaccounts","system:authenticated"]}},"sourceIPs":["10.0.0.7"],"userAgent":"operator/v1.2.0 (linux/amd64) kubernetes/df11db1","objectRef":{{"resource":"{resource}","namespace":"shop","name":"api","apiGroup":"{group}","apiVersion":"{version}"}},"requestReceivedTimestamp":"{time}","stageTimestamp":"{time}"{outcome}}}"#
            );
            writeln!(file, "{line}")?;
            written += line.len() as u64 + 1;
        }
    }
    Ok(file.into_inner()?.sync_all()?)
}

struct Run {
    time: Duration,
    /// Where the system tells, which Linux does.
    peak_kib: Option<u64>,
    output: Value,
}

fn measure(command: &mut Command, folder: &Path) -> Result<Run> {
    let output = folder.join("output.json");
    let start = Instant::now();
    let mut child =
        command.stdout(File::create(&output)?).spawn().with_context(|| format!("cannot run {command:?}"))?;
    let mut peak_kib = None;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
        peak_kib = peak_kib.max(peak);
        std::thread::sleep(Duration::from_millis(5));
    };
    let time = start.elapsed();
    ensure!(status.success(), "{command:?} failed");
    Ok(Run { time, peak_kib, output: serde_json::from_slice(&std::fs::read(output)?)? })
}
