from . import Defence


class NoDefence(Defence):
    """No defence."""
