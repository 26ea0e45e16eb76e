import json
import math
from typing import Any

import numpy as np
import pydantic
import pytest

from unswayed import InputError, bandits, block, episodic
from unswayed.core.components import Component


class Part(Component):
    pass


class Leaf(Part):
    size: float = 1.0
    anything: Any = None


class Branch(Part):
    first: Part
    others: tuple[Part, ...] = ()
    spare: Part | None = None


def through_json(component):
    text = json.dumps(component.to_plain(), allow_nan=False)
    return component.role().from_plain(json.loads(text))


@pytest.mark.parametrize(
    "component",
    [
        Branch(Branch(Leaf(math.inf)), (Leaf(2), Leaf(anything=-math.inf)), Leaf(anything="inf")),
        Leaf(anything={1: "one", (2, 3): {"$float": "no number"}, "name": [0.1, None]}),
        bandits.ExpRb(budget=5, horizon=100),
        bandits.Piecewise([[0.1, 0.9], [0.9, 0.1]], [50]),
        block.DecodeThenLearn(3, explorer=block.PCID(samples=50, states=3)),
        block.BlockMDP(episodic.RiverSwim(4, 8), noise=0.1),
    ],
)
def test_a_component_comes_back_equal_through_strict_json(component):
    assert through_json(component) == component


@pytest.mark.parametrize(
    "array", [np.array([[0.1, np.nan], [np.inf, 3]], np.float32).T, np.empty((0, 3), int)]
)
def test_an_array_keeps_its_type_shape_and_bits(array):
    twin = through_json(Branch(Leaf(anything=array)))
    np.testing.assert_array_equal(twin.first.anything, array, strict=True)


def test_what_would_load_as_something_else_is_refused():
    with pytest.raises(InputError, match="could not be loaded again"):
        Leaf(anything=print).to_plain()
    with pytest.raises(InputError, match="annotate the parameter"):
        Leaf(anything=Leaf()).to_plain()


def test_text_and_tables_build_nested_components():
    expected = Branch(Leaf(2), spare=Leaf(math.inf, "a-b"))
    assert Part.from_plain(" parts.branch(Leaf(2), spare=Leaf(inf, anything=a-b))") == expected
    spare = {"name": "Leaf", "size": "inf", "anything": "a-b"}
    assert Part.from_plain({"name": "Branch", "first": "Leaf(2)", "spare": spare}) == expected
    assert bandits.Learner.from_plain("ucb1") == bandits.UCB1()


def test_text_is_never_evaluated(tmp_path):
    code = f"open({str(tmp_path / 'made')!r}, 'w')"
    assert Part.from_plain(f"Leaf(anything={code})").anything == code
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("plain", "message"),
    [
        ("Leaf(", "cannot be read"),
        ("Leaf(" + "[" * 10_000, "cannot be read"),
        ("Leaf(1, size=2)", "size is given twice"),
        ("Laef", "did you mean 'Leaf'"),
        ({"size": 1}, "needs a name"),
        ({"name": "Leaf", "self": 1}, "unknown key 'self'"),
        ({"name": "Leaf", "anything": {"$array": "", "dtype": "O", "shape": [0]}}, "cannot be"),
        ({"name": "Branch", "first": 3}, "first should be of type Part"),
        (Leaf, "is a class; call it"),
    ],
)
def test_bad_input_names_its_cause(plain, message):
    with pytest.raises(InputError, match=message):
        Part.from_plain(plain)


def test_a_component_can_be_a_field_of_a_model():
    class Header(pydantic.BaseModel):
        part: Part

    header = Header(part=Branch(Leaf(math.inf)))
    assert Header.model_validate_json(header.model_dump_json()) == header
