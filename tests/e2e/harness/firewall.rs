//! Direct changes in AWS that affect who can connect: security group rules, prefix lists, listeners
//! and attributes.

use aws_sdk_ec2::types::{AddPrefixListEntry, IpPermission, IpRange, PrefixListId};
use aws_sdk_elasticloadbalancingv2::types as v2;

use super::{
    RUNTIME,
    cloud::{Cloud, LoadBalancer},
};

/// The sandbox's AWS emulator accepts the ARN of any IAM server certificate.
pub const CERTIFICATE: &str = "arn:aws:iam::123456789012:server-certificate/sandbox";

impl Cloud {
    /// Adds a rule that allows TCP from `source`, which is a CIDR range or the ID of a prefix list.
    pub fn allow(&self, group: &str, port: i32, source: &str) {
        let rule = IpPermission::builder().ip_protocol("tcp");
        let rule = rule.from_port(port).to_port(port);
        let rule = match source.starts_with("pl-") {
            true => rule.prefix_list_ids(PrefixListId::builder().prefix_list_id(source).build()),
            false => rule.ip_ranges(IpRange::builder().cidr_ip(source).build()),
        };
        let request = self.ec2.authorize_security_group_ingress().group_id(group);
        RUNTIME
            .block_on(request.ip_permissions(rule.build()).send())
            .expect("AuthorizeSecurityGroupIngress");
    }

    /// Returns the IPv4 ranges of all of a group's rules for a TCP port.
    pub fn allowed(&self, group: &str, port: i32) -> Vec<String> {
        let request = self.ec2.describe_security_groups().group_ids(group);
        let answer = RUNTIME
            .block_on(request.send())
            .expect("DescribeSecurityGroups");
        let rules = answer.security_groups()[0].ip_permissions().iter();
        let rules =
            rules.filter(|it| it.ip_protocol() == Some("tcp") && it.from_port == Some(port));
        let ranges = rules.flat_map(IpPermission::ip_ranges);
        ranges.filter_map(|it| it.cidr_ip.clone()).collect()
    }

    /// Creates a managed prefix list, and returns its ID.
    pub fn create_prefix_list(&self, name: &str, ranges: &[String]) -> String {
        let entries = ranges
            .iter()
            .map(|it| AddPrefixListEntry::builder().cidr(it).build());
        let request = self
            .ec2
            .create_managed_prefix_list()
            .prefix_list_name(name)
            .address_family("IPv4")
            .max_entries(1000)
            .set_entries(Some(entries.collect()));
        let answer = RUNTIME
            .block_on(request.send())
            .expect("CreateManagedPrefixList");
        answer
            .prefix_list
            .and_then(|it| it.prefix_list_id)
            .expect("an ID")
    }

    /// Adds a listener that only redirects to HTTPS. It uses HTTPS itself if `tls_policy` is given,
    /// and HTTP otherwise.
    pub fn add_redirect(&self, alb: &LoadBalancer, port: i32, tls_policy: Option<&str>) {
        let redirect = v2::RedirectActionConfig::builder()
            .protocol("HTTPS")
            .port("443")
            .host("www.example.com")
            .status_code(v2::RedirectActionStatusCodeEnum::Http301);
        let action = v2::Action::builder().r#type(v2::ActionTypeEnum::Redirect);
        let request = self.elbv2.create_listener().load_balancer_arn(&alb.id);
        let request = request
            .port(port)
            .default_actions(action.redirect_config(redirect.build()).build());
        let request = match tls_policy {
            None => request.protocol(v2::ProtocolEnum::Http),
            Some(name) => request
                .protocol(v2::ProtocolEnum::Https)
                .ssl_policy(name)
                .certificates(
                    v2::Certificate::builder()
                        .certificate_arn(CERTIFICATE)
                        .build(),
                ),
        };
        RUNTIME.block_on(request.send()).expect("CreateListener");
    }

    pub fn make_dual_stack(&self, balancer: &LoadBalancer) {
        let request = self
            .elbv2
            .set_ip_address_type()
            .load_balancer_arn(&balancer.id);
        let request = request.ip_address_type(v2::IpAddressType::Dualstack);
        RUNTIME.block_on(request.send()).expect("SetIpAddressType");
    }

    /// Sets an attribute of an NLB or an ALB.
    pub fn set_attribute(&self, balancer: &LoadBalancer, key: &str, value: &str) {
        let attribute = v2::LoadBalancerAttribute::builder().key(key).value(value);
        let request = self.elbv2.modify_load_balancer_attributes();
        let request = request
            .load_balancer_arn(&balancer.id)
            .attributes(attribute.build());
        RUNTIME
            .block_on(request.send())
            .expect("ModifyLoadBalancerAttributes");
    }

    /// Turns off client IP preservation, so the targets see the NLB's address instead of the
    /// client's.
    pub fn hide_clients(&self, nlb: &LoadBalancer) {
        for group in nlb.parts.iter().filter(|it| it.contains(":targetgroup/")) {
            let attribute = v2::TargetGroupAttribute::builder().key("preserve_client_ip.enabled");
            let request = self.elbv2.modify_target_group_attributes();
            let request = request
                .target_group_arn(group)
                .attributes(attribute.value("false").build());
            RUNTIME
                .block_on(request.send())
                .expect("ModifyTargetGroupAttributes");
        }
    }
}
