//! The annotations that the AWS Load Balancer Controller has to parse. If it cannot, it builds and updates nothing.

use super::{annotations, controller::Controller};
use crate::{
    api::FrontendKind,
    frontend::{Frontend, TagsPlace, alb, service::go_boolean},
};

#[derive(Clone, Copy)]
enum Syntax {
    Pairs,
    Scheme,
    TargetType,
    Boolean,
    Networks,
    ListenPorts,
}

/// The ends of the keys, each with the form of its value.
const OF_SERVICES: [(&str, Syntax); 7] = [
    ("additional-resource-tags", Syntax::Pairs),
    ("attributes", Syntax::Pairs),
    ("target-group-attributes", Syntax::Pairs),
    ("scheme", Syntax::Scheme),
    ("nlb-target-type", Syntax::TargetType),
    ("cross-zone-load-balancing-enabled", Syntax::Boolean),
    ("access-log-enabled", Syntax::Boolean),
];
const OF_INGRESSES: [(&str, Syntax); 7] = [
    ("tags", Syntax::Pairs),
    ("load-balancer-attributes", Syntax::Pairs),
    ("target-group-attributes", Syntax::Pairs),
    ("scheme", Syntax::Scheme),
    ("target-type", Syntax::TargetType),
    ("inbound-cidrs", Syntax::Networks),
    ("listen-ports", Syntax::ListenPorts),
];

pub fn unparsable(frontend: &Frontend) -> Vec<(String, &'static str)> {
    let is_followed = frontend
        .direct()
        .is_some_and(|it| it.tags_place != TagsPlace::Nowhere);
    let (prefix, known) = match frontend.service() {
        Some(it) if Controller::of(it) == Controller::Lbc => (annotations::PREFIX, OF_SERVICES),
        None if frontend.kind() == FrontendKind::Ingress && is_followed => {
            (alb::PREFIX, OF_INGRESSES)
        }
        _ => return Vec::new(),
    };
    let check = |(end, syntax): (&str, Syntax)| {
        let key = format!("{prefix}{end}");
        let expected = syntax.expected_instead_of(frontend.annotations().get(&key)?)?;
        Some((key, expected))
    };
    known.into_iter().filter_map(check).collect()
}

impl Syntax {
    fn expected_instead_of(self, text: &str) -> Option<&'static str> {
        let mut items = text.split(',').map(str::trim).filter(|it| !it.is_empty());
        let is_pair = |item: &str| item.split_once('=').is_some_and(|(key, _)| !key.is_empty());
        let (is_valid, expected) = match self {
            Self::Pairs => (items.all(is_pair), "key=value pairs, separated by commas"),
            Self::Scheme => (
                matches!(text, "internal" | "internet-facing"),
                "internal or internet-facing",
            ),
            Self::TargetType => (matches!(text, "instance" | "ip"), "instance or ip"),
            Self::Boolean => (go_boolean(text).is_some(), "true or false"),
            Self::Networks => (
                items.all(|it| it.parse::<ipnet::IpNet>().is_ok()),
                "CIDRs, separated by commas",
            ),
            Self::ListenPorts => (
                serde_json::from_str::<Vec<std::collections::BTreeMap<String, u16>>>(text).is_ok(),
                r#"JSON such as [{"HTTPS": 443}]"#,
            ),
        };
        (!is_valid).then_some(expected)
    }
}
