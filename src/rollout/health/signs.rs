//! What a custom resource's status says: by the table for the kinds in it, and by one general rule for the rest.

use super::table::{Entry, Meaning};
use crate::rollout::Time;
use crate::rollout::health::object::{Condition, Phase, Status};

/// Conditions that say that the whole object works.
const OVERALL: &str = "Ready Available Healthy Succeeded";
/// Conditions that say that its spec was taken.
const TAKEN: &str = "Synced Reconciled Accepted Admitted Programmed Deployed Valid";
/// Conditions that say that the whole object fails.
const FAILING: &str = "Stalled Degraded Failed Failure Error Invalid NotReady";
/// Phases that say that the whole object works.
const WELL: &str = "Ready Healthy Available Running Succeeded";
const BUSY: &str = "Reconciling Progressing";

// These are matched against the start of each word of a reason, a phase or a message.
const FAILURE_WORDS: &str = "fail err invalid degraded unhealthy reject denied forbidden unauthorized refused crash \
    broken exceeded timeout conflict unsupported misconfig missing notfound cannot unable";
const WORK_WORDS: &str = "pending progress inprogress creating updating upgrading initializing initialising provisioning \
    starting restarting deploying reconciling waiting installing resizing applying issuing configuring \
    preparing migrating syncing notready unready";

/// The part of a status that decides, in the object's own words.
#[derive(Clone, Debug, PartialEq)]
pub struct Sign {
    pub meaning: Meaning,
    /// Such as `Ready=False (NoStore)`.
    pub label: String,
    pub message: String,
    pub since: Option<Time>,
}

impl Sign {
    pub fn of(meaning: Meaning, condition: &Condition) -> Self {
        let Condition { kind, status, reason, message, .. } = condition;
        let label = if reason.is_empty() { format!("{kind}={status}") } else { format!("{kind}={status} ({reason})") };
        Self { meaning, label, message: message.clone(), since: condition.changed() }
    }

    fn of_phase(meaning: Meaning, Phase { key, phase }: &Phase, status: &Status) -> Self {
        // A condition that goes with the phase has its name for a reason.
        let alike = status.conditions.iter().find(|condition| condition.reason == phase);
        let message = alike.filter(|_| status.message.is_empty()).map_or(&status.message, |it| &it.message).clone();
        Self { meaning, label: format!("{key} {phase}"), message, since: alike.and_then(Condition::changed) }
    }
}

/// The conditions that are about the present spec. None if the whole status is about an earlier one.
pub fn current(status: &Status, generation: i64) -> Option<Vec<&Condition>> {
    let is_behind = |observed: Option<i64>| observed.is_some_and(|observed| observed < generation);
    if status.observed_generation.is_some_and(|observed| observed >= generation) {
        return Some(status.conditions.iter().collect());
    }
    // Flux leaves `status.observedGeneration` behind while it fails, so a condition's own generation comes first.
    let (behind, current): (Vec<_>, Vec<_>) =
        status.conditions.iter().partition(|it| is_behind(it.observed_generation));
    let has_caught_up = current.iter().any(|condition| condition.observed_generation.is_some());
    let lags = is_behind(status.observed_generation) || !behind.is_empty();
    (has_caught_up || !lags).then_some(current)
}

pub fn by_table(entry: &Entry, status: &Status, conditions: &[&Condition]) -> Option<Sign> {
    entry.signs.iter().find_map(|(pattern, meaning)| {
        let condition = conditions.iter().find(|condition| pattern.is_condition(condition));
        let phase = || status.phases.iter().find(|phase| pattern.is_phase(phase));
        condition.map(|it| Sign::of(*meaning, it)).or_else(|| Some(Sign::of_phase(*meaning, phase()?, status)))
    })
}

/// It never says `Healthy`, since a status that looks well often is not.
pub fn by_general_rule(status: &Status, conditions: &[&Condition]) -> Option<Sign> {
    // Where the object calls itself ready, what it says of its parts is no trouble.
    let is_ready = conditions.iter().any(|condition| condition.is_true() && is_one_of(OVERALL, &condition.kind))
        || status.phases.iter().any(|it| WELL.split_whitespace().any(|well| well.eq_ignore_ascii_case(&it.phase)));
    let of_conditions = conditions.iter().filter_map(|it| Some(Sign::of(meaning_of(it, is_ready)?, it)));
    let of_phases = status.phases.iter().filter_map(|phase| {
        // As a reason it explains a failure. As a phase it may be a part that was turned off.
        let is_only_absent = phase.phase.eq_ignore_ascii_case("missing");
        let meaning =
            meaning_of_words(&phase.phase).filter(|_| !is_only_absent).filter(|_| !is_ready || phase.key == "phase")?;
        Some(Sign::of_phase(meaning, phase, status))
    });
    let rank =
        |sign: &Sign| (sign.meaning != Meaning::Paused, sign.meaning != Meaning::Failed, sign.message.is_empty());
    of_conditions.chain(of_phases).min_by_key(rank)
}

fn meaning_of(condition: &Condition, is_ready: bool) -> Option<Meaning> {
    let Condition { kind, reason, message, .. } = condition;
    let names_a_failure = has_word(FAILURE_WORDS, kind);
    if condition.is_true() {
        let has_ended = has_word("available complete succe", reason);
        return match kind.as_str() {
            "Paused" | "Suspended" | "Stopped" => Some(Meaning::Paused),
            _ if is_one_of(FAILING, kind) && is_ready && kind != "Stalled" && kind != "Degraded" => None,
            "NotReady" => Some(meaning_of_words(reason).unwrap_or(Meaning::Working)),
            _ if is_one_of(FAILING, kind) => Some(Meaning::Failed),
            _ if has_word("fail err invalid degraded unhealthy", kind) && !is_ready && !has_ended => {
                Some(Meaning::Failed)
            }
            _ if is_one_of(BUSY, kind) && !is_ready && !has_ended => Some(Meaning::Working),
            _ => None,
        };
    }
    if is_one_of(OVERALL, kind) && !condition.is_false() {
        return Some(Meaning::Working);
    }
    if condition.is_false() && (is_one_of(OVERALL, kind) || is_one_of(TAKEN, kind)) {
        let by_message = || has_word(FAILURE_WORDS, message).then_some(Meaning::Failed);
        // `NotReady` is no more than the condition says.
        let by_reason = meaning_of_words(reason).filter(|_| !reason.ends_with("NotReady"));
        return Some(by_reason.or_else(by_message).unwrap_or(Meaning::Working));
    }
    let is_a_part_that_fails =
        condition.is_false() && !names_a_failure && meaning_of_words(reason) == Some(Meaning::Failed);
    (is_a_part_that_fails && !is_ready).then_some(Meaning::Failed)
}

fn meaning_of_words(text: &str) -> Option<Meaning> {
    if has_word(FAILURE_WORDS, text) || text.eq_ignore_ascii_case("red") {
        Some(Meaning::Failed)
    } else {
        has_word(WORK_WORDS, text).then_some(Meaning::Working)
    }
}

fn is_one_of(list: &str, kind: &str) -> bool {
    list.split_whitespace().any(|known| known == kind)
}

/// Whether a word of `text` starts with one of `stems`. `NotFound` and `not found` are one word, and `NoErrors` none.
fn has_word(stems: &str, text: &str) -> bool {
    let mut spaced = String::from(" ");
    let mut follows_lowercase = false;
    for c in text.chars() {
        if (follows_lowercase && c.is_uppercase()) || !c.is_alphabetic() {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase().filter(|c| c.is_alphabetic()));
        follows_lowercase = c.is_lowercase();
    }
    let joined = spaced.replace(" not ", " not").replace(" no ", " no").replace(" failover", "");
    joined.split_whitespace().any(|word| stems.split_whitespace().any(|stem| word.starts_with(stem)))
}
