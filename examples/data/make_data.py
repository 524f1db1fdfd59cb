"""Write the reference data of the two model examples, from transformers and timm.

pip install torch transformers timm scikit-image
python examples/data/make_data.py
"""

import random
from pathlib import Path

import numpy as np
import skimage.data
import timm
import torch
from PIL import Image
from timm.data import ImageNetInfo, create_transform, resolve_model_data_config
from transformers import GPT2LMHeadModel, GPT2TokenizerFast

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
    tokenizer = GPT2TokenizerFast.from_pretrained(GPT2)
    with open(HERE / "tokens.txt", "w") as file:
        for text in TEXTS + scrambled_texts(40):
            print(text.encode().hex(), *tokenizer.encode(text), file=file)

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


def resnet() -> None:
    """Write a photograph as timm crops it, its logits, and the names of the classes."""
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
    gpt2()
    resnet()
