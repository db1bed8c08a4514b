"""Serves SmolLM2 with llama.cpp, from the weights that its publisher ships."""

import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import snapshot_download

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
FOLDER = Path("target/local-model")
STARTUP_SECONDS = 120


@contextmanager
def served(name: str = NAME, threads: int = 1) -> Iterator[str]:
    """Gives the URL of a server that ends with the block."""
    program = shutil.which("llama-server") or sys.exit(
        "error: `llama-server` is not on PATH\n"
        "hint: install llama.cpp, or name a running model with --url and --model"
    )
    weights, log = FOLDER / f"{Path(name).name}.gguf", FOLDER / "server.log"
    if not weights.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = weights.with_suffix(".part")
        convert(Path(snapshot_download(name, allow_patterns=FILES)), partial, name == LARGER)
        partial.rename(weights)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    options = f"--host 127.0.0.1 --port {port} --ctx-size 4096 --parallel 1".split()
    command = [program, "--model", str(weights), "--threads", str(threads), *options]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + STARTUP_SECONDS
            while not is_up(url):
                if server.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"error: `llama-server` did not start; see {log}")
                time.sleep(0.25)
            yield f"{url}/v1"
        finally:
            server.terminate()


def is_up(url: str) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{url}/health", timeout=5):
            return True
    except OSError:
        return False


def convert(source: Path, destination: Path, in_eight_bits: bool) -> None:
    """Writes the model as GGUF. Weights of eight bits run about four times as fast on a CPU."""
    config = json.loads((source / "config.json").read_bytes())
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(destination, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(key_heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ids, special = tokenizer["model"]["vocab"], {it["id"] for it in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.NORMAL, gguf.TokenType.CONTROL]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types([kinds[number in special] for number in range(len(ids))])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in safetensors.deserialize((source / "model.safetensors").read_bytes()):
        # A bfloat16 is the upper half of a float32.
        bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
        values = bits.view(np.float32).reshape(tensor["shape"])
        # llama.cpp rotates neighbouring pairs of a head's rows, and these weights its two halves.
        if count := {"q_proj": heads, "k_proj": key_heads}.get(name.split(".")[-2]):
            halves = values.reshape(count, 2, -1, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        renamed = names.get_name(name, try_suffixes=[".weight"]) or name
        if in_eight_bits and values.ndim == 2:
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(renamed, gguf.quants.quantize(values, kind), raw_dtype=kind)
        else:
            writer.add_tensor(renamed, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    # For a benchmark with another Python environment. It serves until its input ends.
    with served(LARGER, threads=2) as address:
        print(address, flush=True)
        sys.stdin.read()
