//! The platforms, and how a cluster shows which one it runs on.

use serde::{Deserialize, Serialize};

use super::{aws, azure, gcp, ibm, openstack, plain, profile::Profile};
use crate::api::Infrastructure;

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

/// A platform, and whether lbsteward has been set up to read its cloud.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PlatformSetup {
    pub kind: Platform,
    /// This matters on Azure and Google Cloud. AWS is always read, and the other clouds never are.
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

    /// The profile under the default setup. A plan goes by [`PlatformSetup::profile`].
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

    /// `None` when Infrastructure does not say, as for the platform type `External`.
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
    fn a_provider_id_names_its_platform() {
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
