"""Real crawls of sites on loopback."""
