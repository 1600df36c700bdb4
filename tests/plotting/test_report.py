import hashlib
import html
import json
import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

import mhou_hep as mhou
from makers import simple
from mhou_hep.cli import main
from mhou_hep.plotting.report import write_report

pytest.importorskip("matplotlib")
pytest.importorskip("mplhep")

HOSTILE = '<script>document.title="x"</script><img src="x.png">$\\oops$'

# Runs in a page of its own, as a report allows no scripts, and looks at the report in a frame.
PROBE = """<pre id="out"></pre><script>
const seen = {};
for (const width of [1280, 400]) {
  const frame = Object.assign(document.createElement("iframe"), {src: "r.html", width});
  frame.onload = () => {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    seen[width] = {
      title: page.title,
      headings: all(".observable h2").map(h => h.lastChild.textContent),
      images: all("img").map(i => [i.naturalWidth, i.getBoundingClientRect().width]),
      dead: all("a").filter(a => !page.getElementById(a.hash.slice(1))).length,
      loaded: frame.contentWindow.performance.getEntriesByType("resource").length,
      scripts: page.scripts.length,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    };
    document.getElementById("out").textContent = JSON.stringify(seen);
  };
  document.body.append(frame);
}
</script>"""


def text_of(page, section):
    """The words of one section, with a bar after each cell of a table."""
    body = re.search(rf'<section id="{section}".*?</section>', page, re.DOTALL)[0]
    return html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</t[dh]>", "|", body)))


def toy(name, shape=(3,)):
    """The scale band of LO holds NLO in one bin of three, and that of NLO holds NNLO in two."""
    rows = {
        "LO": [10, 10, 10],
        ("LO", 2, 2): [8, 8, 8],
        ("LO", 0.5, 0.5): [13, 13, 13],
        "NLO": [12, 14, 25],
        ("NLO", 2, 2): [11, 13, 24],
        ("NLO", 0.5, 0.5): [13, 15, 26],
        "NNLO": [12.5, 14.5, 30],
        ("NNLO", 2, 2): [12, 14, 29],
        ("NNLO", 0.5, 0.5): [13, 16, 31],
    }
    edges = [np.arange(n + 1.0) for n in shape]
    hists = {
        key: mhou.Bins.from_edges(edges if shape[1:] else edges[0], np.reshape(values, shape))
        for key, values in rows.items()
    }
    return mhou.Prediction(hists, name=name, unit="fb", alpha_s=0.118, born_power=1)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "r.html"
    write_report([toy(HOSTILE), toy("map", (3, 1)), toy("cube", (3, 1, 1))], path, title=HOSTILE)
    return path


def test_each_observable_has_its_table_flags_record_and_settings(report):
    page = report.read_text(encoding="utf-8")
    text = text_of(page, "observable-1")
    assert "[1, 2)|14.5|±" in text
    assert "|+1.5 -0.5|" in text
    assert "band|at LO|at NLO|" in text
    assert "3-point scale|1 of 3 (33%)|2 of 3 (67%)|" in text
    assert "lam=0.6" in text
    assert "alpha_s=0.1180" in text
    assert "No bin is flagged" in text
    assert "3-point scale|3 of 9 (33%)|6 of 9 (67%)|" in text_of(page, "held")
    assert "No plot" in text_of(page, "observable-3")
    assert "arXiv:1409.5036, for CH-bar" in text_of(page, "cite")
    assert not re.search("https?:|<script", page)


def test_in_a_browser(report):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("MHOU_REQUIRE_SHARED") else pytest.skip)(
            "needs chromium on the PATH"
        )
    probe = report.with_name("probe.html")
    probe.write_text(PROBE, encoding="utf-8")
    # Chromium's sandbox does not start for root or in most containers.
    flags = "--headless --no-sandbox --disable-gpu --allow-file-access-from-files --dump-dom"
    offline = "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"
    profile = f"--user-data-dir={report.with_name('profile')}"
    words = [chromium, *flags.split(), *offline, profile, probe.as_uri()]
    dom = subprocess.run(words, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r'<pre id="out">(.*?)</pre>', dom)[1]))
    assert set(seen) == {"1280", "400"}
    for width, page in seen.items():
        assert (page["title"], page["headings"]) == (HOSTILE, [HOSTILE, "map", "cube"])
        assert len(page["images"]) == 2
        assert all(decoded > 0 and 300 < shown < int(width) for decoded, shown in page["images"])
        assert (page["dead"], page["loaded"], page["scripts"], page["overflow"]) == (0, 0, 0, 0)


def test_the_quoted_command_gives_the_same_page(example_data, tmp_path):
    path, folder = tmp_path / "my report.html", example_data / "madgraph_w"
    words = ["report", str(folder), "--observable", "V pt", "--scale", "80.4", "--hadronic"]
    words += ["--method", "chbar:lam=0.5", "--level", "0.9", "-o", str(path)]
    assert CliRunner().invoke(main, words).exit_code == 0
    page = path.read_text(encoding="utf-8")
    text = text_of(page, "observable-1")
    assert "lam=0.5" in text
    assert re.search("CH-bar.* 90%", text)
    assert re.search(r"late start in \d+ of 100 bins", text)
    checksum = hashlib.sha256((folder / "MADatNLO.HwU.gz").read_bytes()).hexdigest()
    assert f"{checksum}  MADatNLO.HwU.gz" in page
    path.unlink()
    quoted = html.unescape(re.search(r"<pre>mhou (.*?)</pre>", page)[1])
    assert CliRunner().invoke(main, shlex.split(quoted)).exit_code == 0
    assert path.read_text(encoding="utf-8") == page


def test_what_fails_is_shown_with_its_reason(example_data, tmp_path):
    run = mhou.open(example_data / "sherpa_z", pattern="{order}.yoda.gz")
    with pytest.warns(mhou.MhouWarning, match="incomplete for 2 of 2"):
        write_report(run, tmp_path / "r.html", observables=["/MC_ZINC/Z_pT", "/_XSEC"])
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "different bins" in text_of(page, "observable-1")
    assert "No CH-bar band" in text_of(page, "observable-2")
    assert "7-point scale|" in text_of(page, "observable-2")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--method", "chbar"], "no band to report"),
        (["--observable", "pt"], 'no observable "pt"'),
        (["-o", "r.pdf"], "ends in .html"),
        (["-o", "nowhere/r.html"], "does not exist"),
    ],
)
def test_refusals_write_nothing(example_data, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["report", str(example_data / "madgraph_w"), *words])
    assert result.exit_code != 0
    assert message in result.output
    assert not list(tmp_path.iterdir())


def test_every_flag_is_put_into_words(tmp_path):
    tiny = simple([10, 10], [13, 13], [13.0001, 14], name="x")
    assert tiny.band("geometric").flagged(mhou.Flag.SMALL_TERM).tolist() == [True, False]
    write_report(tiny, tmp_path / "x.html", methods="geometric")
    assert "in 1 of 2 bins: the last term is so small" in (tmp_path / "x.html").read_text()
    assert len({flag.meaning for flag in mhou.Flag}) == len(mhou.Flag)
