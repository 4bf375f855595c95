"""Who was followed in a study of times to an event."""

from dataclasses import dataclass

from ..errors import InputError


@dataclass(frozen=True)
class Cohort:
    subject: str | bool | None = None  # the column that names each row's person; False if each row is one
    first_entry: float | None = None  # None without delayed entry, or if it is not known
    changing: tuple[str, ...] = ()  # the predictors that change within some subject
    eventless: tuple[str, ...] = ()  # the names of the strata that have no events

    def __post_init__(self) -> None:
        if not (isinstance(self.subject, str | None) or self.subject is False):
            raise InputError("subject= names a column, as in subject='id', or is False if each row is one person.")
        object.__setattr__(self, "changing", tuple(self.changing))  # A file has lists.
        object.__setattr__(self, "eventless", tuple(self.eventless))

    @property
    def columns(self) -> list[str]:
        return [self.subject] if isinstance(self.subject, str) else []
