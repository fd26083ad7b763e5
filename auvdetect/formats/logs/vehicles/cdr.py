"""The ROS 2 messages that are read, and their serialised form (CDR), which is the same over DDS and in a bag."""

import struct
from functools import cache
from typing import Any, NamedTuple

import numpy as np

RAW_SONAR_IMAGE, SIDESCAN = "marine_acoustic_msgs/msg/RawSonarImage", "smarc_msgs/msg/Sidescan"
NAV_SAT_FIX, IMU, RANGE = (f"sensor_msgs/msg/{name}" for name in ("NavSatFix", "Imu", "Range"))
ODOMETRY, FLOAT32, FLOAT64 = "nav_msgs/msg/Odometry", "std_msgs/msg/Float32", "std_msgs/msg/Float64"
GEO_POINT, STRING = "geographic_msgs/msg/GeoPoint", "std_msgs/msg/String"
HEADER = "std_msgs/msg/Header"
_TIME, _STATUS = "builtin_interfaces/msg/Time", "sensor_msgs/msg/NavSatStatus"
_PING_INFO, _IMAGE = "marine_acoustic_msgs/msg/PingInfo", "marine_acoustic_msgs/msg/SonarImageData"
_POINT, _VECTOR, _TURN, _POSE, _TWIST = (
    f"geometry_msgs/msg/{name}" for name in ("Point", "Vector3", "Quaternion", "Pose", "Twist")
)

NUMBERS = {
    "bool": "?", "int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I",
    "float32": "f", "float64": "d",
}  # fmt: skip

# A field's type is a name from here or from NUMBERS, or "string". "[]" after it is a sequence, and "[9]" an array.
MESSAGES: dict[str, dict[str, str]] = {
    _TIME: {"sec": "int32", "nanosec": "uint32"},
    HEADER: {"stamp": _TIME, "frame_id": "string"},
    _PING_INFO: {
        "frequency": "float32", "sound_speed": "float32", "tx_beamwidths": "float32[]", "rx_beamwidths": "float32[]",
    },
    _IMAGE: {"is_bigendian": "bool", "dtype": "uint32", "beam_count": "uint32", "data": "uint8[]"},
    RAW_SONAR_IMAGE: {
        "header": HEADER, "ping_info": _PING_INFO, "sample_rate": "float32", "samples_per_beam": "uint32",
        "sample0": "uint32", "tx_delays": "float32[]", "tx_angles": "float32[]", "rx_angles": "float32[]",
        "image": _IMAGE,
    },
    SIDESCAN: {
        "header": HEADER, "type": "uint8", "time": "uint32", "frequency_id": "uint8", "gain": "int16",
        "decimation": "uint16", "max_duration": "float32", "port_channel": "uint8[]", "starboard_channel": "uint8[]",
    },
    _STATUS: {"status": "int8", "service": "uint16"},
    NAV_SAT_FIX: {
        "header": HEADER, "status": _STATUS, "latitude": "float64", "longitude": "float64", "altitude": "float64",
        "position_covariance": "float64[9]", "position_covariance_type": "uint8",
    },
    GEO_POINT: dict.fromkeys(("latitude", "longitude", "altitude"), "float64"),
    _POINT: dict.fromkeys("xyz", "float64"),
    _VECTOR: dict.fromkeys("xyz", "float64"),
    _TURN: dict.fromkeys("xyzw", "float64"),
    _POSE: {"position": _POINT, "orientation": _TURN},
    _TWIST: {"linear": _VECTOR, "angular": _VECTOR},
    f"{_POSE}WithCovariance": {"pose": _POSE, "covariance": "float64[36]"},
    f"{_TWIST}WithCovariance": {"twist": _TWIST, "covariance": "float64[36]"},
    ODOMETRY: {
        "header": HEADER, "child_frame_id": "string", "pose": f"{_POSE}WithCovariance",
        "twist": f"{_TWIST}WithCovariance",
    },
    IMU: {
        "header": HEADER, "orientation": _TURN, "orientation_covariance": "float64[9]", "angular_velocity": _VECTOR,
        "angular_velocity_covariance": "float64[9]", "linear_acceleration": _VECTOR,
        "linear_acceleration_covariance": "float64[9]",
    },
    RANGE: {
        "header": HEADER, "radiation_type": "uint8", "field_of_view": "float32", "min_range": "float32",
        "max_range": "float32", "range": "float32",
    },
    STRING: {"data": "string"},
    FLOAT32: {"data": "float32"},
    FLOAT64: {"data": "float64"},
}  # fmt: skip

# By the second byte of the encapsulation: the byte order, and the widest alignment. XCDR2 has it at 4.
_ENCODINGS = {0: (">", 8), 1: ("<", 8), 6: (">", 4), 7: ("<", 4)}
_ENCAPSULATION_BYTES = 4


def deserialise(data: bytes, kind: str) -> dict[str, Any]:
    """The fields that `MESSAGES` lists; any after them, which differ between releases of ROS, are passed over.

    Raises ValueError if the bytes are not such a message.
    """
    if len(data) < _ENCAPSULATION_BYTES or data[0] or data[1] not in _ENCODINGS:
        raise ValueError("not CDR")
    try:
        return _read(_layout_of(kind, *_ENCODINGS[data[1]]), memoryview(data)[_ENCAPSULATION_BYTES:], 0)[0]
    except struct.error:
        raise ValueError("cut short") from None


class _Number(NamedTuple):
    form: struct.Struct
    alignment: int


class _Array(NamedTuple):
    """`length` is the number of elements, or for a sequence the number before it that states that."""

    dtype: np.dtype[Any]
    alignment: int
    length: int | _Number
    is_text: bool


# A message's fields by name. One that is a message itself has a layout of its own.
_Layout = dict[str, "_Number | _Array | _Layout"]


@cache
def _layout_of(kind: str, order: str, widest: int) -> _Layout:
    """Worked out once, as a bridge reads some 70 messages a second."""

    def number(name: str) -> _Number:
        form = struct.Struct(order + NUMBERS[name])
        return _Number(form, min(form.size, widest))

    layout: _Layout = {}
    for name, field in MESSAGES[kind].items():
        if field in NUMBERS:
            layout[name] = number(field)
        elif field in MESSAGES:
            layout[name] = _layout_of(field, order, widest)
        else:
            element, _, size = ("uint8[]" if field == "string" else field)[:-1].partition("[")
            length = int(size) if size else number("uint32")
            dtype = np.dtype(order + NUMBERS[element])
            layout[name] = _Array(dtype, number(element).alignment, length, is_text=field == "string")
    return layout


def _read(layout: _Layout, data: memoryview, at: int) -> tuple[dict[str, Any], int]:
    """The fields that begin at or after byte `at`, and the byte after them."""
    fields: dict[str, Any] = {}
    for name, field in layout.items():
        if isinstance(field, _Number):
            at += -at % field.alignment
            (fields[name],) = field.form.unpack_from(data, at)
            at += field.form.size
        elif isinstance(field, _Array):
            fields[name], at = _read_array(field, data, at)
        else:
            fields[name], at = _read(field, data, at)
    return fields, at


def _read_array(field: _Array, data: memoryview, at: int) -> tuple[Any, int]:
    count = field.length
    if isinstance(count, _Number):
        at += -at % count.alignment
        at, count = at + count.form.size, int(count.form.unpack_from(data, at)[0])
    if count:
        at += -at % field.alignment
    values = np.frombuffer(data, field.dtype, count, at)
    return values.tobytes().rstrip(b"\0").decode(errors="replace") if field.is_text else values, at + values.nbytes
