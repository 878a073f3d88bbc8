"""The loop of a stand-in controller: watches fill a queue, and what fails is tried again."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from threading import Thread, Timer
from typing import Any

import httpx2
from lightkube import ALL_NS, Client
from tenacity import before_sleep_log, retry, retry_if_exception_type, wait_fixed

# controller-runtime's pause before it retries, which doubles with each failure.
FIRST_RETRY_SECONDS = 0.005
LAST_RETRY_SECONDS = 1000

Object = dict[str, Any]
Name = tuple[str, str]


def name_of(resource: Object) -> Name:
    return resource["metadata"]["namespace"], resource["metadata"]["name"]


def changes(
    kubernetes: Client, kind: Any, watched: Callable[[Object], object], seen: dict[str, object]
) -> Iterator[tuple[str, Object]]:
    """Yield each deletion, and each object of which the `watched` part is not as last `seen`."""
    # A watch with no version waits for a report of progress that this etcd never makes.
    for change, found in kubernetes.watch(kind, namespace=ALL_NS, resource_version="0"):
        resource = found.to_dict()
        uid = resource["metadata"]["uid"]
        if change == "DELETED":
            seen.pop(uid, None)
            yield change, resource
        elif seen.get(uid) != (current := watched(resource)):
            yield change, resource
            # Not before: a caller that fails on it starts the watch again, and must get it again.
            seen[uid] = current


def run(
    kubernetes: Client,
    kind: Any,
    *,
    watched: Callable[[Object], object],
    concerned: Callable[[str, Object], Iterable[Name]],
    reconcile: Callable[[str, str], None],
    longest_pause: float = LAST_RETRY_SECONDS,
) -> None:
    """Call `reconcile` for the objects `concerned` by each change, until it succeeds."""
    due: SimpleQueue[Name] = SimpleQueue()
    failures: Counter[Name] = Counter()
    # Outlives a restart of the API server, after which every object is sent again.
    seen: dict[str, object] = {}

    @retry(
        retry=retry_if_exception_type(httpx2.HTTPError),
        wait=wait_fixed(0.5),
        before_sleep=before_sleep_log(logging.getLogger(), logging.WARNING),
    )
    def watch() -> None:
        for change, resource in changes(kubernetes, kind, watched, seen):
            for name in concerned(change, resource):
                due.put(name)

    Thread(target=watch, daemon=True).start()
    while True:
        name = due.get()
        try:
            reconcile(*name)
            del failures[name]
        except Exception:
            logging.exception("could not reconcile %s/%s", *name)
            pause = min(FIRST_RETRY_SECONDS * 2 ** failures[name], longest_pause)
            failures[name] = min(failures[name] + 1, 20)
            Timer(pause, due.put, [name]).start()
