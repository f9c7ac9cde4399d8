//! Cuts the file and the reason out of Argo CD's messages, which wrap them in many layers.

use serde::{Deserialize, Deserializer};

#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    /// With its line, where that is known.
    pub file: Option<String>,
    pub reason: String,
}

/// What each layer puts before the next one's error.
const WRAPPERS: [&str; 11] = [
    "Failed to load target state: ",
    "Manifest generation error (cached): ",
    "ComparisonError: ",
    " desc = ",
    "exit status 1: ",
    "failed to unmarshal manifest: ",
    "error converting YAML to JSON: ",
    "MalformedYAMLError: ",
    "completed unsuccessfully, reason: ",
    "failed to apply, reason: ",
    "objects failed to apply (dry run), reason: ",
];
/// What comes after the error.
const TRAILERS: [&str; 3] = ["Use --debug flag", ". Retrying attempt #", " (retried "];

/// Reads a message without the Helm command that it quotes, whose parameters may be secret.
pub(super) fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let message = String::deserialize(deserializer)?;
    Ok(match message.split_once("`helm ").and_then(|(before, rest)| Some((before, rest.rsplit_once("` failed")?.1))) {
        Some((before, after)) => format!("{before}helm failed{after}"),
        None => message,
    })
}

fn between<'a>(text: &'a str, open: &str, close: &[char]) -> Option<&'a str> {
    text.split_once(open)?.1.split(close).next().filter(|inner| !inner.is_empty())
}

/// Helm's words for a template that fails, from `FILE:LINE:COLUMN` on.
fn of_template(text: &str) -> Option<Fault> {
    let is_place =
        |word: &&str| word.contains("templates/") && word.split(':').nth(1).is_some_and(|n| n.parse::<u32>().is_ok());
    // The last place is the innermost, where one template includes another.
    let place = text.split([' ', '(', ')']).rfind(is_place)?;
    let rest = text.rsplit_once(place)?.1.trim_start_matches([')', ':', ' ']);
    let reason = match rest.strip_prefix("executing ").and_then(|rest| rest.split_once(" at <")?.1.split_once(">: ")) {
        Some((expression, why)) => format!("{expression}: {why}"),
        None => rest.into(),
    };
    Some(Fault { file: Some(place.split(':').take(2).collect::<Vec<_>>().join(":")), reason })
}

pub fn cut(message: &str) -> Fault {
    let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
    let whole = TRAILERS.iter().fold(message.as_str(), |text, end| text.split(end).next().unwrap_or(text));
    let inner = WRAPPERS.iter().fold(whole, |text, wrapper| text.rsplit(wrapper).next().unwrap_or(text));
    let mut inner = inner.trim_start_matches("Error: ").trim_end_matches(['.', ' ']);
    if let Some(fault) = of_template(inner) {
        return fault;
    }
    // kubectl names the temporary file that Argo CD gave it.
    if ["error when ", "error validating "].iter().any(|start| inner.starts_with(start)) {
        inner = inner.split_once("\": ").map_or(inner, |(_, why)| why);
    }
    let file = between(whole, "Failed to unmarshal \"", &['"'])
        .or_else(|| between(whole, "YAML parse error on ", &[':']))
        .or_else(|| between(whole, " in File: ", &[' ', '\'']))
        .or_else(|| between(whole, "accumulating resources from '", &['\'']))
        .or_else(|| between(whole, "cannot load ", &[':']));
    let inner = inner.split(" in File: ").next().unwrap_or(inner);
    match (file, inner.strip_prefix("yaml: line ").and_then(|rest| rest.split_once(": "))) {
        // Argo CD and Helm count the lines of one document, and a file may have several.
        (Some(file), Some((line, why))) => {
            Fault { file: Some(file.into()), reason: format!("{why} (line {line} of a document)") }
        }
        (file, _) => Fault { file: file.map(Into::into), reason: inner.into() },
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const RENDER: &str =
        "Failed to load target state: failed to generate manifest for source 1 of 1: rpc error: code = Unknown desc = ";
    const HELM: &str =
        "failed running helm: `helm template . --name-template shop --set key=hunter2` failed exit status 1: Error: ";

    #[track_caller]
    fn check(message: &str, file: Option<&str>, reason: &str) {
        assert_eq!(cut(message), Fault { file: file.map(Into::into), reason: reason.into() });
    }

    #[test]
    fn a_file_that_cannot_be_rendered_is_named() {
        let yaml = "error converting YAML to JSON: yaml: line 11: did not find expected key";
        let reason = "did not find expected key (line 11 of a document)";
        check(
            &format!("{RENDER}Failed to unmarshal \"all.yaml\": failed to unmarshal manifest: {yaml}"),
            Some("all.yaml"),
            reason,
        );
        let debug = "\n\nUse --debug flag to render out invalid YAML";
        check(
            &format!("{RENDER}{HELM}YAML parse error on shop/templates/a.yaml: {yaml}{debug}"),
            Some("shop/templates/a.yaml"),
            reason,
        );
        let nil = "executing \"shop/templates/a.yaml\" at <.Values.a.b>:\n    nil pointer evaluating interface {}.b";
        for place in ["shop/templates/a.yaml:15:13\n  ", "template: shop/templates/a.yaml:15:13: "] {
            let reason = ".Values.a.b: nil pointer evaluating interface {}.b";
            check(&format!("{RENDER}{HELM}{place}{nil}{debug}"), Some("shop/templates/a.yaml:15"), reason);
        }
        let required = "execution error at (shop/templates/a.yaml:4:11): tag is required";
        check(&format!("{RENDER}{HELM}{required}{debug}"), Some("shop/templates/a.yaml:4"), "tag is required");
        check(&format!("{RENDER}k: app path does not exist"), None, "k: app path does not exist");
    }

    #[test]
    fn a_refused_object_loses_the_temporary_file_and_the_time_of_the_next_try() {
        let why =
            "Deployment.apps \"api\" is invalid: spec.replicas: Invalid value: -1: must be greater than or equal to 0";
        let start =
            "one or more synchronization tasks completed unsuccessfully, reason: error when patching \"/dev/shm/603\"";
        check(&format!("{start}: {why}. Retrying attempt #2 at 1:38PM."), None, why);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_message_can_be_cut(parts in prop::collection::vec("templates/a:1|é| at <|>: |executing |\\(|\\)|\": |.{0,3}", 0..12)) {
            prop_assert!(!cut(&parts.concat()).reason.contains('\n'));
        }
    }
}
