//! Predicts the listeners that the AWS Load Balancer Controller creates for an Ingress group or a
//! Gateway: their ports, allowed sources and TLS versions. The input is the Ingresses' annotations
//! and IngressClassParams, or the Gateway's LoadBalancerConfigurations. This file also detects
//! incomplete settings that would make the controller fail.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use super::{
    alb_parts::{CERTIFICATE_FIELDS, PREFIX, PREFIX_LIST_FIELDS, listen_ports, setting},
    direct::DirectFrontend,
    listeners::gateway_listeners,
    objects::items,
    service::{go_boolean, list},
};
use crate::{
    access::{Access, Encryption, Listener, Origin, Protocol, Sources},
    api::{Scope, Setting},
    string_map::StringMap,
    tags::annotation::Spacing,
};

pub const ACCESS_LOGS: &str = "access_logs.s3.enabled";
pub const DELETION_PROTECTION: &str = "deletion_protection.enabled";
const DENY_IPV6_GATEWAY: &str = "ipv6.deny_all_igw_traffic";

/// Parses an annotation that lists load balancer attributes as `key=value` pairs.
pub fn attributes(text: Option<&str>) -> StringMap {
    Spacing::Trimmed.parse(text.unwrap_or_default())
}

/// Returns an [`Access`] with no listeners, and with the settings that these ALB or NLB attributes
/// specify.
pub fn with_attributes(attributes: &StringMap) -> Access {
    let is_on = |key| Ok(attributes.get(key).and_then(|it| go_boolean(it)) == Some(true));
    Access {
        settings: BTreeMap::from([
            (Setting::AccessLogs, is_on(ACCESS_LOGS)),
            (Setting::DeletionProtection, is_on(DELETION_PROTECTION)),
        ]),
        ..Access::default()
    }
}

/// Returns an error message if the attributes enable logs but specify no S3 bucket. AWS rejects
/// that combination.
pub fn lacks_bucket(attributes: &StringMap) -> Option<String> {
    let on = attributes
        .iter()
        .filter(|(_, value)| go_boolean(value) == Some(true));
    let mut buckets =
        on.filter_map(|(name, _)| Some(format!("{}.s3.bucket", name.strip_suffix(".s3.enabled")?)));
    let bucket = buckets.find(|it| attributes.get(it).is_none_or(String::is_empty))?;
    Some(format!(
        "logs are enabled, but the attribute {bucket} is not set"
    ))
}

/// Whether a load balancer with this `ipAddressType` accepts IPv6 clients.
pub fn has_ipv6(address_type: Option<&str>) -> bool {
    address_type.is_some_and(|it| it.starts_with("dualstack"))
}

/// Whether the attributes contain `ipv6.deny_all_igw_traffic=false`. IPv6 addresses are globally
/// routable, so with that attribute the internet can reach a dual-stack load balancer even if it is
/// internal.
pub fn opens_ipv6(attributes: &StringMap) -> bool {
    attributes
        .get(DENY_IPV6_GATEWAY)
        .and_then(|it| go_boolean(it))
        == Some(false)
}

/// The remedy for a load balancer for which [`opens_ipv6`] is true.
pub const CLOSE_IPV6: &str = "drop the attribute ipv6.deny_all_igw_traffic=false or set it to true, as it lets the internet in over IPv6";

/// The source settings that an object specifies for one port.
#[derive(Default)]
struct SourceSettings<'a> {
    ranges: Vec<&'a str>,
    prefix_lists: Vec<&'a str>,
    /// The user's own security groups. If there are any, the controller ignores `ranges` and
    /// `prefix_lists`, although [`Self::sources`] still reports them.
    groups: Vec<&'a str>,
}

impl SourceSettings<'_> {
    /// Returns the allowed sources. If the object specifies none, every address is allowed.
    fn sources(&self, has_ipv6: bool) -> Sources {
        let named = self.groups.iter().chain(&self.prefix_lists).copied();
        let ranges = self.ranges.iter().copied();
        let sources = Sources::declared(ranges.filter(|it| has_ipv6 || !it.contains(':')), named);
        match sources.is_empty() && self.ranges.is_empty() {
            true => sources.with_everyone(Origin::Listed, has_ipv6),
            false => sources,
        }
    }
}

/// An Ingress and the spec of its IngressClassParams, whose fields override its annotations.
struct IngressSettings<'a>(&'a DirectFrontend, &'a Value);

impl<'a> IngressSettings<'a> {
    /// Returns the IngressClassParams field `field` if it is set, and otherwise the annotation
    /// `alb.ingress.kubernetes.io/SUFFIX`. Pass an empty `field` to read only the annotation.
    fn text(&self, field: &str, suffix: &str) -> Option<&'a str> {
        let fixed = self.1[field].as_str().filter(|it| !it.is_empty());
        fixed.or(setting(&self.0.object, suffix).map(String::as_str))
    }

    /// Like [`Self::text`], but for a list. The first of `fields` that is not empty is used.
    fn list(&self, fields: &[&str], suffix: &str) -> Vec<&'a str> {
        let mut fixed = fields.iter().map(|it| texts(&self.1[it]));
        let annotated =
            || list(setting(&self.0.object, suffix).map_or("", String::as_str)).collect();
        fixed.find(|it| !it.is_empty()).unwrap_or_else(annotated)
    }
}

fn texts(list: &Value) -> Vec<&str> {
    items(list).iter().filter_map(Value::as_str).collect()
}

fn attribute_list(list: &Value) -> impl Iterator<Item = (String, String)> {
    let pair = |it: &Value| Some((it["key"].as_str()?.into(), it["value"].as_str()?.into()));
    items(list).iter().filter_map(pair)
}

/// Computes the listeners of each Ingress in a group. The settings for each port are merged across
/// the group, so an Ingress that specifies none gets those of the other Ingresses.
pub(super) fn resolve_group_access(group: &mut [DirectFrontend]) {
    let members = group
        .iter()
        .filter_map(|it| Some(IngressSettings(it, it.alb_parameters.as_deref()?)));
    let members = Vec::from_iter(members);
    let Some(first) = members.first() else { return };
    let first_value = |field, suffix| members.iter().find_map(|it| it.text(field, suffix));
    let all_values = |suffix| Vec::from_iter(members.iter().flat_map(|it| it.list(&[], suffix)));
    let is_dual_stack = has_ipv6(first_value("ipAddressType", "ip-address-type"));
    let redirects = first_value("sslRedirectPort", "ssl-redirect").is_some();
    let annotated = members
        .iter()
        .map(|it| it.text("", "load-balancer-attributes"));
    let mut alb_attributes = StringMap::from_iter(annotated.flat_map(attributes));
    alb_attributes.extend(attribute_list(&first.1["loadBalancerAttributes"]));
    let (groups, nlb_groups) = (
        all_values("security-groups"),
        all_values("frontend-nlb-security-groups"),
    );

    // The protocol, the allowed sources and the TLS policy of each port.
    let mut ports = BTreeMap::<i32, (Protocol, SourceSettings, Option<&str>)>::new();
    for member in &members {
        for (port, protocol) in listen_ports(&member.0.object, member.1) {
            let initial = || {
                (
                    protocol,
                    SourceSettings {
                        groups: groups.clone(),
                        ..SourceSettings::default()
                    },
                    None,
                )
            };
            let (_, asked, policy) = ports.entry(port).or_insert_with(initial);
            asked
                .ranges
                .extend(member.list(&["inboundCIDRs"], "inbound-cidrs"));
            let lists = member.list(PREFIX_LIST_FIELDS, "security-group-prefix-lists");
            asked.prefix_lists.extend(lists);
            *policy = policy.or(member.text("sslPolicy", "ssl-policy"));
        }
    }
    let listener =
        |(&port, (protocol, asked, policy)): (&i32, &(Protocol, SourceSettings, Option<&str>))| {
            Listener::declared(port, *protocol, asked.sources(is_dual_stack)).encrypted(
                match protocol {
                    Protocol::Https => Encryption::of_aws_policy(*policy),
                    _ if redirects => Encryption::Redirects,
                    _ => Encryption::Plain,
                },
            )
        };
    let listeners = Vec::from_iter(ports.iter().map(listener));
    let nlb_attributes = attributes(first_value("", "frontend-nlb-attributes"));
    let nlb_ports = Vec::from_iter(members.iter().map(nlb_ports));
    // The NLB in front of the ALB uses the ALB's security groups, unless others are specified. So
    // an NLB port gets the sources of the ALB listener with the same port number. If there is no
    // such listener, it gets those of the listener to which it forwards, because the NLB preserves
    // the client's IP address.
    let nlb_listener = |(&port, target): (&i32, &i32)| {
        let alb = listeners.iter().find(|it| it.port == port);
        let alb = alb.or(listeners.iter().find(|it| it.port == *target));
        let sources = match nlb_groups.is_empty() {
            true => alb.map(|it| it.sources.clone()).unwrap_or_default(),
            false => Sources::declared([], nlb_groups.iter().copied()),
        };
        Listener::declared(port, Protocol::Tcp, sources)
    };
    let nlb_listeners = Vec::from_iter(
        BTreeMap::from_iter(nlb_ports.iter().flatten())
            .into_iter()
            .map(nlb_listener),
    );
    // Returns one Ingress's share of the group's listeners: those on the ports in `own`.
    let share = |listeners: &[Listener], own: BTreeSet<i32>, attributes: &StringMap| {
        let (own, others): (Vec<_>, Vec<_>) =
            listeners.iter().partition(|it| own.contains(&it.port));
        Access {
            listeners: own.into_iter().cloned().collect(),
            others_ports: others.iter().map(|it| it.port).collect(),
            ..with_attributes(attributes)
        }
    };
    let (alb_is_open, nlb_is_open) = (opens_ipv6(&alb_attributes), opens_ipv6(&nlb_attributes));
    let ingresses = group.iter_mut().filter(|it| it.alb_parameters.is_some());
    for (ingress, nlb_ports) in ingresses.zip(nlb_ports) {
        ingress.access = Arc::new(share(
            &listeners,
            ingress.stack.ports.clone(),
            &alb_attributes,
        ));
        ingress.frontend_nlb_access = (ingress.frontend_nlb.is_some()).then(|| {
            let access = share(
                &nlb_listeners,
                nlb_ports.keys().copied().collect(),
                &nlb_attributes,
            );
            Arc::new(Access {
                alb_ports: nlb_ports,
                ..access
            })
        });
        if is_dual_stack && alb_is_open {
            ingress.open_over_ipv6();
        }
        if is_dual_stack && nlb_is_open {
            ingress.frontend_nlb = ingress.frontend_nlb.map(|_| Some(Scope::External));
        }
    }
}

/// Returns a message for each incomplete setting of an Ingress group, such as access logs without
/// an S3 bucket. The controller stops reconciling a group that has such a setting. An HTTPS
/// listener without a certificate is reported too, although the controller may discover one.
pub fn incomplete(group: &[Arc<DirectFrontend>]) -> Vec<String> {
    let members = Vec::from_iter(
        group
            .iter()
            .filter_map(|it| Some(IngressSettings(it, it.alb_parameters.as_deref()?))),
    );
    let annotated = members
        .iter()
        .flat_map(|it| attributes(it.text("", "load-balancer-attributes")));
    let fixed = members
        .iter()
        .take(1)
        .flat_map(|it| attribute_list(&it.1["loadBalancerAttributes"]));
    let mut problems = Vec::from_iter(lacks_bucket(&annotated.chain(fixed).collect()));
    let listeners = members.iter().flat_map(|it| &it.0.access.listeners);
    let secure = BTreeSet::from_iter(
        listeners
            .filter(|it| it.protocol == Protocol::Https)
            .map(|it| it.port),
    );
    let mut redirects = members
        .iter()
        .filter_map(|it| it.text("sslRedirectPort", "ssl-redirect"));
    if let Some(port) = redirects.find(|it| !it.parse().is_ok_and(|it| secure.contains(&it))) {
        problems.push(format!(
            "ssl-redirect needs an HTTPS listener on port {port}"
        ));
    }
    for member in &members {
        let method = member.text("", "auth-type").filter(|it| *it != "none");
        let provider = method
            .map(|it| format!("auth-idp-{it}"))
            .filter(|it| member.text("", it).is_none());
        problems.extend(provider.map(|it| format!("auth-type needs annotation {PREFIX}{it} too")));
        let entries =
            serde_json::from_str(member.text("", "mutual-authentication").unwrap_or_default());
        let lacks_store = |it: &Value| {
            it["mode"] == "verify" && it["trustStore"].as_str().is_none_or(str::is_empty)
        };
        if entries.is_ok_and(|it: Value| items(&it).iter().any(lacks_store)) {
            problems.push("mutual authentication in the mode verify needs a trustStore".to_owned());
        }
    }
    let has_certificate =
        |it: &IngressSettings| !it.list(CERTIFICATE_FIELDS, "certificate-arn").is_empty();
    if !secure.is_empty() && !members.iter().any(has_certificate) {
        problems.push(
            "an HTTPS listener needs a certificate, and the controller may find none".to_owned(),
        );
    }
    problems
}

/// Whether the Ingress's IngressClassParams override the annotation `key` with something other than
/// `value`. If `attribute` is given, only that load balancer attribute is compared.
pub fn is_overruled(
    ingress: &DirectFrontend,
    key: &str,
    attribute: Option<&str>,
    value: &str,
) -> bool {
    const FIELDS: [(&str, &[&str]); 11] = [
        ("scheme", &["scheme"]),
        ("ip-address-type", &["ipAddressType"]),
        ("ssl-policy", &["sslPolicy"]),
        ("ssl-redirect", &["sslRedirectPort"]),
        ("inbound-cidrs", &["inboundCIDRs"]),
        ("security-group-prefix-lists", PREFIX_LIST_FIELDS),
        ("certificate-arn", CERTIFICATE_FIELDS),
        ("target-type", &["targetType"]),
        ("wafv2-acl-arn", &["wafv2AclArn"]),
        ("wafv2-acl-name", &["wafv2AclName"]),
        ("load-balancer-attributes", &["loadBalancerAttributes"]),
    ];
    let row = FIELDS
        .iter()
        .find(|it| key.strip_prefix(PREFIX) == Some(it.0));
    let Some((parameters, (_, fields))) = ingress.alb_parameters.as_deref().zip(row) else {
        return false;
    };
    fields.iter().any(|field| {
        let fixed = &parameters[field];
        if let Some(name) = attribute {
            return attribute_list(fixed).any(|it| it.0 == name && it.1 != value);
        }
        let fixed = BTreeSet::from_iter(
            texts(fixed)
                .into_iter()
                .chain(fixed.as_str().filter(|it| !it.is_empty())),
        );
        !fixed.is_empty() && fixed != list(value).collect()
    })
}

/// Maps each port that an Ingress declares on the NLB in front of its ALB to the ALB port to which
/// it forwards. By default, each port of the Ingress forwards to the same port number.
fn nlb_ports(member: &IngressSettings) -> BTreeMap<i32, i32> {
    let pairs = attributes(member.text("", "frontend-nlb-listener-port-mapping"));
    let parse = |(from, to): (&String, &String)| from.parse().ok().zip(to.parse().ok());
    match pairs.is_empty() {
        true => member.0.stack.ports.iter().map(|&it| (it, it)).collect(),
        false => pairs.iter().filter_map(parse).collect(),
    }
}

/// Sets a Gateway's listeners and settings. `configurations` holds the specs of its
/// LoadBalancerConfigurations, with the highest precedence last.
pub(super) fn describe_gateway(gateway: &mut DirectFrontend, configurations: &[&Value]) {
    let field = |name: &str| {
        let mut values = configurations.iter().map(|it| &it[name]);
        values.rfind(|it| !it.is_null()).unwrap_or(&Value::Null)
    };
    let is_dual_stack = has_ipv6(field("ipAddressType").as_str());
    let lists = configurations
        .iter()
        .map(|it| &it["loadBalancerAttributes"]);
    let merged = StringMap::from_iter(lists.flat_map(attribute_list));
    let asked = SourceSettings {
        ranges: texts(field("sourceRanges")),
        prefix_lists: texts(field("securityGroupPrefixes")),
        groups: texts(field("securityGroups")),
    };
    let mut sources = asked.sources(is_dual_stack);
    // For a Gateway, a prefix list alone does not replace the default, which allows every address.
    if asked.ranges.is_empty() && asked.groups.is_empty() {
        sources = sources.with_everyone(Origin::Listed, is_dual_stack);
    }
    // Without a security group, nothing enforces the sources.
    if field("disableSecurityGroup") == true {
        sources = sources.with_everyone(Origin::Unintended, is_dual_stack);
    }
    let tls = |listener: &Listener| {
        let key = format!("{}:{}", listener.protocol, listener.port);
        let mut entries = configurations
            .iter()
            .flat_map(|it| items(&it["listenerConfigurations"]));
        let entry = entries.rfind(|it| {
            it["protocolPort"]
                .as_str()
                .is_some_and(|it| it.eq_ignore_ascii_case(&key))
        });
        Encryption::of_aws_policy(entry.and_then(|it| it["sslPolicy"].as_str()))
    };
    gateway.access = Arc::new(Access {
        settings: with_attributes(&merged).settings,
        ..gateway_listeners(&gateway.object, &sources, tls)
    });
    if is_dual_stack && opens_ipv6(&merged) {
        gateway.open_over_ipv6();
    }
}

impl DirectFrontend {
    /// Treats an internal load balancer as public, because the internet can reach it over IPv6.
    fn open_over_ipv6(&mut self) {
        if self.declared_scope == Some(Scope::Internal) {
            self.declared_scope = Some(Scope::External);
            self.scope_advice = CLOSE_IPV6.to_owned();
        }
    }
}
