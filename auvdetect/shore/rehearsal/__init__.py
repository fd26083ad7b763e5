"""Rehearsing a task: the daemon and the pilot in closed loop with a simulated vehicle.

options     what can be chosen
scenario    the simulated vehicle and world that suit a task
dive        the loop, in which all three take turns on the vehicle's clock
broadcast   pacing, and the sockets on which others may follow
summary     what came of the dive, set against the simulator's truth
picture     the track over the clearance
folder      `rehearse`, which flies a dive and writes its files
"""
