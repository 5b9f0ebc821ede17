"""Flow cytometry files. Gain and logarithmic amplification are undone, as the standard says; spillover is not."""

from __future__ import annotations

import warnings
from pathlib import Path

import pandas as pd

from wdmm_cli.datasets.readers.cells import tidy
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.table import Table, find_column
from wdmm_cli.errors import InputError, import_extra


def read(path: Path, options: ReadOptions) -> Table:
    flowio = import_extra("flowio", "fcs", "Reading FCS files")
    with warnings.catch_warnings(record=True, action="always") as caught:
        # FlowIO forgives only an end offset that is one byte too far, as several instruments write it.
        sets = flowio.read_multiple_data_sets(str(path), ignore_offset_error=True)
    chosen = find_column([str(count + 1) for count in range(len(sets))], options.sheet or "1")
    if chosen is None:
        raise InputError(f'{path} has no data set "{options.sheet}". Give --sheet a number from 1 to {len(sets)}.')
    events = sets[int(chosen) - 1]
    channels, markers = ([tidy(name) for name in names] for names in (events.pnn_labels, events.pns_labels))
    # Markers are what two panels have in common; the channel that measured one may differ.
    names = [
        marker if marker and markers.count(marker) == 1 and position != events.time_index else channel
        for position, (channel, marker) in enumerate(zip(channels, markers, strict=True))
    ]
    values = events.as_array()
    if len(values) != events.event_count:
        raise InputError(f"{path} holds {len(values):,} of its {events.event_count:,} events. Copy it again.")
    aliases = {channel: name for channel, name in zip(channels, names, strict=True) if channel not in names}
    table = Table(path, pd.DataFrame(values, columns=names), aliases=aliases, unit="event")
    if len(sets) > 1 and not options.sheet:
        table.notes.append(f"Read the first of {len(sets)} data sets. Choose another with --sheet 2.")
    if any("offset" in str(warning.message) for warning in caught):
        table.notes.append("The stated end of the data is one byte off; the events were read from their start.")
    if any("spill" in keyword for keyword in events.text):
        table.notes.append("The spillover matrix is not applied. For compensated values, export them as such.")
    return table
