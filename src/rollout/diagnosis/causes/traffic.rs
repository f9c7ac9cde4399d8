//! `no-traffic`: the release leaves a Service with nothing to send to.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Cause, CauseCode, Severity, UndoHelps};
use crate::rollout::diagnosis::rule::WorkloadRule;
use crate::rollout::diagnosis::traffic::ServiceTraffic;
use crate::rollout::diagnosis::{Context, commands};
use crate::rollout::model::service::{Mismatch, declared_ports};
use crate::rollout::model::template::Template;

pub struct NoTraffic;

impl WorkloadRule for NoTraffic {
    fn find(&self, context: &Context) -> Option<Cause> {
        let workload = &context.workload;
        let mut cut_off = context.traffic.services.iter().filter(|traffic| is_cut_off(context, traffic));
        let Some(traffic) = cut_off.next() else { return broken_service(context) };
        let (served, mismatch) = traffic.lost.as_ref()?;
        let name = &traffic.service.name;
        let effect = if traffic.is_empty() { "has no endpoints" } else { "will have no endpoints" };
        let why = explain(traffic, mismatch, &workload.template);
        let fix = match mismatch {
            Mismatch::Selector => "Put the label back on the pods, or change the Service's selector.",
            Mismatch::NamedPort(_) => "Give the container's port its name back, or change the Service's targetPort.",
        };
        let command = match mismatch {
            Mismatch::Selector => {
                let labels: BTreeMap<_, _> = traffic.service.unmatched(&workload.template).collect();
                commands::patch_spec(context, json!({"template": {"metadata": {"labels": labels}}}))
            }
            Mismatch::NamedPort(_) => Some(commands::kubectl(context, &["edit", "service", name])),
        };
        let written = workload.template_written();
        let since = context.began().or(written).unwrap_or(workload.created);
        let cause = Cause::new(CauseCode::NoTraffic, since, format!("Service {name} {effect}: {why}."), fix);
        let evidence = [
            format!("Service {name} could send to the pods of revision {}", served.number),
            format!("Service {name} now: {}", traffic.describe()),
        ];
        let more = cut_off.filter_map(|other| {
            let why = explain(other, &other.lost.as_ref()?.1, &workload.template);
            Some(format!("also Service {}: {why}", other.service.name))
        });
        Some(Cause { undo_helps: UndoHelps::Yes, ..cause }.with_command(command).noting(evidence).noting(more))
    }
}

/// The Service is at fault, since it could not send to the earlier revisions either.
fn broken_service(context: &Context) -> Option<Cause> {
    let traffic = context.traffic.services.iter().find(|traffic| traffic.is_broken())?;
    let (service, workload) = (&traffic.service, &context.workload);
    let port = service.ports.first().filter(|_| service.selects(&workload.template));
    let why = explain(traffic, &port.cloned().map_or(Mismatch::Selector, Mismatch::NamedPort), &workload.template);
    let summary = format!("Service {} has no endpoints: {why}.", service.name);
    let since = context.began().unwrap_or(workload.created).max(service.written.unwrap_or(service.created));
    let (fix, command) = match commands::roll_back(context) {
        Some(command) => ("Correct the Service in the chart or its values, or undo the Helm release.", command),
        None => (
            "Correct the Service, and apply it again.",
            commands::kubectl(context, &["edit", "service", &service.name]),
        ),
    };
    // Until the pods are up, an operator or a webhook may yet give them the label or the port.
    let is_final = context.progress.finished || context.progress.held.is_some();
    let severity = if is_final { Severity::Blocking } else { Severity::Waiting };
    Some(Cause::new(CauseCode::NoTraffic, since, summary, fix).with_command(command).severity(severity))
}

/// Whether the release has taken this Service's pods away.
pub fn is_cut_off(context: &Context, traffic: &ServiceTraffic) -> bool {
    context.workload.replicas > 0 && traffic.lost.is_some() && traffic.depends_on_workload()
}

/// `it selects tier=front, and the new pods have tier=frontend`.
pub fn explain(traffic: &ServiceTraffic, mismatch: &Mismatch, template: &Template) -> String {
    let pods = if traffic.lost.is_some() { "new pods" } else { "pods" };
    match mismatch {
        Mismatch::Selector => {
            let instead = |(key, _)| match template.labels.get(key) {
                Some(value) => format!("{key}={value}"),
                None => format!("no label {key}"),
            };
            let labels: Vec<_> = traffic.service.unmatched(template).map(instead).collect();
            format!("it selects {}, and the {pods} have {}", traffic.missing_labels(template), labels.join(", "))
        }
        Mismatch::NamedPort(port) => {
            format!("it sends to the port named {}, and the {pods} declare {}", port.target, list_ports(template))
        }
    }
}

/// `web (8080), 9090`, or `no port`.
pub fn list_ports(template: &Template) -> String {
    let ports = declared_ports(template).map(|port| {
        let number = match port.protocol.as_str() {
            "" | "TCP" => port.container_port.to_string(),
            protocol => format!("{}/{protocol}", port.container_port),
        };
        if port.name.is_empty() { number } else { format!("{} ({number})", port.name) }
    });
    Some(crate::text::some_of(ports)).filter(|list| !list.is_empty()).unwrap_or("no port".into())
}
