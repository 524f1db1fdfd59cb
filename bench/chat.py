"""Race the chat example against llama.cpp with Q8_0 weights, in tokens a second.

    python bench/chat.py build/examples/test_chat build/models/smollm2

Both make tokens one at a time from an empty cache, after a run to warm up, and take
turns. llama.cpp comes from llama-cpp-python, which pip compiles for this processor. It
is called through its C interface, with the faster of its two kinds of attention. The
exit status is 1 if the example's median is the lower.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
from ml_dtypes import bfloat16
from safetensors import deserialize

LAYERS, HEADS, KEY_HEADS, WIDTH, HIDDEN, WORDS = 30, 9, 3, 576, 1536, 49152
CONTEXT = 2048


def write_gguf(weights: Path, path: Path) -> None:
    """Convert the checkpoint, as llama.cpp's own script does, with no tokeniser."""
    writer = gguf.GGUFWriter(path.with_suffix(".part"), "llama")
    writer.add_block_count(LAYERS)
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(1e5)
    writer.add_vocab_size(WORDS)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, LAYERS)
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, entry in sorted(deserialize(weights.read_bytes())):
        x = np.frombuffer(entry["data"], bfloat16).reshape(entry["shape"])
        x = x.astype(np.float32)
        if "q_proj" in name or "k_proj" in name:  # it rotates neighbours, not halves
            x = x.reshape(-1, 2, 32, WIDTH).swapaxes(1, 2).reshape(x.shape)
        new_name = names.get_name(name, try_suffixes=(".weight",))
        if x.ndim == 2:
            writer.add_tensor(new_name, gguf.quants.quantize(x, q8), raw_dtype=q8)
        else:
            writer.add_tensor(new_name, x)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    path.with_suffix(".part").rename(path)


def time_llama(path: Path, tokens: int, threads: int, flash: int) -> float:
    """Return llama.cpp's tokens a second."""
    model = llama_cpp.llama_model_load_from_file(
        bytes(path), llama_cpp.llama_model_default_params()
    )
    if not model:
        sys.exit(f"{path}: error: llama.cpp cannot load it")
    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx = tokens
    settings.n_threads = settings.n_threads_batch = threads
    settings.flash_attn_type = flash
    context = llama_cpp.llama_init_from_model(model, settings)
    for _ in range(2):
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        start = time.perf_counter()
        for i in range(tokens):
            token = llama_cpp.llama_token(1000 + i)
            if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(token, 1)):
                sys.exit("error: llama.cpp failed to decode")
            llama_cpp.llama_synchronize(context)
    rate = tokens / (time.perf_counter() - start)
    llama_cpp.llama_free(context)
    llama_cpp.llama_model_free(model)
    return rate


def time_example(program: Path, folder: Path, tokens: int, threads: int) -> float:
    """Return the example's tokens a second."""
    environment = os.environ | {"REAGENT_THREADS": str(threads)}
    return float(
        subprocess.check_output([program, folder, str(tokens)], env=environment)
    )


def require_native_build() -> None:
    """Refuse a llama.cpp that leaves this processor's vector instructions unused."""
    features = llama_cpp.llama_print_system_info().decode()
    print("llama-cpp-python", llama_cpp.__version__, features)
    flags = Path("/proc/cpuinfo").read_text().split()
    for flag, feature in {"avx2": "AVX2", "fma": "FMA", "avx512f": "AVX512"}.items():
        if flag in flags and f" {feature} = 1" not in features:
            sys.exit(f"error: this llama.cpp was built without {feature}")


def main() -> int:
    """Run the race, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    llama_cpp._logger.set_verbose(False)
    llama_cpp.llama_backend_init()
    require_native_build()
    path = args.folder / "q8_0.gguf"
    if not path.exists():
        write_gguf(args.folder / "model.safetensors", path)

    ours, theirs = [], []
    for _ in range(args.rounds):
        ours.append(time_example(args.program, args.folder, args.tokens, args.threads))
        theirs.append(
            max(time_llama(path, args.tokens, args.threads, flash) for flash in (0, 1))
        )
        print(f"Reagent {ours[-1]:.1f}, llama.cpp {theirs[-1]:.1f} tokens a second")
    ratio = statistics.median(ours) / statistics.median(theirs)
    print(f"on {args.threads} threads, the ratio of the medians is {ratio:.2f}")
    return int(ratio < 1)


if __name__ == "__main__":
    sys.exit(main())
