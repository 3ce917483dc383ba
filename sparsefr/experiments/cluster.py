"""Sending an experiment to each Dask worker once."""

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import distributed


class _StoragePlugin(distributed.WorkerPlugin):
    def __init__(self, contents: Any) -> None:
        self.contents = contents


@dataclass
class _ClusterHandle:
    name: str
    local_copy: Any = None  # joblib runs in the caller if the cluster has shrunk to one thread

    def __reduce__(self) -> tuple[Any, ...]:
        return _ClusterHandle, (self.name,)

    @property
    def contents(self) -> Any:
        if self.local_copy is not None:
            return self.local_copy
        plugin: Any = distributed.get_worker().plugins[self.name]
        return plugin.contents


@contextlib.contextmanager
def broadcast(client: Any, contents: Any) -> Iterator[_ClusterHandle]:
    """A small handle, whose `contents` any worker can read.

    Scattered data would not do: Dask drops its spare copies, and loses the last one with its
    worker. The scheduler keeps a plugin, and gives it to workers that join later too.
    """
    name = f"sparsefr-{uuid.uuid4().hex}"
    client.register_plugin(_StoragePlugin(contents), name=name)
    try:
        yield _ClusterHandle(name, contents)
    finally:
        with contextlib.suppress(OSError):  # a worker may just have exited
            client.unregister_worker_plugin(name)
