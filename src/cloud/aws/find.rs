//! Finds every load balancer that may be a frontend's. Nothing is proven here.

use std::{collections::HashMap, time::Duration};

use lbsteward_core::{
    api::FrontendKind,
    cloud::{Failure, Lookup},
};

use super::{
    client::Aws,
    described::Described,
    identity::{self, Hint},
};

/// A sweep of a few thousand load balancers takes about this long, and so shares one listing.
const LISTING_AGE: Duration = Duration::from_mins(1);
/// Only a listing shows the new NLB of a Service that has no address, so that listing has to be recent.
const LISTING_AGE_WITHOUT_ADDRESS: Duration = Duration::from_secs(2);

/// A name that is absent does not exist.
type Descriptions = HashMap<Hint, Result<Described, Failure>>;

/// One place where a frontend may have a load balancer, and what AWS has there.
pub struct Candidate {
    pub place: Place,
    pub described: Option<Result<Described, Failure>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Place {
    /// The frontend's status has this address.
    Address(String),
    /// The frontend is a Service that has an NLB and no address.
    Unpublished,
    /// The cloud controller gives a Service's load balancer this name, and no address leads to it.
    LeftBehind(String),
}

impl Aws {
    /// Returns at least one candidate for each lookup. The first is where its load balancer should be.
    pub(super) async fn find(&self, lookups: &[Lookup]) -> Vec<Vec<Candidate>> {
        let hints = lookups.iter().flat_map(addressed).map(|(_, hint)| hint);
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

    async fn describe(&self, hints: Vec<Hint>) -> Descriptions {
        let names = |is_v2: bool| {
            let hints = hints.iter().filter(|hint| hint.is_v2 == is_v2);
            hints.map(|hint| hint.name.clone()).collect()
        };
        let (classic, network) = tokio::join!(
            self.describe_classic(names(false)),
            self.describe_network(names(true))
        );
        let entry = |is_v2| move |(name, described)| (Hint { name, is_v2 }, described);
        let classic = classic.into_iter().map(entry(false));
        classic
            .chain(network.into_iter().map(entry(true)))
            .collect()
    }

    /// Returns for each lookup the names in the account that may be its load balancers'.
    async fn listed_for(
        &self,
        lookups: &[Lookup],
        described: &Descriptions,
    ) -> Vec<Result<Vec<Hint>, Failure>> {
        let absent = |lookup: &Lookup| {
            let hints = addressed(lookup).map(|(_, hint)| hint);
            Vec::from_iter(hints.filter(|it| !described.contains_key(it)))
        };
        // A reading that has failed is tried again anyway, and a listing would add to the throttling.
        let needs_listing = |lookup: &Lookup| {
            !addressed(lookup).any(|(_, hint)| matches!(described.get(&hint), Some(Err(_))))
                && (is_service(lookup) || !absent(lookup).is_empty())
        };
        if !lookups.iter().any(needs_listing) {
            return vec![Ok(Vec::new()); lookups.len()];
        }
        let max_age = match lookups.iter().any(|it| it.address.is_empty()) {
            true => LISTING_AGE_WITHOUT_ADDRESS,
            false => LISTING_AGE,
        };
        let list = self.all_balancers(|it| Hint::of(&it));
        let mut names = match self.directory.names(max_age, list).await {
            Ok(names) => names,
            Err(failure) => return vec![Err(failure); lookups.len()],
        };
        // A load balancer that is newer than the listing may be left behind before the next one.
        names.extend(described.values().flatten().map(Hint::of));
        let listed = |lookup: &Lookup| {
            let mut found = Vec::from_iter(derived(lookup).filter(|it| names.contains(it)));
            // An address is in lower case, and does not tell a Classic load balancer from an ALB.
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

    async fn unpublished(
        &self,
        lookup: &Lookup,
        listed: &Result<Vec<Hint>, Failure>,
        described: &Descriptions,
    ) -> Vec<Candidate> {
        let mut found = match listed {
            Err(failure) => vec![Err(failure.clone())],
            Ok(listed) => (listed.iter())
                .filter(|it| identity::may_be_nlb_of(lookup, it))
                .filter_map(|it| described.get(it).cloned())
                .collect(),
        };
        // Only the first letters of the Service's name are in the NLB's.
        found.retain(|it| {
            (it.as_ref().ok()).is_none_or(|it| identity::is_built_for(lookup, &it.itself.tags))
        });
        let has_its_uid = |it: &Result<Described, Failure>| {
            (it.as_ref()).is_ok_and(|it| identity::is_named_for(lookup, &it.name, &it.itself.tags))
        };
        if found.iter().any(has_its_uid) {
            found.retain(has_its_uid);
        } else if found.iter().any(Result::is_ok)
            && let Ok(vpcs) = self.vpcs().await
        {
            // With no address to go by, only the VPC tells this cluster from another of the same name.
            found.retain(|it| (it.as_ref().ok()).is_none_or(|it| vpcs.hold(it.vpc.as_ref())));
        }
        let nothing = found.is_empty().then_some(None);
        let candidate = |described| Candidate {
            place: Place::Unpublished,
            described,
        };
        let answers = found.into_iter().map(Some).chain(nothing);
        answers.map(candidate).collect()
    }
}

fn is_service(lookup: &Lookup) -> bool {
    lookup.frontend.kind == FrontendKind::Service
}

/// Returns those of the frontend's addresses that are an AWS load balancer's, each with the name that it shows.
fn addressed(lookup: &Lookup) -> impl Iterator<Item = (&String, Hint)> {
    let addresses = [&lookup.address].into_iter().chain(&lookup.other_addresses);
    addresses.filter_map(|it| Some((it, identity::hint(lookup, it)?)))
}

/// Returns the name that the cloud controller gives a Service's load balancer, in both APIs.
fn derived(lookup: &Lookup) -> impl Iterator<Item = Hint> {
    let hints = [false, true].map(|is_v2| Hint {
        name: lookup.frontend.derived_name(),
        is_v2,
    });
    hints.into_iter().filter(|_| is_service(lookup))
}

fn at_addresses(lookup: &Lookup, listed: &[Hint], described: &Descriptions) -> Vec<Candidate> {
    let candidate = |(address, hint): (&String, Hint)| {
        let asked = described.get(&hint);
        let namesakes = listed.iter().filter(|it| it.is_named(&hint.name));
        let mut namesakes = namesakes.filter_map(|it| described.get(it));
        let is_there = |it: &&Result<Described, Failure>| {
            (it.as_ref()).is_ok_and(|it| it.dns_name.eq_ignore_ascii_case(address))
        };
        let there = asked.into_iter().chain(namesakes.clone()).find(is_there);
        let answer = there.or(asked).or(namesakes.find(|it| it.is_err()));
        Candidate {
            place: Place::Address(address.clone()),
            described: answer.cloned(),
        }
    };
    let mut candidates = Vec::from_iter(addressed(lookup).map(candidate));
    if candidates.is_empty() {
        candidates.push(Candidate {
            place: Place::Address(lookup.address.clone()),
            described: None,
        });
    }
    candidates
}

/// The cloud controller neither updates nor deletes what it has built once a Service asks for another type or another
/// controller.
fn left_behind(
    lookup: &Lookup,
    listed: &Result<Vec<Hint>, Failure>,
    described: &Descriptions,
    known: &[Candidate],
) -> Vec<Candidate> {
    let answers = match listed {
        Err(failure) => Vec::from_iter(is_service(lookup).then(|| Err(failure.clone()))),
        Ok(listed) => (derived(lookup).filter(|it| listed.contains(it)))
            .filter_map(|it| described.get(&it).cloned())
            .collect(),
    };
    let known = known.iter().flat_map(|it| &it.described).flatten();
    let is_new = |answer: &Result<Described, Failure>| {
        let is_known = |it: &Described| known.clone().any(|known| known.itself.id == it.itself.id);
        !answer.as_ref().is_ok_and(is_known)
    };
    let candidate = |answer| Candidate {
        place: Place::LeftBehind(lookup.frontend.derived_name()),
        described: Some(answer),
    };
    answers.into_iter().filter(is_new).map(candidate).collect()
}
