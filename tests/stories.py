"""Small set-ups that several tests share."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from gossipguard.analysis.runs import evaluate
from gossipguard.engines.prepare import prepare
from gossipguard.node.assembly import build_agent
from gossipguard.node.keys import ModelKeys, SigningKeys
from gossipguard.node.messages import Accusation
from gossipguard.node.neighbourhood import Effects
from gossipguard.node.trace import Verdict
from gossipguard.scenarios.loading import load_scenario


def plan_of(source=None, **changes):
    """`defence__kind="none"` stands for the key `defence.kind`."""
    return prepare(
        load_scenario(source or {}, {key.replace("__", "."): value for key, value in changes.items()})
    )


def summary_of(source=None, mode=None, **changes):
    return evaluate(plan_of(source, **changes), mode)


def state(*values):
    return np.array(values, float).tobytes()


class Driven:
    """An agent, with the effects of its events so far."""

    def __init__(self, agent):
        self.agent, self.outbox, self.records = agent, [], []

    def __getattr__(self, name):
        def event(*arguments, **options):
            if isinstance(result := found(*arguments, **options), Effects):
                self.outbox += result.messages
                self.records += result.records
            return result

        return event if callable(found := getattr(self.agent, name)) else found


class Circle:
    """A few agents on the plain rules, wired by hand. Nothing is delivered until the test says so."""

    def __init__(self, source=None, signed=False, **changes):
        plan = plan_of(source or {"topology": {"kind": "complete", "n": 3}}, **changes)
        secrets = {agent: agent.encode().ljust(32) for agent in plan.graph.agents}
        public = {agent: SigningKeys.public_key(secret) for agent, secret in secrets.items()}
        self.plan = plan.with_settings(keys=public) if signed else plan
        self.agents = {}
        for config in self.plan.configs():
            me = config.info.id
            self.agents[me] = Driven(
                build_agent(config, SigningKeys(public, secrets[me]) if signed else ModelKeys(me))
            )
            self.agents[me].start(0.0)
        self.deliver()

    def __getitem__(self, agent):
        return self.agents[agent]

    def deliver(self, now=0.0):
        """Returns how many messages there were."""
        sent = 0
        while sender := next((agent for agent in self.agents.values() if agent.outbox), None):
            message, sent = sender.outbox.pop(0), sent + 1
            around = self[message.accused] if isinstance(message, Accusation) else sender
            for listener in around.links:
                self[listener].hear(now, message)
        return sent

    def open(self, who, partner, now=0.0):
        """Wake an agent so that it picks this partner, and return what it publishes."""
        agent = self[who]
        agent.wake(now, (agent.standing.index(agent.links[partner]) + 0.5) / len(agent.standing))
        return agent.outbox[-1]

    def forge(self, step, **changes):
        """A changed step, signed by its own author."""
        return self[step.who].keys.signed(replace(step, **changes, signature=b""))

    def verdicts(self, agent):
        return [record for record in self[agent].records if isinstance(record, Verdict)]


def documented(name, folder):
    """Write one of the files that the page on plug-ins shows, and give its path."""
    page = (Path(__file__).parents[1] / "docs/plugins.md").read_text()
    code = page.split(f"```python file={name}\n")[1].split("```")[0]
    assert len(code.splitlines()) < 30
    (folder / name).write_text(code)
    return folder / name
