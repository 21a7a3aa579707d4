"""The outage tests rely on these properties of the throwaway servers."""

import pytest
import redis
import sqlalchemy as sa


def test_postgres_keeps_its_data_across_an_outage(postgres_server, postgres_url):
    engine = sa.create_engine(postgres_url, poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE kept AS SELECT '永' AS word")
    postgres_server.stop()
    with pytest.raises(sa.exc.OperationalError):
        engine.connect()
    postgres_server.start()
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT word FROM kept").scalar() == "永"


def test_redis_loses_its_data_on_restart(redis_server, redis_url):
    with redis.Redis.from_url(redis_url) as client:
        client.set("message", 1)
    redis_server.restart()
    with redis.Redis.from_url(redis_url) as client:
        assert client.get("message") is None
