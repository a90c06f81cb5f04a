"""Samples from a Hugging Face model with `sample`, and checks and times it beside transformers' filters.

    python examples/sampling.py --prompt "The ferry left the harbour" --top-k 50 --top-p 0.9

The model is downloaded on first use. `--model` names another, or a folder that holds one.
"""

import argparse
from collections.abc import Callable

import torch
from torch import Tensor
from torch.utils.benchmark import Timer
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    LogitsProcessor,
    LogitsProcessorList,
    PreTrainedModel,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

import torch_gpuops

# How near to p the running mass of a doubtful token may be: 1e-5 for us, and as much for transformers' sums.
TOLERANCE = 2e-5

Processor = Callable[..., Tensor]


class TopKTopP(LogitsProcessor):
    """The filter for `model.generate`, which draws by itself. Pass it `top_k=0` and `top_p=1.0` too."""

    def __init__(self, k: int, p: float) -> None:
        self.k, self.p = k, p

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        return torch_gpuops.top_k_top_p(scores, self.k, self.p)


@torch.no_grad()
def generate(
    model: PreTrainedModel, tokens: Tensor, count: int, k: int, p: float
) -> tuple[Tensor, list[Tensor]]:
    """Returns the rows with `count` more tokens, and the logits of each step. No draw waits for the GPU."""
    steps = []
    for _ in range(count):
        logits = model(tokens).logits[:, -1].clone()  # A server would keep the model's cache too.
        tokens = torch.cat([tokens, torch_gpuops.sample(logits, k, p)[:, None]], 1)
        steps.append(logits)
    return tokens, steps


def transformers_filters(k: int, p: float) -> Processor:
    """Those that `generate` would run."""
    top_k, top_p = [TopKLogitsWarper(k)] if k > 0 else [], [TopPLogitsWarper(p)] if p < 1 else []
    return LogitsProcessorList(top_k + top_p)


def compare(logits: Tensor, ours: Tensor, k: int, p: float) -> tuple[Tensor, Tensor]:
    """For each row: whether transformers keeps the same tokens, and whether ties or rounding explain all."""
    candidates, theirs = (transformers_filters(k, mass)(None, logits) for mass in (1, p))
    is_same = (ours == theirs).all(-1)

    # transformers keeps all that tie with the k-th, and we keep k. There, ask for as many as it took.
    taken = (candidates > -torch.inf).sum(-1)
    if k > 0:
        ours = torch.where(taken[:, None] > k, torch_gpuops.top_k_top_p(logits, taken, p), ours)
    # Its top-p cuts a run of ties in no fixed order, so compare the kept logits, and not their places.
    ours, theirs, candidates = (rows.sort(descending=True).values for rows in (ours, theirs, candidates))
    masses = candidates.double().softmax(-1)
    is_doubtful = ((masses.cumsum(-1) - masses - p).abs() <= TOLERANCE) & candidates.isfinite() & (p < 1)
    return is_same, ((ours == theirs) | is_doubtful).all(-1)


def seconds_of(call: Callable[[], Tensor]) -> float:
    timer = Timer("call()", globals={"call": call}, num_threads=torch.get_num_threads())
    return timer.blocked_autorange(min_run_time=0.1).median


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name on the hub, or a folder")
    parser.add_argument("--prompt", default="The ferry left the harbour")
    parser.add_argument("--top-k", type=int, default=50, help="0 keeps all")
    parser.add_argument("--top-p", type=float, default=0.9, help="1 keeps all")
    parser.add_argument("--samples", type=int, default=4)
    parser.add_argument("--tokens", type=int, default=32, help="how many each sample adds")
    parser.add_argument("--device", choices=["cuda", "cpu"], help="by default cuda if there is a GPU")
    options = parser.parse_args(arguments)
    device = options.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU here")
    if options.top_k < 0 or not 0 <= options.top_p <= 1:
        parser.error("--top-k must be 0 or more, and --top-p from 0 to 1")
    if min(options.samples, options.tokens, len(options.prompt)) < 1:
        parser.error("--samples and --tokens must be 1 or more, and --prompt must not be empty")
    try:
        model = AutoModelForCausalLM.from_pretrained(options.model).to(device)
        tokenizer = AutoTokenizer.from_pretrained(options.model)
    except (OSError, ValueError) as error:
        parser.error(f"cannot load {options.model}: {error}")

    torch.manual_seed(0)
    k, p = options.top_k, options.top_p
    prompt = tokenizer(options.prompt, return_tensors="pt").input_ids.to(device)
    samples, steps = generate(model, prompt.expand(options.samples, -1), options.tokens, k, p)
    for text in tokenizer.batch_decode(samples, skip_special_tokens=True):
        print(repr(text))

    # `sample` draws from just the tokens that `top_k_top_p` keeps.
    verdicts = [compare(logits, TopKTopP(k, p)(samples, logits), k, p) for logits in steps]
    is_same, is_explained = (torch.cat(flags) for flags in zip(*verdicts, strict=True))
    if not is_explained.all():
        parser.exit(
            1, f"transformers keeps other tokens in {(~is_explained).sum()} of {len(is_same)} draws\n"
        )
    print(f"\ntransformers keeps the same tokens in {is_same.sum()} of {len(is_same)} draws.")
    if not is_same.all():
        print("The others differ only by ties, or by tokens whose running mass is next to p.")

    logits, theirs = steps[-1], transformers_filters(k, p)
    print(f"Drawing from one step's {list(logits.shape)} logits on {device} takes:")
    draws = {
        "gpuops": lambda: torch_gpuops.sample(logits, k, p),
        "transformers": lambda: theirs(samples, logits).softmax(-1).multinomial(1),
    }
    for name, draw in draws.items():
        print(f"{name:14}{1000 * seconds_of(draw):8.3f} ms")


if __name__ == "__main__":
    main()
