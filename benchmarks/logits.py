"""Saves a small language model's logits, for a machine that cannot download the model."""

import argparse
import os
import warnings
from pathlib import Path

import torch
from torch import Tensor

MODEL = "distilbert/distilgpt2"
_VARIABLE = "GPUOPS_BENCHMARK_LOGITS"
_ROWS = 128
_SECONDS_TO_ANSWER = 5
# Some of its words are easy to predict and some are not, so the rows range from peaked to flat.
_TEXT = (
    "The ferry left the harbour at six in the morning, an hour later than the timetable had promised. "
    "Most of the passengers were asleep before the lighthouse went by. A woman in a yellow raincoat stayed "
    "on deck, and counted the birds that followed the ship: eleven gulls, two terns and something large and "
    'brown that she could not name. "Is it always this cold in June?" she asked one of the crew. He laughed, '
    "and said that last year it had snowed. By noon the islands were in sight. The largest has a school, a "
    "post office and 340 inhabitants, who live by fishing, by keeping sheep, and more and more by letting "
    "rooms to visitors from the United States, Germany and Japan."
)


def from_model() -> Tensor:
    """float16 `[128, 50257]`: the prediction after each of the text's first tokens."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    is_offline = not _hub_answers()
    tokens = torch.tensor(
        AutoTokenizer.from_pretrained(MODEL, local_files_only=is_offline).encode(_TEXT)[:_ROWS]
    )
    model = AutoModelForCausalLM.from_pretrained(MODEL, local_files_only=is_offline)
    with torch.no_grad():
        return model(tokens[None]).logits[0].half()


def _hub_answers() -> bool:
    """Asks once. With no network, a download would try again for a minute."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(MODEL, "config.json"), timeout=_SECONDS_TO_ANSWER)
    except Exception:  # The errors of its HTTP client have no base in common across releases.
        return False
    return True


def real_logits() -> Tensor | None:
    """From the file that the environment names, or else from the model. With neither, it warns."""
    path = os.environ.get(_VARIABLE)
    try:
        return torch.load(path, weights_only=True) if path else from_model()
    except (ImportError, OSError) as error:
        warnings.warn(
            f"real logits are not timed: {error}\nRun `python -m benchmarks.logits FILE` where transformers "
            f"can load {MODEL}, and set {_VARIABLE} to that file.",
            stacklevel=2,
        )
        return None


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.logits", description=__doc__)
    parser.add_argument("file", type=Path, help=f"where to write; then set {_VARIABLE} to it")
    path = parser.parse_args().file
    torch.save(from_model(), path)
    print(f"wrote {path}")


if __name__ == "__main__":
    _main()
