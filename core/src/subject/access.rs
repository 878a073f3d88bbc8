//! Holds what is known about the listeners of one load balancer: what the Kubernetes object
//! declares, and what was read from the cloud. [`AccessFacts::current`] combines the two for the
//! policy rules.

use std::sync::Arc;

use crate::{
    access::{Access, Encryption},
    cloud::Summary,
    frontend::Frontend,
    platform::Profile,
};

/// The listeners and settings of one load balancer, as declared and as read from the cloud.
#[derive(Debug, Clone)]
pub struct AccessFacts {
    /// What the Service, Ingress or Gateway declares.
    pub declared: Arc<Access>,
    /// What the cloud last reported.
    pub read: Option<Arc<Access>>,
    /// Why the listeners have not been read, or why `read` may be out of date. This is `None` if
    /// `read` is current, and also if lbsteward has no way to read the listeners.
    pub unread: Option<Arc<str>>,
}

impl AccessFacts {
    /// Returns the facts that are known before the cloud is read.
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

    /// Adds the listeners from `balancer`, which is the latest read of the load balancer.
    pub fn with_reading(self, balancer: Option<&Summary>) -> Self {
        let read = balancer.and_then(|it| it.access.clone());
        Self {
            declared: self.declared,
            unread: self.unread.filter(|_| read.is_none()),
            read,
        }
    }

    /// Treats this load balancer as an NLB in front of `alb`, and copies the ALB's TLS settings to
    /// the listeners that forward to it. Such an NLB passes TCP through, so the ALB decides which
    /// TLS versions the clients get.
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

    /// Returns the object's listeners as they were read from the cloud. If nothing was read, the
    /// declared listeners are returned instead. If the read may be incomplete, the declared
    /// listeners that it lacks are added. On a shared ALB, the ports that only other Ingresses
    /// declare are left out.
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
        // A declaration or an earlier read can show a violation, but cannot prove compliance.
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
