"""The `play` command, which runs the demo on a Classic load balancer and an NLB.

Each step is checked against the stand-in for AWS.
"""

import json
import os
from pathlib import Path

from demo import lbsteward
from demo.balancers import Balancer, Tags
from demo.stage import BOLD, GREEN, Stage, require, say, user_tags
from sandbox import stack
from sandbox.aws.account import CLUSTER_ID
from sandbox.errors import SandboxError
from toolchain.cache import CHECKOUT

# The Services that lbsteward creates for routers.yaml, and the scheme of each load balancer.
SCHEMES = {"default/classic-lb": "internet-facing", "default/nlb-lb": "internal"}
TAGS_ANNOTATION = "service.beta.kubernetes.io/aws-load-balancer-additional-resource-tags"
CLUSTER_TAG = f"kubernetes.io/cluster/{CLUSTER_ID}"
WAIT_FOR_READY = "wait lbic --all --for=condition=Ready --timeout=2m"

FIRST = {"environment": "prod", "owner": "devops"}
EDITED = {"environment": "prod", "owner": "platform", "trial": "q3"}
FINAL = {"environment": "prod", "owner": "platform"}
FOREIGN = {"backup": "daily"}
OFFICE, EVERYONE = "203.0.113.0/24", "0.0.0.0/0"


def play(binary: Path) -> None:
    os.chdir(CHECKOUT)
    say("Starting kube-apiserver, Kubernetes' AWS cloud provider, moto (as AWS) and lbsteward...")
    with stack.running() as sandbox:
        operator = lbsteward.Operator(sandbox, binary)
        operator.install_crds()
        operator.start()
        stage = Stage(sandbox)
        try:
            addresses = _create(stage)
            _edit_tags(stage)
            _meddle_in_aws(stage)
            _open_a_security_group(stage)
            _drop_a_tag_while_down(stage, operator)
            require(stage.aws.dns_names() == addresses, "a tag edit replaced a load balancer")
            _delete_the_services(stage, addresses)
            _refuse_a_public_service(stage)
            _delete_everything(stage)
        except SandboxError as error:
            tail = sandbox.processes.log_tail(lbsteward.NAME)
            raise SandboxError(str(error).removesuffix(tail).rstrip() + f"\n{tail}") from None
    say("\nEvery step was checked against AWS. To explore by hand: make sandbox", BOLD)


def _create(stage: Stage) -> set[str]:
    stage.step("Declare a Classic load balancer and an internal NLB. Both are tagged at creation.")
    stage.kubectl("apply -f tools/demo/routers.yaml")
    stage.kubectl(WAIT_FOR_READY)
    stage.kubectl("get lbic")
    _expect_annotation(stage, FIRST)
    _expect_tags(stage, FIRST)
    return stage.aws.dns_names()


def _edit_tags(stage: Stage) -> None:
    stage.step("Change a tag and add another. The existing load balancers are updated.")
    _patch_tags(stage, {"owner": "platform", "trial": "q3"})
    _await_ready(stage)
    _expect_tags(stage, EDITED)


def _meddle_in_aws(stage: Stage) -> None:
    stage.step("In AWS, someone sets owner=nobody and backup=daily. Only owner is restored.")
    for balancer in stage.aws.read():
        stage.aws.tag(balancer, {"owner": "nobody", **FOREIGN})
    stage.wait_until(
        "repair the owner tag",
        lambda: all(found.parts[0].tags.get("owner") == "platform" for found in stage.aws.read()),
    )
    _expect_tags(stage, EDITED, FOREIGN)


def _open_a_security_group(stage: Stage) -> None:
    stage.step("In AWS, someone opens port 443 to everyone. That is reported, and then repaired.")
    stage.aws.admit(EVERYONE, 443)
    _expect_sources(stage, [EVERYONE, OFFICE])
    # The condition lasts only until the cloud provider has removed the rule, but its Event stays.
    events = "get events --field-selector reason=ExposureDrift,involvedObject.name=classic"
    events += " -o custom-columns=REASON:.reason,MESSAGE:.message --no-headers"
    stage.wait_until("report the rule", lambda: EVERYONE in stage.sandbox.kubectl(*events.split()))
    stage.kubectl(events)
    stage.wait_until("have the rule removed", lambda: stage.aws.admitted(443) == [OFFICE])
    _expect_sources(stage, [OFFICE])
    _await_ready(stage)


def _expect_sources(stage: Stage, expected: list[str]) -> None:
    found = stage.aws.admitted(443)
    say(f"   AWS  classic-lb  port 443 allows {', '.join(found)}", GREEN)
    require(found == expected, f"port 443 allows {found}, not {expected}")


def _drop_a_tag_while_down(stage: Stage, operator: lbsteward.Operator) -> None:
    stage.step("Drop a tag while lbsteward is stopped. On restart it removes only that tag.")
    operator.stop()
    _patch_tags(stage, {"trial": None})
    operator.start()
    _await_ready(stage)
    _expect_tags(stage, FINAL, FOREIGN)


def _delete_the_services(stage: Stage, old_addresses: set[str]) -> None:
    stage.step("Delete the Services. They are recreated, with new, tagged load balancers.")
    # Do not let kubectl wait. lbsteward recreates each Service at once under the same name, and
    # kubectl could mistake the new Service for the old one.
    stage.kubectl("delete service classic-lb nlb-lb --wait=false")

    def replaced() -> bool:
        query = "jsonpath={.items[*].status.loadBalancer.address}"
        reported = set(stage.sandbox.kubectl("get", "lbic", "-o", query).split())
        return len(reported - old_addresses) == len(SCHEMES) and reported == stage.aws.dns_names()

    stage.wait_until("report the new load balancers", replaced)
    _await_ready(stage)
    stage.kubectl("get lbic")
    _expect_annotation(stage, FINAL)
    _expect_tags(stage, FINAL)


def _refuse_a_public_service(stage: Stage) -> None:
    stage.step("Forbid new public load balancers. The API server then rejects one.")
    stage.kubectl("apply -f tools/demo/private.yaml")
    stage.kubectl("apply -k manifests/admission")
    create = "create service loadbalancer web --tcp=80"
    stage.wait_until(
        "have the policy enforced",
        lambda: "a public load balancer" in stage.refusal_of(f"{create} --dry-run=server"),
    )
    stage.show_refusal(create)
    stage.kubectl("get lbep")


def _delete_everything(stage: Stage) -> None:
    stage.step("Delete the IngressControllers. Their load balancers are deleted too.")
    stage.kubectl("delete lbic --all --timeout=2m")
    stage.wait_until("release its load balancers", lambda: not stage.aws.dns_names())
    say("   AWS  no load balancers", GREEN)


def _patch_tags(stage: Stage, tags: dict[str, str | None]) -> None:
    patch = json.dumps({"spec": {"tags": tags}}, separators=(",", ":"))
    stage.kubectl(f"patch lbic classic nlb --type=merge -p '{patch}'")


def _await_ready(stage: Stage) -> None:
    stage.sandbox.kubectl(*WAIT_FOR_READY.split())


def _expect_annotation(stage: Stage, declared: Tags) -> None:
    """Check the annotation from which the cloud provider tags what it creates."""
    wanted = ",".join(f"{key}={value}" for key, value in sorted(declared.items()))
    services = stage.sandbox.kubectl("get", "service", "classic-lb", "nlb-lb", "-o", "json")
    for service in json.loads(services)["items"]:
        metadata = service["metadata"]
        found = metadata.get("annotations", {}).get(TAGS_ANNOTATION)
        require(found == wanted, f"{metadata['name']} asks for tags {found!r}, not {wanted!r}")


def _expect_tags(stage: Stage, declared: Tags, foreign: Tags | None = None) -> None:
    """Check that every resource has exactly the declared tags.

    The load balancers themselves must also have `foreign`, the tags that were set directly in AWS.
    """
    balancers = stage.show_tags()
    schemes = {balancer.service: balancer.scheme for balancer in balancers}
    require(schemes == SCHEMES, f"AWS has the load balancers {schemes}, not {SCHEMES}")
    for balancer in balancers:
        _expect_parts(balancer, declared, foreign or {})


def _expect_parts(balancer: Balancer, declared: Tags, foreign: Tags) -> None:
    for part in balancer.parts:
        where = f"a {part.kind} of {balancer.service}"
        wanted = declared | foreign if part is balancer.parts[0] else declared
        require(user_tags(part) == wanted, f"{where} has {user_tags(part)}, not {wanted}")
        # This version of the cloud provider puts no tags on listeners, not even its own.
        if part.kind != "listener":
            require(CLUSTER_TAG in part.tags, f"{where} lost the provider's tag {CLUSTER_TAG}")
