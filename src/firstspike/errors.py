"""Errors that name their cause."""


class InputError(ValueError):
    """An image, a file or a setting cannot be used. The message says why."""


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(f'{purpose} needs the "{extra}" extra. In a checkout, run: pip install ".[{extra}]"')
