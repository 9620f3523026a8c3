"""The text of a PDF is what a reader sees in it."""

import io

import pypdf
import pytest

import esx
from esx import Content, Job, Resource
from esx.formats import recipe
from formats.documents import job, pdf, read, stream
from support.programs import require


def with_font(drawing, letters):
    """A page in whose font the codes A, B, C... stand for these strings."""
    pairs = "".join(
        f"<{code:02x}><{text.encode('utf-16-be').hex()}>" for code, text in enumerate(letters, 65)
    )
    table = f"1 begincodespacerange<00><ff>endcodespacerange {len(letters)} beginbfchar{pairs}"
    font = "<</Type/Font/Subtype/Type1/BaseFont/Courier/ToUnicode 5 0 R>>"
    objects = [font, stream(f"begincmap {table}endbfchar endcmap".encode())]
    data = pdf(b"BT/F 20 Tf 100 700 Td" + drawing + b" ET", objects=objects)
    return data.replace(b"/F 3 0 R", b"/F 4 0 R")


@pytest.mark.parametrize(
    ("drawn", "text"),
    [
        ("by Anna Smith-\nJones", "by Anna Smith-Jones"),
        ("since COVID-\n19 began", "since COVID-19 began"),
        ("send an e-\nmail", "send an e-mail"),
        ("the cost-\nsharing rule, cost-sharing", "the cost-sharing rule, cost-sharing"),
        ("an exam-\nple, one example", "an example, one example"),
        ("a third-\nparty audit", "a thirdparty audit\nthird-party"),
        ("THE COMMIS-\nSION", "THE COMMISSION\nCOMMIS-SION"),
    ],
)
def test_typed_hyphens_and_broken_words_can_both_be_found(drawn, text):
    assert read(pdf(drawn)).text == text


@pytest.mark.parametrize(
    ("first", "second", "pages"),
    [
        ("an exam-", "ple, of it", ["an example,\nexam-ple", "of it"]),
        ("an example or exam-", "ple of it", ["an example or example", "of it"]),
        (
            "tides 1\nan exam-\n\npage 1",
            "tides 2\nple of it",
            ["tides 1\nan example\npage 1\nexam-ple", "tides 2\nof it"],
        ),
        (
            "exam-",
            "Table 1: an\nexample\n\nple of it",
            ["example\nexam-ple", "Table 1: an\nexample\nof it"],
        ),
        ("Anna Smith-", "Jones came", ["Anna Smith-", "Jones came"]),
        ("Anna Smith-\nJones", "came late", ["Anna Smith-Jones", "came late"]),
        ("x", "an exam-", ["x", "an exam-"]),
    ],
)
def test_a_word_that_two_pages_share_is_whole_on_the_first(first, second, pages):
    parsed = read(pdf(first, second))
    assert parsed.text == "\n".join(pages)
    starts = [(each.offset, each.page) for each in parsed.sections]
    assert starts == [(0, 1), (len(pages[0]) + 1, 2)]


def test_a_word_goes_on_in_the_next_column_past_a_footnote():
    drawing = b"BT/F 10 Tf 40 99 Td(an exam-)Tj/F 7 Tf 0 -30 Td(1 Note)Tj"
    drawing += b"/F 10 Tf 300 600 Td(ple of it)Tj ET"
    text = read(pdf(drawing, "next page")).text
    assert text == "an example\n1 Note\nof it\nexam-ple\nnext page"


def test_an_accent_that_is_drawn_by_itself_is_put_on_its_letter():
    drawing = b"[(AB)600(CD)]TJ 0 -40 Td(EBC)Tj 0 -40 Td[(F)600(G)]TJ"
    assert read(with_font(drawing, "M¨ulx´ı")).text.split() == ["Mül", "x¨u", "í"]


def test_accents_that_are_drawn_apart_from_their_line_split_no_word():
    # As pdfTeX does: each accent ends one piece of text, and its letter starts the next.
    drawing = b"(ABC)Tj 36 0 Td(D)Tj 0 0 Td(EFG HIJ)Tj 60 0 Td(D)Tj"
    assert read(with_font(drawing, "Luk´acsJeg")).text == "Lukács Jég"


def test_a_narrow_space_before_a_capital_is_kept():
    drawing = b"BT/F 20 Tf 40 700 Td[(North)-110(Quay in JavaScript)]TJ ET"
    assert read(pdf(drawing)).text == "North Quay in JavaScript"


def test_an_arabic_ligature_keeps_the_order_of_its_letters():
    assert read(with_font(b"(ABC)Tj", ["ل", "لا", "خ"])).text == "خلال"


def test_an_arabic_word_whose_letters_are_named_one_by_one_runs_from_the_right():
    # As Chromium draws it: the font names the joined forms, and ActualText the letters.
    drawing = "".join(
        f"/Span<</ActualText<FEFF{ord(letter):04X}>>>BDC({code})Tj EMC"
        for code, letter in zip("ABC", "بتك", strict=True)
    )
    assert read(with_font(drawing.encode(), "\ufe90\ufe98\ufedb")).text == "كتب"


def test_a_latin_name_amid_hebrew_keeps_the_order_of_its_words():
    drawn = "גב Al Bo דה וז חט"
    codes = "".join(chr(65 + at) for at in range(len(drawn)))
    assert "Al Bo" in read(with_font(f"({codes})Tj".encode(), drawn)).text


def test_a_narrow_space_that_is_drawn_by_itself_is_kept():
    # As Chromium draws a heading that is set tight.
    drawing = "".join(f"[({each}){150 * (each == ' ')}]TJ" for each in "half time on my own")
    assert read(pdf(f"BT/F 14 Tf 40 700 Td{drawing} ET".encode())).text == "half time on my own"


def test_a_syllable_that_is_drawn_in_parts_is_read_once():
    # Its sign lies back over the first letter, and so is sorted in after the second.
    syllable = b"/P<</MCID 0>>BDC/Span<</ActualText<FEFF09240902>>>BDC(A)Tj 13 0 Td(B)Tj EMC"
    drawing = syllable + b" -1 0 Td(C)Tj EMC"
    assert read(with_font(drawing, "तंक")).text == "तंक"


def test_a_syllable_that_its_sign_names_again_is_read_once():
    assert read(with_font(b"(A)Tj 2 0 Td(B)Tj 22 0 Td(A)Tj", ["है", "है"])).text == "है है"


def test_the_second_part_of_a_syllable_is_no_gap():
    drawing = b"/Span<</ActualText<FEFF092D093E>>>BDC(A)Tj(B)Tj EMC(CD)Tj"
    assert read(with_font(drawing, "भारत")).text == "भारत"


def test_a_line_of_hindi_that_runs_up_the_page_keeps_its_spaces():
    drawing = b" 0 1 -1 0 300 300 Tm(AB)Tj 36 0 Td(CA)Tj"
    assert read(with_font(drawing, "घरम")).text.split() == ["घर", "मघ"]


def test_a_radical_is_the_ideograph_that_it_looks_like():
    assert read(with_font(b"(ABCD)Tj", "\u2ec4\u2f47本\u2f08")).text == "西日本人"


def test_a_thai_tone_sign_stays_with_its_letter():
    assert read(with_font(b"[(A)-600(BC)]TJ", "น้ำ")).text == "น้ำ"


def test_a_word_that_a_browser_broke_is_joined():
    data = with_font(b"(ABCDE)Tj 0 -24 Td(FGA)Tj", "exam\u2010pl")
    assert read(data).text == "example\nexam-ple"


def test_a_ligature_is_spelt_out():
    assert read(with_font(b"(ABC)Tj", ["o", "\ufb03", "ce"])).text == "office"


def test_a_font_that_does_not_name_its_letters_is_read_by_ocr_or_warned_of():
    data = with_font(b"(CHECKED BADGE)Tj", [chr(0xE000 + n) for n in range(11)])
    assert "does not name its letters" in read(data, job=job(ocr=False)).warning
    require("tesseract")
    assert read(data).text == "CHECKED BADGE"


def test_an_xfa_form_gives_its_questions_and_answers():
    form = (
        b"<xdp><template><field><caption><text>Port of call</text></caption>"
        b"<script>hidden()</script></field></template>"
        b"<datasets><data><port>Lerwick</port></data></datasets></xdp>"
    )
    catalog = "/NeedsRendering true/AcroForm<</Fields[]/XFA 4 0 R>>"
    parsed = read(pdf("Please wait", objects=[stream(form)], catalog=catalog))
    assert parsed.text == "Please wait\nPort of call\nLerwick"


def test_a_fields_value_may_be_in_its_parent():
    objects = [
        "<</FT/Tx/T(port)/V(Lerwick)/Kids[5 0 R]>>",
        "<</Type/Annot/Subtype/Widget/Parent 4 0 R/Rect[0 0 99 20]>>",
    ]
    data = pdf("x", objects=objects, catalog="/AcroForm<</Fields[4 0 R]>>", page="/Annots[5 0 R]")
    assert "Lerwick" in read(data).text


def test_metadata_may_be_in_xmp_alone():
    xmp = (
        b'<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:dc="http://purl.org/dc/elements/1.1/"><rdf:RDF'
        b' xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about="">'
        b'<dc:title><rdf:Alt><rdf:li xml:lang="x-default">Moorings</rdf:li></rdf:Alt></dc:title>'
        b"<dc:creator><rdf:Seq><rdf:li>Ada</rdf:li></rdf:Seq></dc:creator>"
        b"</rdf:Description></rdf:RDF></x:xmpmeta>"
    )
    objects = [stream(xmp, "/Type/Metadata/Subtype/XML")]
    parsed = read(pdf("x", objects=objects, catalog="/Metadata 4 0 R"))
    assert (parsed.title, parsed.author) == ("Moorings", "Ada")


def test_passwords_are_tried_in_turn_and_a_new_one_has_the_file_read_again():
    writer, buffer = pypdf.PdfWriter(io.BytesIO(pdf("the minutes"))), io.BytesIO()
    writer.encrypt("sésame", algorithm="AES-256")
    writer.write(buffer)
    locked = read(buffer.getvalue(), job=job(passwords=("wrong",)))
    assert "extract.passwords" in locked.warning
    right = job(passwords=("wrong", "sésame"))
    opened = read(buffer.getvalue(), job=right)
    assert (opened.text, opened.warning) == ("the minutes", None)
    content = Content(Resource("a"), buffer.getvalue())
    assert esx.parse(content, Job(), passwords=["sésame"]).text == "the minutes"

    for parsed in locked, opened:
        kind = parsed.media_type, parsed.traits
        assert recipe(*kind, right) != recipe(*kind, job(passwords=("wrong",)))
        assert "same" not in ascii(recipe(*kind, right))


@pytest.mark.parametrize(
    ("before", "small", "rise", "after", "text"),
    [
        ("by Lindqvist", "1,2", 7, " and", "by Lindqvist ¹,² and"),
        ("of 10", "6", 9, " litres", "of 10⁶ litres"),
        ("of 10", "-12", 7, " metres", "of 10⁻¹² metres"),
        ("pure H", "2", -9, "O here", "pure H2O here"),
        ("room 10", "6", 0, " here", "room 106 here"),
        ("by Smith", "a", 9, ", Jones", "by Smith a, Jones"),
        ("in 2020", "5", 9, " and", "in 2020⁵ and"),
        ("", "7", 9, "Department", "7 Department"),
        ("", "12", 7, "A note", "12 A note"),
        ("all 2", "32", 7, " of them", "all 2³² of them"),
        ("in 2020.", "5", 7, " Then", "in 2020.⁵ Then"),
        ("of 5 m", "2", 7, " each", "of 5 m² each"),
    ],
)
def test_raised_digits_are_no_part_of_a_word_or_number(before, small, rise, after, text):
    drawing = f"BT/F 20 Tf 40 700 Td({before})Tj/F 14 Tf {rise} Ts({small})Tj"
    assert read(pdf(f"{drawing}/F 20 Tf 0 Ts({after})Tj ET".encode())).text == text


def test_a_digit_that_its_font_has_ready_raised_is_a_mark():
    # As Typst draws it: in the size and on the baseline of the rest. Code 176 is a small ring.
    table = b"begincmap 1 beginbfchar<b0><0036>endbfchar endcmap"
    font = "<</Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding/ToUnicode 5 0 R>>"
    drawing = rb"BT/F 20 Tf 40 700 Td(10)Tj(\260)Tj( by Lind)Tj(\260)Tj( in 10)Tj(6)Tj ET"
    data = pdf(drawing, objects=[font, stream(table)]).replace(b"/F 3 0 R", b"/F 4 0 R")
    assert read(data).text == "10⁶ by Lind ⁶ in 106"


def test_what_was_typed_into_a_password_field_is_left_out():
    field = "<</Type/Annot/Subtype/Widget/Rect[0 0 9 9]/FT/Tx/T({0})/V({0}word)/Ff {1}>>"
    fields = [field.format("pass", 8192), field.format("plain", 0)]
    both = "[4 0 R 5 0 R]"
    data = pdf("Form", catalog=f"/AcroForm<</Fields{both}>>", page=f"/Annots{both}", objects=fields)
    assert read(data).text == "Form\nplain plainword"


@pytest.mark.parametrize(("height", "is_scan"), [(20, True), (400, False)])
def test_a_long_stamp_in_the_margin_does_not_hide_a_scan(height, is_scan):
    picture = "q 612 0 0 792 0 0 cm BI/W 1/H 1/BPC 8/CS/G ID x EI Q"
    stamp = "Downloaded from the county archive on Monday. All use is subject to its terms. " * 2
    data = pdf(f"{picture} BT/F 6 Tf 60 {height} Td({stamp})Tj ET".encode())
    assert ("scanned pages" in (read(data, job=job(ocr=False)).warning or "")) == is_scan


def test_a_symbol_that_word_names_by_its_code_is_spelt_out():
    data = with_font(b"(ABC)Tj", ["5", "\uf06d", "g"]).replace(b"/Courier", b"/Symbol ")
    assert read(data).text == "5μg"


def test_a_page_with_a_persian_word_has_it_whole_and_its_marks_apart():
    latin = b"(ABC ABC ABC ABC)Tj/F 12 Tf 9 Ts(D)Tj/F 20 Tf 0 Ts 0 -40 Td"
    letters = ["a", "b", "c", "1", "م", "ی", "\u200c", "ر", "و"]
    text = read(with_font(latin + b"(IHGFE)Tj", letters)).text
    assert text.split()[-3:] == ["abc", "¹", "می\u200cرو"]


def test_a_list_gives_the_label_of_its_choice():
    options = "/Opt[[(1)(Oslo)][(2)(Bergen)]]"
    field = f"<</Type/Annot/Subtype/Widget/Rect[0 0 9 9]/FT/Ch/T(port)/V(2){options}>>"
    data = pdf(
        "Form", catalog="/AcroForm<</Fields[4 0 R]>>", page="/Annots[4 0 R]", objects=[field]
    )
    assert read(data).text == "Form\nport 2 Bergen"


def set_wide(text, spacing):
    """As a browser or a word processor draws it: each letter is moved on by itself."""
    return f" {-spacing} ".join(f"({letter})" for letter in text)


@pytest.mark.parametrize("spacing", [200, 300, 450])
def test_letters_that_are_set_wide_make_words(spacing):
    drawing = f"BT/F 14 Tf 40 700 Td[{set_wide('WORK AT A Harbour 2024', spacing)}]TJ ET"
    assert read(pdf(drawing.encode())).text == "WORK AT A Harbour 2024"


@pytest.mark.parametrize("spacing", range(100, 200, 10))
@pytest.mark.parametrize("text", ["WORK EXPERIENCE", "EDUCATION", "LIST OF SKILLS 2024"])
def test_letters_make_words_where_pdfium_parts_only_the_narrow_ones(text, spacing):
    # As Chromium draws them: each by itself.
    drawing = "".join(f"[({letter}){-spacing}]TJ" for letter in text)
    assert read(pdf(f"BT/F 14 Tf 40 700 Td{drawing} ET".encode())).text == text


@pytest.mark.parametrize(
    ("drawn", "text"),
    [
        (set_wide("MTWTF", 1500), "M T W T F"),
        (set_wide("ABCDE", 300), "A B C D E"),
        (f"(grades)-280{set_wide('ACDF', 280)}", "grades A C D F"),
        ("(x y z w)", "x y z w"),
        (f"(is)-330{set_wide('acdf', 330)}-330(to)", "is a c d f to"),
        (set_wide("A+C=E", 250), "A + C = E"),
    ],
)
def test_letters_that_stand_alone_make_no_word(drawn, text):
    assert read(pdf(f"BT/F 14 Tf 40 700 Td[{drawn}]TJ ET".encode())).text == text


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("turn", ["1 0 0 1", "0 1 -1 0", "-1 0 0 -1", "0 -1 1 0"])
def test_the_lines_of_a_sideways_page_are_in_their_order(turn, rotation):
    lines = "(high)Tj 25 0 Td(tide at)Tj -25 -12 Td(noon on the)Tj 0 -12 Td(north quay)Tj"
    data = pdf(f"BT/F 10 Tf {turn} 300 400 Tm{lines} ET".encode(), page=f"/Rotate {rotation}")
    assert read(data).text == "high tide at\nnoon on the\nnorth quay"


@pytest.mark.parametrize("turn", ["0 1 -1 0", "0 -1 1 0"])
@pytest.mark.parametrize(("note", "after"), [("margin note", ""), ("Margin note", "the end")])
def test_turned_text_is_no_part_of_the_word_before_it(turn, note, after):
    lines = "(the first line of the page)' (and the second of them)' (all is okay)'"
    turned = f"{turn} 84 300 Tm({note})Tj 1 0 0 1 40 99 Tm({after})Tj"
    drawing = f"BT/F 10 Tf 12 TL 40 700 Td{lines} {turned} ET"
    assert f"all is okay {note}" in read(pdf(drawing.encode())).text


def drop_cap(initial, first, before=""):
    large = f"BT/F 40 Tf 40 676 Td({initial})Tj ET"
    title = f"BT/F 10 Tf 40 740 Td({before})Tj ET"
    lines = f"BT/F 10 Tf 12 TL 72 700 Td({first})Tj(by the old sea wall)'(at low tide)' ET"
    return pdf(f"{large} {title} {lines}".encode())


@pytest.mark.parametrize(
    ("initial", "first", "before", "text"),
    [
        ("H", "ere we met", "", "Here we met|"),
        ("H", "ERE we met", "Chapter one", "Chapter one\nHERE we met|"),
        ("O", "nce we met", "", "Once we met|\nO nce"),
        ("A", "boat lay", "", "A boat lay|\nAboat"),
        ("A", "nother lay", "Yet another", "Yet another\nAnother lay|"),
        ("B", "buoy: a float", "Terms", "B\nTerms\nbuoy: a float|"),
        ("Q", "Where was it", "Talk", "Q\nTalk\nWhere was it|"),
    ],
)
def test_a_drop_cap_begins_its_word(initial, first, before, text):
    rest = "\nby the old sea wall\nat low tide"
    assert read(drop_cap(initial, first, before)).text == text.replace("|", rest)


def glyph_by_glyph(text, left, bottom):
    """As a browser draws it."""
    return "".join(
        f"BT/F 10 Tf {left + 5.56 * at} {bottom} Td({letter})Tj ET "
        for at, letter in enumerate(text)
    )


def test_a_table_with_narrow_columns_is_not_taken_for_vertical_writing():
    rows = (
        glyph_by_glyph("bonded", 40, bottom) + glyph_by_glyph("2048", 500, bottom)
        for bottom in range(700, 500, -10)
    )
    assert read(pdf("".join(rows).encode())).text == "\n".join(["bonded 2048"] * 20)


def test_vertical_writing_keeps_its_columns_above_a_footer():
    column = "".join(glyph_by_glyph(each, 300, 700 - 9 * at) for at, each in enumerate("bond" * 15))
    assert "bond" * 15 in read(pdf((column + glyph_by_glyph("page", 40, 40)).encode())).text


def test_a_field_that_the_form_hides_is_left_out():
    field = "<</Type/Annot/Subtype/Widget/Rect[0 0 9 9]/FT/Tx/V({})/F {}>>"
    data = pdf("Form", page=f"/Annots[{field.format('printed', 4)}{field.format('hidden', 6)}]")
    assert read(data).text == "Form\nprinted"
