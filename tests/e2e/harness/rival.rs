//! Simulates Argo CD or another operator that reverts changes to a Service's annotations.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use serde_json::{Value, json};

use super::wait::repeat_until;
use super::{World, with};

/// A thread that reverts annotations until this value is dropped.
pub struct Rival {
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl World {
    /// Keeps these annotations on the Service, and leaves the others alone.
    pub fn keep_reverting(&self, service: &str, annotations: Value) -> Rival {
        self.rival(service, move |_| annotations.clone())
    }

    /// Keeps these annotations on the Service, and removes all others.
    pub fn keep_wiping(&self, service: &str, annotations: Value) -> Rival {
        self.rival(service, move |live| {
            let keys = live.as_object().into_iter().flat_map(|it| it.keys());
            let removals = keys.map(|key| (key.clone(), Value::Null)).collect();
            with(removals, annotations.clone())
        })
    }

    fn rival(&self, service: &str, patch_for: impl Fn(&Value) -> Value + Send + 'static) -> Rival {
        let (cluster, path) = (self.cluster, self.service_path(service));
        let revert = move || {
            let live = cluster.get(&path)["metadata"]["annotations"].take();
            let patch = patch_for(&live);
            if with(live.clone(), patch.clone()) != live {
                cluster.patch(&path, &json!({"metadata": {"annotations": patch}}));
            }
        };
        let is_stopped = Arc::<AtomicBool>::default();
        let flag = is_stopped.clone();
        let run = move || repeat_until(|| flag.load(Ordering::Relaxed), revert);
        Rival {
            is_stopped,
            thread: Some(std::thread::spawn(run)),
        }
    }
}

impl Drop for Rival {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        let has_failed = self.thread.take().is_some_and(|it| it.join().is_err());
        assert!(!has_failed || std::thread::panicking(), "the rival failed");
    }
}
