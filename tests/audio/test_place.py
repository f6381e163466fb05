import json

import pandas as pd
import pytest

from harken.errors import HarkenError, UsageError
from harken.sites.placing import apply_rules, event_times
from harken.sites.rules import SiteRules
from harken.sites.site import Site
from harken.sites.times import local_times


def place(rules=None, **columns):
    rows = pd.DataFrame({"status": "done", "duration_s": 60.0, "effort_s": 60.0, **columns})
    return apply_rules(rows, rules or SiteRules())


def rules_from(tmp_path, text, **zones):
    (tmp_path / "sites.csv").write_text(text, encoding="utf-8")
    return SiteRules.build({"sites": tmp_path / "sites.csv", **zones})


def at(*clocks):
    return [f"2023-04-05T{clock}" for clock in clocks]


def test_the_site_is_the_first_folder_and_no_zone_is_assumed():
    files = place(
        SiteRules(timezone="UTC-5"), path=["a/card/1.wav", "2.wav"], start_time=[*at("06:00:00"), ""]
    )
    assert files["site"].tolist() == ["a", ""]
    assert files["start_time"].tolist() == [*at("06:00:00"), ""]
    assert local_times(files["start_time"], files["timezone"]).isna().all()


@pytest.mark.parametrize(
    ("zone", "offset"),
    [
        ("UTC", "+00:00"),
        ("utc-5", "-05:00"),
        ("UTC-0:30", "-00:30"),
        ("+0545", "+05:45"),
        ("Europe/Oslo", "+02:00"),
    ],
)
def test_the_clock_zone_applies_only_where_none_is_stated(zone, offset):
    rules = SiteRules.build({"clock_zone": zone})
    files = place(rules, path=["a", "b"], start_time=at("06:00:00.250000", "06:00:00-03:00"))
    assert files["start_time"].tolist() == at(f"06:00:00.250000{offset}", "06:00:00-03:00")
    assert files["timezone"].tolist() == ["", ""]


@pytest.mark.parametrize("zone", ["EST", "5", "UTC+25", "Mars/Olympus", "America/", "../etc/x"])
def test_wrong_zones(zone):
    with pytest.raises(UsageError, match=r"`timezone`: .* is not a time zone"):
        SiteRules.build({"timezone": zone})


def test_a_repeated_hour_is_not_guessed():
    files = place(SiteRules(clock_zone="Europe/Oslo"), path=["a"], start_time=["2023-10-29T02:30:00"])
    assert files["start_time"].item() == "2023-10-29T02:30:00"
    assert files["reason"].item().startswith("no zone")


def test_local_times():
    times = local_times(pd.Series(at("02:00:00+00:00", "02:00:00+00:00")), pd.Series(["America/Lima", ""]))
    assert times.tolist() == [pd.Timestamp("2023-04-04 21:00"), pd.NaT]


def test_event_times():
    starts = pd.Series([*at("23:59:59-05:00", "06:00:00.250000"), "", None], index=[7, 7, 2, 1])
    times = event_times(starts, pd.Series([1.5, 0.1, 3, 3]))
    assert times.tolist() == ["2023-04-06T00:00:00.500-05:00", "2023-04-05T06:00:00.350", "", ""]
    assert times.index.equals(starts.index)


def test_empty_tables():
    files = apply_rules(pd.DataFrame(), SiteRules("UTC", "UTC", (Site("a", device="1"),)))
    assert files.empty
    assert event_times(files["start_time"], files["duration_s"]).empty


def test_sites_supply_what_files_lack(tmp_path):
    rules = rules_from(
        tmp_path,
        "Site;Folder;Device;Lat;Lon;Elevation (m);Clock zone;Time zone\n"
        "Ridge;;;9,5;-84,25;1200;UTC-6;America/Costa_Rica\n"
        "Pond;2023\\Card A\\;;;;;;\nMarsh;;00AB;1;2;;;\nMarsh;;MARSH2;;;;;\n",
        clock_zone="UTC",
    )
    assert SiteRules.from_json(json.loads(json.dumps(rules.to_json()))) == rules
    files = place(
        rules,
        path=["ridge/x/1.wav", "2023/Card A/2.wav", "Ridge2/3.wav", "4.wav", "x/MARSH2_5.wav", "Ridge/6.wav"],
        device=["", "", "", "ab", "", "00AB"],
        latitude=[None] * 5 + [8.0],
        longitude=[None] * 5 + [-83.0],
        start_time="2023-04-05T06:00:00",
    )
    assert files["site"].tolist() == ["Ridge", "Pond", "Ridge2", "Marsh", "Marsh", "Ridge"]
    assert files["longitude"].fillna(0).tolist() == [-84.25, 0, 0, 2, 2, -83]
    assert files["start_time"].str[-6:].tolist() == ["-06:00", *["+00:00"] * 4, "-06:00"]
    assert files.loc[0, ["elevation_m", "timezone"]].tolist() == [1200, "America/Costa_Rica"]
    causes = files["reason"].str.partition(":")[0].tolist()
    assert causes == ["", "", "not in the sites table", "", "", "sites disagree"]
    assert files["reason"].str.contains("far from its site").tolist() == [False] * 5 + [True]


def test_a_site_has_one_spelling_and_one_elevation_which_may_be_in_feet(tmp_path):
    rules = rules_from(tmp_path, "site,device,lat,lon,Elevation (ft)\nNorth,1,9,-84,1000\nnorth,2,,,\n")
    assert [(site.site, site.elevation_m) for site in rules.sites] == [("North", 304.8)] * 2


def test_a_device_that_moved_needs_its_folder(tmp_path):
    rules = rules_from(tmp_path, "site,folder,device\nA,may,7\nB,june,7\nC,june,8\n")
    files = place(rules, path=["may/1.wav", "june/1.wav", "june/2.wav", "july/1.wav"], device=list("7787"))
    assert files["site"].tolist() == ["A", "B", "C", "july"]
    assert files["reason"].tolist() == ["", "", "", "fits more than one site: A, B"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("folder,latitude\na,1\n", "no column 'site'"),
        ("site,folder\n", "lists no sites"),
        ("site,lat,lon\na,1,2\nb,120,2\n", "line 3: lat '120' is not from -90 to 90"),
        ("site,lat,lon\na,1,\n", "has no longitude"),
        ("site,timezone\na,CST\n", "line 2: timezone 'CST' is not a time zone"),
        ("site,UTC offset\na,-5\n", "'UTC offset', which is not read"),
        ("site,folder\na,x\nb,X\n", "line 3: site 'b' has the same folder"),
        ("site,folder\na,D:\\cards\\a\n", "is a full path"),
        ("site,device\na,2.40435E+15\n", "rounded by a spreadsheet"),
    ],
)
def test_faulty_sites_tables(tmp_path, text, message):
    with pytest.raises(HarkenError, match=message):
        rules_from(tmp_path, text)


def test_overlap_is_counted_once_for_each_recorder():
    clocks = ["060000", "060050", "060140", "060010", "060010"]
    prefixes = ["a/X", "a/X", "a/X", "a/Y", "a/card2/X"]
    files = place(
        path=[f"{prefix}_20230405_{clock}.wav" for prefix, clock in zip(prefixes, clocks, strict=True)],
        start_time=at(*(f"{c[:2]}:{c[2:4]}:{c[4:]}" for c in clocks)),
    )
    assert files["effort_s"].tolist() == [60, 50, 50, 60, 60]
    assert files["reason"].str.startswith("overlaps").tolist() == [False, True, True, False, False]


def test_equal_names_from_two_devices_do_not_overlap():
    files = place(path=["a/1/x.WAV", "a/2/x.WAV"], device=["1", "2"], start_time=at("06:00:00") * 2)
    assert files["effort_s"].tolist() == [60, 60]


def test_a_copy_counts_once_but_pieces_with_one_header_all_count():
    files = place(path=["a/x.WAV", "a/copy/x.flac", "a/x_2.WAV"], device="1", start_time=at("06:00:00") * 3)
    assert files["effort_s"].tolist() == [60, 0, 60]
    assert files["reason"][2].startswith("same start")


def test_a_dead_file_covers_nothing():
    files = place(path=["a/1", "a/2"], device="1", effort_s=[0, 60], start_time=at("06:00:00", "06:00:30"))
    assert files["effort_s"].tolist() == [0, 60]
