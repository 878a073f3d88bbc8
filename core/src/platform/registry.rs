//! The platforms, and how a cluster shows which one it runs on.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{aws, azure, gcp, ibm, openstack, plain, profile::Profile};
use crate::api::Infrastructure;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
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
    None,
    /// These two are the same platforms where lbsteward is set up to read the cloud. They go by the same names.
    #[serde(rename(serialize = "azure"), skip_deserializing)]
    #[strum(to_string = "azure")]
    AzureWithApi,
    #[serde(rename(serialize = "gcp"), skip_deserializing)]
    #[strum(to_string = "gcp")]
    GcpWithApi,
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.into())
    }
}

impl Platform {
    /// Those that a user can name.
    pub const NAMED: &[Self] = &[
        Self::Aws,
        Self::Azure,
        Self::Gcp,
        Self::OpenStack,
        Self::Ibm,
        Self::PowerVs,
        Self::VSphere,
        Self::None,
    ];

    pub fn of_name(name: &str) -> Option<Self> {
        Self::NAMED
            .iter()
            .copied()
            .find(|it| it.to_string() == name)
    }

    pub fn with_api(self) -> Self {
        match self {
            Self::Azure => Self::AzureWithApi,
            Self::Gcp => Self::GcpWithApi,
            other => other,
        }
    }

    pub fn without_api(self) -> Self {
        match self {
            Self::AzureWithApi => Self::Azure,
            Self::GcpWithApi => Self::Gcp,
            other => other,
        }
    }

    pub fn profile(self) -> &'static Profile {
        match self {
            Self::Aws => &aws::PROFILE,
            Self::Azure => &azure::PROFILE,
            Self::Gcp => &gcp::PROFILE,
            Self::AzureWithApi => &azure::WITH_API,
            Self::GcpWithApi => &gcp::WITH_API,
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
