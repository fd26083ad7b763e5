"""The bundle and its installer, around a stand-in wheel. deploy/test-arm runs them with the real ones."""

import os
import platform
import runpy
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from auvdetect.model import load_model
from auvdetect.onboard.config import load_config
from tests.test_docs import broken_links

DEPLOY = Path(__file__).parents[2] / "deploy"
pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the bundle is for Linux with glibc")

STAND_IN = {
    "auvdetect/__init__.py": "",
    "auvdetect/model.py": """
from pathlib import Path
class load_model:
    def __init__(self, path=None): self.content = Path(path).read_bytes() if path else b"shipped"
    def save(self, path): Path(path).write_bytes(self.content)
""",
    "auvdetect/onboard/config.py": """
import tomllib
class load_config:
    def __init__(self, path): self.model = tomllib.load(open(path, "rb")).get("model")
""",
    "auvdetect/bridges/__main__.py": "print('bridge')",
    "auvdetect/pilot/main.py": "print('pilot')",
    "auvdetect/onboard/control.py": """
import os
print(os.environ["AUVDETECT_CONFIG"], os.environ["AUVDETECT_SERVICE_STATE"])
""",
    "auvdetect/onboard/main.py": """
import importlib.util, os, pathlib, sys
from auvdetect.onboard.config import load_config
named = sys.argv[-1] if "--model" in sys.argv else load_config(os.environ["AUVDETECT_CONFIG"]).model
if named and pathlib.Path(named).read_bytes() == b"damaged":
    sys.exit(f"{named}: not a model")
if "--warm-cache" in sys.argv:
    cache = pathlib.Path(os.environ["AUVDETECT_CACHE_DIR"])
    cache.mkdir(exist_ok=True)
    (cache / "kernel").touch()
elif "--check-config" in sys.argv and "misspelt =" in open(sys.argv[2]).read():
    sys.exit("unknown key 'misspelt'")
print(sys.argv[1:], importlib.util.find_spec("pytest"))
""",
}


@pytest.fixture
def make_bundle(tmp_path):
    build = runpy.run_path(str(DEPLOY / "bundle"))["build"]

    def gather_wheels(wheels, _scratch, _arch, _python, pins):
        wheels.mkdir(parents=True)
        (wheels / "pins").write_text(" ".join(pins))
        with zipfile.ZipFile(wheels / "auvdetect-1.0-py3-none-any.whl", "w") as wheel:
            for name, text in STAND_IN.items():
                wheel.writestr(name, text)

    def make(model=None, arch=None, python=None, pilot=False):
        build.__globals__["gather_wheels"] = gather_wheels
        target = arch or platform.machine(), python or sysconfig.get_python_version()
        archive = build(tmp_path / "dist", model, *target, pilot=pilot)
        subprocess.run(["tar", "xf", archive, "-C", tmp_path], check=True)
        return tmp_path / archive.name.removesuffix(".tar.gz")

    return make


def install(bundle, prefix):
    # Flushing every disk of a busy computer can take minutes.
    code = "import os, runpy, sys; os.sync = lambda: None; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    command = [sys.executable, "-c", code, bundle / "install", "--prefix", prefix]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_trial_install_gives_a_warm_isolated_daemon_under_the_prefix(make_bundle, tmp_path):
    bundle, root = make_bundle(), tmp_path / "root"
    assert os.access(bundle / "install", os.X_OK) and (bundle / "docs/integrator.md").is_file()
    done = install(bundle, root)
    assert done.returncode == 0, done.stderr
    current, config = root / "opt/auvdetect/current", root / "etc/auvdetect/auvdetectd.toml"
    assert (current / "jit/kernel").is_file()
    assert Path(load_config(config).model).read_bytes() == b"shipped"
    unit = (root / "etc/systemd/system/auvdetectd.service").read_text()
    assert f"ExecStart={current}/bin/auvdetectd --config {config}\n" in unit
    assert subprocess.check_output([root / "usr/local/bin/auvdetectd", "a b"], text=True) == "['a b'] None\n"


def test_an_upgrade_brings_its_model_and_keeps_the_config_and_one_old_release(make_bundle, tmp_path):
    root, config = tmp_path / "root", tmp_path / "root/etc/auvdetect/auvdetectd.toml"
    install(make_bundle(), root)
    config.write_text(edited := config.read_text() + "threshold = 1\n")
    load_model().save(tmp_path / "site.npz")
    bundle = make_bundle(tmp_path / "site.npz")
    for _ in range(2):
        done = install(bundle, root)
        assert done.returncode == 0 and "warning" not in done.stderr
    assert config.read_text() == edited
    assert Path(load_config(config).model).read_bytes() == (tmp_path / "site.npz").read_bytes()
    assert len(list(root.glob("opt/auvdetect/releases/*"))) == 2
    config.write_text("")
    assert "does not name this bundle's model" in install(bundle, root).stderr


def test_the_installed_commands_see_the_settings_and_the_journal_of_the_service(make_bundle, tmp_path):
    install(make_bundle(), root := tmp_path / "root")
    seen = subprocess.check_output([root / "usr/local/bin/auvdetectctl"], text=True).split()
    assert seen == [str(root / "etc/auvdetect/auvdetectd.toml"), str(root / "var/lib/auvdetect")]


def test_the_bridges_are_installed_and_their_settings_outlast_an_upgrade(make_bundle, tmp_path):
    install(bundle := make_bundle(), root := tmp_path / "root")
    (settings := root / "etc/auvdetect/bridges/imc.toml").write_text(edited := settings.read_text() + "system = 30\n")
    install(bundle, root)
    assert settings.read_text() == edited
    command = root / "opt/auvdetect/current/bin/auvdetect-bridge"
    unit = (root / "etc/systemd/system/auvdetect-bridge@.service").read_text()
    assert f"ExecStart={command} --config {settings.with_stem('%i')}\n" in unit
    assert subprocess.check_output([root / "usr/local/bin/auvdetect-bridge"], text=True) == "bridge\n"


def test_the_pilot_is_an_option_and_its_task_outlasts_an_upgrade(make_bundle, tmp_path):
    install(bundle := make_bundle(), root := tmp_path / "root")
    assert not list(root.glob("etc/**/*pilot*")) and "pilot" not in (bundle / "wheels/pins").read_text()

    install(bundle := make_bundle(pilot=True), root)
    assert "pilot.txt" in (bundle / "wheels/pins").read_text()
    (task := root / "etc/auvdetect/pilot/task.toml").write_text("minutes = 40")
    assert install(bundle, root).returncode == 0
    assert task.read_text() == "minutes = 40"
    command, config = root / "opt/auvdetect/current/bin/auvdetect-pilot", root / "etc/auvdetect/auvdetectd.toml"
    unit = (root / "etc/systemd/system/auvdetect-pilot.service").read_text()
    assert f"ExecStart={command} {task} --config {config} $PILOT_OPTIONS\n" in unit
    assert subprocess.check_output([root / "usr/local/bin/auvdetect-pilot"], text=True) == "pilot\n"


def test_a_bundle_without_the_pilot_does_not_take_an_installed_one_away(make_bundle, tmp_path):
    install(make_bundle(pilot=True), root := tmp_path / "root")
    done = install(make_bundle(), root)
    assert done.returncode == 2 and "deploy/bundle --pilot" in done.stderr
    assert (root / "usr/local/bin/auvdetect-pilot").exists()


def test_an_added_wheel_must_suit_the_vehicle(tmp_path):
    script = runpy.run_path(str(DEPLOY / "bundle"))
    for tags in ("cp311-cp311-linux_aarch64", "cp311-cp311-linux_x86_64", "cp312-cp312-linux_aarch64"):
        zipfile.ZipFile(tmp_path / f"a-1-{tags}.whl", "w").close()
    good, *bad = sorted(tmp_path.iterdir())
    script["check_wheel"](good, "aarch64", "3.11")
    for path in bad:
        with pytest.raises(script["BundleError"], match="not a wheel for"):
            script["check_wheel"](path, "aarch64", "3.11")


def test_a_damaged_model_blocks_an_upgrade_only_if_it_would_stay_in_use(make_bundle, tmp_path):
    bundle, root = make_bundle(), tmp_path / "root"
    install(bundle, root)
    (root / "opt/auvdetect/current/model.npz").write_bytes(b"damaged")
    done = install(bundle, root)
    assert done.returncode == 0, done.stderr
    assert (root / "opt/auvdetect/current/model.npz").read_bytes() == b"shipped"
    (tmp_path / "site.npz").write_bytes(b"damaged")
    (root / "etc/auvdetect/auvdetectd.toml").write_text(f'model = "{tmp_path}/site.npz"')
    assert "site.npz: not a model" in install(bundle, root).stderr


def test_the_bundled_docs_link_only_to_what_is_bundled(make_bundle):
    pages = list(make_bundle().rglob("*.md"))
    assert any("](" in page.read_text() for page in pages)
    assert [(page.name, link) for page in pages for link in broken_links(page) if "#" not in link] == []


def test_a_failed_upgrade_leaves_the_old_release(make_bundle, tmp_path):
    bundle, root = make_bundle(), tmp_path / "root"
    install(bundle, root)
    old = (root / "opt/auvdetect/current").resolve()
    (root / "etc/auvdetect/auvdetectd.toml").write_text("misspelt = 1")
    done = install(bundle, root)
    assert done.returncode == 2 and "unknown key 'misspelt'" in done.stderr
    assert list(root.glob("opt/auvdetect/releases/*")) == [old] == [(root / "opt/auvdetect/current").resolve()]


@pytest.mark.parametrize(
    ("options", "damage", "message"),
    [
        ({"arch": "riscv64"}, None, "on riscv64, and this is"),
        ({"python": "3.99"}, None, "for Python 3.99"),
        ({}, "wheels/auvdetect-1.0-py3-none-any.whl", "missing or damaged"),
        ({}, "SHA256SUMS", "does not list every wheel"),
        ({}, "wheels/stray-1.0-py3-none-any.whl", "does not list every wheel"),
    ],
)
def test_a_wrong_or_damaged_bundle_is_refused_before_anything_is_written(
    make_bundle, tmp_path, options, damage, message
):
    bundle = make_bundle(**options)
    if damage:
        (bundle / damage).write_bytes(b"")
    done = install(bundle, tmp_path / "root")
    assert done.returncode == 2 and message in done.stderr and done.stderr.count("\n") == 1
    assert not (tmp_path / "root").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "absent.npz"], "no such file"),
        (["--model", __file__], "test_bundle.py"),
        (["--python-version", "3.9"], "3.11"),
    ],
)
def test_bad_options_are_refused_ashore(tmp_path, options, message):
    done = subprocess.run([sys.executable, DEPLOY / "bundle", *options], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr and done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("running", "last"), [(True, "restart"), (False, "enable")])
def test_the_service_gets_a_user_and_starts_where_systemd_runs(tmp_path, monkeypatch, running, last):
    start_service, commands = runpy.run_path(str(DEPLOY / "install"))["start_service"], []
    start_service.__globals__.update(
        run=lambda *command: commands.append(command),
        USER="no-such-user",
        SYSTEMD_RUNNING=tmp_path if running else tmp_path / "absent",
    )
    monkeypatch.setattr("shutil.which", lambda name: name)
    start_service()
    assert (commands[0][0], commands[0][-1]) == ("useradd", "no-such-user")
    assert commands[1] == ("systemctl", "enable", "auvdetectd")
    assert commands[-1] == ("systemctl", last, "auvdetectd")
