//! Defines [`Frontend`], the common interface to the Kubernetes objects that get a load balancer:
//! Services, Ingresses and Gateways. Code that uses it can read an object's metadata, annotations
//! and addresses without knowing its kind.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::Service, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::ResourceExt;

use super::{
    alb,
    configuration::OwnConfiguration,
    direct::{DirectFrontend, TagsPlace, path},
    listeners,
    objects::addresses,
    service,
};
use crate::{access::Access, api::FrontendKind, string_map::StringMap};

/// The objects that use one load balancer, oldest first: one or more Ingresses, or one Gateway.
pub type Members = Arc<[Arc<DirectFrontend>]>;

/// A Kubernetes object that gets a load balancer.
#[derive(Debug, Clone, PartialEq)]
pub enum Frontend {
    Service(Arc<Service>),
    /// An Ingress or a Gateway whose load balancer involves no Service. The second field holds
    /// every object on that load balancer, including this one.
    Direct(Arc<DirectFrontend>, Members),
}

impl From<Service> for Frontend {
    fn from(service: Service) -> Self {
        Self::Service(Arc::new(service))
    }
}

impl Frontend {
    /// Returns one frontend for each Ingress or Gateway on a load balancer.
    pub fn each_of(members: &Members) -> impl Iterator<Item = Self> + Clone {
        members
            .iter()
            .map(|it| Self::Direct(it.clone(), members.clone()))
    }

    /// Returns every Ingress or Gateway on this object's load balancer, including the object
    /// itself. The list is empty for a Service.
    pub fn members(&self) -> Vec<Self> {
        match self {
            Self::Service(_) => Vec::new(),
            Self::Direct(_, members) => Self::each_of(members).collect(),
        }
    }

    pub fn service(&self) -> Option<&Service> {
        match self {
            Self::Service(service) => Some(service),
            Self::Direct(..) => None,
        }
    }

    pub fn direct(&self) -> Option<&DirectFrontend> {
        match self {
            Self::Service(_) => None,
            Self::Direct(frontend, _) => Some(frontend),
        }
    }

    /// Returns the tags that another object, such as IngressClassParams, sets and that override the
    /// frontend's own tags. A Service has none.
    pub fn fixed_tags(&self) -> StringMap {
        let fixed = self.direct().map(|it| it.stack.fixed_tags.clone());
        fixed.unwrap_or_default()
    }

    /// Returns the default tags from a Gateway's class, which the Gateway's own tags override.
    /// Other kinds have none.
    pub fn fallback_tags(&self) -> StringMap {
        let fallback = self.direct().map(|it| it.fallback_tags.clone());
        fallback.unwrap_or_default()
    }

    /// Returns the listeners that an Ingress declares for the NLB in front of its ALB, if there is
    /// such an NLB.
    pub fn frontend_nlb_access(&self) -> Option<&Arc<Access>> {
        self.direct()?.frontend_nlb_access.as_ref()
    }

    /// Returns the LoadBalancerConfiguration in which lbsteward keeps a Gateway's tags. Returns
    /// `None` unless the object is a Gateway with a configuration that only it uses.
    pub fn configuration(&self) -> Option<&OwnConfiguration> {
        match &self.direct()?.tags_place {
            TagsPlace::Configuration(own) => Some(own),
            _ => None,
        }
    }

    /// Returns the kind under which policies select the object.
    pub fn kind(&self) -> FrontendKind {
        self.direct().map_or(FrontendKind::Service, |it| it.kind)
    }

    /// Returns the name of the object's Kubernetes kind. It differs from [`Self::kind`] for kinds
    /// that policies treat as Ingresses, such as MultiClusterIngress.
    pub fn kind_name(&self) -> String {
        self.direct()
            .map_or_else(|| self.kind().to_string(), |it| it.object_kind.to_string())
    }

    pub fn meta(&self) -> &ObjectMeta {
        match self {
            Self::Service(service) => &service.metadata,
            Self::Direct(frontend, _) => &frontend.object.metadata,
        }
    }

    pub fn meta_mut(&mut self) -> &mut ObjectMeta {
        match self {
            Self::Service(service) => &mut Arc::make_mut(service).metadata,
            Self::Direct(frontend, _) => {
                &mut Arc::make_mut(&mut Arc::make_mut(frontend).object).metadata
            }
        }
    }

    pub fn name(&self) -> &str {
        self.meta().name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.meta().namespace.as_deref().unwrap_or_default()
    }

    pub fn annotations(&self) -> &StringMap {
        match self {
            Self::Service(service) => service.annotations(),
            Self::Direct(frontend, _) => frontend.object.annotations(),
        }
    }

    pub fn annotations_mut(&mut self) -> &mut StringMap {
        self.meta_mut().annotations.get_or_insert_default()
    }

    /// Returns a copy of a Service or an Ingress with its annotations replaced. For an Ingress, the
    /// values that are derived from annotations, such as its listeners, are recomputed.
    pub fn with_annotations(&self, annotations: StringMap) -> Self {
        let mut next = self.clone();
        *next.annotations_mut() = annotations;
        let (Self::Direct(live, members), Some(edited)) = (self, next.direct()) else {
            return next;
        };
        let at = members
            .iter()
            .position(|it| path(&it.object) == path(&live.object))
            .unwrap_or(0);
        let mut members = Vec::from_iter(members.iter().map(|it| DirectFrontend::clone(it)));
        members[at] = edited.clone();
        // An Ingress is on an ALB, on a load balancer that is unknown (`doubt` is set), or on a
        // load balancer of Google Cloud or Azure.
        if edited.alb_parameters.is_some() {
            members.iter_mut().for_each(alb::read_annotations);
            alb::resolve_group(&mut members);
        } else if edited.doubt.is_none() {
            members[at].access = Arc::new(listeners::on_google_or_azure(edited));
        }
        let members: Members = members.into_iter().map(Arc::new).collect();
        Self::Direct(members[at].clone(), members)
    }

    /// Returns every address in the object's status.
    pub fn addresses(&self) -> Vec<&str> {
        match self {
            Self::Service(it) => service::all_addresses(it).map(String::as_str).collect(),
            Self::Direct(it, _) => addresses(&it.object).collect(),
        }
    }

    /// Whether the object shows evidence that its load balancer exists, so that lbsteward can look
    /// it up in the cloud.
    pub fn is_built(&self) -> bool {
        self.address().is_some()
            || self
                .service()
                .is_some_and(service::is_built_without_address)
    }

    pub fn is_being_deleted(&self) -> bool {
        self.meta().deletion_timestamp.is_some()
    }

    /// Returns the first address in the object's status. For a Service, a host name is preferred.
    pub fn address(&self) -> Option<&str> {
        match self {
            Self::Service(it) => service::address(it),
            Self::Direct(it, _) => it.address(),
        }
    }
}
