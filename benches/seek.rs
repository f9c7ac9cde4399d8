//! Times seeking in a replay of an hour of a busy Deployment: from a click on the scrubber to the new frame.
//!
//!     cargo bench --bench seek [-- PODS]

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::num::NonZeroU16;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use serde_json::{Value, json};

/// One every five minutes, each taking all of them.
const ROLLOUTS: i64 = 12;
const ROLLOUT_MILLIS: i64 = 300_000;
const SEEKS: usize = 200;
const COLUMNS: u16 = 120;
const ROWS: u16 = 36;

fn main() -> Result<()> {
    let pods = std::env::args().skip(1).find_map(|arg| arg.parse().ok()).unwrap_or(500);
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("hour.jsonl");
    let entries = write_recording(&file, pods)?;
    println!("An hour of {pods} pods in {ROLLOUTS} rollouts: {entries} entries, {} MiB", file.metadata()?.len() >> 20);

    let pty = native_pty_system().openpty(PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() })?;
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_rolltop"));
    command.args(["replay".as_ref(), "--stopped".as_ref(), file.as_os_str()]);
    command.env("TERM", "xterm-256color");
    let began = Instant::now();
    let mut child = pty.slave.spawn_command(command)?;
    drop(pty.slave);
    let size = |length| NonZeroU16::new(length).context("an empty screen");
    let mut screen =
        Screen { output: pty.master.try_clone_reader()?, parser: vt100::Parser::new(size(ROWS)?, size(COLUMNS)?, 0) };
    let mut keys = pty.master.take_writer()?;
    let first = screen.wait_for_head(|_| true)?;
    println!("first frame  {:>8.1?}", began.elapsed());

    let (mut random, mut at, mut times) = (fastrand::Rng::with_seed(1), first, Vec::<Duration>::new());
    while times.len() < SEEKS {
        let to = first + random.u16(..80);
        if to != at {
            let began = Instant::now();
            keys.write_all(format!("\x1b[<0;{};{}M", to + 1, ROWS - 1).as_bytes())?;
            at = screen.wait_for_head(|head| head == to)?;
            times.push(began.elapsed());
        }
    }
    times.sort_unstable();
    for (name, index) in [("median seek", SEEKS / 2), ("95th", SEEKS * 95 / 100), ("slowest", SEEKS - 1)] {
        println!("{name:<12} {:>8.1?}", times[index]);
    }
    let status = child.process_id().and_then(|id| std::fs::read_to_string(format!("/proc/{id}/status")).ok());
    if let Some(peak) = status.iter().flat_map(|status| status.lines()).find_map(|line| line.strip_prefix("VmHWM:")) {
        println!("peak memory  {}", peak.trim());
    }
    keys.write_all(b"q")?;
    ensure!(child.wait()?.success(), "the replay failed");
    Ok(())
}

struct Screen {
    output: Box<dyn Read + Send>,
    parser: vt100::Parser,
}

impl Screen {
    /// Reads until the scrubber, which is drawn after the panes, has its head in a column that passes `test`.
    fn wait_for_head(&mut self, test: impl Fn(u16) -> bool) -> Result<u16> {
        let mut chunk = [0; 65536];
        loop {
            let length = self.output.read(&mut chunk).unwrap_or(0);
            ensure!(length > 0, "the replay ended:\n{}", self.parser.screen().contents());
            self.parser.process(&chunk[..length]);
            let is_head =
                |column: &u16| self.parser.screen().cell(ROWS - 2, *column).is_some_and(|c| c.contents() == "█");
            if let Some(head) = (0..COLUMNS).find(is_head).filter(|head| test(*head)) {
                return Ok(head);
            }
        }
    }
}

struct Story {
    out: BufWriter<File>,
    now: DateTime<Utc>,
    entries: usize,
    pods: i64,
}

/// Replaces the pods one by one, with the updates and events that a real cluster sends for each.
fn write_recording(path: &Path, pods: i64) -> Result<usize> {
    let mut story =
        Story { out: BufWriter::new(File::create(path)?), now: "2026-03-02T14:00:00Z".parse()?, entries: 0, pods };
    writeln!(story.out, "{}", json!({"format": "rolltop-recording", "version": 1, "context": "bench"}))?;
    story.entry(json!({"op": "follow", "namespace": "shop", "name": "api"}))?;
    story.controllers(1, pods)?;
    (0..pods).try_for_each(|pod| story.pod(1, pod, 3))?;
    for feed in ["deployment", "replicasets", "pods", "events"] {
        story.entry(json!({"op": "listed", "feed": feed}))?;
    }
    for revision in 2..ROLLOUTS + 2 {
        story.controllers(revision, 0)?;
        for pod in 0..pods {
            story.now += TimeDelta::milliseconds(ROLLOUT_MILLIS / pods);
            for (stage, reason) in ["Scheduled", "Pulled", "Created", "Started"].into_iter().enumerate() {
                story.pod(revision, pod, stage)?;
                story.event(revision, pod, reason)?;
            }
            story.controllers(revision, pod + 1)?;
            story.pod(revision - 1, pod, 4)?;
            story.event(revision - 1, pod, "Killing")?;
            story.entry(json!({"op": "gone", "feed": "pods", "uid": pod_name(revision - 1, pod)}))?;
        }
    }
    story.entry(json!({"op": "end"}))?;
    story.out.flush()?;
    Ok(story.entries)
}

fn pod_name(revision: i64, pod: i64) -> String {
    format!("api-{revision:09}-{pod:05}")
}

fn template(revision: i64) -> Value {
    let env: Vec<_> =
        (0..20).map(|n| json!({"name": format!("SETTING_{n}"), "value": "[masked-0123456789ab]"})).collect();
    json!({"metadata": {"labels": {"app": "api"}}, "spec": {"containers": [{"name": "app", "image": format!("api:{revision}"), "env": env}]}})
}

impl Story {
    fn entry(&mut self, mut entry: Value) -> Result<()> {
        entry["at"] = json!(self.now);
        self.entries += 1;
        Ok(writeln!(self.out, "{entry}")?)
    }

    fn put(&mut self, feed: &str, object: Value) -> Result<()> {
        self.entry(json!({"op": "put", "feed": feed, "object": object}))
    }

    fn controllers(&mut self, revision: i64, updated: i64) -> Result<()> {
        let annotations = |revision: i64| json!({"deployment.kubernetes.io/revision": revision.to_string()});
        let status =
            |n, updated| json!({"replicas": n, "readyReplicas": n, "availableReplicas": n, "updatedReplicas": updated});
        self.put(
            "deployment",
            json!({
                "metadata": {"uid": "api", "name": "api", "namespace": "shop", "annotations": annotations(revision)},
                "spec": {"replicas": self.pods, "template": template(revision)}, "status": status(self.pods, updated),
            }),
        )?;
        for (revision, size) in
            [(revision, updated), (revision - 1, self.pods - updated)].into_iter().filter(|(n, _)| *n > 0)
        {
            let name = format!("api-{revision:09}");
            self.put("replicasets", json!({
                "metadata": {"uid": name, "name": name, "annotations": annotations(revision), "ownerReferences": [{"uid": "api", "controller": true}]},
                "spec": {"replicas": size, "template": template(revision)}, "status": status(size, 0),
            }))?;
        }
        Ok(())
    }

    /// Its stages: created, scheduled, running, Ready, terminating.
    fn pod(&mut self, revision: i64, pod: i64, stage: usize) -> Result<()> {
        let (name, now) = (pod_name(revision, pod), self.now);
        let condition = |kind, from| json!({"type": kind, "status": if stage >= from { "True" } else { "False" }, "lastTransitionTime": now});
        let state = if stage >= 2 {
            json!({"running": {"startedAt": now}})
        } else {
            json!({"waiting": {"reason": "ContainerCreating"}})
        };
        self.put("pods", json!({
            "metadata": {"uid": name, "name": name, "creationTimestamp": now, "deletionTimestamp": (stage == 4).then_some(now),
                "ownerReferences": [{"uid": format!("api-{revision:09}"), "controller": true}]},
            "spec": {"nodeName": format!("node-{}", pod % 30), "containers": [{"name": "app", "image": format!("api:{revision}")}]},
            "status": {"phase": if stage >= 2 { "Running" } else { "Pending" },
                "conditions": [condition("PodScheduled", 1), condition("Initialized", 1), condition("ContainersReady", 3), condition("Ready", 3)],
                "containerStatuses": [{"name": "app", "ready": stage >= 3, "state": state}]},
        }))
    }

    fn event(&mut self, revision: i64, pod: i64, reason: &str) -> Result<()> {
        let name = pod_name(revision, pod);
        self.put("events", json!({
            "metadata": {"uid": format!("{name}.{reason}")}, "involvedObject": {"uid": name, "kind": "Pod", "name": name},
            "type": "Normal", "reason": reason, "message": format!("{reason} container app"), "lastTimestamp": self.now,
        }))
    }
}
