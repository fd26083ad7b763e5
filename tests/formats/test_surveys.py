import json

import pytest

from auvdetect import InputError, InputWarning
from auvdetect.formats.surveys import find_surveys

BOX = "1 0.5 0.5 0.2 0.2\n"
VOC = (
    "<annotation><size><width>10</width><height>10</height></size><object><name>NOMBO</name>"
    "<bndbox><xmin>5</xmin><ymin>5</ymin><xmax>6</xmax><ymax>6</ymax></bndbox></object></annotation>"
)
POSITION = "lat,lon\n50,-4\n"


def coco(*names, boxes=1):
    return json.dumps(
        {
            "images": [{"id": i, "file_name": name, "width": 10, "height": 10} for i, name in enumerate(names)],
            "categories": [{"id": 1, "name": "NOMBO"}],
            "annotations": [{"image_id": 0, "category_id": 1, "bbox": [4, 4, 2, 2]}] * boxes,
        }
    )


@pytest.fixture
def tree(tmp_path):
    def make(*files):
        for item in files:
            for name, text in ({item: "x"} if isinstance(item, str) else item).items():
                (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / "set" / name).write_text(text)
        return tmp_path / "set"

    return make


def listing(surveys):
    return {survey.name: [recording.path.name for recording in survey.recordings] for survey in surveys}


@pytest.mark.parametrize(
    ("image", "label", "text"),
    [
        ("a.jpg", "a.txt", BOX),
        ("A.JPG", "a.Txt", BOX),
        ("a.b.jpg", "a.b.txt", BOX),
        ("a.jpg", "a.jpg.txt", BOX),
        ("e\u0301.jpg", "\xe9.txt", BOX),
        ("a.jpg", "labels/a.txt", BOX),
        ("images/a.jpg", "labels/a.txt", BOX),
        ("Images/train/a.jpg", "Labels/Train/a.txt", BOX),
        ("valid/images/a.jpg", "valid/labels/a.txt", BOX),
        ("obj_train_data/a.jpg", "obj_train_data/a.txt", BOX),
        ("a.jpg", "a.xml", VOC),
        ("JPEGImages/a.jpg", "Annotations/a.xml", VOC),
        ("train/a.jpg", "train/_annotations.coco.json", coco("a.jpg")),
        ("train2017/a.jpg", "annotations/instances_train2017.json", coco("a.jpg")),
        ("images/a.jpg", "result.json", coco("images/a.jpg")),
    ],
)
def test_the_usual_layouts_are_one_survey_from_the_top_or_from_the_images(tree, image, label, text):
    root = tree(image, "desktop.ini", "._a.jpg", {label: text})
    assert [survey.name for survey in find_surveys(root)] == ["set"]
    for start in (root, (root / image).parent, root / image):
        ((recording,),) = [survey.recordings for survey in find_surveys(start)]
        assert (recording.path, recording.labels_path) == (root / image, root / label)
        assert [(box.x0, box.kind) for box in recording.boxes] == [(0.4, "nombo")]


def test_a_folder_of_surveys_shares_its_class_names(tree):
    root = tree(
        "2010/a.jpg", "2015/images/b.jpg", {"2010/a.txt": BOX, "2015/labels/b.txt": BOX, "classes.txt": "rock\nmine"}
    )
    assert listing(find_surveys(root)) == {"2010": ["a.jpg"], "2015": ["b.jpg"]}
    surveys = find_surveys([root / "2015", root / "2010", root / "2010" / "."])
    assert [(survey.name, survey.recordings[0].boxes[0].kind) for survey in surveys] == [
        ("2015", "milco"),
        ("2010", "milco"),
    ]


def test_a_stray_picture_does_not_merge_the_surveys(tree):
    root = tree("map.png", "a/1.jpg", "b/1.jpg", {"a/1.txt": "", "b/1.txt": ""})
    with pytest.warns(InputWarning, match=r"map\.png"):
        assert list(listing(find_surveys(root))) == ["a", "b"]


def test_surveys_of_one_name_are_told_apart(tree):
    root = tree("a/x/1.jpg", "b/x/1.jpg", {"a/x/1.txt": "", "b/x/1.txt": ""})
    assert list(listing(find_surveys([root / "a/x", root / "b/x"]))) == [str(root / "a/x"), str(root / "b/x")]


def test_an_empty_label_file_is_a_negative_and_none_at_all_is_not(tree):
    root = tree("a.jpg", "b.jpg", "c.jpg", "d.xtf", {"a.txt": "", "coco.json": coco("z.jpg", "c.jpg")})
    with pytest.warns(InputWarning, match=r"left out .*b\.jpg, d\.xtf"):
        (survey,) = find_surveys(root)
    assert [(item.path.name, item.boxes) for item in survey.recordings] == [("a.jpg", ()), ("c.jpg", ())]


def test_coco_namesakes_are_told_apart_by_split_or_by_path(tree):
    splits = {
        "annotations/instances_train.json": coco("a.jpg"),
        "annotations/instances_val.json": coco("a.jpg", boxes=2),
    }
    root = tree("images/train/a.jpg", "images/val/a.jpg", splits)
    assert [len(item.boxes) for item in find_surveys(root)[0].recordings] == [1, 2]
    tree(dict.fromkeys(splits, coco("val/a.jpg", "train/a.jpg")))
    assert [len(item.boxes) for item in find_surveys(root)[0].recordings] == [0, 1]


def test_a_run_is_the_names_prefix_or_a_block_of_files(tree):
    names = [f"frame{number}" for number in range(60)] + ["run007_00", "run007_01", "RUN8"]
    root = tree(*(f"{name}.png" for name in names), {f"{name}.txt": "" for name in names})
    runs = [recording.run for recording in find_surveys(root)[0].recordings]
    assert runs == [f"block{number // 10}" for number in range(60)] + ["run007", "run007", "run8"]


def test_a_log_has_its_own_positions_or_those_of_its_survey(tree):
    root = tree("a.xtf", "logs/b.JSF", {"A.Truth.csv": POSITION * 2, "positions.csv": POSITION})
    (survey,) = find_surveys(root)
    assert [(item.run, len(item.positions)) for item in survey.recordings] == [("a.xtf", 2), ("b.JSF", 1)]


def test_reviews_go_to_every_recording_of_their_survey_and_claim_no_empty_seabed(tree):
    root = tree("a/1.xtf", "a/2.png", "a/dive.review.json", "a/dive.review (1).json", "b/3.xtf", {"b/3.csv": POSITION})
    first, second = find_surveys(root)
    assert [(len(item.review_paths), item.labels_path) for item in first.recordings] == [(2, None), (2, None)]
    assert (second.recordings[0].review_paths, second.recordings[0].labels_path) == ((), root / "b/3.csv")


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("missing", "no such"),
        ("notes", "holds no XTF"),
        ("notes/a.txt", "not a log or an image"),
        ("bare", "no labels"),
    ],
)
def test_a_folder_that_gives_nothing_is_an_error_even_among_good_ones(tree, path, words):
    root = tree("notes/a.txt", "bare/a.jpg", "good/a.jpg", {"good/a.txt": BOX})
    with pytest.raises(InputError, match=f"{path}: .*{words}"):
        find_surveys([root / "good", root / path])


def test_the_real_surveys_hold_their_published_counts(data):
    counts = {
        survey.name: (len(survey.recordings), kinds.count("milco"), kinds.count("nombo"))
        for survey in find_surveys(data / "gavia")
        for kinds in [[box.kind for recording in survey.recordings for box in recording.boxes]]
    }
    assert counts == {
        "2010": (105, 7, 4),
        "2015": (28, 57, 52),
        "2017": (11, 9, 1),
        "2018": (114, 20, 14),
        "2021": (18, 17, 0),
        "undated": (74, 0, 0),
    }
