"""From a table of points, and perhaps a sheet, to a Dataset."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from wdmm_cli.bags import Bags, BoolArray, IntArray
from wdmm_cli.datasets.dataset import Dataset, known
from wdmm_cli.datasets.readers.facts import Fact, Sources, as_covariate, covariate_columns, other_facts
from wdmm_cli.datasets.readers.features import by_reason, choose_features, described
from wdmm_cli.datasets.readers.groups import check_groups, group_columns, linked
from wdmm_cli.datasets.readers.labels import as_events, as_split, as_targets, labelled_bags, role_facts
from wdmm_cli.datasets.readers.measured import MeasuredPanel, measure
from wdmm_cli.datasets.readers.membership import find_bags
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.panels import PanelRows, find_subjects, split_panels
from wdmm_cli.datasets.readers.registry import FCS, format_of, is_workbook
from wdmm_cli.datasets.readers.roles import asked, check_roles
from wdmm_cli.datasets.readers.sheet import join
from wdmm_cli.datasets.readers.table import Table, is_numbered
from wdmm_cli.errors import InputError
from wdmm_cli.examples import Examples, Panel


def assemble(name: str, table: Table, sheet: Table | None, options: ReadOptions) -> Dataset:
    check_roles(table, sheet, options)
    notes = table.notes
    sources: Sources = [(table, find_bags(table, options))]
    if sheet is not None:
        sources.insert(0, join(sheet, *sources[0], options))
    parts, sources, subject = _parts(sources, options)
    ids = np.array(sources[0][1].ids)

    facts = role_facts(sources, options)
    wanted = labelled_bags(facts, sources[0][0], len(ids), options, notes)
    covariates = covariate_columns(sources, options)
    used = [fact.column for fact in (*facts.values(), *covariates.values())]
    groups = _groups(sources, used, subject, wanted, options)
    grouped_by = [*filter(None, [subject]), *(fact.column for fact in groups)]
    used += grouped_by
    used += (panel_columns := [column for home, _ in sources for column in home.columns("panel")])
    # A sheet with a row for each patient is joined on their column, which stays a fact so that it is checked.
    keys = sources[0][0].columns("key")
    # A column with no name in the sheet has nothing to do with the one that has its number among the points.
    elsewhere = [column for column in used + keys if not is_numbered(column)]
    own = [fact.column for fact in covariates.values() if fact.table is table]
    features, left_out = _features(parts, elsewhere + own, facts, options)
    used += table.columns("weight") + [home.roles["bag"] for home, _ in sources if len(home.columns("bag")) == 1]
    used += [column for columns in features for column in columns]
    others, nearly = other_facts(sources, used, options)

    measured = [measure(part, columns, wanted) for part, columns in zip(parts, features, strict=True)]
    present = np.isin(np.arange(len(ids)), np.concatenate([one.panel.owners for one in measured]))
    panels = [replace(one.panel, owners=np.cumsum(present)[one.panel.owners] - 1) for one in measured]
    facts = {role: fact.subset(present) for role, fact in facts.items()}
    values = {column: as_covariate(column, fact.subset(present), options) for column, fact in covariates.items()}
    unasked = _note_guesses(table, groups, options)
    dataset = Dataset(
        name=name,
        examples=Examples(int(present.sum()), _as_the_model_has(panels, options), values),
        ids=ids[present],
        labels=as_targets(facts, options, notes),
        events=as_events(facts["event"]) if "event" in facts else None,
        groups=linked([fact.subset(present) for fact in groups]) if groups else None,
        batches=facts["batch"].filled("Give every bag a batch.") if "batch" in facts else None,
        facts={column: other[present] for column, other in others.items()},
        is_test=as_split(facts["split"]) if "split" in facts else None,
        notes=tuple(dict.fromkeys(notes)),
        point_numbers=_point_numbers(measured),
    )
    if dataset.labels is not None and options.model_features is None and (options.labelled or options.learning):
        tested = dataset.facts | {column: other[present] for column, other in nearly.items()}
        check_groups(replace(dataset, facts=tested), grouped_by, unasked, options)
    columns: dict[str, str] = {role: ", ".join(table.columns(role)) for role in ("bag", "weight")}
    columns |= {role: fact.column for role, fact in facts.items()}
    columns |= {"group": ", ".join(grouped_by), "panel": "".join(panel_columns[-1:])}
    provenance = {
        "columns": {role: column for role, column in columns.items() if column},
        "left_out": left_out,
        "join": None if sheet is None else [sheet.path.name, ", ".join(keys or sources[0][0].columns("bag"))],
        "recipe": _recipe(dataset, table, measured, subject, options),
    }
    return replace(dataset, provenance=provenance)


def _parts(sources: Sources, options: ReadOptions) -> tuple[list[PanelRows], Sources, str | None]:
    """The panels, the sources with each row under its example, and the column that names the examples."""
    table, bags = sources[-1]
    if options.panel is None:
        return [PanelRows("", table, bags, np.arange(len(bags.ids)), options)], sources, None
    if options.model_features is not None and options.model_panels is None:
        raise InputError("The model was fitted without --panel, and reads new files alike. Leave out --panel.")
    subjects, column = find_subjects(sources, options)
    return split_panels(sources, subjects, options), [(home, rows.under(subjects)) for home, rows in sources], column


def _groups(
    sources: Sources, used: list[str], subject: str | None, wanted: BoolArray, options: ReadOptions
) -> list[Fact]:
    """The columns that link examples. A command that does not learn must not fail over one that it was not given."""
    if options.model_features is None or (options.group is not None and "group" not in options.inherited):
        groups = [fact for fact in group_columns(sources, used, options) if fact.column != subject]
        labels_unused = any("label" in table.roles and table.roles["label"] not in used for table, _ in sources)
        return [fact for fact in groups if all(fact.texts) or not (labels_unused and wanted.all())]
    with suppress(InputError):
        return [fact for fact in group_columns(sources, used, options) if all(fact.texts) and fact.column != subject]
    return []


def _features(
    parts: list[PanelRows], used: list[str], facts: dict[str, Fact], options: ReadOptions
) -> tuple[list[list[str]], dict[str, list[str]]]:
    """Each panel's feature columns, and by reason the columns that no panel uses."""
    targets = [np.array(facts[role].texts) for role in ("label", "event") if role in facts]
    features = []
    reasons: dict[str, str] = {}
    for part in parts:
        chosen, why = choose_features(
            part.table, part.bags, part.options, used, [texts[part.owners] for texts in targets]
        )
        features.append(chosen)
        reasons |= why
    anywhere = {column for columns in features for column in columns}
    left_out = by_reason({column: reason for column, reason in reasons.items() if column not in anywhere})
    if left_out:
        cure = "" if options.features or options.model_features else " To use any, list the features with --features."
        parts[0].table.notes.append(f"Not used as features: {described(left_out)}.{cure}")
    return features, left_out


def _as_the_model_has(panels: list[Panel], options: ReadOptions) -> tuple[Panel, ...]:
    """For a saved model, all of its panels in its order. One that no new example has holds no bags."""
    if options.model_panels is None:
        return tuple(panels)
    found = {panel.name: panel for panel in panels}
    return tuple(
        found.get(name) or Panel(name, Bags(np.zeros((1, 1, len(names))))[:0].replaced(features=names), np.arange(0))
        for name, names in options.model_panels.items()
    )


def _point_numbers(measured: list[MeasuredPanel]) -> IntArray | None:
    if len(measured) == 1 or all(one.point_numbers is None for one in measured):
        return measured[0].point_numbers
    return np.concatenate(
        [
            np.concatenate([*map(np.arange, one.panel.bags.sizes)]) if one.point_numbers is None else one.point_numbers
            for one in measured
        ]
    )


def _note_guesses(table: Table, groups: list[Fact], options: ReadOptions) -> list[str]:
    """Say which roles were given unasked, and return the columns of groups among them."""
    if "weight" in table.roles and options.weight is None:
        weight = table.roles["weight"]
        table.notes.append(f'"{weight}" weights the points. If it is a measurement, list it in --features.')
    unasked = [
        fact.column
        for fact in groups
        if fact.column not in map(fact.table.find, asked("group", fact.table.names, options))
    ]
    if options.model_features is None:
        table.notes += [
            f'Bags that share a "{column}" stay on one side of every split. If they need not, give --group none.'
            for column in unasked
        ]
    return unasked


def _recipe(
    dataset: Dataset, table: Table, measured: list[MeasuredPanel], subject: str | None, options: ReadOptions
) -> dict[str, Any]:
    """The options, with all that was settled by looking at these files, for a model to read new files alike."""
    covariates = dataset.examples.covariates
    levels = {
        name: sorted(set(cells[known(cells)].tolist())) for name, cells in covariates.items() if cells.dtype.kind == "U"
    }
    for one in measured:
        levels |= {column: sorted({*levels.get(column, ()), *own}) for column, own in one.levels.items()}
    kind = format_of(next(iter(table.files), table.path))
    weight = None if kind and kind.is_one_bag else table.roles.get("weight")
    settled = {one.panel.name: one.settled for one in measured if one.settled}
    picks_data_set = kind == FCS and not (options.labels and is_workbook(options.labels))
    return replace(
        options,
        weight=options.weight or weight,
        group=options.group or subject or (options.panel and "none"),
        task="regression" if dataset.task == "survival" else dataset.task,
        covariates=list(covariates) or None,
        levels=levels or None,
        n_columns=None if table.named else table.n_columns,
        data_set=options.sheet if picks_data_set else None,
        settled=settled.get("") if options.panel is None else settled or None,
    ).recipe()
