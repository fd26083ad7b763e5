"""The vehicle daemon, its journal and its wire format."""
