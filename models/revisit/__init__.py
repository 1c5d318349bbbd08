"""The revisit-probability table."""
