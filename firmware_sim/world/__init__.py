"""The simulated seabed, its objects, and the echoes that a sonar gets from them."""
