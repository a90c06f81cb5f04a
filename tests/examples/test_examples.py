"""Each short example runs, and gives what an independent method gives."""

import re

import numpy as np
import PIL.Image
import pytest
import skimage.data
import skimage.filters
import torch
from skimage.filters import rank

import torch_gpuops
from examples import (
    calibration,
    compare,
    confusion_matrix,
    moe_routing,
    photo_lab,
    point_cloud,
    quickstart,
    texture_mask,
)
from tests.support.processes import ROOT, finish, start_python

CROP = skimage.data.astronaut()[60:124, 180:260]


def numbers_after(label, text):
    line = re.search(rf"^\s*{re.escape(label)}(.*)", text, re.MULTILINE)[1]
    return [float(number.replace(",", "")) for number in re.findall(r"\d[\d,.]*", line)]


def test_quickstart_finds_the_most_textured_pixels(device):
    rgb = torch.from_numpy(CROP).permute(2, 0, 1).to(device)
    counts, entropy, is_textured, ranked = (tensor.cpu().numpy() for tensor in quickstart.analyse(rgb))
    np.testing.assert_array_equal(counts, [np.bincount(plane.ravel(), minlength=256) for plane in CROP.T])
    expected = rank.entropy((CROP.sum(2) // 48).astype(np.uint8), np.ones((5, 5)))
    np.testing.assert_allclose(entropy, expected, atol=1e-5)
    np.testing.assert_allclose(quickstart.entropy_in_torch(quickstart.gray(rgb)).cpu(), expected, atol=1e-5)
    assert 0 < is_textured.sum() < entropy.size
    np.testing.assert_array_equal(ranked, np.argsort(-entropy.ravel(), stable=True)[: is_textured.sum()])


def test_quickstart_runs_as_a_script_with_no_reader(device, tmp_path):
    for reader in ("OpenImageIO", "pyvips"):
        (tmp_path / f"{reader}.py").write_text("raise ImportError")
    arguments = ROOT / "examples/quickstart.py", "--device", device
    output, _ = finish(start_python(*arguments, cwd=tmp_path, PYTHONPATH=f"{tmp_path}:{ROOT}"))
    assert np.asarray(PIL.Image.open(tmp_path / "out/quickstart.png")).std() > 30
    for name in ("histogram", "local_entropy", "compact", "radix_sort"):
        assert len(numbers_after(name, output)) == 3


def test_quickstart_takes_a_flat_grey_16_bit_photo(tmp_path):
    pytest.importorskip("pyvips")
    PIL.Image.fromarray(np.full((3, 5), 0x8181, np.uint16)).save(tmp_path / "flat.png")
    rgb = quickstart.load(tmp_path / "flat.png")
    assert rgb.shape == (3, 3, 5) and (rgb == 0x81).all()
    assert quickstart.analyse(rgb).ranked_pixels.tolist() == list(range(15))


def test_quickstart_shows_a_cut_out_over_white(tmp_path):
    pytest.importorskip("pyvips")
    PIL.Image.fromarray(np.uint8([[[9, 8, 7, 255], [9, 8, 7, 0]]])).save(tmp_path / "a.png")
    assert quickstart.load(tmp_path / "a.png").tolist() == [[[9, 255]], [[8, 255]], [[7, 255]]]


@pytest.mark.parametrize("name, message", [("missing.png", "cannot read"), ("photo.png", "would replace")])
def test_quickstart_refuses_clearly_and_keeps_the_photo(name, message, tmp_path, capsys):
    pytest.importorskip("pyvips")
    PIL.Image.fromarray(CROP).save(tmp_path / "photo.png")
    with pytest.raises(SystemExit):
        quickstart.main([str(tmp_path / name), "--out", str(tmp_path / "photo.png")])
    assert message in capsys.readouterr().err
    np.testing.assert_array_equal(PIL.Image.open(tmp_path / "photo.png"), CROP)


@pytest.mark.parametrize("name", photo_lab.TRANSFORMS)
def test_each_effect_of_the_photo_lab_changes_its_bundled_photo(device, name):
    make, defaults = photo_lab.TRANSFORMS[name]
    pair = photo_lab.apply(make(**defaults).to(device), photo_lab.bundled_photo(name), device)
    before, after = photo_lab.side_by_side(*pair).colors.float().chunk(2, -1)
    assert (before - after).abs().max() > 50 and after.std() > 20


def test_calibration_by_histogram_beats_the_maximum(device, capsys):
    calibration.main(device, side=48)
    output = capsys.readouterr().out
    for stage in calibration.STAGES:
        by_maximum, by_histogram, by_quantile = numbers_after(stage, output)
        assert 0 < by_histogram < min(by_maximum, by_quantile)
    assert min(numbers_after("RunningHistogram", output) + numbers_after("HistogramObserver", output)) > 0


def test_calibration_takes_each_channels_quantile_over_all_batches(device):
    model = torch.nn.Sequential()
    for stage in calibration.STAGES:
        model.add_module(stage, torch.nn.ReLU())
    batches = torch.randn(2, 4, 3, 20, 20)
    expected = np.quantile(batches.relu().double().numpy(), calibration.QUANTILE, (0, 1, 3, 4))
    limits = calibration.calibrate_by_quantile(model, list(batches.to(device)))
    for stage in calibration.STAGES:
        np.testing.assert_array_equal(limits[stage].cpu(), expected.astype(np.float32))


def test_confusion_matrix_leaves_out_ignored_pixels(device, capsys):
    image = torch.from_numpy(CROP[..., 0]).to(device)
    labels, predictions = confusion_matrix.labels_of(image), confusion_matrix.predict(image, 2)
    truth = labels.expand_as(predictions).cpu().numpy()
    is_labelled = truth != confusion_matrix.IGNORE
    assert 0 < is_labelled.mean() < 1
    expected = np.zeros((4, 4), np.int64)
    np.add.at(expected, (truth[is_labelled], predictions.cpu().numpy()[is_labelled]), 1)
    np.testing.assert_array_equal(confusion_matrix.confusion_matrix(labels, predictions).cpu(), expected)

    confusion_matrix.main(device)
    assert 0.9 < numbers_after("black", capsys.readouterr().out.split("\n", 1)[1])[-1] < 1


def test_texture_mask_finds_the_glands(device, tmp_path):
    slide = torch.from_numpy(skimage.data.immunohistochemistry())[..., 2].to(device)
    entropy, mask = texture_mask.texture_mask(slide)
    threshold = skimage.filters.threshold_otsu(entropy.cpu().numpy())
    assert entropy[mask].min().item() == pytest.approx(threshold, abs=0.03)
    gland, glass = mask[340:440, 280:350], mask[320:360, :15]
    assert gland.all() and not glass.any()
    texture_mask.main(device, tmp_path / "mask.png")
    assert np.asarray(PIL.Image.open(tmp_path / "mask.png")).std() > 30


def served_one_by_one(layer, tokens, capacity):
    output, served = tokens.clone(), [0] * len(layer.experts)
    gates, choices = layer.route(tokens)
    for pick in sorted(range(len(gates)), key=gates.neg().tolist().__getitem__):
        token, expert = pick // 2, int(choices.flatten()[pick])
        served[expert] += 1
        if served[expert] <= capacity:
            output[token] += gates[pick] * (tokens[token] @ layer.experts[expert]).relu()
    return output, served


def routed(layer, tokens):
    run = torch.compile(layer, fullgraph=True, backend="aot_eager")
    if moe_routing.can_capture(layer):
        run = moe_routing.captured(run, torch.randn_like(tokens))
    return run(tokens)


@torch.no_grad()
@pytest.mark.parametrize("ops", [torch_gpuops, moe_routing.InTorch], ids=["gpuops", "torch"])
def test_experts_serve_their_keenest_tokens_up_to_their_capacity(device, ops):
    layer, tokens = moe_routing.WithCapacity(8, 5, ops, 20).to(device), torch.randn(50, 8, device=device)
    expected, served = served_one_by_one(layer, tokens, 20)
    assert min(served) < 20 < max(served)
    torch.testing.assert_close(routed(layer, tokens), expected)


@torch.no_grad()
@pytest.mark.parametrize("ops", [torch_gpuops, moe_routing.InTorch], ids=["gpuops", "torch"])
def test_the_grouped_product_serves_every_token(device, ops):
    layer, tokens = moe_routing.Dropless(16, 5, ops).to(device), torch.randn(50, 16, device=device)
    expected, _ = served_one_by_one(layer, tokens, capacity=100)
    torch.testing.assert_close(routed(layer, tokens), expected, rtol=0, atol=0.03)


def test_routing_is_timed_beside_torch(device, capsys):
    torch.compiler.reset()
    moe_routing.main(device, count=64, backend="inductor" if device == "cuda" else "eager")
    times = re.findall(r"^(?:gpuops|torch) .* ([\d.]+) ms$", capsys.readouterr().out, re.MULTILINE)
    assert len(times) in ((10, 12) if device == "cuda" else (8,))


def test_the_points_of_each_voxel_are_averaged(device):
    voxelise = point_cloud.voxeliser(torch.zeros(20_000, 4, device=device), 0.25)
    for deviation in (0.5, 300):
        cloud = torch.randn(20_000, 4) * deviation
        means, count = voxelise(cloud.to(device))
        _, inverse = np.unique(np.floor(cloud[:, :3].numpy() * 4), axis=0, return_inverse=True)
        expected = [np.bincount(inverse.ravel(), column) / np.bincount(inverse.ravel()) for column in cloud.T]
        np.testing.assert_allclose(means[:count].T.cpu(), expected, rtol=1e-5, atol=1e-5)
        assert not means[count:].any()


def test_points_are_culled_and_ordered_by_tile_and_depth(device, tmp_path):
    points = torch.randn(20_000, 3) * torch.tensor([0.02, 0.5, 2])
    splats = point_cloud.cull_and_order(points.to(device), torch.arange(len(points), device=device))
    x, y, depth = points.numpy().T
    column, row = 1000 * x / depth + 360, 1000 * y / depth + 240
    (visible,) = np.nonzero((depth > 0.5) & (column >= 0) & (column < 720) & (row >= 0) & (row < 480))
    tiles = (row[visible] // 2 * 360 + column[visible] // 2).astype(int)
    order = np.lexsort([depth[visible], tiles])
    np.testing.assert_array_equal(splats.colors.cpu(), visible[order])
    np.testing.assert_array_equal(splats.points.cpu(), points[visible[order]])
    np.testing.assert_array_equal(splats.starts.cpu(), np.searchsorted(tiles[order], np.arange(360 * 240)))

    point_cloud.main(device, tmp_path / "cloud.png")
    assert np.asarray(PIL.Image.open(tmp_path / "cloud.png"))[..., :3].any(2).mean() > 0.5


def test_compare_prints_a_line_for_each_operator(device, capsys):
    compare.main(["3x70", "--dtype", "int32", "--device", device])
    output = capsys.readouterr().out
    for name in compare.STATEMENTS:
        assert len(numbers_after(f"{name} [3, 70]", output)) == 2
    with pytest.raises(SystemExit):
        compare.main(["3x0"])
    assert "invalid shape value" in capsys.readouterr().err
