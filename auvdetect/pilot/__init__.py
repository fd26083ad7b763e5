"""The pilot: a process beside the daemon that steers the vehicle until its task area is clear.

task        what the operator asks for, from a TOML file
vehicle     what the pilot hears from a vehicle and tells it; `wire`, `moos` and `ros2` each link one kind
decisions   `Pilot`, which decides. It has no socket, file or clock
choice      what to fly next, from the sonar's `performance`, the `unreported` track, the `contacts` and their `looks`
routes      joins, checks and times a route; `progress` follows the vehicle along it
watch       the faults that end a dive
logbook     the decisions on disk, from which a dive is resumed and reported
flight      joins a pilot to its vehicle and its logbook
messages    the wire's format, of which `state` gives the published state
main        the command, its `check`, and the `loop` that owns the threads

Places and headings are complex numbers on the task area's plane: east + i north, in metres.
"""
