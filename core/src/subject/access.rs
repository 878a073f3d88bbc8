//! What is known about the listeners of one load balancer.

use std::sync::Arc;

use crate::{
    access::{Access, Encryption},
    cloud::Summary,
    frontend::Frontend,
    platform::Profile,
};

#[derive(Debug, Clone)]
pub struct AccessFacts {
    pub declared: Arc<Access>,
    /// What the cloud last reported.
    pub read: Option<Arc<Access>>,
    /// Why there is no current reading, although the cloud could give one.
    pub unread: Option<Arc<str>>,
}

impl AccessFacts {
    /// Returns the facts before any reading of the cloud.
    pub fn of(frontend: &Frontend, profile: &Profile) -> Self {
        let is_readable = profile.reads_listeners && frontend.is_built() && profile.reads(frontend);
        Self {
            declared: profile.access(frontend),
            unread: is_readable.then(|| {
                format!(
                    "the load balancer has not been read from {}",
                    profile.cloud_name
                )
                .into()
            }),
            read: None,
        }
    }

    /// `balancer` is the frontend's load balancer as it was last seen.
    pub fn with_reading(self, balancer: Option<&Summary>) -> Self {
        let read = balancer.and_then(|it| it.access.clone());
        Self {
            declared: self.declared,
            unread: self.unread.filter(|_| read.is_none()),
            read,
        }
    }

    /// A frontend NLB passes TCP through to its ALB, so its clients get the TLS versions of that ALB's listeners.
    pub(super) fn in_front_of(&mut self, alb: &Self) {
        let (alb, ports) = (alb.current(), self.declared.alb_ports.clone());
        for access in self.read.iter_mut().chain([&mut self.declared]) {
            for listener in &mut Arc::make_mut(access).listeners {
                let behind = alb
                    .listeners
                    .iter()
                    .find(|it| ports.get(&listener.port) == Some(&it.port));
                if let Some(behind) =
                    behind.filter(|_| listener.encryption == Encryption::PassedThrough)
                {
                    listener.encryption = behind.encryption.clone();
                }
            }
        }
    }

    /// Returns the object's listeners by the best evidence. The declaration counts only where the cloud does not tell.
    pub fn current(&self) -> Access {
        let mut access = Access::clone(self.read.as_ref().unwrap_or(&self.declared));
        access
            .listeners
            .retain(|it| !self.declared.others_ports.contains(&it.port));
        if self.read.is_some() && access.doubt.is_some() {
            let mut unseen = self.declared.listeners.clone();
            unseen.retain(|it| access.listeners.iter().all(|read| read.port != it.port));
            access.listeners.append(&mut unseen);
        }
        // What was declared or read earlier can show a violation, but it cannot prove compliance.
        if let Some(why) = &self.unread {
            access.doubt = Some(why.clone());
            for listener in &mut access.listeners {
                listener.doubt = Some(why.clone());
            }
            for setting in access.settings.values_mut().filter(|it| **it != Ok(false)) {
                *setting = Err(why.clone());
            }
        }
        access
    }
}
