//! Which login plugins the user lets kubectl run, by `credentialPluginPolicy` in their kuberc. rolltop runs no others.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::settings::env;
use crate::{input, yaml};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Preference {
    credential_plugin_policy: Option<String>,
    credential_plugin_allowlist: Option<Vec<Entry>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    command: Option<PathBuf>,
    /// What Kubernetes 1.35 calls `command`.
    name: Option<PathBuf>,
}

/// None if there is no kuberc, or if the user has turned it off. One that `KUBERC` names must exist.
fn file() -> Option<PathBuf> {
    match (env("KUBERC"), env("KUBECTL_KUBERC")) {
        (_, Some(gate)) if gate.eq_ignore_ascii_case("false") => None,
        (Some(path), _) => (path != "off").then(|| path.into()),
        (None, _) => Some(std::env::home_dir()?.join(".kube").join("kuberc")).filter(|path| path.exists()),
    }
}

/// The file that would be run. Links are not followed, as kubectl does not follow them.
fn found(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return Some(program.into());
    }
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|file| file.is_file())
}

/// An error unless this program may run. A kuberc that cannot be read allows none.
pub fn allows(program: &Path) -> Result<()> {
    let Some(file) = file() else { return Ok(()) };
    let name = input::name(&file);
    let unread = || format!("cannot tell whether the login plugin {} may run", program.display());
    let text = input::read_text(&file).with_context(unread)?;
    let preferences: Vec<Preference> = yaml::documents(&text, &name).with_context(unread)?;
    for Preference { credential_plugin_policy: policy, credential_plugin_allowlist: list } in preferences {
        let refusal = |why: &str| format!("the login plugin {} may not run: {name} {why}", program.display());
        match (policy.as_deref().unwrap_or_default(), list) {
            ("" | "AllowAll", None) => {}
            ("DenyAll", _) => {
                bail!(refusal("sets credentialPluginPolicy to DenyAll. Change that, or log in another way"))
            }
            ("Allowlist", list) => {
                let mut allowed = list.into_iter().flatten().filter_map(|entry| entry.command.or(entry.name));
                let is_it =
                    |entry: PathBuf| entry == program || found(&entry).is_some_and(|it| Some(it) == found(program));
                ensure!(
                    allowed.any(is_it),
                    refusal("does not list it. If you trust it, add it to credentialPluginAllowlist")
                );
            }
            ("" | "AllowAll", Some(_)) => {
                bail!(refusal("has an allowlist. Set its credentialPluginPolicy to Allowlist"))
            }
            _ => bail!(refusal("has an unknown credentialPluginPolicy. Write AllowAll, DenyAll or Allowlist")),
        }
    }
    Ok(())
}
