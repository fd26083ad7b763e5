"""How true the claims of Pd and clearance are, and what they cost."""
