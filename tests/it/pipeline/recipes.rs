//! Every shell recipe of docs/pipeline.md, as it is written there and under `set -e`.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Mutex, PoisonError};

use super::Pipeline;
use crate::helm::write;
use crate::support::{Output, Rule};

/// A dozen deploys that start at once would starve the lab's API server.
static STARTING: [Mutex<()>; 3] = [const { Mutex::new(()) }; 3];

fn recipes() -> Vec<&'static str> {
    let blocks = include_str!("../../../docs/pipeline.md").split("```sh\n").skip(1);
    blocks.map(|block| block.split("```").next().unwrap()).collect()
}

/// Deploys v1 with each recipe, lets `change` prepare the next deploy, runs that in both shells, and checks each run.
fn each(recipes: Vec<&str>, change: impl Fn(&mut Pipeline) + Sync, check: impl Fn(&str, &Pipeline, Output) + Sync) {
    assert!(!recipes.is_empty());
    let play = |place: usize, recipe: &str, flags: &str| {
        let turn = STARTING[place % STARTING.len()].lock().unwrap_or_else(PoisonError::into_inner);
        let mut pipeline = Pipeline::new(4);
        let run = |pipeline: &Pipeline| {
            let _ = std::fs::remove_file(pipeline.dir.join("rollout.jsonl.gz"));
            pipeline.program("sh").args([flags, recipe]).run()
        };
        run(&pipeline).exits(0);
        change(&mut pipeline);
        drop(turn);
        check(recipe, &pipeline, run(&pipeline));
    };
    std::thread::scope(|scope| {
        for (place, (recipe, flags)) in recipes.iter().flat_map(|recipe| [(recipe, "-c"), (recipe, "-ec")]).enumerate()
        {
            scope.spawn(move || play(place, recipe, flags));
        }
    });
}

#[track_caller]
fn fails_saying(run: &Output, words: &str) {
    assert!(run.code != Some(0) && (run.stdout.contains(words) || run.stderr.contains(words)), "{words}: {run}");
}

#[test]
fn the_readme_leads_with_the_guides_first_recipe() {
    assert!(include_str!("../../../README.md").contains(recipes()[0].trim()));
}

#[test]
#[ignore = "needs a cluster"]
fn a_good_release_passes() {
    let check = |_: &str, pipeline: &Pipeline, run: Output| {
        run.exits(0);
        assert_eq!(pipeline.tag(), "v2");
    };
    each(recipes(), |pipeline| pipeline.commit("{tag: v2}"), check);
}

#[test]
#[ignore = "needs a cluster"]
fn a_template_error_or_a_refused_apply_fails_and_nothing_is_undone() {
    let check = |recipe: &str, pipeline: &Pipeline, run: Output| {
        fails_saying(&run, if recipe.contains("helm") { "a value is missing" } else { "must be greater than" });
        assert!(!recipe.contains("helm") || pipeline.latest().0 == 1, "{run}");
    };
    each(recipes(), |pipeline| pipeline.commit("{tag: v2, renders: false, replicas: -1}"), check);
}

#[test]
#[ignore = "needs a cluster"]
fn helms_own_rollback_fails_and_is_not_undone() {
    let change = |pipeline: &mut Pipeline| {
        pipeline.commit("{tag: v9}");
        let helm = pipeline.run("sh -c 'command -v helm'").stdout;
        write(
            &pipeline.dir,
            "bin/helm",
            format!("#!/bin/sh\nexec {} \"$@\" --rollback-on-failure --timeout 8s\n", helm.trim()),
        );
        std::fs::set_permissions(pipeline.dir.join("bin/helm"), PermissionsExt::from_mode(0o755)).unwrap();
    };
    let check = |_: &str, pipeline: &Pipeline, run: Output| {
        fails_saying(&run, "UPGRADE FAILED");
        std::fs::remove_file(pipeline.dir.join("bin/helm")).unwrap();
        assert_eq!((pipeline.latest().0, pipeline.tag().as_str()), (3, "v1"), "{run}");
    };
    each(recipes().into_iter().filter(|recipe| recipe.contains("helm")).collect(), change, check);
}

#[test]
#[ignore = "needs a cluster"]
fn a_statefulset_that_may_not_be_read_is_an_error() {
    /// Enough to deploy it, and not to follow it.
    const RULES: &[Rule] = &[
        ("apps", "statefulsets", "get,create,patch"),
        ("", "secrets,pods", "*"),
        ("apps", "deployments,replicasets", "*"),
    ];
    let change = |pipeline: &mut Pipeline| {
        pipeline.commit("{db: v9}");
        pipeline.kubeconfig = pipeline.ns.account("ci", RULES);
    };
    each(recipes(), change, |_, _, run| drop(run.exits(1).complains("statefulsets")));
}

#[test]
#[ignore = "needs a cluster"]
fn a_container_with_no_probe_that_exits_after_5_seconds_fails() {
    let check = |recipe: &str, pipeline: &Pipeline, run: Output| {
        let run = run.exits(3).prints("Cause (crash-loop)");
        if recipe.contains("--undo-on-failure") {
            assert_eq!(pipeline.tag(), "v1", "{run}");
            assert!(std::fs::read_to_string(pipeline.dir.join("rollout.md")).unwrap().contains("crash-loop"));
        }
    };
    each(recipes(), |pipeline| pipeline.commit("{tag: v2, probe: false, script: 'sleep 5; exit 1'}"), check);
}
