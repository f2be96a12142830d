from sparkwright.table import Table


def test_columns_are_aligned_right_unless_named_and_no_line_ends_in_a_space():
    table = Table(["day", "n", "name"], [["Monday", "1,200", "Al"]], left=[0, -1])
    assert str(table).splitlines() == ["day         n  name", "Monday  1,200  Al"]
