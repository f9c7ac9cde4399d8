//! Takes the scheduler's message apart into its per-node reasons.

use super::Count;

/// One reason, and on how many nodes it was the first obstacle. A rejection of the whole pod has no count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub nodes: Option<Count>,
    pub reason: String,
}

/// `0/5 nodes are available: 3 Insufficient cpu, 2 node(s) had …. preemption: …`. Any other text is one rejection.
pub fn parse(message: &str) -> Vec<Rejection> {
    let body = message.split_once(" nodes are available: ").map_or(message, |(_, body)| body);
    let tails = [" no new claims to deallocate", " preemption: "];
    let body = tails.iter().fold(body, |body, tail| body.split_once(tail).map_or(body, |(body, _)| body));
    let mut rejections: Vec<Rejection> = Vec::new();
    for part in body.trim_end_matches(['.', ',', ' ']).split(", ").filter(|part| !part.is_empty()) {
        let counted = part.split_once(' ').and_then(|(count, reason)| Some((count.parse::<u32>().ok()?, reason)));
        match (counted, rejections.last_mut()) {
            (Some((nodes, reason)), _) => {
                let reason = reason.strip_prefix("node(s) ").unwrap_or(reason).into();
                rejections.push(Rejection { nodes: Some(nodes.into()), reason });
            }
            // Reasons may hold commas.
            (None, Some(last)) => last.reason = format!("{}, {part}", last.reason),
            (None, None) => rejections.push(Rejection { nodes: None, reason: part.into() }),
        }
    }
    rejections
}

impl std::fmt::Display for Rejection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.nodes {
            Some(nodes) => write!(f, "{}: {}", crate::text::count(nodes, "node"), self.reason),
            None => f.write_str(&self.reason),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_reasons_and_drops_the_preemption_tail() {
        let message = "0/5 nodes are available: 2 node(s) had taint {gpu: true}, that the pod didn't tolerate, \
            3 Insufficient cpu. preemption: 0/5 nodes are available: 5 No preemption victims found for incoming pod..";
        let told: Vec<_> = parse(message).iter().map(Rejection::to_string).collect();
        assert_eq!(told, ["2 nodes: had taint {gpu: true}, that the pod didn't tolerate", "3 nodes: Insufficient cpu"]);
    }
}
