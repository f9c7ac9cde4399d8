//! The Services' endpoints, in the Budgets pane.

use super::board::View;
use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::traffic::ServiceTraffic;

/// The rest are on the page of `i`.
const MOST_SERVICES: usize = 3;

pub fn rows(View { rollout, width, height, .. }: View) -> Vec<Line> {
    let services = &rollout.traffic.services;
    let shown = (height / 5).clamp(1, MOST_SERVICES);
    let row = |traffic: &ServiceTraffic| {
        let ink = match (traffic.is_empty() && rollout.workload.replicas > 0, &traffic.lost) {
            (true, _) => Ink::Bad,
            (false, Some(_)) => Ink::Warn,
            (false, None) => Ink::Plain,
        };
        let name = line(Ink::Plain, format!("svc/{}", traffic.service.name)).clip(width / 2);
        name.and(Ink::Plain, "  ").hang().and(ink, traffic.describe()).wrap_to(width, 2)
    };
    let mut rows: Vec<_> = services.iter().take(shown).flat_map(row).collect();
    if services.len() > shown {
        rows.push(line(Ink::Faint, format!("and {} more; i lists the Services", services.len() - shown)));
    }
    rows
}
