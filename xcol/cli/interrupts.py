"""Ctrl-C for a query of any length. DuckDB heeds no signal while it waits for one long task."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def interruptible_queries() -> Iterator[None]:
    """Another thread interrupts them, as the main one cannot run a handler meanwhile."""
    import signal
    import socket
    import threading

    from xcol.views.database import interrupt_queries

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    receiver, sender = socket.socketpair()

    def watch() -> None:
        with receiver:
            while number := receiver.recv(1):
                if number[0] == signal.SIGINT:
                    interrupt_queries()

    with sender:
        sender.setblocking(False)
        threading.Thread(target=watch, daemon=True).start()
        previous = signal.set_wakeup_fd(sender.fileno())
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous)
