"""An embedder or a reranker understands its texts. One that has loaded badly still answers 200, with wrong numbers."""

from .. import pooling
from ..outcome import Failed, quote
from ..probe import Probe

# A question shares no telling word with its answer, since even random weights would match those.
# The answers differ in length, so that a batch has to keep them apart.
PAIRS = {
    "Which pet barks?": "Dogs are loyal animals that wag their tails.",
    "How do I bake bread?": "Mix flour, water and yeast, knead the dough, let it rise, and put the loaf in a hot oven.",
    "What is the capital of France?": "Paris lies on the Seine, and is home to the Eiffel Tower.",
    "Which planets orbit the sun?": "Mars, Venus and Jupiter belong to our solar system.",
    "How can I treat a headache?": "Aspirin or ibuprofen relieves the pain of a migraine.",
    "Who composed famous symphonies?": "Beethoven and Mozart wrote classical music for large orchestras in Vienna.",
    "How should I invest my savings?": "Put money into stocks, bonds or a retirement fund.",
    "How do I fix a software bug?": "Programmers step through the code in a debugger until they find the error.",
}
QUESTIONS, ANSWERS = list(PAIRS), list(PAIRS.values())
MOST_MISSES = 1  # for a weak model. By chance, 7 of 8 come out right once in 300,000 runs
LEAST_AGREEMENT = 0.99  # of a text's vector alone and in a batch, where other kernels round it
CAUSE = "the weights are damaged or were loaded wrongly, or the template or the pooling is not this model's"
REMEDY = "check the checkpoint's files, and serve it with its own template and vLLM's own loader"

Table = list[list[float]]  # how well each answer suits each question


def run(probe: Probe) -> str:
    alone, together = (_similarities if probe.endpoint.task == "embed" else _scores)(probe)
    for how, table in (("alone", alone), ("in a batch", together)):
        missed = [at for at, row in enumerate(table) if row[at] <= max(row[:at] + row[at + 1 :])]
        probe.figures[f"right_{how.split()[-1]}"] = len(PAIRS) - len(missed)
        if len(missed) > MOST_MISSES:
            raise Failed(
                f"{how}, {len(missed)} of {len(PAIRS)} questions did not rank their own answer first, "
                f"such as {quote(QUESTIONS[missed[0]])}",
                expected="related texts rank above unrelated ones",
                cause=CAUSE,
                remedy=REMEDY,
            )
    right_alone, right_together = probe.figures["right_alone"], probe.figures["right_batch"]
    return f"related texts rank first: {right_alone} of {len(PAIRS)} alone, {right_together} in a batch"


def _similarities(probe: Probe) -> tuple[Table, Table]:
    texts = [*QUESTIONS, *ANSWERS]
    alone, together = [pooling.vectors(probe, [text])[0] for text in texts], pooling.vectors(probe, texts)
    agreement = min(map(pooling.cosine, alone, together))
    probe.figures |= {"dimensions": len(alone[0]), "batch_agreement": round(agreement, 5)}
    if agreement < LEAST_AGREEMENT:
        raise Failed(
            f"a text's vector in a batch is not the one that it has alone (cosine {agreement:.3f})",
            expected=f"a cosine of {LEAST_AGREEMENT} or more",
            cause="the attention backend lets the texts of a batch see each other, or the vectors are empty",
            remedy="leave the attention backend and the cache's type to vLLM",
        )
    return _table(alone), _table(together)


def _table(vectors: list[pooling.Vector]) -> Table:
    questions, answers = vectors[: len(PAIRS)], vectors[len(PAIRS) :]
    return [[pooling.cosine(question, answer) for answer in answers] for question in questions]


def _scores(probe: Probe) -> tuple[Table, Table]:
    alone = [[pooling.scores(probe, question, [answer])[0] for answer in ANSWERS] for question in QUESTIONS]
    return alone, [pooling.scores(probe, question, ANSWERS) for question in QUESTIONS]
