//! Merges the results for all AWS load balancers of one Service, Ingress or Gateway into a single
//! `Reading`. An object has several load balancers if, for example, an NLB is in front of its ALB,
//! or a change of type has left the old load balancer behind.

use std::sync::Arc;

use lbsteward_core::cloud::{LoadBalancer, OtherBalancer, Reading, State};

use super::find::SearchLocation;

/// Merges `rest` into `first`, which is the result for the object's main load balancer. Each result
/// comes with the place where lbsteward looked for that load balancer.
pub fn combine(
    first: (SearchLocation, Reading),
    mut rest: Vec<(SearchLocation, Reading)>,
) -> Reading {
    let (place, reading) = first;
    let mut balancer = match reading {
        Reading::Found(balancer) => balancer,
        Reading::Failed(_) => return reading,
        Reading::Missing(ref why) | Reading::NotOwned(ref why) => {
            // The main load balancer is missing or belongs to someone else. Any other load balancer
            // of the object still receives traffic, so report that one instead, and use its `state`
            // to say what is wrong with the main one.
            let mut proven = rest.extract_if(.., |(_, it)| it.found().is_some());
            let Some((other_place, Reading::Found(mut balancer))) = proven.next() else {
                return reading;
            };
            drop(proven);
            // Its backends and parts must not be mistaken for those of the main load balancer.
            (balancer.backends, balancer.parts) = (Vec::new(), None);
            match reading {
                Reading::Missing(_) => balancer.state = State::Missing(why.clone()),
                // Both were found by name alone, so the first was never known to be the Service's.
                _ if other_place == SearchLocation::Unpublished => {}
                _ => balancer.state = State::Failed(why.clone()),
            }
            rest.insert(0, (place, reading));
            balancer
        }
    };
    for (place, reading) in rest {
        append(&mut balancer, place, reading);
    }
    Reading::Found(balancer)
}

/// Adds the result for an additional load balancer to the main `balancer`.
fn append(balancer: &mut LoadBalancer, place: SearchLocation, reading: Reading) {
    let is_left_behind = matches!(place, SearchLocation::LeftBehind(_));
    let mut access = None;
    let (id, scope) = match (reading, place) {
        (Reading::Found(mut other), _) => {
            // Skip duplicates: an NLB in front of an ALB shares the ALB's security group.
            (other.resources).retain(|it| balancer.resources.iter().all(|known| known.id != it.id));
            balancer.resources.append(&mut other.resources);
            balancer.unread.append(&mut other.unread);
            if other.parts.is_some_and(|it| it.is_interrupted) {
                Arc::make_mut(balancer.parts.get_or_insert_default()).is_interrupted = true;
            }
            access = other.summary.access;
            let doubt = access.as_ref().and_then(|it| it.scope_doubt.as_ref());
            let scope = doubt.map_or(Ok(other.summary.scope), |why| Err(why.to_string()));
            (other.summary.id, scope)
        }
        (Reading::Failed(failure), place) => {
            balancer.unread.push(failure.clone());
            let id = match place {
                SearchLocation::Address(id) | SearchLocation::LeftBehind(id) => id,
                SearchLocation::Unpublished => "an unknown address".to_owned(),
            };
            (id, Err(failure.message))
        }
        (Reading::NotOwned(why), SearchLocation::Address(id) | SearchLocation::LeftBehind(id)) => {
            (id, Err(why))
        }
        // `Unpublished` means that the NLB was found by its name alone. If such an NLB is not
        // owned, it belongs to a Service of the same name in another cluster, so it is ignored.
        (Reading::NotOwned(_), SearchLocation::Unpublished) | (Reading::Missing(_), _) => return,
    };
    balancer.summary.others.push(OtherBalancer {
        id,
        scope,
        access,
        is_left_behind,
    });
}
