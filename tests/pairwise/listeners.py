"""Listeners that record progress, and can interrupt."""

from contextlib import contextmanager

from wdmm_cli.progress import Listener


class Recorder(Listener):
    def __init__(self):
        self.notes, self.shares = [], {}

    @contextmanager
    def task(self, description, total):
        self.shares[description] = 0.0

        def advance(amount):
            self.shares[description] += amount / total
            if description.startswith("Distances"):
                self.advanced(self.shares[description])

        yield advance

    def advanced(self, share):
        pass

    def note(self, message):
        self.notes.append(message)


class StopsHalfway(Recorder):
    def advanced(self, share):
        if share > 0.5:
            raise KeyboardInterrupt
