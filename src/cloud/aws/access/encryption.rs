//! Determines the oldest TLS version that each listener of an AWS load balancer accepts, by reading
//! the listener's TLS policy.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_elasticloadbalancing::types::PolicyDescription;
use lbsteward_core::{
    access::Encryption,
    api::TlsVersion,
    cloud::{Failure, ListedListener},
};

use crate::cloud::aws::{
    call::{batched, incomplete},
    client::Aws,
    described::{BalancerKind, ProvenBalancer, pairs},
};

/// The oldest TLS version that each TLS policy accepts, by policy name.
type TlsPolicies = BTreeMap<String, Encryption>;

/// Whether the listener has a TLS policy whose versions are not known yet.
fn is_unresolved(listener: &ListedListener) -> bool {
    !listener.policies.is_empty()
        && matches!(
            listener.encryption,
            Encryption::DefaultTls | Encryption::Unknown(_)
        )
}

impl Aws {
    /// Sets `encryption` on each listener whose TLS versions are not known yet. `proven` holds the
    /// load balancers whose ownership has been checked.
    pub(super) async fn add_encryption(&self, proven: &mut [ProvenBalancer<'_>]) {
        let lacking = proven.iter_mut();
        let lacking = lacking.filter(|it| it.listing.listeners.iter().any(is_unresolved));
        let (classic, elbv2): (Vec<_>, Vec<_>) =
            lacking.partition(|it| it.described.kind == BalancerKind::Classic);

        // Each Classic load balancer has its own policies, so each batch is a single name.
        let names = BTreeSet::from_iter(classic.iter().map(|it| it.described.name.clone()));
        let answers = batched(names, 1, |names| async move {
            let name = names.concat();
            let policies = self.classic_policies(&name).await?;
            Ok(vec![(name, policies)])
        })
        .await;
        for it in classic {
            let policies = it.known(answers.get(&it.described.name), "the load balancer");
            // Use the first of the listener's policies that is a TLS policy. The listener's other
            // policies are for sticky sessions.
            resolve(it, |names| match &policies {
                Ok(all) => (names.iter().find_map(|it| all.get(it)).cloned())
                    .unwrap_or_else(|| unknown_policy(names)),
                Err(why) => Encryption::Unknown(why.clone()),
            });
        }

        // NLBs and ALBs use AWS's predefined policies, which are cached in `tls_policies`.
        if elbv2.is_empty() {
            return;
        }
        let mut all = self.tls_policies.lock().await;
        let has_uncached_policy = |it: &&mut ProvenBalancer| {
            let mut names = it.listing.listeners.iter().flat_map(|it| &it.policies);
            names.any(|it| !all.contains_key(it))
        };
        let mut failure = None;
        if elbv2.iter().any(has_uncached_policy) {
            match self.predefined_policies().await {
                Ok(listed) => *all = listed,
                Err(it) => failure = Some(it),
            }
        }
        for it in elbv2 {
            let why = failure.as_ref().map(|failure| it.note_failure(failure));
            resolve(it, |names| {
                let known = names.iter().find_map(|it| all.get(it)).cloned();
                (known.or(why.clone().map(Encryption::Unknown)))
                    .unwrap_or_else(|| unknown_policy(names))
            });
        }
    }

    async fn predefined_policies(&self) -> Result<TlsPolicies, Failure> {
        let request = self.network.describe_ssl_policies();
        let policies = self.caller.list(
            "elasticloadbalancing:DescribeSSLPolicies",
            "TLS policies",
            "the list of TLS policies",
            |marker| request.clone().set_marker(marker).send(),
            |page| (page.ssl_policies, page.next_marker),
        );
        let policies = policies.await?.into_iter().filter_map(|it| {
            let oldest = oldest(it.ssl_protocols().iter().map(String::as_str))?;
            Some((it.name?, oldest))
        });
        Ok(policies.collect())
    }

    async fn classic_policies(&self, name: &str) -> Result<TlsPolicies, Failure> {
        let request = self.classic.describe_load_balancer_policies();
        let request = request.load_balancer_name(name).send();
        let action = "elasticloadbalancing:DescribeLoadBalancerPolicies";
        let output = self
            .caller
            .call(action, "Classic load balancers", request)
            .await?;
        let policies =
            (output.policy_descriptions).ok_or_else(|| incomplete("the list of policies"))?;
        let entry =
            |it: &PolicyDescription| Some((it.policy_name.clone()?, of_classic_policy(it)?));
        Ok(policies.iter().filter_map(entry).collect())
    }
}

/// Sets `encryption` on each listener whose TLS versions are not known yet. `by_names` computes the
/// value from the names of the listener's policies.
fn resolve(proven: &mut ProvenBalancer, by_names: impl Fn(&[String]) -> Encryption) {
    let listeners = proven.listing.listeners.iter_mut();
    for listener in listeners.filter(|it| is_unresolved(it)) {
        listener.encryption = by_names(&listener.policies);
    }
}

/// Returns the value for a listener whose TLS policy is missing from AWS's response.
fn unknown_policy(names: &[String]) -> Encryption {
    let why = format!(
        "AWS shows no TLS versions for the policy {:?}",
        names.join(", ")
    );
    Encryption::Unknown(why.into())
}

/// Returns the oldest of these protocol versions. SSL counts as TLS 1.0, which is the oldest
/// version that an ExposurePolicy can specify.
fn oldest<'a>(protocols: impl Iterator<Item = &'a str>) -> Option<Encryption> {
    let versions = protocols.filter_map(|it| match it {
        "SSLv2" | "SSLv3" | "TLSv1" => Some(TlsVersion::V1_0),
        "TLSv1.1" => Some(TlsVersion::V1_1),
        "TLSv1.2" => Some(TlsVersion::V1_2),
        "TLSv1.3" => Some(TlsVersion::V1_3),
        _ => None,
    });
    versions.min().map(Encryption::Tls)
}

/// Returns the oldest TLS version that a Classic load balancer's policy accepts, or `None` if it is
/// not a TLS policy. If the policy enables no protocol itself, the version comes from the name of
/// the predefined policy that it refers to.
fn of_classic_policy(policy: &PolicyDescription) -> Option<Encryption> {
    let attributes = policy.policy_attribute_descriptions().iter();
    let attributes = pairs(attributes.map(|it| (it.attribute_name(), it.attribute_value())));
    let enabled = attributes
        .iter()
        .filter(|it| it.1.eq_ignore_ascii_case("true"));
    let reference = attributes.get("Reference-Security-Policy");
    oldest(enabled.filter_map(|it| it.0.strip_prefix("Protocol-")))
        .or_else(|| Some(Encryption::of_aws_policy(Some(reference?))))
}

#[cfg(test)]
mod tests {
    use aws_sdk_elasticloadbalancing::types::PolicyAttributeDescription;

    use super::*;

    #[test]
    fn the_protocols_of_a_classic_policy_take_precedence_over_its_reference_policy() {
        let reference = (
            "Reference-Security-Policy",
            "ELBSecurityPolicy-TLS-1-2-2017-01",
        );
        let custom = [
            ("Protocol-TLSv1", "false"),
            ("Protocol-TLSv1.1", "true"),
            ("Protocol-TLSv1.2", "true"),
            reference,
        ];
        let cases: [(&[(&str, &str)], _); 4] = [
            (&custom, Some(TlsVersion::V1_1)),
            (&[reference], Some(TlsVersion::V1_2)),
            (&[("Protocol-SSLv3", "true")], Some(TlsVersion::V1_0)),
            (&[("CookieName", "session")], None),
        ];
        for (attributes, version) in cases {
            let attributes = attributes.iter().map(|&(name, value)| {
                let attribute = PolicyAttributeDescription::builder().attribute_name(name);
                attribute.attribute_value(value).build()
            });
            let policy = PolicyDescription::builder()
                .set_policy_attribute_descriptions(Some(attributes.collect()));
            assert_eq!(
                of_classic_policy(&policy.build()),
                version.map(Encryption::Tls)
            );
        }
    }
}
