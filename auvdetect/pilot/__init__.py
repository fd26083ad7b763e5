"""The pilot: a process beside the daemon that steers the vehicle until its task area is clear.

task        what the operator asks for, from a TOML file
vehicle     what the pilot hears from a vehicle and tells it; `wire`, `moos` and `ros2` each link one kind
decisions   `Pilot`, which decides. It has no socket, file or clock
logbook     the decisions on disk, from which a dive is resumed and reported
flight      joins a pilot to its vehicle and its logbook
messages    the wire's format
main        the command, and the loop that owns the sockets

Places and headings are complex numbers on the task area's plane: east + i north, in metres.
"""
