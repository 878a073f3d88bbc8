"""Publishes DNSRecords to the sandbox's DNS zone, as OpenShift's ingress operator does.

A name is removed from the zone only if a finalizer holds the deleted DNSRecord long enough.
"""

from collections.abc import Iterator

import httpx2
from lightkube import ALL_NS, Client
from lightkube.generic_resource import create_namespaced_resource
from lightkube.types import PatchType

from sandbox import control_loop
from sandbox.control_loop import Name, Object, name_of
from sandbox.errors import SandboxError

NAMESPACES = ("openshift-ingress", "openshift-ingress-operator")
FINALIZER = "operator.openshift.io/ingress-dns"
# The real operator retries after 30 seconds.
RETRY_SECONDS = 1

Record = create_namespaced_resource(
    "ingress.operator.openshift.io", "v1", "DNSRecord", "dnsrecords"
)


class Records:
    def __init__(self, kubernetes: Client, aws_endpoint: str) -> None:
        self._kubernetes = kubernetes
        self._zone = httpx2.Client(base_url=f"{aws_endpoint}/sandbox/zone/names/", timeout=60)

    def run(self) -> None:
        control_loop.run(
            self._kubernetes,
            Record,
            watched=lambda record: record["metadata"]["generation"],
            concerned=self._concerned,
            reconcile=self._reconcile,
            longest_pause=RETRY_SECONDS,
        )

    def _concerned(self, change: str, record: Object) -> list[Name]:
        if change == "DELETED":
            return [name_of(heir) for heir in self._claiming(record)[:1]]
        return [name_of(record)]

    def _all(self) -> Iterator[Object]:
        records = (dict(found) for found in self._kubernetes.list(Record, namespace=ALL_NS))
        return (it for it in records if it["metadata"]["namespace"] in NAMESPACES)

    def _claiming(self, record: Object) -> list[Object]:
        """Return the live records for the same DNS name, the oldest first."""
        live = (it for it in self._all() if "deletionTimestamp" not in it["metadata"])
        return sorted(
            (it for it in live if it["spec"]["dnsName"] == record["spec"]["dnsName"]),
            key=lambda it: (it["metadata"]["creationTimestamp"], name_of(it)),
        )

    def _reconcile(self, namespace: str, name: str) -> None:
        for record in self._all():
            if name_of(record) != (namespace, name):
                continue
            if "deletionTimestamp" in record["metadata"]:
                self._finalize(record)
            else:
                self._publish(record)

    def _publish(self, record: Object) -> None:
        spec = record["spec"]
        verb = "replace" if _is_published(record) else "ensure"
        if spec["dnsManagementPolicy"] == "Unmanaged":
            message = "DNS record is currently not being managed by the operator"
            self._report(record, "Unknown", "UnmanagedDNS", message)
        elif verb == "ensure" and [name_of(record)] != [*map(name_of, self._claiming(record)[:1])]:
            self._report(record, "False", "DomainAlreadyInUse", "Domain name is already in use")
        elif (answer := self._zone.put(spec["dnsName"], json=spec["targets"])).is_error:
            message = f"The DNS provider failed to {verb} the record: {answer.text}"
            self._report(record, "False", "ProviderError", message)
            raise SandboxError(message)
        else:
            message = f"The DNS provider succeeded in {verb.removesuffix('e')}ing the record"
            self._report(record, "True", "ProviderSuccess", message)

    def _report(self, record: Object, status: str, reason: str, message: str) -> None:
        """Write the Published condition if it has changed.

        `observedGeneration` is updated only together with the condition, so it can lag behind the
        generation.
        """
        published = {"type": "Published", "status": status, "reason": reason, "message": message}
        zones = [{"dnsZone": {"id": "sandbox"}, "conditions": [published]}]
        if zones != record.get("status", {}).get("zones"):
            generation = record["metadata"]["generation"]
            patch = {"status": {"zones": zones, "observedGeneration": generation}}
            self._patch(Record.Status, record, patch)

    def _finalize(self, record: Object) -> None:
        if _is_published(record):
            self._zone.delete(record["spec"]["dnsName"]).raise_for_status()
        others = [it for it in record["metadata"].get("finalizers", []) if it != FINALIZER]
        self._patch(Record, record, {"metadata": {"finalizers": others}})

    def _patch(self, kind: type, record: Object, patch: Object) -> None:
        namespace, name = name_of(record)
        version = {"resourceVersion": record["metadata"]["resourceVersion"]}
        patch = patch | {"metadata": patch.get("metadata", {}) | version}
        self._kubernetes.patch(kind, name, patch, namespace=namespace, patch_type=PatchType.MERGE)


def _is_published(record: Object) -> bool:
    zones = record.get("status", {}).get("zones", [])
    return any(it["status"] == "True" for zone in zones for it in zone["conditions"])
