//! What the adapters of ROS 1 and ROS 2 have in common.

mod call;
mod names;
mod publisher;
mod queue;
#[cfg(test)]
mod stored;
mod subscriber;

pub(crate) use call::{Caller, calls};
pub(crate) use names::{node_name, resolve};
pub(crate) use publisher::Outlet;
pub use publisher::Publisher;
pub(crate) use queue::Queue;
pub(crate) use subscriber::{Inbox, Subscription, note_silence, subscription};

use std::sync::{Arc, Mutex, Weak};

use rhea_core::operator::Context;
use rhea_core::{Error, Result};
use tokio::task::JoinHandle;

/// A task that ends with its owner.
pub(crate) struct Task<T = ()>(JoinHandle<T>);

impl<T: Send + 'static> Task<T> {
    pub(crate) fn spawn(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }

    pub(crate) async fn join(&mut self) -> Result<T> {
        (&mut self.0).await.map_err(Error::new)
    }

    #[cfg(feature = "ros1")]
    pub(crate) fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// A flow's one node. It lives while something uses it.
pub(crate) struct Shared<N>(Mutex<Weak<N>>);

impl<N> Default for Shared<N> {
    fn default() -> Self {
        Self(Default::default())
    }
}

impl<N: Send + Sync + 'static> Shared<N> {
    pub(crate) fn get(cx: &Context<'_>, start: impl FnOnce() -> Result<Arc<N>>) -> Result<Arc<N>> {
        if tokio::runtime::Handle::try_current().is_err() {
            return Err(Error::new("ROS cannot be used in virtual time")
                .help("in a test, read a recording or a script in its place"));
        }
        let shared = cx.environment().resources.get::<Self>();
        let mut slot = crate::lock(&shared.0);
        let node = slot.upgrade().map_or_else(start, Ok)?;
        *slot = Arc::downgrade(&node);
        Ok(node)
    }
}

/// The value of a variable, unless it is unset or empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
