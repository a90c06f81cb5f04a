"""Programs of other fields, which were written after the library had been tuned on the rest.

They show what a program gains that nobody has looked at, so the report keeps them out of the others' means.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .language_models import FUSED_ADAMW
from .parts import zipf
from .program import Size, Step, program, training

_further = partial(program, family="programs/further")


def _encoder(size: Size) -> dict[str, Any]:
    """The arguments of the configuration of an encoder as large as BERT's base model."""
    return {
        "hidden_size": size(768, 32),
        "intermediate_size": size(3072, 32),
        "num_hidden_layers": size(12, 2),
        "num_attention_heads": size(12, 2),
    }


def _mixed_precision(like: Tensor, size: Size) -> torch.autocast:
    """The gradients of a toy are so small that bfloat16's rounding would drown them."""
    return torch.autocast(like.device.type, torch.bfloat16, enabled=like.is_cuda and size(True, False))


# torch rounds after each of the bfloat16 terms that a distractor's gradient has, and we round once.
@_further("pretrain wav2vec 2.0 Base on 8 recordings of 10 seconds", "transformers", tolerance=0.1)
def wav2vec2(size: Size) -> Step:
    """The masks and the 100 distractors of each frame are drawn as in transformers' pretraining example."""
    from transformers import Wav2Vec2Config, Wav2Vec2ForPreTraining
    from transformers.models.wav2vec2 import modeling_wav2vec2 as modeling

    batch, samples = size((8, 160_000), (2, 16_000))
    config = Wav2Vec2Config(**_encoder(size), conv_dim=[size(512, 8)] * 7, layerdrop=0.0)
    model = Wav2Vec2ForPreTraining(config).to(torch.get_default_device()).train()
    sound = torch.randn(batch, samples)
    frames = batch, int(model._get_feat_extract_output_lengths(samples))
    np.random.seed(0)
    is_masked = modeling._compute_mask_indices(frames, mask_prob=0.65, mask_length=10)
    distractors = modeling._sample_negative_indices(frames, config.num_negatives, is_masked)
    masks = {
        "mask_time_indices": torch.tensor(is_masked),
        "sampled_negative_indices": torch.tensor(distractors, dtype=torch.int64),
    }

    def loss() -> Tensor:
        with _mixed_precision(sound, size):
            return model(sound, **masks).loss

    return training([model], loss, FUSED_ADAMW)


@_further("fine-tune DeBERTa-v3 Base to classify 16 texts of 512 tokens", "transformers")
def deberta(size: Size) -> Step:
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    settings: dict[str, Any] = {
        "vocab_size": size(128_100, 1000),
        "pooler_hidden_size": size(768, 32),
        "relative_attention": True,
        "position_buckets": 256,
        "pos_att_type": ["p2c", "c2p"],
        "position_biased_input": False,
        "share_att_key": True,
        "norm_rel_ebd": "layer_norm",
    }
    config = DebertaV2Config(**_encoder(size), **settings)
    model = DebertaV2ForSequenceClassification(config).train()
    tokens = zipf(config.vocab_size, *size((16, 512), (2, 24)))
    labels, is_present = torch.randint(2, [len(tokens)]), torch.ones_like(tokens)

    def loss() -> Tensor:
        with _mixed_precision(tokens, size):
            return model(tokens, is_present, labels=labels).loss

    return training([model], loss, FUSED_ADAMW)


# Conjugate gradients stop at a residual of 1, and rounding decides after which iteration.
@_further("fit a KISS-GP to 20,000 points in the plane, on a grid of 100 x 100", "gpytorch", tolerance=0.1)
def kiss_gp(size: Size) -> Step:
    """This is the model of GPyTorch's tutorial on structured kernel interpolation."""
    import gpytorch
    from gpytorch import kernels

    count, side = size((20_000, 100), (200, 10))
    places = torch.rand(count, 2)
    heights = (places.sum(1) * 2 * torch.pi).sin() + 0.2 * torch.randn(count)

    class Regression(gpytorch.models.ExactGP):
        def __init__(self) -> None:
            super().__init__(places, heights, gpytorch.likelihoods.GaussianLikelihood())
            self.mean = gpytorch.means.ConstantMean()
            on_grid = kernels.GridInterpolationKernel(
                kernels.RBFKernel(), side, grid_bounds=[(-0.1, 1.1)] * 2
            )
            self.kernel = kernels.ScaleKernel(on_grid)

        def forward(self, x: Tensor) -> Any:
            return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))

    model = Regression().to(places.device).train()
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    return training([model], lambda: -likelihood(model(places), heights))
