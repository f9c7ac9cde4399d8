//! Idle connections, kept for the next read.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use rustls::ClientConfig;

use super::route::Connection;

/// Below the idle timeouts of common load balancers.
const MAX_IDLE: Duration = Duration::from_secs(25);
const MAX_KEPT: usize = 16;

#[derive(Default)]
pub struct Pool(Mutex<State>);

#[derive(Default)]
struct State {
    /// Idle times go by the wall clock, which unlike the monotonic one runs while a laptop sleeps.
    idle: Vec<(Lease, SystemTime)>,
    era: u64,
}

/// A connection in use. It closes unless it is given back.
pub struct Lease {
    pub connection: Connection,
    tls: Arc<ClientConfig>,
    era: u64,
}

impl Pool {
    pub fn adopt(&self, connection: Connection, tls: &Arc<ClientConfig>) -> Lease {
        Lease { connection, tls: tls.clone(), era: self.state().era }
    }

    /// A connection that was made with `tls`, and so with the same client certificate.
    pub fn take(&self, tls: &Arc<ClientConfig>) -> Option<Lease> {
        let idle = &mut self.state().idle;
        idle.retain(|(lease, since)| Arc::ptr_eq(&lease.tls, tls) && since.elapsed().is_ok_and(|idle| idle < MAX_IDLE));
        idle.pop().map(|(lease, _)| lease)
    }

    pub fn give_back(&self, lease: Lease) {
        let mut state = self.state();
        if lease.era == state.era && state.idle.len() < MAX_KEPT {
            state.idle.push((lease, SystemTime::now()));
        }
    }

    /// Closes the idle connections, and those in use as they finish.
    pub fn clear(&self) {
        let mut state = self.state();
        state.idle.clear();
        state.era += 1;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
