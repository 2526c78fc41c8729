"""Putting an agent together from the kinds that its configuration names."""

from ..common import kinds
from ..common.lanes import Compiler, uncompiled
from .agent import Agent
from .attacks import Attack
from .config import AgentConfig, AgentInfo, Part
from .continuous import ContinuousAgent, ContinuousInsider
from .defences import Defence, Need, needs
from .defences.aggregators import Aggregation, Screening
from .defences.audit import NetworkAudit
from .defences.detection import Detection
from .defences.limit.answers import AnswerLimit
from .defences.limit.network import NetworkLimit
from .insider import Insider
from .keys import Keys
from .neighbourhood import Neighbourhood
from .objectives.local import LocalObjective
from .objectives.local.network import LocalNetwork
from .optimisers import Optimiser
from .stack import Stack
from .trace import AUDIT, ORACLE

FOR_NETWORKS = {AUDIT: NetworkAudit, "guard": NetworkLimit}


def build_agent(
    config: AgentConfig, keys: Keys, compiler: Compiler = uncompiled, tracing: bool = True, **more: Defence
) -> Agent:
    """`more` are further defences, by name."""
    settings, defences = config.info.settings, defences_of(config.info) | more
    if config.training_data:
        from .defences.learning.learner import GossipLearning  # it loads PyTorch

        defences["detection"] = GossipLearning(config=config)
    optimiser = (settings.optimiser or Part("dps")).build(Optimiser)
    neighbourhood = Neighbourhood(config.info, keys, compiler, tracing, judges=not config.attacker)
    optimiser.join((LocalNetwork if settings.neural else LocalObjective)(settings, config.key), neighbourhood)
    stack = Stack(neighbourhood, defences)
    if config.attacker:
        insider = ContinuousInsider if settings.continuous else Insider
        return insider(config, optimiser, stack, config.attacker.attack.build(Attack))
    return (ContinuousAgent if settings.continuous else Agent)(config, optimiser, stack)


def defences_of(info: AgentInfo) -> dict[str, Defence]:
    """In the order in which they are called. Ours come last, so that a limit counts the final share."""
    settings, given = info.settings, {part.kind: part for part in info.settings.defences}
    defences = {
        kinds.label(kind): part.build(Defence) for kind, part in given.items() if kinds.is_plugin(kind)
    }
    if info.calibrations:
        defences["detection"] = Detection()
    if settings.aggregator:
        defences["aggregation"] = (Screening if settings.screens else Aggregation)(part=settings.aggregator)
    if settings.aggregator or Need.LIMIT in needs(settings):
        defences["answers"] = AnswerLimit()
    for kind in [
        *[AUDIT] * settings.audits,
        *[ORACLE] * bool(info.known_attackers),
        *kinds.stacked(settings.defence),
    ]:
        if settings.neural and kind in FOR_NETWORKS:
            defences[kind] = FOR_NETWORKS[kind]()
        elif kind in kinds.names(Defence):
            defences[kind] = given.get(kind, Part(kind)).build(Defence)
    return defences
