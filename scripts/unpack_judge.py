"""Turn a model's judge back into an encoder that training can start from.

    python scripts/unpack_judge.py balanced runs/judge
    comity train ... --set pretrained=runs/judge

Its weights keep their rounding to 7 bits. The tokenizer and the token embeddings come, unpruned and
untuned, from the encoder that the judge was made from.
"""

import argparse
from pathlib import Path

import onnx
import torch
from transformers import AutoModel, AutoTokenizer

from comity.errors import ComityError
from comity.model import storage
from comity.training.networks.quantising import float_weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("out", type=Path)
    parser.add_argument("--base", default="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    options = parser.parse_args()

    judge = storage.read(storage.locate(options.model)[0]).parts[-1]
    if judge.kind != "encoder":
        parser.error(f"the last stage of {options.model} is not a transformer")
    encoder = AutoModel.from_pretrained(options.base, use_safetensors=True, add_pooling_layer=False)
    weights = float_weights(onnx.load_from_string(judge.graph_bytes()).graph)
    state = {name.removeprefix("encoder."): torch.tensor(value) for name, value in weights.items()}
    missing = encoder.load_state_dict(state, strict=False).missing_keys
    if missing != ["embeddings.word_embeddings.weight"]:
        parser.error(f"the judge was not made from {options.base}: it lacks {missing[-1]}")
    encoder.save_pretrained(options.out)
    AutoTokenizer.from_pretrained(options.base).save_pretrained(options.out)


if __name__ == "__main__":
    try:
        main()
    except ComityError as error:
        raise SystemExit(str(error)) from error
