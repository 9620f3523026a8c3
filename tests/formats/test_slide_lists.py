"""The items of a slide's lists have the numbers that PowerPoint shows."""

from formats.documents import OFFICE, OFFICE_TYPE, links, office, read

DIGITS = '<a:buAutoNum type="arabicPeriod"/>'
LETTERS = '<a:buAutoNum type="alphaLcParenR"/>'


def item(text, bullet="", level=0):
    run = f"<a:r><a:t>{text}</a:t></a:r>" if text else ""
    return f'<a:p><a:pPr lvl="{level}">{bullet}</a:pPr>{run}</a:p>'


def box(*items, style="", index=None):
    place = f'<p:ph idx="{index}"/>' if index else ""
    body = f"<a:lstStyle>{style}</a:lstStyle>{''.join(items)}"
    return f"<p:sp>{place}<p:txBody>{body}</p:txBody></p:sp>"


def lines(*boxes, layout=""):
    parts = {
        "deck.xml": f'<deck xmlns:r="{OFFICE}"><sldId r:id="r0"/></deck>',
        "_rels/deck.xml.rels": links(("slide", "slide.xml")),
        "slide.xml": f"<p:sld>{''.join(boxes)}</p:sld>",
        "_rels/slide.xml.rels": links(("slideLayout", "layout.xml")),
        "layout.xml": f"<p:sldLayout>{layout}</p:sldLayout>",
    }
    deck = office("deck.xml", f"{OFFICE_TYPE}presentationml.presentation.main+xml", parts)
    return read(deck).text.splitlines()


def test_a_list_goes_on_past_deeper_and_empty_items():
    items = [
        item("Quay", DIGITS),
        item("north", LETTERS, 1),
        item("south", LETTERS, 1),
        item("", DIGITS),
        item("Pier", DIGITS),
        item("east", LETTERS, 1),
        item("remark", level=1),
        item("Dock", DIGITS),
    ]
    shown = ["1. Quay", "a) north", "b) south", "2. Pier", "a) east", "remark", "3. Dock"]
    assert lines(box(*items)) == shown


def test_a_list_ends_at_a_plain_paragraph_another_scheme_or_the_end_of_its_box():
    fourth = '<a:buAutoNum type="romanUcParenBoth" startAt="4"/>'
    first = box(item("A", DIGITS), item("B"), item("C", DIGITS))
    second = box(item("D", DIGITS), item("E", fourth), item("F", fourth))
    assert lines(first, second) == ["1. A", "B", "1. C", "1. D", "(IV) E", "(V) F"]


def test_a_box_or_its_place_in_the_layout_may_number_the_items():
    style = f"<a:lvl1pPr>{DIGITS}</a:lvl1pPr><a:lvl2pPr>{LETTERS}</a:lvl2pPr>"
    items = item("A"), item("B", level=1), item("C"), item("D", "<a:buNone/>")
    shown = ["1. A", "a) B", "2. C", "D"]
    assert lines(box(*items, style=style)) == shown
    layout = box(item("Click to edit"), style=style, index=7)
    assert lines(box(*items, index=7), box(item("E"), index=8), layout=layout) == [*shown, "E"]


def test_a_long_list_keeps_count():
    found = lines(box(*[item("Quay", DIGITS), item("north", LETTERS, 1)] * 2000))
    assert found[::2] == [f"{number}. Quay" for number in range(1, 2001)]
    assert set(found[1::2]) == {"a) north"}
