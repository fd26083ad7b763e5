"""A dive through the real MOOS-IvP helm: `python -m tests.pilot.helm BIN FOLDER [kill]` prints what happened as JSON.

It starts MOOS's own simulated vehicle, the daemon and the pilot, and plays the operator and the sonar.
Run it in a network namespace of its own, as the helm joins a multicast group whatever it is told.
"""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import zmq
from pymoos2 import MOOSCommClient
from pymoos2.core.time import moos_time, set_moos_time_warp

from auvdetect.onboard import wire
from auvdetect.records import Swath
from firmware_sim.replay_daemon import running_daemon
from firmware_sim.world.course import SurveyFrame
from firmware_sim.world.ground import RoamingGround
from firmware_sim.world.lasting import World
from firmware_sim.world.settings import Settings
from firmware_sim.world.sonar import MAX_NEIGHBOURS, Sonar
from firmware_sim.world.track import Track

# Far from its zone's meridian, where MOOS's grid is turned 1.8 degrees from true north.
LAT, LON = 38.42, -11.9
TIME_WARP = 6
PORT = 9321
PATIENCE_S = 1400
APPS = ("uSimMarineV22", "pMarinePIDV22", "pHelmIvP")
WATCHED = (
    *(f"NAV_{name}" for name in ("LAT", "LONG", "HEADING", "SPEED")),
    *(f"AUVDETECT_{name}" for name in ("STEER", "STEERING", "UPDATE", "BEAT")),
    *("IVPHELM_STATE", "IVPHELM_ALLSTOP", "MOOS_MANUAL_OVERRIDE"),
)
BEHAVIOURS = Path(__file__).parents[2] / "deploy/pilot/auvdetect.bhv"
# The vehicle turns within the task's radius of 8 m.
MISSION = f"""
ServerHost = 127.0.0.1
ServerPort = {PORT}
Community = trial
MOOSTimeWarp = {TIME_WARP}
LatOrigin = {LAT}
LongOrigin = {LON}

ProcessConfig = pHelmIvP
{{
  AppTick = 4
  CommsTick = 4
  behaviors = {BEHAVIOURS}
  domain = course:0:359:360
  domain = speed:0:2:21
}}

ProcessConfig = pMarinePIDV22
{{
  AppTick = 5
  CommsTick = 5
  depth_control = false
  speed_factor = 20
  maxthrust = 100
  maxrudder = 100
  yaw_pid_kp = 5
  yaw_pid_ki = 0
  yaw_pid_kd = 0
  yaw_pid_integral_limit = 0
  speed_pid_kp = 0
  speed_pid_ki = 0
  speed_pid_kd = 0
  speed_pid_integral_limit = 0
}}

ProcessConfig = uSimMarineV22
{{
  AppTick = 5
  CommsTick = 5
  prefix = NAV
  start_pos = x=0, y=0, heading=0, speed=0, depth=0
  turn_rate = 80
  turn_spd_loss = 0.2
}}
"""


class Console:
    """The operator's view of MOOSDB. It is also the `Course` that the sonar is carried along."""

    def __init__(self):
        set_moos_time_warp(TIME_WARP)
        self.client, self.values, self.fixes = MOOSCommClient("127.0.0.1", PORT, "operator", 10), {}, []
        self.posted_by_pilot = set()
        self.client.start()
        assert self.client.wait_until_connected(30)
        for name in WATCHED:
            self.client.register(name)
        self.frame, self.began = SurveyFrame(LAT, LON, 0.0), moos_time()

    def read(self):
        time.sleep(0.05)
        mail = self.client.fetch()
        self.values |= {message.key: message.sval or message.val for message in mail}
        self.posted_by_pilot |= {message.key for message in mail if message.src == "auvdetect_pilot"}
        times = [message.time for message in mail if message.key == "NAV_LAT"]
        if times and {"NAV_LONG", "NAV_HEADING"} <= self.values.keys():
            fix = [self.values[name] for name in ("NAV_LAT", "NAV_LONG", "NAV_HEADING")]
            self.fixes.append((times[-1] - self.began, *fix))

    def at(self, travelled_m):
        seconds, lat, lon, heading_deg = np.array(self.fixes[-200:]).T
        poses = *self.frame.place(lat, lon), np.unwrap(np.radians(heading_deg))
        return tuple(np.interp(travelled_m / Settings.speed_mps, seconds, values) for values in poses)


class CarriedSonar:
    def __init__(self, console, socket):
        place = {"lat": LAT, "lon": LON, "heading_deg": 0}
        self.settings = Settings.choose(world_seed=1, minutes=60, samples=512, ping_rate_hz=10, **place)
        self.console, self.socket, self.track = console, socket, Track(self.settings, console)
        self.ground = RoamingGround(self.settings, self.track, World(self.settings))
        self.sonar, self.next_ping = Sonar(self.settings, self.ground), None

    def ping(self):
        last = max(int(self.console.fixes[-1][0] * 10) - MAX_NEIGHBOURS, 0)
        first = self.next_ping = last if self.next_ping is None else self.next_ping
        if last - first >= 16:
            seconds, self.next_ping = np.arange(first, last) / 10, last
            self.ground.load_around(seconds)
            port, starboard = self.sonar.ping(first, last - first)
            navigation = self.track.navigation(seconds, self.sonar.altitude_m(seconds))
            swath = Swath(first_ping=first, port=port, starboard=starboard, range_m=30, **navigation)
            self.socket.send(wire.encode(swath))


def main(programs, folder, kill=None):
    (mission := Path(folder, "trial.moos")).write_text(MISSION)
    with ExitStack() as stack:

        def start(*command):
            process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        def until(test, limit_s=PATIENCE_S):
            deadline = moos_time() + limit_s
            while not test() and moos_time() < deadline:
                console.read()
                if console.fixes:
                    sonar.ping()
                while states.poll(0):
                    state.update(wire.unpack_event(states.recv_multipart()[-1]))

        daemon = stack.enter_context(running_daemon(state_dir=Path(folder, "state")))
        start(f"{programs}/MOOSDB", mission, "--moos_suicide_disable")
        console, state = Console(), {}
        for app in APPS:
            start(f"{programs}/{app}", mission, f"--alias={app}", "--moos_suicide_disable")
        context = zmq.Context()
        stack.callback(context.destroy, 0)
        swaths, states = context.socket(zmq.PUB), context.socket(zmq.SUB)
        swaths.connect(daemon.swaths)
        states.subscribe(b"")
        states.connect(f"ipc://@{folder}/states")
        sonar = CarriedSonar(console, swaths)

        command = [sys.executable, "-m", "auvdetect.pilot.main", "task.toml", "--vehicle=moos"]
        command += [f"--moos-mission={mission}", f"--events={daemon.events}", f"--queries={daemon.queries}"]
        command += [f"--state-dir={daemon.state_dir}", f"--states=ipc://@{folder}/states"]
        until(lambda: console.fixes and "IVPHELM_STATE" in console.values, 60)
        assert console.fixes and console.values.get("IVPHELM_STATE") == "PARK", console.values
        check = start(*command, "--check")
        until(lambda: check.poll() is not None)
        result = {"check": check.returncode, "posted_by_check": sorted(console.posted_by_pilot)}

        pilot = start(*command)
        until(lambda: state.get("vehicle") or pilot.poll() is not None)
        console.client.notify("MOOS_MANUAL_OVERRIDE", "false")
        console.client.notify("AUVDETECT_STEER", "true")
        if kill:
            until(lambda: console.values.get("AUVDETECT_STEERING") == "true" and console.values["NAV_SPEED"] > 1.2)
            result["speed_when_killed_mps"], killed = console.values["NAV_SPEED"], moos_time()
            pilot.kill()
            until(lambda: console.values["AUVDETECT_STEERING"] == "false", 60)
            result["starved_after_s"] = moos_time() - killed
            until(lambda: console.values["NAV_SPEED"] < 0.1, 60)
        else:
            until(lambda: state.get("outcome") or pilot.poll() is not None)
            until(lambda: console.values["AUVDETECT_STEER"] == "false", 10)
        track = [(lon, lat) for _, lat, lon, _ in console.fixes]
        result |= {"state": state, "moos": console.values, "posted": sorted(console.posted_by_pilot), "track": track}
        print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
