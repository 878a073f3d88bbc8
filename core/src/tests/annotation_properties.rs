//! Applies generated annotation policies to live load balancers. The model of the controllers in
//! this file shares no code with the planner.

use std::collections::{BTreeMap, BTreeSet};

use proptest::{
    collection::vec,
    prelude::*,
    sample::{select, subsequence},
    test_runner::RngSeed,
};
use serde_json::{Value, json};

use super::{
    annotations::{deleting, policy, visible},
    estate::{ALB, Estate, controller},
    listeners::{alb, of_lbc, web},
    scene::with,
    simulation::{AWS, LBC},
};
use crate::string_map::StringMap;

const RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
const CLIENTS: [&str; 3] = ["10.1.0.1", "10.2.0.1", "198.51.100.1"];

/// Returns each annotation with the values that it may get.
fn choices() -> Vec<(String, Vec<&'static str>)> {
    let ranges = || vec!["10.1.0.0/16", "10.0.0.0/8", "0.0.0.0/0"];
    let lists = || vec!["a=1", "a=2,b=1", "b=2"];
    let schemes = || vec!["internal", "internet-facing"];
    let of_services = [
        ("internal", vec!["true", "false"]),
        ("scheme", schemes()),
        ("type", vec!["nlb", "external", "nlb-ip"]),
        ("nlb-target-type", vec!["ip", "instance"]),
        ("subnets", vec!["subnet-1"]),
        ("extra-security-groups", vec!["sg-1"]),
        ("attributes", lists()),
        ("ssl-negotiation-policy", vec!["one", "two"]),
    ];
    let of_ingresses = [
        ("scheme", schemes()),
        ("inbound-cidrs", ranges()),
        (
            "listen-ports",
            vec![r#"[{"HTTP": 80}]"#, r#"[{"HTTP": 8080}]"#],
        ),
        ("load-balancer-attributes", lists()),
        ("ssl-policy", vec!["one", "two"]),
    ];
    let named = |prefix: &'static str| move |(end, values)| (format!("{prefix}{end}"), values);
    let others = [
        (RANGES.to_owned(), ranges()),
        ("example.com/note".to_owned(), vec!["one", "two"]),
    ];
    (of_services.into_iter().map(named(AWS)))
        .chain(of_ingresses.into_iter().map(named(ALB)))
        .chain(others)
        .collect()
}

fn annotations(most: usize) -> impl Strategy<Value = StringMap> {
    let entry = |(key, values): (String, Vec<&'static str>)| {
        select(values).prop_map(move |it| (key.clone(), it.to_owned()))
    };
    let entries = subsequence(choices(), 0..=most)
        .prop_flat_map(move |it| Vec::from_iter(it.into_iter().map(entry)));
    entries.prop_map(StringMap::from_iter)
}

/// What the controllers build from the objects.
#[derive(Debug, Default)]
struct Built {
    /// The settings that cannot change without rebuilding the load balancer, by object or group.
    fixed: BTreeMap<String, String>,
    /// Each combination of load balancer, port and client for which a connection is allowed.
    open: BTreeSet<(String, String, &'static str)>,
    is_group_stopped: bool,
}

fn clients(ranges: Option<&String>) -> impl Iterator<Item = &'static str> {
    let range: ipnet::IpNet = ranges.map_or("0.0.0.0/0", |it| it).parse().unwrap();
    CLIENTS
        .into_iter()
        .filter(move |it| range.contains(&it.parse::<std::net::IpAddr>().unwrap()))
}

fn build<'a>(objects: impl Iterator<Item = &'a Value>) -> Built {
    let (mut built, mut group) = (
        Built::default(),
        BTreeMap::<String, BTreeSet<String>>::new(),
    );
    for object in objects {
        let (name, annotations) = (object["metadata"]["name"].to_string(), visible(object));
        if object["kind"] == "Ingress" {
            let get = |end| annotations.get(&format!("{ALB}{end}"));
            let port = if get("listen-ports").is_some_and(|it| it.contains("8080")) {
                8080
            } else {
                80
            };
            let mut add = |key: String, value: Option<&str>| {
                group
                    .entry(key)
                    .or_default()
                    .extend(value.map(str::to_owned))
            };
            add("scheme".to_owned(), get("scheme").map(|it| &**it));
            add(
                format!("ranges {port}"),
                get("inbound-cidrs").map(|it| &**it),
            );
            add(format!("tls {port}"), get("ssl-policy").map(|it| &**it));
            for (key, value) in get("load-balancer-attributes")
                .iter()
                .flat_map(|it| it.split(','))
                .flat_map(|it| it.split_once('='))
            {
                add(key.to_owned(), Some(value));
            }
            continue;
        }
        let get = |end| annotations.get(&format!("{AWS}{end}")).map(String::as_str);
        let is_lbcs = object["spec"]["loadBalancerClass"] == LBC
            || matches!(get("type"), Some("external" | "nlb-ip"));
        let fixed = if is_lbcs {
            let is_public =
                get("scheme").map_or(get("internal") == Some("false"), |it| it != "internal");
            let has_ip_targets =
                get("type") == Some("nlb-ip") || get("nlb-target-type") == Some("ip");
            format!("LBC {is_public} {has_ip_targets} {:?}", get("subnets"))
        } else {
            format!(
                "{:?} {} {:?}",
                get("type"),
                get("internal") == Some("true"),
                get("subnets")
            )
        };
        built.fixed.insert(name.clone(), fixed);
        let by_group = get("extra-security-groups")
            .filter(|_| !is_lbcs)
            .map(|_| "a security group");
        built.open.extend(
            clients(annotations.get(RANGES))
                .chain(by_group)
                .map(|it| (name.clone(), String::new(), it)),
        );
    }
    for (key, values) in &group {
        built.is_group_stopped |= values.len() > 1;
        if key.starts_with("ranges") {
            built
                .open
                .extend(clients(values.first()).map(|it| ("group".to_owned(), key.clone(), it)));
        }
    }
    built
        .fixed
        .insert("group".to_owned(), format!("{:?}", group.get("scheme")));
    built
}

/// Returns the number of cases. `LBSTEWARD_TEST_STEPS` raises it, as it lengthens the random walks
/// in `invariants.rs`.
fn cases() -> u32 {
    let steps = std::env::var("LBSTEWARD_TEST_STEPS")
        .ok()
        .and_then(|it| it.parse().ok());
    (steps.unwrap_or(0) / 1000).max(20)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: cases(), max_shrink_iters: 100, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_policy_rebuilds_or_widens_a_live_load_balancer_and_delete_restores_what_it_can(
        owners in vec(annotations(3), 4),
        policies in vec((annotations(4), annotations(5), any::<bool>()), 1..4),
    ) {
        // No controller serves the type `external` without further settings, so such a Service has
        // no live load balancer.
        prop_assume!(owners.iter().all(|it| it.get(&format!("{AWS}type")).is_none_or(|it| it != "external")));
        let annotated = |object, it: &StringMap| with(object, json!({"metadata": {"annotations": it}}));
        let renamed = |object, name: &str| with(object, json!({"metadata": {"name": name, "uid": name}}));
        let member = |name| annotated(alb(name, json!({"group.name": "all"})), &owners[3]);
        let mut estate = Estate::on_aws([
            annotated(web(&[443], &[], json!({})), &owners[0]),
            annotated(renamed(of_lbc(web(&[443], &[], json!({}))), "nlb"), &owners[1]),
            controller("shop/router", json!({"replacement": {"approval": "Automatic"}, "service": {"annotations": owners[2]}})),
            member("shop/a"),
            member("shop/b"),
            member("blog/c"),
        ]).run();
        let frontends = estate.frontends();
        // A spec that contradicts itself gets no Service.
        prop_assume!(frontends.len() == 6);
        let stored = |estate: &Estate| BTreeMap::from_iter(frontends.iter().map(|it| {
            (it.name().to_owned(), estate.stored(&it.kind_name(), it.name()).clone())
        }));
        let first = stored(&estate);
        let (mut objects, mut has_narrowed) = (first.clone(), false);
        let specs = policies.iter().map(|(defaults, enforced, only_shop)| {
            let selector = only_shop.then(|| json!({"matchLabels": {"team": "web"}}));
            Some(policy(json!({"defaults": defaults, "enforced": enforced}), with(deleting(), json!({"namespaceSelector": selector}))))
        });
        for spec in specs.chain([None]) {
            estate.delete("TagPolicy", "all");
            estate.written.clear();
            spec.into_iter().for_each(|it| estate.apply(it));
            estate = estate.run();
            for written in &estate.written {
                let before = build(objects.values());
                objects.insert(written["metadata"]["name"].as_str().unwrap().to_owned(), written.clone());
                let after = build(objects.values());
                prop_assert_eq!(&after.fixed, &before.fixed, "{}", written);
                prop_assert!(after.open.is_subset(&before.open) && !after.is_group_stopped, "{written}");
                has_narrowed |= after.open != before.open;
            }
        }
        // Removing a restriction again would admit more clients. So restrictions are the only
        // changes that stay after the policy is deleted, and they are reported.
        let rows = estate.audit();
        for (name, object) in stored(&estate) {
            // A group changes an attribute on one Ingress at a time, by removing it and adding it
            // again. That moves it to the end of its list, so the order is ignored.
            let items = |(key, text): (String, String)| (key, BTreeSet::from_iter(text.split(',').map(str::to_owned)));
            let [now, then] = [&object, &first[&name]].map(|it| BTreeMap::from_iter(visible(it).into_iter().map(items)));
            let mut changed = now.keys().chain(then.keys()).filter(|key| now.get(*key) != then.get(*key));
            let restricts = |key: &String| key == RANGES || key.ends_with("inbound-cidrs");
            prop_assert!(changed.all(|key| has_narrowed && restricts(key)), "{name}: {then:?} became {now:?}");
            let is_reported = rows.iter().any(|it| it.notes.concat().contains("no longer sets it"));
            prop_assert!(now == then || is_reported);
        }
    }
}
