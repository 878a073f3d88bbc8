//! A frontend as a Service, and back.

use crate::plan::existing::RETRY;
use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{LoadBalancerIngress, LoadBalancerStatus, Service, ServiceSpec, ServiceStatus},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::{ResourceExt, core::DynamicObject};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    api::DROP_RETAINED,
    frontend::{DirectFrontend, TagsHome, service},
    ledger::{LEDGER, Ledger},
    platform::{Platform, Tagging},
    string_map::StringMap,
    sync::NUDGE,
    tags::{
        annotation::{self, Spacing},
        parse_tag,
    },
};

/// On an Ingress: the tags that it would have in its annotation, if its group allowed.
const WITHHELD: &str = "lbsteward.io/withheld";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Withheld {
    pub value: String,
    /// What the annotation has in its place. Anything else there is a later edit of its owner's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left: Option<String>,
}

/// The entries of its tags annotation.
pub fn written_tags(frontend: &DirectFrontend) -> StringMap {
    tags_text(frontend)
        .map(|text| annotation::parse(text))
        .unwrap_or_default()
}

pub fn withheld(frontend: &DirectFrontend) -> BTreeMap<String, Withheld> {
    let text = frontend.object.annotations().get(WITHHELD);
    text.and_then(|it| serde_json::from_str(it).ok())
        .unwrap_or_default()
}

fn tags_text(frontend: &DirectFrontend) -> Option<&String> {
    match frontend.tags_home {
        TagsHome::Annotation(key) => frontend.object.annotations().get(key),
        TagsHome::Elsewhere(_) => None,
    }
}

/// A Service with the frontend's name, address, tags and ledger, as if nothing were withheld.
pub fn stand_in(frontend: &DirectFrontend, platform: Platform) -> Service {
    let ObjectMeta {
        name,
        namespace,
        uid,
        resource_version,
        ..
    } = frontend.object.metadata.clone();
    let annotations = frontend.object.annotations();
    let entry = LoadBalancerIngress {
        hostname: frontend.address().map(str::to_owned),
        ..LoadBalancerIngress::default()
    };
    let mut service = Service {
        metadata: ObjectMeta {
            name,
            namespace,
            uid,
            resource_version,
            ..ObjectMeta::default()
        },
        spec: Some(ServiceSpec {
            type_: Some("LoadBalancer".to_owned()),
            load_balancer_class: Some(frontend.service_class.to_owned()),
            ..ServiceSpec::default()
        }),
        status: Some(ServiceStatus {
            load_balancer: Some(LoadBalancerStatus {
                ingress: Some(vec![entry]),
            }),
            conditions: None,
        }),
    };
    let (TagsHome::Annotation(_), Some(tagging)) =
        (&frontend.tags_home, &platform.profile().tagging)
    else {
        return service;
    };
    let withheld = withheld(frontend);
    let written = written_tags(frontend);
    *service.annotations_mut() = [LEDGER, NUDGE, RETRY, DROP_RETAINED]
        .into_iter()
        .filter_map(|key| Some((key.to_owned(), annotations.get(key)?.clone())))
        .collect();
    let direct = Ledger::of(&service).unwrap_or_default().direct;
    let standing = withheld.into_iter().filter(|(key, it)| {
        written.get(key) == it.left.as_ref()
            && !direct.contains(key)
            && parse_tag(key, &it.value).is_ok()
    });
    let text = Spacing::Trimmed.rewrite(
        tags_text(frontend).map(String::as_str),
        &standing.map(|(key, it)| (key, it.value)).collect(),
        [""; 0],
    );
    service
        .annotations_mut()
        .extend(text.map(|text| (tagging.annotation.to_owned(), text)));
    service.metadata.annotations.take_if(|it| it.is_empty());
    service
}

/// The frontend with the annotations of `service`, but for those that are `withheld`.
pub fn written_back(
    frontend: &DirectFrontend,
    service: &Service,
    tagging: &Tagging,
    withheld: &BTreeMap<String, Withheld>,
) -> DynamicObject {
    let mut next = DynamicObject::clone(&frontend.object);
    let TagsHome::Annotation(home) = frontend.tags_home else {
        return next;
    };
    let left = withheld
        .iter()
        .filter_map(|(key, it)| Some((key.clone(), it.left.clone()?)))
        .collect();
    let planned = |key| service::annotation(service, key);
    for (key, value) in [
        (
            home,
            Spacing::Trimmed.rewrite(planned(tagging.annotation), &left, withheld.keys()),
        ),
        (LEDGER, planned(LEDGER).map(str::to_owned)),
        (NUDGE, planned(NUDGE).map(str::to_owned)),
        (RETRY, planned(RETRY).map(str::to_owned)),
        (
            WITHHELD,
            (!withheld.is_empty()).then(|| json!(withheld).to_string()),
        ),
    ] {
        next.annotations_mut().remove(key);
        next.annotations_mut()
            .extend(value.map(|value| (key.to_owned(), value)));
    }
    next.metadata.annotations.take_if(|it| it.is_empty());
    next
}

/// A message about the Service that stands for it, in the frontend's own terms.
pub fn reworded(message: &str, frontend: &DirectFrontend, tagging: &Tagging) -> String {
    let message = message
        .replace("the Service's ", &format!("the {}'s ", frontend.kind))
        .replace("the Service has ", &format!("the {} has ", frontend.kind))
        .replace(" of Service ", &format!(" of {} ", frontend.kind));
    match frontend.tags_home {
        TagsHome::Annotation(home) => message.replace(tagging.annotation, home),
        TagsHome::Elsewhere(_) => message,
    }
}
