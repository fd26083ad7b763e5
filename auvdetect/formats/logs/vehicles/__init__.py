"""Systems whose pings and navigation are separate messages. Each decoder serves a live bridge and a recording alike."""
