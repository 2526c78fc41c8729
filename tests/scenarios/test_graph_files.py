"""Graph files as people save them: each gives the clean file's graph, or a message."""

import gzip
import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gossipguard.common.errors import InputError
from gossipguard.scenarios.readers import files
from gossipguard.scenarios.topologies.file import File

PATH_OF_FOUR = {("1", "2"), ("2", "3"), ("3", "4")}
MATRIX = "0,1,0,0\n1,0,1,0\n0,1,0,1\n0,0,1,0\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")

    def read(content, name="graph.txt", **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return File(path=str(folder / name), **options).graph(seed=1)

    return read


def links(graph):
    return {(graph.agents[i], graph.agents[j]) for i, j in graph.edges}


@pytest.mark.parametrize(
    ("name", "agents", "edges", "components", "noted"),
    [
        ("Abilene.graphml", 11, 14, 1, ""),
        ("Interoute.graphml", 110, 146, 1, "dropped 2 self-loops"),
        ("Cogentco.gml", 197, 243, 1, "merged 2 repeated edges"),
        ("Eunetworks.gml", 15, 16, 2, ""),
        ("rts_gmlc_branch.csv", 73, 108, 1, "'From Bus' and 'To Bus'"),
    ],
)
def test_published_networks(shared_data, name, agents, edges, components, noted):
    graph = File(path=str(shared_data / name)).graph(1)
    assert (len(graph.agents), len(graph.edges), graph.components().max() + 1) == (agents, edges, components)
    assert noted in " ".join(graph.notes)


def test_abilene_keeps_its_ids_cities_and_map(shared_data):
    graph = File(path=str(shared_data / "Abilene.graphml")).graph(1)
    assert {link for link in links(graph) if "7" in link} == {("6", "7"), ("7", "8"), ("7", "10")}
    assert graph.labels[0] == "New York"
    assert graph.positions[0] == pytest.approx([-74.0, 40.7], abs=0.1)


@pytest.mark.parametrize(
    "content",
    [
        "1,2\n2,3\n3,4",
        "4 3\n2 1\n3 2\n",
        "\ufeffSource;Target\r\n1;2\r\n\r\n2;3\r\n;\r\n3;4\r\n",
        "source\ttarget\r1\t2\r2\t3\r3\t4\r".encode("utf-16"),
        "Our lab, as of May\n\nweight,to,from\n0.5,2,1\n7,3,2\n1,4,3\n",
        "left,right\n1,2\n2,3\n3,4\n",
        "# FromNodeId\tToNodeId\n% konect\n  1   2  # uplink\n2\t3\n#3 1\n3 4\n",
        "#source,target\n1,2\n2,3 # slow\n3,4\n",
        "1 2 {}\n2 3 {'weight': 2, 'kind': 'a b'}\n3 4 {}\n",
        "1 2 0,5\n2 3 1,5\n3 4 2,5\n",
        "1,2,1\n2,3,1\n3,4,1\n",
        "source,target,weight\n1,2,1\n2,3,1\n3,4,1\n",
        "1,2.0\n2,3\n3.000000e+00,4\n",
        "1;2,0\n2;3,0\n3;4,0\n",
        "1,2\n2,3\n3,4\n4,NA\n2,1\n3,3\n",
        MATRIX,
        "1,2,3,4\n" + MATRIX,
        ",1,2,3,4\n2,1,0,1,0\n1,0,1,0,0\n3,0,1,0,1\n4,0,0,1,0\n",
        "1,0,1,0,0\n2,1,0,1,0\n3,0,1,0,1\n4,0,0,1,0\n",
        '"1" "2" "3" "4"\n"1" 0 1 0 0\n"2" 1 0 1 0\n"3" 0 1 0 1\n"4" 0 0 1 0\n',
        "Links\nnode;1;2;3;4\n1;;0,5;;\n2;;;2;\n3;;;;1\n4;;;;\n",
        'graph [ node [ id 1 label "a" ] node [ id 2 label "a" ] node [ id 3 ] node [ id 4 label "#]" ]\n'
        + "".join(f"edge [ source {a} target {b} ]\n" for a, b in ["12", "21", "23", "34"])
        + "]",
        '{"nodes": [{"id": 1}, {"id": "2"}, {"id": 3.0}, {"id": 4, "x": NaN}],'
        ' "links": [{"source": "1", "target": 2}, {"source": 2, "target": 3},'
        ' {"source": {"id": 3}, "target": 4}]}',
    ],
)
def test_every_form_gives_the_same_graph(read, content):
    graph = read(content)
    assert (graph.agents, links(graph)) == (["1", "2", "3", "4"], PATH_OF_FOUR)


@pytest.mark.parametrize(
    ("content", "cause", "options"),
    [
        ("left,right\na,b\nb,c\n", "line 1: 'left', 'right' may be a header", {"header": True}),
        ("source,target\na,b\nb,source\n", "may be a header", {"header": True}),
        ("km,p,q\n5,1,2\n6,2,3\n", "which of 'km', 'p', 'q'", {"ends": ("P", "Q")}),
        ("1 2\n2 3 1\n3\n", "line 2: 3 cells", {"format": "neighbours"}),
        ("a,b\nb,c\n#hub,a\n", "line 3: '#hub' may be an agent or a comment", {"comments": True}),
        ("a,b\nb,c # slow\n", "line 2, column 2: .* may end in a comment", {"comments": True}),
        ("0.5,0\n1.5,0\n2.5,0\n", "'0.5' is an odd id", {"radio_range": 1.0}),
        ("id,x,y\n1,0,0\n2,1,0\n3,2,0\n", "radio_range if these are coordinates", {"radio_range": 1.0}),
    ],
)
def test_an_ambiguous_file_is_refused_until_an_option_settles_it(read, content, cause, options):
    with pytest.raises(InputError, match=cause):
        read(content)
    graph = read(content, **options)
    assert graph.edges.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("source,target\n", "at least 2 agents"),
        (MATRIX[:-8], "looks like a matrix"),
        (",a,b\na,0,1\nc,1,0\n", "different agents"),
        ('a,b\nb,"c\nc,d\n', "line 2: a quotation mark"),
        ("graph [ node [ id 1 ] node [ id 1.0 ] ]", "two agents have the id '1'"),
        ("graph [ node [ id 1 ] edge [ source 1 target 9 ] ]", "ends at '9'"),
        ("graph [ node [ id 1 ]", "cut short"),
        ("graph [ " + "a [ " * 10_000, "nested deeper"),
        ("<graphml>\n<graph><node id='a'></graph>", "line 2: not valid XML"),
        ('<!DOCTYPE g [<!ENTITY a "aaaa">]><graphml>&a;</graphml>', "entity"),
        ("<graphml><graph/><graph/></graphml>", "second graph"),
        ('{"nodes": ' + "[" * 100_000, "not valid JSON"),
        ("digraph g {\n a -> b\n}", "DOT"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_broken_file_is_refused_by_name(read, content, cause):
    with pytest.raises(InputError, match=f"graph.txt.*{cause}"):
        read(content)


def test_names_stay_as_written(read):
    names = ["<script>", "=1+1", "a/b", "+", "../x", "C#", "rack#1", "#7", "007", "NA", "Zürich", "−"]
    ring = list(zip(names, [*names[1:], names[0]], strict=True))
    expected = nx.Graph(ring)
    for content in (
        "".join(f"{a} {b}\n" for a, b in ring),
        "".join(f"{a},{b}\n" for a, b in ring),
        "\n".join(nx.generate_graphml(expected)),
        json.dumps(nx.node_link_data(expected, edges="edges")),
    ):
        assert set(map(frozenset, links(read(content)))) == set(map(frozenset, ring))


def test_labels_become_ids_on_request(read):
    gml = "\n".join(nx.generate_gml(nx.path_graph([4, 3, 2, 1])))
    assert read(gml).agents == ["0", "1", "2", "3"]
    assert "labels_as_ids" in read(gml).notes[0]
    assert links(read(gml, labels_as_ids=True)) == PATH_OF_FOUR


def test_windows_text_is_read(read):
    assert read("from,to\nZürich,Málaga\n".encode("cp1252")).agents == ["Málaga", "Zürich"]
    assert read("from,to\nŁódź,Brno\n".encode("cp1250"), encoding="cp1250").agents == ["Brno", "Łódź"]


def test_radio_range_on_the_globe_is_in_metres(read):
    places = "name,Latitude,Longitude\na,60,179.999\nb,60,-179.999\nc,60.002,-179.999\n"  # 111 m, then 222 m
    assert links(read(places, radio_range=120)) == {("a", "b")}
    assert links(read(places, radio_range=230)) == {("a", "b"), ("b", "c")}


def test_the_largest_component_is_kept_on_request(read):
    assert len(read("1 2\n2 3\n3 4\n8 9\n").agents) == 6
    graph = read("1 2\n2 3\n3 4\n8 9\n", largest_component=True)
    assert links(graph) == PATH_OF_FOUR
    assert "dropped 2 agents: '8', '9'" in graph.notes[-1]


def test_a_compressed_file_is_unpacked_only_up_to_the_limit(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    assert links(read(gzip.compress(MATRIX.encode()), "graph.csv.gz")) == PATH_OF_FOUR
    with pytest.raises(InputError, match="limit of 1 MiB"):
        read(gzip.compress(b"1,2\n" * 2**20), "graph.csv.gz")


@given(n=st.integers(3, 7), seed=st.integers(0, 1000), base=st.integers(0, 1))
def test_small_graphs_are_never_taken_for_another_format(read, n, seed, base):
    graph = nx.connected_watts_strogatz_graph(n, 2, 0.7, seed=seed)
    graph.add_edges_from(nx.gnm_random_graph(n, seed % 3, seed=seed).edges)
    ids = [str(i + base) for i in range(n)]
    matrix = nx.to_numpy_array(graph, dtype=int).astype(str).tolist()
    edges = [[ids[a], ids[b]] for a, b in graph.edges]
    beside = [[agent, *row] for agent, row in zip(ids, matrix, strict=True)]
    for rows in (
        edges,
        [[*edge, "1"] for edge in edges],
        matrix,
        [ids, *matrix],
        beside,
        [["", *ids], *beside],
    ):
        assert (
            read("\n".join(map(",".join, rows))).edges.tolist()
            == np.argwhere(np.triu(nx.to_numpy_array(graph))).tolist()
        )


@given(st.lists(st.sampled_from([*'012ab,,,; \t"#\n\n\n', "source", "target", "x", "y", "NA"]), max_size=30))
def test_any_text_gives_a_graph_or_a_message(read, pieces):
    for options in {}, {"radio_range": 1.0}, {"format": "matrix"}, {"format": "neighbours"}:
        try:
            assert len(read("".join(pieces), **options).agents) > 1
        except InputError as error:
            assert "graph.txt" in str(error)
