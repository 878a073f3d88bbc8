"""When the controller looks at a Service: on a change of annotations, spec or deletion.

Nothing that happens in AWS or in a Service's status wakes it, and it has no periodic pass.
"""

import logging
from collections import Counter
from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread, Timer

import httpx2
from lightkube import ALL_NS, Client
from lightkube.resources.core_v1 import Service as ServiceResource
from tenacity import retry, retry_if_exception_type, wait_fixed

from sandbox.lb_controller.service import Service

# controller-runtime's pause before it retries, which doubles with each failure.
FIRST_RETRY_SECONDS = 0.005
LAST_RETRY_SECONDS = 1000

Name = tuple[str, str]


def run(kubernetes: Client, reconcile: Callable[[str, str], None]) -> None:
    """Call `reconcile` with the namespace and name of each changed Service, until it succeeds."""
    due: SimpleQueue[Name] = SimpleQueue()
    failures: Counter[Name] = Counter()
    Thread(target=_watch, args=(kubernetes, {}, due), daemon=True).start()
    while True:
        name = due.get()
        try:
            reconcile(*name)
            del failures[name]
        except Exception:
            logging.exception("could not reconcile %s/%s", *name)
            pause = min(FIRST_RETRY_SECONDS * 2 ** failures[name], LAST_RETRY_SECONDS)
            failures[name] += 1
            Timer(pause, due.put, [name]).start()


@retry(retry=retry_if_exception_type(httpx2.HTTPError), wait=wait_fixed(0.5))
def _watch(kubernetes: Client, seen: dict[str, object], due: SimpleQueue[Name]) -> None:
    # `seen` outlives a restart of the API server, after which every Service is sent again.
    for change, resource in kubernetes.watch(ServiceResource, namespace=ALL_NS):
        service = Service(resource.to_dict())
        watched = (service.annotations, service.spec, service.is_deleted)
        if change == "DELETED":
            seen.pop(service.uid, None)
        elif seen.get(service.uid) != watched:
            seen[service.uid] = watched
            if service.selects_controller or service.has_finalizer:
                due.put((service.namespace, service.name))
