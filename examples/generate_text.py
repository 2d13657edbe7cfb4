#!/usr/bin/env python3
"""Continues a prompt with a small Hugging Face model, and draws each token with warpsmith.sample.

It runs on the GPU or, with none, samples on the simulator. Each continuation has settings of its
own within one batch, and the first is greedy. Needs `pip install transformers`.
"""

import argparse

import torch
import transformers

import warpsmith

# A temperature, a top-k, a top-p and a min-p.
STYLES = {
    "greedy": (0.0, 0, 1.0, 0.0),
    "top-k": (0.8, 50, 1.0, 0.0),
    "top-p": (0.8, 0, 0.9, 0.0),
    "min-p": (1.0, 0, 1.0, 0.1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best thing about a small town is")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument("--tokens", type=int, default=20, help="how many to generate")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model).to(device)
    text = tokenizer(arguments.prompt, return_tensors="pt").input_ids.to(device)
    if text.numel() == 0:
        parser.error("the prompt is empty; the model needs a token to start from")
    text = text.expand(len(STYLES), -1)
    temperature, top_k, top_p, min_p = (
        torch.tensor(column, device=device) for column in zip(*STYLES.values(), strict=True)
    )

    def draw(so_far: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """Leaves only the drawn tokens, for generate() to take as the likeliest."""
        # The same seed at every step: the position is what makes each draw a new one.
        tokens = warpsmith.sample(
            logits,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            min_p=min_p,
            seed=arguments.seed,
            position=so_far.shape[1],
        )
        return torch.full_like(logits, -torch.inf).scatter_(1, torch.as_tensor(tokens)[:, None], 0)

    text = model.generate(
        text,
        attention_mask=torch.ones_like(text),
        max_new_tokens=arguments.tokens,
        do_sample=False,
        logits_processor=transformers.LogitsProcessorList([draw]),
        pad_token_id=tokenizer.eos_token_id,
    )

    for style, row in zip(STYLES, text, strict=True):
        print(f"{style}: {tokenizer.decode(row)!r}")


if __name__ == "__main__":
    main()
