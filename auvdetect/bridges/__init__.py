"""`auvdetect-bridge`: one module for each sonar or middleware, run as a process of its own beside the daemon."""
