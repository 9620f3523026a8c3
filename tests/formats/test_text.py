import codecs
import unicodedata

import pytest

from esx import Content, Parsed, Resource, decode_text, media_type, parse
from formats.documents import job, pdf, read

FRENCH = "Le café de l’été coûte 5 €.\nÀ bientôt, chère amie : voilà déjà la fenêtre.\n"
RUSSIAN = "Съешь же ещё этих мягких французских булок, да выпей чаю.\n"
JAPANESE = "今日は天気が良いので、公園へ散歩に行きました。\n"
CHINESE = "今天天气很好，我们一起去公园散步，然后回家吃饭。\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((FRENCH, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")),
        (FRENCH, "utf-16-le"),
        (RUSSIAN, "mac-cyrillic"),
        (FRENCH, "utf-16-be"),
        (RUSSIAN, "cp1251"),
        (RUSSIAN, "koi8-r"),
        (JAPANESE, "shift_jis"),
        (JAPANESE, "euc-jp"),
        (JAPANESE, "iso2022-jp"),
        (CHINESE, "gbk"),
        *((line, "cp1252") for line in ("Café", "café crème", "naïve", "x²\n", "Größe: 5 €")),
        ("One café in plain words\n", "utf-16-le"),
        ("Grüße aus München\n", "cp1252"),
    ],
)
def test_text_is_the_same_however_it_was_saved(text, encoding, line_end):
    parsed = read(text.replace("\n", line_end).encode(encoding), "NOTE.TXT")
    assert (parsed.text, parsed.media_type, parsed.warning) == (text, "text/plain", None)


@pytest.mark.parametrize("text", ["naïve", "à la", "§ 5", "x²\n", "Größe: 5 €"])
def test_the_jobs_encoding_settles_what_is_too_short_to_tell(text):
    assert read(text.encode("cp1252"), job=job(encoding="cp1252")).text == text
    guessed = read(text.encode("cp1252"))
    assert guessed.text == text or "extract.encoding" in guessed.warning


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["ご注文ありがとうございます。", "ขอบคุณสำหรับคำสั่งซื้อ"])
def test_utf16_that_cannot_be_told_is_named_and_the_jobs_encoding_reads_it(text, encoding):
    assert "extract.encoding" in read(text.encode(encoding), "a.txt").warning
    for data in text.encode(encoding), text.encode():
        parsed = read(data, "a.txt", job=job(encoding=encoding))
        assert (parsed.text, parsed.warning) == (text, None)
    assert read(b"plain words.", "a.txt", job=job(encoding=encoding)).text == "plain words."


def test_an_accent_far_into_a_file_is_decoded():
    text = "plain words\n" * 30_000 + FRENCH
    assert read(text.encode("cp1252"), max_chars=None).text == text


@pytest.mark.parametrize("kind", ["text/plain", "text/html"])
def test_windows_1252_that_is_labelled_as_utf8_is_read_with_a_warning(kind):
    parsed = read("Grüße für 5 €".encode("cp1252"), header=f"{kind}; charset=utf-8")
    assert parsed.text == "Grüße für 5 €"
    assert "extract.encoding" in parsed.warning


@pytest.mark.parametrize("text", [FRENCH, RUSSIAN, JAPANESE, "Die Tür wurde geändert."])
@pytest.mark.parametrize("copies", [1, 20])
def test_utf8_with_a_stray_byte_is_read_as_utf8(text, copies):
    data = (text * copies).encode() + b" it\x92s"
    parsed = read(data)
    assert (parsed.text, parsed.warning) == (text * copies + " it’s", None)
    parsed = read(data, job=job(encoding="utf-8"))
    assert (parsed.text, parsed.warning) == (text * copies + " it’s", None)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (RUSSIAN, "cp1251"),
        (RUSSIAN, "koi8-r"),
        (JAPANESE, "shift_jis"),
        (CHINESE, "gbk"),
        (FRENCH, "cp1252"),
        ("La città è più bella, ed è già lì.\n", "cp1252"),
        ("Właściciel księgarni w Łodzi wrócił w środę.\n", "cp1250"),
    ],
)
def test_one_sentence_amid_english_is_decoded(text, encoding):
    english = "The meeting is at ten in the main office, and all are welcome.\n" * 400
    parsed = read((english + text + english).encode(encoding))
    assert (parsed.text, parsed.warning) == (english + text + english, None)


def test_a_word_that_many_encodings_could_have_written_gets_a_warning():
    parsed = read("The message was błąd, and no more.".encode("cp1250"))
    assert "błąd" in parsed.text or "extract.encoding" in parsed.warning


@pytest.mark.parametrize("copies", [1, 99])
@pytest.mark.parametrize(
    "encodings", [("utf-8", "utf-16-le"), ("utf-16", "utf-8"), ("utf-16", "cp1251")]
)
def test_a_log_to_which_two_shells_have_added_gets_a_warning(encodings, copies):
    first, second = (f"Backup: {RUSSIAN}".replace("\n", "\r\n").encode(e) for e in encodings)
    assert "mixes UTF-16" in read(first * copies + second, "backup.log").warning


def test_utf16_with_the_bytes_of_a_line_end_in_its_letters_gets_none():
    for encoding in ("utf-16-le", "utf-16-be"):
        parsed = read("\ufeffപലഊഴം ഊഞ്ഞാൽ\r\n".encode(encoding), "a.txt")
        assert (parsed.text, parsed.warning) == ("പലഊഴം ഊഞ്ഞാൽ\n", None)


def test_letters_that_are_replaced_get_a_warning():
    parsed = read(b"abc \x81 def", header="text/plain; charset=shift_jis")
    assert "\ufffd" in parsed.text
    assert "extract.encoding" in parsed.warning
    assert read("written as \ufffd".encode()).warning is None


def test_contacts_and_calendars_give_whole_words():
    event = b"BEGIN:VCALENDAR\r\nSUMMARY:Pr\xc3\r\n \xbcfung\\nRoom\\, two\r\n"
    assert read(event, "a.ics").text == "BEGIN:VCALENDAR\nSUMMARY:Prüfung\nRoom, two\n"
    card = b"BEGIN:VCARD\nN;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:M=C3=\n=BCller\n"
    photo = b"PHOTO;ENCODING=b;TYPE=JPEG:QUJD\n QUJD\nEND:VCARD"
    assert read(card + photo, "a.vcf").text == "BEGIN:VCARD\nN:Müller\nEND:VCARD"


def test_markdown_anchors_keep_vowel_signs_and_never_repeat():
    parsed = read("# हिन्दी भाषा\n# FAQ\n# FAQ\n# FAQ-1\n".encode(), "a.md")
    assert [each.anchor for each in parsed.sections] == ["हिन्दी-भाषा", "faq", "faq-1", "faq-1-1"]


def test_one_stray_byte_does_not_spoil_text_that_is_known_as_utf8():
    data = FRENCH.encode() * 5 + b"\xff" + b" end"
    assert read(data, job=job(encoding="utf-8")).text.startswith(FRENCH)
    assert read(data, header="text/plain; charset=utf-8").text.startswith(FRENCH)


def test_a_header_settles_the_encoding_but_not_against_a_byte_order_mark():
    assert read("да".encode("koi8-r"), header="text/plain; charset=KOI8-R").text == "да"
    assert decode_text(codecs.BOM_UTF8 + "é".encode(), "latin-1") == "é"
    assert decode_text(b"\x93a\x94", "iso-8859-1") == "“a”"
    assert decode_text(b"abc", "no-such-charset") == decode_text(b"abc", "zlib") == "abc"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32", "cp1251"])
def test_text_is_marked_only_when_it_is_cut(encoding):
    text = RUSSIAN * 20
    whole = read(text.encode(encoding), max_chars=len(text))
    cut = read(text.encode(encoding), max_chars=101)
    assert (whole.text, whole.truncated) == (text, False)
    assert (cut.text, cut.truncated) == (text[:101], True)


def test_nuls_and_colours_in_a_log_are_dropped():
    assert read(b"\x1b[1;31merror\x1b[0m", "app.log").text == "error"
    assert read(b"before\n" + bytes(500) + b"after\n", "app.log").text == "before\nafter\n"


@pytest.mark.parametrize("name", ["empty.txt", "empty.pdf", "empty.docx", "empty"])
def test_an_empty_file_is_no_fault(name):
    parsed = read(b"", name)
    assert (parsed.text, parsed.warning, parsed.truncated) == ("", None, False)


def test_type_comes_from_content():
    assert media_type(Content(Resource("a.txt"), data=pdf("x"))) == "application/pdf"
    assert read(b"only words", "a.pdf").media_type == "text/plain"
    assert read(b"<!DOCTYPE html><p>x", "a.xls").media_type == "text/html"
    assert read(b"a,b\n1,2\n", "A.CSV").media_type == "text/csv"
    assert read(b"<p align=center>x</p>\n# Title", "a.md").media_type == "text/markdown"
    assert read(b"From: me\nTo: you\n\nA memo", "memo.txt").media_type == "text/plain"


@pytest.mark.parametrize("start", [b"BM", b"MZ", b"ID3", b"RIFF", b"BZh", b"GIF89a", b"%PDF-"])
def test_text_that_starts_like_a_binary_is_text(start):
    data = start + b" is how this note about file formats starts."
    assert read(data, "note.txt").text == data.decode()


def test_a_result_set_beforehand_is_cut_and_typed_without_opening_the_file():
    content = Content(Resource("a.pdf"), location="/missing", parsed=Parsed("abcdef"))
    parsed = parse(content, job(), max_chars=3)
    assert (parsed.text, parsed.truncated, parsed.media_type) == ("abc", True, "application/pdf")


def test_a_file_that_cannot_be_opened_raises(tmp_path):
    with pytest.raises(FileNotFoundError):
        parse(Content(Resource("a"), location=str(tmp_path / "a")), job())


def test_a_long_text_is_composed_throughout():
    text = "Grüße, 한국어 and がぎ " * 500
    assert read(unicodedata.normalize("NFD", text).encode(), "a.txt").text == text


def test_bytes_that_are_utf8_only_here_and_there_get_a_warning():
    text = "ﾔﾏﾀﾞ ﾀﾛｳ,ﾐｽﾞﾎ,1000\nｽｽﾞｷ ﾊﾅｺ,ﾘｿﾅ,300\n"
    parsed = read(text.encode("cp932"))
    assert parsed.text == text or "extract.encoding" in parsed.warning


@pytest.mark.parametrize(
    "start",
    [
        "- ```sh\n  # comment\n  ```",
        "10. ```\n    code\n    ```",
        "```\n# comment\n```\t",
        "+++\n# comment\ndraft = true\n+++",
        "<pre>\n# comment\n</pre>",
    ],
)
def test_code_in_markdown_gives_no_heading_and_hides_none(start):
    parsed = read(f"{start}\n\n## Tides\n".encode(), "a.md")
    assert [each.heading for each in parsed.sections] == ["Tides"]


@pytest.mark.parametrize("name", ["a.md", "a.mdx", "a.Rmd", "a.qmd"])
@pytest.mark.parametrize("start", ["<svg></svg>", '<head><meta name="a"/></head>', "<div>a</div>"])
def test_markdown_that_starts_with_an_element_is_still_markdown(start, name):
    parsed = read(f"{start}\n\n# Tides\n\nA List<Harbour>".encode(), name)
    assert parsed.text.endswith("List<Harbour>")
    assert [each.heading for each in parsed.sections] == ["Tides"]


def test_a_program_in_php_keeps_its_code():
    source = "<?php\n// tides\necho $quay->name;\n?>\n<html><body>Harbour</body></html>"
    assert read(source.encode(), "a.php").text == source


def test_a_web_archive_is_known_under_the_name_of_a_doc():
    source = (
        'MIME-Version: 1.0\nContent-Type: multipart/related; boundary="b"\n\n--b\n'
        "Content-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: quoted-printable\n\n"
        "<p>Har=\nbour caf=C3=A9</p>\n--b--\n"
    )
    assert read(source.encode(), "export.doc").text == "Harbour café"


@pytest.mark.parametrize("name", ["a.svelte", "a.vue", "a.html.erb"])
@pytest.mark.parametrize(
    "start", ["<div>a</div>", "<svg></svg>", '<template><svg xmlns="a"/></template>']
)
def test_a_component_keeps_its_code(start, name):
    source = f"{start}\n<script>let harbour = tide<ebb</script>"
    assert read(source.encode(), name).text == source


def test_a_text_without_an_extension_may_start_with_an_element():
    source = '<p align="center">Logo</p>\n\n# Tides\nA List<Harbour>'
    assert read(source.encode(), "README").text == source
    assert read(b"<p>Tides</p>\n\n<p>Harbour</p>", "page").text == "Tides\nHarbour"
    assert read(b"<table></table>\n\nHarbour", "export.xls").text == "Harbour"


@pytest.mark.parametrize(
    ("start", "title"),
    [
        ("---\r\ntitle: Tides of C# # draft\r\n---", "Tides of C#"),
        ('---\ntitle: "Tides: a \\"guide\\""\n---', 'Tides: a "guide"'),
        ("---\ntitle: 'Ann''s tides'\nmenu:\n  title: Short\n---", "Ann's tides"),
        ('+++\ntitle = "Tides"\n+++', "Tides"),
        ("---\ntitle: >\n  Tides\n---", None),
        ("---\ntitle: Tides\n  of Kiel\n---", None),
        ("---\ntitle: {{ name }}\n---", None),
        ("title: Tides", None),
    ],
)
def test_the_front_matter_of_markdown_gives_its_title(start, title):
    assert read(f"{start}\n\nHarbour".encode(), "a.md").title == title


@pytest.mark.parametrize("start", ["<style>td {color: red}</style>", "<center>", "<br>"])
def test_a_table_that_is_exported_as_a_workbook_may_start_with_any_element(start):
    source = f"{start}<table><tr><td>caf&eacute;<td>4</table>"
    assert read(source.encode(), "export.xls").text == "café\t4"
