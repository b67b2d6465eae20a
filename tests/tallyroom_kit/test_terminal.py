import re
import sys
from collections import Counter

import pytest

from tallyroom_kit.terminal import print_table

ROWS = [["City", "Party", "Votes"], ["[red]x[/] :smile:", "", 1234567], ["東京\x1b[2J", "", 8]]
LINES = ["City                   Votes", "[red]x[/] :smile:  1,234,567", "東京\\x1b[2J                8"]


@pytest.fixture
def printed(capsys, monkeypatch):
    def show(rows, terminal, width):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
        monkeypatch.setenv("COLUMNS", str(width))
        monkeypatch.setenv("TERM", "xterm")
        print_table(rows)
        return re.sub(r"\x1b\[[01]m", "", capsys.readouterr().out).splitlines()

    return show


@pytest.mark.parametrize(("terminal", "width"), [(True, 80), (False, 10)])
def test_text_stays_text_and_columns_line_up(printed, terminal, width):
    assert printed(ROWS, terminal, width) == LINES


@pytest.mark.parametrize("width", [3, 12, 24])
def test_a_narrow_terminal_loses_nothing_and_splits_no_figure(printed, width):
    assert "1,234,567" in printed([["City", "Votes"], ["a b c d e f g h i j k", 1234567]], True, width)[1]
    lines = printed(ROWS, True, width)
    assert Counter("".join(lines).replace(" ", "")) == Counter("".join(LINES).replace(" ", ""))


def test_a_long_table_has_one_line_a_row_on_a_terminal_too(printed):
    assert printed(ROWS[:1] + ROWS[1:] * 300, True, 10) == LINES[:1] + LINES[1:] * 300
