//! What all the flows of a process share.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use flyball_store::Store;
use parking_lot::Mutex;

use crate::clock::Clock;
use crate::network::Network;
use crate::settings::Limits;

/// The services of a process. Their threads start on first use.
#[derive(Clone, Default)]
pub struct Services {
    /// The limits of the settings file.
    pub limits: Limits,
    /// The state of `--state`.
    pub store: Option<Store>,
    /// The time of day.
    pub clock: Clock,
    /// The threads that watch sockets, pipes and timers.
    pub network: Network,
    /// Whether the process runs jobs, and so has no standard input for them.
    pub is_server: bool,
    /// What connectors keep for the whole process, such as listening sockets.
    pub shared: SharedObjects,
}

/// One object of each type, which the steps of a connector share. Clones have the same objects.
#[derive(Clone, Default)]
pub struct SharedObjects(Arc<Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>>);

impl SharedObjects {
    /// The object of this type, if there is one.
    pub fn get<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.0.lock().get(&TypeId::of::<T>())?.clone().downcast().ok()
    }

    /// Adds an object, in place of any of its type.
    pub fn insert<T: Any + Send + Sync>(&self, object: Arc<T>) {
        self.0.lock().insert(TypeId::of::<T>(), object);
    }

    /// The object of this type. If there is none yet, `create` makes it, and must not use this collection.
    pub fn get_or_insert_with<T: Any + Send + Sync>(&self, create: impl FnOnce() -> T) -> Arc<T> {
        let object = self.0.lock().entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(create())).clone();
        object.downcast().expect("objects are filed under their type")
    }
}
