"""A bare ZeroMQ round trip between two processes: what the machine itself adds to a swath's latency."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection

import zmq

REPLY = bytes(120)  # about a receipt
COMMIT = bytes(4096)  # about a detection with its picture


def _serve(syncs: Sequence[bool], ports: Connection) -> None:
    with (
        zmq.Context() as context,
        context.socket(zmq.PULL) as swaths,
        context.socket(zmq.PUSH) as events,
        tempfile.TemporaryFile(buffering=0) as journal,
    ):
        ports.send([socket.bind_to_random_port("tcp://127.0.0.1") for socket in (swaths, events)])
        for sync in syncs:
            swaths.recv(copy=False)
            if sync:
                journal.write(COMMIT)
                os.fdatasync(journal.fileno())
            events.send(REPLY)


def round_trips_ms(size: int, syncs: Sequence[bool], pause_ms: float) -> list[float]:
    """Of messages of `size` bytes, each sent `pause_ms` after the last reply.

    There is one for each of `syncs`, which says whether the reply waits for a write to reach the disk.
    """
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=_serve, args=([False, *syncs], theirs))
    server.start()
    message, times = bytes(size), []
    with zmq.Context() as context, context.socket(zmq.PUSH) as swaths, context.socket(zmq.PULL) as events:
        for socket, port in zip((swaths, events), ours.recv(), strict=True):
            socket.connect(f"tcp://127.0.0.1:{port}")
        for _ in range(len(syncs) + 1):
            began = time.perf_counter()
            swaths.send(message)
            events.recv()
            times.append(1000 * (time.perf_counter() - began))
            time.sleep(pause_ms / 1000)
    server.join()
    return times[1:]  # the first waited for the connection
