from sqlalchemy import delete, select

from calliindex.store.models import Writer
from calliindex.store.sql import give_ids


def test_ids_given_before_a_flush_are_in_order_and_never_reused(context):
    def add(session, names):
        session.add_all(Writer(name=name) for name in names)

    with context.database.write() as session:
        add(session, "ab")
        give_ids(session, Writer)
        add(session, "c")
        give_ids(session, Writer)
        assert [one.id for one in session.new] == [1, 2, 3]
    with context.database.write() as session:
        add(session, "d")
        session.flush()
        session.execute(delete(Writer).where(Writer.name == "d"))
        add(session, "e")
        give_ids(session, Writer)
        rows = session.execute(select(Writer.name, Writer.id))
        assert dict(rows.all()) == {"a": 1, "b": 2, "c": 3, "e": 5}
