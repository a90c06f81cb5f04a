"""Whole jobs, each written in plain torch and with our operators. `rows/jobs.py` times them."""

from . import calibration, geometry, images, language_models, metrics, training
from .job import Recipe

SUBJECTS: dict[str, list[Recipe]] = {
    "language-models": language_models.JOBS,
    "calibration": calibration.JOBS,
    "geometry": geometry.JOBS,
    "metrics": metrics.JOBS,
    "images": images.JOBS,
    "training": training.JOBS,
}
