"""From files to a `Survey`. Start at `loader.SurveyLoader`, which every command that takes dives goes through.

runner      searches logs and images, on one core or several
duplicates  keeps a recording that is given twice from being searched twice
journals    reads what a vehicle stored
lists       reads exported lists, which can serve as baselines
planting    searches logs with reference mines planted in them, for `assess` and `plan`
summary     says what a run found and what it did not search
"""
