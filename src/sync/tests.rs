//! Tests when the cloud sync reads load balancers and writes their tags, using a fake cloud and a
//! paused clock. A "sweep" is the read of every load balancer that happens once per `INTERVAL`.
//! "Parts" are the resources that belong to a load balancer, such as its listeners.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use lbsteward_core::{
    cloud::{FailureKind, ResourceSharing, TagController, TagDelivery},
    condition::Reason,
    frontend::Stack,
    ledger::LEDGER,
    platform::Platform,
    string_map::StringMap,
    sync::{ExpectedTags, KeysToRead, ReadPurpose, SyncRequest},
    tags::annotation::parse,
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::Instant;

use super::{
    listener::{SyncEvent, SyncListener},
    queue::CloudSync,
};
use crate::{
    cloud::fake::{Call, FakeCloud},
    kube::object_id::{ObjectId, object_id},
    state::ObjectStates,
    telemetry::Metrics,
};

const INTERVAL: Duration = Duration::from_mins(5);

/// A listener that records the cloud sync's notifications.
#[derive(Clone, Default)]
struct RecordingListener {
    events: Arc<Mutex<Vec<SyncEvent>>>,
    /// The names of the objects that `exists` reports as deleted.
    deleted: Arc<Mutex<BTreeSet<String>>>,
    /// When each sweep ended.
    sweeps: Arc<Mutex<Vec<Instant>>>,
}

impl SyncListener for RecordingListener {
    fn exists(&self, id: &ObjectId) -> bool {
        !self.deleted.lock().contains(id.name.name())
    }

    fn hear(&self, _: &ObjectId, event: SyncEvent) {
        self.events.lock().push(event);
    }

    fn swept(&self) {
        self.sweeps.lock().push(Instant::now());
    }
}

/// A running cloud sync with its fake cloud.
struct Rig {
    cloud: Arc<FakeCloud>,
    sync: Arc<CloudSync>,
    states: Arc<ObjectStates>,
    recorded: RecordingListener,
    start: Instant,
}

/// Builds the request for a Service whose address is the same as its name.
fn request(name: &str, tags: &str, removing: &[&str]) -> (ObjectId, SyncRequest) {
    let tags: serde_json::Map<_, _> = parse(tags)
        .into_iter()
        .map(|(key, value)| (key, json!({"value": value, "source": "spec.tags"})))
        .collect();
    let ledger = json!({"v": 1, "tags": tags, "removing": removing});
    let service = json!({
        "metadata": {"name": name, "namespace": "ingress", "uid": name, "annotations": {LEDGER: ledger.to_string()}},
        "status": {"loadBalancer": {"ingress": [{"hostname": name}]}},
    });
    let service: Service = serde_json::from_value(service).unwrap();
    let request = SyncRequest {
        expected: ExpectedTags::of(&service.clone().into(), Platform::Aws.into()).unwrap(),
        may_write: true,
        reads_health: false,
        reads_settings: false,
        checks_tls: false,
        keys_to_read: KeysToRead::new(),
    };
    (object_id(&service), request)
}

impl Rig {
    /// Starts a cloud sync whose cloud has one load balancer, at the address `a`. Its resources
    /// have the IDs `a/0`, `a/1` and so on.
    fn new(resources: usize, delivery: TagDelivery) -> Self {
        let (states, recorded) = (
            Arc::new(ObjectStates::new(Arc::new(Metrics::new()))),
            RecordingListener::default(),
        );
        let rig = Self {
            cloud: Arc::default(),
            sync: Arc::new(CloudSync::new(
                INTERVAL,
                states.clone(),
                Box::new(recorded.clone()),
            )),
            states,
            recorded,
            start: Instant::now(),
        };
        rig.cloud.build("a", resources, delivery);
        let (sync, cloud) = (rig.sync.clone(), rig.cloud.clone());
        tokio::spawn(async move { sync.run(&*cloud).await });
        rig
    }

    /// Submits a request to set `tags` and to remove the keys in `removing`. Returns the value to
    /// pass to `reason`.
    fn request_tags(&self, name: &str, tags: &str, removing: &[&str]) -> ExpectedTags {
        let (id, request) = request(name, tags, removing);
        self.sync.submit(&id, vec![request.clone()], None);
        request.expected
    }

    /// Moves the clock to this many seconds after the start.
    async fn until(&self, seconds: f64) {
        tokio::time::sleep_until(self.start + Duration::from_secs_f64(seconds)).await;
    }

    /// Returns the reason of the `TagsSynced` condition, or `None` if there is no report for
    /// `expected`.
    fn reason(&self, expected: &ExpectedTags) -> Option<Reason> {
        let (id, _) = request(&expected.lookup.address, "", &[]);
        Some(self.sync.last_sync(&id, expected).report?.tags.reason)
    }

    /// Returns the time of each matching call, in whole seconds since the start.
    fn times(&self, is_counted: impl Fn(&Call) -> bool) -> Vec<u64> {
        let calls = self.cloud.calls.lock();
        let counted = calls.iter().filter(|(_, call)| is_counted(call));
        counted
            .map(|(at, _)| (*at - self.start).as_secs())
            .collect()
    }

    fn write_times(&self) -> Vec<u64> {
        self.times(|call| matches!(call, Call::Apply(..)))
    }

    fn read_times(&self) -> Vec<u64> {
        self.times(|call| matches!(call, Call::Read(_)))
    }

    fn tags(&self, id: &str) -> StringMap {
        self.cloud.resource(id).tags
    }
}

#[tokio::test(start_paused = true)]
async fn tags_are_written_at_once_and_then_only_read_once_an_interval() {
    let rig = Rig::new(2, TagDelivery::AtCreation);
    let expected = rig.request_tags("a", "owner=devops", &[]);
    rig.until(901.0).await;
    assert_eq!(rig.reason(&expected), Some(Reason::Verified));
    assert_eq!(rig.write_times(), [0, 0]);
    assert_eq!(rig.read_times(), [0, 0, 300, 600, 900]);
    let events = rig.recorded.events.lock();
    assert_eq!(
        events
            .iter()
            .filter(|it| **it == SyncEvent::Reported)
            .count(),
        1
    );
}

#[tokio::test(start_paused = true)]
async fn load_balancers_that_came_at_different_times_share_one_sweep() {
    let rig = Rig::new(1, TagDelivery::AtCreation);
    rig.cloud.build("b", 1, TagDelivery::AtCreation);
    rig.request_tags("a", "", &[]);
    rig.until(100.0).await;
    rig.request_tags("b", "", &[]);
    rig.until(301.0).await;
    assert_eq!(rig.times(|call| *call == Call::Read(2)), [300]);
}

#[tokio::test(start_paused = true)]
async fn a_sweep_is_counted_once_and_only_after_its_last_call() {
    let rig = Rig::new(1, TagDelivery::AtCreation);
    rig.request_tags("a", "owner=devops", &[]);
    rig.until(601.0).await;
    let sweeps = rig.recorded.sweeps.lock();
    let seconds = sweeps.iter().map(|at| (*at - rig.start).as_secs());
    assert_eq!(Vec::from_iter(seconds), [300, 600]);
    let (last_call, _) = *rig.cloud.calls.lock().last().unwrap();
    assert!(last_call > rig.start + 2 * INTERVAL && sweeps[1] >= last_call);
}

#[tokio::test(start_paused = true)]
async fn drift_is_repaired_at_the_next_sweep_and_reported_as_restored() {
    let rig = Rig::new(1, TagDelivery::AtCreation);
    rig.request_tags("a", "owner=devops", &[]);
    rig.until(10.0).await;
    rig.cloud
        .edit("a/0", |it| it.tags = parse("owner=nobody,backup=daily"));
    rig.until(301.0).await;
    assert_eq!(rig.tags("a/0"), parse("owner=devops,backup=daily"));
    let restored = SyncEvent::Restored {
        resource: "resource a/0".into(),
        keys: vec!["owner".into()],
    };
    assert!(rig.recorded.events.lock().contains(&restored));
}

#[tokio::test(start_paused = true)]
async fn the_waits_between_throttled_reads_grow() {
    let rig = Rig::new(1, TagDelivery::AtCreation);
    *rig.cloud.failure.lock() = Some(FailureKind::Throttled);
    let expected = rig.request_tags("a", "owner=devops", &[]);
    rig.until(200.0).await;
    assert_eq!(rig.reason(&expected), Some(Reason::Throttled));
    let waits: Vec<u64> = rig
        .read_times()
        .windows(2)
        .map(|it| it[1] - it[0])
        .collect();
    assert!(
        waits[0] <= 3 && waits[4..].iter().all(|it| (16..=33).contains(it)),
        "the waits between reads should grow from about 1 s to between 16 and 33 s: {waits:?}"
    );
    *rig.cloud.failure.lock() = None;
    rig.until(234.0).await;
    assert_eq!(rig.reason(&expected), Some(Reason::Verified));
}

#[tokio::test(start_paused = true)]
async fn a_removal_is_final_only_once_the_controller_can_no_longer_undo_it() {
    for (delivery, at_first) in [
        (TagDelivery::Repeated, Reason::Pending),
        (TagDelivery::AtCreation, Reason::Verified),
    ] {
        let rig = Rig::new(1, delivery);
        rig.cloud.edit("a/0", |it| it.tags = parse("trial=q3"));
        let expected = rig.request_tags("a", "", &["trial"]);
        rig.until(4.0).await;
        assert_eq!(
            (rig.tags("a/0"), rig.reason(&expected)),
            (parse(""), Some(at_first))
        );
        rig.until(6.0).await;
        assert_eq!(rig.reason(&expected), Some(Reason::Verified));
    }
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_another_tool_adds_between_the_read_and_the_write_is_kept() {
    let rig = Rig::new(1, TagDelivery::AtCreation);
    *rig.cloud.latency.lock() = Duration::from_secs(1);
    rig.cloud.edit("a/0", |it| it.tags = parse("trial=q3"));
    let expected = rig.request_tags("a", "owner=devops", &["trial"]);
    rig.until(0.5).await;
    rig.cloud
        .edit("a/0", |it| it.tags.extend(parse("backup=daily")));
    rig.until(15.0).await;
    assert_eq!(rig.tags("a/0"), parse("owner=devops,backup=daily"));
    assert_eq!(rig.reason(&expected), Some(Reason::Verified));
}

#[tokio::test(start_paused = true)]
async fn a_shared_resource_is_checked_but_never_written() {
    let rig = Rig::new(2, TagDelivery::AtCreation);
    rig.cloud
        .edit("a/1", |it| it.sharing = ResourceSharing::Shared);
    let expected = rig.request_tags("a", "owner=devops", &[]);
    rig.until(601.0).await;
    assert_eq!(
        [rig.tags("a/0"), rig.tags("a/1")],
        [parse("owner=devops"), parse("")]
    );
    assert_eq!(rig.reason(&expected), Some(Reason::Drifted));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_was_replaced_during_the_read_is_not_written() {
    let rig = Rig::new(1, TagDelivery::AtCreation);
    *rig.cloud.latency.lock() = Duration::from_secs(1);
    rig.request_tags("a", "old=1", &[]);
    rig.until(0.5).await;
    rig.request_tags("a", "new=1", &[]);
    rig.until(10.0).await;
    assert_eq!(rig.tags("a/0"), parse("new=1"));
}

#[tokio::test(start_paused = true)]
async fn writes_pause_for_a_while_if_another_tool_keeps_overwriting_a_tag() {
    let rig = Rig::new(1, TagDelivery::AtCreation);
    let expected = rig.request_tags("a", "owner=devops", &[]);
    for sweep in 0..12 {
        rig.until(f64::from(sweep * 300 + 10)).await;
        rig.cloud.edit("a/0", |it| it.tags = parse("owner=rival"));
        if sweep == 6 {
            assert_eq!(rig.reason(&expected), Some(Reason::Contested));
        }
    }
    assert_eq!(rig.write_times(), [0, 300, 600, 900, 3300]);
}

#[tokio::test(start_paused = true)]
async fn health_is_read_often_and_only_while_it_is_asked_for() {
    let rig = Rig::new(1, TagDelivery::AtCreation);
    let (id, request) = request("a", "", &[]);
    rig.sync.submit(
        &id,
        vec![SyncRequest {
            reads_health: true,
            ..request.clone()
        }],
        None,
    );
    rig.until(100.0).await;
    rig.sync.submit(&id, vec![request], None);
    rig.until(1000.0).await;
    let times = rig.times(|call| *call == Call::Health);
    assert!(
        times.len() >= 6 && times.iter().all(|&at| at <= 100),
        "health should be read at least 6 times, and never after second 100: {times:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_deleted_object_is_forgotten_and_costs_no_more_calls() {
    let rig = Rig::new(1, TagDelivery::AtCreation);
    rig.request_tags("a", "", &[]);
    rig.until(10.0).await;
    rig.recorded.deleted.lock().insert("a".into());
    rig.until(601.0).await;
    assert_eq!(rig.read_times(), [0]);
    assert_eq!(rig.states.count(), 0);
}

impl Rig {
    /// Starts a rig with `count` additional load balancers of five resources each. Their tags are
    /// verified within the first second.
    async fn with_fleet(count: usize) -> Self {
        let rig = Self::new(5, TagDelivery::AtCreation);
        for index in 0..count {
            rig.cloud
                .build(&format!("lb{index}"), 5, TagDelivery::AtCreation);
        }
        rig.request_fleet_tags(count, "owner=devops");
        rig.until(1.0).await;
        rig
    }

    /// Submits a request for `tags` for each of the first `count` load balancers of `with_fleet`.
    fn request_fleet_tags(&self, count: usize, tags: &str) -> Vec<ExpectedTags> {
        (0..count)
            .map(|index| self.request_tags(&format!("lb{index}"), tags, &[]))
            .collect()
    }

    /// Adds a load balancer, and submits a request for it. Its Service counts as just created.
    fn add_new_balancer(&self, name: &str) -> ExpectedTags {
        self.cloud.build(name, 5, TagDelivery::AtCreation);
        let (id, request) = request(name, "owner=devops", &[]);
        self.sync
            .submit(&id, vec![request.clone()], Some(Timestamp::now()));
        request.expected
    }

    fn count_verified(&self, fleet: &[ExpectedTags]) -> usize {
        fleet
            .iter()
            .filter(|it| self.reason(it) == Some(Reason::Verified))
            .count()
    }

    /// Returns the seconds at which the parts of this load balancer were listed.
    fn listings(&self, address: &str) -> Vec<u64> {
        let listings = self.cloud.listings.lock();
        listings
            .iter()
            .filter(|(_, it)| it == address)
            .map(|(at, _)| (*at - self.start).as_secs())
            .collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_load_balancer_goes_before_a_change_to_a_hundred_others() {
    let rig = Rig::with_fleet(100).await;
    *rig.cloud.latency.lock() = Duration::from_millis(500);
    let fleet = rig.request_fleet_tags(100, "owner=platform");
    rig.until(3.0).await;
    let before = rig.cloud.calls.lock().len();
    let new = rig.add_new_balancer("new");
    rig.until(6.6).await;
    assert_eq!(rig.reason(&new), Some(Reason::Verified));
    let calls = rig.cloud.calls.lock()[before..].to_vec();
    let until_verified = calls.iter().rposition(|(_, it)| *it == Call::Read(1));
    assert!(
        until_verified < Some(7 + 8),
        "the new load balancer should be verified within its own 7 calls and the 8 already under way: {calls:?}"
    );
    rig.until(60.0).await;
    assert_eq!(rig.count_verified(&fleet), 100);
}

#[tokio::test(start_paused = true)]
async fn an_edit_goes_before_a_sweep() {
    let rig = Rig::with_fleet(1000).await;
    *rig.cloud.latency.lock() = Duration::from_millis(500);
    rig.until(301.0).await;
    let edited = rig.request_tags("lb999", "owner=platform", &[]);
    rig.until(304.6).await;
    assert_eq!(rig.reason(&edited), Some(Reason::Verified));
    let swept = rig.times(|call| *call == Call::Read(100));
    assert_eq!(
        swept.iter().filter(|&&at| (302..304).contains(&at)).count(),
        0,
        "the sweep should pause in seconds 302 and 303, but it read at {swept:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn neither_edits_nor_sweeps_starve_while_new_load_balancers_keep_coming() {
    let rig = Rig::with_fleet(2).await;
    *rig.cloud.latency.lock() = Duration::from_millis(500);
    rig.cloud.edit("lb1/0", |it| it.tags.clear());
    rig.until(295.0).await;
    let edited = rig.request_tags("lb0", "owner=platform", &[]);
    for second in 296..360 {
        rig.add_new_balancer(&format!("new{second}"));
        rig.until(second.into()).await;
    }
    assert_eq!(rig.reason(&edited), Some(Reason::Verified));
    assert_eq!(rig.tags("lb1/0"), parse("owner=devops"));
}

#[tokio::test(start_paused = true)]
async fn parts_are_listed_at_every_tenth_sweep_and_not_for_a_change_of_tags() {
    let rig = Rig::with_fleet(100).await;
    rig.request_fleet_tags(100, "owner=platform");
    rig.until(20.0 * 300.0 + 10.0).await;
    for index in 0..100 {
        let times = rig.listings(&format!("lb{index}"));
        let [0, first, second] = times[..] else {
            panic!("expected one listing at the start and two more, got {times:?}")
        };
        assert!(
            (300..=3000).contains(&first) && second == first + 3000,
            "the listings should be ten sweeps apart: {times:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn parts_are_listed_at_once_and_for_a_while_after_an_edit_of_the_service() {
    let rig = Rig::with_fleet(1).await;
    let (id, mut request) = request("lb0", "owner=devops", &[]);
    request.expected.layout = "another port".to_owned();
    rig.sync.submit(&id, vec![request], None);
    rig.until(910.0).await;
    assert_eq!(rig.listings("lb0"), [0, 1, 3, 6, 31, 91, 300]);
}

#[tokio::test(start_paused = true)]
async fn parts_are_listed_again_before_a_tag_counts_as_removed() {
    let rig = Rig::with_fleet(1).await;
    let expected = rig.request_tags("lb0", "", &["owner"]);
    rig.until(2.0).await;
    assert_eq!(rig.reason(&expected), Some(Reason::Verified));
    assert_eq!(rig.listings("lb0"), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_new_load_balancer_still_goes_first_after_a_throttled_read() {
    let rig = Rig::with_fleet(100).await;
    *rig.cloud.failure.lock() = Some(FailureKind::Throttled);
    let new = rig.add_new_balancer("new");
    rig.until(1.2).await;
    assert_eq!(rig.reason(&new), Some(Reason::Throttled));
    *rig.cloud.failure.lock() = None;
    *rig.cloud.latency.lock() = Duration::from_millis(500);
    rig.request_fleet_tags(100, "owner=platform");
    rig.until(8.0).await;
    assert_eq!(rig.reason(&new), Some(Reason::Verified));
}

#[tokio::test(start_paused = true)]
async fn an_edit_during_a_sweep_does_not_wait_for_all_of_the_sweeps_repairs() {
    let rig = Rig::with_fleet(100).await;
    *rig.cloud.latency.lock() = Duration::from_millis(500);
    for (index, part) in (0..100).flat_map(|index| (0..5).map(move |part| (index, part))) {
        rig.cloud
            .edit(&format!("lb{index}/{part}"), |it| it.tags.clear());
    }
    rig.until(302.0).await;
    let edited = ["lb0", "lb50", "lb99"].map(|name| rig.request_tags(name, "owner=platform", &[]));
    rig.until(315.0).await;
    assert_eq!(rig.count_verified(&edited), 3);
    rig.until(360.0).await;
    assert_eq!(rig.tags("lb98/4"), parse("owner=devops"));
}

impl Rig {
    /// Adds the ALB of an Ingress group. It has one resource, which all members share and which
    /// starts with the tag `env=qa`.
    fn build_alb(&self, address: &str) {
        let controller = TagController {
            name: "the controller",
            defaults_setting: "--default-tags",
            default_tags: StringMap::new(),
            uncached: None,
            is_own_key: |_| false,
            exemptions_setting: "--external-managed-tags",
        };
        self.cloud
            .build(address, 1, TagDelivery::Delegated(controller));
        self.cloud.edit(&format!("{address}/0"), |it| {
            it.sharing = ResourceSharing::Joint;
            it.tags = parse("env=qa");
        });
    }

    /// Starts a rig with an ALB at the address `alb`, which three Ingresses share. Their tags are
    /// verified within the first second.
    async fn with_group() -> Self {
        let rig = Self::new(1, TagDelivery::AtCreation);
        rig.build_alb("alb");
        for name in MEMBERS {
            rig.submit(member(name, "alb", "env=qa"));
        }
        rig.until(1.0).await;
        rig
    }

    fn submit(&self, (id, request): (ObjectId, SyncRequest)) {
        self.sync.submit(&id, vec![request], None);
    }

    /// Changes a tag's value in the order that an Ingress group requires. Two members remove the
    /// tag, the remaining member changes the value, and then the other two add the new value. The
    /// first step happens `start` seconds after the start of the test.
    async fn change_in_turns(&self, start: f64) {
        let [first, second, third] = MEMBERS;
        let turns = [
            (second, ""),
            (third, ""),
            (first, "env=prod"),
            (second, "env=prod"),
            (third, "env=prod"),
        ];
        for (turn, (name, tags)) in (0..).zip(turns) {
            self.until(start + 0.2 * f64::from(turn)).await;
            let (id, mut request) = member(name, "alb", tags);
            // A member that has removed the key still asks for its value to be read.
            request.keys_to_read.extend(
                tags.is_empty()
                    .then(|| ("env".to_owned(), ReadPurpose::Watching)),
            );
            self.submit((id, request));
        }
    }

    fn reasons_of_group(&self, tags: &str) -> [Option<Reason>; 3] {
        MEMBERS.map(|name| {
            let (id, request) = member(name, "alb", tags);
            Some(
                self.sync
                    .last_sync(&id, &request.expected)
                    .report?
                    .tags
                    .reason,
            )
        })
    }
}

const MEMBERS: [&str; 3] = ["cart", "pay", "web"];

/// Builds the request for an Ingress in the group whose ALB has this address. `tags` are also the
/// contents of the Ingress's tags annotation.
fn member(name: &str, address: &str, tags: &str) -> (ObjectId, SyncRequest) {
    let (id, mut request) = request(name, tags, &[]);
    let expected = &mut request.expected;
    expected.annotated = expected.tags.clone();
    expected.lookup.address = address.to_owned();
    expected.lookup.stack = Some(Box::new(Stack {
        is_group: true,
        ..Stack::default()
    }));
    (id, request)
}

#[tokio::test(start_paused = true)]
async fn a_group_is_read_once_after_a_tag_change_and_has_no_report_until_then() {
    let rig = Rig::with_group().await;
    rig.change_in_turns(10.0).await;
    rig.until(12.0).await;
    rig.cloud.edit("alb/0", |it| it.tags = parse("env=prod"));
    assert_eq!(rig.reasons_of_group("env=prod"), [None; 3]);
    rig.until(299.0).await;
    assert_eq!(
        rig.reasons_of_group("env=prod"),
        [Some(Reason::Verified); 3]
    );
    assert_eq!((rig.read_times(), rig.write_times()), (vec![0, 15], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_change_that_the_controller_does_not_apply_is_written_once_for_the_group() {
    let rig = Rig::with_group().await;
    rig.change_in_turns(10.0).await;
    rig.until(17.0).await;
    assert_eq!(rig.tags("alb/0"), parse("env=prod"));
    assert_eq!(
        rig.reasons_of_group("env=prod"),
        [Some(Reason::Verified); 3]
    );
    assert_eq!(rig.write_times(), [15]);
}

#[tokio::test(start_paused = true)]
async fn a_tag_that_the_controller_does_not_manage_is_written_at_once() {
    let rig = Rig::with_group().await;
    let (id, mut request) = member("web", "alb", "env=prod,external=yes");
    request.expected.annotated = Arc::new(parse("env=prod"));
    request.expected.direct.insert("external".to_owned());
    rig.submit((id, request));
    rig.until(2.0).await;
    assert_eq!(rig.tags("alb/0"), parse("env=qa,external=yes"));
}

#[tokio::test(start_paused = true)]
async fn the_value_that_a_new_key_would_overwrite_is_read_at_once() {
    let rig = Rig::with_group().await;
    let (id, mut request) = member("web", "alb", "env=prod");
    request
        .keys_to_read
        .insert("team".to_owned(), ReadPurpose::Overwriting);
    rig.submit((id, request));
    rig.until(2.0).await;
    assert_eq!(rig.read_times(), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn an_alb_is_read_at_the_sweep_even_if_edits_never_pause() {
    let rig = Rig::new(1, TagDelivery::AtCreation);
    rig.build_alb("alb");
    for second in (0..=302).step_by(2) {
        rig.submit(member("web", "alb", &format!("edit={second}")));
        rig.until(f64::from(second) + 1.5).await;
    }
    assert_eq!(rig.read_times(), [0, 300]);
}

#[tokio::test(start_paused = true)]
async fn a_sweep_reads_all_ingresses_of_one_alb_in_the_same_batch() {
    let rig = Rig::new(1, TagDelivery::AtCreation);
    let addresses = Vec::from_iter((0..150).map(|index| format!("alb{index}")));
    addresses.iter().for_each(|it| rig.build_alb(it));
    for (second, name) in (1..).zip(MEMBERS) {
        for address in &addresses {
            rig.submit(member(&format!("{name}-{address}"), address, "env=qa"));
        }
        rig.until(f64::from(second)).await;
    }
    rig.cloud.calls.lock().clear();
    rig.until(301.0).await;
    let calls = Vec::from_iter(rig.cloud.calls.lock().iter().map(|it| it.1.clone()));
    assert_eq!(calls, [Call::Read(3 * 100), Call::Read(3 * 50)]);
}

#[tokio::test(start_paused = true)]
async fn the_members_of_a_group_share_their_retries() {
    let rig = Rig::with_group().await;
    *rig.cloud.failure.lock() = Some(FailureKind::Throttled);
    rig.until(500.0).await;
    assert_eq!(rig.reasons_of_group("env=qa"), [Some(Reason::Throttled); 3]);
    let reads = rig.read_times();
    assert!(
        reads.len() > 5,
        "throttled reads should be retried: {reads:?}"
    );
    assert_eq!(rig.times(|call| *call == Call::Read(3)), reads);
}
