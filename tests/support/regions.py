"""Checks of `label` and `distance_transform`, against scikit-image and scipy."""

import math

import numpy as np
import skimage.measure
import torch
from scipy import ndimage

import torch_gpuops as g
from tests.support import as_numpy, laid_out


def each_image(tensor, ndim):
    """The images of a batch, as one array."""
    return as_numpy(tensor).reshape(math.prod(tensor.shape[:-ndim]), *tensor.shape[-ndim:])


def classes_of(image):
    """scikit-image takes only integers. All NaNs are one class, and so are the two zeros."""
    if image.dtype == bool:
        return image
    return np.where(image == 0, 0, np.unique(image, return_inverse=True)[1].reshape(image.shape) + 1)


def check_labels(images, device, connectivity=1, ndim=2, layout="contiguous"):
    labels, counts = g.label(laid_out(images, layout, device), connectivity, ndim=ndim)
    assert (labels.dtype, labels.shape) == (torch.int32, images.shape)
    assert (counts.dtype, counts.shape) == (torch.int64, images.shape[:-ndim])
    for image, ours, count in zip(
        each_image(images, ndim), each_image(labels, ndim), counts.flatten().tolist(), strict=True
    ):
        # scikit-image swaps the axes of a volume of width 1, and then numbers its regions in another order.
        expected = skimage.measure.label(np.pad(classes_of(image), 1), connectivity=connectivity)
        expected = expected[(slice(1, -1),) * ndim]
        np.testing.assert_array_equal(ours, expected)
        assert count == expected.max(initial=0)
    return counts


def check_distances(images, device, ndim=2, spacing=None, layout="contiguous"):
    distances = g.distance_transform(laid_out(images, layout, device), ndim=ndim, spacing=spacing)
    assert (distances.dtype, distances.shape) == (torch.float32, images.shape)
    for image, ours in zip(each_image(images, ndim), each_image(distances, ndim), strict=True):
        if (image != 0).all():
            assert np.isposinf(ours).all()
            continue
        expected = ndimage.distance_transform_edt(image != 0, sampling=spacing).astype(np.float32)
        # With a spacing, float64 sums in another order may round to the next float32.
        np.testing.assert_allclose(ours, expected, rtol=2**-23 if spacing else 0, atol=0)
