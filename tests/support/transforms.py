"""One of each transform."""

import pytest
import skimage.data
import skimage.filters.rank
import skimage.morphology

from tests.support.images import photo
from torch_gpuops import transforms

EYE = photo(32, 48)[:, 10:17, 20:27]
EXAMPLES = [
    transforms.Grayscale(3),
    transforms.GaussianBlur((5, 3), sigma=1.5),
    transforms.MedianBlur(3),
    transforms.Equalize(),
    transforms.RandomEqualize(p=1),
    transforms.CLAHE(3.0, (2, 3)),
    transforms.LocalEntropy(footprint=skimage.morphology.disk(2), bins=16),
    transforms.ToneMap(64),
    transforms.RemoveRedEye(EYE),
    transforms.Erosion(apply_to="images"),
    transforms.Dilation((2, 5), apply_to="images"),
    transforms.Opening(footprint=skimage.morphology.disk(2), apply_to="images"),
    transforms.Closing(5, apply_to="images"),
]
every_transform = pytest.mark.parametrize("transform", EXAMPLES, ids=lambda each: type(each).__name__)
