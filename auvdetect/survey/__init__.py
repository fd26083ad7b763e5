"""What the passes of a survey add up to: contacts in order, clearance, plans, changes and the mosaic."""
