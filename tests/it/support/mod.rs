//! What the tests share: the binary, a cluster, a terminal, and ways to wait.

mod argo;
mod audit;
mod binary;
mod cluster;
mod gateway;
mod namespace;
mod private;
mod terminal;
mod wait;

pub use argo::{App, ArgoLab};
pub use audit::Request;
pub use binary::{Output, Rolltop, Running, codes, rolltop};
pub use cluster::Cluster;
pub use gateway::{Answer, Asked, Gateway, Harm, Protocol};
pub use namespace::{Namespace, READ_CORE, Rule, deployment};
pub use private::{PrivateCluster, Setup};
pub use terminal::{Terminal, key};
pub use wait::{await_seconds, eventually, until};
