"""What the name of a column suggests. Where a sensor might have the name too, its cells must agree."""

import re
from collections.abc import Callable
from functools import lru_cache

_DEVICE = "node|sensor|device|station|stn|mote|site"
_PLACE = "dev|location|room|host|entity|machine|meter|turbine|zone|building|asset|logger|topic|mac|serial"
_NUMBER = "id|no|nr|num|number|code"
_NUMBER_OF_DEVICE = rf"(id|nr|num[a-z]*|code)_({_DEVICE}|sta)"  # in the order of French
_POSITION = "lat|latitude|lon|lng|long|longitude|elevation"
_COUNTED = "sample|tick|frame|rec|record|scan|line|packet|message|msg|row"
_QUANTITY = "metric|measure(ment|and)?|quantity|variable|param(eter)?|field|units?|property|element|pollutant"
_OF_READING = r"(.*\.)?_?((sensor|reading|value|data|measurement)_?)?"


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    """`name` in lower case, with one underscore between its words."""
    return re.sub(r"[ _-]+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).lower()


def _names(pattern: str) -> Callable[[str], bool]:
    compiled = re.compile(pattern)
    return lambda name: len(name) < 200 and compiled.fullmatch(_plain(name)) is not None


names_time = _names(
    r"[_@#]*((event|unix|epoch|sample|local|utc|elapsed)_?)?(time|time_?stamp|date|date[_/]?time|ts|epoch)"
    r"(_?(utc|[mun]?s|secs?|seconds|millis|[(\[].*[)\]]))?"
)
names_clock = _names(
    r"(local|utc)?_?(time|hour|hhmm(ss)?|hrmn|(uhr)?zeit|heure|hora)([_(\[]+(utc|local|hhmm(ss)?)[)\]]?)?"
)
mentions_time = _names(r".*((?<!up)(?<!run)(?<!up_)(?<!run_)time|date).*|.*[._](at|ts)|t|ts|sec|seconds?")
may_name_time = _names("t|ts|sec|seconds?|elapsed")  # Ts is also a surface temperature

names_index = _names(
    r"|#|unnamed:_0(\.\d+)?|_index_level_\d+_|level_0|row|row_?(id|n[or])|step"
    r"|index|(.*\.)?(idx|seq(uence)?(_?(n[or]|num(ber)?))?|f_?cnt|millis)"
    r"|(.*\.)?up_?time([_(\[]+(ms|s|secs?|seconds|min|h)[)\]]?)?"
    r"|year|month|day|hour|minute|week_?day|day_?of_?(week|year)|doy"
)
may_name_index = _names(
    r".*\.index|[ikn]|no\.?|nr\.?|zeit|ms|milliseconds|micros(econds)?|(up_?time|elapsed)[_(\[].*"
    rf"|({_COUNTED})s?[_.]*(#|n[or]\.?|num(ber)?|index|count(er)?)?"
)

names_id = _names(
    rf"(.*[_.])?((uu|gu)?id|eui|code|({_DEVICE}|{_PLACE}|event|batch|run|unit|lot|order)[_.]?({_NUMBER})|"
    rf"protocol|version|firmware)|{_NUMBER_OF_DEVICE}"
)
names_flag = _names(r"(.*[_.])?(qc|qa|qf|q?flags?|quality_code)([_.].*)?|(.*\.)?(quality|status|(is_)?valid)")
names_label = _names(
    r"(is_)?(anomaly|attack|outlier|fault)(_?(label|number))?|label|class|change_?point|.*_(type|category)"
)
names_position = _names(rf"(.*\.)?({_POSITION})(_?[(\[].*)?")
may_name_place = _names(rf"(.*\.)?({_POSITION}|depth|height|altitude)(_?[(\[].*)?")

names_device = _names(
    rf"(.*[_.])?({_DEVICE}|{_PLACE})s?[_.]?({_NUMBER}|name|eui)|(.*\.)?({_DEVICE}|{_PLACE})|{_NUMBER_OF_DEVICE}"
)
numbers_device = _names(rf"(.*\.)?({_DEVICE})")  # whole numbers under `room` or `meter` are readings
may_name_device = _names(r"(.*\.)?(id|name|tag|tag_?name|key)")
names_quantity = _names(
    rf"{_OF_READING}({_QUANTITY})(_?(name|code|type))?|{_OF_READING}(metric|parameter)_?id"
)
# These may as well be a radio's channel, the quality of a signal, or `actual` and `estimated`.
may_name_quantity = _names(rf"{_OF_READING}(channel|type|kind|signal)(_?(name|id|code|type))?")
names_value = _names(r"(.*\.)?_?value")
