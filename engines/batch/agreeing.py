"""The agents' agreement on an ideal network, where every declaration reaches everyone at once."""

from typing import NamedTuple

import numpy as np

from ...common.lanes import Array, Lane
from ...node.agreement.negotiation import DECLARES, ROUND, Entry, agree
from ...node.agreement.summary import Summariser
from ...node.attacks import Attack
from ...node.config import AttackerConfig
from ...node.defences import limit
from ...node.insider import target_of
from ...node.neighbourhood import carry_accounts
from ...node.objectives.local import LocalObjective
from ...node.optimisers import Optimiser, state_terms
from ...node.rows import Rows
from ...node.terms import blank_stated
from ...node.units import Agreement
from ...scenarios.plan import Plan
from .arrays import Links, Scratch
from .links import CUT


class Loaded(NamedTuple):
    """All agents' working rows, and the terms that they state."""

    features: Array  # the first axis is the instance, or has one entry for all
    targets: Array
    offsets: Lane  # of each agent's rows
    weights: Array
    stated: Array


class Owners:
    """The agents' rows in one instance, and what they agree on."""

    def __init__(self, plan: Plan, attack: Attack, optimiser: Optimiser, instance: int) -> None:
        self.plan, self.attack, self.optimiser, self.instance = plan, attack, optimiser, instance
        self.local, agreeing = LocalObjective(plan.settings, 0), plan.settings.agreeing
        self.summarisers = {
            i: Summariser(plan.settings, self.local.objective, self._rows(i))
            for i in map(plan.index.__getitem__, agreeing.committee if agreeing else ())
        }
        self.declared = {i: self._declared(i, 0) for i in self.summarisers}
        self.agreement = self._agree()

    def _agree(self) -> Agreement | None:
        return agree(self.plan.settings, self.declared.values()) if self.declared else None

    def check(self, number: int, scratch: Scratch, links: Links) -> bool:
        """What each agent does at one of a round's last checks. True if it took up a new agreement."""
        old, settings = self.agreement, self.plan.settings
        assert old
        if number % ROUND == DECLARES:
            for i, summariser in self.summarisers.items():
                if summariser.renew(old.user_states(scratch.states[i])):
                    self.declared[i] = self._declared(i, number // ROUND + 1)
            return False
        if not (new := self._agree()) or new.id == old.id:
            return False
        self.agreement, scratch.states[:] = new, new.carry_states(old, scratch.states, settings.terms.box)
        scratch.seq[:] += 1
        links.spent[links.spent != CUT], links.history[:] = -1, 0.0
        carry_accounts(links.accounts, new.gradient_map(old, settings.dim))
        limit.forget(links.efforts)
        return True

    def target_of(self, attacker: AttackerConfig) -> Array:
        return target_of(attacker, self.instance, self.plan.settings.dim, self.agreement)

    def load(self, states: Array | None = None) -> Loaded:
        settings, local, shards = self.plan.settings, self.local, []
        local.agreement, stated = self.agreement, blank_stated(settings.agents, settings.stated)
        for i, state in enumerate(np.zeros((settings.agents, settings.dim)) if states is None else states):
            rows = local.working_rows(self._rows(i))
            if attacker := self.plan.attackers.get(i):
                rows = self.attack.poison(rows, self.target_of(attacker))
            local.load(*rows)
            state_terms(self.optimiser, local, state, stated[i])
            shards.append(local.shard[:3])
        features, targets, weights = zip(*shards, strict=True)
        offsets = np.cumsum([0, *map(len, targets)])
        return Loaded(
            np.concatenate(features)[None], np.concatenate(targets)[None], offsets, np.array(weights), stated
        )

    def _rows(self, agent: int) -> Rows:
        rows = self.plan.problem.rows(agent).load(self.instance)
        return (
            self.attack.tamper(rows, len(self.plan.settings.classes))
            if agent in self.plan.attackers
            else rows
        )

    def _declared(self, agent: int, number: int) -> Entry:
        summary = self.summarisers[agent].latest
        declared = self.attack.declare(summary) if agent in self.plan.attackers else summary
        return self.plan.graph.agents[agent], number, declared.to_bytes()
