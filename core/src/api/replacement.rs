//! `spec.replacement`: what happens when an edit needs a new load balancer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;

/// On an IngressController: the `status.pendingReplacement.id` that may go ahead.
pub const APPROVAL: &str = "lbsteward.io/approve-replacement";

/// On an IngressController: the UID of the Service that is to keep the traffic or get it back, then a
/// space and anything that makes the request a new one.
pub const ABORT: &str = "lbsteward.io/abort-replacement";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReplacementSettings {
    /// `Manual` waits until the annotation `lbsteward.io/approve-replacement` holds
    /// `status.pendingReplacement.id`. `Automatic` goes ahead at once with what an edit says, but
    /// not with a dropped `scope: Internal`, a change that was aborted, or one to an adopted Service.
    pub approval: Approval,

    /// `BlueGreen` builds the new load balancer before it removes the old one. `Recreate` removes the
    /// old one first, and drops traffic in between.
    pub strategy: Strategy,

    /// How long the old load balancer stays after DNS has moved to the new one.
    #[schemars(length(max = 32), pattern(schema::DURATION))]
    pub drain: String,
}

choice!(Approval { Manual, Automatic });

choice!(Strategy {
    BlueGreen,
    Recreate,
});

impl Default for ReplacementSettings {
    fn default() -> Self {
        Self {
            approval: Approval::Manual,
            strategy: Strategy::BlueGreen,
            drain: "5m".to_owned(),
        }
    }
}
