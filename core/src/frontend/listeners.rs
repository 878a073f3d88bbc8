//! Reads the listeners that an Ingress or a Gateway declares. This file covers the Gateway API's
//! `spec.listeners`, which all controllers share, and the load balancers of Google Cloud and Azure.
//! `alb_access.rs` covers the settings that are specific to AWS.

use kube::{ResourceExt, core::DynamicObject};

use super::{
    direct::DirectFrontend,
    objects::{ObjectKind, items},
    table::ScopeRule,
};
use crate::{
    access::{Access, Encryption, Listener, Origin, Protocol, Sources},
    api::Setting,
};

const ALLOW_HTTP: &str = "kubernetes.io/ingress.allow-http";
const APPLICATION_GATEWAY_PORT: &str = "appgw.ingress.kubernetes.io/override-frontend-port";
const NOT_READ: &str = "lbsteward does not read the settings of this controller";

/// Returns the listeners in a Gateway's spec, each with the given `sources`. `tls` supplies the
/// encryption of a listener that terminates TLS.
pub(super) fn gateway_listeners(
    gateway: &DynamicObject,
    sources: &Sources,
    tls: impl Fn(&Listener) -> Encryption,
) -> Access {
    let spec = &gateway.data["spec"];
    let listeners = items(&spec["listeners"]).iter().filter_map(|it| {
        let port = it["port"].as_i64()?.try_into().ok()?;
        let protocol = Protocol::of_name(it["protocol"].as_str().unwrap_or_default());
        let listener = Listener::declared(port, protocol, sources.clone());
        let encryption = match protocol {
            Protocol::Tls if it["tls"]["mode"] == "Passthrough" => Encryption::PassedThrough,
            Protocol::Https | Protocol::Tls => tls(&listener),
            Protocol::Http => Encryption::Unknown("its routes decide whether it redirects".into()),
            _ => Encryption::PassedThrough,
        };
        Some(listener.encrypted(encryption))
    });
    let mut listeners = Vec::from_iter(listeners);
    // A Gateway may list the same port several times, once for each host name.
    listeners.sort_by_key(|it| (it.port, it.protocol));
    listeners.dedup();
    let from = spec["allowedListeners"]["namespaces"]["from"].as_str();
    Access {
        listeners,
        doubt: from
            .filter(|it| *it != "None")
            .map(|_| "ListenerSets may add listeners".into()),
        ..Access::default()
    }
}

/// Returns the listeners of an Ingress or a Gateway on a Google Cloud or Azure load balancer. Such
/// an object has no list of allowed sources, so every address counts as allowed. An Ingress is
/// assumed to listen on ports 80 and 443, unless its annotations say otherwise.
pub(super) fn on_google_or_azure(frontend: &DirectFrontend) -> Access {
    let (kind, object) = (frontend.object_kind, &*frontend.object);
    let is_application_gateway = frontend.rule == Some(ScopeRule::ApplicationGateway);
    let everyone = Sources::default().with_everyone(Origin::Listed, false);
    let unknown = || Encryption::Unknown(NOT_READ.into());
    let annotation = |key| object.annotations().get(key);
    let mut access = match kind {
        ObjectKind::Gateway => gateway_listeners(object, &everyone, |_| unknown()),
        _ => {
            let mut ports = vec![(80, Protocol::Http), (443, Protocol::Https)];
            ports.retain(|it| it.0 != 80 || annotation(ALLOW_HTTP).is_none_or(|it| it != "false"));
            let port = annotation(APPLICATION_GATEWAY_PORT).filter(|_| is_application_gateway);
            if let Some(port) = port.and_then(|it| it.parse().ok()) {
                ports = vec![(port, Protocol::Tcp)];
            }
            let listener = |(port, protocol)| {
                Listener::declared(port, protocol, everyone.clone()).encrypted(unknown())
            };
            Access {
                listeners: ports.into_iter().map(listener).collect(),
                ..Access::default()
            }
        }
    };
    access
        .settings
        .insert(Setting::AccessLogs, Err(NOT_READ.into()));
    access
}
