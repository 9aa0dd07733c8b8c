"""Train once. sweep.py runs this for each row of its table, with the columns as options."""

import argparse
import math

import slurmfit
from slurmfit.sweep import table
from training import job, sets

# Each column has a type, a test of its value, and the words for what passes that test.
# To sweep over something else, add a column here and use it in train().
COLUMNS: table.Settings = {
    "learning_rate": (float, lambda x: 0 < x <= 1, "a number above 0 and up to 1, such as 0.001"),
    "batch_size": (int, lambda x: x >= 1, "a whole number of 1 or more, such as 1024"),
    "width": (int, lambda x: x >= 1, "a whole number of 1 or more, such as 1024"),
    "dropout": (float, lambda x: 0 <= x < 1, "a number from 0 to below 1, such as 0.3"),
    "seed": (int, lambda x: 0 <= x < 2**31, "a whole number from 0 to below 2**31"),
}


def checked(cells: dict[str, str]) -> table.Settings:
    """Return a row's numbers, if they make sense for this model. Only the seed may be empty."""
    row = {column: table.value(text, decimal_commas=True) for column, text in cells.items()}
    for column, (kind, is_allowed, wanted) in COLUMNS.items():
        if column not in row:
            if column != "seed":
                raise ValueError(f"{column} is empty, but needs {wanted}")
        elif not isinstance(row[column], int | kind) or not is_allowed(row[column]):
            raise ValueError(f"{column} is {cells[column]!r}, but needs {wanted}")
    return row


def train(args: argparse.Namespace, data: sets.Sets) -> None:
    import keras

    from training import networks

    settings = {column: getattr(args, column) for column in COLUMNS}
    with slurmfit.Run(args.out, args.seed, settings, name="sweep_train") as run:
        network = networks.strided(data.shape, data.classes, args.width, args.dropout, "valid")
        model = networks.compiled(network, keras.optimizers.Adam(args.learning_rate))
        history = run.fit(
            model, *data.train, args.batch_size, args.epochs, validation_data=data.validation
        ).history

        loss = history["val_loss"][-1]
        if not math.isfinite(loss):
            raise slurmfit.Refused(f"the loss became {loss}. Lower the learning rate.")
        run.finish(
            model,
            val_accuracy=history["val_accuracy"][-1],
            test_accuracy=run.evaluate(model, *data.test, batch_size=256)["accuracy"],
            history=history,
            arguments=vars(args),
        )


def main() -> None:
    parser = job.parser(__doc__, epochs=4)
    for column, (kind, _, wanted) in COLUMNS.items():
        if column != "seed":  # every program has that option already
            option = "--" + column.replace("_", "-")
            parser.add_argument(option, type=kind, required=True, help=wanted.replace("%", "%%"))
    args = parser.parse_args()
    train(args, sets.load(args.data))


if __name__ == "__main__":
    job.run(main)
