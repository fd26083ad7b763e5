import os
import socket
import stat
import subprocess
import sys

import pytest
import zmq

from auvdetect.errors import InputError
from auvdetect.onboard import main, sockets
from auvdetect.onboard.config import Config, load_config

TEXT = '# Café\nthreshold = 0.5\nstate_dir = "état"\nsilence_s = 20 # s\n'
KEY = "a" * 40


def load(tmp_path, content, **overrides):
    (tmp_path / "a.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_config(tmp_path / "a.toml", **overrides)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_give_the_clean_result(tmp_path, encoding, line_end):
    config = load(tmp_path, TEXT.replace("\n", line_end).encode(encoding))
    assert config == Config(threshold=0.5, state_dir=str(tmp_path / "état"), silence_s=20)


def test_a_legacy_code_page_matters_only_in_a_value(tmp_path):
    assert load(tmp_path, TEXT.replace("état", "state").encode("cp1252")).threshold == 0.5
    with pytest.raises(InputError, match=r"a.toml, line 3: .* UTF-8"):
        load(tmp_path, TEXT.encode("cp1252"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("treshold = 1", "did you mean threshold"),
        ("QUEUE_MIB = 1", "did you mean queue_mib"),
        ("queue-mib = 1", "did you mean queue_mib"),
        ("[modem]", "no .sections"),
        ("queue_mib = 0", "from 0.1 to 4096"),
        ("queue_mib = nan", "from 0.1 to 4096"),
        ("queue_mib = true", "must be a number"),
        ('queue_mib = "8"', "without quotes"),
        ("queue_mib = 1,5", "not valid TOML"),
        ("silence_s = 3", "not valid TOML"),
        ("connect_swaths = True", "not valid TOML"),
        ('allow_unencrypted = "false"', "true or false"),
        ('events = "127.0.0.1:5561"', "tcp://HOST:PORT"),
        ('events = "tcp://127.0.0.1:99999"', "tcp://HOST:PORT"),
        ('model = "C:\\temp\\new.npz"', "control character"),
        ('client_keys = ["short"]', "40 characters"),
        ('encrypted = ["event"]', "swaths, events, queries"),
    ],
)
def test_a_mistake_is_named_by_file_and_line(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"a.toml, line 3: .*{cause}"):
        load(tmp_path, f"# settings\nsilence_s = 20\n{line}\n")


def test_options_override_the_file_and_are_checked_too(tmp_path):
    assert load(tmp_path, TEXT, threshold=2.0, model=None).threshold == 2.0
    with pytest.raises(InputError, match="--threshold must be a number"):
        load_config(threshold=float("nan"))


def test_keys_come_in_pairs(tmp_path):
    with pytest.raises(InputError, match="set together"):
        load(tmp_path, 'secret_key_file = "k"')


@pytest.mark.parametrize("name", ["swaths", "events", "queries"])
@pytest.mark.parametrize(
    "host", ["*", "0.0.0.0", "192.0.2.1", "[::]", "eth0", "127.0.0.1.example", "localhost.example"]
)
def test_other_addresses_need_keys_or_a_waiver(name, host, monkeypatch):
    monkeypatch.setattr(zmq, "Context", None)  # No socket can be made, whatever the guard does.
    exposed = {name: f"tcp://{host}:5560"}
    keys = {"secret_key_file": "k", "client_keys": (KEY,)}
    for config in (Config(**exposed), Config(**exposed, **keys, encrypted=())):
        with pytest.raises(InputError, match=f"{name} = .* not a loopback address"):
            sockets.Sockets(config)
    sockets.check_exposure(Config(**exposed, **keys))
    sockets.check_exposure(Config(**exposed, allow_unencrypted=True))


@pytest.mark.parametrize("endpoint", ["tcp://127.0.0.2:1", "tcp://localhost:1", "tcp://[::1]:1", "ipc://a"])
def test_loopback_needs_no_keys(endpoint):
    sockets.check_exposure(Config(swaths=endpoint))


@pytest.fixture
def private(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return {name: f"ipc://{name}" for name in ("swaths", "events", "queries")}


def test_an_ipc_path_is_never_taken_from_its_owner(private, tmp_path):
    with sockets.Sockets(Config(**private)), pytest.raises(InputError, match="already in use"):
        sockets.Sockets(Config(**private))
    with socket.socket(socket.AF_UNIX) as other:
        other.bind("other")
        other.listen()
        with pytest.raises(InputError, match="already in use"):
            sockets.Sockets(Config(**private | {"events": "ipc://other"}))
    (tmp_path / "notes").write_text("keep")
    with pytest.raises(InputError, match="not a socket"):
        sockets.Sockets(Config(**private | {"events": "ipc://notes"}))
    assert (tmp_path / "notes").read_text() == "keep"


def test_a_port_in_use_is_one_line(private):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        endpoint = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(InputError, match=f"^{endpoint}: cannot bind: address already in use$"):
            sockets.Sockets(Config(**private | {"queries": endpoint}))


def test_keys_are_private_and_never_overwritten(tmp_path, capsys):
    assert main.run(["--make-keys", str(tmp_path / "auv")]) == 0
    public = capsys.readouterr().out.strip().encode()
    assert zmq.curve_public(sockets.read_key(tmp_path / "auv.key_secret", secret=True)) == public
    assert stat.S_IMODE((tmp_path / "auv.key_secret").stat().st_mode) == 0o600
    assert main.run(["--make-keys", str(tmp_path / "auv")]) == 2
    assert sockets.read_key(tmp_path / "auv.key", secret=False) == public
    with pytest.raises(InputError, match="no CURVE secret key"):
        sockets.read_key(tmp_path / "auv.key", secret=True)


def test_checked_settings_are_themselves_a_config(tmp_path, capsys):
    config = load(tmp_path, TEXT)
    assert main.run(["--config", str(tmp_path / "a.toml"), "--check-config"]) == 0
    assert load(tmp_path, capsys.readouterr().out) == config


@pytest.mark.parametrize("args", [["--config", "none.toml"], ["--model", "none.npz"], ["--wat"], ["--threshold", "x"]])
def test_bad_usage_is_one_line_and_status_2(args, private, capsys):
    assert main.run([*args, "--check-config"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and args[-1] in line


def test_an_ascii_locale_reads_the_same_paths(tmp_path):
    load(tmp_path, TEXT)
    command = [sys.executable, "-m", "auvdetect.onboard.main", "--check-config", "--config", tmp_path / "a.toml"]
    environment = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert f'"{tmp_path}/état"'.encode() in subprocess.run(command, env=environment, capture_output=True).stdout
