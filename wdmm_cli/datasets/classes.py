"""Classes for readers: the one that the others are set against, and how a sentence names one."""

_CONTROLS = {"0", "-", "-1", "control", "ctrl", "false", "healthy", "neg", "negative", "no", "normal", "well"}
_EARLIER = {"baseline", "before", "pre", "untreated"}


def is_control(label: object) -> bool:
    return str(label).lower() in _CONTROLS | _EARLIER


def class_named(label: str, target: str) -> str:
    """A class of the column `target` within a sentence, where a bare code such as 1 would not say what it is."""
    return f"{target} = {label}" if label.lstrip("+-").isdigit() else label
