import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import gossipguard
from gossipguard.analysis import style
from gossipguard.analysis.pictures.course import course_of, standing_cuts
from gossipguard.analysis.pictures.layout import MAX_LINKS, lay_out
from gossipguard.analysis.results.summary import Entry, Summary
from gossipguard.scenarios.graph import Graph
from gossipguard.scenarios.topologies.complete import Complete
from gossipguard.scenarios.topologies.torus import Torus


def gaps(places):
    return np.linalg.norm(places[:, None] - places, axis=2) + np.eye(len(places))


def test_only_an_attacked_run_is_drawn_with_the_attackers_colour(tmp_path):
    def vermilion_pixels(name, changes):
        picture = gossipguard.run("paper", changes=changes, trace=False, out=tmp_path / name).picture()
        return (np.abs(imread(picture)[:, :, :3] - to_rgb(style.VERMILION)).max(axis=2) < 0.02).sum()

    assert vermilion_pixels("attacked", {}) > 1000
    assert vermilion_pixels("calm", {"attacker": []}) == 0


def test_a_figure_takes_dollars_as_text_repeats_exactly_and_leaves_matplotlib_as_it_was(tmp_path):
    before = dict(matplotlib.rcParams)
    for name in ("v1.0", "again"):
        with style.figure(3, 2) as figure:
            axes = figure.subplots()
            axes.semilogy([1e-6, 10])
            axes.set_title(r"$\unknown{$ 東京")
            paths = style.save(figure, tmp_path / name)
    assert [path.read_bytes() for path in paths] == [
        (tmp_path / f"v1.0.{end}").read_bytes() for end in ("png", "pdf")
    ]
    assert not any("$" in label.get_text() for label in axes.get_yticklabels())
    assert dict(matplotlib.rcParams) == before


def test_a_toruss_links_that_wrap_around_curve_past_the_agent_between():
    layout = lay_out(Torus().graph(0))
    bent = {tuple(link) for link in layout.links[layout.bends != 0].tolist()}
    assert bent == {(0, 2), (3, 5), (6, 8), (0, 6), (1, 7), (2, 8)}


def test_a_graph_without_positions_keeps_neighbours_near_and_all_agents_apart():
    torus = Torus(rows=10, cols=10).graph(0)
    layout = lay_out(Graph(torus.agents, torus.edges))
    distances = gaps(layout.places)
    assert distances[tuple(layout.links.T)].mean() < distances.mean() / 2
    assert distances.min() > 0.02


def test_agents_at_one_spot_of_a_map_are_drawn_apart():
    graph = Graph.numbered(3, [(0, 1), (1, 2)], np.array([[4.0, 52.0], [4.0, 52.0], [9.0, 50.0]]))
    assert gaps(lay_out(graph).places).min() > 0.08


def test_of_a_huge_graph_the_attackers_surroundings_are_drawn():
    layout = lay_out(Torus(rows=250, cols=400).graph(0), [0])
    assert {0, 1, 399, 400, 99_600} <= set(layout.shown)
    assert layout.caveat == "150 of 100,000 agents"


def test_of_a_dense_graph_every_link_of_the_attacker_is_drawn():
    layout = lay_out(Complete(n=300).graph(0), [7])
    assert len(layout.links) == MAX_LINKS
    assert (layout.links == 7).sum() == 299


@pytest.mark.parametrize(("instances", "moments", "caveat"), [(2, 202, ""), (900, 799, "first 799 of 900")])
def test_a_long_run_is_drawn_by_the_ends_of_its_instances(tmp_path, instances, moments, caveat):
    changes = {"instances": instances, "ticks": 100, "defence.kind": "none"}
    course = course_of(gossipguard.run("paper", mode="batch", changes=changes, out=tmp_path).history)
    assert len(course.ticks) == len(course.scores["excess_loss"]) == moments
    assert caveat in course.caveat


def test_a_readmitted_link_is_not_drawn_as_cut():
    cuts = [Entry("a", "x", 5, ""), Entry("b", "x", 5, ""), Entry("b", "x", 20, "")]
    summary = Summary(agents=[], cuts=cuts, readmissions=[Entry("a", "x", 9, ""), Entry("b", "x", 9, "")])
    assert standing_cuts(summary) == [cuts[2]]
