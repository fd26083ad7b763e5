"""The ROS 2 messages that are read, and their serialised form (CDR), which is the same over DDS and in a bag."""

import struct
from typing import Any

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
        return _Cursor(data).read(kind)
    except struct.error:
        raise ValueError("cut short") from None


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = memoryview(data)[_ENCAPSULATION_BYTES:], 0
        self._order, self._widest = _ENCODINGS[data[1]]

    def read(self, kind: str) -> Any:
        if code := NUMBERS.get(kind):
            return struct.unpack_from(self._order + code, self._data, self._advance(code, 1))[0]
        if fields := MESSAGES.get(kind):
            return {name: self.read(field) for name, field in fields.items()}
        if kind == "string":
            return self.read("uint8[]").tobytes().rstrip(b"\0").decode(errors="replace")
        element, _, size = kind[:-1].partition("[")
        code, count = NUMBERS[element], int(size) if size else self.read("uint32")
        return np.frombuffer(self._data, self._order + code, count, self._advance(code, count))

    def _advance(self, code: str, count: int) -> int:
        size = struct.calcsize("<" + code)
        start = self._at + (-self._at % min(size, self._widest) if count else 0)
        self._at = start + size * count
        return start
