"""What all image operators have in common: layouts, batches, tracing, sizes and bad arguments."""

import pytest
import torch

import torch_gpuops
from tests.support import assert_same_bits
from tests.support.images import assert_within, both_formats, noise, photo, placed
from torch_gpuops._methods import forcing

OPERATORS = [
    "rgb_to_grayscale",
    "gaussian_blur",
    "equalize",
    "clahe",
    "tone_map",
    "match_template",
    "remove_red_eye",
]
every_operator = pytest.mark.parametrize("name", OPERATORS)


def arguments_of(name, device):
    template = (torch.arange(60, device=device) ** 2 % 17).view(3, 5, 4)
    options = {
        "gaussian_blur": ([5, 3],),
        "clahe": (3.0, [2, 2]),
        "match_template": (template,),
        "remove_red_eye": (template, 5, 2, 0.0),
    }
    return options.get(name, ())


def call(name, image):
    return getattr(torch_gpuops, name)(image, *arguments_of(name, image.device))


@every_operator
@both_formats
def test_a_video_is_its_frames_in_the_same_format(device, name, layout):
    video = placed(noise((2, 2, 3, 19, 22), torch.float32), layout, device)
    before = video.clone()
    result = call(name, video)
    assert (result.movedim(-3, -1) if layout == "channels last" else result).is_contiguous()
    assert_same_bits(
        result,
        torch.stack([call(name, frame.contiguous()) for frame in before.flatten(0, 1)]).unflatten(0, (2, 2)),
    )
    assert_same_bits(video, before)


@every_operator
@pytest.mark.parametrize("layout", ["contiguous", "channels last", "reversed dims", "every other"])
def test_the_fake_kernel_is_true(device, name, layout):
    image = placed(noise((2, 3, 9, 10), torch.float32), layout, device)
    operator = getattr(torch.ops.gpuops, name).default
    arguments = (image, *arguments_of(name, device))
    torch.library.opcheck(operator, arguments, test_utils=("test_schema", "test_faketensor"))
    on_meta = [value.to("meta") if isinstance(value, torch.Tensor) else value for value in arguments]
    assert operator(*on_meta).stride() == operator(*arguments).stride()


@both_formats
def test_a_pipeline_compiles_once_for_all_sizes(device, layout):
    template = arguments_of("match_template", device)[0]

    def pipeline(image):
        image = torch_gpuops.remove_red_eye(torch_gpuops.tone_map(image), template)
        image = torch_gpuops.clahe(torch_gpuops.equalize(torch_gpuops.gaussian_blur(image, 3, 1.0)), grid=2)
        return torch_gpuops.rgb_to_grayscale(torch_gpuops.match_template(image, template))

    torch.compiler.reset()
    compiled = torch.compile(pipeline, fullgraph=True, dynamic=True, backend="aot_eager")
    for shape, stance in [((2, 3, 20, 21), "default"), ((4, 3, 25, 18), "fail_on_recompile")]:
        image = placed(noise(shape, torch.float32), layout, device).detach()
        with torch.compiler.set_stance(stance):
            assert_same_bits(compiled(image), pipeline(image))


@every_operator
def test_vmap(device, name):
    images = noise((3, 2, 18, 20), torch.float32).to(device)
    assert_same_bits(torch.vmap(lambda image: call(name, image), 1)(images), call(name, images.movedim(1, 0)))
    with pytest.raises(ValueError, match=r"shape \[..., C, H, W\]"):
        torch.vmap(lambda image: call(name, image))(images[:, 0, 0])


def test_vmap_over_masks_and_templates(device):
    image, masks = photo(40, 40).to(device), torch.rand(2, 40, 40, device=device) < 0.5
    templates = torch.rand(2, 3, 3, 3, device=device)
    for function, batch in [
        (lambda mask: torch_gpuops.equalize(image, mask=mask), masks),
        (lambda template: torch_gpuops.match_template(image, template), templates),
    ]:
        assert_same_bits(torch.vmap(function)(batch), torch.stack([function(one) for one in batch]))


@every_operator
@pytest.mark.parametrize("shape", [(0, 3, 4, 5), (3, 0, 5), (2, 3, 4, 0)])
def test_empty_images(device, name, shape):
    channels = 1 if name == "rgb_to_grayscale" else 3
    assert call(name, torch.empty(shape, device=device)).shape == (*shape[:-3], channels, *shape[-2:])


@every_operator
def test_more_images_than_a_grid_has_rows(device, name):
    images = noise((7, 3, 4, 4), torch.float32).to(device)
    count = 70_000 if device == "cuda" else 700
    assert_same_bits(
        call(name, images.repeat(count // 7, 1, 1, 1)), call(name, images).repeat(count // 7, 1, 1, 1)
    )


def test_a_batch_that_is_worked_on_in_slices(device):
    images = noise((450, 1, 4, 4), torch.uint16).to(device)  # Each needs tables of 65,536 levels.
    mask = torch.rand(450, 1, 4, 4, device=device) < 0.7
    with forcing("equalize.planes.dense"):
        result = torch_gpuops.equalize(images, mask=mask)
    assert_same_bits(result[-50:], torch_gpuops.equalize(images[-50:], mask=mask[-50:]))


@pytest.mark.cuda
@every_operator
@both_formats
def test_cuda_agrees_with_the_cpu_at_full_hd(name, layout):
    image = photo(1080, 1920)
    image = image / 16 if name == "tone_map" else image
    tolerance = {"gaussian_blur": 1, "match_template": 1e-4}.get(name, 0)
    assert_within(call(name, placed(image, layout, "cuda")), call(name, image), tolerance)


@pytest.mark.cuda
@every_operator
def test_a_graph_replays_on_new_data(name):
    image = torch.rand(2, 3, 50, 60, device="cuda")
    function, arguments = getattr(torch_gpuops, name), arguments_of(name, "cuda")
    function(image, *arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function(image, *arguments)
    image.copy_(photo(50, 60) / 255)
    graph.replay()
    assert_same_bits(result, function(image, *arguments))


@pytest.mark.huge
@both_formats
@pytest.mark.parametrize("name", ["rgb_to_grayscale", "gaussian_blur", "equalize", "clahe", "tone_map"])
def test_more_than_2_to_the_32_samples(name, layout):
    image = photo(1080, 1920).cuda().to(torch.float16 if name == "tone_map" else torch.uint8)
    memory_format = torch.channels_last if layout == "channels last" else torch.contiguous_format
    result = call(name, image.expand(700, -1, -1, -1).contiguous(memory_format=memory_format))
    expected = call(name, image)
    assert all(torch.equal(result[index], expected) for index in (0, 346, 691, 699))


@every_operator
def test_bad_images(device, name):
    with pytest.raises(
        ValueError, match=rf"gpuops.{name}: image must have the shape \[..., C, H, W\], got \[4\]"
    ):
        call(name, torch.zeros(4, device=device))
    with pytest.raises(TypeError, match=rf"gpuops.{name}: image must be .*float64, got bool"):
        call(name, torch.zeros(3, 4, 5, dtype=torch.bool, device=device))


@pytest.mark.parametrize(
    ("name", "channels", "options", "message"),
    [
        ("rgb_to_grayscale", 2, {}, "1, 3 or 4 channels"),
        ("gaussian_blur", 3, {"kernel_size": 4}, "kernel_size must be odd"),
        ("gaussian_blur", 3, {"kernel_size": [3, -3]}, "kernel_size must be odd"),
        ("gaussian_blur", 3, {"kernel_size": 10**9 + 1}, "from 1 to 32767"),
        ("gaussian_blur", 3, {"kernel_size": [3] * 4}, "kernel_size must have 1, 2 or 3 entries"),
        ("gaussian_blur", 3, {"kernel_size": 3, "sigma": 0.0}, "sigma must be positive, got 0"),
        ("gaussian_blur", 3, {"kernel_size": 3, "sigma": torch.nan}, "sigma must be positive"),
        ("gaussian_blur", 3, {"kernel_size": 3, "sigma": []}, "sigma must have 1 or 2 entries"),
        ("gaussian_blur", 3, {"kernel_size": 3, "padding_mode": "wrap"}, "constant, got 'wrap'"),
        ("equalize", 3, {"mask": torch.ones(7, dtype=torch.bool)}, "mask must broadcast"),
        ("equalize", 3, {"mask": torch.ones(5)}, "mask must be bool"),
        ("equalize", 3, {"min": 1, "max": 1}, "min must be less than max, got 1 and 1"),
        ("clahe", 3, {"clip_limit": -1.0}, "clip_limit must be positive"),
        ("clahe", 3, {"grid": [8, 0]}, "grid must be from 1 to 1024, got 0"),
        ("tone_map", 4, {}, "1 or 3 channels"),
        ("tone_map", 3, {"bins": 0}, "bins must be from 1"),
        ("match_template", 3, {"template": torch.ones(2, 3, 3)}, r"template must have the shape \[3, h, w\]"),
        ("match_template", 3, {"template": torch.ones(3, 0, 3)}, "template must be from 1 to 1024"),
        ("remove_red_eye", 1, {"template": torch.ones(1, 3, 3)}, "3 channels"),
        ("remove_red_eye", 3, {"template": torch.ones(3, 3, 3), "radius": -1}, "radius must be at least 0"),
        (
            "remove_red_eye",
            3,
            {"template": torch.ones(3, 3, 3), "candidates": -1},
            "candidates must be at least 0",
        ),
    ],
)
def test_bad_arguments(device, name, channels, options, message):
    options = {
        key: value.to(device) if isinstance(value, torch.Tensor) else value for key, value in options.items()
    }
    with pytest.raises((ValueError, TypeError), match=f"gpuops.{name}: .*{message}"):
        getattr(torch_gpuops, name)(torch.zeros(channels, 4, 5, device=device), **options)


@pytest.mark.cuda
def test_a_template_on_another_device_is_refused():
    with pytest.raises(ValueError, match="template must be on the same device as image"):
        torch_gpuops.match_template(torch.zeros(3, 4, 5, device="cuda"), torch.ones(3, 3, 3))
