//! Makes one reading of the readings of a frontend's several load balancers.

use std::sync::Arc;

use lbsteward_core::cloud::{LoadBalancer, OtherBalancer, Reading, State};

use super::find::Place;

/// `first` is from the place where the frontend's load balancer should be.
pub fn combine(first: (Place, Reading), mut rest: Vec<(Place, Reading)>) -> Reading {
    let (place, reading) = first;
    let mut balancer = match reading {
        Reading::Found(balancer) => balancer,
        Reading::Failed(_) => return reading,
        Reading::Missing(ref why) | Reading::NotOwned(ref why) => {
            // Another one still takes traffic, so it stands in, and its state says what is wrong.
            let mut proven = rest.extract_if(.., |(_, it)| it.found().is_some());
            let Some((its_place, Reading::Found(mut balancer))) = proven.next() else {
                return reading;
            };
            drop(proven);
            (balancer.backends, balancer.parts) = (Vec::new(), None);
            match reading {
                Reading::Missing(_) => balancer.state = State::Missing(why.clone()),
                _ if its_place == Place::Unpublished => {}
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

fn append(balancer: &mut LoadBalancer, place: Place, reading: Reading) {
    let is_left_behind = matches!(place, Place::LeftBehind(_));
    let mut access = None;
    let (id, scope) = match (reading, place) {
        (Reading::Found(mut other), _) => {
            // A frontend NLB has its ALB's security group.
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
                Place::Address(id) | Place::LeftBehind(id) => id,
                Place::Unpublished => "an unknown address".to_owned(),
            };
            (id, Err(failure.message))
        }
        (Reading::NotOwned(why), Place::Address(id) | Place::LeftBehind(id)) => (id, Err(why)),
        // With no address to lead to it, it is another cluster's load balancer for a Service of the same name.
        (Reading::NotOwned(_), Place::Unpublished) | (Reading::Missing(_), _) => return,
    };
    balancer.summary.others.push(OtherBalancer {
        id,
        scope,
        access,
        is_left_behind,
    });
}
