//! Which workload is meant.

use std::fmt;

use super::Kind;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub namespace: String,
    pub name: String,
    pub kind: Kind,
}

/// `shop/api`.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Target {
    #[cfg(test)]
    pub fn deployment(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into(), kind: Kind::default() }
    }

    /// `deployment.apps/api`, as kubectl prints it.
    pub fn qualified_name(&self) -> String {
        format!("{}.{}/{}", self.kind.singular(), self.kind.group(), self.name)
    }

    /// Its name, after its kind unless it is a Deployment, which is what a bare name means.
    pub fn short_name(&self) -> String {
        if self.kind == Kind::default() { self.name.clone() } else { self.reference() }
    }

    /// `deploy/api`, as commands take it.
    pub fn reference(&self) -> String {
        format!("{}/{}", self.kind.short(), self.name)
    }
}
