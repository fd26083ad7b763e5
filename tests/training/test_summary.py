from auvdetect.training.summary import summary

FIGURES = {
    "frames": 2,
    "objects": 4,
    "milco": 0,
    "pd": {"1": 0.75},
    "pd_interval": {"1": (0.5, 1.0)},
    "pd_milco": {"1": None},
    "pd_milco_interval": {"1": None},
    "pd_per_km2": None,
    "by_range": [],
    "at_threshold": {"pd": 0.5, "false_alarms_a_frame": 0.0, "false_alarms_per_km2": None, "not_reviewed": 0},
    "candidate_recall": 1.0,
    "auc": None,
    "tpr": None,
    "fpr": None,
}


def test_a_surveys_name_is_printed_as_it_is_on_one_line():
    name = "[red]bay[/red] :smile: " + "north " * 30 + "end"
    lines = summary({"surveys": {name: FIGURES}, "pooled": FIGURES, "incomplete": []}).splitlines()
    assert lines[2] == f"{name}  2       4        0.75 (0.50-1.00)"
