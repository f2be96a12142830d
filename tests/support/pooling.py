"""A real embedder and a real reranker, small enough for a CPU."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file, save_file
from uv import find_uv_bin

from rehearsal.cache import CACHE, exclusively
from tests.support.vllm import runtime_python

MODELS = {"embed": "sentence-transformers/all-MiniLM-L6-v2", "rerank": "cross-encoder/ms-marco-MiniLM-L6-v2"}
LANGCHAIN = ("langchain-openai==1.8.11", "langchain-cohere==0.6.0")
SENTENCE_TRANSFORMERS = (
    *("sentence-transformers==6.3.0", "scikit-learn==1.9.1", "scipy==1.17.1"),
    *("joblib==1.6.0", "threadpoolctl==3.8.0", "narwhals==2.31.0"),
)
REFERENCE = """
import json, sys
from sentence_transformers import SentenceTransformer
print(json.dumps(SentenceTransformer(sys.argv[1], device="cpu").encode(sys.argv[2:]).tolist()))
"""


def checkpoint(task):
    folder = CACHE / f"pooling-{task}"
    with exclusively(folder.name):
        if not (folder / ".complete").exists():
            wanted = ["*.json", "vocab.txt", "model.safetensors"]
            snapshot_download(MODELS[task], local_dir=folder, allow_patterns=wanted)
            (folder / ".complete").touch()
    return folder


def scrambled(task, folder):
    """Each matrix keeps its numbers in another order, so the model loads and answers."""
    shutil.copytree(checkpoint(task), folder, ignore=shutil.ignore_patterns(".*"))
    weights, chance = load_file(folder / "model.safetensors"), numpy.random.default_rng(0)
    for name, tensor in weights.items():
        if name.endswith("weight") and tensor.ndim == 2:
            weights[name] = chance.permutation(tensor.ravel()).reshape(tensor.shape)
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    return Path(folder)


def langchain(*arguments):
    """Runs retrieval.py with LangChain's own packages."""
    return _run(_libraries("langchain", *LANGCHAIN), Path(__file__).with_name("retrieval.py"), *arguments)


def reference_vectors(texts):
    """By sentence-transformers itself, on the torch and transformers that vLLM's runtime has."""
    libraries = _libraries("sentence-transformers", "--no-deps", *SENTENCE_TRANSFORMERS)
    return _run(libraries, "-c", REFERENCE, checkpoint("embed"), *texts)


def _libraries(name, *wanted):
    folder = CACHE / f"{name}-{hashlib.sha256(' '.join(wanted).encode()).hexdigest()[:12]}"
    with exclusively(name):
        if not (folder / ".complete").exists():
            install = [find_uv_bin(), "pip", "install", "--quiet", "--python", runtime_python(), "--target", folder]
            subprocess.run([*install, *wanted], check=True)
            (folder / ".complete").touch()
    return folder


def _run(libraries, *arguments):
    environment = os.environ | {"PYTHONPATH": str(libraries), "HF_HUB_OFFLINE": "1", "NO_PROXY": "127.0.0.1"}
    done = subprocess.run([runtime_python(), "-P", *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)
