//! The types of lbsteward's four custom resources, with their schemas and validation.
//!
//! The doc comments on these types and their fields become the descriptions in the CRDs. Users read
//! them in `kubectl explain` and in the API reference, so they must not use Rust's terms.

#[macro_use]
mod choice;
mod crds;
mod exposure_policy;
mod ingress_controller;
mod load_balancer;
mod node_metadata;
mod openshift;
mod policy_status;
mod providers;
mod replacement;
pub mod schema;
mod status;
mod tag_policy;
pub mod validate;

pub use crds::crds;
pub use exposure_policy::{
    Exception, ExceptionKind, ExceptionWarning, ExposurePolicy, ExposurePolicyStatus,
    IngressClassStatus, ListenerRules, Setting, TlsVersion, WarningReason,
};
pub use ingress_controller::{
    DeletionPolicy, IngressController, IngressControllerSpec, IpFamilyPolicy, Port,
    ServiceSettings, TrafficPolicy,
};
pub use load_balancer::{DnsPolicy, LoadBalancer, Scope};
pub use node_metadata::{
    MachineSource, NodeMetadata, NodeMetadataStatus, NodeProblem, OpenStackSource, ProviderIdForm,
    SecretName, VSphereSource,
};
pub use openshift::{
    Infrastructure, Network, OpenShiftConfig, dns_record_resource, native_controller_resource,
};
pub use policy_status::PolicyStatus;
pub use policy_status::PolicyViolation;
pub use providers::{
    AwsParameters, AwsType, ClassicParameters, ClientAccess, NetworkParameters, ProviderParameters,
    ProviderType, RouterProtocol, Subnets,
};
pub use replacement::{ABORT, APPROVAL, Approval, ReplacementSettings, Strategy};
pub use status::{
    Gate, IngressControllerStatus, ListenerBasis, ListenerStatus, LoadBalancerStatus,
    PendingReplacement, ReplacedService, ReplacementMethod, ReplacementPhase, ReplacementStatus,
    ScopeSource, TagStatus, UNKNOWN,
};
pub use tag_policy::{
    AnnotationRules, Coverage, DROP_RETAINED, FrontendKind, Mode, OnViolation, RequiredTag,
    TagDeletionPolicy, TagPolicy,
};
