import html
import re
from collections import Counter
from dataclasses import replace
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_runs import document, figures, make_run
from matplotlib import font_manager
from matplotlib.text import Text
from PIL import Image

import pipeline
from pipeline.errors import PipelineError
from pipeline.report import preload, write_page
from pipeline.report.drawing import style
from pipeline.text import shortened
from support import QUICK

HEADLINE = [make_run(name, sse=n + 1, rmse=20 - n) for n, name in enumerate(["a", "b", "c"])]
KEYS = ("optimizer.momentum", "optimizer.weight_decay")
BASIC = {"sse", "test_error", "predictions", "error_bands"}


def grid(names, rates=(0.0001, 0.001, 0.01, 0.1, 1.0), **more):
    return [
        make_run(
            name,
            seed,
            lr=lr,
            sse=(1 + n) * decay / lr**0.3,
            rmse=10 + n + seed,
            diverged=lr == 1 and seed <= n,
            params={"optimizer.decay": decay},
            **more,
        )
        for n, name in enumerate(names)
        for lr in rates
        for decay in (0.9, 0.999)
        for seed in range(2)
    ]


def drawn_texts(figure):
    """Each text that a drawing pass puts on the page, with its box in pixels."""
    found, draw = [], Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            found.append((text.get_text(), text.get_window_extent(renderer)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.draw_without_rendering()
    return found


SWEEPS = {
    "one run": (HEADLINE[:1], BASIC),
    "three runs": (HEADLINE, BASIC | {"speed"}),
    "partly diverged grid": (
        grid("abc"),
        BASIC | {"speed", "sensitivity_lr", "sensitivity_decay", "heat_map_lr_decay"},
    ),
    "all diverged": ([make_run(n, diverged=True, curve=[5, 1e9][:n]) for n in range(3)], {"sse"}),
    "thirty costs": (
        [make_run(f"schedule_free_adamw_{n}", sse=1 + n, cost=1 + n) for n in range(30)],
        BASIC | {"speed", "sse_by_cost", "speed_by_cost"},
    ),
    "long names": (
        [
            make_run(
                f"{'W' * 50} {n}",
                data={"targets": ["x" * 200, "$a_1"]},
                measured=[[0, 1e-9], [3e12, 2e-9]],
                rmse=1e-10,
            )
            for n in range(2)
        ],
        {"sse", "test_error", "predictions_1", "predictions_2", "speed"},
    ),
    "long settings": (
        [
            make_run(f"schedule_free_adamw_{n}", lr=lr, sse=n + lr, params=dict.fromkeys(KEYS, lr))
            for n in range(2)
            for lr in (0.001, 0.01, 0.1, 0.3)
        ],
        BASIC | {"speed", "sensitivity_lr", *(f"sensitivity_{key[10:]}" for key in KEYS)},
    ),
    "batch sizes": (
        [make_run(cost=n, sse=n, params={"train.batch_size": 36 // n}) for n in (1, 9)],
        BASIC | {"speed", "sensitivity_train_batch_size"},
    ),
    "splits": (
        [make_run(data_hash=str(n), params={"data.split_seed": n}) for n in range(3)],
        {"sse", "test_error_by_split"},
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sweep", SWEEPS)
def test_a_sweep_gets_its_figures_with_no_text_clipped_or_overlapping(sweep):
    runs, expected = SWEEPS[sweep]
    with matplotlib.rc_context({"font.size": 20, "figure.autolayout": True}):  # the user's style
        before = matplotlib.rcParams.copy()
        made = figures(runs)
        assert dict.__eq__(matplotlib.rcParams, before)
        assert set(made) == expected
        for name, figure in made.items():
            texts = drawn_texts(figure)
            assert len(texts) > 3
            for text, box in texts:
                assert figure.bbox.count_contains(box.corners()) == 4, (name, text)
            for (one, box), (other, other_box) in combinations(texts, 2):
                assert not box.overlaps(other_box), (name, one, other)


@pytest.mark.parametrize("optimizers", [1, 9])
def test_round_numbers_on_an_axis_stay_level(optimizers):
    runs = [make_run(str(n), curve=np.geomspace(9, 1, 1000)) for n in range(optimizers)]
    labels = figures(runs)["sse"].axes[-1].get_xticklabels()
    assert len(labels) > 1
    assert {label.get_rotation() for label in labels} == {0}


def test_the_curve_is_the_median_and_a_stopped_run_keeps_its_last_value():
    curves = [[9, 8, 7, 6], [9, 5], [9, 4, 3, 2], [9, 7, 6, 5.5], [9, 1]]
    runs = [make_run(seed=n, curve=curve, diverged=n == 4) for n, curve in enumerate(curves)]
    [line] = figures(runs)["sse"].axes[0].lines
    padded = [curves[0], [9, 5, 5, 5], curves[2], curves[3], [9, 1, np.inf, np.inf]]
    np.testing.assert_allclose(line.get_ydata(), np.median(padded, axis=0))


def test_speed_is_the_first_crossing_in_epochs_and_in_cost():
    curves = {"a": [9, 2, 5, 1], "b": [9, 8, 2, 2], "c": [9, 8, 7, 2], "d": [9, 8, 7, 6]}
    runs = [make_run(n, curve=curve, cost=10 if n == "a" else 1) for n, curve in curves.items()]
    made = figures(runs)

    def rows(name):
        [panel] = made[name].axes
        labels = (label.get_text() for label in panel.get_yticklabels())
        return list(zip(labels, (list(line.get_xdata()) for line in panel.lines), strict=True))

    assert rows("speed") == [("a", [1]), ("b", [2]), ("c", [3]), ("d, never", [])]
    assert rows("speed_by_cost") == [("b", [2]), ("c", [3]), ("a", [10]), ("d, never", [])]


def test_a_legend_names_the_best_settings_that_it_draws():
    made = figures(grid("ab"))
    names = [text.get_text().partition(":")[0] for text in made["sse"].legends[0].get_texts()]
    assert names == ["a (lr=0.1, decay=0.9)", "b (lr=0.1, decay=0.9)"]


@given(st.lists(st.text("ab _", max_size=60), unique=True, max_size=8), st.integers(12, 40))
def test_shortened_names_fit_and_stay_apart(names, letters):
    names = [f"the same beginning {name} and end" for name in names]
    short = shortened(names, letters)
    assert len(set(short)) == len(names) and all(len(name) <= letters for name in short)


@pytest.mark.parametrize("grades", [3, 20])
def test_long_class_names_stay_apart_in_the_confusion_matrix(project, grades):
    kinds = [f"G{number:02}" for number in range(grades)]
    rows = [
        f'{row % 7},{row},"Invasive ductal carcinoma of the breast, {kind}, status unknown"'
        for row, kind in enumerate(kinds * 8)
    ]
    (project / "tumours.csv").write_text("\n".join(["size,weight,diagnosis", *rows]))
    sweep = pipeline.run_sweep("data.train=tumours.csv", *QUICK)
    figure = sweep.figures()["confusion_matrix"]
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert [re.search(r"G\d\d", label)[0] for label in labels] == kinds
    for (one, box), (other, other_box) in combinations(drawn_texts(figure), 2):
        assert not box.overlaps(other_box), (one, other)


def test_heat_maps_hold_the_means_on_one_scale():
    *panels, _ = figures(grid("ab", (0.01, 0.1)))["heat_map_lr_decay"].axes
    first, second = (panel.collections[0] for panel in panels)
    expected = np.outer([0.9, 0.999], np.array([0.01, 0.1]) ** -0.3)
    np.testing.assert_allclose([first.get_array(), second.get_array()], [expected, 2 * expected])
    assert first.get_clim() == second.get_clim()


def test_artifacts_are_read_once_and_only_for_drawn_runs():
    reads = Counter()

    def counted(run):
        return replace(run, fetch=lambda path: reads.update([(run.id, path)]) or run.read(path))

    figures([counted(run) for run in grid("ab")])
    assert set(reads.values()) == {1}
    assert Counter(path for _, path in reads) == {"history.npz": 4, "predictions.csv": 4}


def test_the_page_is_whole_and_keeps_text_as_text(tmp_path):
    preload()
    data = {"targets": ["<b>$x_1"], "notes": ["<script>"]}
    runs = [make_run(name, data=data, sweep="s1") for name in ("=A1", "<i>")]
    runs[0].tags["sweep.s1"] = runs[1].tags["sweep.s1"] = "go tracking.uri=postgresql://u:pw@h/d"
    report = write_page(document(runs, "s1"), tmp_path, ["pdf", "svg"])
    page = report.path.read_text(encoding="utf-8")
    assert not re.search("<(b|i|script)>", page)
    for text in ("<b>$x_1", "<script>", "numpy 2.1.0", "go tracking.uri=postgresql://u:***@h/d"):
        assert text in html.unescape(re.sub("<.*?>", "", page))
    assert set(re.findall(r'src="(.{5})', page)) == {"data:"}
    assert set(re.findall(r'href="([^#]\w*.)', page)) == {"data:", "figures/"}
    assert page.count("<img") == 5
    kinds = Counter(path.suffix for path in tmp_path.glob("*/*"))
    assert kinds == {".png": 5, ".pdf": 5, ".svg": 5, ".csv": 3, ".md": 3, ".tex": 3}
    assert report.notes == ()


def test_sse_png_shows_every_data_set(tmp_path):
    runs = [make_run(data_hash=name, params={"data": name}, diverged=True) for name in "土壤"]
    write_page(document(runs), tmp_path)
    sizes = [Image.open(path).size for path in tmp_path.glob("figures/*sse.png")]
    assert len(sizes) == 2
    assert Image.open(tmp_path / "sse.png").height == sum(height for _, height in sizes)


@pytest.mark.filterwarnings("error")
def test_one_note_when_no_font_has_a_label(tmp_path):
    runs = [make_run(data={"targets": ["\U0010fffd"]})]
    [note] = write_page(document(runs), tmp_path).notes
    assert "Install" in note


@pytest.mark.filterwarnings("error")
def test_a_font_that_matplotlib_has_not_listed_lends_the_letters_it_has(monkeypatch):
    # The stand-in for a new system font has a letter that DejaVu Sans lacks.
    stix, manager = (
        f"{matplotlib.get_data_path()}/fonts/ttf/STIXGeneral.ttf",
        font_manager.fontManager,
    )
    monkeypatch.setattr(manager, "ttflist", [f for f in manager.ttflist if f.name == "DejaVu Sans"])
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [__file__, stix])
    style.families_for.cache_clear()
    figure = figures([make_run(data={"targets": ["𝒜"]})])["predictions"]
    figure.draw_without_rendering()  # A missing letter would warn.
    assert figure.axes[0].xaxis.label.get_fontfamily() == ["DejaVu Sans", "STIXGeneral"]


def test_bad_formats_and_folders_are_refused(tmp_path):
    with pytest.raises(PipelineError, match=r"'jpg'.*png, pdf and svg"):
        write_page(document(HEADLINE), tmp_path, ["jpg"])
    (tmp_path / "file").touch()
    with pytest.raises(PipelineError, match="Cannot write"):
        write_page(document([make_run(diverged=True)]), tmp_path / "file")
