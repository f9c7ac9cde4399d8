//! An AppProject's sync windows, by the rules of `SyncWindows.CanSync` in Argo CD.

use chrono::TimeDelta;
use croner::parser::CronParser;
use wildmatch::WildMatch;

use super::Application;
use crate::rollout::model::shape::api_shape;
use crate::rollout::{Name, Time};

api_shape! {
    struct Project { spec: ProjectSpec }
    struct ProjectSpec { sync_windows: Vec<Window> }
    struct Window {
        /// `allow` or `deny`.
        kind: Name,
        schedule: Name,
        duration: Name,
        time_zone: Name,
        /// Seconds by which that zone was ahead of UTC when the window was read.
        utc_offset: i32,
        applications: Vec<Name>,
        namespaces: Vec<Name>,
        clusters: Vec<Name>,
        and_operator: bool,
        manual_sync: bool,
    }
}

impl Window {
    pub fn applies_to(&self, app: &Application) -> bool {
        let destination = &app.spec.destination;
        let tests = [
            (&self.applications, [app.metadata.name.as_str(), ""]),
            (&self.clusters, [destination.name.as_str(), destination.server.as_str()]),
            (&self.namespaces, [destination.namespace.as_str(), ""]),
        ];
        let matches =
            |pattern: &Name, name: &str| pattern == "*" || (!name.is_empty() && WildMatch::new(pattern).matches(name));
        let results: Vec<_> = tests
            .iter()
            .filter(|(patterns, _)| !patterns.is_empty())
            .map(|(patterns, names)| patterns.iter().any(|pattern| names.iter().any(|name| matches(pattern, name))))
            .collect();
        results.contains(&true) && !(self.and_operator && results.contains(&false))
    }

    /// None if its schedule or its duration cannot be read.
    fn is_active(&self, now: Time) -> Option<bool> {
        let schedule = CronParser::builder().sloppy_ranges(true).build().parse(&self.schedule).ok()?;
        let duration = TimeDelta::from_std(humantime::parse_duration(&self.duration).ok()?).ok()?;
        let local = now.checked_add_signed(TimeDelta::seconds(self.utc_offset.into()))?;
        let next = schedule.find_next_occurrence(&local.checked_sub_signed(duration)?, false);
        Some(next.is_ok_and(|start| start <= local))
    }

    fn describe(&self) -> String {
        let zone = if self.time_zone.is_empty() { "UTC" } else { &self.time_zone };
        format!("\"{}\" for {}, {zone}", self.schedule, self.duration)
    }
}

/// Why these windows allow no sync now, if they do not. Nothing is said of windows that cannot be read.
pub fn closed(windows: &[Window], now: Time, is_manual: bool) -> Option<String> {
    let states: Vec<_> = windows.iter().map(|window| Some((window, window.is_active(now)?))).collect::<Option<_>>()?;
    let with = |kind: &str, is_active: bool| -> Vec<&Window> {
        states.iter().filter(|(it, active)| it.kind == kind && *active == is_active).map(|(it, _)| *it).collect()
    };
    let (words, closing) = match with("deny", true) {
        denying if !denying.is_empty() => ("a deny window is active", denying),
        _ if !with("allow", true).is_empty() => return None,
        _ => ("no allow window is active", with("allow", false)),
    };
    let first = closing.iter().find(|window| !(is_manual && window.manual_sync))?;
    Some(format!("{words} ({})", first.describe()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn closed_at(time: &str, is_manual: bool, windows: Value) -> bool {
        let now = format!("2026-03-02T{time}:00Z").parse().unwrap();
        closed(&serde_json::from_value::<Vec<Window>>(windows).unwrap(), now, is_manual).is_some()
    }

    #[test]
    fn a_deny_window_wins_and_allow_windows_close_the_rest_of_the_day() {
        let night = json!({"kind": "deny", "schedule": "0 22 * * *", "duration": "8h30m", "manualSync": true});
        let office = json!({"kind": "allow", "schedule": "0 6 * * 1-5", "duration": "4h"});
        let times = ["06:15", "06:31", "10:01", "22:01"];
        assert_eq!(times.map(|time| closed_at(time, false, json!([night]))), [true, false, false, true]);
        assert_eq!(times.map(|time| closed_at(time, false, json!([night, office]))), [true, false, true, true]);
        assert_eq!(times.map(|time| closed_at(time, true, json!([night, office]))), [false, false, true, false]);
    }

    #[test]
    fn a_schedule_is_in_its_own_time_zone_and_a_broken_one_says_nothing() {
        let tokyo = json!([{"kind": "deny", "schedule": "0 9 * * *", "duration": "1h", "utcOffset": 9 * 3600}]);
        assert_eq!(["00:30", "09:30"].map(|time| closed_at(time, false, tokyo.clone())), [true, false]);
        assert!(!closed_at("00:30", false, json!([{"kind": "allow", "schedule": "soon", "duration": "1h"}])));
    }

    #[test]
    fn a_window_applies_by_any_of_its_lists_or_by_all() {
        let app = json!({"metadata": {"name": "shop-eu"}, "spec": {"destination": {"namespace": "shop"}}});
        let app = serde_json::from_value(app).unwrap();
        let applies = |window| serde_json::from_value::<Window>(window).unwrap().applies_to(&app);
        assert!(applies(json!({"applications": ["shop-*"], "namespaces": ["other"]})));
        assert!(!applies(json!({"applications": ["shop-*"], "namespaces": ["other"], "andOperator": true})));
        assert!(!applies(json!({})));
    }
}
