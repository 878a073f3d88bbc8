//! Reads the parts of an NLB or ALB (its listeners, rules and target groups) and their tags. It
//! also decides which parts belong to a given frontend (a Service, Ingress or Gateway), because the
//! Ingresses of a group share one ALB.

use std::collections::BTreeSet;
use std::sync::Arc;

use aws_sdk_elasticloadbalancingv2::types::{Action, ActionTypeEnum, Rule, RuleCondition};
use lbsteward_core::{
    access::{Encryption, Protocol},
    api::FrontendKind,
    cloud::{CloudResource, Failure, ListedListener, Listing, Lookup, Part},
    frontend::Route,
    string_map::StringMap,
};

use super::{
    call::{BatchResults, ELB_BATCH, batched},
    client::Aws,
    described::{BalancerKind, LISTENER, ProvenBalancer, RULE, TARGET_GROUP},
    identity,
};

impl Aws {
    /// Adds the frontend's parts, with their tags, to each load balancer in `proven`. The list of
    /// parts is reused from an earlier read if there is one, but the tags are always read again.
    /// `cluster` holds this cluster's IDs.
    pub(super) async fn add_parts(
        &self,
        proven: &mut [ProvenBalancer<'_>],
        cluster: &BTreeSet<String>,
    ) {
        let mut cached: BatchResults<Arc<Listing>> = proven
            .iter()
            .filter(|it| it.described.kind != BalancerKind::Classic)
            .filter_map(|it| Some((it.balancer.summary.id.clone(), Ok(it.known_parts.clone()?))))
            .collect();
        let mut listed = self.list_uncached(proven, &cached).await;
        let mut tags = self
            .part_tags(listed.values().chain(cached.values()), &BatchResults::new())
            .await;

        // A cached part that has no entry in `tags` no longer exists, and has most likely been
        // replaced. Drop that load balancer's cached list, and list its parts again.
        let count = cached.len();
        cached.retain(|_, parts| {
            parts
                .iter()
                .flat_map(|it| it.parts.iter())
                .all(|it| tags.contains_key(&it.id))
        });
        let has_dropped_a_list = cached.len() < count;
        listed.extend(cached);
        if has_dropped_a_list {
            let again = self.list_uncached(proven, &listed).await;
            tags.extend(self.part_tags(again.values(), &tags).await);
            listed.extend(again);
        }
        for proven in proven {
            match listed.get(&proven.balancer.summary.id) {
                Some(Ok(listing)) => {
                    add_own_parts(proven, &listing.parts, &tags, cluster);
                    proven.listing = Listing::clone(listing);
                    // `is_interrupted` means that a call failed temporarily. In a cached listing,
                    // the flag refers to an earlier read. Clear it, because this read repeats the
                    // failed calls.
                    let is_cached =
                        (proven.known_parts.as_ref()).is_some_and(|it| Arc::ptr_eq(it, listing));
                    proven.listing.is_interrupted &= !is_cached;
                }
                Some(Err(failure)) => {
                    proven.unlisted = Some(failure.message.as_str().into());
                    proven.balancer.unread.push(failure.clone());
                }
                None if proven.described.kind == BalancerKind::Classic => {
                    proven.listing = classic_listing(proven);
                }
                None => proven.unlisted = Some("AWS no longer has the load balancer".into()),
            }
        }
    }

    /// Lists the parts of each NLB and ALB that is not in `known`. Returns them by load balancer
    /// ARN.
    async fn list_uncached(
        &self,
        proven: &[ProvenBalancer<'_>],
        known: &BatchResults<Arc<Listing>>,
    ) -> BatchResults<Arc<Listing>> {
        let id = |proven: &ProvenBalancer| proven.balancer.summary.id.clone();
        let to_list = || {
            proven.iter().filter(|it| {
                it.described.kind != BalancerKind::Classic
                    && !known.contains_key(&it.balancer.summary.id)
            })
        };
        let with_rules: &BTreeSet<String> = &to_list()
            .filter(|it| {
                it.lookup.frontend.kind == FrontendKind::Ingress
                    && it.described.kind == BalancerKind::Alb
            })
            .map(id)
            .collect();
        // DescribeListeners accepts only one load balancer per call.
        batched(to_list().map(id).collect(), 1, |arns| async move {
            let arn = arns.concat();
            let parts = self.list_parts(&arn, with_rules.contains(&arn)).await?;
            Ok(vec![(arn, parts.into())])
        })
        .await
    }

    /// Reads the tags of the parts in `lists`, except for the parts that are already in `known`.
    async fn part_tags(
        &self,
        lists: impl Iterator<Item = &Result<Arc<Listing>, Failure>>,
        known: &BatchResults<StringMap>,
    ) -> BatchResults<StringMap> {
        let arns = lists
            .flatten()
            .flat_map(|it| it.parts.iter())
            .map(|part| part.id.clone());
        let arns = arns.filter(|arn| !known.contains_key(arn)).collect();
        batched(arns, ELB_BATCH, |arns| self.network_tags(arns)).await
    }

    /// Lists one load balancer's listeners and the target groups that they forward to. If
    /// `with_rules` is true, the listeners' rules and their target groups are included too.
    async fn list_parts(&self, arn: &str, with_rules: bool) -> Result<Listing, Failure> {
        let request = self.network.describe_listeners().load_balancer_arn(arn);
        let listeners = self.caller.list(
            "elasticloadbalancing:DescribeListeners",
            arn,
            "the list of listeners",
            |marker| request.clone().set_marker(marker).send(),
            |page| (page.listeners, page.next_marker),
        );
        let (mut parts, mut listed, mut is_interrupted) = (Vec::new(), Vec::new(), false);
        for listener in listeners.await? {
            let Some(arn) = listener.listener_arn() else {
                continue;
            };
            parts.push(Part {
                kind: LISTENER,
                id: arn.to_owned(),
                port: listener.port(),
                targets: target_groups(listener.default_actions()),
                route: None,
            });
            let (port, defaults) = (
                listener.port().unwrap_or_default(),
                listener.default_actions(),
            );
            let protocol = listener.protocol().map_or("", |it| it.as_str());
            let mut it = ListedListener::new(port, protocol, listener.ssl_policy.as_slice());
            // Even without `with_rules`, read the rules of an HTTP listener that may only redirect
            // to HTTPS. A failure then leaves only that listener's encryption unknown.
            let may_redirect = it.protocol == Protocol::Http && !defaults.iter().any(forwards);
            let rules = match with_rules || may_redirect {
                true => self.list_rules(arn).await,
                false => Ok(Vec::new()),
            };
            match rules {
                Ok(rules) => {
                    if may_redirect && only_redirects(defaults, &rules) {
                        it.encryption = Encryption::Redirects;
                    }
                    let rules = rules.iter().filter(|_| with_rules);
                    parts.extend(rules.filter_map(|it| rule_part(it, port)));
                }
                Err(failure) if with_rules => return Err(failure),
                Err(failure) => {
                    is_interrupted |= failure.kind.is_transient();
                    it.encryption = Encryption::Unknown(failure.message.into());
                }
            }
            listed.push(it);
        }
        let groups = parts.iter().flat_map(|it| &it.targets).map(|id| Part {
            kind: TARGET_GROUP,
            id: id.clone(),
            port: None,
            targets: Vec::new(),
            route: None,
        });
        parts.extend(groups.collect::<Vec<_>>());
        parts.sort_by(|a, b| a.id.cmp(&b.id));
        parts.dedup();
        listed.sort_by_key(|it| (it.port, it.protocol));
        Ok(Listing {
            parts: parts.into(),
            listeners: listed.into(),
            attributes: None,
            is_interrupted,
        })
    }

    async fn list_rules(&self, listener: &str) -> Result<Vec<Rule>, Failure> {
        let request = self.network.describe_rules().listener_arn(listener);
        let rules = self.caller.list(
            "elasticloadbalancing:DescribeRules",
            listener,
            "the list of rules",
            |marker| request.clone().set_marker(marker).send(),
            |page| (page.rules, page.next_marker),
        );
        rules.await
    }
}

/// Builds the `Listing` of a Classic load balancer, whose description already contains its
/// listeners. Only the TLS versions and the attributes are reused from an earlier read.
fn classic_listing(proven: &ProvenBalancer) -> Listing {
    let known = proven.known_parts.as_deref();
    let mut listeners = proven.described.listeners.clone();
    listeners.sort_by_key(|it| it.port);
    for listener in listeners.iter_mut().filter(|it| !it.policies.is_empty()) {
        let mut earlier = known.into_iter().flat_map(|it| &it.listeners);
        if let Some(same) = earlier.find(|it| it.policies == listener.policies) {
            listener.encryption = same.encryption.clone();
        }
    }
    Listing {
        listeners: listeners.into(),
        attributes: known.and_then(|it| it.attributes.clone()),
        ..Listing::default()
    }
}

/// Converts a listener rule into a `Part`. Returns `None` for the default rule, which cannot be
/// tagged.
fn rule_part(rule: &Rule, port: i32) -> Option<Part> {
    let arn = rule
        .rule_arn()
        .filter(|_| rule.is_default() != Some(true))?;
    Some(Part {
        kind: RULE,
        id: arn.to_owned(),
        port: None,
        targets: target_groups(rule.actions()),
        route: Some(Box::new(route(port, rule.conditions()))),
    })
}

fn forwards(action: &Action) -> bool {
    action.r#type() == Some(&ActionTypeEnum::Forward)
}

/// Whether an HTTP listener only redirects: at least one of its actions redirects to HTTPS, and no
/// action forwards to a target.
fn only_redirects(defaults: &[Action], rules: &[Rule]) -> bool {
    let mut actions = defaults.iter().chain(rules.iter().flat_map(Rule::actions));
    let to_https = |it: &Action| it.redirect_config().and_then(|it| it.protocol()) == Some("HTTPS");
    !actions.clone().any(forwards) && actions.any(to_https)
}

/// Returns the requests that a listener rule matches.
fn route(port: i32, conditions: &[RuleCondition]) -> Route {
    // AWS returns a condition's values in its `Values` field, in its typed configuration (such as
    // `HostHeaderConfig`), or in both.
    let values = |field: &str, configured: fn(&RuleCondition) -> Option<&[String]>| {
        let conditions = conditions.iter().filter(|it| it.field() == Some(field));
        let values = conditions.flat_map(|it| [it.values(), configured(it).unwrap_or_default()]);
        values.flatten().cloned().collect()
    };
    Route {
        port,
        hosts: values("host-header", |it| Some(it.host_header_config()?.values())),
        paths: values("path-pattern", |it| {
            Some(it.path_pattern_config()?.values())
        }),
    }
}

/// Returns the ARNs of the target groups that these actions forward to, without duplicates.
fn target_groups(actions: &[Action]) -> Vec<String> {
    let groups = actions.iter().flat_map(|action| {
        let weighted = action
            .forward_config()
            .into_iter()
            .flat_map(|it| it.target_groups());
        action
            .target_group_arn()
            .into_iter()
            .chain(weighted.filter_map(|it| it.target_group_arn()))
    });
    Vec::from_iter(groups.map(str::to_owned).collect::<BTreeSet<_>>())
}

/// Records which target groups each port forwards to, in `backends`. Then selects the parts that
/// belong to the frontend, and adds them to the load balancer's `resources`.
fn add_own_parts(
    proven: &mut ProvenBalancer,
    parts: &[Part],
    tags: &BatchResults<StringMap>,
    cluster: &BTreeSet<String>,
) {
    let lookup = proven.lookup;
    let backends = parts.iter().flat_map(|it| {
        it.targets
            .iter()
            .filter_map(|group| Some((it.port?, group.clone())))
    });
    proven.balancer.backends = backends.collect();
    // `group` is set only for an ALB that an Ingress group shares. An NLB in front of that ALB has
    // the whole group's tags on all its parts, so the NLB's parts are not divided among the
    // Ingresses.
    let group = (lookup.stack.as_ref())
        .filter(|it| it.is_group && proven.described.kind == BalancerKind::Alb);
    let has_tags = |arn: &String, test: fn(&Lookup, &StringMap) -> bool| matches!(tags.get(arn), Some(Ok(tags)) if test(lookup, tags));
    let is_own_target = |arn: &String| has_tags(arn, identity::is_own_target_group);
    let is_built_by_controller = |arn: &String| has_tags(arn, identity::is_built_for);
    let is_own = |part: &Part| match (part.kind, group) {
        // Leave out a Gateway's target groups, because their tags do not come from the Gateway.
        (TARGET_GROUP, _) if lookup.frontend.kind == FrontendKind::Gateway => false,
        (TARGET_GROUP, _) => {
            is_built_by_controller(&part.id) && (group.is_none() || is_own_target(&part.id))
        }
        (_, None) => true,
        (LISTENER, Some(stack)) => part.port.is_some_and(|it| stack.ports.contains(&it)),
        // The remaining parts are the rules of a shared ALB. If a rule forwards to a target group
        // that the controller built, the rule belongs to that target group's Ingress. Any other
        // rule, such as a redirect, is recognised by the requests that it matches.
        _ if part.targets.iter().any(is_built_by_controller) => {
            part.targets.iter().any(is_own_target)
        }
        (_, Some(stack)) => {
            (part.route.as_ref()).is_some_and(|it| stack.action_routes.contains(it))
        }
    };
    for part @ Part { kind, id, .. } in parts {
        let tags = match tags.get(id) {
            Some(Ok(tags)) if is_own(part) => tags,
            Some(Err(failure)) => {
                proven.balancer.unread.push(failure.clone());
                continue;
            }
            _ => continue,
        };
        if identity::belongs_elsewhere(lookup, &proven.described.itself.tags, cluster, tags) {
            continue;
        }
        // The Ingresses of a group share the listeners, but each has its own rules and target
        // groups.
        if *kind == LISTENER || group.is_none() {
            proven.add_common(kind, id.clone(), tags.clone());
        } else {
            let own = CloudResource::exclusive(kind, id.clone(), tags.clone());
            proven.balancer.resources.push(own);
        }
    }
}

#[cfg(test)]
mod tests {
    use aws_sdk_elasticloadbalancingv2::types::RedirectActionConfig;

    use super::*;

    #[test]
    fn a_listener_redirects_only_if_an_action_leads_to_https_and_none_forwards() {
        let action = |name: &str| {
            let redirect = RedirectActionConfig::builder().protocol(name).build();
            match name {
                "forward" | "fixed-response" => Action::builder().r#type(name.into()),
                _ => Action::builder()
                    .r#type(ActionTypeEnum::Redirect)
                    .redirect_config(redirect),
            }
            .build()
        };
        let cases: [(&str, &[&str], bool); 6] = [
            ("HTTPS", &[], true),
            ("fixed-response", &["HTTPS"], true),
            ("HTTPS", &["forward"], false),
            ("forward", &["HTTPS"], false),
            ("#{protocol}", &[], false),
            ("fixed-response", &[], false),
        ];
        for (default, rules, expected) in cases {
            let built = rules
                .iter()
                .map(|it| Rule::builder().actions(action(it)).build());
            let found = only_redirects(&[action(default)], &Vec::from_iter(built));
            assert_eq!(found, expected, "default action {default}, rules {rules:?}");
        }
    }
}
