"""Draws the pictures of docs/images.md and docs/regions.md.

Run `python -m docs.make_gallery` in the repository's root.
"""

from pathlib import Path

import PIL.Image
from torchvision.transforms.v2.functional import to_pil_image

from examples import measure_regions, photo_lab
from examples.photo_files import Photo

FOLDER = Path(__file__).parent / "images"
WIDTH = 400
EYES = (..., slice(70, 140), slice(190, 260))


def draw(name: str) -> PIL.Image.Image:
    """The photo lab's before and after, on its bundled photo and with its defaults."""
    make, defaults = photo_lab.TRANSFORMS[name]
    pair = photo_lab.apply(make(**defaults), photo_lab.bundled_photo(name), "cpu")
    panels = [Photo(photo.colors[EYES]) if name == "red-eye" else photo for photo in pair]
    picture = to_pil_image(photo_lab.side_by_side(*panels).colors)
    return picture.resize((WIDTH, WIDTH * picture.height // picture.width), PIL.Image.Resampling.LANCZOS)


def draw_regions() -> None:
    image = measure_regions.load(None, None, is_dark=False)
    labels, count, table = measure_regions.find_regions(image)
    figure = measure_regions.draw(image, labels, table[:count])
    figure.savefig(FOLDER / "regions.jpg", dpi=2 * WIDTH / figure.get_figwidth(), pil_kwargs={"quality": 85})


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    draw_regions()
    for name in photo_lab.TRANSFORMS:
        draw(name).save(FOLDER / f"{name}.jpg", quality=85, subsampling=0, optimize=True)
