"""Training the CNN. It sees simulated pictures only, so no real frame leaks into it."""
