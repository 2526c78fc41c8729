import numpy as np

from ...common.lanes import Array, Matrices, Matrix, State, clamp, floats, inner, lanes, norm, rule, tail
from ..messages import UNHEARD, Step
from ..neighbourhood import CENTRE, CORRECTION, RADIUS, THEIRS, Link, Neighbourhood
from ..objectives.local import LocalObjective
from ..terms import STATED, WEIGHT, Terms, descent_terms, mix, own_terms, step_size
from . import NO_FADING, Optimiser, descend
from .dps import advance

GAIN = 1 / 32  # of a correction, for a gap of one step's length
SILENCE = 16  # wakes without a word from a neighbour, after which its correction is dropped
SWEEPS = 4  # over the lasso's multipliers at each step


class Exact(Optimiser):
    """Reaches the pooled fit itself, with a constant step and a correction λ on each link.

    x ← m − γ·(∇f(m) + Σλ). An agent that opens an exchange sets its λ to the mean of both ends', plus a part
    of the gap between the states, and its partner takes the opposite. So a lost message heals.
    """

    obeys = ("size", "convexity", "smoothness")
    corrects = True

    def promises(self, terms: Terms) -> Terms:
        return terms._replace(step_scale=step_size(terms, 0) / 2 * NO_FADING, step_delay=NO_FADING)

    def join(self, local: LocalObjective, neighbourhood: Neighbourhood) -> None:
        super().join(local, neighbourhood)
        self.accounts, self.links = neighbourhood.accounts, list(neighbourhood.links.values())
        self.correct, self.advance = neighbourhood.compiler(correct), neighbourhood.compiler(advance)
        self.compiler = neighbourhood.compiler
        self.heard = [(UNHEARD, 0.0)] * len(self.links)  # each one's latest step, and since when
        self.patience, self.dim = SILENCE * local.settings.agents, local.settings.dim

    def hear(self, link: Link, step: Step) -> None:
        link.account[THEIRS] = np.frombuffer(step.stated, count=self.dim, offset=8 * STATED)

    def woke(self, now: float) -> None:
        self.heard = [(link.latest, now) for link in self.links]

    def step(
        self, now: float, seq: int, share: float, before: bytes, cited: bytes, link: Link | None, opens: bool
    ) -> bytes:
        if self.links:
            self._forget_the_silent(now, seq % len(self.links))
        number, stated, local = link.number if link else -1, self.stated, self.local
        self.correct(self.terms, stated, self.accounts, number, opens, seq, share, before, cited)
        if local.loss is not None:
            known = self.terms, stated, seq, share, before, cited
            self.advance(*known, local.loss, *local.shard, self.mixed, self.after)
            return self.after.tobytes()
        terms, shift = descent_terms(self.terms, stated, seq), tail(stated, STATED + self.dim)
        self.mixed[:] = mix(floats(before), floats(cited), share)
        self.after[:] = local.gradient(self.mixed)
        if local.penalised and local.lasso.any():
            axes, size = np.eye(self.dim) if local.axes is None else local.axes.copy(), step_size(terms, seq)
            multipliers = self.memory.setdefault("lasso", np.zeros(self.dim))
            self.compiler(shrink)(
                axes, size * local.lasso, multipliers, self.mixed - size * self.after, shift
            )
        descend(terms, seq, self.mixed, shift, self.after)
        return self.after.tobytes()

    def _forget_the_silent(self, now: float, number: int) -> None:
        """Or a dead agent's rows would go on pulling. Each step looks at one link."""
        link, (latest, since) = self.links[number], self.heard[number]
        if link.latest is not latest:
            self.heard[number] = link.latest, now
        elif now - since > self.patience:
            link.account[: THEIRS + 1] = 0.0


@rule
def correct(
    terms: Terms, stated: Array, accounts: Matrices, link: int, opens: bool,
    seq: int, share: float, before: State, cited: State,
) -> None:  # fmt: skip
    """Move a link's correction, unless `link` is −1. Write it and the step's shift into `stated`."""
    own, other, dim = floats(before), floats(cited), accounts.shape[2]
    new, shift = stated[STATED : STATED + dim], tail(stated, STATED + dim)
    if link >= 0:
        account, gain = accounts[link], GAIN / step_size(own_terms(terms, stated), seq)
        for k in lanes(dim):
            held, theirs = account[CORRECTION, k], account[THEIRS, k]
            wanted = (held - theirs) / 2 + gain * (own[k] - other[k]) if opens else -theirs
            new[k] = held + 2 * share * (wanted - held) + account[CENTRE, k]
        kept = min(1.0, account[RADIUS, 0] / max(norm(new), 1e-300))
        for k in lanes(dim):
            account[CORRECTION, k] = new[k] = kept * new[k] - account[CENTRE, k]
    # An agent with steep rows takes a shorter step, and its corrections must still balance its gradient.
    size = step_size(descent_terms(terms, stated, seq), seq) / stated[WEIGHT]
    for k in lanes(dim):
        shift[k] = 0.0
    for each in range(len(accounts)):
        for k in lanes(dim):
            shift[k] += size * accounts[each, CORRECTION, k]


@rule
def shrink(axes: Matrix, limits: Array, multipliers: Array, state: Array, shift: Array) -> None:
    """Add to `shift` the lasso's proximal step from `state` − `shift`, by ascent on its dual."""
    for k in lanes(len(state)):
        state[k] -= shift[k]
    for sweep in range(SWEEPS + 1):
        for row in range(len(limits)):
            change = multipliers[row]  # the first sweep takes up where the last step ended
            if sweep:
                free = change + inner(axes[row], state) / inner(axes[row], axes[row])
                multipliers[row] = clamp(free, -limits[row], limits[row])
                change = multipliers[row] - change
            for k in lanes(len(state)):
                state[k] -= change * axes[row, k]
                shift[k] += change * axes[row, k]
