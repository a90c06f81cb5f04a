"""Language models from transformers, with random weights."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .parts import photos, zipf
from .program import Size, Step, program, training

FUSED_ADAMW = partial(torch.optim.AdamW, fused=True)  # It is the default of transformers' Trainer.


def _decoder(
    size: Size, vocabulary: int, width: int, inner: int, layers: int, heads: int, kv_heads: int
) -> dict[str, Any]:
    """The arguments of a decoder's configuration."""
    return {
        "vocab_size": size(vocabulary, 4096),
        "hidden_size": size(width, 64),
        "intermediate_size": size(inner, 64),
        "num_hidden_layers": size(layers, 2),
        "num_attention_heads": size(heads, 4),
        "num_key_value_heads": size(kv_heads, 2),
        "tie_word_embeddings": True,
    }


# A router's bfloat16 scores often tie, and another order of ties sends a token to another expert.
@program(
    "train a mixture of experts like Granite-3.0-1B-A400M on 4,096 tokens", "transformers", tolerance=0.1
)
def moe_training(size: Size) -> Step:
    from transformers import AutoModelForCausalLM, MixtralConfig

    config = MixtralConfig(
        **_decoder(size, vocabulary=49_152, width=1024, inner=512, layers=24, heads=16, kv_heads=8),
        num_local_experts=32,
        num_experts_per_tok=8,
        output_router_logits=True,
    )
    model = AutoModelForCausalLM.from_config(config, dtype=size(torch.bfloat16, torch.float32)).train()
    tokens = zipf(config.vocab_size, 2, size(2048, 32))
    return training([model], lambda: model(tokens, labels=tokens, use_cache=False).loss, FUSED_ADAMW)


# Ties decide which tokens lie just inside top-p. After one other token, a prompt's later ones differ too.
@program(
    "generate 8 tokens for 64 prompts by top-p, with Llama-3.2-1B's sizes", "transformers", tolerance=0.35
)
def generate_top_p(size: Size) -> Step:
    from transformers import AutoModelForCausalLM, LlamaConfig

    config = LlamaConfig(
        **_decoder(size, vocabulary=128_256, width=2048, inner=8192, layers=16, heads=32, kv_heads=8)
    )
    model = AutoModelForCausalLM.from_config(config, dtype=size(torch.bfloat16, torch.float32)).eval()
    nn.init.constant_(model.model.norm.weight, 3.0)  # This spreads the logits as much as training does.
    prompts = zipf(config.vocab_size, size(64, 4), 16)
    generate = partial(
        model.generate,
        prompts,
        attention_mask=torch.ones_like(prompts),
        max_new_tokens=8,
        pad_token_id=0,
        do_sample=True,
        temperature=0.6,
        top_p=0.9,
        top_k=0,
    )
    return Step(generate, observe=lambda tokens: tokens[:, prompts.size(1) :])


@program("train a LLaVA like TinyLLaVA on 8 images with 192 words each", "transformers")
def vlm_training(size: Size) -> Step:
    """The vision tower is CLIP-L/336, and is frozen. The decoder is Qwen2-0.5B."""
    from transformers import AutoModelForImageTextToText, CLIPVisionConfig, LlavaConfig, Qwen2Config

    batch, side, width, layers, words = size((8, 336, 1024, 24, 192), (2, 56, 64, 2, 16))
    vision = CLIPVisionConfig(
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        num_attention_heads=16,
        image_size=side,
        patch_size=14,
    )
    text = Qwen2Config(
        **_decoder(size, vocabulary=151_936, width=896, inner=4864, layers=24, heads=14, kv_heads=2)
    )
    patches, placeholder = (side // 14) ** 2, text.vocab_size - 1
    config = LlavaConfig(
        vision_config=vision, text_config=text, image_token_index=placeholder, image_seq_length=patches
    )
    dtype = size(torch.bfloat16, torch.float32)
    model = AutoModelForImageTextToText.from_config(config, dtype=dtype).train()
    model.model.vision_tower.requires_grad_(False)
    tokens = zipf(placeholder, batch, patches + words)
    tokens[:, 4 : 4 + patches] = placeholder
    labels, images = tokens.masked_fill(tokens == placeholder, -100), photos(batch, side, side).to(dtype)

    def loss() -> Tensor:
        return model(input_ids=tokens, pixel_values=images, labels=labels, use_cache=False).loss

    return training([model], loss, FUSED_ADAMW)
