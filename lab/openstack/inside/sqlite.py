"""Makes SQLite behave as the database servers that OpenStack is written for."""

from typing import Any

import sqlalchemy
from sqlalchemy import event
from sqlalchemy.engine import Engine
from sqlalchemy.pool import NullPool, QueuePool

_WRITES = ("INSERT", "UPDATE", "DELETE", "SAVEPOINT")


def _locks_rows(context: Any) -> bool:
    statement = getattr(context.compiled, "statement", None)
    return getattr(statement, "_for_update_arg", None) is not None


def _begin_at_first_write(
    _connection: Any, cursor: Any, statement: str, parameters: Any, context: Any, _many: bool
) -> tuple[str, Any]:
    if statement == "BEGIN":
        return "SELECT 1", parameters
    writes = statement.lstrip().upper().startswith(_WRITES) or _locks_rows(context)
    if writes and not cursor.connection.in_transaction:
        cursor.execute("BEGIN IMMEDIATE")
    return statement, parameters


def pool_connections() -> None:
    """oslo.db opens SQLite anew for each transaction, and each then reads the whole schema."""
    create_engine = sqlalchemy.create_engine

    def create_pooled_engine(url: Any, **options: Any) -> Engine:
        if options.get("poolclass") is NullPool:
            options.update(poolclass=QueuePool, pool_size=8, max_overflow=-1, pool_use_lifo=True)
        return create_engine(url, **options)

    sqlalchemy.create_engine = create_pooled_engine


def queue_writers() -> None:
    """SQLite fails a transaction that reads and then writes, if another wrote in between.

    One that starts at its first write waits its turn instead, and reads as under READ COMMITTED.
    """
    event.listen(Engine, "before_cursor_execute", _begin_at_first_write, retval=True)
