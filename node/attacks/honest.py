from . import Attack


class Honest(Attack, frozen=True):
    """Follows the protocol on its own rows. Scored as an attacker, it shows any defence's floor."""
