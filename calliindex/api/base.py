"""Opening a library, and the steps that its methods share."""

import hashlib
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Concatenate, ParamSpec, Self, TypeVar

from calliindex.api.arguments import Input, Name, as_path, file_bytes, is_name
from calliindex.jobs.apart import run_jobs
from calliindex.jobs.dispatch import Dispatcher
from calliindex.services.admin.jobs import JobRecord, failed_since
from calliindex.services.annotations.targets import Target, resolve_all
from calliindex.services.context import Context
from calliindex.settings import Settings, load_settings
from calliindex.store import queue

Given = ParamSpec("Given")
Made = TypeVar("Made")


class Base:
    def __init__(self, context: Context) -> None:
        self._context = context

    @classmethod
    def open(cls, home: Name | None = None) -> Self:
        """The library that the environment names, or else the embedded one in `home`."""
        return cls(Context.connect(settings_for(home)))

    def close(self) -> None:
        self._context.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, image: Input) -> bytes:
        return file_bytes(image, self._context.settings)

    def _name(self, image: Input) -> str:
        """A stored image that is given as a picture goes by its hash."""
        return os.fspath(image) if is_name(image) else hashlib.sha256(self._read(image)).hexdigest()

    def _targets(self, names: Sequence[Input], page: int | None = None) -> list[Target]:
        return resolve_all(self._context, [self._name(name) for name in names], page)

    def _edit(
        self,
        edit: Callable[Concatenate[Context, Given], Made],
        *given: Given.args,
        **named: Given.kwargs,
    ) -> Made:
        """Make a small change, and wait for the jobs that follow from it."""
        return _warned(
            *self._settled(lambda: edit(self._context, *given, **named), lambda _: False)
        )

    def _bulk_edit(
        self,
        edit: Callable[Concatenate[Context, Given], Made],
        *given: Given.args,
        **named: Given.kwargs,
    ) -> Made:
        """As `_edit`, for a change whose jobs wait their turn behind any backlog."""
        return _warned(*self._settled(lambda: edit(self._context, *given, **named), lambda _: True))

    def _settled(
        self, change: Callable[[], Made], is_bulk: Callable[[Made], bool]
    ) -> tuple[Made, list[JobRecord]]:
        """What the change returns, and the jobs that failed after it, apart from files' own."""
        dispatcher = Dispatcher(self._context)
        with self._context.database.read() as session:
            started = queue.now(session)
        made = change()
        self._finish(dispatcher, is_bulk(made))
        return made, failed_since(self._context, started)

    def _finish(self, dispatcher: Dispatcher, is_bulk: bool = True) -> None:
        if self._context.settings.broker_url:
            dispatcher.run(wait=True, is_bulk=is_bulk)
        else:
            run_jobs(self._context)


def _warned(made: Made, failed: list[JobRecord]) -> Made:
    for job in failed:
        warnings.warn(f"{job.name}: {job.reason}", RuntimeWarning, stacklevel=4)
    return made


def settings_for(home: Name | None) -> Settings:
    settings = load_settings()
    if home is None:
        return settings
    embedded = {"home": as_path(home).absolute(), "database_url": None, "broker_url": None}
    return settings.model_copy(update=embedded)
