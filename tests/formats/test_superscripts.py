import pytest

from esx.formats import superscript


@pytest.mark.parametrize(
    ("before", "raised", "written"),
    [
        ("holds 10", "6", "holds 10⁶"),
        ("10", "-12", "10⁻¹²"),
        ("40 m", "2", "40 m²"),
        ("40km", "2", "40km²"),
        ("Lindqvist", "1,2", "Lindqvist ¹,²"),
        ("Dr Wu", "3", "Dr Wu ³"),
        ("Berlin", "3", "Berlin ³"),
        ("Lindqvist", "a", "Lindqvist a"),
        ("the 1", "st", "the 1st"),
        ("XIX", "e", "XIXe"),
        ("", "1", "¹ "),
        ("", "Printed in 2019 by the port", "Printed in 2019 by the port"),
    ],
)
def test_raised_text_keeps_words_and_numbers_apart(before, raised, written):
    assert before + superscript(raised, before) == written
