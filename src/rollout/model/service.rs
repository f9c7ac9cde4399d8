//! Services, their EndpointSlices, and whether a Service can send to the pods of a template.

use super::spec::{IntOrString, Labels, Port, Role};
use super::template::Template;
use super::{Name, Time, Uid, Workload};

#[derive(Clone, Debug)]
pub struct Service {
    pub uid: Uid,
    pub name: Name,
    pub created: Time,
    pub written: Option<Time>,
    /// Empty unless Helm installed it.
    pub helm_release: Name,
    /// Empty where Kubernetes does not keep its endpoints: it has no selector, or is an ExternalName.
    pub selector: Labels,
    pub ports: Vec<ServicePort>,
    pub cluster_ip: Name,
    pub headless: bool,
    pub publishes_not_ready: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ServicePort {
    /// Empty for a Service's only port. EndpointSlices use the same name.
    pub name: Name,
    pub protocol: Name,
    pub target: IntOrString,
}

#[derive(Clone, Debug)]
pub struct EndpointSlice {
    pub uid: Uid,
    pub service: Name,
    /// The Service's ports that these endpoints have. A pod that lacks a named port is still listed as ready.
    pub ports: Vec<Name>,
    pub endpoints: Vec<Endpoint>,
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    /// Empty for an address that was added by hand.
    pub pod: Uid,
    pub pod_name: Name,
    pub ready: bool,
    pub serving: bool,
    pub terminating: bool,
}

/// Why a Service that sends to one template's pods cannot send to another's.
#[derive(Clone, Debug, PartialEq)]
pub enum Mismatch {
    Selector,
    NamedPort(ServicePort),
}

impl Service {
    /// It has the workload's name, and is of the same Helm release. Outside Helm, an edit may have taken it away.
    pub fn comes_with(&self, workload: &Workload) -> bool {
        let release = super::helm_release(&workload.annotations);
        let was_edited = self.helm_release.is_empty() && self.written > Some(self.created);
        self.name == workload.target.name && release.map_or(was_edited, |(_, name)| name == self.helm_release)
    }

    /// It takes requests for pods, and cannot send them to this template's.
    pub fn misses(&self, template: &Template) -> bool {
        self.balances_requests() && !self.selector.is_empty() && !self.sends_to(template)
    }

    /// It has been edited, and sends to a port that this template does not declare though it declares others.
    pub fn was_moved_off(&self, template: &Template) -> bool {
        self.written > Some(self.created)
            && !self.headless
            && self.selects(template)
            && declared_ports(template).next().is_some()
            && self.ports.iter().any(|port| !port.is_declared_in(template))
    }

    pub fn selects(&self, template: &Template) -> bool {
        !self.selector.is_empty() && self.unmatched(template).next().is_none()
    }

    /// The labels of its selector that the template lacks.
    pub fn unmatched<'a>(&'a self, template: &'a Template) -> impl Iterator<Item = (&'a Name, &'a Name)> {
        self.selector.iter().filter(|(key, value)| template.labels.get(*key) != Some(value))
    }

    pub fn sends_to(&self, template: &Template) -> bool {
        self.selects(template) && (self.ports.is_empty() || self.ports.iter().any(|port| port.resolves(template)))
    }

    /// What it loses when `new` replaces `old`.
    pub fn mismatch(&self, old: &Template, new: &Template) -> Option<Mismatch> {
        if !self.sends_to(old) {
            return None;
        }
        if !self.selects(new) {
            return Some(Mismatch::Selector);
        }
        self.ports.iter().find(|port| port.resolves(old) && !port.resolves(new)).cloned().map(Mismatch::NamedPort)
    }

    /// Headless Services, and those that list pods that are not Ready, are mostly for pods to find each other.
    pub fn balances_requests(&self) -> bool {
        !self.headless && !self.publishes_not_ready
    }
}

impl ServicePort {
    /// A number is never checked against the pod, so only a name can fail to resolve.
    pub fn resolves(&self, template: &Template) -> bool {
        matches!(self.target, IntOrString::Int(_)) || self.is_declared_in(template)
    }

    pub fn is_declared_in(&self, template: &Template) -> bool {
        let protocol = |name: &Name| if name.is_empty() { "TCP".into() } else { name.clone() };
        let mut ports = declared_ports(template).filter(|port| protocol(&port.protocol) == protocol(&self.protocol));
        ports.any(|port| match &self.target {
            IntOrString::Int(number) => port.container_port == *number,
            IntOrString::Text(name) => port.name == name,
        })
    }
}

/// The ports of the containers that keep running, sidecars included.
pub fn declared_ports(template: &Template) -> impl Iterator<Item = &Port> {
    template.spec.all_containers().filter(|(role, _)| *role != Role::Init).flat_map(|(_, container)| &container.ports)
}
