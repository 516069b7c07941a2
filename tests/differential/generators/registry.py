"""The table of generators."""

from collections.abc import Callable
from dataclasses import dataclass

from ..case import Case

# Adds operators to the case. It gets the name it was registered under, so it can serve several.
Recipe = Callable[[Case, str], object]


@dataclass
class Generator:
    name: str
    recipe: Recipe
    cases: int  # in a quick run

    def build(self, seed: str, variant: int = 0) -> Case:
        case = Case(seed, variant)
        self.recipe(case, self.name)
        case.finish()
        return case


GENERATORS: dict[str, Generator] = {}


def generates(*names: str, cases: int = 4) -> Callable[[Recipe], Recipe]:
    """Registers a recipe under each name; one string may hold several, separated by spaces."""

    def register(recipe: Recipe) -> Recipe:
        for name in " ".join(names).split():
            assert name not in GENERATORS, name
            GENERATORS[name] = Generator(name, recipe, cases)
        return recipe

    return register
