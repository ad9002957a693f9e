import re
from itertools import combinations

from orbit.report.picture import BOX_HEIGHT, lay_out
from tests.support.recorded import layered


def test_no_box_hides_another_box_or_an_edge():
    picture = lay_out(layered(200))
    boxes = {box.path: box for box in picture.boxes}
    assert len(boxes) == 200
    assert all(0 < box.x < picture.width - box.width and 0 < box.y < picture.height for box in boxes.values())
    assert all(a.x != b.x or abs(a.y - b.y) > BOX_HEIGHT for a, b in combinations(boxes.values(), 2))
    assert all(boxes[edge.source].x < boxes[edge.target].x for edge in picture.edges)
    lanes = {(int(x), int(y)) for edge in picture.edges for x, y in re.findall(r"L(\d+) (\d+)", edge.curve)}
    assert lanes
    for box in boxes.values():
        assert not any(x == box.x + box.width and box.y <= y <= box.y + BOX_HEIGHT for x, y in lanes)


def test_files_that_need_nothing_wrap_into_columns():
    assert lay_out({f"{number}.py": () for number in range(200)}).height < 1000


def test_an_implied_edge_is_left_out():
    picture = lay_out({"a": (), "b": ("a",), "c": ("a", "b")})
    assert {(edge.source, edge.target) for edge in picture.edges} == {("a", "b"), ("b", "c")}


def test_edges_are_uncrossed():
    top = {box.path: box.y for box in lay_out({"a": (), "b": (), "c": ("b",), "d": ("a",)}).boxes}
    assert (top["a"], top["b"]) == (top["d"], top["c"])


def test_nothing_and_a_cycle_are_drawn():
    assert lay_out({}).boxes == ()
    assert len(lay_out({"a": ("b",), "b": ("a", "gone")}).edges) == 1
