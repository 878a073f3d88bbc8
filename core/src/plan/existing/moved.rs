//! Copies the tags that lbsteward manages for a Gateway when the Gateway switches to another
//! LoadBalancerConfiguration.
//!
//! The controller removes every tag that the new configuration lacks, so the tags are written there
//! at once, without reading the load balancer first. The tags come from the former configuration's
//! ledger (lbsteward's record of what it wrote). For a retained tag, which no policy sets any more,
//! that ledger is the only source.

use kube::{ResourceExt, core::ObjectMeta};

use crate::{
    frontend::Frontend,
    ledger::{LEDGER, Ledger},
    plan::input::ObservedState,
    platform::PlatformSetup,
    string_map::StringMap,
};

/// Adds the tags of the Gateway's former configurations to `ledger`. On entry, `ledger` is the
/// ledger of the current configuration or, if that has none, the copy in the operator's memory.
pub fn copy_former_tags(
    live: &Frontend,
    platform: PlatformSetup,
    observed: &ObservedState,
    ledger: &mut Ledger,
) {
    let (Some(own), Some(tagging)) = (live.configuration(), platform.profile().tagging_of(live))
    else {
        return;
    };
    let name = Some(own.object.name_any());
    let is_for_another_configuration = |it: &Ledger| it.existing.configuration != name;
    // If `ledger` is the copy in memory of a former configuration's ledger, start afresh.
    if is_for_another_configuration(ledger) && !live.annotations().contains_key(LEDGER) {
        *ledger = Ledger::default();
    }
    // Also use the copy in memory, because the former configuration may have been deleted or be in
    // use by another Gateway.
    let remembered = observed.reverts.ledger.clone().map(|text| ObjectMeta {
        annotations: Some(StringMap::from([(LEDGER.to_owned(), text)])),
        ..ObjectMeta::default()
    });
    let read = |it: &ObjectMeta| Ledger::for_platform(it, platform).ok();
    let remembered = remembered
        .as_ref()
        .and_then(read)
        .filter(is_for_another_configuration);
    let stored = own.former.iter().filter_map(|it| read(&it.metadata));
    let entries = tagging.entries(live.annotations());
    for mut former in remembered.into_iter().chain(stored) {
        ledger.platform = ledger.platform.or(former.platform);
        for (key, tag) in former.tags {
            if !entries.contains_key(key.as_ref()) && !ledger.tags.contains_key(&key) {
                let found = former.existing.found.remove_entry(&key);
                ledger.existing.found.extend(found);
                ledger.direct.extend(former.direct.take(key.as_ref()));
                ledger.tags.insert(key, tag);
            }
        }
    }
    ledger.existing.configuration = name;
}
