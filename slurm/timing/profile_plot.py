"""Draw a profile: its steps, and its most expensive operations."""

from matplotlib.axes import Axes

from slurmfit.profiler import Profile

BLUE, ORANGE = "#0072B2", "#E69F00"


def draw_steps(axes: Axes, profile: Profile) -> None:
    numbers = range(1, len(profile.steps) + 1)
    rest = [step - wait for step, wait in zip(profile.steps, profile.waits, strict=True)]
    axes.bar(numbers, rest, color=BLUE, label="training")
    axes.bar(numbers, profile.waits, bottom=rest, color=ORANGE, hatch="//", label="input wait")
    axes.set(xlabel="Step", ylabel="Time (ms)", ylim=(0, 1.25 * max(profile.steps)))
    axes.locator_params(axis="x", integer=True)
    axes.legend(ncols=2, loc="upper center")


def draw_operations(axes: Axes, profile: Profile) -> None:
    top = profile.operations[:6]
    names = [name for name, _ in top]
    milliseconds = [time for _, time in top]
    axes.barh(names, milliseconds, color=BLUE)
    axes.invert_yaxis()
    axes.set(xlabel="Time per step (ms)")
