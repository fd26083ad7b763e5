"""The least that a bridge in Python could cost: a process that takes each message from ZeroMQ and sends it on."""

import subprocess
import sys
import time
from contextlib import ExitStack

import zmq

from benchmarks.chain.usage import Load, load_between, usage_of

WARM_UP_MESSAGES = 20


def relay_load(message_bytes: int, period_s: float, seconds: float) -> Load:
    """Over TCP on loopback, as the daemon's sockets are by default."""
    with ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        outlet, inlet = (stack.enter_context(context.socket(kind)) for kind in (zmq.PUSH, zmq.PULL))
        outlet.linger, outlet.sndtimeo, inlet.rcvtimeo = 0, 30_000, 30_000
        ports = [str(socket.bind_to_random_port("tcp://127.0.0.1")) for socket in (outlet, inlet)]
        relay = stack.enter_context(subprocess.Popen([sys.executable, "-m", __name__, *ports]))
        stack.callback(relay.kill)

        def pass_on(messages: int) -> None:
            began = time.monotonic()
            for number in range(1, messages + 1):
                outlet.send(bytes(message_bytes))
                inlet.recv()
                time.sleep(max(began + number * period_s - time.monotonic(), 0))

        pass_on(WARM_UP_MESSAGES)
        before = usage_of(relay.pid)
        pass_on(round(seconds / period_s))
        return load_between(before, usage_of(relay.pid))


def _serve(from_port: str, to_port: str) -> None:
    with zmq.Context() as context, context.socket(zmq.PULL) as inlet, context.socket(zmq.PUSH) as outlet:
        inlet.connect(f"tcp://127.0.0.1:{from_port}")
        outlet.connect(f"tcp://127.0.0.1:{to_port}")
        while True:
            outlet.send(inlet.recv())


if __name__ == "__main__":
    _serve(*sys.argv[1:])
