"""Write the reference data of the model examples, from transformers and timm.

pip install torch transformers timm scikit-image
python examples/data/make_data.py [gpt2|smollm|resnet]...
"""

import copy
import random
import sys
from pathlib import Path

import numpy as np
import torch
from transformers import (
    GPT2LMHeadModel,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
)

HERE = Path(__file__).resolve().parent
GPT2 = "openai-community/gpt2"
# These four are in gpt2.c too.
PROMPT = "The café’s owner, who had studied physics in Zürich, explained that"
NEW_TOKENS = 50
LESSON = (
    "Reagent compiles and differentiates array programs written in ordinary C. It"
    " runs a function once on symbolic arrays, and turns what it records into fused"
    " native code."
)
LESSON_STEPS = 4

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
# These two are in test_chat.c too.
MESSAGES = [
    "What is the capital of Switzerland?",
    "Explain in 3 steps how a rainbow forms, naïvely.",
    "Which country did I ask about first?",
]
LONGEST_REPLY = 120
SMOLLM_TEXTS = [
    "<|im_start|>user\nIs  12 + 3 = 15,   or  ½?<|im_end|>\n<filename><repo<<gh_stars>",
    "bytes with no token: a\x04b \x06 \x1d\U00050000 end",
]

TEXTS = [
    "I'm sure they've said it's 1234567 or 3.14, WON'T they?",
    "  two spaces,\ttabs\n\n and a trailing run   ",
    "naïve Ελληνικά русский 日本語 한국어 العربية हिन्दी ٣٤٥ Ⅷ ½",
    "👩‍🔬🇨🇭 e\u0301 \u00a0\u2003\u180e\u200b\u0085x \x1c\x7f\u00ad",
    "one<|endoftext|> two <|endoftext|><|endoftext|>!<|endoftext",
    "a" * 70 + "=" * 130,
]


def scrambled_texts(count: int) -> list[str]:
    """Return texts made of random short pieces of the ones above."""
    rng = random.Random(0)
    source = "".join(TEXTS[:-1])
    starts = [rng.sample(range(len(source)), 12) for _ in range(count)]
    return ["".join(source[i : i + rng.randint(1, 5)] for i in row) for row in starts]


def write_tokens(name: str, model: str, texts: list[str]) -> PreTrainedTokenizerFast:
    """Write a tokeniser's cases, and return it as its tokenizer.json describes it."""
    tokenizer = PreTrainedTokenizerFast.from_pretrained(model)
    with open(HERE / name, "w") as file:
        for text in texts + scrambled_texts(40):
            print(text.encode().hex(), *tokenizer.encode(text), file=file)
    return tokenizer


def fine_tune(model: GPT2LMHeadModel, tokens: torch.Tensor) -> list[float]:
    """Return the loss before each step of Adam, without dropout."""
    adam = torch.optim.Adam(model.parameters(), lr=1e-4)
    losses = []
    for _ in range(LESSON_STEPS):
        adam.zero_grad()
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        adam.step()
        losses.append(loss.item())
    return losses


def gpt2() -> None:
    """Write the tokeniser's cases, and the logits, new tokens and losses."""
    tokenizer = write_tokens("gpt2_tokens.txt", GPT2, TEXTS)
    model = GPT2LMHeadModel.from_pretrained(GPT2).eval()
    prompt = tokenizer.encode(PROMPT, return_tensors="pt")
    with torch.no_grad():
        logits = model(prompt).logits[0, -1]
        text = model.generate(prompt, max_new_tokens=NEW_TOKENS, do_sample=False)[0]
    losses = fine_tune(model, tokenizer.encode(LESSON, return_tensors="pt"))
    print(tokenizer.decode(text), losses)
    np.savez_compressed(
        HERE / "gpt2.npz",
        logits=logits.numpy(),
        tokens=text.numpy().astype(np.int32),
        losses=np.array(losses, np.float32),
    )


def smollm() -> None:
    """Write a conversation with 8-bit weights, and the logits with and without them."""
    tokenizer = write_tokens("smollm_tokens.txt", SMOLLM, TEXTS + SMOLLM_TEXTS)
    original = LlamaForCausalLM.from_pretrained(SMOLLM, dtype=torch.float32)
    original.requires_grad_(False)
    model = copy.deepcopy(original)
    for weight in model.parameters():
        if weight.ndim == 2:
            scale = weight.abs().amax(1, keepdim=True) / 127
            weight.copy_((weight / scale).round() * scale)

    turns: list[dict[str, str]] = []
    steps: list[int] = []
    for message in MESSAGES:
        turns.append({"role": "user", "content": message})
        prompt = tokenizer.apply_chat_template(
            turns, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
        start = prompt["input_ids"].shape[1]
        text = model.generate(
            **prompt, max_new_tokens=LONGEST_REPLY + 1, do_sample=False
        )[0, :-1]
        steps += range(start - 1, len(text))
        turns.append({"role": "assistant", "content": tokenizer.decode(text[start:])})
    print(tokenizer.decode(text))
    original_logits, likeliest = original(text[None]).logits[0, steps].topk(32)
    np.savez_compressed(
        HERE / "smollm.npz",
        tokens=text.int().numpy(),
        likeliest=likeliest.int().numpy(),
        logits=model(text[None]).logits[0, steps].gather(1, likeliest).numpy(),
        original_logits=original_logits.numpy(),
    )


def resnet() -> None:
    """Write a photograph as timm crops it, its logits, and the names of the classes."""
    import skimage.data
    import timm
    from PIL import Image
    from timm.data import ImageNetInfo, create_transform, resolve_model_data_config

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    transform = create_transform(**resolve_model_data_config(model))
    resize, crop, *_ = transform.transforms
    photograph = Image.fromarray(skimage.data.chelsea())
    crop(resize(photograph)).save(HERE / "cat.png", optimize=True)
    with torch.no_grad():
        np.save(HERE / "resnet.npy", model(transform(photograph)[None])[0].numpy())
    info = ImageNetInfo()
    names = [info.index_to_description(i).split(",")[0] for i in range(1000)]
    (HERE / "classes.txt").write_text("\n".join(names) + "\n")


if __name__ == "__main__":
    parts = {"gpt2": gpt2, "smollm": smollm, "resnet": resnet}
    for name in sys.argv[1:] or parts:
        parts[name]()
