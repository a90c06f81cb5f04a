"""The example that segments an image, against the same steps in scipy and scikit-image."""

import numpy as np
import PIL.Image
import pytest
import skimage
import torch
from scipy import ndimage

from examples import measure_regions


def expected_table(image):
    def box(side):
        return skimage.morphology.footprint_rectangle((side, side), decomposition="separable")

    smooth = ndimage.median_filter(image, 5, mode="nearest")
    even = np.sqrt(smooth - skimage.morphology.opening(smooth, box(81), mode="ignore"))
    mask = skimage.morphology.closing(even > skimage.filters.threshold_otsu(even), box(3), mode="ignore")
    labels, _ = ndimage.label(
        skimage.morphology.opening(ndimage.binary_fill_holes(mask), box(3), mode="ignore")
    )
    mask = (labels > 0) & (np.bincount(labels.ravel())[labels] >= 150)
    distances, rows = ndimage.distance_transform_edt(mask), []
    for region in skimage.measure.regionprops(ndimage.label(mask)[0], image):
        levels = region.intensity_mean, region.intensity_min, region.intensity_max
        radius = distances[tuple(region.coords.T)].max()
        rows.append([region.label, region.area, *region.centroid, *region.bbox, *levels, radius])
    return np.array(rows)


def read_table(path):
    assert path.read_text().splitlines()[0].split(",") == measure_regions.COLUMNS
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)


def test_it_measures_the_24_coins(device, tmp_path):
    measure_regions.main(["--device", device, "--out", str(tmp_path)])
    table = read_table(tmp_path / "coins.regions.csv")
    np.testing.assert_allclose(table, expected_table(skimage.data.coins().astype(np.float32)), rtol=1e-5)
    # Each coin is whole, so it is nearly the largest disk that fits into it.
    assert len(table) == 24 and (np.pi * table[:, -1] ** 2 > 0.75 * table[:, 1]).all()
    picture = np.asarray(PIL.Image.open(tmp_path / "coins.regions.png"))[..., :3]
    assert 0.1 < (np.ptp(picture, axis=2) > 20).mean() < 0.25


@pytest.mark.cuda
def test_the_graph_replays_on_another_image():
    coins = torch.from_numpy(skimage.data.coins()).float()
    find = measure_regions.as_cuda_graph(measure_regions.find_regions, torch.zeros_like(coins, device="cuda"))
    for image in (coins, coins.flip(0)):
        torch.testing.assert_close(find(image), measure_regions.find_regions(image), check_device=False)


def test_it_finds_dark_objects_in_a_file_and_not_under_its_transparent_part(tmp_path):
    pytest.importorskip("pyvips")
    pixels = np.full((60, 90, 2), 255, np.uint8)
    pixels[10:30, 10:40, 0] = 30
    pixels[35:55, 60:80] = 0
    PIL.Image.fromarray(pixels).save(tmp_path / "a.png")
    measure_regions.main([str(tmp_path / "a.png"), "--dark", "--largest", "41", "--out", str(tmp_path)])
    assert read_table(tmp_path / "a.png.regions.csv")[:, 4:9].tolist() == [[10, 10, 30, 40, 30]]


@pytest.mark.parametrize(
    ("dtype", "dark", "bright"),
    [("u2", 100, 3000), ("i4", -1000, 40), ("f4", 0.125, 1.125), ("f4", -900, -3)],
)
def test_it_measures_in_the_numbers_of_the_file(dtype, dark, bright, tmp_path):
    pytest.importorskip("OpenImageIO")
    pixels = np.full((60, 90), dark, dtype)
    pixels[10:30, 10:40] = bright
    if dtype == "f4":
        pixels[40:, 60:] = np.nan
    PIL.Image.fromarray(pixels).save(tmp_path / "a.tif")
    measure_regions.main([str(tmp_path / "a.tif"), "--largest", "41", "--out", str(tmp_path)])
    assert read_table(tmp_path / "a.tif.regions.csv")[:, 8:11].tolist() == [[bright] * 3]


def test_a_flat_image_has_no_regions():
    assert measure_regions.find_regions(torch.ones(3, 5)).count == 0


@pytest.mark.parametrize(
    ("arguments", "message"), [(["missing.png"], "cannot read"), (["--min-size=0"], "at least 1")]
)
def test_it_refuses_clearly(arguments, message, capsys):
    with pytest.raises(SystemExit):
        measure_regions.main(arguments)
    assert message in capsys.readouterr().err
