//! Predicts the `loadBalancerClass` that a mutating webhook will give to a new LoadBalancer Service
//! that has none. The AWS Load Balancer Controller and EKS Auto Mode have such webhooks.
//!
//! A webhook counts only if it is certain to be called. If the API server skipped it, the Service
//! would go to the cloud controller, which builds public load balancers by default. A wrong
//! prediction could then report a public load balancer as internal.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{
        admissionregistration::v1::{
            MutatingWebhook, MutatingWebhookConfiguration, RuleWithOperations,
        },
        core::v1::Service,
    },
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::{ResourceExt, core::SelectorExt};

use crate::{
    api::validate,
    frontend::service::{is_live_load_balancer, load_balancer_class},
    platform::aws::{AUTO_MODE_CLASS, LBC_CLASS},
    string_map::StringMap,
    subject::{NAMESPACE_NAME, NamespaceMeta},
};

/// The known webhooks that set a Service's `loadBalancerClass`.
#[derive(Debug, Clone, Default)]
pub struct DefaultClass {
    /// For each MutatingWebhookConfiguration, its webhook that sets a class. The map is sorted by
    /// the configuration's name, which is the order in which the API server calls them.
    ///
    /// Manifest files can hold several copies of a configuration, such as one for each cluster. The
    /// `Vec` has an element for each copy, which is `None` if that copy sets no class. A
    /// configuration counts only if every copy is certain to set a class.
    configurations: BTreeMap<String, Vec<Option<MutatingWebhook>>>,
}

impl DefaultClass {
    /// Returns the class that the named webhook normally sets. With `--load-balancer-class`, the
    /// AWS Load Balancer Controller sets another class. That is harmless here, because the Service
    /// goes to the same controller.
    pub fn class_set_by(webhook: &str) -> Option<&'static str> {
        match webhook {
            "mservice.elbv2.k8s.aws" => Some(LBC_CLASS),
            "mservice.eks.amazonaws.com" => Some(AUTO_MODE_CLASS),
            _ => None,
        }
    }

    /// Adds one copy of a configuration. Earlier copies with the same name are kept.
    pub fn add(&mut self, configuration: MutatingWebhookConfiguration) {
        let copies = self
            .configurations
            .entry(configuration.name_any())
            .or_default();
        let mut webhooks = configuration.webhooks.into_iter().flatten();
        copies.push(webhooks.find(|it| Self::class_set_by(&it.name).is_some()));
    }

    /// Returns the Service as the API server would create it, if a webhook is certain to give it a
    /// class.
    pub fn apply_to(&self, service: &Service, namespace: &NamespaceMeta) -> Option<Service> {
        let has_class = load_balancer_class(service).is_some_and(|it| !it.is_empty());
        if has_class || !is_live_load_balancer(service) {
            return None;
        }
        let is_certain_to_set_class = |it: &Option<MutatingWebhook>| {
            it.as_ref()
                .is_some_and(|it| is_called(it, service, namespace))
        };
        let copies = self
            .configurations
            .values()
            .find(|it| it.iter().all(is_certain_to_set_class))?;
        let class = Self::class_set_by(&copies.first()?.as_ref()?.name)?;
        let mut created = service.clone();
        created.spec.as_mut()?.load_balancer_class = Some(class.to_owned());
        Some(created)
    }

    /// Sets on each Service the class that it would get. The labels of a namespace that is not in
    /// `namespaces` count as unknown.
    pub fn apply_to_all(
        &self,
        services: &mut [Service],
        namespaces: &BTreeMap<String, NamespaceMeta>,
    ) {
        for service in services {
            let name = service.namespace().unwrap_or_default();
            let missing = NamespaceMeta {
                is_missing: true,
                ..NamespaceMeta::named(&name)
            };
            if let Some(created) = self.apply_to(service, namespaces.get(&name).unwrap_or(&missing))
            {
                *service = created;
            }
        }
    }
}

/// Whether the API server is certain to run `webhook` when `service` is created.
fn is_called(webhook: &MutatingWebhook, service: &Service, namespace: &NamespaceMeta) -> bool {
    let selects = |selector: &Option<LabelSelector>, labels: &StringMap| {
        validate::selector("selector", selector).is_ok_and(|it| it.matches(labels))
    };
    // With `failurePolicy: Ignore`, a Service that is created while the controller is down gets no
    // class.
    webhook.failure_policy.as_deref() != Some("Ignore")
        && webhook.match_conditions.as_ref().is_none_or(Vec::is_empty)
        && webhook.rules.iter().flatten().any(covers_new_services)
        && selects(&webhook.object_selector, service.labels())
        && selects(&webhook.namespace_selector, &namespace.labels)
        && !(namespace.is_missing && webhook.namespace_selector.iter().any(needs_more_than_name))
}

fn covers_new_services(rule: &RuleWithOperations) -> bool {
    let has = |list: &Option<Vec<String>>, wanted: &str| {
        list.iter().flatten().any(|it| it == wanted || it == "*")
    };
    has(&rule.operations, "CREATE")
        && has(&rule.api_groups, "")
        && has(&rule.api_versions, "v1")
        && has(&rule.resources, "services")
        && rule.scope.as_deref() != Some("Cluster")
}

/// Whether the selector uses any label other than the namespace's name.
fn needs_more_than_name(selector: &LabelSelector) -> bool {
    let exact = selector.match_labels.iter().flat_map(StringMap::keys);
    let expressions = selector.match_expressions.iter().flatten();
    (exact.chain(expressions.map(|it| &it.key))).any(|key| key != NAMESPACE_NAME)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Returns the class that a Service with this spec gets. Each patch produces one copy of the
    /// webhook configuration. `is_missing` means that the namespace's labels are unknown.
    fn class(patches: &[&Value], spec: Value, is_missing: bool) -> Option<String> {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["services"]});
        let mut default_class = DefaultClass::default();
        for patch in patches {
            let mut webhook = json!({"name": "mservice.elbv2.k8s.aws", "rules": [rule]});
            json_patch::merge(&mut webhook, patch);
            default_class.add(serde_json::from_value(json!({"webhooks": [webhook]})).unwrap());
        }
        let service = json!({"metadata": {"labels": {"app": "web"}}, "spec": spec});
        let namespace = NamespaceMeta {
            is_missing,
            ..NamespaceMeta::named("shop")
        };
        let service = serde_json::from_value(service).unwrap();
        let created = default_class.apply_to(&service, &namespace)?;
        created.spec?.load_balancer_class
    }

    #[test]
    fn a_webhook_gives_its_class_only_where_it_is_certain_to_be_called() {
        let not = |key: &str, value: &str| json!({"matchExpressions": [{"key": key, "operator": "NotIn", "values": [value]}]});
        let on_update = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["services"]});
        for (patch, is_missing, expected) in [
            (json!({}), true, Some(LBC_CLASS)),
            (
                json!({"name": "mservice.eks.amazonaws.com"}),
                false,
                Some(AUTO_MODE_CLASS),
            ),
            (json!({"name": "mpod.elbv2.k8s.aws"}), false, None),
            (json!({"failurePolicy": "Ignore"}), false, None),
            (
                json!({"matchConditions": [{"name": "a", "expression": "true"}]}),
                false,
                None,
            ),
            (json!({"rules": [on_update]}), false, None),
            (json!({"objectSelector": not("app", "web")}), false, None),
            (
                json!({"objectSelector": not("app", "other")}),
                false,
                Some(LBC_CLASS),
            ),
            (
                json!({"namespaceSelector": not(NAMESPACE_NAME, "shop")}),
                false,
                None,
            ),
            (
                json!({"namespaceSelector": not(NAMESPACE_NAME, "other")}),
                true,
                Some(LBC_CLASS),
            ),
            (
                json!({"namespaceSelector": not("legacy", "true")}),
                false,
                Some(LBC_CLASS),
            ),
            (
                json!({"namespaceSelector": not("legacy", "true")}),
                true,
                None,
            ),
        ] {
            // A class is predicted only if the webhook is certain to run in every copy of the
            // configuration. The webhook of an unpatched copy always runs, so adding such a copy
            // must not change the result.
            for patches in [&[&patch][..], &[&patch, &json!({})]] {
                let given = class(patches, json!({"type": "LoadBalancer"}), is_missing);
                assert_eq!(given.as_deref(), expected, "webhook patched with {patch}");
            }
        }
    }

    #[test]
    fn a_service_of_another_type_or_with_a_class_is_left_alone() {
        let classed = json!({"type": "LoadBalancer", "loadBalancerClass": "example.com/own"});
        for spec in [json!({"type": "NodePort"}), classed] {
            assert_eq!(class(&[&json!({})], spec, false), None);
        }
    }
}
