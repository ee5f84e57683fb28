//! One run: its scene, and all that lives outside the servers.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Deref;

use super::checker::Checker;
use super::scene::Scene;
use super::store::Store;
use super::tasks::Tasks;

pub struct World {
    scene: Scene,
    pub store: RefCell<Store>,
    /// The daily counters in Redis, by key and day.
    pub counters: RefCell<BTreeMap<(Vec<u8>, String), i64>>,
    pub tasks: Tasks,
    pub checker: RefCell<Checker>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            scene: Scene::new(seed),
            store: RefCell::default(),
            counters: RefCell::default(),
            tasks: Tasks::default(),
            checker: RefCell::default(),
        }
    }
}

impl Deref for World {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}
