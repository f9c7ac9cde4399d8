//! Whether a change may go ahead. The dashboard, a prompt and a pipeline all ask this one function.

use crate::rollout::revisions::finding::{Checked, Finding, Reader};

/// Who is there, and what they have said so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Consent {
    pub reader: Reader,
    /// The name was typed, or `--force` was given.
    pub overrides_blockers: bool,
    /// `s` was pressed, or `--force` was given.
    pub skips_checks: bool,
}

impl Consent {
    pub fn of(reader: Reader) -> Self {
        Self { reader, overrides_blockers: false, skips_checks: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision<'a> {
    Go,
    /// A check that can block has not answered yet.
    Wait,
    Blocked,
    /// Nothing can override this reason.
    Refused(&'a str),
}

/// `doubt` says why the revision to go back to may not be a good one.
pub fn decide<'a>(checked: &'a Checked, doubt: Option<&'a str>, consent: Consent) -> Decision<'a> {
    let is_blocker = |finding: &Finding| finding.blocks(consent.reader);
    if let Some(why) = checked.refused.as_deref().or(doubt.filter(|_| consent.reader == Reader::Nobody)) {
        Decision::Refused(why)
    } else if !consent.overrides_blockers && checked.findings.iter().any(is_blocker) {
        Decision::Blocked
    } else if !consent.skips_checks && checked.awaited.iter().any(|check| check.can_block) {
        Decision::Wait
    } else {
        Decision::Go
    }
}

#[cfg(test)]
mod tests {
    use super::Decision::{Blocked, Go, Refused, Wait};
    use super::*;
    use crate::rollout::revisions::finding::{Check, FindingCode, Gap};

    #[test]
    fn who_may_go_ahead_with_what() {
        let found = |finding| Checked { findings: vec![finding], ..Checked::default() };
        let code = |code| found(Finding::new(code, String::new()));
        let check = |can_block| Check { subject: "it", can_block };
        let gap = |gap: Gap, can_block| found(gap.finding(&["it"], can_block));
        let awaiting = |can_block, checked| Checked { awaited: vec![check(can_block)], ..checked };
        let refused = Checked { refused: Some("no".into()), ..Checked::default() };
        let (no, guess) = (Refused("no"), Refused("a guess"));

        let person = Consent::of(Reader::Person);
        let typed = Consent { overrides_blockers: true, ..person };
        let skipped = Consent { skips_checks: true, ..person };
        let script = Consent::of(Reader::Script);
        let forced = Consent { overrides_blockers: true, skips_checks: true, ..script };
        let consents = [person, typed, skipped, script, forced, Consent::of(Reader::Nobody)];
        #[rustfmt::skip]
        let table = [
            //                                                       person   typed skipped  --yes    --force gate
            (Checked::default(), None,                              [Go,      Go,   Go,      Go,      Go, Go]),
            (code(FindingCode::MutableTag), None,                   [Go,      Go,   Go,      Go,      Go, Go]),
            (code(FindingCode::DeletesData), None,                  [Blocked, Go,   Blocked, Blocked, Go, Blocked]),
            (code(FindingCode::OverwritesLiveChange), None,         [Blocked, Go,   Blocked, Blocked, Go, Blocked]),
            (code(FindingCode::RerunsJob), None,                    [Blocked, Go,   Blocked, Blocked, Go, Blocked]),
            (code(FindingCode::CannotBeApplied), None,              [Blocked, Go,   Blocked, Blocked, Go, Blocked]),
            (code(FindingCode::DeletesCustomResource), None,        [Go,      Go,   Go,      Go,      Go, Blocked]),
            (code(FindingCode::NotRead), None,                      [Go,      Go,   Go,      Blocked, Go, Blocked]),
            (gap(Gap::NoAnswer, true), None,                        [Go,      Go,   Go,      Blocked, Go, Blocked]),
            (gap(Gap::NoAnswer, false), None,                       [Go,      Go,   Go,      Go,      Go, Go]),
            (gap(Gap::Forbidden, true), None,                       [Go,      Go,   Go,      Go,      Go, Go]),
            (awaiting(true, Checked::default()), None,              [Wait,    Wait, Go,      Wait,    Go, Wait]),
            (awaiting(false, Checked::default()), None,             [Go,      Go,   Go,      Go,      Go, Go]),
            (awaiting(true, code(FindingCode::DeletesData)), None,  [Blocked, Wait, Blocked, Blocked, Go, Blocked]),
            (Checked::default(), Some("a guess"),                   [Go,      Go,   Go,      Go,      Go, guess]),
            (refused, None,                                         [no,      no,   no,      no,      no, no]),
        ];
        for (checked, doubt, expected) in &table {
            assert_eq!(consents.map(|consent| decide(checked, *doubt, consent)), *expected, "{checked:?} {doubt:?}");
        }
    }
}
