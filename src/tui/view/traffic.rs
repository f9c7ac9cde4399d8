//! The Services' endpoints, in the Budgets pane.

use super::board::View;
use super::budgets::{LABEL, ROOM_FOR_COLUMNS};
use crate::document::line::{Ink, Line, line};
use crate::rollout::diagnosis::traffic::ServiceTraffic;

/// The rest are on the page of `i`.
const MOST_SERVICES: usize = 3;

pub fn rows(View { board, rollout, width, height, .. }: View) -> Vec<Line> {
    let services = &rollout.traffic.services;
    let shown = (height / 5).clamp(1, MOST_SERVICES);
    let row = |traffic: &ServiceTraffic| {
        let ink = match (traffic.is_empty() && rollout.workload.replicas > 0, &traffic.lost) {
            (true, _) => Ink::Bad,
            (false, Some(_)) => Ink::Warn,
            (false, None) => Ink::Plain,
        };
        let path = board.paths.iter().find(|path| !path.is_broken() && path.service.name == traffic.service.name);
        let name = match path.map(|path| line(Ink::Plain, format!("{} → ", path.start()))) {
            Some(path) if path.width() < width => path,
            _ => {
                let name = line(Ink::Faint, format!("svc/{}", traffic.service.name)).clip(width / 2);
                name.and(Ink::Plain, "  ").pad(if width >= ROOM_FOR_COLUMNS { LABEL } else { 0 }).hang()
            }
        };
        name.and(ink, traffic.describe()).wrap_to(width, 2)
    };
    let broken = board.paths.iter().filter(|path| path.is_broken()).take(shown);
    let broken = broken.flat_map(|path| line(Ink::Bad, path.to_string()).wrap_to(width, 2));
    let mut rows: Vec<_> = broken.chain(services.iter().take(shown).flat_map(row)).collect();
    if services.len() > shown {
        rows.push(line(Ink::Faint, format!("and {} more; i lists the Services", services.len() - shown)));
    }
    rows
}
