from pathlib import Path

ROOT = Path(__file__).parents[2]


def pins(name):
    return {line.split(";")[0].strip() for line in (ROOT / name).read_text().splitlines() if "==" in line}


def test_the_vehicle_gets_the_versions_that_are_tested():
    assert len(pins("deploy/vehicle.txt")) == 5
    assert pins("deploy/vehicle.txt") <= pins("requirements.lock")
