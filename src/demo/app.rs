//! One release of the simulated application: its pod template, and how its processes behave.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::json;

use super::api::stamp;
use super::scenario::{Fault, Label, Release, Size, Span};
use crate::rollout::model::quantity::Resources;
use crate::rollout::model::template::{RESTARTED_AT, Template};
use crate::rollout::{Count, Time, seconds};

#[derive(Clone, Debug)]
pub struct App {
    /// Of the Deployment, and of its one container.
    pub name: String,
    pub image: String,
    pub cause: Option<String>,
    cpu: Option<Size>,
    memory: Option<Size>,
    env: BTreeMap<String, String>,
    labels: BTreeMap<String, String>,
    pub config_map: Option<Label>,
    pub pre_stop: TimeDelta,
    pub grace: TimeDelta,
    pub startup: TimeDelta,
    pub shutdown: TimeDelta,
    pub fault: Option<Fault>,
    /// In percent, as an analysis measures it.
    pub error_rate: Count,
    pub log: Vec<String>,
    restarted: Option<Time>,
    pub template: Arc<Template>,
    pub requests: Resources,
}

impl App {
    pub fn first(name: &str, release: &Release) -> Self {
        let defaults = Self {
            name: name.into(),
            image: String::new(),
            cause: None,
            cpu: None,
            memory: None,
            env: BTreeMap::new(),
            labels: BTreeMap::new(),
            config_map: None,
            pre_stop: TimeDelta::zero(),
            grace: seconds(30),
            startup: seconds(3),
            shutdown: seconds(2),
            fault: None,
            error_rate: 1,
            log: Vec::new(),
            restarted: None,
            template: Arc::default(),
            requests: Resources::default(),
        };
        defaults.then(release)
    }

    /// Everything carries over but the fault, its log and the error rate.
    pub fn then(&self, release: &Release) -> Self {
        let (old, new) = (self.clone(), release.clone());
        let span = |new: Option<Span>, old| new.map_or(old, |span| span.0);
        let mut env = old.env;
        for (name, value) in new.env {
            match value {
                Some(value) => env.insert(name, value),
                None => env.remove(&name),
            };
        }
        let mut labels = old.labels;
        for (key, value) in new.labels {
            match value {
                Some(value) => labels.insert(key.0, value.0),
                None => labels.remove(&key.0),
            };
        }
        Self {
            image: new.image.unwrap_or(old.image),
            cause: new.cause.or(old.cause),
            cpu: new.cpu.or(old.cpu),
            memory: new.memory.or(old.memory),
            env,
            labels,
            config_map: new.config_map.or(old.config_map),
            pre_stop: span(new.pre_stop, old.pre_stop),
            grace: span(new.grace, old.grace),
            startup: span(new.startup, old.startup),
            shutdown: span(new.shutdown, old.shutdown),
            fault: new.fault,
            error_rate: new.error_rate.map_or(1, |rate| rate.0),
            log: new.log,
            ..old
        }
        .rendered()
    }

    pub fn restarted(&self, at: Time) -> Self {
        Self { restarted: Some(at), ..self.clone() }.rendered()
    }

    fn rendered(self) -> Self {
        let written = |size: &Option<Size>| size.as_ref().map(|size| size.1.clone());
        let env: Vec<_> = self.env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let hook = json!({"preStop": {"sleep": {"seconds": self.pre_stop.num_seconds()}}});
        let container = json!({
            "name": self.name,
            "image": self.image,
            "ports": [{"containerPort": 8080}],
            "env": env,
            "envFrom": self.config_map.as_ref().map(|name| json!([{"configMapRef": {"name": name.0}}])),
            "resources": {
                "requests": {"cpu": written(&self.cpu), "memory": written(&self.memory)},
                "limits": written(&self.memory).map(|memory| json!({"memory": memory})),
            },
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 5},
            "lifecycle": (!self.pre_stop.is_zero()).then_some(hook),
        });
        let mut labels = json!(self.labels);
        labels["app"] = self.name.as_str().into();
        let whole = json!({
            "metadata": {"labels": labels, "annotations": {RESTARTED_AT: self.restarted.map(stamp)}},
            "spec": {"containers": [container], "terminationGracePeriodSeconds": self.grace.num_seconds()},
        });
        // The plain form has no nulls.
        let template = Arc::new(Template::new(Template::new(whole).plain()));
        Self { requests: template.spec.requests(), template, ..self }
    }
}
