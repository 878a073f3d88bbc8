"""Reads and writes tags as the AWS Load Balancer Controller does.

The controller removes every tag that is not in its model, except for a few spared keys.

An ELB resource's tags are cached when they are first read, not when the resource is created. The
cache entry is dropped after 20 minutes, or when the controller writes that resource's tags. Until
then, the controller does not see changes that others make. A security group's tags are not cached.
"""

from collections.abc import Iterable
from typing import Any

from cachetools import TTLCache

from sandbox.lb_controller.model import Settings, Tags

CACHE_SECONDS = 20 * 60
MAX_RESOURCES_PER_READ = 20
# The ownership tags of the real controller's early releases. The controller leaves these keys
# alone, except on listeners and rules.
LEGACY_KEYS = (
    "ingress.k8s.aws/cluster",
    "kubernetes.io/cluster-name",
    "kubernetes.io/ingress-name",
    "kubernetes.io/namespace",
    "kubernetes.io/service-name",
    "kubernetes.io/service-port",
)


class Tagger:
    def __init__(self, elb: Any, ec2: Any, settings: Settings) -> None:
        self._elb = elb
        self._ec2 = ec2
        self._external_keys = set(settings.external_keys)
        legacy_keys = {*LEGACY_KEYS, f"kubernetes.io/cluster/{settings.cluster}"}
        self._spared_keys = self._external_keys | legacy_keys
        self._cache: TTLCache[str, Tags] = TTLCache(maxsize=float("inf"), ttl=CACHE_SECONDS)

    def read(self, arns: list[str]) -> dict[str, Tags]:
        known = {arn: tags for arn in arns if (tags := self._cache.get(arn)) is not None}
        unknown = [arn for arn in arns if arn not in known]
        for start in range(0, len(unknown), MAX_RESOURCES_PER_READ):
            batch = unknown[start : start + MAX_RESOURCES_PER_READ]
            for resource in self._elb.describe_tags(ResourceArns=batch)["TagDescriptions"]:
                arn = resource["ResourceArn"]
                known[arn] = self._cache[arn] = tags_of(resource)
        return known

    def enforce(self, arn: str, wanted: Tags) -> None:
        spared = self._external_keys if ":listener" in arn else self._spared_keys
        to_set, to_remove = _difference(self.read([arn])[arn], wanted, spared)
        if to_set:
            self._elb.add_tags(ResourceArns=[arn], Tags=as_list(to_set))
            self._cache.pop(arn, None)
        if to_remove:
            self._elb.remove_tags(ResourceArns=[arn], TagKeys=list(to_remove))
            self._cache.pop(arn, None)

    def enforce_on_security_group(self, group: Any, wanted: Tags) -> None:
        to_set, to_remove = _difference(tags_of(group), wanted, self._spared_keys)
        if to_set:
            self._ec2.create_tags(Resources=[group["GroupId"]], Tags=as_list(to_set))
        if to_remove:
            self._ec2.delete_tags(Resources=[group["GroupId"]], Tags=as_list(to_remove))


def tags_of(resource: Any) -> Tags:
    return {tag["Key"]: tag.get("Value", "") for tag in resource.get("Tags", [])}


def as_list(tags: Tags) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in tags.items()]


def _difference(held: Tags, wanted: Tags, spared: Iterable[str]) -> tuple[Tags, Tags]:
    """Return the tags to set, and those to remove."""
    ignored = {*spared, *(key for key in held | wanted if key.startswith("aws:"))}
    return (
        {k: v for k, v in wanted.items() if held.get(k) != v and k not in ignored},
        {k: v for k, v in held.items() if k not in wanted and k not in ignored},
    )
