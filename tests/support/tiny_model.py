"""A Llama model with random weights, small enough to convert and run in a moment, and a hub to serve it."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

WIDTH = 64
TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role + '\n' + m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>{{ 'assistant\n' }}{% endif %}"
)


def byte_alphabet():
    """Byte-level BPE writes each unprintable byte as a character from U+0100 on."""
    printable = [byte for byte in range(33, 256) if chr(byte).isprintable()]
    return [*map(chr, printable), *(chr(256 + index) for index in range(256 - len(printable)))]


def weights(vocabulary):
    square = [f"self_attn.{part}_proj" for part in "qkvo"] + [
        f"mlp.{it}_proj" for it in ("gate", "up", "down")
    ]
    shapes = {f"layers.0.{name}": (WIDTH, WIDTH) for name in square}
    shapes |= dict.fromkeys(
        ["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"], (WIDTH,)
    )
    shapes["embed_tokens"] = (vocabulary, WIDTH)
    random = np.random.default_rng(0)
    return {
        f"model.{name}.weight": random.normal(0, 0.2, shape).astype("<f4") for name, shape in shapes.items()
    }


def safetensors(tensors):
    header, data = {}, b""
    for name, values in tensors.items():
        halves = (values.view("<u4") >> 16).astype("<u2").tobytes()
        offsets = [len(data), len(data) + len(halves)]
        header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": offsets}
        data += halves
    encoded = json.dumps(header).encode()
    return len(encoded).to_bytes(8, "little") + encoded + data


def model_files(pre_tokenizer="ByteLevel", **config):
    tokens = ["<s>", "</s>", *byte_alphabet(), "ab"]
    documents = {
        "config.json": {
            "model_type": "llama",
            "hidden_size": WIDTH,
            "intermediate_size": WIDTH,
            "num_attention_heads": 2,
            "num_hidden_layers": 1,
            "max_position_embeddings": 512,
            "rms_norm_eps": 1e-5,
            "vocab_size": len(tokens),
            **config,
        },
        "tokenizer.json": {
            "model": {"vocab": {text: index for index, text in enumerate(tokens)}, "merges": ["a b"]},
            "added_tokens": [{"id": index, "content": tokens[index], "special": True} for index in (0, 1)],
            "pre_tokenizer": {"type": pre_tokenizer},
        },
        "tokenizer_config.json": {"bos_token": "<s>", "eos_token": "</s>", "chat_template": TEMPLATE},
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    return files | {"model.safetensors": safetensors(weights(len(tokens)))}


def write_model(folder, **changes):
    folder.mkdir()
    for name, data in model_files(**changes).items():
        (folder / name).write_bytes(data)
    return folder


@contextmanager
def serving_hub(repositories, asked):
    """`repositories` maps OWNER/NAME to its files' bytes. Each request's path is added to `asked`."""
    commit = "a" * 40

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            path = self.path.partition("?")[0].removeprefix("/api/models")
            repository, _, file = path[1:].partition(f"/resolve/{commit}/")
            files = repositories.get(repository, {})
            listing = {"id": repository, "sha": commit, "siblings": [{"rfilename": it} for it in files]}
            data = files.get(file) or json.dumps(listing).encode()
            self.send_response(200 if files else 403)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("ETag", hashlib.sha256(data).hexdigest())
            self.send_header("X-Repo-Commit", commit)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(data)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
