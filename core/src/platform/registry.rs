//! Lists the supported platforms, and maps each to its [`Profile`], which describes its annotations
//! and controllers. It also detects the platform from OpenShift's Infrastructure or from a Node's
//! providerID.

use serde::{Deserialize, Serialize};

use super::{aws, azure, gcp, ibm, openstack, plain, profile::Profile};
use crate::api::Infrastructure;

/// The platform that a cluster runs on. The variant `None` covers bare metal and every platform
/// that is not listed.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Platform {
    Aws,
    Azure,
    Gcp,
    OpenStack,
    Ibm,
    PowerVs,
    VSphere,
    #[default]
    None,
}

/// A platform, and whether lbsteward is configured to call its cloud's API.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PlatformSetup {
    pub kind: Platform,
    /// Whether lbsteward calls the API of Azure or Google Cloud. The field is ignored on other
    /// platforms. lbsteward always calls the API on AWS, and calls no API on the remaining
    /// platforms.
    pub uses_cloud_api: bool,
}

impl PlatformSetup {
    pub fn profile(self) -> &'static Profile {
        match self.kind {
            Platform::Azure if self.uses_cloud_api => &azure::PROFILE,
            Platform::Gcp if self.uses_cloud_api => &gcp::PROFILE,
            kind => kind.profile(),
        }
    }
}

impl std::fmt::Display for PlatformSetup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.kind.fmt(f)
    }
}

impl From<Platform> for PlatformSetup {
    fn from(kind: Platform) -> Self {
        kind.with_cloud_api(false)
    }
}

impl Platform {
    /// All platforms.
    pub const NAMED: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub fn of_name(name: &str) -> Option<Self> {
        Self::NAMED
            .iter()
            .copied()
            .find(|it| it.to_string() == name)
    }

    pub fn with_cloud_api(self, uses_cloud_api: bool) -> PlatformSetup {
        PlatformSetup {
            kind: self,
            uses_cloud_api,
        }
    }

    /// Returns the profile that applies when the API of Azure or Google Cloud is not configured.
    /// Code that plans writes must use [`PlatformSetup::profile`] instead.
    pub fn profile(self) -> &'static Profile {
        match self {
            Self::Aws => &aws::PROFILE,
            Self::Azure => &const { azure::PROFILE.without_cloud_api() },
            Self::Gcp => &const { gcp::PROFILE.without_cloud_api() },
            Self::OpenStack => &openstack::PROFILE,
            Self::Ibm => &ibm::PROFILE,
            Self::PowerVs => &ibm::POWERVS,
            Self::VSphere => &plain::VSPHERE,
            Self::None => &plain::PROFILE,
        }
    }

    /// Returns the platform that OpenShift's Infrastructure reports. Returns `None` if its type is
    /// absent or identifies no known platform, as with OpenShift's platform type `External`.
    pub fn of_infrastructure(infrastructure: &Infrastructure) -> Option<Self> {
        let name = infrastructure.status.platform_status.kind.as_deref()?;
        Self::find(|profile| profile.openshift_names.contains(&name))
    }

    pub fn of_provider_id(provider_id: &str) -> Option<Self> {
        let (scheme, _) = provider_id.split_once("://")?;
        Self::find(|profile| profile.provider_id_schemes.contains(&scheme))
    }

    fn find(matches: impl Fn(&Profile) -> bool) -> Option<Self> {
        Self::NAMED
            .iter()
            .copied()
            .find(|platform| matches(platform.profile()))
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn the_platform_is_detected_from_a_provider_id() {
        for (provider_id, expected) in [
            ("aws:///us-east-1a/i-0abc", Some(Platform::Aws)),
            ("azure:///subscriptions/s/vm", Some(Platform::Azure)),
            ("gce://project/zone/vm", Some(Platform::Gcp)),
            ("openstack://region/id", Some(Platform::OpenStack)),
            ("ibm://account///cluster/id", Some(Platform::Ibm)),
            ("ibmpowervs://region/zone/id", Some(Platform::PowerVs)),
            ("vsphere://4203", Some(Platform::VSphere)),
            ("kind://docker/kind/node", None),
            ("", None),
        ] {
            assert_eq!(Platform::of_provider_id(provider_id), expected);
        }
    }
}
