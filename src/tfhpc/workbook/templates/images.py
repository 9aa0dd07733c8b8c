"""Train a classifier on a folder of images. Put your own model in build_model()."""

import argparse

import keras
from keras import layers

import slurmfit
from pictures import folders


def build_model(size: int, classes: int, width: int, learning_rate: float) -> keras.Model:
    model = keras.Sequential([keras.Input((size, size, 3)), layers.Rescaling(1 / 255)])
    for filters in (width, 2 * width, 4 * width):
        model.add(layers.Conv2D(filters, 3, padding="same", activation="relu"))
        model.add(layers.MaxPool2D())
    model.add(layers.GlobalMaxPool2D())
    model.add(layers.Dense(classes))

    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(learning_rate), loss, metrics=["accuracy"])
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)  # any option can be a column of sweep.csv
    parser.add_argument("--out", help="the folder of this run (default: one under runs/)")
    parser.add_argument("--data", default="example", help="class folders, or train/ and val/")
    parser.add_argument("--size", type=int, default=32, help="images are resized to this square")
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--patience", type=int, default=10, help="epochs to wait for a better one")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--batch-size", type=int, default=32, help="over all devices together")
    parser.add_argument("--learning-rate", type=float, default=0.003)
    parser.add_argument("--width", type=int, default=16)
    args = parser.parse_args()

    # Without a val/ folder, about a fifth of the training images is held out. Copies stay on one
    # side, and so do the images of one subfolder: give each patient, place or day its own.
    folder = folders.scan(args.data, hold_out="validation")

    # predict.py finds these in result.json.
    facts = {"classes": folder.classes, "scale": folder.scale}

    with slurmfit.Run(args.out, args.seed, settings=vars(args) | facts) as run:
        x_train, y_train = folder.load("train", args.size)
        validation = folder.load("validation", args.size)
        model = build_model(args.size, len(folder.classes), args.width, args.learning_rate)
        keep_best = keras.callbacks.EarlyStopping(patience=args.patience, restore_best_weights=True)
        fitted = run.fit(
            model,
            x_train,
            y_train,
            batch_size=args.batch_size,
            epochs=args.epochs,
            validation_data=validation,
            callbacks=[keep_best],
        )

        scores = {"val_accuracy": run.evaluate(model, *validation)["accuracy"]}
        scores["best_epoch"] = keep_best.best_epoch + 1
        if "test" in folder.splits:
            test = folder.load("test", args.size)
            scores["test_accuracy"] = run.evaluate(model, *test)["accuracy"]
        run.finish(model, **scores, **facts, skipped=folder.skipped, history=fitted.history)


if __name__ == "__main__":
    main()
