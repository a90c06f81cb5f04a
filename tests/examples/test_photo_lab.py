"""The photo lab, on files and folders written here."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import skimage.data
import torch

import torch_gpuops
from examples import photo_lab
from examples.photo_files import Photo, read
from tests.support.images import assert_within
from tests.support.photos import DEEP, RADIANCE, RGB, pixels_in, png_of, write_exr, write_with_openimageio

pytest.importorskip("OpenImageIO")
pytest.importorskip("pyvips")


def run(*arguments, device="cpu"):
    return photo_lab.main([*map(str, arguments), "--device", device])


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("order", [[0], [2, 1, 0], [2, 1, 0, 3]])
def test_16_bit_files_keep_every_bit_to_the_result(tmp_path, name, order):
    cv2.imwrite(str(tmp_path / name), DEEP[..., order])
    np.testing.assert_array_equal(pixels_in(tmp_path / name), DEEP[..., : len(order)])
    assert run("equalize", tmp_path / name, "--out", tmp_path) == 0
    expected = DEEP[..., : len(order)].copy()
    colors = torch.from_numpy(expected[..., :3]).permute(2, 0, 1)
    expected[..., :3] = torch_gpuops.equalize(colors).permute(1, 2, 0).numpy()
    np.testing.assert_array_equal(pixels_in(tmp_path / f"{name}.equalize.png"), expected)


@pytest.mark.parametrize("names", ["RGB", "Y"])
def test_exr_files_with_nan_and_infinity_are_tone_mapped(tmp_path, device, names):
    radiance = RADIANCE[..., : len(names)].astype(np.float16)
    radiance[0, :3, 0] = np.nan, np.inf, -1
    path = tmp_path / "scène d'été.EXR"
    write_exr(path, Z=radiance[..., 0], **dict(zip(names, radiance.transpose(2, 0, 1), strict=True)))
    np.testing.assert_array_equal(pixels_in(path), radiance)
    assert run("tone-map", path, "--out", tmp_path, device=device) == 0
    expected = torch_gpuops.tone_map(torch.from_numpy(radiance).permute(2, 0, 1)).nan_to_num() * 65535
    assert_within(read(tmp_path / f"{path.name}.tone-map.png").colors, expected, 0.6)


@pytest.mark.parametrize("name", photo_lab.TRANSFORMS)
def test_every_transform_takes_every_kind_of_photo(tmp_path, device, name):
    photos, out = tmp_path / "Mes photos d'été", tmp_path / "résultats ici"
    (photos / "old").mkdir(parents=True)
    PIL.Image.fromarray(RGB).save(photos / "Zoë 1.JPG")
    PIL.Image.fromarray(RGB[..., :2].copy()).save(photos / "Zoë 1.PNG")
    PIL.Image.fromarray(RGB[:1, :1]).save(photos / "old" / "dot.png")
    for file, pixels in (("deep.tif", DEEP), ("sun.hdr", RADIANCE)):
        (photos / file).write_bytes(cv2.imencode(Path(file).suffix, pixels)[1].tobytes())
    assert run(name, photos, "--out", out, device=device) == 0
    for file in photos.rglob("*.*"):
        height, width = pixels_in(file).shape[:2]
        stem = f"{file.relative_to(photos)}.{name}"
        assert PIL.Image.open(out / f"{stem}.png").size == (width, height)
        assert PIL.Image.open(out / f"{stem}.before-after.png").size == (2 * width, height)


def test_the_comparison_has_the_photo_and_then_the_result(tmp_path, device):
    (tmp_path / "a.png").write_bytes(png_of(RGB))
    assert run("equalize", tmp_path / "a.png", "--out", tmp_path, device=device) == 0
    expected = np.hstack([RGB, PIL.ImageOps.equalize(PIL.Image.fromarray(RGB))])
    np.testing.assert_array_equal(PIL.Image.open(tmp_path / "a.png.equalize.before-after.png"), expected)


def test_hidden_colors_do_not_bleed_into_a_blur(tmp_path):
    pixels = np.full((9, 20, 4), (0, 255, 0, 0), np.uint8)
    pixels[:, :10] = 200, 0, 0, 255
    (tmp_path / "a.png").write_bytes(png_of(pixels))
    assert run("blur", tmp_path / "a.png", "--out", tmp_path) == 0
    blurred = pixels_in(tmp_path / "a.png.blur.png")
    assert 0 < blurred[4, 11, 3] < 128 and (blurred[blurred[..., 3] > 0][:, :3] == (200, 0, 0)).all()


def cut_out(hidden):
    """The photo, amid transparent pixels of one color."""
    pixels = np.full((48, 72, 4), (*hidden, 0), np.uint8)
    pixels[12:36, 18:54] = np.dstack([RGB, np.full(RGB.shape[:2], 255)])
    return pixels


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("name", photo_lab.TRANSFORMS)
def test_hidden_colors_steer_no_transform(device, name, dtype):
    make, defaults = photo_lab.TRANSFORMS[name]
    scale = np.iinfo(dtype).max // 255
    photos = (Photo.of(cut_out(hidden).astype(dtype) * scale) for hidden in ((0, 0, 0), (255, 40, 90)))
    one, other = (photo_lab.apply(make(**defaults).to(device), photo, device)[1] for photo in photos)
    assert torch.equal(one.over_white(), other.over_white())


@pytest.mark.parametrize("name", ["equalize", "tone-map", "median"])
def test_a_cut_out_gets_what_its_visible_part_alone_would(tmp_path, device, name):
    (tmp_path / "cut.png").write_bytes(png_of(cut_out((0, 0, 0))))
    (tmp_path / "whole.png").write_bytes(png_of(RGB))
    assert run(name, tmp_path, "--out", tmp_path / "out", device=device) == 0
    cut, whole = (pixels_in(tmp_path / f"out/{stem}.png.{name}.png") for stem in ("cut", "whole"))
    np.testing.assert_array_equal(cut[12:36, 18:54, :3], whole)
    np.testing.assert_array_equal(cut[..., 3], cut_out((0, 0, 0))[..., 3])


def test_the_bundled_red_eyes_are_repainted_and_nothing_else(tmp_path, device):
    assert run("red-eye", "--out", tmp_path, device=device) == 0
    before, after = np.hsplit(pixels_in(tmp_path / "bundled.red-eye.before-after.png").astype(int), 2)
    is_painted = (before == (215, 25, 30)).all(2) & (before != skimage.data.astronaut()).any(2)
    assert is_painted.sum() > 30 and (after[is_painted] == (27, 25, 30)).all()
    rows, columns = (before != after).any(2).nonzero()
    assert (abs(rows - 102) < 8).all() and (np.minimum(abs(columns - 203), abs(columns - 246)) < 7).all()


def test_bad_files_are_named_and_the_rest_are_done(tmp_path, capsys):
    bad = {
        "empty.jpg": (b"", "empty"),
        "text.png": (b"not a picture", "not an image"),
        "cut.png": (png_of(RGB)[:900], "cut off"),
    }
    for name, (content, _) in bad.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "gone.png").symlink_to("nowhere")
    (tmp_path / "notes.txt").touch()
    (tmp_path / "zebra.png").write_bytes(png_of(RGB))
    assert run("grayscale", tmp_path, "--out", tmp_path / "out") == 1
    printed = capsys.readouterr()
    reports = dict(
        line.removeprefix(f"{tmp_path}/").partition(": ")[::2] for line in printed.err.splitlines()
    )
    for name, (_, cause) in bad.items():
        assert cause in reports[name]
    assert "No such file" in reports["gone.png"] and "1 of 5 photos" in printed.out
    assert {file.name[:9] for file in (tmp_path / "out").iterdir()} == {"zebra.png"}


def test_whatever_is_in_a_folder_is_done_or_named(tmp_path, capsys):
    photos, elsewhere = tmp_path / "photos", tmp_path / "elsewhere"
    for folder in (photos / ".thumbnails", elsewhere):
        folder.mkdir(parents=True)
    for file in (photos / "no extension", photos / ".hidden.png", elsewhere / "a.png"):
        file.write_bytes(png_of(RGB))
    write_with_openimageio(photos / "b.jxl", RGB)
    (photos / "linked").symlink_to(elsewhere)
    (photos / "loop").symlink_to(photos)
    (photos / "notes.txt").write_text("3 2\n1 2 3\n4 5 6\n")
    os.mkfifo(photos / "pipe")
    assert run("grayscale", photos, "--out", tmp_path / "out") == 0
    results = {str(file.relative_to(tmp_path / "out")) for file in tmp_path.glob("out/**/*.grayscale.png")}
    assert results == {f"{name}.grayscale.png" for name in ("no extension", "b.jxl", "linked/a.png")}
    skipped = {line.partition(": skipped, since")[0] for line in capsys.readouterr().err.splitlines()}
    assert skipped >= {
        str(photos / name) for name in (".thumbnails", ".hidden.png", "loop", "notes.txt", "pipe")
    }


def test_a_frame_is_chosen_and_a_guess_at_the_scale_is_reported(tmp_path, capsys):
    frames = [np.full((4, 5), level, np.uint16) for level in (1000, 4095)]
    cv2.imwritemulti(str(tmp_path / "a.tif"), frames)
    assert run("median", tmp_path / "a.tif", "--out", tmp_path) == 1
    assert run("median", tmp_path / "a.tif", "--out", tmp_path, "--frame", 1) == 0
    assert (pixels_in(tmp_path / "a.tif.median.png") == 65535).all()
    assert "a.tif: 0 is taken as black, and 4095 as white" in capsys.readouterr().err


def test_an_input_is_never_overwritten(tmp_path, capsys):
    inputs = [tmp_path / "a.png", tmp_path / "a.png.blur.png"]
    for file in inputs:
        file.write_bytes(png_of(RGB))
    assert run("blur", tmp_path, "--out", tmp_path) == 1
    assert "would replace the input" in capsys.readouterr().err
    (tmp_path / "a.png.clahe.png").hardlink_to(inputs[0])
    assert run("clahe", inputs[0], "--out", tmp_path) == 0
    assert [file.read_bytes() for file in inputs] == [png_of(RGB)] * 2


def test_earlier_results_inside_the_folder_are_not_taken_for_photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.png").write_bytes(png_of(RGB))
    assert run("blur", ".") == run("blur", ".") == 0
    assert len(list(tmp_path.rglob("*.png"))) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["blur", "missing.png"], "missing.png does not exist"),
        (["blur", "empty"], "no images in"),
        (["blur", "--kernel-size", "4"], "odd"),
        (["clahe", "--grid", "0"], "grid must be"),
        (["clahe", "--out", "file"], "File exists"),
    ],
)
def test_a_bad_command_says_why(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    Path("empty").mkdir()
    with pytest.raises(SystemExit):
        run(*arguments)
    assert message in capsys.readouterr().err


def test_it_runs_as_a_script_and_recovers_the_highlights_of_the_bundled_scene(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(torch_gpuops.__file__).parent.parent), prepend=":")
    subprocess.run([sys.executable, photo_lab.__file__, "tone-map", "--out", tmp_path], check=True)
    before, after = np.hsplit(pixels_in(tmp_path / "bundled.tone-map.before-after.png"), 2)
    assert (after == 255).all(2).mean() < 0.02 < 0.1 < (before == 255).all(2).mean()
