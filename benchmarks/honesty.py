"""How often wdmm is fooled by noise, how often it finds a true effect, and how often its intervals hold the truth.

    python -m benchmarks.honesty                          # the manual's tables
    python -m benchmarks.honesty --versions released      # those of release 0.1.0, which the changelog cites
    python -m benchmarks.honesty --only uneven --runs 30  # a small probe, which is printed and not saved

Finished runs are kept in --cache under a digest of the code that made them, so a stopped benchmark resumes.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom, norm

from benchmarks import probes, simulations
from benchmarks.harness import RESULTS, ROOT, markdown_table, write_results
from benchmarks.simulations import COHORTS, Simulation

RUNS = 300  # of noise; a fifth as many have an effect, and a twentieth as many models give each true score
TABLE, PAGE = RESULTS / "honesty.csv", ROOT / "docs" / "evaluation.md"
KEYS = ["version", "cohort", "figure"]
Job = tuple[Simulation, str, bool, int]

TITLES = {
    "finding": "`fit` has a finding",
    "claim": "`evaluate` has one",
    "rejects": "Shuffles give p ≤ 0.05",
    "differs": "`compare` does",
    "sure": "Sure of a new bag",
    "covers": "95% interval covers",
    "width": "Its width",
    "inside": "90% prediction interval covers",
    "span": "Its width ",
}
ALARMS = ("finding", "claim", "rejects", "differs")
NOMINAL = dict.fromkeys((*ALARMS, "sure"), 0.05) | {"covers": 0.95, "covers_power": 0.95, "inside": 0.9}
SHARES = ("sure", "inside")  # each run gives a share of many bags, rather than a yes or a no
SECTIONS = {
    "On noise": [*ALARMS, "sure"],
    "With a true effect": [f"{name}_power" for name in (*ALARMS, "covers")],
    "Intervals, on both": ["covers", "width", "inside", "span"],
}


def jobs_of(chosen: Sequence[Simulation], runs: int, kinds: Sequence[str], version: str) -> Iterator[Job]:
    """The release is there for comparison only, so it gets no more runs of noise than with an effect."""
    for cohort, kind, effect in product(chosen, kinds, (False, True)):
        share = 20 if kind == "truth" else 5 if effect or version == "released" else 1
        yield from ((cohort, kind, effect, index) for index in range(max(2, runs // share)) if kind in cohort.probes)


def run_version(folder: Path, jobs: Sequence[Job], cache: Path, n_jobs: int) -> pd.DataFrame:
    """A row for each job, from the wdmm in `folder`."""
    sources = [*sorted((folder / "wdmm_cli").rglob("*.py")), Path(simulations.__file__), Path(probes.__file__)]
    path = cache / f"{hashlib.sha256(b''.join(map(Path.read_bytes, sources))).hexdigest()[:16]}.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    done = dict(json.loads(line) for line in lines if line.endswith("}]"))  # a stopped run may leave half a line
    missing = [job for job in jobs if repr(job) not in done]
    with (
        ProcessPoolExecutor(n_jobs, get_context("spawn"), probes.use_version, (folder,)) as pool,
        path.open("a") as file,
    ):
        for job, found in zip(missing, pool.map(probes.probe, *zip(*missing, strict=True), chunksize=10), strict=True):
            done[repr(job)] = found
            print("\n" + json.dumps([repr(job), found]), end="", file=file, flush=True)
    return pd.DataFrame([{"cohort": job[0].name, "effect": job[2], **done[repr(job)]} for job in jobs])


def rates(runs: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """One cohort's figures. A rate `holds` unless one so far on the wrong side has under a 1% chance."""
    runs = runs.reindex(columns=["effect", "truth", "low", "high", "span", *NOMINAL])
    truth, width = runs.groupby("effect")["truth"].transform("mean"), runs["high"] - runs["low"]
    covers = ((runs["low"] <= truth) & (truth <= runs["high"])).astype(float).where((width + truth).notna())
    figures = {name: runs[name][~runs["effect"]] for name in (*ALARMS, "sure")}
    figures |= {f"{name}_power": runs[name][runs["effect"]] for name in ALARMS}
    figures |= {"covers": covers, "inside": runs["inside"], "width": width, "span": runs["span"]}
    figures["covers_power"] = covers[runs["effect"]]  # or the many runs of noise would hide a fault
    for name, column in figures.items():
        if count := int(column.count()):
            value, nominal = column.median() if name in ("width", "span") else column.mean(), NOMINAL.get(name)
            holds = None
            if nominal is not None:
                faults, allowed = (value, nominal) if nominal < 0.5 else (1 - value, 1 - nominal)
                most = binom.ppf(0.99, count, allowed) / count
                holds = bool(faults <= (allowed + norm.ppf(0.99) * column.sem() if name in SHARES else most) + 1e-12)
            yield {"figure": name, "runs": count, "value": round(value, 4), "nominal": nominal, "holds": holds}


def markdown(table: pd.DataFrame, version: str) -> str:
    """One version's figures. A rate that does not hold is in bold."""

    def shown(row: pd.Series) -> str:
        text = f"{row['value']:.2f}" if row["figure"] in ("width", "span") else f"{row['value']:.0%}"
        return f"**{text}**" if pd.notna(row["holds"]) and not row["holds"] else text

    cells = {(row["cohort"], row["figure"]): shown(row) for _, row in table[table["version"] == version].iterrows()}
    sections = (
        [
            {title: cohort.name}
            | {TITLES[name.removesuffix("_power")]: cells.get((cohort.name, name), "") for name in names}
            for cohort in COHORTS
            if any((cohort.name, name) in cells for name in names)
        ]
        for title, names in SECTIONS.items()
    )
    return "\n\n".join(markdown_table(rows) for rows in sections if rows)


def main() -> None:
    from benchmarks.programs import released_code  # it imports wdmm, which a worker must take from its own version

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=RUNS, help="runs of noise for each cohort")
    parser.add_argument("--only", default="", help="a pattern for the cohorts' names")
    parser.add_argument("--probes", nargs="+", choices=(kinds := list(probes.PROBES)), default=kinds)
    parser.add_argument("--versions", nargs="+", choices=["current", "released"], default=["current"])
    parser.add_argument("--released", type=Path, help="a checkout of the release, instead of taking it from git")
    parser.add_argument("--cache", type=Path, default=ROOT / "data" / "honesty")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    given = parser.parse_args()
    given.cache.mkdir(parents=True, exist_ok=True)
    chosen, records = [one for one in COHORTS if re.search(given.only, one.name)], []
    for version in sorted(given.versions):
        folder = ROOT if version == "current" else (given.released or released_code(given.cache)).resolve()
        runs = run_version(folder, list(jobs_of(chosen, given.runs, given.probes, version)), given.cache, given.jobs)
        print(f"{version}: {np.sum(runs.get('seconds', 0)) / 60:.1f} core-minutes")
        for cohort, rows in runs.groupby("cohort", sort=False):
            records += [{"version": version, "cohort": cohort} | rate for rate in rates(rows)]
    table = pd.DataFrame(records)
    if given.runs >= RUNS:
        table = pd.concat([*([pd.read_csv(TABLE)] if TABLE.exists() else []), table])
        table = table.drop_duplicates(KEYS, keep="last")
        write_results("honesty", table.sort_values(KEYS).to_dict("records"), markdown(table, "current"), page=PAGE)
    for version in sorted(given.versions):
        print(f"\n{version}\n\n{markdown(table, version)}")


if __name__ == "__main__":
    main()
