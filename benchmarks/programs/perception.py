"""Detectors of objects in images and in lidar scans, and radiance fields."""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from .parts import calibrate_batch_norms, mlp, photos
from .program import Size, Step, program, training


@torch.no_grad()
def _standardise(layer: nn.Linear, run: Callable[[], object], mean: Tensor, deviation: float) -> None:
    """Rescales a layer, so that during `run` its outputs have these means and this deviation."""
    seen: list[Tensor] = []
    with layer.register_forward_hook(lambda _layer, _inputs, outputs: seen.append(outputs)):
        run()
    old_deviation, old_mean = torch.std_mean(seen[0], dim=0)
    gain = deviation / old_deviation
    layer.weight.mul_(gain[:, None])
    layer.bias.copy_((layer.bias - old_mean) * gain + mean)


@program(
    "detect with Faster R-CNN R50-FPN in 8 images of 800 x 1,216",
    "torchvision",
    not_deterministic="torchvision would compile its roi_align",
)
def faster_rcnn(size: Size) -> Step:
    from torchvision.models import get_model

    batch, height, width = size((8, 800, 1216), (1, 128, 128))
    proposals: dict[str, int] = size({}, {"rpn_post_nms_top_n_test": 50})
    model = get_model(
        "fasterrcnn_resnet50_fpn", weights=None, weights_backbone=None, min_size=height, **proposals
    )
    model.to(torch.get_default_device()).eval()
    images = photos(batch, height, width)
    calibrate_batch_norms(model.backbone, (images - 0.45) / 0.225)

    @torch.no_grad()
    def detect() -> list[dict[str, Tensor]]:
        return model(list(images))

    # With this lead for the background, some hundreds of an image's boxes reach the last suppression.
    background = functional.one_hot(torch.tensor(0), 91) * 9.0
    _standardise(model.roi_heads.box_predictor.cls_score, detect, background, deviation=2.0)
    # Boxes with tied scores may come in any order, so only the scores are compared.
    return Step(detect, observe=lambda detections: [found["scores"] for found in detections])


def _lidar_points(count: int) -> Tensor:
    """Returns x, y and three more features. The 32 beams meet the ground in rings."""
    pitch = torch.linspace(0.53, 0.03, 32)[torch.randint(32, (count,))]
    radius = 1.84 / pitch.tan() + 0.15 * torch.randn(count)
    angle = torch.rand(count) * 2 * torch.pi
    return torch.stack([radius * angle.cos(), radius * angle.sin(), *torch.rand(3, count)], 1)


def _stage(inputs: int, outputs: int, repeats: int) -> nn.Sequential:
    """A convolution that halves the map, and `repeats` that keep its size."""
    layers: list[nn.Module] = []
    for channels, stride in [(inputs, 2), *[(outputs, 1)] * repeats]:
        layers += [nn.Conv2d(channels, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


# Over 17 layers of TF32, the rounding of the pillars' means flips many ReLUs.
@program("train PointPillars on 4 nuScenes scans of 260,000 points", "torch_geometric", tolerance=0.2)
def pointpillars(size: Size) -> Step:
    """These are OpenPCDet's dynamic pillars on a grid of 512 x 512, and its 2-D backbone."""
    from torch_geometric.utils import scatter

    scans, count, side = size((4, 260_000, 512), (2, 2000, 32))
    cloud, scan = _lidar_points(scans * count), torch.arange(scans).repeat_interleave(count)
    encoder = nn.Sequential(nn.Linear(10, 64, bias=False), nn.BatchNorm1d(64), nn.ReLU())
    stages = [_stage(64, 64, 3), _stage(64, 128, 5), _stage(128, 256, 5)]
    necks = [nn.Conv2d(64, 128, 2, 2), nn.Conv2d(128, 128, 1), nn.ConvTranspose2d(256, 128, 2, 2)]
    head = nn.Conv2d(384, 10, 3, padding=1)
    centres = (torch.rand(scans, 10, side // 4, side // 4) < 1e-3).float()

    def birds_eye_view() -> Tensor:
        place = (cloud[:, :2] + 51.2) * (side / 102.4)
        is_inside = ((place >= 0) & (place < side)).all(1)
        points, place = cloud[is_inside], place[is_inside]
        cell = place.long()
        cells, pillar = ((scan[is_inside] * side + cell[:, 1]) * side + cell[:, 0]).unique(
            return_inverse=True
        )
        from_mean = points[:, :3] - scatter(points[:, :3], pillar, 0, len(cells), "mean")[pillar]
        features = encoder(torch.cat([points, from_mean, place.frac() - 0.5], 1))
        canvas = features.new_zeros(scans * side * side, 64)
        canvas[cells] = scatter(features, pillar, 0, len(cells), "max")
        return canvas.view(scans, side, side, 64).permute(0, 3, 1, 2)

    def loss() -> Tensor:
        features, levels = birds_eye_view(), []
        for stage, neck in zip(stages, necks, strict=True):
            features = stage(features)
            levels.append(neck(features).relu())
        return functional.binary_cross_entropy_with_logits(head(torch.cat(levels, 1)), centres)

    return training([encoder, *stages, *necks, head], loss)


class _Rays:
    """Rays that start on a sphere of radius 4 and pass near its centre, with the colours that they saw."""

    def __init__(self, count: int) -> None:
        self.origins = 4 * functional.normalize(torch.randn(count, 3))
        self.directions = functional.normalize(0.4 * torch.randn(count, 3) - self.origins)
        self.colours = torch.rand(count, 3)

    def render(self, field: Callable[[Tensor], Tensor], depths: Tensor) -> tuple[Tensor, Tensor]:
        """Returns each ray's colour, and the share of it that each sample gives."""
        samples = field(self.origins[:, None] + self.directions[:, None] * depths[..., None])
        density = functional.softplus(samples[..., 3])
        opacity = 1 - torch.exp(-density * functional.pad(depths.diff(), (0, 1), value=1e10))
        shares = opacity * functional.pad(1 - opacity[:, :-1] + 1e-10, (1, 0), value=1.0).cumprod(1)
        return (shares[..., None] * samples[..., :3].sigmoid()).sum(1), shares


def _resampled(depths: Tensor, shares: Tensor, count: int) -> Tensor:
    """Adds `count` depths to each ray, which are drawn in proportion to the shares."""
    middles = (depths[:, 1:] + depths[:, :-1]) / 2
    cumulative = functional.pad(functional.normalize(shares[:, 1:-1].detach() + 1e-5, p=1).cumsum(1), (1, 0))
    draws = torch.rand(len(depths), count, device=depths.device)
    upper = torch.searchsorted(cumulative, draws, right=True).clamp(1, cumulative.size(1) - 1)
    low, high = cumulative.gather(1, upper - 1), cumulative.gather(1, upper)
    near, far = middles.gather(1, upper - 1), middles.gather(1, upper)
    drawn = near.lerp(far, (draws - low) / (high - low).clamp(min=1e-5))
    return torch.cat([depths, drawn], 1).sort().values


@program("train the original NeRF on 4,096 rays of 64 and 192 samples")
def nerf(size: Size) -> Step:
    count = size(4096, 8)
    rays, frequencies = _Rays(count), 2.0 ** torch.arange(10)
    coarse, fine = (mlp(60, *[256] * 8, 128, 4) for _ in range(2))
    even_depths = torch.linspace(2, 6, 64).expand(count, 64)

    def waves(points: Tensor) -> Tensor:
        phases = (points[..., None] * frequencies).flatten(-2)
        return torch.cat([phases.sin(), phases.cos()], -1)

    def loss() -> Tensor:
        depths = even_depths + torch.rand_like(even_depths) * (4 / 63)
        first, shares = rays.render(lambda points: coarse(waves(points)), depths)
        second, _ = rays.render(lambda points: fine(waves(points)), _resampled(depths, shares, 128))
        return functional.mse_loss(first, rays.colours) + functional.mse_loss(second, rays.colours)

    return training([coarse, fine], loss)


@program("train Instant-NGP's hash grid of 16 x 2^19 slots on 2^18 samples")
def hash_grid(size: Size) -> Step:
    """The grid is indexed with plain torch, as nerfstudio does without tiny-cuda-nn."""
    count, slots = size((4096, 2**19), (16, 2**10))
    rays = _Rays(count)
    grid, network = nn.ParameterList([torch.randn(16 * slots, 2) * 1e-3]), mlp(32, 64, 64, 4)
    resolutions = (16 * 128 ** torch.linspace(0, 1, 16)).floor()[:, None]
    first_slots = torch.arange(16) * slots
    corners = torch.tensor(list(itertools.product((0, 1), repeat=3)))
    primes = torch.tensor([1, 2_654_435_761, 805_459_861])
    even_depths = torch.linspace(2.5, 5.5, 64).expand(count, 64)

    def field(points: Tensor) -> Tensor:
        places = (points[..., None, :] / 6 + 0.5) * resolutions
        cells, fractions = places.floor().long(), places - places.floor()
        features: Tensor = 0  # type: ignore[assignment]
        for corner in corners:
            x, y, z = ((cells + corner) * primes).unbind(-1)
            along_x, along_y, along_z = torch.where(corner == 1, fractions, 1 - fractions).split(1, -1)
            features = features + along_x * along_y * along_z * grid[0][(x ^ y ^ z) % slots + first_slots]
        return network(features.flatten(-2))

    def loss() -> Tensor:
        colours, _ = rays.render(field, even_depths + torch.rand_like(even_depths) * (3 / 63))
        return functional.mse_loss(colours, rays.colours)

    return training([grid, network], loss)
