//! The time from a bad deploy to a failed pipeline, and whether its log names the reason. Every tool has its defaults.
//!
//! `cargo bench --bench pipeline [-- WORD...]`. Words choose among the faults and the tools by name. It starts a lab with
//! a real kubelet, or uses the one that is up on `LAB_PORT`. helmfile is taken from PATH.
//! Without `--track-fail-on-error` it never fails, so it gets that flag.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The name, the chart's values, and what a log that names the reason holds.
const FAULTS: [(&str, &str, &str); 6] = [
    ("image", "{tag: v9}", "ErrImagePull|ImagePullBackOff|cannot be pulled"),
    ("crash", "{script: 'echo FATAL: no database; exit 1'}", "no database"),
    ("secret", "{secret: db-login}", "db-login"),
    ("memory", "{script: 'exec tail /dev/zero'}", "OOMKilled|out of memory"),
    ("probe", "{port: 9090}", "(?i)readiness probe"),
    ("room", "{cpu: 1000}", "(?i)insufficient.(cpu|resources)"),
];

/// The name, the program that it needs, and its pipeline.
const TOOLS: [(&str, &str, &str); 4] = [
    (
        "rolltop",
        "helm",
        r#""$ROLLTOP" status helm/shop -n "$NS" -- helm upgrade --install shop "$CHART" -n "$NS" -f values.yaml"#,
    ),
    (
        "kubectl",
        "kubectl",
        r#"helm template "$CHART" -f values.yaml | kubectl apply -n "$NS" -f - && kubectl rollout status deploy/api -n "$NS""#,
    ),
    ("helm", "helm", r#"helm upgrade --install shop "$CHART" -n "$NS" -f values.yaml --wait"#),
    ("kubedog", "helmfile", r#"helmfile sync -n "$NS" --track-mode kubedog --track-fail-on-error"#),
];

struct Lab {
    /// Shell lines that aim the tools at it.
    settings: String,
    is_ours: bool,
}

fn lab_script(verb: &str) -> Result<String> {
    let port = std::env::var("LAB_PORT").unwrap_or("17543".into());
    let output = Command::new(format!("{ROOT}/tests/lab/cluster")).arg(verb).env("LAB_PORT", port).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

impl Lab {
    fn start() -> Result<Self> {
        let running = lab_script("env");
        Ok(Self { is_ours: running.is_err(), settings: running.or_else(|_| lab_script("up"))? })
    }

    /// Whether it succeeded, and its log.
    fn shell(&self, script: &str, dir: &Path, namespace: &str) -> Result<(bool, String)> {
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("exec 2>&1\n{}\n{script}", self.settings)]).current_dir(dir).env("HOME", dir);
        shell.env("NS", namespace).env("CHART", format!("{ROOT}/tests/charts/pipeline"));
        // helmfile looks for updates online unless it is told not to.
        shell.env("ROLLTOP", env!("CARGO_BIN_EXE_rolltop")).env("HELMFILE_UPGRADE_NOTICE_DISABLED", "1");
        let output = shell.output()?;
        Ok((output.status.success(), String::from_utf8_lossy(&output.stdout).into()))
    }

    /// Deploys a good release and then the bad one, and tells how the second went.
    fn measure(
        &self,
        (fault, values, reason): (&str, &str, &str),
        (tool, _, script): (&str, &str, &str),
    ) -> Result<String> {
        let (dir, namespace) = (tempfile::tempdir()?, format!("pipeline-{fault}-{tool}-{}", fastrand::u16(..)));
        let release = format!("{{name: shop, chart: '{ROOT}/tests/charts/pipeline', values: [values.yaml]}}");
        std::fs::write(dir.path().join("helmfile.yaml"), format!("releases: [{release}]"))?;
        let shell = |script: &str| self.shell(script, dir.path(), &namespace);
        let (passed, log) = shell(&format!("echo '{{}}' > values.yaml; kubectl create namespace \"$NS\" && {script}"))?;
        ensure!(passed, "{tool} failed a good release: {log}");
        std::fs::write(dir.path().join("values.yaml"), values)?;
        let began = Instant::now();
        let (passed, log) = shell(script)?;
        let seconds = began.elapsed().as_secs_f64();
        shell(r#"kubectl delete namespace "$NS" --wait=false"#)?;
        let verdict = if passed { "PASSES" } else { "fails" };
        let named = if Regex::new(reason)?.is_match(&log) { "names the reason" } else { "gives no reason" };
        Ok(format!("{fault:<8} {tool:<8} {seconds:>6.0} s  {verdict}, and {named}"))
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if self.is_ours {
            let _ = lab_script("down");
        }
    }
}

fn main() -> Result<()> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let chosen = |all: &[(&'static str, &'static str, &'static str)]| {
        let named: Vec<_> = all.iter().copied().filter(|(name, ..)| words.iter().any(|word| word == name)).collect();
        if named.is_empty() { all.to_vec() } else { named }
    };
    let lab = &Lab::start().context("cannot start the lab")?;
    let mut runs = Vec::new();
    for tool @ (_, program, _) in chosen(&TOOLS) {
        match lab.shell(&format!("command -v {program}"), &std::env::temp_dir(), "")?.0 {
            true => runs.extend(chosen(&FAULTS).into_iter().map(|fault| (fault, tool))),
            false => println!("{program} is not on PATH, so it is left out"),
        }
    }
    // They mostly wait, for up to ten minutes, so they all run at once.
    runs.sort();
    std::thread::scope(|scope| {
        let threads: Vec<_> = runs.iter().map(|(fault, tool)| scope.spawn(|| lab.measure(*fault, *tool))).collect();
        for thread in threads {
            println!("{}", thread.join().map_err(|_| anyhow!("a measurement panicked"))??);
        }
        Ok(())
    })
}
