"""`status`, `reindex`, `check` and `db`."""

from contextlib import closing
from functools import partial

from calliindex.api.arguments import Name, as_path
from calliindex.api.base import Base, settings_for
from calliindex.jobs.dispatch import Dispatcher
from calliindex.services.admin.backup import copies
from calliindex.services.admin.backup.copies import Verified
from calliindex.services.admin.check import repair as checks
from calliindex.services.admin.check.repair import Finding
from calliindex.services.admin.maintenance import request_reindex
from calliindex.services.admin.status import Status, read_status
from calliindex.store import schema
from calliindex.store.database import Database, database_url


class Upkeep(Base):
    def status(self) -> Status:
        return read_status(self._context)

    def reindex(self) -> None:
        """Bring the filter, the index and stale predictions up to the labels and settings."""
        self._bulk_edit(request_reindex)

    def check(self, *, repair: bool = True) -> list[Finding]:
        """Verify originals, tables and this host's index files. A sound library gives nothing."""
        if not repair:
            return list(checks.inspect(self._context))
        run_jobs = partial(self._finish, Dispatcher(self._context))
        return list(checks.repair(self._context, run_jobs, waits=True))

    def backup(self, file: Name) -> Verified:
        """Write one snapshot of the whole library to a new file."""
        return copies.back_up(self._context.settings, as_path(file))

    def copy_to(self, url: str) -> None:
        """Copy the library to an empty PostgreSQL database, or a new SQLite file."""
        copies.copy_to(self._context.settings, url)

    @staticmethod
    def verify_backup(file: Name) -> Verified:
        return copies.verify(as_path(file))

    @staticmethod
    def restore(
        file: Name, home: Name | None = None, *, accept_damaged_originals: bool = False
    ) -> Verified:
        """Fill the library that `open` would name, which must be empty, from a backup."""
        return copies.restore(settings_for(home), as_path(file), accept_damaged_originals)

    @staticmethod
    def upgrade(home: Name | None = None) -> None:
        """Create or migrate the schema of the library that `open` would name."""
        with closing(Database(database_url(settings_for(home)))) as database:
            schema.upgrade(database)
