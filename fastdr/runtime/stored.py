"""The version of what fastdr stores: pickled estimators, and the command line's model files."""

# Raise it when a fitted attribute, private or not, changes its name or meaning. Older states are
# then migrated in `Estimator.__setstate__`, and `tests/stored/` gains a folder.
FORMAT = 1


class NewerFormatError(ValueError):
    """What is being loaded was stored by a later version of fastdr."""


def check_format(version: int, what: str) -> None:
    """Refuse a format that this version cannot know."""
    if version > FORMAT:
        raise NewerFormatError(
            f"{what} was stored in format {version}, but this version of fastdr reads formats up "
            f"to {FORMAT}. Upgrade fastdr."
        )
