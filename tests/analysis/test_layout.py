from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from elroi.analysis.layout import Box, place


@st.composite
def graphs(draw):
    boxes = []
    for index in range(draw(st.integers(1, 12))):
        after = draw(st.lists(st.sampled_from([box.key for box in boxes]), max_size=3)) if boxes else []
        boxes.append(Box(f"s{index}", draw(st.integers(50, 400)), draw(st.integers(20, 120)), after))
    return draw(st.permutations(boxes))


@given(graphs())
def test_boxes_never_overlap_and_stand_right_of_what_they_follow(boxes):
    layout = place(boxes, centred_up_to=270)
    by_key = {box.key: box for box in boxes}
    for box in boxes:
        assert box.x + box.width <= layout.width and box.y + box.height <= layout.height
        assert all(by_key[key].x + by_key[key].width < box.x for key in box.after)
    for one, other in combinations(boxes, 2):
        assert one.x != other.x or one.y + one.height < other.y or other.y + other.height < one.y


def test_a_link_that_others_imply_is_not_drawn():
    boxes = [Box("a", 10, 10), Box("b", 10, 10, ["a"]), Box("c", 10, 10, ["a", "b"])]
    assert len(place(boxes, centred_up_to=270).edges) == 2
