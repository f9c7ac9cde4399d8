//! `-- COMMAND`.

use super::Pipeline;
use crate::support::{rolltop, until};

const GATE: &str = "rolltop status helm/shop --patience 1s";
const UPGRADE: &str = "helm upgrade --install shop ./chart";

#[test]
fn a_command_needs_a_target_and_a_gate_that_follows() {
    rolltop(["status", "--", "true"]).run().exits(2);
    rolltop(["status", "-A", "--", "true"]).run().exits(2);
    rolltop(["status", "api", "--watch=false", "--", "true"]).run().exits(2).complains("--watch=false");
    rolltop(["status", "api", "--readonly", "--", "true"]).run().exits(1).complains("read-only");
}

#[test]
#[ignore = "needs a cluster"]
fn a_command_that_fails_or_ships_nothing_is_never_undone() {
    let pipeline = Pipeline::installed(4);
    let gate = |command: &str| pipeline.run(&format!("{GATE} --undo-on-failure {command}"));
    pipeline.commit("{tag: v2}");
    gate(&format!("-- {UPGRADE}")).exits(0).prints("#1 → #2");

    pipeline.commit("{renders: false}");
    let failed = gate(&format!("--record deploy-failed.jsonl.gz -- {UPGRADE}")).exits(3);
    failed.prints("Cause (deploy-failed)").prints("a value is missing").complains("Not undone");
    pipeline.replays("deploy-failed");
    let leaky =
        gate("-- sh -c 'printf \"\\033[2Jlogin: password=%s\\n\" hunter2222; exit 7'").exits(3).prints("exited with 7");
    assert!(
        !format!("{}{}", leaky.stdout, leaky.stderr).contains(['\x1b']) && !leaky.stderr.contains("hunter2222"),
        "{leaky}"
    );
    gate("-- no-such-program").exits(1).complains("cannot run no-such-program");

    pipeline.commit("{tag: v3}");
    gate(&format!("-- {UPGRADE} --dry-run=server")).exits(3).prints("Cause (not-applied)");
    gate("-- true").exits(0).prints("changed nothing");
    gate(&format!("-- {UPGRADE} -n other")).exits(2).complains("namespace other");
    gate(&format!("-- {UPGRADE} --kube-context other")).exits(2).complains("context other");
    gate("-- kubectl delete deploy/api --namespace=other").exits(2).complains("namespace other");
    assert_eq!(pipeline.latest(), (2, "deployed".into()));

    // What is broken already is judged, and is not this command's to undo. One that mends it passes.
    pipeline.run(&format!("{UPGRADE} --set tag=v9")).exits(0);
    gate("-- true").exits(3).prints("Cause (image-pull)").complains("Not undone");
    assert_eq!(pipeline.latest().0, 3);
    gate(&format!("-- sh -c 'sleep 3; {UPGRADE} --reset-values'")).exits(0);
}

fn helm_is_ended_only_while_it_merely_waits(major: u8) {
    let pipeline = Pipeline::installed(major);
    pipeline.commit("{tag: v2, hook: 'true'}");
    pipeline.run(&format!("{GATE} -- {UPGRADE} --wait")).exits(0).prints("job/migrate");

    pipeline.commit("{tag: v9, hook: 'true'}");
    let gate = pipeline.run(&format!("{GATE} --undo-on-failure -- {UPGRADE} --wait --timeout 1h")).exits(3);
    let gate = gate.prints("Cause (image-pull)").complains("The undo has finished");
    assert!(!gate.stdout.contains("deploy-failed"), "{gate}");
    assert_eq!((pipeline.latest(), pipeline.tag()), ((4, "deployed".into()), "v2".into()));

    let atomic = if major == 3 { "--atomic" } else { "--rollback-on-failure" };
    pipeline.commit("{tag: v9}");
    let mut gate =
        pipeline.line(&format!("{GATE} --undo-on-failure -- {UPGRADE} --wait {atomic} --timeout 12s")).spawn();
    gate.line("the cause", |line| line.contains("Cause (image-pull)"));
    gate.finish().exits(3).complains("Waiting for helm upgrade").complains("Not undone");
    assert_eq!((pipeline.latest(), pipeline.tag()), ((6, "deployed".into()), "v2".into()));
}

#[test]
#[ignore = "needs a cluster"]
fn helm_3_is_ended_only_while_it_merely_waits() {
    helm_is_ended_only_while_it_merely_waits(3);
}

#[test]
#[ignore = "needs a cluster"]
fn helm_4_is_ended_only_while_it_merely_waits() {
    helm_is_ended_only_while_it_merely_waits(4);
}

#[test]
#[ignore = "needs a cluster"]
fn a_hook_is_followed_and_never_cut_short_but_by_the_user() {
    let pipeline = Pipeline::new(4);
    pipeline.commit("{hook: 'echo ERROR: no such table; exit 1'}");
    pipeline.run(&format!("{GATE} -- {UPGRADE}")).exits(3).prints("Cause (job-failed)").prints("no such table");

    pipeline.commit("{hook: 'sleep 600'}");
    let mut gate = pipeline.line(&format!("{GATE} --timeout 5s -- {UPGRADE} --wait")).spawn();
    gate.complaint("Waiting for helm upgrade");
    until("the hook", || pipeline.latest().1, |status| status == "pending-upgrade");
    gate.signal("TERM");
    gate.finish().exits(143);
    assert_eq!(pipeline.latest(), (2, "failed".into()));
}

#[test]
#[ignore = "needs a cluster"]
fn names_a_selector_and_standard_input_take_a_command_too() {
    let pipeline = Pipeline::new(4);
    let manifest = std::fs::read_to_string(pipeline.dir.join("shop.yaml")).unwrap();
    pipeline.run("rolltop status api -- true").exits(1).complains("no Deployment api");
    pipeline.line("rolltop status -f - -- kubectl apply -f -").stdin(manifest).run().exits(0);
    let gate = "rolltop status api --patience 1s --undo-on-failure -- kubectl set image deploy/api";
    pipeline.run(&format!("{gate} app=lab.invalid/app:v2")).exits(0);
    pipeline.run(&format!("{gate} app=lab.invalid/app:v9")).exits(3).complains("The undo has finished");
    assert_eq!(pipeline.tag(), "v2");
    let takes_it_back =
        "sh -c 'kubectl set image deploy/api app=lab.invalid/app:v3; sleep 1; kubectl rollout undo deploy/api'";
    pipeline.run(&format!("rolltop status api -- {takes_it_back}")).exits(3).prints("Cause (rolled-back)");
    let create = "kubectl create deploy web --image lab.invalid/app:v9";
    pipeline.run(&format!("rolltop status -l app=web --patience 1s -- {create}")).exits(3).prints("Cause (image-pull)");
}

#[test]
#[ignore = "needs a cluster"]
fn the_dashboard_ships_a_release_and_watches_it() {
    let pipeline = Pipeline::new(4);
    let mut terminal = pipeline.line(&format!("rolltop helm/shop -- {UPGRADE}")).terminal(80, 24);
    terminal.wait_for_all(&["COMPLETE", "helm/shop #1", "deploy/api"]);
    terminal.press("q");
    terminal.exits(0);

    pipeline.commit("{renders: false}");
    let mut terminal = pipeline.line(&format!("rolltop helm/shop -- {UPGRADE}")).terminal(100, 24);
    terminal.wait_for_all(&["FAILED", "a value is missing", "It shipped no new revision"]);
    terminal.wait_until("#1 to be blameless", |screen| {
        screen.lines().any(|row| row.contains("│ #1 ") && row.contains("complete"))
    });
    terminal.press("q");
    terminal.exits(3);
}

#[test]
#[ignore = "needs a cluster"]
fn under_github_actions_a_failure_is_an_annotation_and_a_summary() {
    let pipeline = Pipeline::installed(4);
    let file = pipeline.ns.file("summary.md", "An earlier step.\n");
    let gate = || {
        pipeline
            .line(&format!("{GATE} -o json -- {UPGRADE}"))
            .env("GITHUB_ACTIONS", "true")
            .env("GITHUB_STEP_SUMMARY", &file)
    };
    let commands = |text: &str| {
        Vec::from_iter(
            text.lines().filter(|line| line.trim().starts_with("::") || line.contains("##[")).map(String::from),
        )
    };
    assert_eq!(commands(&gate().run().exits(0).stderr), [""; 0]);

    pipeline.commit(r#"{hook: "echo '::notice::ERROR 100% <img src=x> [a](b) ##[group]'; exit 1"}"#);
    let run = gate().run().exits(3);
    assert!(!run.json_lines().is_empty() && commands(&run.stdout).is_empty(), "{run}");
    let [annotation] = &commands(&run.stderr)[..] else { panic!("{run}") };
    assert!(annotation.starts_with("::error title=") && annotation.contains("100%25 <img"), "{annotation}");
    let summary = std::fs::read_to_string(&file).unwrap();
    for text in ["An earlier step.", "helm/shop is complete", "helm/shop is failed", "deploy/api", "job-failed"] {
        assert!(summary.contains(text), "{text}: {summary}");
    }
    let outside_code = summary.split("```").step_by(2).collect::<String>();
    assert!(!outside_code.replace("\\<", "").contains("<img") && !outside_code.contains("[a](b)"), "{summary}");
}
