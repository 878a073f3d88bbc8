//! Takes a Gateway's tags along when it names another LoadBalancerConfiguration.
//!
//! Its controller removes every tag that the new configuration lacks. So the tags are written there at once, with no
//! reading first. For a retained tag, the former configuration is the only source that is left.

use kube::{ResourceExt, core::ObjectMeta};

use crate::{
    frontend::Frontend,
    ledger::{LEDGER, Ledger},
    plan::input::Observed,
    platform::PlatformSetup,
    string_map::StringMap,
};

/// `ledger` is that of the present configuration, or else the one that the operator remembers.
pub fn take_along(
    live: &Frontend,
    platform: PlatformSetup,
    observed: &Observed,
    ledger: &mut Ledger,
) {
    let (Some(own), Some(tagging)) = (live.configuration(), platform.profile().tagging_of(live))
    else {
        return;
    };
    let name = Some(own.object.name_any());
    let is_of_another = |it: &Ledger| it.existing.configuration != name;
    if is_of_another(ledger) && !live.annotations().contains_key(LEDGER) {
        *ledger = Ledger::default();
    }
    // The former configuration may be deleted already, or be in use by another Gateway.
    let remembered = observed.reverts.ledger.clone().map(|text| ObjectMeta {
        annotations: Some(StringMap::from([(LEDGER.to_owned(), text)])),
        ..ObjectMeta::default()
    });
    let read = |it: &ObjectMeta| Ledger::for_platform(it, platform).ok();
    let remembered = remembered.as_ref().and_then(read).filter(is_of_another);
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
