//! A whole release, against the real cluster and real Helm.

mod blame;
mod care;
mod following;
mod members;
mod several;
mod troubles;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::helm::helm_in;
use crate::support::{Namespace, Output, Rolltop};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/charts/shop");

/// The release `shop`, with the Helm that made it first on rolltop's PATH.
struct Shop {
    ns: Namespace,
    major: u8,
}

impl Shop {
    fn install(major: u8) -> Self {
        let shop = Self { ns: Namespace::new("release"), major };
        shop.helm(&["install", "shop", CHART]).exits(0);
        shop.rolltop(&["status", "helm/shop"]).run().exits(0);
        shop
    }

    fn helm(&self, args: &[&str]) -> Output {
        helm_in(&self.ns, self.major, args)
    }

    fn upgrade(&self, values: &str) -> Output {
        self.helm(&["upgrade", "shop", CHART, "--reset-values", "--set", values])
    }

    fn rolltop(&self, args: &[&str]) -> Rolltop {
        let helm_3 = std::env::var_os("ROLLTOP_TEST_HELM3").filter(|_| self.major == 3).map(PathBuf::from);
        let path = std::env::var_os("PATH").unwrap();
        let folders =
            helm_3.iter().filter_map(|helm| helm.parent()).map(Path::to_owned).chain(std::env::split_paths(&path));
        self.ns.rolltop(args).env("PATH", std::env::join_paths(folders).unwrap())
    }

    fn revision(&self) -> u64 {
        self.helm(&["status", "shop", "-o", "json"]).json()["version"].as_u64().unwrap()
    }

    /// The release's own line, from one look. With `ROLLTOP_TEST_KEEP` set, a look that finds `cause` is kept in that folder.
    fn look(&self, cause: &str) -> Value {
        let mut look = self.rolltop(&["status", "helm/shop", "--watch=false", "-o", "json"]);
        if let Some(folder) = std::env::var_os("ROLLTOP_TEST_KEEP") {
            let file = Path::new(&folder).join(format!("{cause}.jsonl.gz"));
            look = look.args(["--record-overwrite", "--record-logs", "--record"]).arg(file);
        }
        let line = look.run().json_lines().pop().unwrap();
        assert!(line["kind"] == "Release" && crate::support::codes(&line["causes"]).contains(&cause), "{line}");
        line
    }

    /// What rolltop itself has written, as `VERB RESOURCE`.
    fn writes(&self) -> Vec<String> {
        let writes = self.ns.requests().into_iter().filter(|request| request.is_write());
        writes.map(|request| format!("{} {}", request.verb, request.resource)).collect()
    }
}
