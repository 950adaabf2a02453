"""Senders that keep a server busy in the background, and retry as a Collector does."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc

from support import otlp
from support.product import PATIENCE, Reply, wait_until

# The codes that OTLP tells a sender to retry, less those that a server never sends here.
RETRYABLE = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED)


class Senders:
    """Within a `with` block, sends `request(0)`, `request(1)` and so on, `threads` at a time.

    `acknowledged` lists the numbers that got OK, and `unanswered` those that await a retry. Any
    other outcome fails the block. Set `server` to send to another, or to a first.
    """

    def __init__(self, server, request, threads=4, on_acknowledged=None):
        self.server, self.request, self.threads = server, request, threads
        self.on_acknowledged = on_acknowledged or (lambda number: None)
        self.acknowledged, self.unanswered = [], set()
        self._numbers = itertools.count()
        self._stopping = threading.Event()

    def _run(self):
        server = channel = number = None
        while not self._stopping.is_set():
            if server is not self.server:
                server = self.server
                channel = server.connect()
            # Another test's server may get the port of one that has exited.
            if not server or server.process.poll() is not None:
                time.sleep(0.005)
                continue
            if number is None:
                number = next(self._numbers)
                data = otlp.encode(self.request(number))
                self.unanswered.add(number)
            try:
                reply = channel.unary_unary(otlp.EXPORT)(data, PATIENCE)
            except grpc.RpcError as error:
                assert error.code() in RETRYABLE, error
                time.sleep(0.02)
                continue
            self.on_acknowledged(number)
            assert Reply.parse(reply) == Reply()
            self.acknowledged.append(number)
            self.unanswered.remove(number)
            number = None

    def await_more(self, count):
        """Returns once `count` more requests are acknowledged."""

        def has_passed(number):
            for run in self._runs:
                assert not run.done(), run.exception()
            return len(self.acknowledged) > number

        start = len(self.acknowledged)
        for number in range(start, start + count):
            wait_until(partial(has_passed, number), "an acknowledgement")

    def __enter__(self):
        self._stopping.clear()
        self._pool = ThreadPoolExecutor(self.threads)
        self._runs = [self._pool.submit(self._run) for _ in range(self.threads)]
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._pool.shutdown()
        for run in self._runs:
            run.result()
