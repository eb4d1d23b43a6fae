"""The HTML report, in headless Chromium."""

import json
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

DEFORM = Path(__file__).parents[2] / "configs/reports/deform_conv_1969284661.json"
EXACT = {"contexts": ["cpu:f64", "cpu:f32", "cpu:f16"], "tolerance": {"rtol": 0, "atol": 1e-9}}
PIXEL = "return [...arguments[0].getContext('2d').getImageData(arguments[1], 0, 1, 1).data]"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    # Chromium's sandbox does not start as root, which CI is.
    for argument in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--window-size=1100,1400",
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver")) as driver:
        yield driver


@pytest.fixture
def page(tool, tmp_path, browser):
    def show(spec, *arguments):
        if isinstance(spec, dict):
            (tmp_path / "spec.json").write_text(json.dumps(spec))
            spec = "spec.json"
        assert tool(spec, "--report", "out.html", *arguments).returncode == 1
        assert (tmp_path / "out.html").stat().st_size < 5e6
        browser.get((tmp_path / "out.html").as_uri())
        assert [m for m in browser.get_log("browser") if m["level"] == "SEVERE"] == []
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
        return browser

    return show


def test_the_map_opens_on_the_worst_slice_and_reads_out_under_the_pointer(page):
    shown = page(DEFORM, "--seed", "1969284661")
    lines = shown.find_element(By.TAG_NAME, "body").text.splitlines()
    assert lines[0].startswith("FAIL")
    assert lines[1] == "Cause: discontinuity, not a bug."
    assert "1541× offset.grad" in shown.find_element(By.CLASS_NAME, "pairs").text

    canvas = shown.find_element(By.TAG_NAME, "canvas")
    readout = shown.find_element(By.TAG_NAME, "output")
    pickers = [Select(s) for s in shown.find_elements(By.TAG_NAME, "select")]
    assert [p.first_selected_option.text for p in pickers] == ["0", "10"]
    assert readout.text.startswith("(0, 10, 0, 1) a = -2.89001")
    red, _, blue, _ = shown.execute_script(PIXEL, canvas, 1)
    assert red > blue

    pickers[1].select_by_index(3)
    red, _, blue, _ = shown.execute_script(PIXEL, canvas, 1)
    assert red < blue
    third = canvas.size["width"] // 3
    webdriver.ActionChains(shown).move_to_element_with_offset(canvas, third, -third).perform()
    assert readout.text.startswith("(0, 3, 0, 2) a = ")


def test_a_sweep_has_a_histogram_and_names_stay_text(page):
    name = "</title><script>document.title = 'ran'</script><img src=x>"
    spec = {
        "name": name,
        "graph": [{"op": "exp", "inputs": {"data": "<i>"}, "output": "</h3>"}],
        "inputs": {"<i>": []},
    }
    shown = page(spec | EXACT, "--seeds", "0..200")
    assert shown.find_element(By.TAG_NAME, "h1").text == f"FAIL: {name}"
    assert shown.find_elements(By.CSS_SELECTOR, "i, img") == []
    bars = shown.find_elements(By.CSS_SELECTOR, ".histogram rect title")
    assert sum(int(bar.get_attribute("textContent")) for bar in bars) == 200


def test_large_tensors_and_many_cases_fit(page):
    large = {"op": "exp", "inputs": {"data": [3, 5, 150, 201]}} | EXACT
    shown = page(large)
    assert len(shown.find_elements(By.TAG_NAME, "canvas")) == 4
    assert "worst of a block" in shown.find_element(By.TAG_NAME, "figcaption").text
    page(large | {"name": "<" * 9000, "matrix": {"inputs.data": [[n] for n in range(50, 450)]}})
