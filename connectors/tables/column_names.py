"""What the names of columns say: which hold times, identities, values and units."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TIME = _words(
    "time timestamp ts datetime date datum zeit zeitstempel zeitpunkt uhrzeit fecha hora heure horodatage tijd tid dato"
    " czas epoch unixtime utc lastchanged lastupdated createdat receivedat messdatum yyyymmdd yyyymmddhh tmstamp"
)
# These hold a time only if their cells are one.
LOOSE_TIME = TIME | _words("t dt tm day tag data ora valid when stamp unix created updated received seen start index")
PLACE = _words(
    "station stations site location loc place device dev deveui node host hostname logger gateway buoy well room plant"
    " machine asset meter origin city model stn standort messstelle estacion stazione mac monitoringlocation"
)
QUANTITY = _words(
    "sensor entity series tag topic metric variable var parameter param field measurement channel key statistic"
)
VALUE = _words("value val reading wert messwert valeur valor valore result datavalue resultvalue")
UNIT = _words("unit units uom unitofmeasure unitofmeasurement einheit unite unidad")
ZONE = _words("tz tzcd zone timezone utcoffset zeitzone")

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")
"""A terminal's colours, control characters and marks of no width."""

_UNIT_TEXT = re.compile(
    r"(?i)(?:[°º] ?[cfk]?|deg(?:rees?)?[ _]?(?:[cfkt]|celsius|fahrenheit)?|celsius|[cf]|%(?: ?rh)?|percent|pp[mbt]|psi"
    r"|[kmµμunchdg]?(?:m|g|l|s|v|a|w|wh|va|var|pa|bar|hz|j|n|mol|ohms?|ω|b|bit|lx|lux)\^?[23²³]?|k|mb|in|inhg|mmhg|ft3?"
    r"|nmi|mph|kph|kts?|knots|rpm|ntu|fnu|psu|cfs|gpm|db[am]?|sec|min|h|hr|d|volts?|amps?|watts?|meters?|counts?)"
)
# What loggers write in the rows under the header, apart from units.
_SUBHEADING = re.compile(r"(?i)ts|rn|avg|tot|smp|min|max|std|wvc|yr|mo|dy|mn|utc|-+|\d+[sdn]|[\[(].*[\])]|unitless")


@lru_cache(maxsize=50_000)
def tokens(name: str) -> tuple[str, ...]:
    """The words of a name, in plain lower case, without what it has in brackets."""
    bare = re.sub(r"[(\[].*", "", name[:200]) or name[:200]
    plain = unicodedata.normalize("NFKD", bare).encode("ascii", "ignore").decode()
    return tuple(re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower()))


@lru_cache(maxsize=50_000)
def key(name: str) -> str:
    return "".join(tokens(name))


def names_time(name: str, words: frozenset[str] = TIME) -> bool:
    return key(name) in words or not words.isdisjoint(tokens(name))


def identity_stem(name: str) -> str:
    """`station` for `Station ID`, `station_name` and `station`; of a nested key, its last part counts."""
    whole = key(name.rpartition("/")[2])
    return re.sub(r"(?<=.)(id|name|no|nr|number|code|index|address)$", "", whole)


def names_identity(name: str) -> bool:
    stem = identity_stem(name)
    if "/" in name:  # `pump/sensor` is a station's column, but `ids/device_id` is a nested key
        return stem in PLACE and stem != key(name.rpartition("/")[2])
    return stem in PLACE or stem in QUANTITY or stem in ("id", "name")


def is_unit(text: str) -> bool:
    return 0 < len(text) < 20 and all(_UNIT_TEXT.fullmatch(part.strip()) for part in text.split("/"))


def is_subheading(cell: str) -> bool:
    """Whether a cell belongs in a row of units rather than in a row of names."""
    return is_unit(cell) or bool(_SUBHEADING.fullmatch(cell[:40]))


def unit_in(name: str) -> str:
    """The unit in a header such as `Level [m]`, `Air (°C)` or `Temp, °F (LGR S/N: 1001)`."""
    found = (part.strip() for part in re.split(r"[,()\[\]]", name[:200].replace("℃", "°C").replace("℉", "°F"))[1:])
    return next((part for part in found if is_unit(part)), "")


def tidy(text: str) -> str:
    """One spelling for a name or a state: composed accents, single spaces, no invisible marks."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


def spelling(word: str) -> str:
    """The same for words that differ only in case or width. Codes of one or two letters keep their case."""
    word = unicodedata.normalize("NFKC", word)
    return word.casefold() if len(word) > 2 or word.lower() in ("on", "no", "ok") else word


def unique_names(names: Iterable[str]) -> list[str]:
    """Blank names become `column N` and repeated ones `name (2)`."""
    taken: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for place, given in enumerate(names, 1):
        name = base = tidy(given) or f"column {place}"
        if name.startswith("^") and name.endswith("$"):  # polars would take it for a pattern of names
            name = base = f"{name} (column {place})"
        while name in taken:
            uses[base] += 1
            name = f"{base} ({uses[base] + 1})"
        taken[name] = None
    return list(taken)
