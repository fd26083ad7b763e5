"""Label files as editors, spreadsheets and labelling tools save them."""

import json
import re
import warnings
from dataclasses import astuple

import numpy as np
import pytest
from PIL import Image

from auvdetect import InputError, InputWarning
from auvdetect.formats.surveys import find_surveys
from firmware_sim import simulate

BOXES = [(0.125, 0.2, 0.375, 0.4, "milco", False), (0.5, 0.5, 0.75, 0.9, "nombo", False)]
YOLO = "0 0.25 0.3 0.25 0.2\n1 0.625 0.7 0.25 0.4\n"
VOC = """<?xml version="1.0" encoding="UTF-8"?>
<annotation><folder>é</folder><size><width>64</width><height>100</height></size>
<object><name>MILCO</name><bndbox><xmin>9</xmin><ymin>21</ymin><xmax>24</xmax><ymax>40</ymax></bndbox></object>
<object><name>NOMBO</name><bndbox><xmin>33</xmin><ymin>51</ymin><xmax>48</xmax><ymax>90.0</ymax></bndbox></object>
</annotation>
"""
COCO = json.dumps(
    {
        "images": [{"id": 7, "file_name": "a.png", "width": 64, "height": 100}],
        "categories": [{"id": 0, "name": "everything"}, {"id": 1, "name": "NOMBO"}, {"id": 2, "name": "MILCO"}],
        "annotations": [
            {"image_id": 7, "category_id": 2, "bbox": [8, 20, 16, 20]},
            {"image_id": 7, "category_id": 1, "bbox": [32, 50, 16, 40]},
        ],
    },
    indent=1,
)
POSITIONS = [(50.5, -4.25, 3.0, "milco"), (-33.125, 151.75, 5.5, "nombo")]
CSV = "name,lat,lon,kind,radius_m\népave,50.5,-4.25,mine,3\nb,-33.125,151.75,rock,5.5\n"
CLEAN = {"a.txt": YOLO, "a.xml": VOC, "coco.json": COCO, "a.positions.csv": CSV}


@pytest.fixture
def labels(tmp_path):
    """Writes label files beside a.png, or beside a.xtf if they are CSV, and gives what is read from them."""

    def read(files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        if any(name.endswith(".csv") for name in files):
            (tmp_path / "a.xtf").touch()
        else:
            Image.new("L", (64, 100)).save(tmp_path / "a.png")
        ((recording,),) = [survey.recordings for survey in find_surveys(tmp_path)]
        return [pytest.approx(astuple(item)) for item in recording.boxes + recording.positions]

    return read


SAVINGS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "doubled cr": lambda text: text.replace("\n", "\r\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows": lambda text: text.encode("cp1252"),
    "upper": lambda text: text.upper().replace("<?XML", "<?xml").encode(),
    "lower": lambda text: text.lower().encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", CLEAN)
def test_encoding_line_end_and_case_do_not_matter(labels, name, saving):
    assert labels({name: SAVINGS[saving](CLEAN[name])}) == (POSITIONS if name.endswith("csv") else BOXES)


@pytest.mark.parametrize(
    "text",
    [
        YOLO.replace(" ", "\t"),
        YOLO.replace(" ", " \xa0 "),
        YOLO.replace(" ", ","),
        YOLO.replace(" ", ", "),
        YOLO.replace(".", ","),
        YOLO.replace(".", ",").replace(" ", ";"),
        YOLO.replace("\n", " 0.87\n"),
        YOLO.replace("1 0", "1.0 0").replace("0.25", "2.5e-1"),
        "# made by hand\nclass cx cy w h\n" + YOLO.replace("\n", " # a note\n"),
        'MILCO 0.25 0.3 0.25 0.2\n"1","0,625","0,7","0,25","0,4"\n',
        "0 0.125 0.2 0.375 0.25 0.3 0.4\n1 0.5 0.5 0.75 0.5 0.75 0.9 0.5 0.9 0.99\n",
    ],
)
def test_yolo_lines_in_other_spellings(labels, text):
    assert labels({"a.txt": text}) == BOXES


def test_a_box_is_cut_to_the_image(labels):
    assert labels({"a.txt": "0 0.95 0.0 0.2 0.2"}) == [(0.85, 0, 1, 0.1, "milco", False)]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("0 0.5 0.5 0.1", "four numbers"),
        ("0 0.5 0.5 0.1 nan", "four numbers"),
        ("0 32 50 10 10", "not pixels"),
        ("0,0,5,0,5,0,1,0,1", "not pixels"),
        ("0 0.5 0.5 0 0.1", "no width"),
        ("0 1.4 0.5 0.1 0.1", "outside"),
        ("0.5 0.5 0.1 0.1 0", "class must come first"),
        ("2 0.5 0.5 0.1 0.1", "classes.txt"),
    ],
)
def test_a_bad_yolo_line_is_named(labels, line, words):
    with pytest.raises(InputError, match=rf"a\.txt: line 4: .*{words}"):
        labels({"a.txt": f"{YOLO}\n{line}\n"})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classes.txt", "NOMBO\nMILCO\n"),
        ("Classes.TXT", "\ufeffnon-mine\r\nMine-like\r\n\r\n"),
        ("classes.txt", "1: mines\n0: rocks\n"),
        ("obj.names", "NonMine\nUXO"),
        ("data.yaml", "nc: 2\nnames: ['nombo', 'milco']\n"),
        ("data.yaml", "Names:\n\t0: no\n\t1: target  # the mines\n"),
        ("dataset.yml", "names:\n- other object\n- cylinder\n"),
    ],
)
def test_class_names_decide_the_kind(labels, name, text):
    assert [box.expected[4] for box in labels({"a.txt": YOLO, name: text})] == ["nombo", "milco"]


def test_an_unknown_class_is_another_object_with_one_warning_unless_it_is_the_only_one(labels):
    with pytest.warns(InputWarning, match="'wreck' is taken as NOMBO") as caught:
        assert labels({"a.txt": YOLO * 2, "classes.txt": "mine\nwreck"}) == BOXES * 2
    assert len(caught) == 1
    assert labels({"a.txt": YOLO.split("\n")[0], "classes.txt": "thing"}) == BOXES[:1]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.txt": YOLO, "classes.txt": "mine"}, r"a\.txt: line 2: class 1 is not in .*classes\.txt"),
        ({"a.txt": YOLO, "data.yaml": "nc: 2\nnames: [a, b\nx: ["}, r"data\.yaml: line 3: not valid YAML"),
        ({"a.txt": YOLO, "data.yaml": "names: 3"}, r"data\.yaml: names must be a list"),
        ({"a.txt": b"PK\x03\x04\x14\0\0"}, r"a\.txt: not a text file"),
        ({"a.xml": VOC.replace("<xmax>48", "<xmax>x")}, r"a\.xml: line 4: an object needs"),
        ({"a.xml": VOC.replace("<xmax>48", "<xmax>480")}, r"a\.xml: line 4: the box lies outside"),
        ({"a.xml": VOC.replace("</size>", "")}, r"a\.xml: line 5: not valid XML"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>'}, r"a\.xml: XML entity"),
        ({"coco.json": COCO.replace('"id": 7,', '"id": 7')}, r"coco\.json: line 5: not valid JSON"),
        ({"coco.json": COCO.replace('"id": 7', '"id": 8')}, r"coco\.json: annotation 1: its image_id"),
        ({"coco.json": COCO.replace('"id": 1', '"id": 5')}, r"coco\.json: annotation 2: its category_id"),
        ({"coco.json": COCO.replace("32,", "null,")}, r"coco\.json: annotation 2: bbox"),
        ({"coco.json": COCO, "old.json": COCO.replace("32,", "30,")}, r"coco\.json and .*old\.json: a\.png is listed"),
    ],
)
def test_a_bad_label_file_is_named_with_the_place(labels, files, words):
    with pytest.raises(InputError, match=words):
        labels(files)


def test_a_missing_size_is_taken_from_the_image(labels, tmp_path):
    assert labels({"a.xml": re.sub("<size>.*</size>", "", VOC)}) == BOXES
    (tmp_path / "a.xml").unlink()
    assert labels({"coco.json": COCO.replace('"width": 64', '"width": 0')}) == BOXES


def test_xml_and_json_of_other_kinds_are_not_labels(labels):
    windows = COCO.replace("a.png", r"C:\\frames\\A.PNG").replace('"image_id": 7', '"image_id": "7"')
    assert labels({"a.xml": "<PAMDataset/>", "notes.json": "{not json", "coco.json": windows}) == BOXES


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", "\t"),
        CSV.replace(",", "  "),
        CSV.replace(",", " | "),
        "sep=;\n" + CSV.replace(",", ";"),
        "Targets by lat and lon\n,,,,\n" + CSV + ",,,,\n# end\n",
        "# " + CSV,
        CSV.replace("\né", "\n,[deg],[deg],,[m]\né") + "Total,17.375,147.5,,8.5\n",
        CSV.replace("\nb,", "\nname,lat,lon,kind,radius_m\nb,"),
        CSV.replace("épave", '"one, two,\nthree, four, lines"').replace("50.5", '"50,5"'),
        "Longitude (deg),Latitude (deg),Mine-like,Length (m),Width (m)\n-4.25,50.5,TRUE,,\n151.75,-33.125,no,7,2 m\n",
        "lat;lon;class;radius\n50°30'N;4°15'00\"W;MILCO;3\nS 33 07,5;151.75 E;NOMBO;5,5\n",
        "lat,lon,verdict,score,length_m\n50.5,355.75,mine-like,1,2\n1,1,false-alarm,1,2\n-33.125,151.75,other-object,1,7\n",
    ],
)
def test_positions_in_other_spellings(labels, text):
    assert labels({"a.csv": text}) == POSITIONS


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("50.5,-4.25\n", "line 1: no header"),
        ("easting,northing\n500000,5538630\n", "line 1: no header"),
        ("lat,lon,latitude\n1,2,3\n", "line 1: more than one column gives lat"),
        ("lat,lon\n\n50,5,-4,25\n", "line 3: 4 values under 2 .* semicolons"),
        ("lat,lon\n151.75,-33.125\n", "line 2: lat must be degrees"),
        ("lat,lon\n5030.0,4.25\n", "line 2: lat must be degrees"),
        ("lat,lon\n4.25W,50.5N\n", "line 2: lat must be degrees"),
        ("lat,lon\n-50N,4\n", "line 2: lat must be degrees"),
        ("lat,lon\n50.5\n", "line 2: lon is missing"),
        ("lat,lon,mine_like\n50,4,maybe\n", "line 2: mine_like must be"),
        ("lat,lon,radius_m\n50,4,-1\n", "line 2: radius_m must be"),
        ('lat,lon,note\n50,4,"open\n51,5,b\n', "line 2: a quotation mark"),
    ],
)
def test_a_bad_position_is_named_with_its_line(labels, text, words):
    with pytest.raises(InputError, match=rf"a\.positions\.csv: {words}"):
        labels({"a.positions.csv": text})


@pytest.mark.parametrize("header", ["id,ping,score,lat,lon", "time,lat,lon,heading", "time,lat,lon,altitude_m"])
def test_detections_and_navigation_beside_a_log_are_not_its_labels(labels, header):
    with pytest.raises(InputError, match="no labels"):
        labels({"a.csv": header + "\n" + ",".join("1" * len(header.split(",")))})


def test_the_simulators_truth_is_a_file_of_positions(tmp_path):
    mission = simulate(tmp_path / "dive.xtf", minutes=0.5, seabed="rocky", samples=128, mines_per_km2=4000)
    (recording,) = find_surveys(tmp_path)[0].recordings
    assert [(known.lat, known.lon, known.kind) for known in recording.positions] == [
        pytest.approx((item.lat, item.lon, "milco" if item.mine_like else "nombo"), abs=1e-7) for item in mission.truth
    ]
    assert {known.kind for known in recording.positions} == {"milco", "nombo"}


@pytest.mark.parametrize("name", [*CLEAN, "data.yaml"])
def test_mutated_label_files_give_labels_or_one_clear_line(labels, tmp_path, name):
    rng = np.random.default_rng(0)
    pieces = [*'",;\n \t-.:[]{}<>&*?\0', "1e999", "9" * 5000, "null", "[]", "\ud7ff", "\u0663", "\xb2"]
    for _ in range(120):
        text = list(CLEAN.get(name, "names:\n  0: milco\n  1: [nombo]\n"))
        for at in rng.integers(len(text), size=rng.integers(1, 4)):
            text[at] = pieces[rng.integers(len(pieces))] if rng.random() < 0.7 else ""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", InputWarning)
                found = labels({name: "".join(text)} | ({"a.txt": YOLO} if name == "data.yaml" else {}))
        except InputError as error:
            assert str(error).startswith(str(tmp_path)) and "\n" not in str(error)
        else:
            assert all(np.isfinite([v for v in item.expected if not isinstance(v, str)]).all() for item in found)


def coco_of(categories, *annotations):
    boxes = [{"image_id": 0, "category_id": 1, "bbox": [8, 20, 16, 20]} | changes for changes in annotations]
    return {
        "c.json": json.dumps(
            {"images": [{"id": 0, "file_name": "a.png"}], "categories": categories, "annotations": boxes}
        )
    }


@pytest.mark.parametrize("root", ["objects", "object", "rocks-and-mines"])
def test_a_sole_class_under_a_root_category_is_milco(labels, root):
    categories = [
        {"id": 0, "name": root, "supercategory": "none"},
        {"id": 1, "name": "object", "supercategory": f" {root.title()}"},
    ]
    assert labels(coco_of(categories, {})) == BOXES[:1]


def test_a_parent_category_that_labels_something_is_a_class(labels):
    categories = [{"id": 0, "name": "mine"}, {"id": 1, "name": "object", "supercategory": "mine"}]
    with pytest.warns(InputWarning, match="taken as NOMBO"):
        assert labels(coco_of(categories, {"category_id": 0}, {})) == [BOXES[0], (*BOXES[0][:4], "nombo", False)]


@pytest.mark.parametrize(
    ("flag", "ignored"), [(1, True), (True, True), ("1", True), (0, False), ("0", False), ("", False)]
)
def test_crowds_and_difficult_objects_are_marked_as_ignored(labels, flag, ignored):
    expected = (*BOXES[0][:5], ignored)
    assert labels(coco_of([{"id": 1, "name": "mine"}], {"iscrowd": flag}, {"ignore": flag})) == [expected] * 2
    assert labels({"a.xml": VOC.replace("MILCO</name>", f"MILCO</name><difficult>{flag}</difficult>")}) == [
        expected,
        BOXES[1],
    ]


@pytest.mark.parametrize(
    ("edges", "pixels"),
    [
        ((1, 1, 64, 100), (0, 0, 64, 100)),
        ((10, 10, 20, 10), (9, 9, 20, 10)),
        ((20, 30, 10, 10), (9, 9, 20, 30)),
        ((0, 0, 5, 0), (0, 0, 5, 1)),
    ],
)
def test_voc_edges_count_from_one_and_are_inside_the_box(labels, edges, pixels):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*edges)
    text = f"<annotation><object><name>mine</name><bndbox>{box}</bndbox></object></annotation>"
    assert labels({"a.xml": text}) == [(*np.divide(pixels, (64, 100, 64, 100)), "milco", False)]
