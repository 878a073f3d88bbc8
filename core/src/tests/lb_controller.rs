//! Tests tags under the AWS Load Balancer Controller, which adds its own default tags and removes
//! every tag that it was not asked for.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use serde_json::{Value, json};

use super::{
    scene::{Scene, TAGS, assert_mentions, built},
    simulation::LBC,
};
use crate::{
    api::{AwsType, Scope},
    audit::{Readings, Snapshot},
    cloud::{LoadBalancer, Reading, ResourceTagging, TagController, TagDelivery},
    condition::Reason,
    ledger::LEDGER,
    plan::Cluster,
    platform::Platform,
    sync::{ExpectedTags, History, KeysToRead, RewriteBackoff, SyncAttempt, SyncRequest, Writes},
    tags::annotation::{format, parse},
};

fn service(annotations: Value) -> Service {
    let service = json!({
        "metadata": {"name": "web", "namespace": "shop", "uid": "1", "annotations": annotations},
        "spec": {"type": "LoadBalancer", "loadBalancerClass": LBC, "selector": {"app": "web"}, "ports": [{"port": 80}]},
        "status": {"loadBalancer": {"ingress": [{"hostname": "lb.example"}]}},
    });
    serde_json::from_value(service).unwrap()
}

/// Returns a load balancer with three sets of tags: its own, those of a listener, and those of the
/// security group that the controller never caches.
pub(super) fn balancer(tags: [&str; 3]) -> LoadBalancer {
    LoadBalancer {
        delivery: TagDelivery::Delegated(TagController {
            name: "the controller",
            defaults_setting: "--default-tags",
            default_tags: parse("shown=1"),
            uncached: Some("lb/2".to_owned()),
            is_own_key: |key| key == "eks:eks-cluster-name",
            exemptions_setting: "--external-managed-tags",
        }),
        ..built("lb", AwsType::Nlb, Scope::Internal, &tags.map(parse))
    }
}

#[test]
fn spaces_around_an_equals_sign_are_read_as_the_services_controller_reads_them() {
    for (platform, class, expected) in [
        (Platform::Aws, Some(LBC), "team=a"),
        (Platform::Aws, None, "team = a"),
        (Platform::Azure, None, "team=a"),
    ] {
        let tagging = platform.profile().tagging.as_ref().unwrap();
        let mut service = service(json!({tagging.annotation: " team = a "}));
        service.spec.as_mut().unwrap().load_balancer_class = class.map(str::to_owned);
        assert_eq!(
            format(
                &platform
                    .profile()
                    .service_tagging(&service)
                    .unwrap()
                    .entries(service.metadata.annotations.as_ref().unwrap())
            ),
            expected
        );
    }
}

#[test]
fn under_the_cloud_controller_a_key_with_a_space_is_another_key_and_keeps_its_spelling() {
    let metadata = json!({"annotations": {TAGS: "team = a"}});
    let scene = Scene::existing(metadata, json!({"tags": {"team": "b"}}));
    assert_eq!(scene.annotation(TAGS), Some("team=b,team = a"));
}

#[test]
fn a_value_that_the_controller_sets_is_left_alone_and_lbstewards_own_is_corrected() {
    let wanted = json!({
        TAGS: "k=ours",
        LEDGER: json!({"v": 1, "tags": {"k": {"value": "ours", "source": "spec.tags"}}}).to_string(),
    });
    let dropped = json!({LEDGER: json!({"v": 1, "removing": ["k"]}).to_string()});
    let (ours, other, old) = ("k=ours", "k=other", "k=old");
    for (case, annotations, verified, is_settled, before, after, reason) in [
        (
            "a new default",
            &wanted,
            "",
            true,
            [other; 3],
            [other; 3],
            Reason::Contested,
        ),
        (
            "a default over our tag",
            &wanted,
            ours,
            false,
            [other; 3],
            [other; 3],
            Reason::Contested,
        ),
        (
            "a default half applied",
            &wanted,
            ours,
            true,
            [ours, ours, other],
            [ours, ours, other],
            Reason::Contested,
        ),
        (
            "drift behind the cache",
            &wanted,
            "",
            true,
            [other, other, ours],
            [ours; 3],
            Reason::Drifted,
        ),
        (
            "our own earlier value",
            &wanted,
            old,
            true,
            [old; 3],
            [ours; 3],
            Reason::Drifted,
        ),
        (
            "an edit under way",
            &wanted,
            "",
            false,
            [other; 3],
            [other; 3],
            Reason::Pending,
        ),
        (
            "a removal under way",
            &dropped,
            ours,
            false,
            [ours; 3],
            [ours; 3],
            Reason::Pending,
        ),
        (
            "ours behind the cache",
            &dropped,
            ours,
            true,
            [ours, ours, ""],
            [""; 3],
            Reason::Drifted,
        ),
        (
            "ours over a default",
            &dropped,
            "",
            true,
            [ours, ours, other],
            [other; 3],
            Reason::Drifted,
        ),
        (
            "only the default is left",
            &dropped,
            "",
            true,
            [other; 3],
            [other; 3],
            Reason::Verified,
        ),
    ] {
        let attempt = SyncAttempt {
            request: SyncRequest {
                expected: ExpectedTags::of(
                    &service(annotations.clone()).into(),
                    Platform::Aws.into(),
                )
                .unwrap(),
                may_write: true,
                reads_health: false,
                reads_settings: false,
                checks_tls: false,
                keys_to_read: KeysToRead::new(),
            },
            history: History {
                access: None,
                backoff: RewriteBackoff::new(Duration::from_secs(60)),
                verified: Arc::new(parse(verified)),
                parts: None,
            },
            started: Timestamp::UNIX_EPOCH,
            is_settled,
        };
        let now = Instant::now();
        let found = balancer(before);
        let repaired = attempt.repairs(&found, now).into_iter().map(|repair| {
            let mut tags = repair.resource.tags.clone();
            repair.diff.apply(&mut tags);
            format(&tags)
        });
        assert_eq!(Vec::from_iter(repaired), after, "{case}");
        let reading = Reading::Found(found);
        let report = attempt
            .conclude(&reading, &Writes::default(), &reading, now)
            .report;
        assert_eq!(report.tags.reason, reason, "{case}");
    }
}

#[test]
fn import_keeps_hand_set_tags_omits_the_controllers_and_reports_what_it_cannot_declare() {
    let everywhere = "team=shop,shown=1,maybe=1,eks:eks-cluster-name=c";
    let found = balancer([
        &format!("{everywhere},backup=daily,kubernetes.io/note=x,tier=gold"),
        &format!("{everywhere},port=80,tier=tin"),
        everywhere,
    ]);
    let service = service(json!({TAGS: "team=shop"}));
    let snapshot = Snapshot::new(
        Cluster::new(Platform::Aws),
        vec![service.clone()],
        Vec::new(),
    );
    let readings = Readings::from([("1".to_owned(), Reading::Found(found))]);

    let adoption = snapshot.adoption(&Arc::new(service), &readings).unwrap();

    assert_eq!(
        format(&adoption.controller.spec.tags),
        "backup=daily,team=shop,tier=gold"
    );
    let expected = [
        ["kubernetes.io/note", "cannot hold"],
        ["maybe", "--default-tags"],
        ["port", "lb/1"],
        ["tier", "lb/1"],
    ];
    let about_tags = adoption
        .differences
        .iter()
        .filter(|it| it.contains("tag \""));
    assert_eq!(
        about_tags.clone().count(),
        expected.len(),
        "{:?}",
        adoption.differences
    );
    for (difference, words) in about_tags.zip(expected) {
        assert_mentions(difference, &words);
    }
}

#[test]
fn a_resource_that_the_controller_has_abandoned_is_tagged_at_once() {
    let ledger = json!({"v": 1, "tags": {"k": {"value": "ours", "source": "spec.tags"}}});
    let frontend = service(json!({TAGS: "k=ours", LEDGER: ledger.to_string()})).into();
    for (resource_tagging, writes, reason) in [
        (ResourceTagging::AsDelivered, 0, Reason::Pending),
        (ResourceTagging::Abandoned, 1, Reason::Pending),
    ] {
        let mut found = balancer(["k=ours", "", "k=ours"]);
        found.resources[1].resource_tagging = resource_tagging;
        let attempt = SyncAttempt {
            request: SyncRequest {
                expected: ExpectedTags::of(&frontend, Platform::Aws.into()).unwrap(),
                may_write: true,
                reads_health: false,
                reads_settings: false,
                checks_tls: false,
                keys_to_read: KeysToRead::new(),
            },
            history: History::new(Duration::ZERO),
            started: Timestamp::UNIX_EPOCH,
            is_settled: false,
        };
        let repairs = attempt.repairs(&found, Instant::now());
        let written = repairs.iter().filter(|it| !it.diff.set.is_empty()).count();
        let reading = Reading::Found(found);
        let end = attempt.conclude(&reading, &Writes::default(), &reading, Instant::now());
        assert_eq!(
            (written, end.report.tags.reason),
            (writes, reason),
            "{resource_tagging:?}"
        );
    }
}
