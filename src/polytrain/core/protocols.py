"""The contracts between the parts. A model is any Equinox module, and needs no class here.

Everything but the methods marked "on the host" is a pure function of arrays and runs compiled.
"""

import abc
import dataclasses
import enum
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from polytrain.core.batch import Batch
from polytrain.core.devices import Devices
from polytrain.core.errors import InputError

GRADIENT_PRICE = 3
"""A loss with its gradient, in forward passes."""
JACOBIAN_ROW_PRICE = 2
"""One backward pass, which gives one row of a Jacobian, in forward passes."""


REAL, BINARY, ORDER = CODINGS = ("real", "binary", "permutation")
"""What a space's genes are: real numbers, 0s and 1s, or an ordering of 0 to size − 1."""


class Offer(enum.Enum):
    """What an objective can give beyond its value."""

    GRADIENT = "a gradient"
    RESIDUALS = "residuals"
    PER_EXAMPLE = "a value per example"
    STAND_IN = "a smooth stand-in"


class Tick(NamedTuple):
    """Where a run stands. All of it follows from the seed and the step, so resuming is exact."""

    key: Array
    progress: Array  # the share of the budget that is spent, from 0 up to 1

    def split(self, count: int = 2) -> list["Tick"]:
        """The same moment, with independent keys."""
        return [self._replace(key=key) for key in jax.random.split(self.key, count)]


class Scoring(eqx.Module):
    """What an objective, or a loss inside one, declares about itself."""

    @property
    def offers(self) -> frozenset[Offer]:
        return frozenset()

    @property
    def calls_python(self) -> bool:
        """Whether scoring leaves the compiled program. More devices would then only wait."""
        return False

    @property
    def pads(self) -> bool:
        """Whether rows of weight 0 leave the score as it is."""
        return False

    @property
    def ranks(self) -> bool:
        """Whether it leaves the thresholds between classes open, as AUC does."""
        return False

    @property
    def likelihood(self) -> bool:
        """Whether it is a mean negative log-likelihood with no unknown scale, as of noise."""
        return False


class Objective(Scoring):
    """Scores a candidate on a batch. Lower is better."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one score: () for a number, or (k,) for k objectives."""
        return ()

    @abc.abstractmethod
    def __call__(self, candidate: Any, batch: Batch, key: Array) -> Array:
        """The score, with dropout off and statistics fixed."""

    def on(self, like: Any, batch: Batch, key: Array) -> Callable[[Any], Array]:
        """The score as a function of candidates such as `like`. Work they share is done here."""
        return lambda candidate: self(candidate, batch, key)

    def footprint(self, candidate: Any, batch: Batch) -> int:
        """About how many numbers scoring one candidate holds at once."""
        return batch.rows

    def training(self, candidate: Any, batch: Batch, key: Array) -> tuple[Array, Any]:
        """With `GRADIENT`: the loss to descend, and the candidate with its statistics updated."""
        return self(candidate, batch, key), candidate

    def in_one_piece(self, candidate: Any, batch: Batch, key: Array) -> Array:
        """The score, from a program with no loop over the rows."""
        return self(candidate, batch, key)

    def output(self, candidate: Any, x: Any) -> Any:
        """With `PER_EXAMPLE`: what the candidate makes of one example."""
        raise NotImplementedError

    def each(self, outputs: Any, batch: Batch) -> Array:
        """With `PER_EXAMPLE`: the loss of each row, from its `output`."""
        raise NotImplementedError

    def smoothed(self) -> "Objective":
        """With `STAND_IN`: an objective with a gradient, which leads near a low score here."""
        raise NotImplementedError

    def linearise(self, candidate: Any, batch: Batch) -> tuple[Array, Array]:
        """With `RESIDUALS`: `(J, r)` such that the gradient is Jᵀr and the Hessian is about JᵀJ."""
        raise NotImplementedError

    def pulled_back(self, candidate: Any, moved: Any, batch: Batch) -> Array:
        """With `RESIDUALS`: Jᵀr, with the Jacobian of `candidate` and the residuals of `moved`."""
        raise NotImplementedError

    def residuals_per_row(self, candidate: Any, batch: Batch) -> int:
        """With `RESIDUALS`: how many rows of J one example gives."""
        raise NotImplementedError


class Space(eqx.Module):
    """The candidates that a searcher may try, each written as a vector of genes."""

    coding: ClassVar[str] = REAL

    if TYPE_CHECKING:  # which must be told that a field or a property will do

        @property
        def size(self) -> int: ...
    else:
        size: eqx.AbstractVar[int]  # genes per candidate

    @abc.abstractmethod
    def sample(self, key: Array, count: int) -> Array:
        """`count` rows of genes."""

    @property
    def scale(self) -> Array:
        """The typical spread of each gene: the unit of step sizes."""
        return jnp.ones(self.size)

    @property
    def limits(self) -> tuple[Any, Any] | None:
        """The lowest and highest value of each real gene, if they have any."""
        return None

    @property
    def unit(self) -> Array:
        """`scale`, safe to divide by."""
        return jnp.where(self.scale > 0, self.scale, 1)

    @property
    def together(self) -> int:
        """The fewest candidates to score at once. Work that they have in common is done once."""
        return 2

    def encode(self, candidate: Any) -> Array:
        return jnp.asarray(candidate)

    def decode(self, genes: Array) -> Any:
        return genes

    def repair(self, genes: Array) -> Array:
        """The nearest valid genes, for one row or many."""
        return genes

    def check(self, candidate: Any) -> None:
        """On the host: refuse a candidate of the user's that is not in the space."""

    def values(self, decoded: Any) -> Any:
        """On the host: rows of decoded candidates, as a Python function should see them."""
        return decoded

    @property
    def too_fine(self) -> bool:
        """On the host: whether float32 would leave fewer than about 10,000 values in some range."""
        return False

    @property
    def traceable(self) -> bool:
        """Whether `decode` alone gives what a function should see."""
        return True


class Scored(NamedTuple):
    """Rows of genes and their scores. A score that is unknown or invalid is +inf, never NaN.

    With several objectives, `scores` has a column for each.
    """

    genes: Array
    scores: Array


class SearchState(NamedTuple):
    """A searcher's memory."""

    survivors: Scored  # what it breeds from: parents, personal bests or a centre
    own: Any = None


class Searcher(eqx.Module):
    """Proposes candidates and learns from their scores alone."""

    if TYPE_CHECKING:

        @property
        def population(self) -> Any: ...
    else:
        population: eqx.AbstractVar[Any]  # rows per `ask`; None only until `suited` has chosen

    @property
    def codings(self) -> tuple[str, ...]:
        """The genes that it can work on. Any other space is given to it as real numbers."""
        return (REAL,)

    def suited(self, space: Space, objectives: int = 1) -> "Searcher":
        """On the host: fill in the settings that depend on the problem, or refuse it."""
        if objectives > 1:
            raise InputError(
                f"{type(self).__name__} minimises one number, and the function returns "
                f"{objectives}. Use 'nsga-ii' or 'sa-mode-d' for their Pareto front."
            )
        return self

    @abc.abstractmethod
    def init(self, genes: Array, space: Space) -> SearchState:
        """Start from `population` rows of genes, of which the first is the preferred start."""

    @abc.abstractmethod
    def ask(self, state: SearchState, space: Space, tick: Tick) -> tuple[Array, SearchState]:
        """`population` rows of valid genes. The first call's first is the preferred start."""

    def live(self, state: SearchState) -> Array | None:
        """After `ask`: how many of the rows need scores, if not all. The rest get +inf."""
        return None

    def watch(self, state: SearchState) -> tuple[Array, ...]:
        """Figures for the history, one for each of `columns`."""
        return ()

    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    @abc.abstractmethod
    def tell(self, state: SearchState, asked: Scored, space: Space, tick: Tick) -> SearchState:
        """Learn the scores of the genes that `ask` gave."""

    def inject(self, state: SearchState, newcomers: Scored) -> SearchState:
        """Replace the worst survivors with the best of `newcomers`."""
        genes, scores = state.survivors
        count = min(len(scores), len(newcomers.scores))
        best, worst = jnp.argsort(newcomers.scores)[:count], jnp.argsort(-scores)[:count]
        genes = genes.at[worst].set(newcomers.genes[best])
        scores = scores.at[worst].set(newcomers.scores[best])
        return state._replace(survivors=Scored(genes, scores))


class Problem(eqx.Module):
    """What a trainer works on."""

    objective: Objective
    start: Any  # the candidate to start from; None draws one from `space`
    space: Space | None = None  # None: the weights of `start`
    noisy: bool = eqx.field(static=True, default=False)  # each step sees different rows
    devices: Devices = eqx.field(default_factory=Devices)
    coverage: Any = 1  # the share of the rows that a step sees


class Report(NamedTuple):
    """What one step did."""

    loss: Any
    evaluations: Any  # candidates scored
    passes: Any  # forward passes over the batch, or their equivalent
    own: tuple[Any, ...] = ()  # one value for each of `Trainer.columns`


@dataclasses.dataclass(frozen=True)
class Plan:
    """A trainer's defaults for a problem."""

    batch_size: int | None  # None: all rows
    steps: int  # 0: there is nothing to do, and a hybrid goes on to its next trainer
    check_every: int  # steps between looks at the validation rows
    patience: int  # looks without improvement before stopping
    devices: int = 1
    enough: bool = False  # more steps would not help, so a time limit can only shorten the run
    blas_threads: int | None = None  # see `core.threads.blas_threads`
    stacked: bool = False  # every array of the state has a row for each member of an ensemble
    evaluations: float = math.inf  # after which the trainer halts; for the progress bar


class Trainer(eqx.Module):
    """Improves a candidate one step at a time. Its state is a tree of arrays."""

    @property
    def needs(self) -> frozenset[Offer]:
        return frozenset()

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of `Report.own` in the history."""
        return ()

    @property
    def reports_solution(self) -> bool:
        """Whether `Report.loss` is the score of `solution` after the step."""
        return False

    @property
    def backpropagates(self) -> bool:
        """Whether it runs the model in training mode, with dropout on and statistics updated."""
        return False

    @property
    def remedy(self) -> str:
        """What to try when a run diverges."""
        return "Check that the objective is finite for these data."

    def weight_budget(self, rows: int, outputs: int) -> int | None:
        """On the host: the size of network that suits this trainer, if size matters to it."""
        return None

    def suited(self, problem: Problem) -> "Trainer":
        """On the host: fill in the settings that depend on the problem."""
        return self

    def halts(self, state: Any) -> dict[str, Array]:
        """The trainer's own reasons to stop, each with whether it holds now."""
        return {}

    @abc.abstractmethod
    def plan(self, problem: Problem, data: Batch, batch_size: int | str | None) -> Plan:
        """On the host: choose defaults, or refuse a problem that is too large.

        `batch_size` is the user's: a number of rows, None for all of them, or "auto".
        """

    @abc.abstractmethod
    def init(self, problem: Problem, key: Array) -> Any:
        """The state before the first step."""

    @abc.abstractmethod
    def step(self, state: Any, problem: Problem, batch: Batch, tick: Tick) -> tuple[Any, Report]:
        """One update, or one generation."""

    @abc.abstractmethod
    def solution(self, state: Any, problem: Problem) -> Any:
        """The candidate to use if the run ended now."""


def rows_per_step(batch_size: int | str | None, rows: int, auto: int | None) -> int | None:
    """Resolve the user's `batch_size`: None stands for all rows."""
    size = auto if isinstance(batch_size, str) else batch_size
    return None if size is None or size >= rows else size
