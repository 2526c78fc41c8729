"""Signatures on steps, and receipts: a citation carries the cited agent's signature for anyone to check."""

import hashlib
import zlib
from collections import deque
from collections.abc import Mapping

from msgspec.structs import replace
from nacl import bindings, exceptions

from .config import Settings
from .messages import DIGEST_BYTES, FlowReport, Message, Step, encode, outline, signed_form

REMEMBERED = 64  # valid signatures
_last_vouched: list[Step | None] = [None]


class Keys:
    """No signatures, for defences that need no proof."""

    def signed(self, step: Step) -> Step:
        """One of my own steps, which has no signature yet, with mine."""
        return step

    def authentic(self, message: Message) -> bool:
        """Whether a step or a flow report was signed by its sender."""
        if isinstance(message, FlowReport):
            return self.verify(message.who, message.signature, encode(replace(message, signature=b"")))
        return not isinstance(message, Step) or self._is_signed(message)

    def sign(self, statement: bytes) -> bytes:
        return b""

    def verify(self, signer: str, signature: bytes, statement: bytes) -> bool:
        return True

    def receipt(self, step: Step, seq: int) -> bytes:
        """Evidence for citing `step.after` (`seq` is the step's own) or `step.before` (one less)."""
        return b""

    def vouched(self, step: Step) -> bool:
        """Whether the state that a step cites was published by its partner."""
        return True

    def digest(self, state: bytes) -> bytes:
        return bytes(DIGEST_BYTES)

    def _is_signed(self, step: Step) -> bool:
        return True


class SigningKeys(Keys):
    """Ed25519. A signature covers hashes of a step's parts, so that a receipt need not repeat the states."""

    def __init__(self, public: Mapping[str, bytes], secret: bytes = b"") -> None:
        self.public = public
        self.secret = bindings.crypto_sign_seed_keypair(secret)[1] if secret else b""
        self.checked: deque[bytes] = deque(maxlen=REMEMBERED)

    @staticmethod
    def public_key(secret: bytes) -> bytes:
        """The public half of a secret of 32 random bytes."""
        return bindings.crypto_sign_seed_keypair(secret)[0]

    def signed(self, step: Step) -> Step:
        return replace(step, signature=self.sign(self._statement(step)))

    def sign(self, statement: bytes) -> bytes:
        signed = bindings.crypto_sign(statement, self.secret)
        self.checked.appendleft(self.secret[32:] + signed)  # a secret key ends with its public half
        return signed[:64]

    def _is_signed(self, step: Step) -> bool:
        return self.verify(step.who, step.signature, self._statement(step))

    def receipt(self, step: Step, seq: int) -> bytes:
        answers = seq < step.seq
        return bytes([answers]) + _hash(step.after if answers else step.before) + _rest(step) + step.signature

    def vouched(self, step: Step) -> bool:
        if len(step.receipt) != 129 or step.partner is None:
            return False
        answers, other, rest = bool(step.receipt[0]), step.receipt[1:33], step.receipt[33:65]
        cited = _hash(step.partner_state)
        place = (step.run, step.instance, step.partner, step.partner_epoch, step.partner_seq + answers)
        states = cited + other if answers else other + cited
        return self.verify(step.partner, step.receipt[65:], encode(place) + states + rest)

    def digest(self, state: bytes) -> bytes:
        return _hash(state).ljust(DIGEST_BYTES)

    def _statement(self, step: Step) -> bytes:
        place = (step.run, step.instance, step.who, step.epoch, step.seq)
        return encode(place) + _hash(step.before) + _hash(step.after) + _rest(step)

    def verify(self, signer: str, signature: bytes, statement: bytes) -> bool:
        if signer not in self.public or len(signature) != 64:
            return False
        # A receipt often repeats a signature that I made or checked a moment ago.
        if (claim := self.public[signer] + signature + statement) not in self.checked:
            try:
                bindings.crypto_sign_open(signature + statement, self.public[signer])
            except exceptions.BadSignatureError:
                return False
            self.checked.appendleft(claim)
        return True


class ModelKeys(Keys):
    """Checksums that stand for signatures in a simulation, whose attackers do not forge them."""

    def __init__(self, owner: str = "") -> None:
        self.salt = zlib.crc32(owner.encode())

    def signed(self, step: Step) -> Step:
        return replace(step, signature=zlib.crc32(signed_form(step), self.salt).to_bytes(4))

    def sign(self, statement: bytes) -> bytes:
        return zlib.crc32(statement, self.salt).to_bytes(4)

    def verify(self, signer: str, signature: bytes, statement: bytes) -> bool:
        return signature == ModelKeys(signer).sign(statement)

    def digest(self, state: bytes) -> bytes:
        from xxhash import xxh3_64_digest  # devices do without it

        return xxh3_64_digest(state).ljust(DIGEST_BYTES)

    def _is_signed(self, step: Step) -> bool:
        return self.verify(step.who, step.signature, signed_form(replace(step, signature=b"")))

    def receipt(self, step: Step, seq: int) -> bytes:
        return zlib.crc32(
            step.before if seq < step.seq else step.after, seq + (step.instance << 20)
        ).to_bytes(4)

    @staticmethod
    def vouched(step: Step) -> bool:
        """A step cannot change, so its listeners need not each check it."""
        if step is not _last_vouched[0]:
            checksum = zlib.crc32(step.partner_state, step.partner_seq + (step.instance << 20))
            if step.receipt != checksum.to_bytes(4):
                return False
            _last_vouched[0] = step
        return True


class NetworkKeys(Keys):
    """Turns a network's earlier states into digests, and lets other keys sign the step's outline."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys

    def signed(self, step: Step) -> Step:
        step = self.brief(step)
        return replace(step, signature=self.keys.signed(outline(step)).signature)

    def brief(self, step: Step) -> Step:
        """A step as it is published."""
        before, cited, after = map(self.digest, (step.before, step.partner_state, step.after))
        return replace(step, before=before, partner_state=cited, digest=after)

    def sign(self, statement: bytes) -> bytes:
        return self.keys.sign(statement)

    def verify(self, signer: str, signature: bytes, statement: bytes) -> bool:
        return self.keys.verify(signer, signature, statement)

    def receipt(self, step: Step, seq: int) -> bytes:
        return self.keys.receipt(outline(step), seq)

    def vouched(self, step: Step) -> bool:
        return self.keys.vouched(step)

    def digest(self, state: bytes) -> bytes:
        return state if len(state) in (0, DIGEST_BYTES) else self.keys.digest(state)

    def _is_signed(self, step: Step) -> bool:
        brief = self.brief(step)
        return step.digest in (b"", brief.digest) and self.keys.authentic(outline(brief))


def keys_for(settings: Settings, owner: str = "", secret: bytes = b"") -> Keys:
    """Without a secret they only check. A simulated run has no public keys."""
    keys = Keys()
    if settings.audits:
        keys = SigningKeys(settings.keys, secret) if settings.keys else ModelKeys(owner)
    return NetworkKeys(keys) if settings.neural else keys


def _hash(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _rest(step: Step) -> bytes:
    return _hash(signed_form(replace(step, before=b"", after=b"", signature=b"")))
