//! Whether Helm or kubectl would write where rolltop looks. If not, the gate would judge another release than theirs.

use super::line::{CommandLine, Tool};
use crate::cluster::{ConnectOptions, Destination};

/// A setting that aims a tool: the flag or variable that holds it, and its value.
type Setting = Option<(&'static str, String)>;

#[derive(Default)]
pub struct Aim {
    /// The tool's name, where its whole command line is known. A setting that it lacks then comes from the kubeconfig.
    tool: Option<&'static str>,
    namespace: Setting,
    context: Setting,
    kubeconfig: Setting,
    cluster: Setting,
    server: Setting,
    driver: Setting,
}

fn value(setting: &Setting) -> Option<String> {
    setting.as_ref().map(|(_, value)| value.clone())
}

impl Aim {
    /// Helm's variables count if the command is Helm, or if Helm's release is followed, since a script inherits them.
    pub fn new(line: Option<&CommandLine>, follows_helm: bool, env: impl Fn(&str) -> Option<String>) -> Self {
        let tool = line.and_then(CommandLine::tool);
        let variable = |name| Some((name, env(name).filter(|value| !value.is_empty())?));
        let flag = |spellings: &[&'static str]| {
            Some((spellings[0], line.filter(|_| tool.is_some())?.value(spellings)?.into()))
        };
        let (namespace, kubeconfig) = (flag(&["-n", "--namespace"]), flag(&["--kubeconfig"]));
        match tool {
            Some(Tool::Kubectl) => Self {
                tool: Some("kubectl"),
                namespace,
                context: flag(&["--context"]),
                kubeconfig,
                cluster: flag(&["--cluster"]),
                server: flag(&["--server", "-s"]),
                driver: None,
            },
            None if !follows_helm => Self::default(),
            _ => Self {
                tool: tool.map(|_| "Helm"),
                namespace: namespace.or_else(|| variable("HELM_NAMESPACE")),
                context: flag(&["--kube-context"]).or_else(|| variable("HELM_KUBECONTEXT")),
                kubeconfig,
                cluster: None,
                server: flag(&["--kube-apiserver"]).or_else(|| variable("HELM_KUBEAPISERVER")),
                driver: variable("HELM_DRIVER").filter(|_| follows_helm),
            },
        }
    }

    pub fn names_a_namespace(&self) -> bool {
        self.namespace.is_some()
    }

    /// The same aim in rolltop's flags, to look it up in the kubeconfig.
    pub fn options(&self) -> ConnectOptions {
        ConnectOptions {
            namespace: value(&self.namespace),
            context: value(&self.context),
            kubeconfig: value(&self.kubeconfig).map(Into::into),
            cluster: value(&self.cluster),
            server: value(&self.server),
            ..ConnectOptions::default()
        }
    }

    /// Why the tool would miss `ours`. `theirs` is where [`Self::options`] lead, if anywhere. The namespace does not
    /// matter where the objects name their own.
    pub fn miss(&self, ours: &Destination, theirs: Option<&Destination>, namespace_matters: bool) -> Option<String> {
        let tool = self.tool.unwrap_or("Helm");
        let differs = |setting: &Setting, noun: &str, own: &str| {
            let (source, value) = setting.as_ref().filter(|(_, value)| value != own)?;
            Some(format!("{source} aims {tool} at {noun} {value}, and rolltop looks at {own}. Give both the same one"))
        };
        if let Some((source, driver)) =
            self.driver.as_ref().filter(|(_, it)| !["secret", "secrets"].contains(&it.as_str()))
        {
            return Some(format!(
                "{source} makes Helm keep its releases in {driver}, and rolltop reads only those in Secrets. \
                 Unset it, or name the workloads in place of the release"
            ));
        }
        let context = ours.context.as_ref().and_then(|own| differs(&self.context, "context", own));
        let namespace = differs(&self.namespace, "namespace", &ours.namespace).filter(|_| namespace_matters);
        if context.is_some() || namespace.is_some() {
            return context.or(namespace);
        }
        let theirs = theirs?;
        if theirs.server != ours.server && (self.tool.is_some() || self.server.is_some()) {
            let Destination { server, .. } = theirs;
            return Some(format!(
                "{tool} would reach {server}, and rolltop looks at {}. Give both the same context",
                ours.server
            ));
        }
        let is_implied = self.tool.is_some() && namespace_matters && theirs.namespace != ours.namespace;
        is_implied.then(|| {
            let (theirs, ours) = (&theirs.namespace, &ours.namespace);
            format!("{tool} would use namespace {theirs}, and rolltop looks at {ours}. Add -n {ours} to the command")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::line::tests::line;
    use super::*;

    /// rolltop looks at shop in prod. The kubeconfig's current context is `current`, whose namespace is `default`.
    fn miss(command: Option<&str>, env: &[(&str, &str)], current: &str) -> Option<String> {
        let place = |context: &str, namespace: &str| Destination {
            context: Some(context.into()),
            server: format!("https://{context}.invalid"),
            namespace: namespace.into(),
        };
        let env = |name: &str| env.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into());
        let aim = Aim::new(command.map(line).as_ref(), true, env);
        let options = aim.options();
        let theirs =
            place(options.context.as_deref().unwrap_or(current), options.namespace.as_deref().unwrap_or("default"));
        aim.miss(&place("prod", "shop"), Some(&theirs), true)
    }

    #[test]
    fn a_tool_that_is_aimed_elsewhere_is_named_with_the_setting() {
        for (command, env, current, words) in [
            (Some("helm upgrade -n other"), &[][..], "prod", "-n aims Helm at namespace other"),
            (Some("helm upgrade"), &[], "prod", "Add -n shop"),
            (Some("helm upgrade -n shop"), &[], "dev", "would reach https://dev.invalid"),
            (Some("kubectl apply -n shop --context dev"), &[], "prod", "--context aims kubectl at context dev"),
            (Some("./deploy"), &[("HELM_NAMESPACE", "other")], "prod", "HELM_NAMESPACE aims Helm"),
            (None, &[("HELM_KUBECONTEXT", "dev")], "prod", "HELM_KUBECONTEXT aims Helm"),
            (None, &[("HELM_DRIVER", "configmap")], "prod", "in configmap"),
        ] {
            let miss = miss(command, env, current).unwrap_or_default();
            assert!(miss.contains(words), "{command:?}: {miss}");
        }
    }

    #[test]
    fn the_same_aim_in_other_words_is_no_miss() {
        assert_eq!(miss(Some("helm upgrade -n shop"), &[("HELM_NAMESPACE", "other")], "prod"), None);
        assert_eq!(miss(Some("helm upgrade --kube-context=prod"), &[("HELM_NAMESPACE", "shop")], "dev"), None);
        assert_eq!(miss(Some("./deploy -n other"), &[("HELM_DRIVER", "secret")], "dev"), None);
        assert_eq!(miss(None, &[("HELM_KUBECONTEXT", "")], "dev"), None);
    }
}
