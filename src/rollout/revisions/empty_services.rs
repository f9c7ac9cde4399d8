//! Whether an undo would cut a Service off. A release may have changed a Service with its pods, and an undo does not.

use super::finding::{Finding, FindingCode};
use super::undo::UndoPlan;
use crate::rollout::diagnosis::traffic::Traffic;
use crate::text::some_of;

/// It blocks only where no Service would be left, since a release may have added one, such as for metrics.
pub fn finding(traffic: &Traffic, plan: &UndoPlan) -> Option<Finding> {
    let target = &plan.target;
    let emptied = traffic.emptied_by(&plan.workload.template, &target.template);
    let is_still_served = traffic.services.iter().any(|traffic| traffic.service.sends_to(&target.template));
    let code = if is_still_served { FindingCode::EmptiesService } else { FindingCode::NoTraffic };
    let summary = format!(
        "Service {} would have no endpoints: the pods of revision {} lack a label or a port that it needs. \
         An undo does not change Services.",
        some_of(&emptied),
        target.number
    );
    (!emptied.is_empty()).then(|| Finding::new(code, summary))
}
