import json

from auvdetect.onboard import measure


def test_bench_accounts_for_every_stage(cli, monkeypatch):
    monkeypatch.setattr(measure, "CHECK_SWATHS", 40)
    result = json.loads(cli("bench", "--json")[1])
    assert (result["pings"], result["detections"]) == (1280, 5)
    assert len(result["stage_ms"]) == 12
    assert min(result["stage_ms"].values()) > 0
    assert "time for a swath, by stage" in cli("bench")[1]
