"""Playing sonar to a daemon. (`firmware_sim.replay` is the function, so the package has another name.)"""
