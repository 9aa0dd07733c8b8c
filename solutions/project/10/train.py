"""Train a network that tells a place's climate from a satellite picture of it."""

import argparse
import json
import resource
import sys
import time
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="data/tiles")
    parser.add_argument("--out", type=Path, default=time.strftime("runs/%Y%m%d-%H%M%S"))
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--pretrained", type=Path, help="folder of a ResNet's weights")
    parser.add_argument("--limit", type=int, help="train on this many images only")
    # Several replicas can disagree about whether their float16 gradients have overflowed.
    has_one_gpu = len(tf.config.list_physical_devices("GPU")) == 1
    precision = "mixed_float16" if has_one_gpu else "float32"
    parser.add_argument("--precision", default=precision)
    return parser.parse_args()


def list_images(folder):
    """Return the path, class and group of each image in folder/CLASS/ or folder/CLASS/GROUP/."""
    paths, classes, groups = [], [], []
    for path in sorted(folder.glob("*/**/*")):
        parts = path.relative_to(folder).parts
        is_hidden = any(part.startswith((".", "__", "@")) for part in parts)
        if path.suffix.lower() in (".png", ".jpg", ".jpeg") and not is_hidden:
            paths.append(str(path))
            classes.append(parts[0])
            groups.append(parts[1])  # An image that is in no subfolder is a group by itself.
    if len(set(classes)) < 2 or any(name.lower() in ("train", "training") for name in classes):
        sys.exit(f"{folder} must hold one folder of PNG or JPEG images for each class.")
    return np.array(paths), np.array(classes), np.array(groups)


def read_image(path, label):
    image = tf.io.decode_image(tf.io.read_file(path), channels=3, expand_animations=False)
    return tf.image.resize(image, (32, 32), antialias=True), label


def make_pipeline(paths, labels, training):
    dataset = tf.data.Dataset.from_tensor_slices((paths, labels))
    dataset = dataset.map(read_image, num_parallel_calls=tf.data.AUTOTUNE)
    dataset = dataset.cache()
    if training:
        dataset = dataset.shuffle(len(paths))
    return dataset.batch(64).prefetch(tf.data.AUTOTUNE)


def build_model(class_count):
    model = keras.Sequential(
        [
            keras.Input((32, 32, 3)),
            layers.Rescaling(1 / 64, offset=-1),  # Most of the land is dark, near a value of 64.
            layers.Conv2D(16, 3, strides=2, activation="relu"),
            layers.Conv2D(32, 3, strides=2, activation="relu"),
            layers.GlobalAveragePooling2D(),
            layers.Dense(64, activation="relu"),
            layers.Dense(class_count, dtype="float32"),
        ]
    )
    compile_model(model, learning_rate=0.003)
    return model


def compile_model(model, learning_rate):
    model.compile(
        optimizer=keras.optimizers.Adam(learning_rate),
        loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        metrics=["accuracy"],
    )


def build_pretrained_model(weights, class_count, train):
    """Train a new head on a frozen backbone. Return the model, ready for fine-tuning."""
    import keras_hub

    backbone = keras_hub.models.ResNetBackbone.from_preset(str(weights))
    model = keras.Sequential(
        [
            keras.Input((32, 32, 3)),
            layers.Resizing(64, 64),
            layers.Rescaling(1 / 255),
            layers.Normalization(mean=[0.485, 0.456, 0.406], variance=[0.052, 0.050, 0.051]),
            backbone,
            layers.GlobalAveragePooling2D(),
            layers.Dense(class_count, dtype="float32"),
        ]
    )
    backbone.trainable = False
    compile_model(model, learning_rate=0.01)
    model.fit(train, epochs=3, shuffle=False, verbose=2)

    for layer in backbone.layers:
        layer.trainable = not isinstance(layer, layers.BatchNormalization)
    compile_model(model, learning_rate=0.00001)
    return model


class SaveCheckpoint(keras.callbacks.Callback):
    """Save the model and its optimizer after every epoch, as epoch-001.keras and so on."""

    def __init__(self, out):
        super().__init__()
        self.out = out

    def on_epoch_end(self, epoch, logs=None):
        # Write under another name first, so that a job which is killed leaves no half a file.
        partial = self.out / "partial.keras"
        self.model.save(partial)
        partial.replace(self.out / f"epoch-{epoch + 1:03}.keras")
        (self.out / f"epoch-{epoch:03}.keras").unlink(missing_ok=True)


def newest_checkpoint(out):
    """Return the number of epochs that are done and their checkpoint, or 0 and None."""
    saved = [(int(path.stem.removeprefix("epoch-")), path) for path in out.glob("epoch-*.keras")]
    return max(saved, default=(0, None))


class EpochTimer(keras.callbacks.Callback):
    """Add each epoch's seconds to the logs, where CSVLogger finds them."""

    def on_epoch_begin(self, epoch, logs=None):
        self.started = time.perf_counter()

    def on_epoch_end(self, epoch, logs=None):
        logs["seconds"] = time.perf_counter() - self.started


def main():
    args = parse_arguments()
    out = args.out
    if (out / "result.json").exists():
        sys.exit(f"{out} already holds a finished run. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(0)
    keras.mixed_precision.set_global_policy(args.precision)
    gpus = tf.config.list_physical_devices("GPU")
    print("GPUs:", len(gpus))

    paths, classes, groups = list_images(args.data)
    class_names, labels = np.unique(classes, return_inverse=True)
    _, group_numbers = np.unique(groups, return_inverse=True)
    print(f"Found {len(paths)} images in {len(class_names)} classes.")
    held_out = group_numbers % 5 == 0
    rows = np.random.permutation(np.flatnonzero(~held_out))[: args.limit]
    train = make_pipeline(paths[rows], labels[rows], training=True)
    validation = make_pipeline(paths[held_out], labels[held_out], training=False)
    commonest = np.bincount(labels[~held_out]).argmax()
    baseline = np.mean(labels[held_out] == commonest)

    epochs_done, checkpoint = newest_checkpoint(out)
    strategy = tf.distribute.MirroredStrategy()
    print("Replicas:", strategy.num_replicas_in_sync)
    with strategy.scope():
        if checkpoint:
            print(f"Resuming after epoch {epochs_done}.")
            model = keras.models.load_model(checkpoint)
        elif args.pretrained:
            model = build_pretrained_model(args.pretrained, len(class_names), train)
        else:
            model = build_model(len(class_names))

    best_file = out / "model.keras"
    best_loss = None
    if checkpoint:  # Without this, the next epoch would replace a better model.
        best_loss, _ = keras.models.load_model(best_file).evaluate(validation, verbose=0)
    callbacks = [
        EpochTimer(),
        keras.callbacks.ModelCheckpoint(
            best_file, save_best_only=True, initial_value_threshold=best_loss
        ),
        keras.callbacks.EarlyStopping(patience=4),
        keras.callbacks.CSVLogger(out / "history.csv", append=True),
        keras.callbacks.TensorBoard(str(out / "tensorboard")),
        SaveCheckpoint(out),
    ]
    model.fit(
        train,
        validation_data=validation,
        initial_epoch=epochs_done,
        epochs=args.epochs,
        callbacks=callbacks,
        shuffle=False,  # The pipeline has its own shuffle().
        verbose=2,
    )

    _, accuracy = keras.models.load_model(best_file).evaluate(validation, verbose=0)
    result = {
        "val_accuracy": accuracy,
        "baseline": float(baseline),
        "gpus": len(gpus),
        "classes": class_names.tolist(),
        "precision": args.precision,
        "peak_memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        "replicas": strategy.num_replicas_in_sync,
    }
    (out / "result.json").write_text(json.dumps(result, indent=2))
    print(f"Accuracy {result['val_accuracy']:.1%}, baseline {baseline:.1%}. Results are in {out}.")


if __name__ == "__main__":
    main()
