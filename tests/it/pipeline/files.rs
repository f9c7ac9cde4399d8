//! A file is what was asked for.

use serde_json::{Value, json};

use super::Pipeline;
use crate::support::{Output, READ_CORE, deployment};

/// Its pods never exist, so each step is over at once.
fn api(tag: &str, variables: &[&str]) -> Value {
    let mut api = deployment("api", 0);
    let app = &mut api["spec"]["template"]["spec"]["containers"][0];
    app["image"] = format!("lab.invalid/app:{tag}").into();
    app["env"] = variables.iter().map(|name| json!({"name": name, "value": ""})).collect();
    app["ports"] = json!([{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]);
    app["resources"] = json!({"requests": {"cpu": 0.5, "memory": "1024Mi"}});
    api["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 1.into();
    api["spec"]["template"]["spec"]["hostNetwork"] = false.into();
    api
}

impl Pipeline {
    fn save(&self, objects: &[Value]) {
        self.ns.file("shop.yaml", json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
    }

    fn judge_file(&self) -> Output {
        self.run("rolltop status -f shop.yaml --patience 0s --stable-for 0")
    }
}

fn edits_are_notes_and_what_was_never_applied_fails(apply: &str) {
    let pipeline = Pipeline::new(4);
    let ship = |objects: &[Value]| {
        pipeline.save(objects);
        pipeline.run(&format!("kubectl {apply} -f shop.yaml")).exits(0);
        let run = pipeline.judge_file().exits(0);
        assert!(!run.stdout.contains("changed-since"), "{run}");
    };
    let secret = |password| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"key": password}});
    pipeline.save(&[api("v1", &["OLD"])]);
    pipeline.judge_file().exits(3).prints("Cause (not-applied)").prints("not in the cluster");
    ship(&[api("v1", &["OLD"]), secret("first-password")]);
    for (file, words) in [
        ([api("v2", &["OLD"]), secret("first-password")], "app:v2"),
        ([api("v1", &[]), secret("first-password")], "OLD"),
        ([api("v1", &["OLD"]), secret("second-password")], "secret/db"),
    ] {
        pipeline.save(&file);
        let run = pipeline.judge_file().exits(3).prints("Cause (not-applied)").prints(words);
        assert!(!run.stdout.contains("-password") && !run.stdout.contains("c2Vjb25k"), "{run}");
    }

    // An undo that only adds back what the file had removed.
    ship(&[api("v1", &[])]);
    pipeline.run("kubectl rollout undo deploy/api").exits(0);
    pipeline.ns.settle();
    pipeline.judge_file().exits(3).prints("gone back").prints("OLD");

    ship(&[api("v2", &["OLD"])]);
    for edit in [
        "rollout restart deploy/api",
        r#"patch deploy/api -p '{"spec": {"template": {"spec": {"containers": [{"name": "debug", "image": "lab.invalid/app:v1", "command": ["sleep", "600"]}]}}}}'"#,
        "set image deploy/api app=lab.invalid/app:v3",
        "scale deploy/api --replicas 1",
    ] {
        pipeline.run(&format!("kubectl {edit}")).exits(0);
        pipeline.judge_file().exits(0);
    }
    pipeline.judge_file().prints("changed-since-apply").prints("app:v3");
    pipeline.save(&[api("v9", &["OLD"])]);
    pipeline.judge_file().exits(3).prints("Cause (not-applied)");
}

#[test]
#[ignore = "needs a cluster"]
fn after_a_client_side_apply() {
    edits_are_notes_and_what_was_never_applied_fails("apply");
}

#[test]
#[ignore = "needs a cluster"]
fn after_a_server_side_apply() {
    edits_are_notes_and_what_was_never_applied_fails("apply --server-side --field-manager ci --force-conflicts");
}

#[test]
#[ignore = "needs a cluster"]
fn a_server_side_apply_that_an_edit_has_refused_fails() {
    let pipeline = Pipeline::new(4);
    let config = |mode| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"MODE": mode, "ZONE": "a"}});
    pipeline.save(&[api("v1", &[]), config("fast")]);
    pipeline.run("kubectl apply --server-side -f shop.yaml").exits(0);
    pipeline.ns.patch("cm/settings", json!({"data": {"MODE": "edited"}}));
    pipeline.save(&[api("v1", &[]), config("slow")]);
    pipeline.run("kubectl apply --server-side -f shop.yaml").exits(1);
    pipeline.judge_file().exits(3).prints("Cause (not-applied)").prints("configmap/settings");
}

#[test]
#[ignore = "needs a cluster"]
fn a_secret_that_the_command_prints_is_masked() {
    let pipeline = Pipeline::new(4);
    pipeline.save(&[api("v1", &[])]);
    let script = "kubectl create secret generic db --from-literal zone=planted-value --dry-run=client -o yaml\nkubectl apply -f shop.yaml";
    pipeline.ns.file("deploy.sh", script);
    let run =
        pipeline.run("rolltop status -f shop.yaml --stable-for 0 -- sh deploy.sh").exits(0).complains("zone: <masked>");
    assert!(!run.to_string().contains("cGxhbnRlZC12YWx1ZQ"), "{run}");
}

#[test]
#[ignore = "needs a cluster"]
fn it_waits_for_the_apply_and_fails_again_after_its_own_undo() {
    let pipeline = Pipeline::applied();
    pipeline.commit("{tag: v2}");
    pipeline.run("rolltop status -f shop.yaml --watch=false").exits(3).prints("not been applied");
    let mut gate = pipeline.line("rolltop status -f shop.yaml --patience 1h").spawn();
    gate.line("the wait", |line| line.contains("not been applied"));
    pipeline.run("kubectl apply -f shop.yaml").exits(0);
    gate.finish().exits(0);

    pipeline.commit("{tag: v9}");
    let gate = "rolltop status -f shop.yaml --patience 1s --undo-on-failure";
    pipeline.run(&format!("{gate} -- kubectl apply -f shop.yaml")).exits(3).complains("The undo has finished");
    let again = pipeline.run(&format!("{gate} --record not-applied.jsonl.gz")).exits(3);
    again.prints("Cause (not-applied)").prints("app:v9").complains("Not undone");
    assert_eq!(pipeline.tag(), "v2");
    pipeline.replays("not-applied");
}

#[test]
#[ignore = "needs a cluster"]
fn a_workload_that_may_not_be_read_is_an_error_that_names_the_rule() {
    let mut pipeline = Pipeline::new(4);
    pipeline.commit("{replicas: 0, db: v9}");
    pipeline.run("kubectl apply -f shop.yaml").exits(0);
    pipeline.kubeconfig = pipeline.ns.account("ci", READ_CORE);
    pipeline
        .judge_file()
        .exits(1)
        .complains("apiGroups: [apps], resources: [statefulsets, controllerrevisions], verbs: [list, watch]");
    pipeline.run("rolltop status -f shop.yaml -- touch deployed").exits(1);
    assert!(!pipeline.dir.join("deployed").exists());

    // An object of another kind is only named.
    pipeline.save(&[
        deployment("api", 0),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}),
    ]);
    pipeline.ns.apply(deployment("api", 0));
    pipeline.judge_file().exits(0).prints("settings");
}

#[test]
#[ignore = "needs a cluster"]
fn a_kustomization_and_a_list_of_any_kind_are_files_too() {
    let pipeline = Pipeline::new(4);
    pipeline.commit("{replicas: 0}");
    pipeline.ns.file("overlay/kustomization.yaml", "{resources: [shop.yaml], namePrefix: eu-}");
    pipeline.run("rolltop status -k overlay -- kubectl apply -k overlay").exits(0).prints("eu-api");
    pipeline.run("rolltop status -k chart").exits(1).complains("kustomization.yaml");
    let exported =
        pipeline.ns.kubectl(&["get", "--raw", &format!("/apis/apps/v1/namespaces/{}/deployments", pipeline.ns.name)]);
    let nested = format!(r#"{{"kind": "List", "items": [{exported}]}}"#);
    for list in [exported, nested] {
        pipeline.line("rolltop status -f -").stdin(list).run().exits(0).prints("eu-api");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn what_kubectl_ships_elsewhere_or_besides_does_not_pass_unseen() {
    let pipeline = Pipeline::new(4);
    let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}});
    pipeline.save(&[config]);
    pipeline.run("rolltop status -f shop.yaml -- kubectl -n other apply -f shop.yaml").exits(2).complains("other");
    crate::helm::write(&pipeline.dir, "k8s/api.json", api("v1", &[]).to_string());
    pipeline.run("rolltop status -f k8s -- kubectl apply -R -f k8s").exits(2).complains("give it -R too");
    pipeline.run("rolltop status -R -f k8s -- kubectl apply -R -f k8s -f shop.yaml").exits(0).complains("shop.yaml.");
}

#[test]
#[ignore = "needs a cluster"]
fn a_job_that_cannot_have_run_does_not_pass() {
    let pipeline = Pipeline::new(4);
    let job = |metadata: Value, ttl: u32| {
        let container = json!({"name": "run", "image": "lab.invalid/app:v1", "command": ["true"]});
        let template = json!({"spec": {"restartPolicy": "Never", "containers": [container]}});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"ttlSecondsAfterFinished": ttl, "template": template}})
    };
    for (ttl, exit) in [(86400, 3), (0, 0)] {
        pipeline.save(&[job(json!({"name": "seed"}), ttl)]);
        pipeline.run("rolltop status -f shop.yaml --patience 0s -- true").exits(exit);
    }
    pipeline.save(&[api("v1", &[]), job(json!({"generateName": "seed-"}), 0)]);
    pipeline.run("rolltop status -f shop.yaml -- kubectl create -f shop.yaml").exits(1).complains("generateName");
}

#[test]
#[ignore = "needs a cluster"]
fn an_empty_field_that_the_server_fills_in_is_applied() {
    let pipeline = Pipeline::new(4);
    let mut api = api("v1", &[]);
    api["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] = "".into();
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db"}, "spec": {"clusterIP": "", "ports": [{"port": 80}]}});
    let config = |mode| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"MODE": mode}});
    pipeline.save(&[api, service, config("fast")]);
    pipeline.run("kubectl apply --server-side -f shop.yaml").exits(0);
    pipeline.judge_file().exits(0);
    pipeline.save(&[config("")]);
    pipeline.judge_file().exits(3).prints("not-applied");
}

#[test]
#[ignore = "needs a cluster"]
fn a_container_with_no_probe_is_tried_beside_one_that_has_a_probe_and_in_a_bare_pod() {
    let pipeline = Pipeline::new(4);
    let worker = json!({"name": "worker", "image": "lab.invalid/app:v1", "command": ["sh", "-c", "sleep 7; exit 1"]});
    let probed = json!({"name": "app", "image": "lab.invalid/app:v1", "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1}});
    let mut api = deployment("api", 1);
    api["spec"]["template"]["spec"]["containers"] = json!([probed, worker]);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare"}, "spec": {"restartPolicy": "Never", "containers": [worker]}});
    for object in [pod, api] {
        pipeline.save(&[object]);
        let gate = pipeline.run("sh -c 'rolltop status -f shop.yaml --patience 0s -- kubectl apply -f shop.yaml'");
        gate.exits(3).prints("with 1");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn trouble_from_an_earlier_apply_is_not_undone() {
    let pipeline = Pipeline::new(4);
    let worker = |tag: &str| {
        let mut worker = deployment("worker", 1);
        worker["spec"]["template"]["spec"]["containers"][0]["image"] = format!("lab.invalid/app:{tag}").into();
        worker
    };
    for (tag, exit) in [("v1", 0), ("v9", 3)] {
        pipeline.save(&[worker(tag)]);
        pipeline.run("kubectl apply -f shop.yaml").exits(0);
        pipeline.judge_file().exits(exit);
    }
    // The cluster believes the time that a client gives to its write, unless nothing else changes.
    let long_ago = (chrono::Utc::now() - chrono::TimeDelta::minutes(3)).format("%FT%TZ").to_string();
    let mut writes =
        pipeline.run("kubectl get deploy/worker --show-managed-fields -o json").json()["metadata"]["managedFields"]
            .take();
    writes.as_array_mut().unwrap().iter_mut().for_each(|write| write["time"] = long_ago.clone().into());
    pipeline.ns.patch("deploy/worker", json!({"metadata": {"managedFields": writes, "labels": {"aged": "yes"}}}));
    pipeline.save(&[api("v1", &[]), worker("v9")]);
    pipeline.run("kubectl apply -f shop.yaml").exits(0);
    let gate = pipeline.run("rolltop status -f shop.yaml --patience 0s --undo-on-failure").exits(3);
    gate.complains("Not undone. The latest deploy did not change it");
}
