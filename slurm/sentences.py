"""Fine-tune a small pretrained BERT to classify sentences: the shipped reviews, or your own."""

import argparse
import math
from pathlib import Path
from typing import Any

import numpy as np

import slurmfit
from texts import sentence_table
from tfhpc.data import tables, weights
from tfhpc.errors import UserError
from training import job

BATCH_SIZE = 32
PEAK_LEARNING_RATE = 1e-4
TEST_FRACTION = 0.2


def arguments() -> argparse.Namespace:
    description = f"{__doc__} --data is a CSV file with the columns text and label."
    parser = job.parser(description, epochs=2)
    parser.set_defaults(data="reviews")
    parser.add_argument(
        "--length", type=job.positive, default=48, help="tokens kept of a text (default: 48)"
    )
    parser.add_argument(
        "--limit", type=job.positive, metavar="N", help="try it small: N texts of each set"
    )
    args = parser.parse_args()
    if not 4 <= args.length <= 512:
        parser.error("--length must be from 4 to 512")
    return args


def load(source: str) -> sentence_table.Sentences:
    if source == "reviews":
        return sentence_table.Sentences(*tables.sentences(source))
    return sentence_table.read(source)


def tokenise(folder: Path, texts: np.ndarray, length: int) -> dict[str, np.ndarray]:
    """Turn each text into `length` token numbers, and a mask that marks the padding."""
    import keras_hub

    major, minor = keras_hub.__version__.split(".")[:2]
    if (int(major), int(minor)) < (0, 30):
        raise UserError("Loading this model needs keras-hub 0.30, and so Python 3.11, or newer.")
    tokeniser = keras_hub.models.BertTokenizer(str(folder / "vocab.txt"), lowercase=True)
    packer = keras_hub.models.BertTextClassifierPreprocessor(tokeniser, sequence_length=length)
    packed = packer(texts.tolist())
    return {name: np.array(values) for name, values in packed.items()}


def classifier(folder: Path, classes: int, steps: int) -> Any:
    """Return BERT with a new head, compiled to train for this many steps."""
    import keras
    import keras_hub

    from training import networks

    bert = keras_hub.models.Backbone.from_preset(str(folder))
    bert.token_embedding.trainable = False  # half of the weights, and few texts touch each row
    bert.pooled_dense.trainable = False  # not used

    token_vectors = bert.output["sequence_output"]
    is_real_token = bert.input["padding_mask"]
    features = keras.layers.GlobalAveragePooling1D()(token_vectors, mask=is_real_token)
    logits = keras.layers.Dense(classes, dtype="float32")(features)
    model = keras.Model(bert.input, logits)

    # The rate climbs for the first tenth of the steps, so that the new head does not upset BERT.
    learning_rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps, warmup_target=PEAK_LEARNING_RATE, warmup_steps=steps // 10 + 1
    )
    return networks.compiled(model, keras.optimizers.Adam(learning_rate))


def main() -> None:
    args = arguments()
    folder = weights.path("minilm")
    data = load(args.data)
    train_rows, test_rows = data.split(TEST_FRACTION)
    generator = np.random.default_rng(0)
    train_rows = generator.permutation(train_rows)[: args.limit]
    test_rows = generator.permutation(test_rows)[: args.limit]
    y_train, y_test = data.labels[train_rows], data.labels[test_rows]

    with slurmfit.Run(args.out, args.seed, {"length": args.length}, name="sentences") as run:
        from slurmfit.batches import round_up  # importing it starts TensorFlow

        x_train = tokenise(folder, data.texts[train_rows], args.length)
        x_test = tokenise(folder, data.texts[test_rows], args.length)
        batch_size = round_up(BATCH_SIZE, run.replicas)
        steps = args.epochs * math.ceil(len(y_train) / batch_size)
        model = classifier(folder, len(data.classes), steps)

        run.fit(model, x_train, y_train, batch_size=batch_size, epochs=args.epochs)
        run.finish(
            model,
            test_accuracy=run.evaluate(model, x_test, y_test, batch_size)["accuracy"],
            majority_baseline=np.bincount(y_test).max() / len(y_test),
            share_that_fills_length=x_train["padding_mask"][:, -1].mean(),
            classes=data.classes,
            arguments=vars(args),
        )


if __name__ == "__main__":
    job.run(main)
