//! Events, oldest first.

use super::{pods_of, suffix};
use crate::document::line::{Ink, Line, line};
use crate::rollout::model::Event;
use crate::rollout::model::change::Feed;
use crate::rollout::report::Rollout;
use crate::rollout::tracker::Health;
use crate::rollout::{Time, Tracker};
use crate::text::age;
use crate::tui::state::board::Subject;

/// One pod's events if that is the subject, and otherwise all of the rollout's.
pub fn page(subject: &Subject, rollout: &Rollout, tracker: &Tracker) -> (String, Vec<Line>) {
    let (title, events) = match subject {
        Subject::Pod(uid) => {
            let name =
                pods_of(subject, rollout).first().map_or("a pod that is gone".into(), |pod| pod.name.to_string());
            (format!("Events of {name}"), tracker.events.of(uid).iter().collect())
        }
        _ => ("Events".into(), rollout.events(tracker).collect::<Vec<_>>()),
    };
    let mut lines: Vec<_> = events.into_iter().map(|event| event_line(event, rollout.now, 0)).collect();
    lines.extend(match tracker.feeds.health(&Feed::Events) {
        Health::Denied(why) => Some(line(Ink::Warn, format!("You may not read events here. The server said: {why}"))),
        Health::Broken(outage) => Some(line(Ink::Warn, format!("New events are not arriving: {}", outage.why))),
        Health::Loading => Some(line(Ink::Faint, "Loading…")),
        Health::Live => {
            lines.is_empty().then(|| line(Ink::Faint, "No events. The cluster keeps them for about an hour."))
        }
    });
    (title, lines)
}

pub fn event_line(event: &Event, now: Time, message_column: usize) -> Line {
    let object = match event.kind.as_str() {
        "Pod" => format!("…{}", suffix(&event.name)),
        "ReplicaSet" => "rs".into(),
        kind => crate::rollout::model::Kind::named(kind).map_or(kind, |kind| kind.short()).into(),
    };
    let (ink, mark) = if event.warning { (Ink::Warn, "!") } else { (Ink::Plain, " ") };
    // The kubelet adds the pod's name, namespace and UID, and the row names the pod already.
    let message = event.message.split_once(&format!(" in pod {}_", event.name)).filter(|(_, end)| !end.contains(' '));
    let times = if event.count > 1 { format!(" ×{}", event.count) } else { String::new() };
    line(Ink::Faint, format!("{:>3} {object:<6} ", age(now - event.last)))
        .and(ink, format!("{mark} "))
        .hang()
        .and(ink, &event.reason)
        .and(Ink::Faint, times)
        .pad(message_column)
        .and(
            if event.warning { Ink::Plain } else { Ink::Faint },
            format!(" {}", message.map_or(&*event.message, |it| it.0)),
        )
}
