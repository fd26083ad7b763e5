"""The live page's server and its command: what they refuse, and what they keep."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
import zmq

from auvdetect.onboard import modem, wire
from auvdetect.records import Contact
from auvdetect.review import load_review
from auvdetect.shore.live.daemon_view import DaemonView
from auvdetect.shore.live.links import DaemonLinks
from auvdetect.shore.live.watch import Watch
from tests.shore.live.rig import ask, health, news, served, sighting, tell, until

SEEN = {"stream": "s", "side": "port", "ping": 100, "sample": 50}


def review(note):
    objects = [{"verdict": "mine-like", "note": note, "sightings": [SEEN]}]
    return json.dumps({"format": "auvdetect-review", "version": 1, "objects": objects})


@pytest.fixture
def watch(tmp_path):
    tell(view := DaemonView(), *sighting(1, 5j), health(mission_name="../<b>"))
    with served(view, tmp_path) as running:
        yield running


def review_path(watch):
    return f"/review?stem={news(watch.url)['outline']['stem']}"


def test_another_sites_page_can_neither_read_nor_write(watch, tmp_path):
    own = urlsplit(watch.url).netloc
    assert own.startswith("127.0.0.1:") and watch._server.socket.getsockname()[0] == "127.0.0.1"
    rebound = own.replace("127.0.0.1", "127.0.0.1.site.invalid")
    strangers = [
        {"Host": rebound},
        {"Host": rebound, "Origin": f"http://{rebound}", "Sec_Fetch_Site": "same-origin"},
        {"Origin": "http://site.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ]
    for headers in strangers:
        assert {ask(watch.url, path, **headers)[0] for path in ("/", "/status", "/pieces", review_path(watch))} == {403}
        assert ask(watch.url, review_path(watch), "PUT", review(""), If_Match="none", **headers)[0] == 403
    assert list(tmp_path.iterdir()) == []
    status, page = ask(watch.url, "/", Origin=f"http://{own}", Sec_Fetch_Site="same-origin")
    assert status == 200 and b"../&lt;b&gt;" in page and b"<b>" not in page
    assert ask(watch.url, "/", Host="localhost:9")[0] == 200 and ask(watch.url, "/../watch.py")[0] == 404


def test_verdicts_are_replaced_only_by_a_review_that_has_seen_them(watch, tmp_path):
    status, answer = ask(watch.url, path := review_path(watch), "PUT", review("first"), If_Match="none")
    revision = json.loads(answer)["revision"]
    assert status == 200 and news(watch.url)["review_revision"] == revision
    assert ask(watch.url, path, "PUT", review("unaware"), If_Match="none")[0] == 409
    assert ask(watch.url, "/review?stem=mission-1/../astray", "PUT", review("astray"), If_Match="none")[0] == 400
    assert ask(watch.url, path, "PUT", review("cut")[:-5], If_Match=revision)[0] == 400
    assert ask(watch.url, path, "PUT", Content_Length=str(2**30), If_Match=revision)[0] == 400
    assert [item.note for item in load_review(tmp_path / "mission-1-j1.review.json").objects] == ["first"]


def test_it_only_reads_from_the_vehicle_and_is_never_taken_for_the_modem(tmp_path):
    with zmq.Context() as context, ExitStack() as stack:
        events, queries, states = (stack.enter_context(context.socket(kind)) for kind in (zmq.XPUB, zmq.REP, zmq.PUB))
        ports = [sock.bind_to_random_port("tcp://127.0.0.1") for sock in (events, queries, states)]
        events.rcvtimeo = queries.rcvtimeo = 60_000
        links = DaemonLinks(DaemonView(), *(f"tcp://127.0.0.1:{port}" for port in ports))
        with Watch(links.view, [links.follow_daemon], tmp_path, 0) as watch:
            assert {events.recv()[1:] for _ in range(4)} == {b"detection", b"contact", b"coverage", b"health"}
            events.send_multipart([b"health", wire.pack("health", health(last_seq=9))])
            assert wire.unpack_event(queries.recv())["type"] == "missions"
            queries.send(wire.pack("missions", {"missions": [{"first_seq": 1}, {"first_seq": 8}]}))
            assert wire.unpack_event(queries.recv()) == {"v": 1, "type": "since", "seq": 7}
            records = [body | {"seq": seq} for seq, body in enumerate(sighting(1, 5j), 8)]
            queries.send(wire.pack("since", {"records": records, "more": False}))
            assert len(until(lambda: news(watch.url).get("outline"))["contacts"]["pieces"]) == 1
            assert not events.poll(0) and not queries.poll(0)


@pytest.mark.filterwarnings("ignore::auvdetect.errors.InputWarning")
def test_a_failure_behind_the_page_is_an_alarm(tmp_path):
    tell(view := DaemonView(), health())
    with served(view, tmp_path) as watch:
        tell(view, *sighting(1, 5j, score="high"))
        until(lambda: any("out of date" in alarm for alarm in news(watch.url)["status"]["alarms"]))


def test_bad_arguments_are_refused_at_once(cli, tmp_path):
    (messages := tmp_path / "modem.hex").touch()
    (task := tmp_path / "task.toml").write_text("goal = 0.9\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, cause in [
            (["--modem", tmp_path / "absent.hex"], "cannot read"),
            (["--modem", messages, "--events", f"ipc://{tmp_path}/events"], "one or the other"),
            (["--modem", messages, "--task", task], "area is missing"),
            (["--modem", messages, "--reviews", tmp_path / "absent"], "does not exist"),
            (["--modem", messages], "choose another with --port"),
        ]:
            status, _, err = cli("watch", "--port", taken.getsockname()[1], *options)
            assert status == 2 and cause in err


@pytest.mark.slow
def test_the_command_follows_standard_input_until_it_is_interrupted(tmp_path):
    command = [sys.executable, "-m", "auvdetect", "watch", "--modem", "-", "--port", "0", "--reviews", tmp_path]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A job in the background inherits a Ctrl-C that is ignored.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, text=True, **pipes) as process:
        signal.signal(signal.SIGINT, usual)
        try:
            url = process.stdout.readline().strip()
            print(modem.encode([Contact.from_dict(sighting(1, 5j)[1])]).hex(), file=process.stdin, flush=True)
            until(lambda: len(news(url).get("outline", {}).get("contacts", {}).get("pieces", ())) == 1)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0 and "Traceback" not in process.stderr.read()
        finally:
            process.kill()
