"""Each figure of the papers: its experiment, and its claims."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ....node.config import Learning
from ....node.defences.detectors.neural.model import Model
from ....node.defences.learning.trainer import fit
from . import gossip_learning, setups
from .claims import GOOD, PERFECT, Curve, FigureResult, alike, better, far_better, no_worse
from .setups import FAR_FROM, NEXT_TO, Method, Size, World

SIZES = ((1, 1), (2, 1), (1, 2), (2, 2), (5, 2))  # K, d
SLIDE_SIZES = ((1, 1), (1, 2), (1, 3), (2, 1), (2, 3))
STARTS = ((0.0, 1.0), (0.2, 0.8), (-0.2, 1.2), (0.2, 1.2), (-0.2, 0.8))
PLACEMENTS = (
    (1, 1, 2),
    (2, 1, 4),
    (2, 2, 3),
    (5, 1, 9),
    (5, 3, 6),
)  # attackers, those next to the monitor, monitor
TASKS = ("nd", "nl")
FEW_ROUNDS = Learning().rounds


def measure(
    found: FigureResult,
    size: Size,
    method: Method,
    setting: str,
    world: World = NEXT_TO,
    models: Sequence[Model] = (),
) -> None:
    """Of several agents' models, the median one's curve is kept."""
    tested = [setups.evaluate(method, world, size.test, each) for each in models] or [
        setups.standard(method, size, world)
    ]
    for task in tested[0]:
        ranked = sorted((each[task] for each in tested), key=lambda roc: roc.auc)
        found.curves.append(Curve(setting, method.kind, task, method.k, method.d, ranked[len(ranked) // 2]))


def figure_5(size: Size) -> FigureResult:
    found = _grid("5", "TD and TDNN next to the attacker", size, ("td", "tdnn"), SIZES)
    _more_helps(
        found,
        "TD and TDNN",
        [((2, 1), (1, 1)), ((2, 2), (1, 2)), ((5, 2), (2, 2))],
        [((1, 2), (1, 1)), ((2, 2), (2, 1))],
    )
    found.compare("K=2, d=1 does as well as K=1, d=2.", alike, found.pick(k=2, d=1), found.pick(k=1, d=2))
    found.compare(
        "TDNN is far better than TD.", far_better, found.pick(method="tdnn"), found.pick(method="td")
    )
    return found


def figure_6(size: Size) -> FigureResult:
    found = _grid("6", "SD and SDNN next to the attacker", size, ("sd", "sdnn"), SIZES)
    temporal = _grid("5", "", size, ("td", "tdnn"), SIZES)
    found.compare("SD and SDNN are better than TD and TDNN.", better, found.curves, temporal.curves)
    nd, nl = ([found.pick(method=kind, task=task) for kind in ("sdnn", "sd")] for task in TASKS)
    found.compare("SD and SDNN are alike at ND.", alike, *nd)
    found.compare("SDNN is far better than SD at NL.", far_better, *nl)
    found.require("SDNN's NL is perfect at K=2.", PERFECT, found.pick(method="sdnn", task="nl", k=2))
    # "d = 1" can also be read as a problem with one coordinate, and SD's NL tells the two readings apart.
    for kind in ("sd", "sdnn"):
        measure(found, size, Method(kind, 1, 1, dim=1), "1-D problem")
    return found


def figure_7(size: Size) -> FigureResult:
    found = FigureResult("7", "Learning from few samples an agent: alone, by gossip, and pooled")
    for method in (Method("tdnn", 2), Method("sdnn", 1)):
        for count in (10, 50):
            pooled = setups.samples(method, NEXT_TO, gossip_learning.AGENTS * count // 2)
            own, train = (
                gossip_learning.shares(pooled),
                partial(fit, method.network(), setups.untrained(method)),
            )
            ways = {
                "alone": [train(each, FEW_ROUNDS) for each in own],
                "gossip": gossip_learning.gossip(method, own, FEW_ROUNDS, "mean"),
                "pooled": [train(pooled, FEW_ROUNDS)],
            }
            for way, models in ways.items():
                measure(found, size, method, f"{way}, {count} samples", models=models)
    for count in (10, 50):
        sides = (found.pick(setting=f"{way}, {count} samples") for way in ("gossip", "alone"))
        found.compare(
            f"With {count} samples an agent, gossip is far better than learning alone.", far_better, *sides
        )
    return found


def figure_8(size: Size) -> FigureResult:
    found = FigureResult("8", "SDNN when agents hold only next-to or only far-from samples")
    method, worlds = Method("sdnn", 1), {"next-to": NEXT_TO, "far-from": FAR_FROM}
    kinds = [
        gossip_learning.shares(setups.samples(method, world, size.training), 5) for world in worlds.values()
    ]
    own = [kinds[agent % 2 == 0][agent // 2] for agent in range(gossip_learning.AGENTS)]
    together = gossip_learning.gossip(method, own, size.rounds, "mean")
    for (held, world), monitor in zip(worlds.items(), NEXT_TO.monitors + FAR_FROM.monitors, strict=True):
        for way, model in ("alone", setups.trained(method, size, world)), ("gossip", together[monitor - 1]):
            for tested, test_world in worlds.items():
                measure(found, size, method, f"{way}, holds {held}, tested {tested}", test_world, [model])
    found.curves = found.pick(task="nd")
    for claim, relation, tests in (
        ("On the kind of data that an agent holds, gossip equals learning alone.", alike, list(worlds)),
        ("On the other kind, gossip is better.", better, list(worlds)[::-1]),
    ):
        cases = [f"holds {held}, tested {tested}" for held, tested in zip(worlds, tests, strict=True)]
        found.compare(
            claim,
            relation,
            *(_at(found, [f"{way}, {case}" for case in cases]) for way in ("gossip", "alone")),
        )
    return found


def fewer_neighbours(figure: str, plain: str, k: int, size: Size) -> FigureResult:
    worlds = {f"{4 - cuts} neighbours": World(unlinked=(3, 5)[:cuts]) for cuts in range(3)}
    found = _carried_over(figure, "with fewer neighbours than the network has inputs", plain, k, size, worlds)
    full, *padded = worlds
    networks = (_at(found, settings, method=f"{plain}nn") for settings in (padded, [full, full]))
    found.compare("Padding costs little.", alike, *networks)
    return found


def other_starts(figure: str, plain: str, k: int, size: Size) -> FigureResult:
    worlds = {f"x(0) in [{low:g}, {high:g}]": World(start=(low, high)) for low, high in STARTS}
    found = _carried_over(figure, "on first states unlike those in training", plain, k, size, worlds)
    usual, narrow, wide, high, low = worlds
    found.compare("A wider range of first states is worse.", better, _at(found, [narrow]), _at(found, [wide]))
    found.compare(
        "A mean nearer to α's is worse.", better, _at(found, [high, usual]), _at(found, [usual, low])
    )
    _stays_ahead(found, plain)
    return found


def more_attackers(figure: str, plain: str, k: int, size: Size) -> FigureResult:
    worlds = {f"m={m}, c={c}": World(tuple(range(1, m + 1)), (monitor,)) for m, c, monitor in PLACEMENTS}
    found = _carried_over(figure, "with m attackers, c of them neighbours", plain, k, size, worlds)
    _stays_ahead(found, plain)
    if plain == "td":
        nd = partial(_at, found, method="tdnn", task="nd")
        found.compare(
            "TDNN's ND hardly depends on m.", alike, nd(["m=2, c=1", "m=5, c=1"]), nd(["m=1, c=1"] * 2)
        )
        found.compare(
            "TDNN's ND depends on c.", better, nd(["m=2, c=1", "m=5, c=1"]), nd(["m=2, c=2", "m=5, c=3"])
        )
    return found


def small_world(figure: str, plain: str, k: int, size: Size) -> FigureResult:
    world = World((3, 10, 17), small_world=True)
    plan = world.plan()
    near = {j + 1 for i in plan.attackers for j in plan.neighbours(i) if j not in plan.attackers}
    worlds = {"small world": world._replace(monitors=tuple(sorted(near)))}
    found = _carried_over(figure, "on a small world, trained on the torus", plain, k, size, worlds)
    found.require("The models carry over to the small world.", GOOD, found.pick(method=f"{plain}nn"))
    return found


def slides(size: Size) -> FigureResult:
    found = _grid(
        "slides", "TD, SD and the CNN, on three coordinates", size, ("sd", "cnn"), SLIDE_SIZES, dim=3
    )
    more_k, more_d = [((2, 1), (1, 1)), ((2, 3), (1, 3))], [((1, 3), (1, 1)), ((2, 3), (2, 1))]
    _more_helps(found, "SD and the CNN", more_k, more_d)
    found.compare("The CNN at least matches SD.", no_worse, found.pick(method="cnn"), found.pick(method="sd"))
    transient = found.pick(k=1, d=1)
    measure(found, size, Method("td", 1, 1, 3), "next to")
    found.compare(
        "Transient states help: SD and the CNN beat TD.", better, transient, 2 * found.pick(method="td")
    )
    return found


Pair = tuple[int, int]


def _grid(
    figure: str, title: str, size: Size, kinds: Iterable[str], sizes: Iterable[Pair], dim: int = 2
) -> FigureResult:
    found = FigureResult(figure, title)
    for k, d in sorted(sizes):
        for kind in kinds:
            measure(found, size, Method(kind, k, d, dim), "next to")
    return found


def _carried_over(
    figure: str, title: str, plain: str, k: int, size: Size, worlds: dict[str, World]
) -> FigureResult:
    """A detector, and its network as trained next to the torus's one attacker, in other worlds."""
    found = FigureResult(figure, f"{plain.upper()} and {plain.upper()}NN {title}")
    for setting, world in worlds.items():
        for kind in (plain, f"{plain}nn"):
            measure(found, size, Method(kind, k), setting, world)
    return found


def _at(found: FigureResult, settings: list[str], **wanted: object) -> list[Curve]:
    return [curve for setting in settings for curve in found.pick(setting=setting, **wanted)]


def _more_helps(found: FigureResult, who: str, *steps: list[tuple[Pair, Pair]]) -> None:
    for what, pairs in zip("Kd", steps, strict=True):
        sides = (
            [each for k, d in side for each in found.pick(k=k, d=d)] for side in zip(*pairs, strict=True)
        )
        found.compare(f"{who} improve with {what}.", better, *sides)


def _stays_ahead(found: FigureResult, plain: str) -> None:
    for task in TASKS:
        sides = (found.pick(method=kind, task=task) for kind in (f"{plain}nn", plain))
        found.compare(f"{plain.upper()}NN stays ahead of {plain.upper()} at {task.upper()}.", better, *sides)


FIGURES: dict[str, Callable[[Size], FigureResult]] = {
    "5": figure_5,
    "6": figure_6,
    "7": figure_7,
    "8": figure_8,
    "9": partial(fewer_neighbours, "9", "td", 5),
    "10": partial(fewer_neighbours, "10", "sd", 2),
    "11": partial(other_starts, "11", "td", 5),
    "12": partial(other_starts, "12", "sd", 1),
    "13": partial(other_starts, "13", "sd", 2),
    "14": partial(more_attackers, "14", "td", 5),
    "15": partial(more_attackers, "15", "sd", 2),
    "16": partial(small_world, "16", "td", 5),
    "17": partial(small_world, "17", "sd", 2),
    "slides": slides,
}
