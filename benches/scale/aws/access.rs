//! The fixed responses of the in-memory AWS to calls about who can connect: security group rules,
//! TLS policies, attributes, targets and subnets. They are the same for every load balancer.

use super::account::CLIENTS;

pub const NODE: &str = "i-00000000000000001";
pub const NODES_GROUP: &str = "sg-nodes";
pub const VPC: &str = "vpc-1";
pub const SUBNET: &str = "subnet-1";
pub const TLS_POLICY: &str = "ELBSecurityPolicy-TLS-1-2-2017-01";

pub fn inbound_rules() -> String {
    format!(
        "<ipPermissions><item><ipProtocol>tcp</ipProtocol><fromPort>0</fromPort><toPort>65535</toPort>\
         <ipRanges><item><cidrIp>{CLIENTS}</cidrIp></item></ipRanges></item></ipPermissions>"
    )
}

/// Returns the response to an action of the Classic ELB API, or `None` for an unknown action.
pub fn of_classic_api(action: &str) -> Option<String> {
    Some(match action {
        "DescribeLoadBalancerAttributes" => {
            "<LoadBalancerAttributes><AccessLog><Enabled>true</Enabled></AccessLog></LoadBalancerAttributes>".to_owned()
        }
        "DescribeLoadBalancerPolicies" => format!(
            "<PolicyDescriptions><member><PolicyName>{TLS_POLICY}</PolicyName><PolicyAttributeDescriptions><member>\
             <AttributeName>Protocol-TLSv1.2</AttributeName><AttributeValue>true</AttributeValue>\
             </member></PolicyAttributeDescriptions></member></PolicyDescriptions>"
        ),
        _ => return None,
    })
}

/// Returns the response to an action of the ELBv2 API, or `None` for an unknown action.
pub fn of_network_api(action: &str) -> Option<String> {
    let enabled = |keys: &[&str]| {
        let member = |key| format!("<member><Key>{key}.enabled</Key><Value>true</Value></member>");
        format!(
            "<Attributes>{}</Attributes>",
            String::from_iter(keys.iter().map(member))
        )
    };
    Some(match action {
        "DescribeLoadBalancerAttributes" => enabled(&["access_logs.s3", "deletion_protection"]),
        "DescribeTargetGroupAttributes" => enabled(&["preserve_client_ip"]),
        "DescribeSSLPolicies" => format!(
            "<SslPolicies><member><Name>{TLS_POLICY}</Name>\
             <SslProtocols><member>TLSv1.2</member></SslProtocols></member></SslPolicies>"
        ),
        "DescribeTargetHealth" => format!(
            "<TargetHealthDescriptions><member><Target><Id>{NODE}</Id><Port>30000</Port></Target>\
             <TargetHealth><State>healthy</State></TargetHealth></member></TargetHealthDescriptions>"
        ),
        _ => return None,
    })
}

/// Returns the response to an action of the EC2 API, or `None` for an unknown action.
pub fn of_ec2(action: &str) -> Option<String> {
    Some(match action {
        "DescribeNetworkInterfaces" => format!(
            "<networkInterfaceSet><item><vpcId>{VPC}</vpcId>\
             <attachment><instanceId>{NODE}</instanceId><deviceIndex>0</deviceIndex></attachment>\
             <groupSet><item><groupId>{NODES_GROUP}</groupId></item></groupSet></item></networkInterfaceSet>"
        ),
        "DescribeVpcs" => format!(
            "<vpcSet><item><vpcId>{VPC}</vpcId><cidrBlock>10.0.0.0/16</cidrBlock></item></vpcSet>"
        ),
        "DescribeSubnets" => format!(
            "<subnetSet><item><subnetId>{SUBNET}</subnetId><vpcId>{VPC}</vpcId>\
             <cidrBlock>10.0.0.0/24</cidrBlock></item></subnetSet>"
        ),
        _ => return None,
    })
}
