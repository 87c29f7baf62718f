//! What the nodes of one flow share on one machine.

use std::any::Any;
use std::sync::{Arc, Mutex};

use crate::sync::lock;

/// One value of each type, such as a pool of connections. Two flows never share one.
#[derive(Clone, Default)]
pub struct Resources(Arc<Mutex<Vec<Arc<dyn Any + Send + Sync>>>>);

crate::brief_debug!(Resources);

impl Resources {
    /// The value of type `R`, which is made when first asked for.
    pub fn get<R: Any + Default + Send + Sync>(&self) -> Arc<R> {
        self.get_or_make(R::default)
    }

    /// The same for a type that has no default.
    pub(crate) fn get_or_make<R: Any + Send + Sync>(&self, make: impl FnOnce() -> R) -> Arc<R> {
        let mut all = lock(&self.0);
        let found = all.iter().find_map(|resource| resource.clone().downcast().ok());
        found.unwrap_or_else(|| {
            let made = Arc::new(make());
            all.push(made.clone());
            made
        })
    }
}
