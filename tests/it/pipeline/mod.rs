//! Exit 0 means that what was shipped is running: the gate as a pipeline's author uses it.

mod command;
mod files;
mod healthy;
mod recipes;
mod unasked;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::helm::{helm, write};
use crate::support::{Namespace, Output, Rolltop, codes};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/charts/pipeline");

/// A checkout with `chart/`, `shop.yaml` and `overlay/`, and a kubeconfig whose context has a namespace of its own.
struct Pipeline {
    ns: Namespace,
    dir: PathBuf,
    kubeconfig: PathBuf,
    major: u8,
}

impl Pipeline {
    fn new(major: u8) -> Self {
        let ns = Namespace::new("pipeline");
        let mut config: Value =
            serde_json::from_str(&ns.kubectl(&["config", "view", "--flatten", "-o", "json"])).unwrap();
        config["contexts"][0]["context"]["namespace"] = ns.name.clone().into();
        let kubeconfig = ns.file("kubeconfig", config.to_string());
        let pipeline = Self { dir: kubeconfig.parent().unwrap().into(), ns, kubeconfig, major };
        for file in ["Chart.yaml", "templates/all.yaml"] {
            write(&pipeline.dir, &format!("chart/{file}"), std::fs::read(Path::new(CHART).join(file)).unwrap());
        }
        write(&pipeline.dir, "overlay/kustomization.yaml", "resources: [shop.yaml]\n");
        pipeline.commit("{}");
        pipeline
    }

    /// Gives the chart these values, and the manifests what it then renders.
    fn commit(&self, values: &str) {
        let read = |text: &str| serde_saphyr::from_str::<serde_json::Map<String, Value>>(text).unwrap();
        let mut all = read(include_str!("../../charts/pipeline/values.yaml"));
        all.extend(read(values));
        write(&self.dir, "chart/values.yaml", Value::from(all).to_string());
        let rendered =
            helm(4).dir(&self.dir).args(["template", "chart", "--set", "renders=true"]).run().exits(0).stdout;
        write(&self.dir, "shop.yaml", &rendered);
        write(&self.dir, "overlay/shop.yaml", rendered);
    }

    /// With `bin/`, rolltop and this pipeline's Helm first on the PATH.
    fn program(&self, name: &str) -> Rolltop {
        let helm_3 = std::env::var_os("ROLLTOP_TEST_HELM3").filter(|_| self.major == 3).map(PathBuf::from);
        let programs = [Some(PathBuf::from(env!("CARGO_BIN_EXE_rolltop"))), helm_3];
        let first = programs.iter().flatten().map(|program| program.parent().unwrap().to_owned());
        let path = std::env::var_os("PATH").unwrap();
        let folders = [self.dir.join("bin")].into_iter().chain(first).chain(std::env::split_paths(&path));
        let program = Rolltop::program(name).env("PATH", std::env::join_paths(folders).unwrap());
        program
            .env("KUBECACHEDIR", self.ns.cluster.kubeconfig().with_file_name("cache"))
            .kubeconfig(&self.kubeconfig)
            .dir(&self.dir)
    }

    /// One command line, split as a shell would.
    fn line(&self, line: &str) -> Rolltop {
        let words = shlex::split(line).unwrap();
        self.program(&words[0]).args(&words[1..])
    }

    #[track_caller]
    fn run(&self, line: &str) -> Output {
        self.line(line).run()
    }

    /// A pipeline whose release `shop` is running.
    fn installed(major: u8) -> Self {
        let pipeline = Self::new(major);
        pipeline.run("rolltop status helm/shop -- helm install shop ./chart").exits(0);
        pipeline
    }

    /// A pipeline whose `shop.yaml` is running.
    fn applied() -> Self {
        let pipeline = Self::new(4);
        pipeline.run("rolltop status -f shop.yaml -- kubectl apply -f shop.yaml").exits(0);
        pipeline
    }

    /// Helm's latest revision and its status.
    fn latest(&self) -> (u64, String) {
        let status = self.run("helm status shop -o json").json();
        (status["version"].as_u64().unwrap(), status["info"]["status"].as_str().unwrap().into())
    }

    fn tag(&self) -> String {
        let api = self.ns.get("deploy/api");
        api["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap().rsplit(':').next().unwrap().into()
    }

    /// Replays a recording to the same end. With `ROLLTOP_TEST_KEEP` set, it is kept in that folder.
    #[track_caller]
    fn replays(&self, cause: &str) {
        let file = format!("{cause}.jsonl.gz");
        let last = self
            .run(&format!("rolltop status -o json --patience 0s --replay {file}"))
            .exits(3)
            .json_lines()
            .pop()
            .unwrap();
        assert!(codes(&last["causes"]).contains(&cause), "{last}");
        if let Some(folder) = std::env::var_os("ROLLTOP_TEST_KEEP") {
            std::fs::copy(self.dir.join(&file), Path::new(&folder).join(file)).unwrap();
        }
    }
}
