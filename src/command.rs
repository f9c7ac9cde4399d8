//! A command for the user to copy. Wherever it is written, it gets the flags of rolltop's own connection, so that it
//! reaches the same cluster as the same user.

use std::fmt;
use std::sync::OnceLock;

use crate::text::shell_word;

/// One of kubectl's connection flags, without its dashes, and its value if it takes one.
pub type Flag = (&'static str, Option<String>);

static CONNECTION: OnceLock<Vec<Flag>> = OnceLock::new();

const HELM_FLAGS: [(&str, &str); 8] = [
    ("kubeconfig", "kubeconfig"),
    ("context", "kube-context"),
    ("server", "kube-apiserver"),
    ("certificate-authority", "kube-ca-file"),
    ("tls-server-name", "kube-tls-server-name"),
    ("insecure-skip-tls-verify", "kube-insecure-skip-tls-verify"),
    ("as", "kube-as-user"),
    ("as-group", "kube-as-group"),
];

/// Sets the flags that choose the cluster and the user. A process has one connection, so the first call counts.
pub fn set_connection(flags: Vec<Flag>) {
    CONNECTION.get_or_init(|| flags);
}

fn connection() -> &'static [Flag] {
    CONNECTION.get().map_or(&[], Vec::as_slice)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Command {
    program: &'static str,
    words: Vec<String>,
}

impl Command {
    /// Only kubectl, rolltop, flux and helm get connection flags.
    pub fn new(program: &'static str, words: &[&str]) -> Self {
        Self { program, words: words.iter().map(|word| (*word).to_owned()).collect() }
    }

    pub fn kubectl(words: &[&str]) -> Self {
        Self::new("kubectl", words)
    }

    pub fn rolltop(words: &[&str]) -> Self {
        Self::new("rolltop", words)
    }

    pub fn helm(words: &[&str]) -> Self {
        Self::new("helm", words)
    }

    /// Adds words.
    pub fn with(mut self, words: impl IntoIterator<Item = impl ToString>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.to_string()));
        self
    }

    pub fn in_namespace(self, namespace: &str) -> Self {
        self.with(["-n", namespace])
    }

    /// A flag that Helm lacks is passed as it is. Helm then refuses to run, and so cannot reach another cluster.
    fn arguments_for(&self, connection: &[Flag]) -> Vec<String> {
        let mut words = self.words.clone();
        for (flag, value) in connection {
            let flag = match self.program {
                "kubectl" | "rolltop" | "flux" => flag,
                "helm" => helm_flag(flag).unwrap_or(flag),
                _ => break,
            };
            words.push(format!("--{flag}"));
            words.extend(value.clone());
        }
        words
    }
}

fn helm_flag(kubectl: &str) -> Option<&'static str> {
    HELM_FLAGS.iter().find(|(flag, _)| *flag == kubectl).map(|(_, helm)| *helm)
}

/// As a POSIX shell reads it.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.program)?;
        self.arguments_for(connection()).iter().try_for_each(|word| write!(f, " {}", shell_word(word)))
    }
}

impl serde::Serialize for Command {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_program_gets_the_connection_in_its_own_spelling() {
        let connection = [("context", Some("prod".into())), ("cluster", Some("eu".into()))];
        let line = |program| Command::new(program, &["x"]).in_namespace("shop").arguments_for(&connection).join(" ");
        assert_eq!(line("rolltop"), "x -n shop --context prod --cluster eu");
        assert_eq!(line("helm"), "x -n shop --kube-context prod --cluster eu");
        assert_eq!(line("git"), "x -n shop");
    }
}
