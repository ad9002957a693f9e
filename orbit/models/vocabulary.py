"""Carries a tokenizer.json over into a GGUF file."""

import json
import logging
from pathlib import Path
from typing import Any

import gguf
from gguf import TokenType

logging.getLogger("gguf").addHandler(logging.NullHandler())  # Otherwise its warnings reach the terminal.


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = [(f"[PAD{index}]", TokenType.UNUSED) for index in range(size)]
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index] = (text, TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        kind = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    writer.add_tokenizer_model("gpt2")  # llama.cpp's name for byte-level BPE.
    writer.add_tokenizer_pre(_splitting_rule(tokenizer))
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    special = gguf.SpecialVocab(folder, load_merges=True, n_vocab=size)
    special.add_to_gguf(writer, quiet=True)


def _splitting_rule(tokenizer: dict[str, Any]) -> str:
    """llama.cpp's name for the pre-tokenizer. Never a guess: a wrong one loads, then breaks indentation."""
    rule = tokenizer.get("pre_tokenizer") or {}
    steps = rule.get("pretokenizers", [rule])
    kinds = [step.get("type") for step in steps]
    if kinds == ["Digits", "ByteLevel"]:
        return "smollm"
    if kinds == ["Split", "ByteLevel"] and r"\p{N}{1,3}" in steps[0]["pattern"].get("Regex", ""):
        return "llama-bpe"
    if kinds == ["ByteLevel"]:
        return "gpt-2"
    raise ValueError("its tokenizer is not of the SmolLM, Llama 3 or GPT-2 kind")
