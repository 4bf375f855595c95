"""Who was followed in a study of times to an event."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cohort:
    subject: str | bool | None = None  # the column that names each row's person; False if each row is one

    @property
    def columns(self) -> list[str]:
        return [self.subject] if isinstance(self.subject, str) else []
