//! An IngressController's `spec.replacement`, which controls how lbsteward replaces a load balancer
//! that cannot be changed in place. The annotations that approve and abort a replacement are here
//! too.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema;

/// The annotation on an IngressController that approves a replacement. Its value must equal
/// `status.pendingReplacement.id`.
pub const APPROVAL: &str = "lbsteward.io/approve-replacement";

/// The annotation on an IngressController that aborts a replacement. Its value has the form `UID
/// TEXT`. `UID` identifies the Service that should keep or regain the traffic. `TEXT` is anything
/// that distinguishes this request from earlier ones, such as a timestamp.
pub const ABORT: &str = "lbsteward.io/abort-replacement";

/// How lbsteward replaces a load balancer that cannot be changed in place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReplacementSettings {
    /// Whether a replacement waits for your approval. With `Manual`, it waits until you run
    /// `lbsteward approve`, or set the annotation `lbsteward.io/approve-replacement` to the value
    /// of `status.pendingReplacement.id`. With `Automatic`, a replacement that an edit of the spec
    /// asks for starts at once.
    ///
    /// Even with `Automatic`, a replacement needs your approval in five cases: you removed
    /// `scope: Internal` instead of changing it to `External`; you aborted the change before; the
    /// Service was adopted; the change comes from a TagPolicy's annotation; or the real load
    /// balancer has another scope or type than its Service asked for.
    pub approval: Approval,

    /// The order of the steps. `BlueGreen` creates the new load balancer before it deletes the old
    /// one. `Recreate` deletes the old one first, so traffic is dropped until the new one is ready.
    pub strategy: Strategy,

    /// How long the old load balancer keeps running after DNS has moved to the new one, such as
    /// `15m`. Make it longer than your DNS TTL and your longest connection.
    #[schemars(length(max = 32), pattern(schema::DURATION))]
    pub drain: String,
}

choice!(
    /// Whether a replacement waits for approval.
    Approval { Manual, Automatic }
);

choice!(
    /// Whether the new load balancer is created before or after the old one is deleted.
    Strategy {
        BlueGreen,
        Recreate,
    }
);

impl Default for ReplacementSettings {
    fn default() -> Self {
        Self {
            approval: Approval::Manual,
            strategy: Strategy::BlueGreen,
            drain: "5m".to_owned(),
        }
    }
}
