//! The API server's own record of what was asked of it.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use serde_json::Value;

use super::{Cluster, Namespace};

#[derive(Clone, Debug)]
pub struct Request {
    pub user: String,
    pub agent: String,
    pub verb: String,
    /// Such as `pods` or `pods/log`.
    pub resource: String,
    pub uri: String,
    pub code: u64,
}

impl Request {
    /// Whether it could change an object. Dry runs and access reviews cannot.
    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str())
            && !self.uri.contains("dryRun=")
            && !self.resource.ends_with("reviews")
    }
}

impl Cluster {
    pub fn audit_log(&self) -> PathBuf {
        self.kubeconfig.with_file_name("log").join("audit.log")
    }

    /// The requests so far whose record contains `text`, oldest first. A watch is there from its start.
    pub fn requests(&self, text: &str) -> Vec<Request> {
        let mut seen = HashSet::new();
        let lines = BufReader::new(File::open(self.audit_log()).unwrap()).lines().map_while(Result::ok);
        let records = lines.filter(|line| line.contains(text)).filter_map(|line| serde_json::from_str(&line).ok());
        records.filter(|record: &Value| seen.insert(record["auditID"].to_string())).map(|r| request(&r)).collect()
    }
}

impl Namespace {
    /// What rolltop has asked in this namespace, and anywhere as one of its accounts.
    pub fn requests(&self) -> Vec<Request> {
        let mut requests = self.cluster.requests(&self.name);
        requests.retain(|request| request.agent.starts_with("rolltop"));
        requests
    }
}

fn request(record: &Value) -> Request {
    let text = |pointer| record.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
    let resource = format!("{}/{}", text("/objectRef/resource"), text("/objectRef/subresource"));
    Request {
        user: text("/user/username"),
        agent: text("/userAgent"),
        verb: text("/verb"),
        resource: resource.trim_end_matches('/').into(),
        uri: text("/requestURI"),
        code: record["responseStatus"]["code"].as_u64().unwrap_or_default(),
    }
}
