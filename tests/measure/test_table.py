from sparkwright.table import Table


def test_columns_are_aligned_right_unless_named_and_no_line_ends_in_a_space():
    table = Table(["day", "n", "name"], [["Monday", "1,200", "Al"]], left=[0, -1])
    assert str(table).splitlines() == ["day         n  name", "Monday  1,200  Al"]


def test_cells_stay_text_and_no_terminal_colours_wraps_or_cuts_them(monkeypatch):
    for name, value in {"COLUMNS": "20", "FORCE_COLOR": "1", "TERM": "dumb"}.items():
        monkeypatch.setenv(name, value)
    long = "word " * 80 + "end"
    table = Table(["name", "n"], [["[red]:smile:\x1b[2J\nx", "1"], ["山田", long]], left=[0, 1])
    assert str(table).splitlines() == ["name                n", "[red]:smile: [2J x  1", f"山田                {long}"]
