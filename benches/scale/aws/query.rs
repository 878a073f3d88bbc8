//! Parses and answers the ELB, ELBv2, EC2 and STS query API calls that lbsteward makes during the
//! benchmark. It enforces AWS's limits on batch and page sizes. XML is not escaped, because the
//! benchmark's names and tags contain no special characters.

use std::collections::HashMap;

use super::{
    access::{self, NODES_GROUP, SUBNET, TLS_POLICY, VPC},
    account::{Account, CLUSTER_TAG, Tags},
    application::{BACKEND_GROUP, backend_group_tags},
};

const CLASSIC: &str = "2012-06-01";
const NETWORK: &str = "2015-12-01";
const EC2: &str = "2016-11-15";
const STS: &str = "2011-06-15";
const MOST_NAMES: usize = 20;
const MOST_IN_A_PAGE: usize = 400;
const MOST_FILTER_VALUES: usize = 200;
const NO_BALANCER: ErrorCode = ErrorCode("LoadBalancerNotFound");
const NO_ACTION: ErrorCode = ErrorCode("InvalidAction");
const COMMON: &str =
    "<Scheme>internet-facing</Scheme><CreatedTime>2025-01-01T00:00:00Z</CreatedTime>";

/// The AWS error code with which a call fails.
pub struct ErrorCode(pub &'static str);

type Answer = Result<String, ErrorCode>;

/// One API call, parsed from its form-encoded body.
pub struct Query {
    fields: HashMap<String, String>,
    balancers_read: Vec<String>,
}

impl Query {
    pub fn parse(body: &str) -> Self {
        let fields = form_urlencoded::parse(body.as_bytes()).into_owned();
        Self {
            fields: fields.collect(),
            balancers_read: Vec::new(),
        }
    }

    pub fn action(&self) -> &str {
        self.field("Action")
    }

    /// Returns the load balancers whose tags are in the response.
    pub fn balancers_read(&self) -> &[String] {
        &self.balancers_read
    }

    pub fn answer(&mut self, account: &mut Account) -> Answer {
        let action = self.action().to_owned();
        let result = match (self.field("Version"), action.as_str()) {
            (CLASSIC, "DescribeLoadBalancers") => self.classic_balancers(account),
            (CLASSIC, "DescribeTags") => self.read_tags(account, "LoadBalancerName"),
            (CLASSIC, "AddTags") => self.tag(account, "LoadBalancerNames.member", 1, "Tags.member"),
            (NETWORK, "DescribeLoadBalancers") => self.network_balancers(account),
            (NETWORK, "DescribeListeners") => self.listeners(account),
            (NETWORK, "DescribeRules") => self.rules(account),
            (NETWORK, "DescribeTags") => self.read_tags(account, "ResourceArn"),
            (NETWORK, "AddTags") => self.tag(account, "ResourceArns.member", 1, "Tags.member"),
            (STS, "GetCallerIdentity") => Ok(element("Account", "123456789012".to_owned())),
            (EC2, "DescribeInstances") => Ok(instances()),
            (EC2, "DescribeSecurityGroups") => self.groups(account),
            (EC2, "CreateTags") => self.tag(account, "ResourceId", 1000, "Tag"),
            (NETWORK, "DescribeTargetGroups") => self.target_groups(),
            (CLASSIC, action) => access::of_classic_api(action).ok_or(NO_ACTION),
            (NETWORK, action) => access::of_network_api(action).ok_or(NO_ACTION),
            (_, action) => access::of_ec2(action).ok_or(NO_ACTION),
        }?;
        let result = match self.field("Version") {
            EC2 => result,
            _ => element(&format!("{action}Result"), result),
        };
        Ok(element(&format!("{action}Response"), result))
    }

    fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }

    /// Returns the names that the call asks for. If the call has a page size, returns one page of
    /// `all` instead, with the `NextMarker` element for the next page.
    fn named_or_page<'a>(
        &self,
        prefix: &str,
        all: impl Iterator<Item = &'a String>,
    ) -> Result<(Vec<String>, String), ErrorCode> {
        let Ok(size @ 1..=MOST_IN_A_PAGE) = self.field("PageSize").parse() else {
            return Ok((self.list(prefix, MOST_NAMES)?, String::new()));
        };
        let mut later = Vec::from_iter(all.filter(|it| it.as_str() >= self.field("Marker")));
        later.sort();
        let marker = later
            .get(size)
            .map(|it| element("NextMarker", it.to_string()));
        Ok((
            later.into_iter().take(size).cloned().collect(),
            marker.unwrap_or_default(),
        ))
    }

    /// Returns the values of the list parameter `prefix`. Fails if there are none, or more than
    /// `most`.
    fn list(&self, prefix: &str, most: usize) -> Result<Vec<String>, ErrorCode> {
        let items = (1..).map_while(|n| self.fields.get(&format!("{prefix}.{n}")).cloned());
        Some(Vec::from_iter(items))
            .filter(|items| (1..=most).contains(&items.len()))
            .ok_or(ErrorCode("ValidationError"))
    }

    fn classic_balancers(&self, account: &Account) -> Answer {
        let (protocol, policies) = match account.ends_tls {
            true => ("SSL", element("member", TLS_POLICY.to_owned())),
            false => ("TCP", String::new()),
        };
        let describe = |name: &String| {
            let balancer = account.classic.get(name).ok_or(NO_BALANCER)?;
            let listeners = String::from_iter(balancer.ports.iter().map(|port| {
                format!(
                    "<member><Listener><Protocol>{protocol}</Protocol><LoadBalancerPort>{port}</LoadBalancerPort>\
                     <InstancePort>30000</InstancePort></Listener><PolicyNames>{policies}</PolicyNames></member>"
                )
            }));
            Ok(format!(
                "<member><LoadBalancerName>{name}</LoadBalancerName><DNSName>{}</DNSName>{COMMON}\
                 <SecurityGroups><member>{}</member></SecurityGroups>\
                 <ListenerDescriptions>{listeners}</ListenerDescriptions></member>",
                balancer.address, balancer.group
            ))
        };
        let (names, marker) =
            self.named_or_page("LoadBalancerNames.member", account.classic.keys())?;
        Ok(all("LoadBalancerDescriptions", names.iter().map(describe))? + &marker)
    }

    fn network_balancers(&self, account: &Account) -> Answer {
        let describe = |id: &String| {
            let arn = account.network_arns.get(id).unwrap_or(id);
            let balancer = account.network.get(arn).ok_or(NO_BALANCER)?;
            let groups = String::from_iter(
                balancer
                    .groups
                    .iter()
                    .map(|it| element("member", it.clone())),
            );
            let kind = if balancer.is_application {
                "application"
            } else {
                "network"
            };
            Ok(format!(
                "<member><LoadBalancerArn>{arn}</LoadBalancerArn><LoadBalancerName>{}</LoadBalancerName>\
                 <DNSName>{}</DNSName>{COMMON}<Type>{kind}</Type><State><Code>active</Code></State>\
                 <VpcId>{VPC}</VpcId><SecurityGroups>{groups}</SecurityGroups>\
                 <AvailabilityZones><member><SubnetId>{SUBNET}</SubnetId></member></AvailabilityZones></member>",
                balancer.name, balancer.address
            ))
        };
        let (ids, marker) = self.named_or_page("Names.member", account.network.keys())?;
        Ok(all("LoadBalancers", ids.iter().map(describe))? + &marker)
    }

    fn listeners(&self, account: &Account) -> Answer {
        let arn = self.field("LoadBalancerArn");
        let balancer = account.network.get(arn).ok_or(NO_BALANCER)?;
        let protocol = match (balancer.is_application, account.ends_tls) {
            (true, _) => element("Protocol", "HTTP".to_owned()),
            (_, true) => format!("<Protocol>TLS</Protocol><SslPolicy>{TLS_POLICY}</SslPolicy>"),
            (_, false) => element("Protocol", "TCP".to_owned()),
        };
        let listeners = balancer.listeners.iter().map(|it| {
            Ok(format!(
                "<member><ListenerArn>{}</ListenerArn><LoadBalancerArn>{arn}</LoadBalancerArn>\
                 <Port>{}</Port>{protocol}<DefaultActions>{}</DefaultActions></member>",
                it.arn,
                it.port,
                action(it.target_group.as_ref())
            ))
        });
        all("Listeners", listeners)
    }

    fn rules(&self, account: &Account) -> Answer {
        let listener = self.field("ListenerArn");
        let rules = (account.rules.get(listener)).ok_or(ErrorCode("ListenerNotFound"))?;
        let rules = rules.iter().map(|it| {
            format!(
                "<member><RuleArn>{}</RuleArn><IsDefault>false</IsDefault><Actions>{}</Actions>\
                 <Conditions><member><Field>path-pattern</Field><Values><member>{}</member></Values>\
                 </member></Conditions></member>",
                it.arn,
                action(Some(&it.target_group)),
                it.path
            )
        });
        let default = format!(
            "<member><RuleArn>{listener}/default</RuleArn><IsDefault>true</IsDefault>\
             <Actions>{}</Actions></member>",
            action(None)
        );
        Ok(element("Rules", rules.chain([default]).collect()))
    }

    fn target_groups(&self) -> Answer {
        let describe = |arn| {
            Ok(format!(
                "<member><TargetGroupArn>{arn}</TargetGroupArn><Protocol>TCP</Protocol>\
                 <TargetType>instance</TargetType><VpcId>{VPC}</VpcId></member>"
            ))
        };
        let arns = self.list("TargetGroupArns.member", MOST_NAMES)?;
        all("TargetGroups", arns.iter().map(describe))
    }

    fn read_tags(&mut self, account: &Account, id_field: &str) -> Answer {
        let mut ids = self.list(&format!("{id_field}s.member"), MOST_NAMES)?;
        let describe = |id: &String| {
            let tags = account.tags.get(id).ok_or(NO_BALANCER)?;
            let tags = String::from_iter(tags.iter().map(|(key, value)| {
                format!("<member><Key>{key}</Key><Value>{value}</Value></member>")
            }));
            Ok(format!(
                "<member><{id_field}>{id}</{id_field}><Tags>{tags}</Tags></member>"
            ))
        };
        let answer = all("TagDescriptions", ids.iter().map(describe))?;
        ids.retain(|id| account.classic.contains_key(id) || account.network.contains_key(id));
        self.balancers_read = ids;
        Ok(answer)
    }

    fn groups(&self, account: &Account) -> Answer {
        let describe = |id: &String| {
            let (name, tags) = match id.as_str() {
                NODES_GROUP => (id, String::new()),
                BACKEND_GROUP => (id, tag_set(&backend_group_tags())),
                _ => (account.groups.get(id)?, tag_set(&account.tags[id])),
            };
            let rules = match id.as_str() {
                BACKEND_GROUP => String::new(),
                _ => access::inbound_rules(),
            };
            Some(Ok(format!(
                "<item><groupId>{id}</groupId><groupName>{name}</groupName>{tags}{rules}</item>"
            )))
        };
        let ids = self.list("Filter.1.Value", MOST_FILTER_VALUES)?;
        all("securityGroupInfo", ids.iter().filter_map(describe))
    }

    fn tag(&self, account: &mut Account, ids: &str, most: usize, tags: &str) -> Answer {
        let tags = Tags::from_iter((1..).map_while(|n| {
            let key = self.fields.get(&format!("{tags}.{n}.Key"))?;
            let value = self.field(&format!("{tags}.{n}.Value"));
            Some((key.clone(), value.to_owned()))
        }));
        for id in self.list(ids, most)? {
            let present = account.tags.get_mut(&id).ok_or(NO_BALANCER)?;
            present.extend(tags.clone());
        }
        Ok(String::new())
    }
}

/// Returns the response to `DescribeInstances`. Every instance has this cluster's ownership tag.
fn instances() -> String {
    let tags = tag_set(&[(CLUSTER_TAG.to_owned(), "owned".to_owned())].into());
    format!(
        "<reservationSet><item><instancesSet><item>{tags}</item></instancesSet></item></reservationSet>"
    )
}

/// Returns an action that forwards to `target_group`, or a fixed response if there is none.
fn action(target_group: Option<&String>) -> String {
    let action = match target_group {
        Some(arn) => format!("<Type>forward</Type><TargetGroupArn>{arn}</TargetGroupArn>"),
        None => element("Type", "fixed-response".to_owned()),
    };
    element("member", action)
}

fn tag_set(tags: &Tags) -> String {
    let item = |(key, value)| format!("<item><key>{key}</key><value>{value}</value></item>");
    element("tagSet", tags.iter().map(item).collect())
}

/// Wraps `members` in one element. As in AWS, one unknown member fails the whole call.
fn all(name: &str, members: impl Iterator<Item = Answer>) -> Answer {
    Ok(element(name, members.collect::<Answer>()?))
}

fn element(name: &str, content: String) -> String {
    format!("<{name}>{content}</{name}>")
}
