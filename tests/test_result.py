import pandas as pd

from pacebridge import Result

TABLES = {
    "main": pd.DataFrame({"id": ["007", "<b>"], "x": [0.5, None]}),
    "other": pd.DataFrame({"n": [3]}),
}
RESULT = Result("any", TABLES, {"rss": 2.5}, ["A <i> note."], {"engine": "native"})


def test_tables_convert_to_polars():
    assert RESULT.to_polars().to_dict(as_series=False) == {"id": ["007", "<b>"], "x": [0.5, None]}
    assert RESULT.to_polars("other")["n"].to_list() == [3]


def test_a_notebook_shows_users_text_as_text():
    html = RESULT._repr_html_()
    assert "<td>&lt;b&gt;</td>" in html
    assert "rss: 2.5<br>Note: A &lt;i&gt; note." in html
