import numpy as np
import pytest

from auvdetect.pilot import main
from auvdetect.pilot.task import read_task, starting_course
from auvdetect.route import Course
from auvdetect.survey.plans.ways import WayFinder
from benchmarks.pilot.tasks import scenario_of
from tests.survey.lanes import area_file, box


@pytest.fixture
def task_file(tmp_path):
    area_file(tmp_path, box(0, 0, 200, 100))
    area_file(tmp_path, box(0, 0, 20, 20), name="pond.geojson")
    area_file(tmp_path, box(90, 40, 110, 60), name="wreck.geojson")
    area_file(tmp_path, box(900, 0, 990, 100), name="elsewhere.geojson")

    def write(text):
        (tmp_path / "task.toml").write_text(text)
        return tmp_path / "task.toml"

    return write


def test_only_the_area_is_needed_and_it_is_the_operating_area(task_file):
    task = read_task(task_file('area = "area.geojson"'))
    chosen = task.settings
    assert (chosen.goal, chosen.turn_radius_m, chosen.range_m, chosen.second_look) == (0.95, 8, 30, True)
    assert task.water.shape.equals(task.area.shape)
    assert task.water.can_circle(starting_course(task))


@pytest.mark.parametrize("seed", range(100, 110))
def test_a_rehearsal_starts_with_room_to_turn_wherever_drift_puts_the_vehicle(seed):
    task = scenario_of(seed)[1].task
    start, ways = starting_course(task), WayFinder(task.water)
    for believed in start.place + 1.5 * task.water.nav_error_m * np.exp(2j * np.pi * np.arange(6) / 6):
        assert ways.to_place(Course(believed + 3 * start.heading, start.heading), believed) is not None


def test_a_keep_out_zone_is_no_safe_water(task_file):
    task = read_task(task_file('area = "area.geojson"\nkeep_out = "wreck.geojson"'))
    assert task.water.shape.area == pytest.approx(200 * 100 - 20 * 20, rel=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("minutes = 30", "area is missing"),
        ('area = "area.geojson"', "minutes is missing"),
        ('area = "gone.geojson"', "gone.geojson: cannot read the area"),
        ('area = "area.geojson"\ngoal = 95', "line 2: goal must be a number from 0.01 to 0.9999"),
        ('area = "area.geojson"\nminutes = "30"', "line 2: minutes must be a number from 1 to 10000, without quotes"),
        ('area = "area.geojson"\nkeepout = "wreck.geojson"', "did you mean keep_out?"),
        ('[task]\narea = "area.geojson"', "no [sections]"),
        ('area = "pond.geojson"', "no room anywhere to turn"),
        ('area = "area.geojson"\noperating_area = "elsewhere.geojson"', "holds no part of the task area"),
        ('area = "area.geojson"\nbaseline = "old.csv"', "old.csv"),
    ],
)
def test_a_bad_task_is_refused_in_one_line_before_any_socket_is_opened(task_file, capsys, text, message):
    assert main.run([str(task_file(text))]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "task.toml" in line and message in line


def test_the_vehicles_sockets_are_not_opened_to_other_computers_without_keys(task_file, capsys):
    path = task_file('area = "area.geojson"\nminutes = 30')
    assert main.run([str(path), "--routes", "tcp://0.0.0.0:5564"]) == 2
    assert "not a loopback address" in capsys.readouterr().err
