"""Labels of any type as JSON, and back with their types. Reading builds only the types that are listed here.

A value that JSON lacks is written as `{"$": [type, parts...]}`.
"""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from dateutil import tz

TAG = "$"


class Writer:
    """Turns values into what JSON can hold. One serves a whole file, so that a label is the same throughout it."""

    def __init__(self) -> None:
        self.as_text: dict[Any, str] = {}  # labels of the user's own classes, which only their code could rebuild
        self._texts: set[str] = set()

    def plain(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.number | np.bool_) and not isinstance(value, np.timedelta64):
            value = float(value) if isinstance(value, np.floating) else value.tolist()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, list):
            return [self.plain(item) for item in value]
        if isinstance(value, dict) and all(isinstance(key, str) and key != TAG for key in value):
            return {key: self.plain(item) for key, item in value.items()}
        if parts := _parts(value):
            return {TAG: self.plain(parts)}
        return self._text(value)

    def _text(self, value: Any) -> str:
        """Distinct values get distinct texts."""
        if value not in self.as_text:
            text = str(value)
            self.as_text[value] = f"{text} ({len(self.as_text) + 1})" if text in self._texts else text
            self._texts.add(text)
        return self.as_text[value]


def restored(entry: dict[str, Any]) -> Any:
    """The `object_hook` for `json.loads`."""
    if TAG not in entry:
        return entry
    kind, *parts = entry[TAG]
    return BUILDERS[kind](*parts)


def _parts(value: Any) -> list[Any] | None:
    """The name of a builder, and its arguments. Subclasses come before the classes that they extend."""
    match value:
        case _ if value is pd.NA or value is pd.NaT:
            return ["NA" if value is pd.NA else "NaT"]
        case tuple():
            return ["tuple", *value]
        case frozenset():
            return ["frozenset", *value]
        case dict():
            return ["dict", *value.items()]
        case bytes():
            return ["bytes", value.hex()]
        case complex():
            return ["complex", value.real, value.imag]
        case Decimal():
            return ["decimal", str(value)]
        case Fraction():
            return ["fraction", value.numerator, value.denominator]
        case UUID():
            return ["uuid", value.hex]
        case PurePath():
            return ["path", str(value)]
        case np.datetime64() | np.timedelta64():
            return ["numpy time", value.astype(np.int64), str(value.dtype)]
        case pd.Timestamp():
            return ["timestamp", value.asm8, value.tzinfo and nameable_zone(value.tzinfo, value)]
        case pd.Timedelta():
            return ["duration", value.asm8]
        case pd.Period():
            return ["period", value.ordinal, value.freqstr]
        case pd.Interval():
            return ["interval", value.left, value.right, value.closed]
        case dt.datetime():
            zone = value.tzinfo and nameable_zone(value.tzinfo, value)
            return ["datetime", value.replace(tzinfo=None).isoformat(), zone, value.fold]
        case dt.date():
            return ["date", value.isoformat()]
        case dt.time():
            return ["time", value.isoformat()]
        case dt.timedelta():
            return ["timedelta", value.days, value.seconds, value.microseconds]
        case dt.tzinfo():
            return _zone_parts(value)
    return None


def nameable_zone(zone: dt.tzinfo, moment: dt.datetime) -> dt.tzinfo:
    """The zone; or if another machine could not find it by name, its offset from UTC at that moment."""
    return zone if _zone_parts(zone) else dt.timezone(moment.utcoffset() or dt.timedelta())


def _zone_parts(zone: Any) -> list[Any] | None:
    match zone:
        case ZoneInfo() if zone.key:
            return ["zone", zone.key]
        case dt.timezone():
            return ["offset", zone.utcoffset(None)]
        case tz.tzutc():
            return ["dateutil utc"]
        case tz.tzoffset():
            return ["dateutil offset", zone.tzname(None), zone.utcoffset(None)]
        case tz.tzlocal():
            return ["dateutil local"]
        case tz.tzfile():
            name = str(vars(zone)["_filename"]).rpartition("zoneinfo/")[2]  # pandas knows such a zone by this too
            return None if PurePath(name).is_absolute() or not tz.gettz(name) else ["dateutil zone", name]
        case object(zone=str(name)):  # pytz's
            return ["named zone", name]
    return None


def _dateutil_zone(name: str) -> Any:
    return tz.gettz(ZoneInfo(name).key)  # ZoneInfo refuses a name that leads outside the database of zones.


def _named_zone(name: str) -> Any:
    """The zone that pandas makes of this name: pytz's before version 3, and then the standard library's."""
    return pd.DatetimeTZDtype(tz=ZoneInfo(name).key).tz


def _timestamp(moment: np.datetime64, zone: Any) -> pd.Timestamp:
    return pd.Timestamp(moment) if zone is None else pd.Timestamp(moment, tz="UTC").tz_convert(zone)


def _datetime(text: str, zone: Any, fold: int) -> dt.datetime:
    if name := getattr(zone, "zone", None):  # One of pytz's would get its earliest offset, whatever the date.
        zone = ZoneInfo(name)
    return dt.datetime.fromisoformat(text).replace(tzinfo=zone, fold=fold)


BUILDERS: dict[str, Callable[..., Any]] = {
    "NA": lambda: pd.NA,
    "NaT": lambda: pd.NaT,
    "tuple": lambda *items: items,
    "frozenset": lambda *items: frozenset(items),
    "dict": lambda *items: dict(items),
    "bytes": bytes.fromhex,
    "complex": complex,
    "decimal": Decimal,
    "fraction": Fraction,
    "uuid": UUID,
    "path": Path,
    "numpy time": lambda count, dtype: np.int64(count).view(dtype),
    "timestamp": _timestamp,
    "duration": pd.Timedelta,
    "period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    "interval": pd.Interval,
    "datetime": _datetime,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "timedelta": dt.timedelta,
    "zone": ZoneInfo,
    "named zone": _named_zone,
    "offset": dt.timezone,
    "dateutil utc": tz.tzutc,
    "dateutil offset": tz.tzoffset,
    "dateutil local": tz.tzlocal,
    "dateutil zone": _dateutil_zone,
}
