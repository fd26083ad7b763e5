"""A bare ZeroMQ round trip between two processes: what the machine itself adds to a swath's latency."""

import multiprocessing
import time
from multiprocessing.connection import Connection

import zmq

REPLY = bytes(120)  # about a receipt


def _serve(count: int, ports: Connection) -> None:
    with zmq.Context() as context, context.socket(zmq.PULL) as swaths, context.socket(zmq.PUSH) as events:
        ports.send([socket.bind_to_random_port("tcp://127.0.0.1") for socket in (swaths, events)])
        for _ in range(count):
            swaths.recv(copy=False)
            events.send(REPLY)


def round_trips_ms(size: int, count: int, pause_ms: float) -> list[float]:
    """Of `count` messages of `size` bytes, each sent `pause_ms` after the last reply."""
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=_serve, args=(count + 1, theirs))
    server.start()
    message, times = bytes(size), []
    with zmq.Context() as context, context.socket(zmq.PUSH) as swaths, context.socket(zmq.PULL) as events:
        for socket, port in zip((swaths, events), ours.recv(), strict=True):
            socket.connect(f"tcp://127.0.0.1:{port}")
        for _ in range(count + 1):
            began = time.perf_counter()
            swaths.send(message)
            events.recv()
            times.append(1000 * (time.perf_counter() - began))
            time.sleep(pause_ms / 1000)
    server.join()
    return times[1:]  # the first waited for the connection
