"""The bridge, with its default settings, beside node.py: `meeting.py ROS_PYTHON`. Prints what passed, as JSON."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from auvdetect.bridges.feeds import Feeds
from auvdetect.bridges.settings import Settings
from auvdetect.bridges.state import State

CONTACT = {"id": 1, "lat": 58.26, "lon": 11.46, "position_error_m": 3.0}

command = [sys.argv[1], Path(__file__).with_name("node.py")]
environment = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "HOME": os.getcwd()}
navigation, heard, deadline = {}, {}, time.monotonic() + 40
with (
    subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as node,
    Feeds(Settings(bridge="ros2", domain=0), State()) as feeds,
):
    threading.Thread(target=lambda: [heard.update(json.loads(line)) for line in node.stdout], daemon=True).start()
    feeds.sonar.publish_contact(CONTACT)
    while (len(navigation) < 5 or len(heard) < 3) and node.poll() is None and time.monotonic() < deadline:
        for message in feeds.read():
            navigation |= message.quantities()
        feeds.sonar.publish_health(None, {})
    troubles = feeds.troubles()
    node.stdin.close()
    while len(afterwards := feeds.troubles()) < 5 and time.monotonic() < deadline:
        feeds.read()
print(json.dumps({"navigation": navigation, "heard": heard, "troubles": troubles, "afterwards": afterwards}))
