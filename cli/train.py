import argparse

from . import options
from .console import say, table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument("--detector", required=True, metavar="KIND", help="tdnn, sdnn, cnn or setnn")
    parser.add_argument("--out", metavar="FILE", help="the model file (default: KIND.safetensors)")


def main(arguments: argparse.Namespace) -> None:
    from ..analysis.experiments.training import train

    result = options.call(train, arguments, arguments.scenario, arguments.detector)
    say(f"Tested on {result.decisions:,} held-out decisions:")
    rows = [
        (
            task,
            f"{roc.auc:.4f} ({roc.auc_low:.4f} to {roc.auc_high:.4f})",
            f"{roc.pd_at_1pct:.1%} ({roc.pd_at_1pct_low:.1%} to {roc.pd_at_1pct_high:.1%})",
        )
        for task, roc in (("ND: any attacker?", result.nd), ("NL: which?", result.nl))
    ]
    table(["task", "AUC (95% interval)", "detected at 1% false alarms"], rows)
    say(
        f"At its thresholds, ND fires in {result.false_alarms:.2%} of decisions without attack.",
        f"Under attack, {result.caught:.1%} of decisions next to an attacker name it, "
        f"and {result.wronged:.2%} of all name an honest agent.",
        "",
        f"Saved in {result.path}. To use it, name that file as defence.model.",
    )
