"""A run as it is drawn."""
