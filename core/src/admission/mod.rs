//! Compiles the ExposurePolicies that have `onViolation: Block`, and the cluster's IngressClasses
//! and GatewayClasses, into rules that the API server can enforce. The ValidatingAdmissionPolicies
//! in `manifests/admission` read these rules.
//!
//! The rules are stored in the metadata of a ClusterRole that grants nothing
//! (`manifests/admission/rules.yaml` explains that choice). The ClusterRole has an owner reference
//! to each ExposurePolicy, and a policy is enforced only while its reference exists.
//!
//! # Format
//!
//! All annotation keys start with `admission.lbsteward.io/`. The values are lines of words
//! separated by spaces, because CEL can split text but cannot parse JSON. `UID` is the UID of an
//! ExposurePolicy, `|` separates alternatives, and `-` means "not set".
//!
//! ```text
//! platform                aws
//! classes.Ingress         name|word|parameters|annotation TEXT RULE sets|defaults|missing|- SCHEME|- [KEY=VALUE]...
//! classes.Gateway         (same format as classes.Ingress)
//! classes.configurations  NAMESPACE/NAME|* SCHEME|-
//! classes.sources         NAMESPACE/NAME|* [KEY=VALUE]...
//! UID.scopes              Internal External
//! UID.selector            KEY In|NotIn|Exists|DoesNotExist VALUE,VALUE
//! UID.internal            PORT,PORT|- RANGE,RANGE|-
//! UID.external            (same format as UID.internal)
//! UID.exceptions          NAMESPACE KIND|* NAME|* EXPIRY|never PORT,PORT|- RANGE,RANGE|- [HASHED-PART]
//! ```
//!
//! A line in `classes.Ingress` or `classes.Gateway` has the following words. The admission policy
//! uses the first line that matches the object.
//!
//! - The first two words select objects: by the whole class name (`name`), by a word in the class
//!   name (`word`), by the kind of the object's parameters (`parameters`), or by the prefix of one
//!   of its annotations (`annotation`).
//! - `RULE` specifies what the class creates, and how the scope (internal or public) is determined.
//! - The fourth word says whether the class's parameters override the object's scheme (`sets`),
//!   only give a default for it (`defaults`), or were not found (`missing`).
//! - `SCHEME` is the scheme in those parameters.
//!
//! The `KEY=VALUE` words hold the settings that affect who can connect, from a class's parameters
//! or from a LoadBalancerConfiguration. The keys are `ranges`, `prefixLists`, `groups`,
//! `addressType`, `ipv6`, `withoutGroup`, `certificate`, `group` and `merging`. A
//! LoadBalancerConfiguration also has `class` if all Gateways that use it have the same class.
//!
//! The annotations have a size limit. If a namespace's LoadBalancerConfigurations do not fit, the
//! namespace gets one `NAMESPACE/*` line, whose `SCHEME` is `unlisted` or whose `ranges` allow
//! everyone. If a policy's exceptions do not fit, `UID.exceptions` is the single word `truncated`.
//!
//! Some IngressController names, such as `shop.example.com`, cannot be used in a Service name, so
//! their Services get a name with a hash in it. An exception for such an IngressController ends
//! with `HASHED-PART`, the text that identifies those Services, such as `-1a2b3c4d-lb`.
//!
//! The admission policy and the operator are upgraded at different times. So once a word of this
//! format is in a release, never change its meaning. Give a new rule a new annotation or a new key.

mod classes;
mod compile;
mod format;
mod sources;

pub use compile::{CompiledRules, RULES, compile};
