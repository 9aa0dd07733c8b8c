"""Train a network that tells a place's climate from a satellite picture of it."""

import argparse
import json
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
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--pretrained", type=Path, help="folder of a ResNet's weights")
    parser.add_argument("--limit", type=int, help="train on this many images only")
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
            layers.Dense(class_count),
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
            layers.Dense(class_count),
        ]
    )
    backbone.trainable = False
    compile_model(model, learning_rate=0.01)
    model.fit(train, epochs=3, shuffle=False, verbose=2)

    for layer in backbone.layers:
        layer.trainable = not isinstance(layer, layers.BatchNormalization)
    compile_model(model, learning_rate=0.00001)
    return model


def main():
    args = parse_arguments()
    out = args.out
    if (out / "model.keras").exists():
        sys.exit(f"{out} already holds a run. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(0)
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

    if args.pretrained:
        model = build_pretrained_model(args.pretrained, len(class_names), train)
    else:
        model = build_model(len(class_names))
    history = model.fit(
        train,
        validation_data=validation,
        epochs=args.epochs,
        shuffle=False,  # The pipeline has its own shuffle().
        verbose=2,
    )

    model.save(out / "model.keras")
    result = {
        "val_accuracy": history.history["val_accuracy"][-1],
        "baseline": float(baseline),
        "gpus": len(gpus),
        "classes": class_names.tolist(),
    }
    (out / "result.json").write_text(json.dumps(result, indent=2))
    print(f"Accuracy {result['val_accuracy']:.1%}, baseline {baseline:.1%}. Results are in {out}.")


if __name__ == "__main__":
    main()
