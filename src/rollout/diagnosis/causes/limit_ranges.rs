//! Which LimitRange gave a container a request or a limit that its template does not state.

use crate::rollout::diagnosis::Context;
use crate::rollout::model::LimitRange;
use crate::rollout::model::quantity::Quantity;
use crate::text::some_of;

fn all<'a>(context: &'a Context) -> impl Iterator<Item = &'a LimitRange> {
    context.tracker.limit_ranges.values().map(|range| &**range)
}

/// `LimitRange team`, if that is its default limit.
pub fn with_default_limit(context: &Context, resource: &str, limit: Quantity) -> Option<String> {
    let range = all(context).find(|range| range.default_limits.0.get(resource) == Some(&limit))?;
    Some(format!("LimitRange {}", range.name))
}

/// A line of evidence for each value that the API server fills in for one of these resources.
pub fn filled_in(context: &Context, is_meant: impl Fn(&str) -> bool) -> Vec<String> {
    let mut lines = Vec::new();
    for (_, container) in context.workload.template.spec.all_containers() {
        let (limits, requests) = (&container.resources.limits, &container.resources.defaulted_requests());
        for range in all(context) {
            let defaults = [("limit", &range.default_limits, limits), ("request", &range.default_requests, requests)];
            for (what, defaults, stated) in defaults {
                let unstated =
                    defaults.0.iter().filter(|(resource, _)| is_meant(resource) && !stated.0.contains_key(*resource));
                lines.extend(unstated.map(|(resource, amount)| {
                    let amount = amount.show(resource);
                    format!("LimitRange {} fills in a {resource} {what} of {amount} for {}", range.name, container.name)
                }));
            }
        }
    }
    lines
}

/// `LimitRange team`, or `A LimitRange` where none is known to bound a resource that the refusal names.
pub fn refusing(context: &Context, refusal: &str) -> String {
    let bounds = |range: &&LimitRange| range.bounded.iter().any(|resource| refusal.contains(resource.as_str()));
    match some_of(all(context).filter(bounds).map(|range| &range.name)) {
        names if names.is_empty() => "A LimitRange".into(),
        names => format!("LimitRange {names}"),
    }
}
