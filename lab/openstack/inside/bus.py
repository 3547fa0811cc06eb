"""The in-memory message transport, over which a service's API reaches the workers in its process."""

import threading
from typing import Any

from oslo_messaging._drivers import base, impl_fake


def wake_on_delivery() -> None:
    """As shipped, each listener polls 20 times a second, which costs idle CPU and delays every message."""
    delivered = threading.Condition()
    deliver = impl_fake.FakeExchange.deliver_message

    def deliver_and_wake(*arguments: Any, **options: Any) -> None:
        with delivered:
            deliver(*arguments, **options)
            delivered.notify_all()

    def next_message(listener: Any) -> Any:
        for target in listener._targets:
            exchange = listener._exchange_manager.get_exchange(target.exchange)
            context, message, replies, requeue = exchange.poll(target, listener._pool)
            if message is not None:
                return impl_fake.FakeIncomingMessage(context, message, replies, requeue)
        return None

    def poll(listener: Any, timeout: float | None = None) -> Any:
        with delivered:
            return delivered.wait_for(lambda: next_message(listener), timeout)

    impl_fake.FakeExchange.deliver_message = deliver_and_wake
    impl_fake.FakeListener.poll = base.batch_poll_helper(poll)
