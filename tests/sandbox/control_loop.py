"""The reconcile loop that the stand-in controllers share.

A watch fills a queue, and a failed reconcile is retried with backoff.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from threading import Thread, Timer
from typing import Any

import httpx2
from lightkube import ALL_NS, Client
from tenacity import before_sleep_log, retry, retry_if_exception_type, wait_fixed

# The same backoff as in controller-runtime. The delay doubles with each failure.
FIRST_RETRY_SECONDS = 0.005
LAST_RETRY_SECONDS = 1000

Object = dict[str, Any]
Name = tuple[str, str]


def name_of(resource: Object) -> Name:
    return resource["metadata"]["namespace"], resource["metadata"]["name"]


def changes(
    kubernetes: Client, kind: Any, watched: Callable[[Object], object], seen: dict[str, object]
) -> Iterator[tuple[str, Object]]:
    """Yield the watch events that matter: deletions, and changes of `watched(object)`.

    `seen` holds the last value of `watched` for each UID.
    """
    # Start at version "0". A watch with no version waits for a progress notification, which the
    # sandbox's etcd never sends.
    for change, found in kubernetes.watch(kind, namespace=ALL_NS, resource_version="0"):
        resource = found.to_dict()
        uid = resource["metadata"]["uid"]
        if change == "DELETED":
            seen.pop(uid, None)
            yield change, resource
        elif seen.get(uid) != (current := watched(resource)):
            yield change, resource
            # Record this only after the yield. If the caller fails on the object, it restarts the
            # watch and has to receive the object again.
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
    """Watch `kind`, and reconcile objects as they change. Never returns.

    `watched` extracts the fields whose changes matter. `concerned` maps an event to the names to
    reconcile. A failed `reconcile` is retried until it succeeds.
    """
    due: SimpleQueue[Name] = SimpleQueue()
    failures: Counter[Name] = Counter()
    # Kept across watches, because a restarted API server sends every object again.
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
