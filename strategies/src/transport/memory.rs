//! The transport between machines in one process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use rhea_core::strategy::{
    Capacity, Connection, Frame, Identity, Inbox, Lane, Transport, TransportError,
};

use super::lock;

const CAPACITY: Capacity = Capacity::new(4 << 20, 1024, 16 << 20);

/// By flow, then by machine.
type Inboxes = BTreeMap<String, BTreeMap<String, Arc<dyn Inbox>>>;

/// Hands frames straight to the machines that opened this value or a clone of it.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<Inboxes>>);

#[async_trait]
impl Transport for Memory {
    async fn open(
        &self,
        identity: Identity<'_>,
        inbox: Arc<dyn Inbox>,
    ) -> Result<Box<dyn Connection>, TransportError> {
        let (flow, machine) = (identity.flow.to_owned(), identity.machine.to_owned());
        let mut flows = lock(&self.0);
        let inboxes = flows.entry(flow.clone()).or_default();
        if inboxes.contains_key(&machine) {
            return Err(TransportError::new(
                format!("machine `{machine}` of flow `{flow}` is running already"),
                "stop it first, or give this one another name",
            ));
        }
        inboxes.insert(machine.clone(), inbox);
        Ok(Box::new(Member { network: self.clone(), flow, machine }))
    }
}

struct Member {
    network: Memory,
    flow: String,
    machine: String,
}

#[async_trait]
impl Connection for Member {
    fn send(&self, to: &str, _: Lane, frame: Frame) -> bool {
        let inbox = lock(&self.network.0).get(&self.flow).and_then(|flow| flow.get(to).cloned());
        inbox.map(|inbox| inbox.frame(&self.machine, frame)).is_some()
    }

    fn capacity(&self) -> Capacity {
        CAPACITY
    }

    async fn close(&self) {
        lock(&self.network.0).get_mut(&self.flow).and_then(|flow| flow.remove(&self.machine));
    }
}
