"""Population searchers. They see genes and scores, and nothing of networks or data."""

from polytrain.core.protocols import Scored, Searcher, SearchState
from polytrain.search.de import DE
from polytrain.search.es import ES
from polytrain.search.ga import GA, Blend, Creep, Tournament
from polytrain.search.pso import PSO

__all__ = [
    "DE",
    "ES",
    "GA",
    "PSO",
    "Blend",
    "Creep",
    "Scored",
    "SearchState",
    "Searcher",
    "Tournament",
]
