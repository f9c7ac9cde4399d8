//! What a deploy command's words say, where it is `helm` or `kubectl`. Nothing is known of any other program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The flags that take the next word as their value, and that may stand before the verb.
const GLOBAL_FLAGS: &str = "-n --namespace --kubeconfig --kube-context --kube-apiserver --kube-as-user --kube-as-group \
    --kube-token --kube-ca-file --context --cluster --user -s --server --token --as --as-group --request-timeout";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Helm,
    Kubectl,
}

/// The program and its arguments. They may hold secrets, as in `--set`, so only [`Self::name`] is ever shown.
#[derive(Clone)]
pub struct CommandLine {
    pub program: OsString,
    pub arguments: Vec<OsString>,
}

impl CommandLine {
    pub fn new(words: &[OsString]) -> Option<Self> {
        let (program, arguments) = words.split_first()?;
        Some(Self { program: program.clone(), arguments: arguments.into() })
    }

    /// `helm3` and `kubectl-1.34` are these too, and `helmfile` is not.
    pub fn tool(&self) -> Option<Tool> {
        let file = self.file_name();
        match file.trim_end_matches(".exe").trim_end_matches(|c: char| c.is_ascii_digit() || ".-_v".contains(c)) {
            "helm" => Some(Tool::Helm),
            "kubectl" => Some(Tool::Kubectl),
            _ => None,
        }
    }

    fn file_name(&self) -> String {
        Path::new(&self.program).file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// `helm upgrade`, or `deploy.sh`.
    pub fn name(&self) -> String {
        self.verb().map_or_else(|| self.file_name(), |verb| format!("{} {verb}", self.file_name()))
    }

    /// The words after `--` belong to yet another program, as with `kubectl exec`.
    fn words(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().map(|word| word.to_str().unwrap_or_default()).take_while(|word| *word != "--")
    }

    fn verb(&self) -> Option<&str> {
        self.tool()?;
        let mut words = self.words();
        loop {
            match words.next()? {
                flag if GLOBAL_FLAGS.split_whitespace().any(|global| global == flag) => drop(words.next()),
                flag if flag.starts_with('-') => {}
                word => return word.chars().all(|c| c.is_ascii_lowercase()).then_some(word),
            }
        }
    }

    /// Each value of a flag, written as `--flag X`, `--flag=X`, `-f X`, `-f=X` or `-fX`.
    fn values(&self, spellings: &[&str]) -> Vec<&str> {
        let (mut words, mut values) = (self.words(), Vec::new());
        while let Some(word) = words.next() {
            for spelling in spellings {
                match word.strip_prefix(spelling) {
                    Some("") => values.extend(words.next()),
                    Some(rest) if rest.starts_with('=') => values.push(&rest[1..]),
                    Some(rest) if !spelling.starts_with("--") => values.push(rest),
                    _ => {}
                }
            }
        }
        values
    }

    /// The last value of a flag counts.
    pub fn value(&self, spellings: &[&str]) -> Option<&str> {
        self.values(spellings).pop().filter(|value| !value.is_empty())
    }

    /// Whether a flag that needs no value is given, and not with a value that turns it off.
    fn is_on(&self, flag: &str) -> bool {
        let settings = self.words().filter_map(|word| word.strip_prefix(flag));
        let last = settings.filter(|rest| rest.is_empty() || rest.starts_with('=')).last();
        last.is_some_and(|rest| !["=false", "=f", "=0", "=none", "=hookonly"].contains(&rest.to_lowercase().as_str()))
    }

    /// Whether Helm stores a new revision whenever this succeeds.
    pub fn makes_a_revision(&self) -> bool {
        self.tool() == Some(Tool::Helm) && matches!(self.verb(), Some("upgrade" | "install" | "rollback"))
    }

    /// Whether it is meant to go back to an earlier revision.
    pub fn goes_back(&self) -> bool {
        self.verb() == Some("rollback") || (self.verb() == Some("rollout") && self.words().any(|word| word == "undo"))
    }

    /// Whether SIGTERM only makes Helm stop waiting and store `failed`. `helm rollback` would stay pending, and with
    /// `--atomic` Helm would roll back or uninstall.
    pub fn may_be_ended(&self) -> bool {
        self.tool() == Some(Tool::Helm)
            && matches!(self.verb(), Some("upgrade" | "install"))
            && self.is_on("--wait")
            && !self.is_on("--atomic")
            && !self.is_on("--rollback-on-failure")
    }

    /// What it gives to kubectl's `-f` and `-k`.
    pub fn manifests(&self) -> Vec<PathBuf> {
        if self.tool() != Some(Tool::Kubectl) {
            return Vec::new();
        }
        self.values(&["-f", "--filename", "-k", "--kustomize"]).into_iter().map(PathBuf::from).collect()
    }

    /// Whether kubectl also reads the folders within those that it is given.
    pub fn is_recursive(&self) -> bool {
        self.tool() == Some(Tool::Kubectl) && (self.is_on("-R") || self.is_on("--recursive"))
    }

    /// Whether its success proves that all of these files have been applied, with their folders if `recursive`.
    pub fn applies(&self, files: &[PathBuf], recursive: bool) -> bool {
        let own = self.manifests();
        matches!(self.verb(), Some("apply" | "create" | "replace"))
            && !self.is_on("--dry-run")
            && self.value(&["-l", "--selector"]).is_none()
            && (self.is_recursive() || !recursive)
            && files.iter().all(|file| own.contains(file))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn line(text: &str) -> CommandLine {
        CommandLine::new(&text.split(' ').map(OsString::from).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_namespace_is_read_in_every_spelling() {
        for flag in ["-n shop", "-nshop", "-n=shop", "--namespace shop", "--namespace=shop", "-n other -n shop"] {
            let line = line(&format!("/opt/helm3 {flag} upgrade shop ./chart --no-hooks --set password=hunter2"));
            assert_eq!((line.value(&["-n", "--namespace"]), line.name()), (Some("shop"), "helm3 upgrade".into()));
        }
        assert_eq!(line("kubectl exec api -- echo -n hello").value(&["-n", "--namespace"]), None);
        assert_eq!(line("helmfile sync").tool(), None);
    }

    #[test]
    fn only_a_helm_that_merely_waits_may_be_ended() {
        for ending in ["--wait", "--wait=watcher", "--wait --atomic=false", "--install --wait=true"] {
            assert!(line(&format!("helm upgrade shop . {ending}")).may_be_ended(), "{ending}");
        }
        for text in [
            "helm upgrade shop .",
            "helm upgrade shop . --wait-for-jobs",
            "helm upgrade shop . --wait=hookOnly",
            "helm upgrade shop . --wait --atomic",
            "helm install shop . --wait --rollback-on-failure",
            "helm rollback shop --wait",
            "helm secrets upgrade shop . --wait",
            "env helm upgrade shop . --wait",
        ] {
            assert!(!line(text).may_be_ended(), "{text}");
        }
    }

    #[test]
    fn only_a_real_apply_of_the_same_file_proves_it_applied() {
        let proves = |text| line(text).applies(&["a.yaml".into()], false);
        let proves_all = |text| line(text).applies(&["k8s".into()], true);
        assert!(proves_all("kubectl apply -R -f k8s") && !proves_all("kubectl apply -f k8s"));
        assert!(proves("kubectl apply --server-side -f a.yaml -f b.yaml"));
        for text in ["kubectl apply -f b.yaml", "kubectl diff -f a.yaml", "kubectl apply -f a.yaml --dry-run=server"] {
            assert!(!proves(text), "{text}");
        }
    }
}
