"""`paths` drives the rules themselves, and draws any function."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.optimize import minimize

from pipeline.config.landscape import read_paths
from pipeline.landscape import descend, load_surface
from pipeline.landscape.surfaces import SURFACES
from pipeline.report.landscape import draw_paths
from support import needs_module

FUNCTIONS = """
import numpy as np
def well(x, y): return -1000 - np.exp(-(x - 2) ** 2 - (y + 1) ** 2 / 4) + (x - 2) ** 2 / 9
def bottomless(x, y): return x**2 - y**2
def scalar(x, y): return float(x)
def constant(x, y): return 1
def logarithm(x, y): return np.log(-x)
def slope(x, y): return x + y
def plain(w, step, *, lr=0.1): return w - lr * step.grad(w)
"""


@pytest.fixture(autouse=True)
def own_file(project):
    (project / "my f.py").write_text(FUNCTIONS, encoding="utf-8")


def follow(*overrides):
    spec, plans, _ = read_paths(overrides, None)
    surface = load_surface(spec.function, spec.start)
    return surface, [descend(plan, surface, spec) for plan in plans]


@pytest.mark.parametrize("function", SURFACES)
def test_paths_are_those_of_pytorch(function):
    torch = needs_module("torch")
    names = "optimizer=adam,momentum,torch.optim:Adam"
    surface, descents = follow(names, f"function={function}", "optimizer.lr=0.001", "steps=40")
    kinds = [(torch.optim.Adam, {}), (torch.optim.SGD, {"momentum": 0.9}), (torch.optim.Adam, {})]
    for descent, (kind, settings) in zip(descents, kinds, strict=True):
        point = torch.tensor(surface.start, dtype=torch.float64, requires_grad=True)
        optimizer, expected = kind([point], lr=0.001, **settings), [point.tolist()]
        for _ in range(40):
            optimizer.zero_grad()
            if function == "rastrigin":
                (point**2 - 10 * torch.cos(2 * torch.pi * point)).sum().backward()
            else:
                surface.function(*point).backward()
            optimizer.step()
            expected.append(point.tolist())
        # Adam turns the rounding error of a slope that is zero into a short step.
        assert_allclose(descent.points, expected, atol=1e-6)


@pytest.mark.parametrize("surface", SURFACES.values(), ids=SURFACES)
def test_scipy_stays_at_each_minimum(surface):
    for minimum in surface.minima:
        found = minimize(lambda point: surface.function(*point), minimum, tol=1e-12)
        assert_allclose([*found.x, found.fun], [*minimum, 0], atol=1e-7)


def test_every_rule_descends():
    surface, descents = follow("optimizer=glob(*)", "function=valley", "steps=30")
    assert len(descents) == 35
    ends = {each.label: surface.heights(each.points)[[0, -1]] for each in descents}
    assert [name for name, (first, last) in ends.items() if not last < first] == []


def test_the_scan_finds_the_rate_that_theory_gives():
    # The valley's curvatures are 2 and 100, so descent is fastest just below 2/100.
    _, [ours, plug_in] = follow("optimizer=sgd,my f.py:plain", "function=valley")
    assert ours.lr == plug_in.lr == 0.015
    assert_allclose(ours.points, plug_in.points)


def test_noise_has_its_size_and_follows_the_seed():
    def steps(seed):
        given = "function=valley", "optimizer=sgd", "optimizer.lr=1e-9", "start=[0,0]", "noise=3"
        return np.diff(follow(*given, f"seed={seed}")[1][0].points, axis=0) / 1e-9

    assert steps(0).std() == pytest.approx(3, rel=0.1)
    assert np.array_equal(steps(0), steps(0)) and not np.allclose(steps(0), steps(1))


def test_a_diverging_path_stretches_no_axis():
    def ranges(rates):
        surface, descents = follow("optimizer=sgd", "function=valley", f"optimizer.lr={rates}")
        panels = draw_paths(surface, descents, 500)[0].figure.axes
        return [each.has_diverged for each in descents], [panel.axis() for panel in panels]

    assert ranges("0.01,0.5") == ([False, True], ranges("0.01")[1])


def test_a_users_negative_function_in_every_format(cli, project):
    done = cli("paths", "function=my f.py:well", "optimizer=sgd,adam", "--format", "pdf,gif")
    [folder] = (project / "outputs" / "paths").iterdir()
    assert done.code == 0 and "f = -1001" in done.out
    ends = pd.read_csv(folder / "paths.csv").query("step == 500")
    assert ends.optimizer.tolist() == ["sgd", "adam"]
    assert_allclose(ends[["x", "y", "distance"]], [[2, -1, 0]] * 2, atol=1e-5)
    assert (folder / "paths.pdf").read_bytes().startswith(b"%PDF")
    with Image.open(folder / "paths.gif") as animation, Image.open(folder / "paths.png") as still:
        assert animation.n_frames > 20 and still.width > animation.width


@pytest.mark.parametrize("name", ["bottomless", "slope"])
def test_a_function_without_a_minimum_says_so(cli, name):
    assert "no minimum" in cli("paths", f"function=my f.py:{name}", "steps=20").out


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("function=my f.py:scalar", "my f.py, line 5"),
        ("function=my f.py:constant", "one real number for each point"),
        ("function=my f.py:logarithm", "Start elsewhere"),
        ("function=beal", "Did you mean beale?"),
        ("start=1,2", "start=[1,2]"),
        ("start=[1]", "two numbers"),
        ("steps=1e9", "at most 20,000"),
        ("data=soil", "paths has no setting data"),
        ("optimizer.dacay=0.9", "optimizer.decay"),
    ],
)
def test_mistakes_get_a_message(cli, project, word, message):
    done = cli("paths", word)
    assert done.code == 1 and message in done.err
    assert not (project / "outputs" / "paths").exists()
