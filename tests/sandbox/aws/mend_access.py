"""Patches moto's responses about who can connect, so that they match those of AWS.

This covers client IP preservation, TLS policies and prefix lists. Importing the module applies the
patches.
"""

from typing import Any

from moto.core.responses import ActionResult
from moto.ec2.exceptions import EC2ClientError
from moto.ec2.responses.vpcs import VPCs
from moto.elbv2.models import FakeListener, FakeTargetGroup

from sandbox.aws.mending import Method, mend

MAX_PREFIX_LIST_PAGE = 100


@mend(FakeTargetGroup, "__init__")
def _preserving_clients(self: FakeTargetGroup, original: Method, *args: Any, **more: Any) -> None:
    original(self, *args, **more)
    if self.protocol not in ("HTTP", "HTTPS"):
        hides = self.target_type == "ip" and self.protocol in ("TCP", "TLS")
        self.attributes["preserve_client_ip.enabled"] = "false" if hides else "true"


@mend(FakeListener, "__init__")
def _policy_only_for_tls(self: FakeListener, original: Method, *args: Any, **more: Any) -> None:
    original(self, *args, **more)
    if self.protocol not in ("HTTPS", "TLS"):
        self.ssl_policy = None  # type: ignore[assignment]


@mend(VPCs, "get_managed_prefix_list_entries")
def _in_pages_of_a_known_list(self: VPCs, _: Method) -> ActionResult:
    list_id = self._get_param("PrefixListId")
    found = self.ec2_backend.get_managed_prefix_list_entries(list_id)
    if found is None:
        message = f"The prefix list ID '{list_id}' does not exist"
        raise EC2ClientError("InvalidPrefixListID.NotFound", message)
    entries: list[dict[str, str]] = next(reversed(found.entries.values()), [])
    start = int(self._get_param("NextToken") or 0)
    end = start + min(int(self._get_param("MaxResults") or 100), MAX_PREFIX_LIST_PAGE)
    token = str(end) if end < len(entries) else None
    return ActionResult({"Entries": entries[start:end], "NextToken": token})
