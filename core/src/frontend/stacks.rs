//! Groups Ingresses and Gateways into stacks. A stack is the set of objects that share one cloud
//! load balancer, such as the Ingresses of an ALB group.
//!
//! Updates are incremental. To classify an object means to determine which load balancer it uses,
//! if any. An update classifies only the objects that it is given, and the other members of their
//! stacks.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::{ResourceExt, core::DynamicObject};

use super::{
    alb,
    any::Members,
    class::Classes,
    classify::{ServiceAddressLookup, classify, load_balancer_finalizers},
    direct::{DirectFrontend, TagsPlace},
    objects::{ObjectKey, ObjectKind, addresses, entries_in, object_key},
};
use crate::api::FrontendKind;

/// Identifies a stack by the kind of its members and their common [`DirectFrontend::key`].
pub type StackKey = (FrontendKind, String);

/// All stacks, with an index from each object to its stack.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stacks {
    members: BTreeMap<StackKey, Members>,
    stack_of: BTreeMap<ObjectKey, StackKey>,
    /// The addresses in the status of the members whose controller is known. Maps each address, in
    /// lower case, to the number of such members that have it.
    known_addresses: BTreeMap<String, usize>,
}

/// The stacks and objects that [`Stacks::update`] changed.
#[derive(Debug, Default)]
pub struct StackChanges {
    /// The stacks that were added or modified.
    pub stacks: BTreeSet<StackKey>,
    /// The members of every added, modified or removed stack, from before and after the update.
    pub objects: BTreeSet<ObjectKey>,
}

impl Stacks {
    pub(super) fn of(frontends: Vec<DirectFrontend>) -> Self {
        let mut stacks = Self::default();
        for (key, members) in grouped(frontends) {
            stacks.insert(key, members);
        }
        stacks
    }

    pub fn iter(&self) -> impl Iterator<Item = &Members> {
        self.members.values()
    }

    pub fn get(&self, key: &StackKey) -> Option<&Members> {
        self.members.get(key)
    }

    /// Returns the key of the object's stack, or `None` if the object has no load balancer of its
    /// own.
    pub fn key_of(&self, object: &ObjectKey) -> Option<&StackKey> {
        self.stack_of.get(object)
    }

    /// Returns each object of a namespace, or of all namespaces, with its stack.
    pub fn objects_in<'a>(
        &'a self,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = (&'a ObjectKey, &'a StackKey)> {
        let of_kind = move |kind| entries_in(&self.stack_of, kind, namespace);
        ObjectKind::FRONTENDS.into_iter().flat_map(of_kind)
    }

    /// Classifies the objects in `due` again, using their current state in `classes.objects`.
    pub fn update(
        &mut self,
        classes: Classes,
        is_service_address: ServiceAddressLookup,
        due: Vec<ObjectKey>,
    ) -> StackChanges {
        let mut changes = StackChanges::default();
        let changed_addresses = self.reclassify(classes, is_service_address, due, &mut changes);
        // A change of `known_addresses` can change the result of `is_behind_another_load_balancer`
        // for other objects with those addresses. So classify those objects again, if they are in
        // no stack or their load balancer is uncertain.
        let concerned = changed_addresses
            .iter()
            .flat_map(|it| classes.objects.with_address(it));
        let due = concerned.filter(|it| self.frontend(it).is_none_or(|it| it.doubt.is_some()));
        let due = due.cloned().collect();
        self.reclassify(classes, is_service_address, due, &mut changes);
        changes
    }

    /// Returns the members of the stack that the Ingress `new` would be in once it is created, or
    /// `None` if it would get no load balancer of its own. `newer` holds Ingresses that may have
    /// been created or edited since the last update.
    pub fn preview(
        &self,
        classes: Classes,
        is_service_address: ServiceAddressLookup,
        new: &Arc<DynamicObject>,
        newer: &[Arc<DynamicObject>],
    ) -> Option<Members> {
        let classified = |it| classify(classes, ObjectKind::Ingress, it, is_service_address);
        let key = stack_key(&classified(new)?);
        let members = self.get(&key).into_iter().flat_map(|it| it.iter());
        let all = members.map(|it| &it.object).chain(newer).chain([new]);
        let latest = BTreeMap::from_iter(all.map(|it| (object_key(ObjectKind::Ingress, it), it)));
        let frontends = latest.into_values().filter_map(classified);
        let members = frontends.filter(|it| stack_key(it) == key);
        grouped(members.collect()).next().map(|(_, it)| it)
    }

    /// Rebuilds the stacks that the objects in `due` leave, join or stay in. Returns the addresses
    /// that were added to or removed from `known_addresses` as a result.
    fn reclassify(
        &mut self,
        classes: Classes,
        is_service_address: ServiceAddressLookup,
        mut due: Vec<ObjectKey>,
        changes: &mut StackChanges,
    ) -> Vec<String> {
        let (mut seen, mut touched, mut frontends) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        while let Some(key) = due.pop() {
            if !seen.insert(key.clone()) {
                continue;
            }
            let frontend = (classes.objects.get(key.0, &key.1, &key.2))
                .and_then(|it| classify(classes, key.0, it, is_service_address))
                .filter(|it| !self.is_behind_another_load_balancer(it));
            let before = self.key_of(&key).cloned();
            for stack in before.into_iter().chain(frontend.as_ref().map(stack_key)) {
                if let (Some(members), true) = (self.get(&stack), touched.insert(stack)) {
                    due.extend(members.iter().map(|it| it.object_key()));
                }
            }
            frontends.extend(frontend);
        }

        let mut next = BTreeMap::from_iter(grouped(frontends));
        // Skip the stacks that came out unchanged.
        touched.retain(|key| next.get(key) != self.get(key));
        next.retain(|key, _| touched.contains(key));
        let all = touched.iter().filter_map(|it| self.get(it));
        let all = all.chain(next.values()).flat_map(|it| it.iter());
        (changes.objects).extend(all.clone().map(|it| it.object_key()));
        changes.stacks.extend(next.keys().cloned());
        let addresses = all.flat_map(|it| known_addresses_of(it));
        let before =
            Vec::from_iter(addresses.map(|it| (self.known_addresses.contains_key(&it), it)));

        touched.iter().for_each(|it| self.remove(it));
        for (key, members) in next {
            self.insert(key, members);
        }
        let changed_addresses = before
            .into_iter()
            .filter(|(was_known, it)| self.known_addresses.contains_key(it) != *was_known);
        changed_addresses.map(|(_, address)| address).collect()
    }

    fn frontend(&self, object: &ObjectKey) -> Option<&Arc<DirectFrontend>> {
        let members = self.get(self.key_of(object)?)?;
        members.iter().find(|it| it.object_key() == *object)
    }

    /// Whether an object with an unknown controller only publishes the address of another object's
    /// load balancer. This happens when a controller such as ingress-nginx runs behind that load
    /// balancer.
    fn is_behind_another_load_balancer(&self, frontend: &DirectFrontend) -> bool {
        let is_known = |it: &str| self.known_addresses.contains_key(&it.to_ascii_lowercase());
        frontend.doubt.is_some()
            && frontend.tags_place == TagsPlace::Nowhere
            && frontend.address().is_some()
            && addresses(&frontend.object).all(is_known)
            && load_balancer_finalizers(&frontend.object).next().is_none()
    }

    fn insert(&mut self, key: StackKey, members: Members) {
        for frontend in members.iter() {
            self.stack_of.insert(frontend.object_key(), key.clone());
            for address in known_addresses_of(frontend) {
                *self.known_addresses.entry(address).or_default() += 1;
            }
        }
        self.members.insert(key, members);
    }

    fn remove(&mut self, key: &StackKey) {
        for frontend in self.members.remove(key).iter().flat_map(|it| it.iter()) {
            self.stack_of.remove(&frontend.object_key());
            for address in known_addresses_of(frontend) {
                if let Some(count @ 2..) = self.known_addresses.remove(&address) {
                    self.known_addresses.insert(address, count - 1);
                }
            }
        }
    }
}

fn stack_key(frontend: &DirectFrontend) -> StackKey {
    (frontend.kind, frontend.key())
}

/// Returns a frontend's addresses in lower case, if its controller is known.
fn known_addresses_of(frontend: &DirectFrontend) -> impl Iterator<Item = String> {
    let known = addresses(&frontend.object).filter(|_| frontend.doubt.is_none());
    known.map(str::to_ascii_lowercase)
}

/// Groups the frontends into stacks. The members of each stack are sorted oldest first.
fn grouped(frontends: Vec<DirectFrontend>) -> impl Iterator<Item = (StackKey, Members)> {
    let mut stacks = BTreeMap::<_, Vec<_>>::new();
    for frontend in frontends {
        // Most stacks have one member. Without an explicit capacity, the first push would allocate
        // room for four.
        let members = stacks.entry(stack_key(&frontend));
        members
            .or_insert_with(|| Vec::with_capacity(1))
            .push(frontend);
    }
    stacks.into_iter().map(|(key, mut members)| {
        members.sort_by_cached_key(|it| {
            let created = it.object.creation_timestamp();
            (created.is_none(), created, it.object_key())
        });
        alb::resolve_group(&mut members);
        (key, members.into_iter().map(Arc::new).collect())
    })
}
