"""python -m benchmarks.accuracy"""

from __future__ import annotations

import re
from itertools import product
from pathlib import Path

import click
import numpy as np
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import cytometry, methods, planted, report, studies
from benchmarks.accuracy.store import Store
from benchmarks.accuracy.task import FOLDERS, Draw, Task
from benchmarks.harness import RESULTS, ROOT, write_results, write_section
from benchmarks.workers import Workers

TASKS = [*planted.TASKS, *cytometry.TASKS, *studies.TASKS]
PAGE = ROOT / "docs" / "learning.md"
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
SEED = 7919  # of the published table; try changes to the methods on other seeds


@click.command()
@click.option("--only", "pattern", default="", help="Run the tasks whose names match this regular expression.")
@click.option("--method", "names", multiple=True, type=click.Choice(methods.METHODS), help="Repeatable. Default: all.")
@click.option("--seed", default=SEED, type=click.IntRange(0), show_default=True)
@click.option("--draws", "most_draws", default=1000, type=click.IntRange(1), help="At most this many for each task.")
@click.option("--again", is_flag=True, help="Forget the chosen tasks' and methods' scores first, as after a change.")
@click.option("--out", default=RESULTS, type=click.Path(file_okay=False, path_type=Path), help="The results' folder.")
@click.option("--data", default=FOLDERS.data, type=FOLDER, help="The folder that holds mnist, tcells and mil.")
@click.option("--studies", "others", default=FOLDERS.studies, type=FOLDER, help="The folder of the other studies.")
def main(
    pattern: str, names: tuple[str, ...], seed: int, most_draws: int, again: bool, out: Path, data: Path, others: Path
) -> None:
    """Score `auto` and its rivals on the same draws, on one core. A stopped run goes on from its last finished draw."""
    tasks, chosen = [task for task in TASKS if re.search(pattern, task.name)], list(names or methods.METHODS)
    if not tasks:
        raise click.UsageError(f"No task matches --only. The tasks are {', '.join(task.name for task in TASKS)}.")
    FOLDERS.data, FOLDERS.studies = data, others
    store = Store(out / "accuracy-draws.csv")
    if again:
        store.forget(seed, [task.name for task in tasks], chosen)
    with Workers("benchmarks.peers.networks") as workers, threadpool_limits(1):
        # Every task gets its first draw before any gets a second, so that a short run already fills the table.
        for number, task in product(range(most_draws), tasks):
            keys = [(seed, task.name, number, name) for name in chosen if number < methods.n_draws(name, task)]
            if missing := [key for key in keys if key not in store.rows]:
                _run(task, task.draw(seed, number), missing, store, workers)
    lines = report.summary(store.table().query("seed == @seed"), TASKS)
    if len(lines):
        if seed == SEED:
            write_results("accuracy", lines.assign(seed=seed).to_dict("records"), report.markdown(lines), out, PAGE)
            if out == RESULTS:
                write_section("accuracy", report.headline(lines), ROOT / "README.md")
        click.echo(report.markdown(lines, goals=True))


def _run(task: Task, draw: Draw, keys: list[tuple[int, str, int, str]], store: Store, workers: Workers) -> None:
    for key in keys:
        seconds, probabilities = methods.run(key[-1], draw, workers)
        if task.measure == "auc":
            score = roc_auc_score(draw.truth, probabilities[:, 1])
        else:
            score = np.mean(np.unique(draw.labels)[probabilities.argmax(axis=1)] == draw.truth)
        store.add(key, float(score), seconds)
        click.echo(f"{task.name}, draw {key[2]}, {key[-1]}: {score:.3f} in {seconds:.1f} s", err=True)


if __name__ == "__main__":
    main()
