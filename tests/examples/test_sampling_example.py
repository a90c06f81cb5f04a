"""examples/sampling.py, on a tiny model that needs no download."""

import re

import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel, GPT2Tokenizer, LogitsProcessorList

import torch_gpuops
from examples import sampling


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    words = ["<|endoftext|>", *"abcdefghijklmnopqrstuvwxyz"]
    GPT2Tokenizer(vocab={word: index for index, word in enumerate(words)}, merges=[]).save_pretrained(folder)
    sizes = {"vocab_size": len(words), "n_positions": 16, "n_embd": 8, "n_layer": 1, "n_head": 1}
    torch.manual_seed(0)
    config = GPT2Config(**sizes, initializer_range=0.5, bos_token_id=0, eos_token_id=0)
    GPT2LMHeadModel(config).save_pretrained(folder)
    return folder


def run(model, device, *more):
    sampling.main(["--model", str(model), "--device", device, "--prompt", "abc", "--tokens", "6", *more])


@pytest.mark.parametrize("k, p", [(5, 0.8), (0, 0.5), (99, 1)])
def test_it_samples_checks_and_times(model, device, k, p, capsys):
    run(model, device, f"--top-k={k}", f"--top-p={p}")
    output = capsys.readouterr().out
    assert len(re.findall(r"^'abc[a-z]{0,6}'$", output, re.MULTILINE)) == 4
    assert re.search(r"the same tokens in ([1-9]\d*) of \1 draws", output)
    assert re.findall(r"^(\w+) +[\d.]+ ms$", output, re.MULTILINE) == ["gpuops", "transformers"]


def test_the_loop_and_the_processor_decode_greedily_with_a_k_of_1(model):
    network, prompt = GPT2LMHeadModel.from_pretrained(model), torch.tensor([[1, 2, 3]])
    options = {"max_new_tokens": 6, "eos_token_id": None, "pad_token_id": 0}
    greedy = network.generate(prompt, do_sample=False, **options)
    assert sampling.generate(network, prompt, 6, 1, 1.0)[0].equal(greedy)
    ours = LogitsProcessorList([sampling.TopKTopP(1, 1.0)])
    assert network.generate(prompt, do_sample=True, top_k=0, logits_processor=ours, **options).equal(greedy)


def test_a_wrong_filter_is_caught(model, monkeypatch, capsys):
    right = torch_gpuops.top_k_top_p
    monkeypatch.setattr(torch_gpuops, "top_k_top_p", lambda logits, k, p: right(logits, k + 1, p))
    with pytest.raises(SystemExit, match="1"):
        run(model, "cpu", "--top-k=3", "--top-p=1")
    assert "keeps other tokens" in capsys.readouterr().err


def test_only_ties_and_masses_next_to_p_may_differ(device):
    logits = torch.tensor([[0.5, 0.25, 0.125, 0.125]], device=device).log()

    def verdicts(kept, k, p):
        ours = logits.masked_fill(~torch.tensor(kept, dtype=torch.bool, device=device), -torch.inf)
        return [flag.item() for flag in sampling.compare(logits, ours, k, p)]

    assert verdicts([1, 1, 0, 0], 4, 0.7) == [True, True]
    assert verdicts([1, 1, 1, 0], 3, 1.0) == [False, True]
    assert sorted(verdicts(kept, 4, 0.8) for kept in ([1, 1, 1, 0], [1, 1, 0, 1])) == [
        [False, True],
        [True, True],
    ]
    assert verdicts([1, 1, 0, 0], 4, 0.750005) == [False, True]
    assert verdicts([1, 1, 0, 0], 4, 0.7501) == [False, False]
    assert verdicts([1, 0, 1, 0], 4, 0.7) == [False, False]


@pytest.mark.parametrize("more, message", [([], "cannot load"), (["--top-p=2"], "from 0 to 1")])
def test_it_refuses_clearly(tmp_path, more, message, capsys):
    with pytest.raises(SystemExit):
        run(tmp_path, "cpu", *more)
    assert message in capsys.readouterr().err
