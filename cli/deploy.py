import argparse
import shlex
from pathlib import Path

from . import options
from .console import progress_bar, say

NEXT = {
    "systemd": [
        "Copy {out}/runtime and one bundle to each device, the broker's first, and run there:",
        "  sudo sh runtime/install.sh && sudo sh BUNDLE/install.sh",
        "Or try it here: `gossipguard broker {out}/broker`, and `gossipguard node` on each of {out}/agents/*",
    ],
    "compose": [
        "Start or update it:",
        "  docker compose -f {out}/compose.yaml up -d --build --remove-orphans",
    ],
    "kubernetes": [
        "Build the image where the cluster can pull it (see --image), then start or update it:",
        "  docker build -t {image} -f {out}/runtime/Containerfile {out}/runtime",
        "  kubectl apply --server-side -f {out}/kubernetes",
    ],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument("--target", required=True, choices=list(NEXT), help="what will run the agents")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="a new folder, or an earlier deployment"
    )
    parser.add_argument("--host", help="the broker's name or address, as the agents reach it")
    parser.add_argument("--port", type=int, help="the broker's port (default: 8883)")
    parser.add_argument("--image", metavar="NAME", help="the container image's name")
    parser.add_argument(
        "--require", action="append", default=[], metavar="LIBRARY", help="one more that a plug-in needs"
    )
    parser.add_argument("--share", type=Path, metavar="DIR", help="use the broker of that deployment")
    keys = parser.add_argument_group("keys")
    keys.add_argument(
        "--replace-key", action="append", default=[], metavar="AGENT", help="give an agent new keys"
    )
    keys.add_argument("--revoke", action="append", default=[], metavar="AGENT", help="lock an agent out")
    keys.add_argument("--replace-monitor-key", action="store_true", help="give the monitor a new key")


def main(arguments: argparse.Namespace) -> None:
    from ..common.wording import count, some
    from ..deploy.deployment import deploy
    from ..engines.prepare import prepare
    from ..scenarios.loading import about, load_scenario

    scenario = load_scenario(arguments.scenario, options.changes(arguments))
    with about(arguments.scenario), progress_bar() as progress:
        plan = prepare(scenario, progress)
    made = deploy(
        plan,
        arguments.out,
        arguments.target,
        host=arguments.host,
        port=arguments.port,
        image=arguments.image,
        libraries=arguments.require,
        share=arguments.share,
        replace_keys=arguments.replace_key,
        revoke=arguments.revoke,
        replace_monitor_key=arguments.replace_monitor_key,
    )
    site, out = made.site, shlex.quote(str(arguments.out))
    say(
        f"Run {site.run}: {count(plan.settings.agents, 'agent')}, with the broker at {site.host}:{site.port}."
    )
    if made.revoked:
        say(f"Locked out: {some(made.revoked)}.")
    say(f"To roll out: {', '.join(made.changed) or 'nothing, as nothing changed'}.")
    say(*(f"Note: {note}." for note in (*plan.notes, *made.notes)))
    say("", *(line.format(out=out, image=shlex.quote(site.image)) for line in NEXT[site.target]))
    say(f"Watch it: gossipguard monitor {out}/monitor")
