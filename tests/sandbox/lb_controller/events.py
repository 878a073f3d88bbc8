"""Records the Events in which the AWS Load Balancer Controller reports a reconcile's result."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime, timezone

from botocore.exceptions import ClientError
from lightkube import ApiError, Client
from lightkube.resources import core_v1
from lightkube.types import PatchType

from sandbox.control_loop import Object
from sandbox.lb_controller.model import ModelError, digest


class Recorder:
    """Records Events about objects of one kind."""

    def __init__(self, kubernetes: Client, api_version: str, kind: str) -> None:
        self._kubernetes = kubernetes
        self._type = {"apiVersion": api_version, "kind": kind}
        self._counts: Counter[str] = Counter()

    def building(self, subjects: list[Object]) -> AbstractContextManager[None]:
        return self._warning(subjects, "FailedBuildModel", "Failed build model")

    def deploying(self, subjects: list[Object]) -> AbstractContextManager[None]:
        return self._warning(subjects, "FailedDeployModel", "Failed deploy model")

    def succeeded(self, subject: Object) -> None:
        self._record(subject, "Normal", "SuccessfullyReconciled", "Successfully reconciled")

    @contextmanager
    def _warning(self, subjects: list[Object], reason: str, summary: str) -> Iterator[None]:
        try:
            yield
        except (ModelError, ClientError) as error:
            for subject in subjects:
                self._record(subject, "Warning", reason, f"{summary} due to {error}")
            raise

    def _record(self, subject: Object, kind: str, reason: str, message: str) -> None:
        """Write an Event. As in client-go, a repeat increments the existing Event's count."""
        about = {key: subject["metadata"][key] for key in ("namespace", "name", "uid")}
        name = f"{about['name']}.{digest(about['uid'], reason, message)}"
        self._counts[name] += 1
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name},
            "involvedObject": self._type | about,
            "source": {"component": self._type["kind"].lower()},
            "type": kind,
            "reason": reason,
            "message": message,
            "count": self._counts[name],
            "lastTimestamp": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        }
        try:
            self._kubernetes.patch(
                core_v1.Event, name, event, namespace=about["namespace"], patch_type=PatchType.APPLY
            )
        except ApiError as error:  # A namespace that is being deleted takes no new Events.
            logging.warning("could not record an Event: %s", error)
