"""Builds one random network at two sizes, resizes the first to the second's, and compares values.

Sizes collide on purpose, with a width and with each other. A resize must be right, or ask, with the
right model among its answers. Any other refusal fails as a wrong model does.
"""

from collections.abc import Callable
from itertools import count
from random import Random

import pytest

from .flatbuffer import encode
from .networks import WIDTH, Network, image_network, sequence_network
from .values import DEFAULT_RUNTIMES, REORDERED, Example, assert_still_right

SIZES = (1, 2, WIDTH, WIDTH, 6, 7, 2 * WIDTH, 2 * WIDTH, 9, 12, WIDTH * WIDTH)
KINDS = {"image": (image_network, 2), "sequence": (sequence_network, 1)}

pytestmark = [
    pytest.mark.parametrize("kind", KINDS),
    pytest.mark.parametrize("number", range(25)),
]


def twins(seed: str, kind: str, both_determined: bool = False) -> tuple[Network, Network]:
    build, rank = KINDS[kind]
    for each in (f"{seed}/{attempt}" for attempt in count()):
        random = Random(each)
        old, new = (build(each, *random.choices(SIZES, k=rank)) for _ in range(2))
        is_open = old.undecidable or (both_determined and new.undecidable)
        if shape_of(old) != shape_of(new) and not is_open:
            print(*old.layers)
            return old, new


def shape_of(network: Network) -> list[int]:
    return list(network.feed[0].shape)


def example(network: Network) -> Example:
    return Example.of(encode(network, lambda _, tensor: tensor.shape), network.feed)


def resized(
    tool, file: bytes, shape: list[int | str], is_right: Callable, format: str = "tflite"
) -> bytes:
    """Answers as the network's author would, who can tell the right model."""
    choices: list[list[str]] = [[]]
    for chosen in choices:
        done = tool.attempt(
            file, "--resize", f"[{','.join(map(str, shape))}]", *chosen, format=format
        )
        for question in done.open_questions[:1]:
            names = (answer["name"] for answer in question["answers"])
            choices += [[*chosen, "--choose", f"{question['id']}={name}"] for name in names]
        assert chosen or done.open_questions or not done.refused, done.stderr
        if not done.refused and (not chosen or is_right(done.file)):
            assert done.input_shapes == [shape]
            return done.file
    raise AssertionError(f"none of {choices} gives the right model")


def gives(network: Network) -> Callable[[bytes], bool]:
    return lambda file: not example(network).edited(file).fault_on("litert", REORDERED)


@pytest.mark.parametrize("format", DEFAULT_RUNTIMES)
def test_to_numbers(tool, seed, kind, number, format):
    old, new = twins(seed, kind)
    before = example(old)
    before = before.edited(tool.compile(before.file, format=format).file)
    after = example(new).edited(resized(tool, before.file, shape_of(new), gives(new), format))
    after.assert_right("litert", REORDERED)
    assert_still_right(before, after)


def test_there_and_back(tool, seed, kind, number):
    old, new = twins(seed, kind, both_determined=True)
    there = resized(tool, example(old).file, shape_of(new), gives(new))
    example(old).edited(resized(tool, there, shape_of(old), gives(old))).assert_right(
        "litert", REORDERED
    )


def test_to_names(tool, seed, kind, number):
    old, new = twins(seed, kind)
    before = example(old)

    def takes_new_size(file: bytes) -> bool:
        """The formulas may hold for only some sizes, and the model says for which."""
        return not tool.attempt(file, "--input_shapes", str(shape_of(new))).refused

    shape = [1, *"hw"[: KINDS[kind][1]], WIDTH]
    file = resized(tool, before.file, shape, lambda f: not takes_new_size(f) or gives(new)(f))
    before.edited(file).assert_right("litert", REORDERED)
    if takes_new_size(file):
        after = example(new).edited(file)
        after.assert_right("litert", REORDERED)
        assert_still_right(before, after)
