"""A proof that stands alone. Its steps are signed over a hash of the settings that it carries."""

import msgspec

from ....common.errors import InputError
from ....common.files import UNREADABLE, check_version
from ...config import Settings
from ...keys import keys_for
from ...messages import Step, has_size
from . import Proof, verify

VERSION = 2


class ProofFile(msgspec.Struct, tag="gossipguard proof", tag_field="format"):
    version: int
    settings: bytes  # as MessagePack, since JSON has no infinity
    neighbours: tuple[str, ...]  # the accused's
    steps: tuple[Step, ...]


def proof_bytes(settings: Settings, neighbours: tuple[str, ...], steps: tuple[Step, ...]) -> bytes:
    return (
        msgspec.json.encode(ProofFile(VERSION, msgspec.msgpack.encode(settings), neighbours, steps)) + b"\n"
    )


def check_proof(data: bytes, name: str) -> tuple[Settings, str, Proof | None]:
    """The settings, the accused, and what the steps prove, if anything."""
    try:
        check_version(msgspec.json.decode(data, type=dict), VERSION, name, "proof")
        file = msgspec.json.decode(data, type=ProofFile)
        settings = msgspec.msgpack.decode(file.settings, type=Settings)
    except UNREADABLE as error:
        raise InputError(f"{name}: not a gossipguard proof: {error}") from None
    if not (file.steps and has_size(file.steps[0], settings) and min(settings.terms[:2]) > 0):
        raise InputError(f"{name}: its steps and settings do not fit together")
    keys = keys_for(msgspec.structs.replace(settings, audits=True))  # unsigned steps prove nothing to others
    return settings, file.steps[0].who, verify(file.steps, settings, file.neighbours, keys)
