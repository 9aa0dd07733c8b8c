"""Train until the validation loss stops falling, keeping the best model and a record of the run."""

import time

import keras
import tensorflow as tf

import slurmfit
from training import job, networks, sets


def main() -> None:
    parser = job.parser(__doc__, epochs=50)
    parser.add_argument("--patience", type=job.positive, default=4, help="epochs to wait")
    args = parser.parse_args()
    started = time.time()
    data = sets.load(args.data)
    out = slurmfit.claim(args.out, "callbacks")
    devices = job.devices()[:1]
    keras.utils.set_random_seed(args.seed)

    train = tf.data.Dataset.from_tensor_slices(data.train)
    network = networks.strided(data.shape, data.classes)
    model = networks.compiled(network, keras.optimizers.Adam(0.003))
    stopper = keras.callbacks.EarlyStopping(
        patience=args.patience, restore_best_weights=True, verbose=1
    )
    callbacks = [
        keras.callbacks.ModelCheckpoint(out / "best.keras", save_best_only=True),
        keras.callbacks.ReduceLROnPlateau(factor=0.3, patience=args.patience // 2),
        stopper,
        # The loggers come last, so that they see the learning rate that is added above.
        keras.callbacks.CSVLogger(out / "history.csv"),
        keras.callbacks.TensorBoard(str(out / "tensorboard")),
    ]
    history = model.fit(
        train.shuffle(len(train)).batch(64).prefetch(tf.data.AUTOTUNE),
        validation_data=tf.data.Dataset.from_tensor_slices(data.validation).batch(512),
        epochs=args.epochs,
        callbacks=callbacks,
        shuffle=False,
        verbose=2,
    )
    _, accuracy = model.evaluate(*data.test, batch_size=512, verbose=0)
    job.finish(
        out,
        args,
        started,
        devices,
        model,
        test_accuracy=accuracy,
        epochs=len(history.epoch),
        best_epoch=stopper.best_epoch + 1,
    )


if __name__ == "__main__":
    job.run(main)
