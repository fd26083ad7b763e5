"""What the whole chain aboard costs: a bridge, the daemon and the pilot."""
