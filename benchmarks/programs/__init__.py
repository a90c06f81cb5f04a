"""Whole training, inference and evaluation steps, written with torch and popular libraries and without us.

Weights are random and data is synthetic, with the sizes and the skew of a public setup. Programs that
`accelerate` cannot help are here too, since a user's program may be one of those.
"""

from . import (
    compiled,
    compression,
    evaluation,
    further,
    graphs,
    language_models,
    perception,
    recommenders,
    reinforcement,
)
from .program import Program

_FIELDS = (graphs, recommenders, language_models, perception, evaluation, compression, reinforcement)
PROGRAMS: list[Program] = [
    program
    for field in (*_FIELDS, compiled, further)
    for program in vars(field).values()
    if isinstance(program, Program)
]
