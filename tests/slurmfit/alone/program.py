"""A user's program: python program.py OUT [--replicas N] [--step N --then SIGNAL] [--rank R]"""

import argparse
import os
import resource
import signal

import cases
import keras
import numpy as np

import slurmfit

parser = argparse.ArgumentParser()
parser.add_argument("out")
parser.add_argument("--replicas", type=int)
parser.add_argument("--seconds", type=float, default=120)
parser.add_argument("--step", type=int)
parser.add_argument("--then", default="SIGUSR1", help="a signal, or full-disk")
parser.add_argument("--rank", default="0", help="the worker that it happens to")
args = parser.parse_args()


def trouble():
    if os.getenv("SLURM_PROCID", "0") == args.rank:
        if args.then == "full-disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        else:
            os.kill(os.getpid(), getattr(signal, args.then))


with slurmfit.Run(args.out, checkpoint_seconds=args.seconds, replicas=args.replicas) as run:
    model, held = cases.restless(), cases.data(17, seed=1)
    best = keras.callbacks.ModelCheckpoint(run.out / "best.keras", save_best_only=True)
    callbacks = [*cases.remembering(run.out), best, cases.at_step(args.step, trouble)]
    history = run.fit(model, *cases.data(), 8, 9, callbacks=callbacks, validation_data=held)
    held = cases.data(16, seed=2)
    errors = model.predict(held[0], verbose=0).ravel() - held[1]
    run.finish(
        model,
        by_run=run.evaluate(model, *held)["mae"],
        by_keras=model.evaluate(*held, verbose=0, return_dict=True)["mae"],
        by_hand=np.abs(errors).mean(),
        history=history.history,
        weights=[array.tobytes().hex() for array in model.get_weights()],
    )
