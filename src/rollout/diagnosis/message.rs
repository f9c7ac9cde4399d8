//! The runtime's and the API server's messages, without what pushes their point off the screen.

/// Each layer of a container runtime adds words and ids in front of an error. They end in one of these.
const WRAPPERS: &[&str] = &[
    " desc = ",
    "failed to exec in container: ",
    "OCI runtime exec failed: ",
    "OCI runtime create failed: ",
    "runc create failed: ",
    "exec failed: ",
    "container process: ",
    "container process caused: ",
    "error during container init: ",
];
/// A refused value that is longer than this is a dump of a whole struct.
const LONGEST_VALUE: usize = 60;

/// The innermost error of a container runtime's message.
pub fn of_runtime(message: &str) -> &str {
    let inner = WRAPPERS.iter().fold(message, |text, mark| text.rsplit_once(mark).map_or(text, |(_, rest)| rest));
    inner.trim_end().trim_end_matches(": unknown")
}

/// `Deployment.apps "api" is invalid: spec.selector: field is immutable`, from a refusal that a client has wrapped.
pub fn of_refusal(message: &str) -> String {
    let refusals = message.split(" && ").map(|refusal| {
        let Some((before, why)) = refusal.split_once("\" is invalid: ") else { return refusal.to_owned() };
        let object = before.rsplit_once(": ").map_or(before, |(_, object)| object);
        let mut fields = why.split(": Invalid value: ");
        let first = fields.next().unwrap_or_default().to_owned();
        let why = fields.fold(first, |told, rest| match after_dump(rest) {
            Some(rule) => format!("{told}{rule}"),
            None => format!("{told}: Invalid value: {rest}"),
        });
        format!("{object}\" is invalid: {why}")
    });
    refusals.collect::<Vec<_>>().join("; ")
}

/// What follows a long value in braces.
fn after_dump(text: &str) -> Option<&str> {
    let end = text.rfind("}: ").filter(|end| *end > LONGEST_VALUE)?;
    text.get(end + 1..)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtimes_error_loses_its_wrappers_and_ids() {
        let wrapped = "rpc error: code = Unknown desc = failed to exec in container: failed to start exec \"5d1f\": \
            OCI runtime exec failed: exec failed: unable to start container process: exec: \"curl\": not found: unknown";
        assert_eq!(of_runtime(wrapped), "exec: \"curl\": not found");
        assert_eq!(of_runtime("dial tcp 10.0.0.1:80: refused"), "dial tcp 10.0.0.1:80: refused");
    }

    #[test]
    fn a_refusal_keeps_the_field_and_the_rule_and_a_short_value() {
        let refusal = |value: &str| {
            of_refusal(&format!(
                "cannot patch \"db\" with kind Job: Job.batch \"db\" is invalid: spec.template: Invalid value: {value}: field is immutable"
            ))
        };
        let dump = format!("core.PodTemplateSpec{{{}}}", "Name:\"a\", Labels:map[string]string{}, ".repeat(40));
        assert_eq!(refusal(&dump), "Job.batch \"db\" is invalid: spec.template: field is immutable");
        assert!(refusal("\"None\"").ends_with("spec.template: Invalid value: \"None\": field is immutable"));
        assert_eq!(of_refusal("context deadline exceeded"), "context deadline exceeded");
    }
}
