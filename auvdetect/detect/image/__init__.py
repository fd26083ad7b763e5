"""From pings to peaks: grid, bottom, gain, filters, foreground."""
