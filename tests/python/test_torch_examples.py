"""The examples that train through PyTorch, briefly, and their readers."""

import gzip
import re
import struct
import sys

import pytest

from conftest import ROOT
from torch_support import clean_state, ran_on  # noqa: F401

import idx  # isort: skip
import lenet_mnist  # isort: skip
import text_classifier  # isort: skip


def idx_bytes(shape, values):
    return struct.pack(f">I{len(shape)}I", 0x800 + len(shape), *shape) + bytes(values)


@pytest.fixture
def run(monkeypatch, capsys):
    def output_of(example, *arguments):
        monkeypatch.setattr(sys, "argv", ["example", "--device", "sim", *map(str, arguments)])
        example.main()
        return capsys.readouterr().out

    return output_of


def test_lenets_first_losses_are_the_cpus(run):
    folder = ROOT.parent / "shared/data/mnist"
    if not folder.is_dir():
        pytest.skip(f"MNIST is not at {folder}")
    output = run(lenet_mnist, folder, "--train", 40, "--test", 8, "--batch", 8)
    pairs = re.findall(r"loss (\S+), PyTorch on the CPU (\S+)", output)
    assert [float(ours) for ours, _ in pairs] == pytest.approx(
        [float(theirs) for _, theirs in pairs], abs=1e-5
    )
    assert len(pairs) == 5
    assert len(ran_on("warpsmith")) == 12
    assert ran_on("pytorch") == set()


def test_the_greedy_continuation_is_the_models_own(tmp_path, monkeypatch, capsys):
    transformers = pytest.importorskip("transformers")
    import tokenizers

    import generate_text

    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(99)}, "w0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words)
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 1, "initializer_range": 1.0}
    config = transformers.GPT2Config(vocab_size=99, bos_token_id=None, eos_token_id=None, **sizes)
    model = transformers.GPT2LMHeadModel(config).eval()
    for part in (tokenizer, model):
        part.save_pretrained(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "w5 w7", f"--model={tmp_path}", "--tokens=4"])
    generate_text.main()
    lines = capsys.readouterr().out.splitlines()
    prompt = tokenizer("w5 w7", return_tensors="pt").input_ids
    greedy = model.generate(prompt, max_new_tokens=4, do_sample=False)[0]
    assert lines[0] == f"greedy: {tokenizer.decode(greedy)!r}"
    assert [line.count(" w") for line in lines] == [5] * len(generate_text.STYLES)


def test_digits_are_found_however_they_were_saved_and_the_two_sets_are_apart(tmp_path):
    images = idx_bytes((10, 28, 28), [digit for digit in range(10) for _ in range(784)])
    (tmp_path / "T10K-images.idx3-ubyte").write_bytes(gzip.compress(images))
    (tmp_path / "t10k-labels-idx1-ubyte.gz").write_bytes(idx_bytes((10,), range(10)))
    (images, trained), (_, tested) = lenet_mnist.load(tmp_path, 6, 4)
    assert sorted([*trained.tolist(), *tested.tolist()]) == list(range(10))
    assert images[:, 0, 0, 0].argsort().tolist() == trained.argsort().tolist()
    with pytest.raises(idx.IdxError, match="too few"):
        lenet_mnist.load(tmp_path, 6, 5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>", "begins with b'<htm'"),
        (idx_bytes((2, 2), [])[:-1], "within its header"),
        (idx_bytes((2, 2), [1]), "needs 4 bytes, but it has 1"),
        (idx_bytes((2,), [1, 2, 3]), "it has more"),
        (idx_bytes((1 << 20, 1 << 20), []), "at most"),
        (gzip.compress(idx_bytes((2,), [1, 2]), mtime=0)[:-12], "ended before"),
    ],
)
def test_a_bad_idx_file_is_named(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(idx.IdxError, match=f"bad: .*{message}"):
        idx.read(tmp_path / "bad")


def test_the_text_classifier_learns_from_a_file(run, tmp_path):
    lines = ["Yes\tso not bad", "no\tso bad not", "", '"YES"\t"Not bad so"', "no\tbad so not"] * 8
    (tmp_path / "reviews.tsv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    output = run(text_classifier, tmp_path / "reviews.tsv", "--epochs", 6)
    assert "6 of 6 unseen sentences are right" in output
    assert ran_on("pytorch") == set()
