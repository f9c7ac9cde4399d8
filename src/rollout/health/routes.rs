//! The path of a request: from an Ingress or a route of the Gateway API, through a Service, to the pods.

use std::collections::BTreeSet;
use std::fmt;

use super::{Context, Health, Release, Seen, Trouble};
use crate::rollout::diagnosis::causes::CauseCode;
use crate::rollout::diagnosis::state::State;
use crate::rollout::diagnosis::traffic::Traffic;
use crate::rollout::health::object::{Answers, Backend, Facts, Lookup, Object, Service};
use crate::rollout::model::spec::IntOrString;
use crate::rollout::model::{ObjectId, Workload};
use crate::text::{near_misses, some_of};

/// AWS's load balancer controller takes a backend with this port for the name of an annotation.
const USE_ANNOTATION: &str = "use-annotation";
const ROUTE_KINDS: [(&str, &str); 2] =
    [("networking.k8s.io/v1", "Ingress"), ("gateway.networking.k8s.io/v1", "HTTPRoute")];

#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    pub route: ObjectId,
    pub backend: Backend,
    pub service: ObjectId,
    pub end: End,
}

/// How far a request comes.
#[derive(Clone, Debug, PartialEq)]
pub enum End {
    NoService,
    /// The ports that the Service does have.
    NoPort(String),
    /// The Service's endpoints by revision, if it is in front of a workload that is followed.
    Pods(Option<String>),
}

impl Path {
    pub fn is_broken(&self) -> bool {
        !matches!(self.end, End::Pods(_))
    }

    /// `ingress/shop shop.example.com/api → svc/api:80`.
    pub fn start(&self) -> String {
        let Backend { hostname, path, name, port, .. } = &self.backend;
        let address = format!(" {hostname}{}", if path == "/" { "" } else { path });
        let port = port.as_ref().map(|port| format!(":{port}")).unwrap_or_default();
        format!("{}{} → svc/{name}{port}", self.route.reference(), address.trim_end())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.start())?;
        match &self.end {
            End::NoService => f.write_str(" ✗ no such Service"),
            End::NoPort(ports) => write!(f, " ✗ no such port; it has {ports}"),
            End::Pods(Some(endpoints)) => write!(f, " → {endpoints}"),
            End::Pods(None) => Ok(()),
        }
    }
}

/// One for each Service and port that the route sends to. `Err` says why one of them is not known yet.
pub(super) fn paths(context: &Context, id: &ObjectId, route: &Object) -> Result<Vec<Path>, String> {
    let mut paths: Vec<Path> = Vec::new();
    let mut unknown = None;
    for backend in route.backends() {
        let namespace = if backend.namespace.is_empty() { &id.namespace } else { &backend.namespace };
        let lookup = Lookup::named("v1", "Service", namespace, &backend.name);
        let service = lookup.id.clone();
        let is_repeated = paths.iter().any(|path| path.service == service && path.backend.port == backend.port);
        if is_repeated || backend.port == Some(IntOrString::Text(USE_ANNOTATION.into())) {
            continue;
        }
        let end = match context.get(lookup) {
            Seen::Absent => End::NoService,
            Seen::Found(Object { facts: Facts::Service(found), .. }) if !has_port(found, backend) => {
                End::NoPort(list_ports(found))
            }
            Seen::Unknown(why) => {
                unknown = Some(why);
                continue;
            }
            _ => End::Pods(context.endpoints_of(&service)),
        };
        paths.push(Path { route: id.clone(), backend: backend.clone(), service, end });
    }
    unknown.map_or(Ok(paths), Err)
}

/// An ExternalName need not list the ports of what it stands for.
fn has_port(service: &Service, backend: &Backend) -> bool {
    service.kind == "ExternalName"
        || backend.port.as_ref().is_none_or(|wanted| {
            service.ports.iter().any(|port| match wanted {
                IntOrString::Int(number) => port.port == *number,
                IntOrString::Text(name) => port.name == name,
            })
        })
}

fn list_ports(service: &Service) -> String {
    let ports = service.ports.iter().map(|it| match it.name.as_str() {
        "" => it.port.to_string(),
        name => format!("{name} ({})", it.port),
    });
    if service.ports.is_empty() { "none".into() } else { some_of(ports) }
}

/// None if every backend is there.
pub(super) fn health(context: &Context, id: &ObjectId, route: &Object) -> Option<Health> {
    let paths = match paths(context, id, route) {
        Ok(paths) => paths,
        Err(why) => return Some(Health::Unknown(why)),
    };
    let broken = paths.iter().find(|path| path.is_broken())?;
    let (service, port) = (&broken.service, broken.backend.port.clone().unwrap_or_default());
    let summary = match &broken.end {
        End::NoPort(ports) => format!("{id} sends to port {port} of {service}, which has {ports}"),
        _ => format!("{id} sends to {service}, which does not exist{}", context.did_you_mean(service)),
    };
    let fix = "Correct the route's backend or the Service, and deploy again.";
    let trouble = Trouble::new(CauseCode::NoTraffic, State::Degraded, summary, fix);
    let evidence = paths.iter().map(Path::to_string).collect();
    Some(Health::Trouble(Trouble { lacks: Some(service.clone()), evidence, ..trouble }))
}

/// The paths to a workload's Services, with the broken ones of the routes that are meant for it, and what to look up.
pub fn to_workload(workload: &Workload, traffic: &Traffic, answers: &Answers) -> (Vec<Path>, BTreeSet<Lookup>) {
    let release = Release {
        asked: &[],
        answers,
        workloads: Vec::new(),
        began: None,
        is_applying: false,
        has_jobs: false,
        now: workload.created,
    };
    let context = Context::new(&release);
    let own = || traffic.services.iter().map(|traffic| traffic.service.name.as_str());
    let is_own = |name: &str| own().any(|own| own == name);
    let mut all = Vec::new();
    for (api_version, kind) in ROUTE_KINDS {
        let lookup = Lookup::named(api_version, kind, &workload.target.namespace, "");
        for route in context.list(lookup.clone()).unwrap_or_default() {
            let is_meant = |backend: &Backend| !near_misses(&backend.name, own()).is_empty();
            if is_own(&route.name) || route.backends().iter().any(is_meant) {
                let id = ObjectId { name: route.name.clone(), ..lookup.id.clone() };
                all.extend(paths(&context, &id, route).unwrap_or_default());
            }
        }
    }
    all.retain(|path| {
        let is_here = path.service.namespace == workload.target.namespace;
        is_here && (is_own(&path.service.name) || path.end == End::NoService)
    });
    all.sort_by_key(|path| !path.is_broken());
    (all, context.lookups.take())
}
