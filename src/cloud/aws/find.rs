//! Finds the AWS load balancers that may belong to a frontend (a Service, Ingress or Gateway). It
//! looks them up by the addresses in the frontend's status, and by the names that controllers
//! generate. The results are only candidates; `identity` checks who owns them.

use std::{collections::HashMap, time::Duration};

use lbsteward_core::{
    api::FrontendKind,
    cloud::{Failure, Lookup},
};

use super::{
    client::Aws,
    described::BalancerDescription,
    identity::{self, NameHint},
};

/// How long a listing of the account's load balancer names is reused. The periodic re-read of a few
/// thousand load balancers takes about this long, so it needs only one listing.
const LISTING_MAX_AGE: Duration = Duration::from_mins(1);
/// The shorter limit on a listing's age that applies if a Service has no address. Such a Service's
/// new NLB can be found only in a listing, so the listing must be recent.
const LISTING_MAX_AGE_WITHOUT_ADDRESS: Duration = Duration::from_secs(2);

/// Load balancer descriptions by name. If a requested name has no entry, that load balancer does
/// not exist.
type Descriptions = HashMap<NameHint, Result<BalancerDescription, Failure>>;

/// A load balancer that may belong to a frontend.
pub struct Candidate {
    pub place: SearchLocation,
    /// What AWS returned, or `None` if there is no such load balancer.
    pub described: Option<Result<BalancerDescription, Failure>>,
}

/// Where lbsteward looked for a candidate load balancer.
#[derive(Debug, Clone, PartialEq)]
pub enum SearchLocation {
    /// At this address, which is in the frontend's status.
    Address(String),
    /// Among the account's NLBs, because the frontend is a Service with no address in its status.
    Unpublished,
    /// Under this name, which the cloud controller derives from the Service's UID. No address in
    /// the Service's status points to this load balancer.
    LeftBehind(String),
}

impl Aws {
    /// Returns at least one candidate for each lookup. The first candidate is the frontend's main
    /// load balancer, even if AWS does not have it.
    pub(super) async fn find(&self, lookups: &[Lookup]) -> Vec<Vec<Candidate>> {
        let hints = lookups
            .iter()
            .flat_map(names_in_addresses)
            .map(|(_, hint)| hint);
        let mut described = self.describe(hints.collect()).await;
        let listed = self.listed_for(lookups, &described).await;
        let further = listed.iter().flatten().flatten();
        let further = further.filter(|it| !described.contains_key(it));
        let further = self.describe(further.cloned().collect()).await;
        described.extend(further);

        let mut all = Vec::new();
        for (lookup, listed) in lookups.iter().zip(&listed) {
            let mut candidates = match lookup.address.is_empty() {
                true => self.unpublished(lookup, listed, &described).await,
                false => at_addresses(lookup, listed.as_deref().unwrap_or_default(), &described),
            };
            candidates.extend(left_behind(lookup, listed, &described, &candidates));
            all.push(candidates);
        }
        all
    }

    async fn describe(&self, hints: Vec<NameHint>) -> Descriptions {
        let names = |is_v2: bool| {
            let hints = hints.iter().filter(|hint| hint.is_v2 == is_v2);
            hints.map(|hint| hint.name.clone()).collect()
        };
        let (classic, network) = tokio::join!(
            self.describe_classic(names(false)),
            self.describe_network(names(true))
        );
        let entry = |is_v2| move |(name, described)| (NameHint { name, is_v2 }, described);
        let classic = classic.into_iter().map(entry(false));
        classic
            .chain(network.into_iter().map(entry(true)))
            .collect()
    }

    /// For each lookup, searches the names of all load balancers in the account, and returns those
    /// that may belong to the lookup's frontend. `described` holds the load balancers that were
    /// already looked up by address.
    async fn listed_for(
        &self,
        lookups: &[Lookup],
        described: &Descriptions,
    ) -> Vec<Result<Vec<NameHint>, Failure>> {
        let absent = |lookup: &Lookup| {
            let hints = names_in_addresses(lookup).map(|(_, hint)| hint);
            Vec::from_iter(hints.filter(|it| !described.contains_key(it)))
        };
        // A Service needs the listing, because it may have a load balancer that is not in its
        // status. An Ingress or Gateway needs it only if an address led to no load balancer. A
        // lookup whose describe call failed never needs it: that lookup is retried anyway, and a
        // listing would make any throttling worse.
        let needs_listing = |lookup: &Lookup| {
            !names_in_addresses(lookup)
                .any(|(_, hint)| matches!(described.get(&hint), Some(Err(_))))
                && (is_service(lookup) || !absent(lookup).is_empty())
        };
        if !lookups.iter().any(needs_listing) {
            return vec![Ok(Vec::new()); lookups.len()];
        }
        let max_age = match lookups.iter().any(|it| it.address.is_empty()) {
            true => LISTING_MAX_AGE_WITHOUT_ADDRESS,
            false => LISTING_MAX_AGE,
        };
        let list = self.all_balancers(|it| NameHint::of(&it));
        let mut names = match self.directory.names(max_age, list).await {
            Ok(names) => names,
            Err(failure) => return vec![Err(failure); lookups.len()],
        };
        // Add the load balancers that were just described to the cached listing. One of them may be
        // newer than the listing. Unless it is added, it cannot be found once its address is
        // removed from the Service's status.
        names.extend(described.values().flatten().map(NameHint::of));
        let listed = |lookup: &Lookup| {
            let mut found = Vec::from_iter(derived_names(lookup).filter(|it| names.contains(it)));
            // A lookup by the name in an address can fail although the load balancer exists.
            // Addresses are in lower case, and look the same for a Classic load balancer and an
            // ALB. So compare the name case-insensitively, and in both APIs.
            for hint in absent(lookup) {
                names.remove(&hint);
                let namesakes = names.iter().filter(|it| it.is_named(&hint.name));
                found.extend(namesakes.cloned());
            }
            if lookup.address.is_empty() {
                let nlbs = names
                    .iter()
                    .filter(|it| identity::may_be_nlb_of(lookup, it));
                found.extend(nlbs.cloned());
            }
            Ok(found)
        };
        lookups.iter().map(listed).collect()
    }

    /// Returns the candidate NLBs of a Service that has no address in its status. If there is none,
    /// returns one candidate without a description. `listed` is the result of `listed_for`.
    async fn unpublished(
        &self,
        lookup: &Lookup,
        listed: &Result<Vec<NameHint>, Failure>,
        described: &Descriptions,
    ) -> Vec<Candidate> {
        let mut found = match listed {
            Err(failure) => vec![Err(failure.clone())],
            Ok(listed) => (listed.iter())
                .filter(|it| identity::may_be_nlb_of(lookup, it))
                .filter_map(|it| described.get(it).cloned())
                .collect(),
        };
        // The NLB's name contains only the first letters of the Service's name, so check the
        // ownership tags too.
        found.retain(|it| {
            (it.as_ref().ok()).is_none_or(|it| identity::is_built_for(lookup, &it.itself.tags))
        });
        // A name that is derived from the Service's UID is proof, so such an NLB excludes the rest.
        let is_named_for_uid = |it: &Result<BalancerDescription, Failure>| {
            (it.as_ref()).is_ok_and(|it| identity::is_named_for(lookup, &it.name, &it.itself.tags))
        };
        if found.iter().any(is_named_for_uid) {
            found.retain(is_named_for_uid);
        } else if found.iter().any(Result::is_ok)
            && let Ok(vpcs) = self.vpcs().await
        {
            // Without an address, only the VPC distinguishes this cluster from another cluster of
            // the same name.
            found
                .retain(|it| (it.as_ref().ok()).is_none_or(|it| vpcs.may_contain(it.vpc.as_ref())));
        }
        let nothing = found.is_empty().then_some(None);
        let candidate = |described| Candidate {
            place: SearchLocation::Unpublished,
            described,
        };
        let answers = found.into_iter().map(Some).chain(nothing);
        answers.map(candidate).collect()
    }
}

fn is_service(lookup: &Lookup) -> bool {
    lookup.frontend.kind == FrontendKind::Service
}

/// Returns the frontend's addresses that look like those of AWS load balancers, each with the load
/// balancer name that it contains.
fn names_in_addresses(lookup: &Lookup) -> impl Iterator<Item = (&String, NameHint)> {
    let addresses = [&lookup.address].into_iter().chain(&lookup.other_addresses);
    addresses.filter_map(|it| Some((it, identity::hint(lookup, it)?)))
}

/// Returns the name that the cloud controller gives a Service's load balancer, once for the Classic
/// API and once for the ELBv2 API. Returns nothing for an Ingress or a Gateway.
fn derived_names(lookup: &Lookup) -> impl Iterator<Item = NameHint> {
    let hints = [false, true].map(|is_v2| NameHint {
        name: lookup.frontend.derived_name(),
        is_v2,
    });
    hints.into_iter().filter(|_| is_service(lookup))
}

/// Returns a candidate for each AWS address in the frontend's status, or one candidate without a
/// description if there is no such address.
fn at_addresses(lookup: &Lookup, listed: &[NameHint], described: &Descriptions) -> Vec<Candidate> {
    let candidate = |(address, hint): (&String, NameHint)| {
        let asked = described.get(&hint);
        let namesakes = listed.iter().filter(|it| it.is_named(&hint.name));
        let mut namesakes = namesakes.filter_map(|it| described.get(it));
        let has_address = |it: &&Result<BalancerDescription, Failure>| {
            (it.as_ref()).is_ok_and(|it| it.dns_name.eq_ignore_ascii_case(address))
        };
        // Prefer the load balancer whose DNS name is this address. Otherwise use the answer for the
        // name in the address, or else a failure to describe another spelling of that name.
        let at_address = asked.into_iter().chain(namesakes.clone()).find(has_address);
        let answer = at_address.or(asked).or(namesakes.find(|it| it.is_err()));
        Candidate {
            place: SearchLocation::Address(address.clone()),
            described: answer.cloned(),
        }
    };
    let mut candidates = Vec::from_iter(names_in_addresses(lookup).map(candidate));
    if candidates.is_empty() {
        candidates.push(Candidate {
            place: SearchLocation::Address(lookup.address.clone()),
            described: None,
        });
    }
    candidates
}

/// Returns the Service's load balancers that the cloud controller has abandoned, other than those
/// in `known`. When a Service switches to another load balancer type or another controller, the
/// cloud controller neither updates nor deletes the old load balancer. If the listing failed, a
/// Service gets one candidate that holds the failure.
fn left_behind(
    lookup: &Lookup,
    listed: &Result<Vec<NameHint>, Failure>,
    described: &Descriptions,
    known: &[Candidate],
) -> Vec<Candidate> {
    let answers = match listed {
        Err(failure) => Vec::from_iter(is_service(lookup).then(|| Err(failure.clone()))),
        Ok(listed) => (derived_names(lookup).filter(|it| listed.contains(it)))
            .filter_map(|it| described.get(&it).cloned())
            .collect(),
    };
    let known = known.iter().flat_map(|it| &it.described).flatten();
    let is_new = |answer: &Result<BalancerDescription, Failure>| {
        let is_known =
            |it: &BalancerDescription| known.clone().any(|known| known.itself.id == it.itself.id);
        !answer.as_ref().is_ok_and(is_known)
    };
    let candidate = |answer| Candidate {
        place: SearchLocation::LeftBehind(lookup.frontend.derived_name()),
        described: Some(answer),
    };
    answers.into_iter().filter(is_new).map(candidate).collect()
}
