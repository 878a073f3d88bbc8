//! Determines whether a ResourceQuota that rejects a new Service will accept it once the Services
//! that it replaces are deleted.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;

use crate::{frontend::service, tags::annotation};

/// Whether the quota has room for the rejected Service once the Services in `deleted` are gone.
///
/// `refusal` is the API server's message, in the form
/// `exceeded quota: Q, requested: R=N, used: R=N, limited: R=N`. Q is the quota's name, R is a
/// resource and N is a count. The API server checks quotas last, so this message means that nothing
/// else is wrong with the Service. For any other message, the result is false.
pub fn has_room_without(refusal: &str, deleted: &[Arc<Service>]) -> bool {
    let figures = || {
        let (_, rest) = refusal
            .split_once("exceeded quota: ")?
            .1
            .split_once(", requested: ")?;
        let (requested, rest) = rest.split_once(", used: ")?;
        let (used, limited) = rest.split_once(", limited: ")?;
        // Each part is a list of `key=value` pairs, so the parser for tags annotations can read it.
        Some([requested, used, limited].map(annotation::parse))
    };
    let Some([requested, used, limited]) = figures() else {
        return false;
    };
    let fits = |resource: &String| {
        let [requested, used, limited] =
            [&requested, &used, &limited].map(|it| it.get(resource)?.parse::<usize>().ok());
        let freed = match resource.as_str() {
            "services" | "count/services" | "services.loadbalancers" => deleted.len(),
            "services.nodeports" => deleted.iter().flat_map(|it| service::ports(it)).count(),
            _ => 0,
        };
        Some(used?.saturating_add(requested?) <= limited?.saturating_add(freed))
    };
    !requested.is_empty()
        && requested
            .keys()
            .all(|resource| fits(resource) == Some(true))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn quota_has_room_only_if_the_deleted_services_free_enough() {
        let old = json!({"spec": {"ports": [{"port": 80}, {"port": 443}]}});
        let old = [Arc::new(serde_json::from_value(old).unwrap())];
        let refusal = |resource: &str, requested: u32, used: u32, limited: u32| {
            format!(
                "services \"a\" is forbidden: exceeded quota: q, requested: {resource}={requested}, \
                 used: {resource}={used}, limited: {resource}={limited}"
            )
        };
        for (message, has_room) in [
            (refusal("services.loadbalancers", 1, 1, 1), true),
            (refusal("services.loadbalancers", 1, 2, 1), false),
            (refusal("services.nodeports", 2, 4, 4), true),
            (refusal("services.nodeports", 3, 4, 4), false),
            (refusal("pods", 1, 1, 1), false),
            (
                "services is forbidden: User cannot create".to_owned(),
                false,
            ),
        ] {
            assert_eq!(
                has_room_without(&message, &old),
                has_room,
                "wrong answer on whether deleting the old Service makes room after: {message}"
            );
        }
    }
}
