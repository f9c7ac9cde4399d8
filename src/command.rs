//! A command for the user to copy. Wherever it is written, it gets the flags of rolltop's own connection, so that it
//! reaches the same cluster as the same user.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use crate::text::shell_word;

/// One of kubectl's connection flags, without its dashes, and its value if it takes one.
pub type Flag = (&'static str, Option<String>);

static CONNECTION: OnceLock<Vec<Flag>> = OnceLock::new();

/// For each Application that is open, a child after its parent.
static MEMBERS: Mutex<Vec<Weak<Vec<Flag>>>> = Mutex::new(Vec::new());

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

/// Sets the flags that choose the cluster and the user. The first call counts.
pub fn set_connection(flags: Vec<Flag>) {
    flags.iter().filter_map(|(_, value)| value.as_deref()).for_each(crate::secret::keep_readable);
    CONNECTION.get_or_init(|| flags);
}

/// While it is kept, commands are aimed at the cluster of an Application's members.
pub struct Members {
    _flags: Arc<Vec<Flag>>,
}

/// With None, they are in the Application's own cluster.
pub fn members_at(flags: Option<Vec<Flag>>) -> Members {
    let flags = Arc::new(flags.unwrap_or_else(|| connection(false)));
    let mut open = MEMBERS.lock().unwrap_or_else(PoisonError::into_inner);
    open.retain(|flags| flags.strong_count() > 0);
    open.push(Arc::downgrade(&flags));
    Members { _flags: flags }
}

/// An Application is itself in the cluster of its parent's members.
fn connection(is_for_owner: bool) -> Vec<Flag> {
    let open = MEMBERS.lock().unwrap_or_else(PoisonError::into_inner);
    let flags = open.iter().rev().filter_map(Weak::upgrade).nth(is_for_owner.into());
    flags.as_deref().or(CONNECTION.get()).cloned().unwrap_or_default()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Command {
    program: &'static str,
    words: Vec<String>,
    is_for_owner: bool,
}

impl Command {
    /// Only kubectl, rolltop, flux and helm get connection flags.
    pub fn new(program: &'static str, words: &[&str]) -> Self {
        Self { program, words: words.iter().map(|word| (*word).to_owned()).collect(), is_for_owner: false }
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

    /// Aims it at the cluster of the open Application, which need not be that of its members.
    pub fn for_owner(self) -> Self {
        Self { is_for_owner: true, ..self }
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
        self.arguments_for(&connection(self.is_for_owner))
            .iter()
            .try_for_each(|word| write!(f, " {}", shell_word(word)))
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
