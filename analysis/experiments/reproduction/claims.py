"""A figure's curves, and the words in which claims about them are judged."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from ..roc import Roc

ALIKE = 0.02  # of AUC
PERFECT, GOOD = 0.9995, 0.9


class Curve(Struct, frozen=True):
    setting: str
    method: str
    task: str
    k: int
    d: int
    roc: Roc

    def __str__(self) -> str:
        place = f"{self.task.upper()}, K={self.k}, d={self.d}, {self.setting}"
        return f"{self.method.upper()} {self.roc.auc:.4f} ({place})"


class Claim(Struct, frozen=True):
    figure: str
    claim: str
    holds: bool
    evidence: str


Relation = Callable[[Roc, Roc], bool | None]  # None: too close to call


def better(one: Roc, other: Roc) -> bool | None:
    apart = one.auc_low > other.auc_high or other.auc_low > one.auc_high
    return one.auc > other.auc if apart and min(one.auc, other.auc) < PERFECT else None


def far_better(one: Roc, other: Roc) -> bool | None:
    """With at most half the area above the curve."""
    if min(one.auc, other.auc) >= PERFECT:
        return None
    return bool(better(one, other)) and 1 - one.auc <= (1 - other.auc) / 2


def no_worse(one: Roc, other: Roc) -> bool:
    return better(one, other) is not False


def alike(one: Roc, other: Roc) -> bool:
    return abs(one.auc - other.auc) <= ALIKE


class FigureResult(Struct):
    """A claim holds if some of its cases support it, and none speaks against it."""

    figure: str
    title: str
    curves: list[Curve] = []
    claims: list[Claim] = []

    def pick(self, **wanted: object) -> list[Curve]:
        return [each for each in self.curves if all(getattr(each, key) == wanted[key] for key in wanted)]

    def compare(self, claim: str, relation: Relation, these: Iterable[Curve], those: Iterable[Curve]) -> None:
        """Each of these curves, with its counterpart among those, is a case."""
        cases = [(relation(a.roc, b.roc), a, b) for a, b in zip(these, those, strict=True)]

        def strength(case: tuple[bool | None, Curve, Curve]) -> tuple[bool, float]:
            lead = case[1].roc.auc - case[2].roc.auc
            return case[0] is not False, -abs(lead) if relation is alike else lead

        _, one, other = min(cases, key=strength)
        self._judge(claim, [case[0] for case in cases], f"{one} against {other}")

    def require(self, claim: str, least: float, curves: list[Curve]) -> None:
        weakest = min(curves, key=lambda each: each.roc.auc)
        self._judge(claim, [each.roc.auc >= least for each in curves], str(weakest))

    def _judge(self, claim: str, verdicts: list[bool | None], weakest: str) -> None:
        backing, against, tied = map(verdicts.count, (True, False, None))
        evidence = (
            f"Cases: {backing} for, {against} against, {tied} too close to call. Weakest AUC: {weakest}."
        )
        self.claims.append(Claim(self.figure, claim, backing > 0 and not against, evidence))
