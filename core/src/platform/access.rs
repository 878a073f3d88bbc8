//! Derives the listeners that a Service declares, and the sources that each one allows. This code
//! is for platforms whose load balancers pass TCP and UDP through without terminating TLS.

use k8s_openapi::api::core::v1::{Service, ServicePort};

use super::profile::Profile;
use crate::{
    access::{Access, EVERY_IPV4, EVERY_IPV6, Listener, Origin, Protocol, Sources},
    frontend::service::{is_dual_stack, ports, source_ranges},
};

/// Returns the listener for a port whose traffic the load balancer forwards unchanged.
pub fn passed_through(port: &ServicePort, sources: &Sources) -> Listener {
    let protocol = Protocol::of_name(port.protocol.as_deref().unwrap_or("TCP"));
    Listener::declared(port.port, protocol, sources.clone())
}

/// Returns `sources`, plus all addresses of each IP family that has no range in `ranges`.
pub fn open_unlisted_family(sources: &Sources, ranges: &[&str]) -> Sources {
    let is_unlisted = |is_ipv6: bool| ranges.iter().all(|it| it.contains(':') != is_ipv6);
    let open = [
        (EVERY_IPV4, is_unlisted(false)),
        (EVERY_IPV6, is_unlisted(true)),
    ];
    sources.with(
        Origin::Unintended,
        open.iter().filter(|it| it.1).map(|it| it.0),
    )
}

impl Profile {
    /// Returns the Service's listeners, on a platform where no annotation adds allowed sources.
    pub(super) fn plain_access(&self, service: &Service) -> Access {
        self.access_with(service, &[], &[])
    }

    /// Returns the Service's listeners. `ranges` and `groups` are the sources that the platform's
    /// own annotations allow in addition to the Service's source ranges. A group is a named set of
    /// addresses, such as an Azure service tag.
    pub(super) fn access_with(
        &self,
        service: &Service,
        ranges: &[&str],
        groups: &[&str],
    ) -> Access {
        let ranges = [&source_ranges(service), ranges].concat();
        let mut sources = Sources::declared(ranges.iter().copied(), groups.iter().copied());
        if sources.is_empty() {
            sources = sources.with_everyone(Origin::Listed, is_dual_stack(service));
        } else if is_dual_stack(service) && (self.opens_unlisted_family)(service) {
            sources = open_unlisted_family(&sources, &ranges);
        }
        if (self.voids_source_ranges)(service).is_some() {
            sources = sources.with_everyone(Origin::Unintended, is_dual_stack(service));
        }
        Access {
            listeners: ports(service)
                .map(|it| passed_through(it, &sources))
                .collect(),
            ..Access::default()
        }
    }
}
