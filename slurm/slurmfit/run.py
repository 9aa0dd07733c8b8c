"""A run: one experiment, one folder, and any number of jobs to finish it in (Episode 8).

Every job runs the user's program from the top. `Run` takes the folder and the job's devices.
`run.fit` checks that the folder holds this experiment (run_folder.py), and trains on from the
newest checkpoint (resume.py). When Slurm warns of the time limit, it saves and exits with status
75, and launch.sh puts the job back in the queue.

TensorFlow is imported inside the methods, because its threads must be set up before it starts.
"""

import functools
import itertools
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import devices, folders, jobs, models, results, sources, tasks, usage
from .messages import Refused, note

if TYPE_CHECKING:
    from .batches import Batches
    from .checkpoints import Checkpoint, Record
    from .determinism import Fallback
    from .finishing import LastValidation
    from .run_folder import Plan


class Run:
    """Make datasets and models inside the `with`. Run the program again, and it carries on.

    `out` is the run's folder. Without it, each experiment gets its own runs/NAME-JOBID, where NAME
    is `name`, or else the name of the job or of the program. `settings` are values of your own
    that must not change from one job to the next. `replicas` takes fewer GPUs than the job has
    or, with no GPU, splits the CPU. `precision` is "auto" or one of Keras's policies.
    TensorFlow's determinism is on where it makes resuming exact, or else as `deterministic` says.
    """

    def __init__(
        self,
        out: str | os.PathLike[str] | None = None,
        seed: int = 0,
        settings: dict[str, Any] | None = None,
        *,
        name: str | None = None,
        checkpoint_seconds: float = 120,
        replicas: int | None = None,
        precision: str | None = None,
        deterministic: bool | None = None,
    ) -> None:
        self._given_out = Path(out) if out else None
        self._name = name or folders.default_name()
        self._wanted_replicas = replicas
        self._wanted_precision = precision
        self._deterministic = deterministic
        self._rank, self._tasks = tasks.place()

        self.out = self._given_out or folders.RUNS / self._name  # Until the `with` has chosen it.
        self.seed = seed
        self.settings = results.plain(settings or {})
        self.checkpoint_seconds = checkpoint_seconds
        self.chief = self._rank == 0  # Of several workers, the chief is the one that writes.
        self.finished = False
        self.resumed_after = 0  # The number of epochs that earlier jobs trained.

        self._fits: list[Record] = []
        self._last_validation: LastValidation | None = None
        self._earlier_seconds = 0.0
        self._has_checkpoint = False  # Whether an earlier job has left one.
        self._is_from_older_format = False  # Then the checkpoints did not describe the model.
        self._wrote_result = False
        self._usage: usage.Usage | None = None  # The chief has one, once this job has work to do.
        self._kept_facts: dict[str, Any] = {}  # From an earlier result of the same training.

    def __enter__(self) -> "Run":
        if self._tasks > 1:
            tasks.require_trusted_network()
        self._started = time.monotonic()
        self._held_since = usage.start_time()
        with ExitStack() as stack:  # If a step fails, this undoes the ones before it.
            stack.enter_context(jobs.catching_signals())
            if self._tasks == 1:
                self._on_chief(lambda: self._take_folder(stack))  # Before TensorFlow's slow start.
                self._take_devices(stack)
            else:
                self._take_devices(stack)  # Connect first, so that all workers hear of a refusal.
                stack.enter_context(jobs.catching_signals())  # Connecting took SIGTERM over.
                self._on_chief(lambda: self._take_folder(stack))
            if not self.chief:
                # The other workers must run the same code as the chief, but their files go here.
                self._unwanted = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: Any, traceback: Any) -> None:
        from . import workers

        if kind is None and self.chief and self.finished and not self._wrote_result:
            print(f"This run has already finished. Its results are in {self.out}.")
        try:
            if self._usage:
                with suppress(Refused):  # A full disk must not hide why the run is ending.
                    self._usage.save()
            usage.note_end_of_run()
            if kind is None:  # A worker that left early would be taken for one that crashed.
                workers.wait_for_all(self.strategy)
        finally:
            self._stack.__exit__(kind, error, traceback)

    @property
    def warned(self) -> bool:
        """Whether Slurm's warning has come, so that training stops after this step."""
        return jobs.is_warned()

    @property
    def seconds(self) -> float:
        """The time spent, over all of the run's jobs."""
        return self._earlier_seconds + time.monotonic() - self._started

    def fit(
        self,
        model: Any,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool | str = True,
        class_weight: dict[int, float] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
    ) -> Any:
        """Train as `model.fit` does, and return the History of all the jobs so far.

        `batch_size` counts all devices together. `x` may also be a function from the epoch's seed
        to a batched Dataset.
        """
        import keras

        from . import batches, determinism, finishing, loop, precision, resume, traps
        from .checkpoints import Progress

        callbacks = keras.tree.flatten(callbacks or [])
        traps.check(model, callbacks, self.strategy)
        models.check(model, callbacks)

        # 1. Prepare the data.
        data = (x, y, sample_weight)
        held_out = None
        if validation_data is not None:
            held_out = _as_triple(validation_data)
        elif validation_split:
            data, held_out = batches.split_off_end(data, validation_split)
        key = (self.seed, len(self._fits))
        training = batches.Batches(
            data, self.strategy, batch_size, steps_per_epoch, key, class_weight, bool(shuffle)
        )
        validation = None
        if held_out:
            size = validation_batch_size or batch_size
            validation = batches.Batches(held_out, self.strategy, size, validation_steps)

        # 2. Find out which experiment this is, and whether it has been begun.
        options = {
            "shuffle": shuffle,
            "class_weight": class_weight,
            "initial_epoch": initial_epoch,
            "steps_per_epoch": steps_per_epoch,
            "validation_steps": validation_steps,
            "validation_freq": validation_freq,
        }
        with determinism.switched(self._deterministic is not False or determinism.is_on()):
            is_repeatable = training.is_repeatable()
            plan = self._plan(model, training, validation, callbacks, options, epochs)
        if not is_repeatable:
            self._note_not_repeatable()
        record = plan.record
        record.progress = Progress(epoch=initial_epoch)
        self._on_chief(lambda: self._folder.admit(plan))
        checkpoint = self._carry_on(record)
        if not self.finished:
            self._on_chief(self._record_job)

        # 3. Train.
        hooks = self._callback_list(model, callbacks, verbose, epochs, training.steps)

        def validate(epoch: int) -> dict[str, Any]:
            if validation is None or not _is_due(epoch + 1, validation_freq):
                return {}
            logs = loop.evaluate(model, validation, hooks)
            return {f"val_{name}": value for name, value in logs.items()}

        def rehearse() -> None:
            if validation:
                loop.rehearse_validation(model, validation)

        saving = resume.Saving(
            folder=self._next_fit_folder(),
            checkpoint_seconds=self.checkpoint_seconds,
            lock=self._folder.lock if self.chief else None,
            run_began=self._started - self._earlier_seconds,
            usage=self._usage,
        )
        with (
            precision.applied(model, self.precision, training.spec) as policy,
            self._steps(model, is_repeatable, training, validation) as fallback,
        ):
            fit = resume.Fit(model, training, hooks, record, saving, fallback)
            fit.train(resume.Validation(validate, rehearse), policy, checkpoint)

        self._fits.append(record)
        self._last_validation = None
        if validation:
            scores = {name: values[-1] for name, values in model.history.history.items()}
            self._last_validation = finishing.LastValidation(model, validation, scores)
        batches.seed_python(self.seed + len(self._fits))  # Every job builds the next model alike.
        return model.history

    def evaluate(
        self,
        model: Any,
        x: Any,
        y: Any = None,
        batch_size: int | None = None,
        sample_weight: Any = None,
    ) -> dict[str, Any]:
        """Do as `model.evaluate(..., return_dict=True)`, with no replica left without rows."""
        import keras

        from . import batches, loop

        size = batches.round_up(batch_size or batches.DEFAULT_BATCH_SIZE, self.replicas)
        source = batches.Batches((x, y, sample_weight), self.strategy, size)
        no_callbacks = keras.callbacks.CallbackList([], model=model)
        with self._steps(model, source.adapter is None, source) as fallback:
            loop.build(model, source)
            return fallback.run(lambda: loop.evaluate(model, source, no_callbacks))

    def finish(self, model: Any = None, **outcome: Any) -> None:
        """Write model.keras, then result.json with your `outcome`. Every worker must call it."""
        if self._last_validation:
            outcome = self._last_validation.correct(model, outcome)
        self._on_chief(lambda: self._prepare_to_finish(outcome))
        if self.finished:  # An earlier job has written this very result.
            return

        if self.chief:
            facts = self._facts() | self._kept_facts | self._record_job().summary()
            results.write(self.out, model, facts, outcome)
        elif model is not None:  # Saving reads the metrics, which takes all the workers.
            models.save(model, self._unwanted)
        self.finished = True
        self._wrote_result = True

    def _take_folder(self, stack: ExitStack) -> None:
        from .run_folder import RunFolder

        self._folder = RunFolder(self._given_out, self._name, self.settings)
        stack.callback(self._folder.close)

    def _take_devices(self, stack: ExitStack) -> None:
        wanted = self._wanted_replicas
        self.devices = devices.set_up(wanted or 1)[:wanted]
        if wanted and len(self.devices) < wanted:
            raise Refused(
                f"{wanted} replicas are wanted, but this job has {len(self.devices)} GPU(s)."
            )
        from . import arrays, determinism, identity, precision, state, workers

        if self._tasks > 1:
            meeting_place = self._given_out or folders.RUNS
            self.strategy = workers.on_several_nodes(meeting_place, self._rank, self._tasks)
        else:
            self.strategy = workers.on_one_node(self.devices)
            if os.getenv("SLURM_JOB_NUM_NODES", "1") != "1" and "SLURM_STEP_ID" not in os.environ:
                note("this job has several nodes, and without srun only the first one works.")
        self.replicas = self.strategy.num_replicas_in_sync

        state.set_seed(self.seed, self.strategy)
        if self._deterministic:
            stack.enter_context(determinism.switched(True))
        self.precision = precision.start(self._wanted_precision)
        self._identifier = identity.Identifier(self.seed, self._wanted_precision)
        stack.enter_context(workers.scope(self.strategy))
        stack.enter_context(arrays.refusing_masks())

    @contextmanager
    def _steps(self, model: Any, is_repeatable: bool, *data: Any) -> Iterator["Fallback"]:
        """Prepare the model's steps. They are deterministic if that can make a result exact."""
        from . import determinism, traps

        is_required = determinism.is_on()  # by `deterministic=True`, or by the program itself
        is_useful = is_repeatable and self._deterministic is None
        with (
            determinism.switched(is_required or is_useful),
            traps.guarded_steps(model, *data) as retrace,
        ):
            yield determinism.Fallback(model, retrace, is_required)

    def _record_job(self) -> usage.Usage:
        """Enter this job in jobs.json, or bring its entry up to date."""
        if self._usage is None:
            lock = self._folder.lock
            self._usage = usage.Usage(self.out, lock, self._held_since, self._has_checkpoint)
        described = devices.describe(self.devices)
        facts = {name: described[name] for name in ("device", "hardware", "versions")}
        if described["device"] == "GPU" and not self._usage.entry["gpus"]:  # outside Slurm
            facts["gpus"] = self.replicas
        self._usage.save(replicas=self.replicas, **facts)
        return self._usage

    def _on_chief(self, action: Callable[[], object]) -> None:
        """Let the chief do something to the folder, and tell every worker what came of it."""
        news: dict[str, Any] = {}
        if self.chief:
            try:
                action()
                news["out"] = str(self._folder.path)
                news["finished"] = folders.is_finished(self._folder.path)
                news["first_format"] = self._folder.first_format
            except Refused as refusal:
                news["refusal"] = str(refusal)

        if self._tasks > 1:
            news = _from_chief(self.strategy, news)
        if "refusal" in news:
            raise Refused(news["refusal"])
        self.out = Path(news["out"])
        self.finished = news["finished"]
        self.first_format = news["first_format"]

    def _plan(
        self,
        model: Any,
        training: "Batches",
        validation: "Batches | None",
        callbacks: list[Any],
        options: dict[str, Any],
        epochs: int,
    ) -> "Plan":
        from . import older_formats
        from .checkpoints import Record
        from .run_folder import Plan

        def recipe() -> dict[str, Any]:
            return results.plain(older_formats.recipe(model, training, self.seed, options))

        experiment = self._identifier.identify(model, training, validation, callbacks, options)
        experiment.parts = results.plain(experiment.parts)
        record = Record(results.plain(self.settings), epochs, experiment, replicas=self.replicas)

        @functools.cache
        def data_in_full() -> dict[str, Any]:
            return results.plain(self._identifier.data_in_full(training, validation))

        return Plan(len(self._fits), record, recipe, data_in_full)

    def _carry_on(self, record: "Record") -> "Checkpoint | None":
        """Move the record on to this fit's newest checkpoint, if there is one, and return that."""
        from . import checkpoints

        checkpoint = checkpoints.load(self._next_fit_folder())
        record.first_format = self.first_format
        if checkpoint:
            self._has_checkpoint = True
            stored = checkpoint.record
            record.progress = stored.progress
            record.precisions = stored.precisions
            self.resumed_after += stored.progress.epoch
            self._earlier_seconds = max(self._earlier_seconds, stored.seconds)
            self._is_from_older_format |= stored.experiment is None

        if self.finished and record.progress.has_work_left(record.epochs):
            self._on_chief(lambda: results.set_aside(self.out))
        return checkpoint

    def _next_fit_folder(self) -> Path:
        from .run_folder import fit_folder

        return fit_folder(self.out, len(self._fits))

    def _callback_list(
        self, model: Any, callbacks: list[Any], verbose: int | str, epochs: int, steps: int | None
    ) -> Any:
        import keras

        from .callbacks import divert

        if not self.chief:
            divert(callbacks, self._unwanted)
            verbose = 0
        elif verbose == "auto":
            verbose = 2  # This is one line for each epoch, which suits a log.
        return keras.callbacks.CallbackList(
            callbacks,
            add_history=True,
            add_progbar=verbose != 0,
            model=model,
            verbose=verbose,
            epochs=epochs,
            steps=steps,
        )

    def _note_not_repeatable(self) -> None:
        text = (
            "a resumed run keeps all its training, but will not equal an unbroken one, because the"
            " order of this data is not ours to repeat. For that, give arrays, or a function that"
            " passes its seed to every shuffle."
        )
        if self._tasks > 1:
            text += " Every worker must make the same batches."
        note(text)

    def _prepare_to_finish(self, outcome: dict[str, Any]) -> None:
        """If the folder has a result already, and ours differs from it, set that one aside."""
        from . import checkpoints, finishing

        self._folder.lock.check()
        if checkpoints.saved(self._next_fit_folder()):
            raise Refused(
                f"{self.out} holds another experiment, which calls run.fit more often than this"
                " program does. Choose another --out for a new run."
            )
        if not self.finished or self._folder.is_requeued:
            return
        earlier = results.read(self.out)
        if self._is_from_older_format and "program" not in earlier:
            finishing.require_same_scores(self.out, earlier, outcome)
        elif finishing.has_changed(earlier, outcome, self._facts()["program"]):
            self._kept_facts = finishing.about_the_training(earlier)
            results.set_aside(self.out)

    def _facts(self) -> dict[str, Any]:
        """Return what result.json says of every run, beside the user's own results."""
        program = sources.running()
        used = [arithmetic for fit in self._fits for arithmetic in fit.precisions]
        precisions = [arithmetic for arithmetic, _ in itertools.groupby(used)]  # Without repeats.
        return devices.describe(self.devices) | {
            "replicas": self.replicas,
            "precision": precisions[-1]["precision"] if precisions else self.precision,
            "precisions": precisions,
            "seed": self.seed,
            "epochs": sum(len(fit.progress.history) for fit in self._fits),
            "seconds": round(self.seconds, 2),
            "settings": self.settings,
            "program": program.version if program else None,
        }


def _from_chief(strategy: Any, value: Any) -> Any:
    """Return the chief's value on every worker. It must be something that JSON can hold."""
    from . import workers

    message = json.dumps(value).encode()
    length = int(workers.exchange(strategy, [len(message)])[0, 0])
    rows = workers.exchange(strategy, list(message[:length].ljust(length)))
    return json.loads(bytes(rows[0].tolist()))


def _as_triple(data: Any) -> Any:
    """Return validation data as (x, y, sample_weight)."""
    if not isinstance(data, tuple | list):
        return data, None, None
    return (*data, None, None)[:3]


def _is_due(epoch: int, frequency: int | list[int]) -> bool:
    return epoch in frequency if isinstance(frequency, list) else epoch % frequency == 0
