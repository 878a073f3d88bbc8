//! Compiles the `Block` policies and the cluster's classes into the form that the admission policy in
//! `manifests/admission` reads.
//!
//! The result is the metadata of one empty ClusterRole; `docs/internals/admission.md` says why. Each
//! policy is an owner reference, and counts only while that is there. The annotations, all under
//! `admission.lbsteward.io/`, are lines of words, because CEL can split text but cannot parse JSON:
//!
//! ```text
//! platform                aws
//! classes.Ingress         name|word|parameters|annotation TEXT RULE sets|defaults|missing|- SCHEME|- [KEY=VALUE]...
//! classes.Gateway         the same
//! classes.configurations  NAMESPACE/NAME|* SCHEME|-
//! classes.sources         NAMESPACE/NAME|* [KEY=VALUE]...
//! UID.scopes              Internal External
//! UID.selector            KEY In|NotIn|Exists|DoesNotExist VALUE,VALUE
//! UID.internal            PORT,PORT|- RANGE,RANGE|-
//! UID.external            the same
//! UID.exceptions          NAMESPACE KIND|* NAME|* EXPIRY|never PORT,PORT|- RANGE,RANGE|- [HASHED-PART]
//! ```
//!
//! The first line of classes that fits an object counts. A line fits by the whole name of the class, by a word in
//! that name, by the kind of the object's parameters, or by how one of its annotations begins. Its next two words
//! tell whether the class's parameters set a scheme, only give a default for it, or are missing.
//!
//! The words `KEY=VALUE` tell what those parameters, or a LoadBalancerConfiguration, say about the sources. Their keys are
//! `ranges`, `prefixLists`, `groups`, `addressType`, `ipv6`, `withoutGroup`, `certificate`, `group` and `merging`.
//! A configuration also has `class`, if only Gateways of one class name it.
//!
//! An IngressController such as `shop.example.com` has Services with a hash in their names. An
//! exception for such a name ends with the part by which they are known, such as `-1a2b3c4d-lb`.
//!
//! The admission policy and the operator are upgraded at different times. So once a format is released, a new
//! rule gets a new annotation or a new key, and the words above keep their meaning.

mod classes;
mod compile;
mod format;
mod sources;

pub use compile::{Compiled, RULES, compile};
