//! Finds, reads and merges kubeconfig files by client-go's rules (`tools/clientcmd/loader.go`).

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail};
use kube::config::{AuthInfo, Cluster};
use serde::Deserialize;

use super::options::{ConnectOptions, given};
use crate::{input, text, yaml};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Kubeconfig {
    kind: Option<String>,
    current_context: Option<String>,
    contexts: Vec<Named<Context>>,
    clusters: Vec<Named<Cluster>>,
    users: Vec<Named<AuthInfo>>,
}

#[derive(Deserialize)]
struct Named<T> {
    #[serde(default)]
    name: String,
    #[serde(rename = "context", alias = "cluster", alias = "user")]
    value: Option<T>,
}

/// Unlike kube's, it may lack a cluster: one unused entry must not break the rest.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Context {
    pub cluster: String,
    pub user: Option<String>,
    pub namespace: Option<String>,
}

/// An entry, and the file that its relative paths start from.
#[derive(Clone, Debug, Default)]
pub struct Entry<T> {
    pub value: T,
    pub file: PathBuf,
}

impl<T> Entry<T> {
    pub fn path(&self, path: &str) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(path)
    }
}

#[derive(Debug, Default)]
pub struct Merged {
    /// Where the files were looked for, whether or not they exist.
    pub paths: Vec<PathBuf>,
    pub current_context: Option<String>,
    pub contexts: BTreeMap<String, Entry<Context>>,
    pub clusters: BTreeMap<String, Entry<Cluster>>,
    pub users: BTreeMap<String, Entry<AuthInfo>>,
}

pub fn paths(options: &ConnectOptions) -> Vec<PathBuf> {
    if let Some(path) = options.kubeconfig() {
        return vec![path.clone()];
    }
    match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    }
}

pub fn load(options: &ConnectOptions) -> Result<Merged> {
    let mut merged = Merged { paths: paths(options), ..Default::default() };
    for path in merged.paths.clone() {
        // Only a file named by --kubeconfig has to exist.
        if options.kubeconfig().is_some() || !matches!(path.try_exists(), Ok(false)) {
            let text = input::read_text(&path).context("cannot read the kubeconfig")?;
            merged.add(&text, &std::path::absolute(&path)?).context("the kubeconfig is broken")?;
        }
    }
    Ok(merged)
}

impl Merged {
    /// The first file to set anything wins.
    pub fn add(&mut self, text: &str, file: &Path) -> Result<()> {
        let config = parse(text, file)?;
        if let Some(kind) = given(&config.kind).filter(|&kind| kind != "Config") {
            bail!("{} is a {}, not a Config; check that it is the right file", file.display(), text::clip(kind, 40));
        }
        self.current_context = self.current_context.take().or(given(&config.current_context).map(Into::into));
        merge(&mut self.contexts, "contexts", file, config.contexts)?;
        merge(&mut self.clusters, "clusters", file, config.clusters)?;
        merge(&mut self.users, "users", file, config.users)
    }

    pub fn describe(&self) -> String {
        let paths: Vec<_> = self.paths.iter().map(|path| path.display().to_string()).collect();
        if paths.is_empty() { "~/.kube/config".into() } else { paths.join(", ") }
    }

    /// The error for a name that is not among `entries`.
    pub fn unknown<T>(&self, noun: &str, name: &str, entries: &BTreeMap<String, T>) -> anyhow::Error {
        let near = text::near_misses(name, entries.keys().map(String::as_str));
        let advice = match entries.len() {
            _ if !near.is_empty() => format!("did you mean {}?", near.join(" or ")),
            0 => format!("it has no {noun}s"),
            1..=8 => format!("it has {}", entries.keys().cloned().collect::<Vec<_>>().join(", ")),
            _ => format!("list them with `kubectl config get-{noun}s`"),
        };
        anyhow!("no {noun} \"{name}\" in the kubeconfig ({}); {advice}", self.describe())
    }
}

/// Like kubectl, reads the first document only.
fn parse(text: &str, file: &Path) -> Result<Kubeconfig> {
    let name = file.display().to_string();
    let documents = yaml::parse(text, &name)?;
    let Some(node) = documents.first() else { return Ok(Kubeconfig::default()) };
    // serde's message quotes the value, which may be a secret.
    Kubeconfig::deserialize(&node.without_nulls()).map_err(|error| {
        let line = error.line.unwrap_or(node.line);
        anyhow!("{name}:{line}: a field is missing or of the wrong type; `kubectl config view` says which")
    })
}

fn merge<T: Default>(
    into: &mut BTreeMap<String, Entry<T>>,
    plural: &str,
    file: &Path,
    entries: Vec<Named<T>>,
) -> Result<()> {
    let mut seen = BTreeSet::new();
    for Named { name, value } in entries {
        if !seen.insert(name.clone()) {
            bail!("two {plural} in {} are named \"{name}\"; remove one", file.display());
        }
        into.entry(name).or_insert_with(|| Entry { value: value.unwrap_or_default(), file: file.into() });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(texts: &[&str]) -> Result<Merged> {
        let mut merged = Merged::default();
        for (i, text) in texts.iter().enumerate() {
            merged.add(text, Path::new(&format!("/{i}/config")))?;
        }
        Ok(merged)
    }

    #[test]
    fn the_first_file_to_say_something_wins() {
        let merged = merged(&[
            "",
            "# nothing\n",
            "current-context: ''\nusers: null\nclusters: [{name: a, cluster: {server: first}}]",
            "current-context: x\nclusters: [{name: a, cluster: {server: second, proxy-url: p}}]",
            "current-context: z",
        ])
        .unwrap();
        assert_eq!(merged.current_context.as_deref(), Some("x"));
        let cluster = &merged.clusters["a"];
        assert_eq!((given(&cluster.value.server), given(&cluster.value.proxy_url)), (Some("first"), None));
        assert_eq!(cluster.path("ca.crt"), Path::new("/2/ca.crt"));
    }

    #[test]
    fn what_is_null_or_absent_is_empty() {
        let text = "users: [{name: old, user: {auth-provider: {name: gcp, config: null}}}]\ncontexts: [{name: a, context: {user: old}}]";
        let merged = merged(&[text]).unwrap();
        assert!(merged.users["old"].value.auth_provider.as_ref().unwrap().config.is_empty());
        assert_eq!(merged.contexts["a"].value.cluster, "");
    }

    #[test]
    fn errors_never_quote_the_file() {
        for text in ["users:\n- name: a\n  user: hunter2", "users:\n- user: {token: hunter2\n- x", "hunter2"] {
            let error = format!("{:#}", merged(&[text]).unwrap_err());
            assert!(!error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn other_manifests_and_repeated_names_are_refused() {
        assert!(merged(&["kind: Deployment"]).unwrap_err().to_string().contains("not a Config"));
        assert!(merged(&["users: [{name: a}, {name: a}]"]).unwrap_err().to_string().contains("two users"));
    }
}
