//! Tests the tags of Ingresses that share an ALB. The controller stops reconciling the whole group
//! if two of them give one tag different values.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    estate::{ALB, Estate, ingress, tag_policy},
    scene::{assert_mentions, with},
};
use crate::{frontend::alb::TAGS, ledger::LEDGER, string_map::StringMap, tags::annotation::parse};

const WITHHELD: &str = "lbsteward.io/withheld";

/// Returns an Ingress of the group `shared`, with the label `app: NAME`.
fn member(name: &str, tags: Option<&str>) -> Value {
    let annotations = json!({format!("{ALB}group.name"): "shared", TAGS: tags});
    let labelled = json!({"metadata": {"labels": {"app": name}}});
    with(ingress(&format!("shop/{name}"), annotations), labelled)
}

fn policy(name: &str, spec: Value) -> Value {
    let usual = json!({"kinds": ["Ingress"], "deletionPolicy": "Delete"});
    let created = json!({"metadata": {"creationTimestamp": "1970-01-01T00:00:00Z"}});
    with(tag_policy(name, with(usual, spec)), created)
}

/// Returns a policy that covers only the member of the same name.
fn enforcing_on(name: &str, tags: Value) -> Value {
    let selector = json!({"matchLabels": {"app": name}});
    policy(name, json!({"selector": selector, "enforced": tags}))
}

fn tags_of(ingress: &Value) -> StringMap {
    parse(
        ingress["metadata"]["annotations"][TAGS]
            .as_str()
            .unwrap_or_default(),
    )
}

struct Group {
    estate: Estate,
    /// Each member's tags after each of the operator's writes.
    moments: Vec<BTreeMap<String, StringMap>>,
}

impl Group {
    fn of(members: impl IntoIterator<Item = Value>) -> Self {
        Self {
            estate: Estate::on_aws(members).run(),
            moments: Vec::new(),
        }
    }

    /// Makes a change, and runs the operator until it has nothing more to write.
    fn after(mut self, change: impl FnOnce(&mut Estate)) -> Self {
        change(&mut self.estate);
        let tagged = |name: &str| {
            (
                name.to_owned(),
                tags_of(self.estate.stored("Ingress", name)),
            )
        };
        let members = self.estate.frontends();
        let mut moment: BTreeMap<_, _> = members.iter().map(|it| tagged(it.name())).collect();
        self.estate.written.clear();
        self.estate = self.estate.run();
        for written in &self.estate.written {
            let name = written["metadata"]["name"].as_str().unwrap();
            moment.insert(name.to_owned(), tags_of(written));
            self.moments.push(moment.clone());
        }
        self
    }

    fn applying(self, manifest: Value) -> Self {
        self.after(|it| it.apply(manifest))
    }

    fn without_policy(self, name: &str) -> Self {
        self.after(|it| it.delete("TagPolicy", name))
    }

    /// Returns a member's annotations without the ledger, because the ledger is removed only after
    /// the cloud has confirmed a removal.
    fn annotations(&self, name: &str) -> Value {
        let all = &self.estate.stored("Ingress", name)["metadata"]["annotations"];
        with(all.clone(), json!({LEDGER: null}))
    }

    fn tags(&self, name: &str) -> Value {
        json!(tags_of(self.estate.stored("Ingress", name)))
    }

    #[track_caller]
    fn assert_compliant(&self, policy: &str, count: i64) {
        let status = self.estate.policy_status(policy);
        assert_eq!([status.matched, status.compliant], [count; 2], "{status:?}");
    }

    #[track_caller]
    fn assert_never_two_values(&self) {
        assert!(!self.moments.is_empty(), "the operator wrote nothing");
        for moment in &self.moments {
            let mut seen = BTreeMap::new();
            for (key, value) in moment.values().flat_map(StringMap::iter) {
                assert_eq!(*seen.entry(key).or_insert(value), value, "{moment:?}");
            }
        }
    }
}

#[test]
fn of_two_policies_that_disagree_the_later_is_reported_until_the_first_is_deleted() {
    let group = Group::of(["cart", "web"].map(|name| member(name, None)))
        .applying(enforcing_on("web", json!({"team": "web"})))
        .applying(enforcing_on("cart", json!({"team": "cart", "env": "prod"})));

    group.assert_compliant("web", 1);
    let (_, violations) = group.estate.verdict("cart");
    assert_mentions(
        &violations,
        &["cart PolicyConflict", "\"team\"", "shop/web"],
    );
    assert_eq!(group.tags("cart"), json!({"env": "prod"}));
    assert!(group.annotations("cart")[WITHHELD].is_string());

    let group = group.without_policy("web");

    group.assert_compliant("cart", 1);
    assert_eq!(group.tags("cart"), json!({"env": "prod", "team": "cart"}));
    assert_eq!(group.annotations("cart")[WITHHELD], Value::Null);
    group.assert_never_two_values();
}

#[test]
fn a_default_is_skipped_without_a_violation_if_another_members_owner_sets_the_key() {
    let group = Group::of([member("cart", None), member("web", Some("team=web"))]);
    let original = group.annotations("cart");

    let defaults = json!({"defaults": {"team": "nobody", "tier": "tin"}});
    let group = group.applying(policy("p", defaults));

    group.assert_compliant("p", 2);
    assert_eq!(group.tags("cart"), json!({"tier": "tin"}));
    assert_eq!(group.tags("web"), json!({"team": "web", "tier": "tin"}));
    let group = group.without_policy("p");
    assert_eq!(group.annotations("cart"), original);
    group.assert_never_two_values();
}

#[test]
fn members_never_have_two_values_while_an_enforced_tag_is_changed_or_restored() {
    const NAMES: [&str; 3] = ["cart", "pay", "web"];
    let mut group = Group::of(NAMES.map(|name| member(name, Some("env=qa"))));
    let annotations = |group: &Group| NAMES.map(|name| group.annotations(name));
    let originals = annotations(&group);

    for value in ["dev", "prod"] {
        group = group.applying(policy("p", json!({"enforced": {"env": value}})));

        for name in NAMES {
            assert_eq!(group.tags(name), json!({"env": value}), "{name}");
        }
        group.assert_compliant("p", 3);
    }
    let group = group.without_policy("p");

    assert_eq!(annotations(&group), originals);
    group.assert_never_two_values();
    for moment in &group.moments {
        assert!(
            moment.values().any(|it| it.contains_key("env")),
            "{moment:?}"
        );
    }
}

#[test]
fn a_default_is_removed_from_the_group_when_an_owner_sets_its_key() {
    let group = Group::of(["cart", "web"].map(|name| member(name, None)))
        .applying(policy("p", json!({"defaults": {"team": "nobody"}})));
    assert_eq!(group.tags("cart"), json!({"team": "nobody"}));

    let group = group.applying(member("web", Some("team=web")));

    assert_eq!(group.tags("cart"), json!({}));
    assert_eq!(group.tags("web"), json!({"team": "web"}));
    group.assert_compliant("p", 2);
}

#[test]
fn an_owner_who_replaces_the_annotation_keeps_all_but_what_is_enforced() {
    let spec = json!({"enforced": {"env": "prod"}, "defaults": {"tier": "tin"}});
    let group = Group::of([member("web", None)]).applying(policy("p", spec));
    assert_eq!(group.tags("web"), json!({"env": "prod", "tier": "tin"}));
    let edited = member("web", Some("env=dev,tier=gold"));

    let group = group.applying(edited.clone());

    assert_eq!(group.tags("web"), json!({"env": "prod", "tier": "gold"}));
    let group = group.without_policy("p");
    assert_eq!(group.annotations("web"), edited["metadata"]["annotations"]);
}
