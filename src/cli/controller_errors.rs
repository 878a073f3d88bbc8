//! Reads the Events in which load balancer controllers report that they failed to reconcile a
//! Service, an Ingress or a Gateway.

use k8s_openapi::{api::core::v1::Event, jiff::Timestamp};
use lbsteward_core::{api::FrontendKind, sync::ControllerErrors};

use super::{
    live::{LiveCluster, list},
    output,
};
use crate::kube::{client::scoped, events::from_controllers};

impl LiveCluster<'_> {
    /// Reads the load balancer controllers' errors from Events into `self.snapshot`. If the Events
    /// cannot be listed, this only prints a warning.
    pub async fn add_controller_errors(&mut self) {
        use FrontendKind::{Gateway, Ingress, Service};
        let mut listed = ControllerErrors::default();
        for kind in [Service, Ingress, Gateway] {
            let api = scoped(&self.client, self.snapshot.only_namespace.as_deref());
            match list::<Event>(api, &from_controllers(kind)).await {
                Ok(events) => {
                    for event in &events {
                        listed.hear(event, Timestamp::now());
                    }
                }
                Err(error) => {
                    output::complain(&format!(
                        "an edit that a controller has failed to apply may not be reported: {error:#}"
                    ));
                    break;
                }
            }
        }
        listed.expire(Timestamp::now());
        self.snapshot.controller_errors = listed;
    }
}
