"""Whole text, in one form, with its language and a title worth showing."""

import json
import unicodedata

import pytest

import esx
from esx import Content, Job, Resource, UsageError, decode_text
from esx.formats import MAX_CHARS, check, detect_language
from formats.documents import job, pdf, read
from support.proxy import status

GERMAN = "Die Verwaltung des Hafens tagt heute und berät über die Gebühren für das nächste Jahr. "


def test_text_is_whole_by_default_up_to_the_stated_limit():
    def parsed(size):
        return esx.parse(Content(Resource("a.txt"), b"word " * (size // 5)), Job())

    assert (len(parsed(MAX_CHARS).text), parsed(MAX_CHARS).truncated) == (10_000_000, False)
    assert (len(parsed(MAX_CHARS + 5).text), parsed(MAX_CHARS + 5).truncated) == (10_000_000, True)


def test_a_jobs_own_cap_holds_even_above_the_stated_limit(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"word " * (MAX_CHARS // 5 + 2))
    for cap, length in (-1, MAX_CHARS + 10), (MAX_CHARS + 5, MAX_CHARS + 5):
        out, settings = tmp_path / f"{length}.ndjson", {"fs.indexed_chars": cap}
        assert esx.crawl(tmp_path / "a.txt", to=out, workers=1, settings=settings).ok
        assert len(json.loads(out.read_text())["_source"]["content"]) == length


def test_a_document_that_is_refused_for_its_size_is_sent_shorter(one_cluster, proxy, tmp_path, esx):
    (tmp_path / "in").mkdir()
    book = tmp_path / "in" / "book.md"
    book.write_text("".join(f"# Part {n}\n{GERMAN * 100}\n" for n in range(20)))
    front, name = proxy(one_cluster.url), one_cluster.new_name()
    front.inject(status(413), path="_bulk", when=lambda request: len(request.body) > 60_000)
    crawl = "crawl", tmp_path / "in", "--name", "in", "--to", f"{front.url}/{name}"
    for _ in "first", "after the file was touched":
        result = esx(*crawl)
        assert (result.returncode, "too large" in result.stdout + result.stderr) == (0, True)
        [stored] = one_cluster.documents(name).values()
        assert 30_000 < len(stored["content"]) == stored["esx"]["length"] < 60_000
        assert stored["esx"]["truncated"] and len(stored["esx"]["sections"]) in (5, 6)
        assert "too large" in esx("why", "in", book).stdout
        book.touch()
    assert esx(*crawl).returncode == 0


@pytest.mark.parametrize("made_by", ["esx", "the user"])
def test_a_plain_highlight_query_works_on_a_long_document(cluster, tmp_path, made_by):
    (tmp_path / "long.txt").write_text("some words " * 100_000 + "lighthouse")
    name = cluster.new_name()
    if made_by == "the user":
        mappings = {"properties": {"content": {"type": "text"}}}
        cluster.request("PUT", f"/{name}", {"mappings": mappings})
    assert esx.crawl(tmp_path / "long.txt", to=f"{cluster.url}/{name}", workers=1).ok
    assert cluster.count(name) == 1
    search = {"query": {"match": {"content": "lighthouse"}}, "_source": False}
    search["highlight"] = {"fields": {"content": {}}}
    [hit] = cluster.request("POST", f"/{name}/_search", search)["hits"]["hits"]
    assert "<em>lighthouse</em>" in hit["highlight"]["content"][0]


def test_a_plain_query_finds_names_and_words_however_they_were_composed(one_cluster, tmp_path):
    (tmp_path / "in").mkdir()
    decomposed = unicodedata.normalize("NFD", "Größe 회의록 ガイド.html")
    (tmp_path / "in" / decomposed).write_text("<p>Hafen&shy;verwaltung, o\ufb03ce, cafe\u0301")
    name = one_cluster.new_name()
    assert esx.crawl(tmp_path / "in", to=f"{one_cluster.url}/{name}", workers=1).ok
    [stored] = one_cluster.documents(name).values()
    assert stored["path"]["real"].endswith(decomposed)
    assert stored["file"]["filename"] == "Größe 회의록 ガイド.html"
    wanted = {"content": "Hafenverwaltung office café", "file.filename.text": "Größe 회의록"}
    for field, words in wanted.items():
        query = {"query": {"match": {field: {"query": words, "operator": "and"}}}}
        assert one_cluster.request("POST", f"/{name}/_count", query)["count"] == 1


@pytest.mark.parametrize(
    ("text", "encoding", "label"),
    [
        ("“ğ”", "cp1254", "iso-8859-9"),
        ("ก…", "cp874", "TIS-620"),
        ("嘅", "big5hkscs", "big5"),
        ("①", "euc_jis_2004", "euc-jp"),
        ("𠀀", "gb18030", "gb2312"),
        ("é", "cp850", "ibm850"),
        ("한", "iso2022_kr", "iso-2022-kr"),
    ],
)
def test_a_label_means_what_it_does_to_a_browser(text, encoding, label):
    assert decode_text(text.encode(encoding), label) == text


@pytest.mark.parametrize("encoding", ["cp850", "mac_roman", "cp1250"])
def test_older_encodings_are_detected(encoding):
    assert read((GERMAN + "Größe").encode(encoding)).text == GERMAN + "Größe"


def test_the_jobs_encoding_replaces_detection_and_leaves_unicode_alone():
    for encoding in "cp850", "utf-8", "utf-16":
        assert read("à la".encode(encoding), job=job(encoding="CP850")).text == "à la"
    with pytest.raises(UsageError, match="unknown encoding 'klingon'"):
        check(job(encoding="klingon"))


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_json_escapes_are_read_as_letters(name):
    data = json.dumps({"to": "Åsa 𠮷田", "note": "one\ntwo", "path": "C:\\new"}).encode()
    assert read(data, name).text == '{"to": "Åsa 𠮷田", "note": "one\ntwo", "path": "C:\\new"}'


@pytest.mark.parametrize("end", ["</map>", ""])
def test_xml_attributes_are_text(end):
    source = f'<?xml version="1.0"?><map xmlns="urn:m"><node TEXT="Tides &amp; winds"/>after{end}'
    assert read(source.encode()).text == "Tides & winds\nafter"


def test_markdown_headings_are_sections_with_their_anchors():
    source = (
        "---\ntitle: x\n---\n# Set-up & `my_use`\r\n```sh\n# a comment\n```\n\n"
        "Über [uns](a.md)\n---\ntext\n## *Notes* ##\n## Notes\n### Last {#end}\n#hashtag\n"
    )
    parsed = read(source.encode(), "a.md")
    assert [(s.heading, s.anchor, parsed.text[s.offset :][:4]) for s in parsed.sections] == [
        ("Set-up & my_use", "set-up--my_use", "# Se"),
        ("Über uns", "über-uns", "Über"),
        ("Notes", "notes", "## *"),
        ("Notes", "notes-1", "## N"),
        ("Last", "end", "### "),
    ]
    assert parsed.text == source.replace("\r", "")


@pytest.mark.parametrize(
    ("start", "media_type"),
    [(b"\0\1\0\0Standard Jet DB", "application/x-msaccess"), (b"AC1027", "image/vnd.dwg")],
)
def test_a_database_or_a_drawing_gets_its_type_and_a_warning(start, media_type):
    parsed = read(start + bytes(500))
    assert (parsed.media_type, "no reader" in parsed.warning) == (media_type, True)


@pytest.mark.parametrize(
    ("source", "language"),
    [
        (GERMAN, "de"),
        (f"{GERMAN}\x07\x9f", "de"),
        ("今天天气很好，我们一起去公园散步，然后回家吃饭。", "zh"),
        ("Invoice 2024", None),
        ("12 34 56 78 90 " * 50, None),
        (f'<html lang="en-US"><p>{GERMAN}', "de"),
        (f'<html lang="de-CH"><p>{GERMAN}', "de-CH"),
    ],
)
def test_a_language_is_detected_only_from_enough_text(source, language):
    assert read(source.encode()).language == language


def test_links_do_not_make_a_manual_english():
    links = "https://www.example.org/downloads/latest/release-notes/getting-started.html " * 3
    page = f"Vous trouverez les paquets et leur mode d'emploi à ces adresses : {links}\n"
    assert detect_language(page * 2000) == "fr"


def test_commands_do_not_cost_a_manual_its_language():
    prose = "Чтобы собрать пакет, откройте терминал и выполните по очереди следующие команды:"
    commands = "dpkg-buildpackage -us -uc; lintian -i; dh binary; gpg --armor; tar -xzf"
    assert detect_language(f"{prose}\n{commands}\n" * 500) == "ru"


def test_latin_terms_do_not_cost_a_text_in_another_script_its_language():
    text = "Для сборки нужен make и ещё gcc или же clang, а потом quilt для правок и lintian "
    assert detect_language(f"{text}для проверки. " * 200) == "ru"


def test_numbers_do_not_count_as_latin_terms():
    text = "Для сборки 12 пакетов нужен make 4.3 и ещё gcc 12.2.0 или же clang 14.0.6, "
    assert detect_language(f"{text}а потом quilt 0.66 для правок " * 200) == "ru"


def test_words_that_kindred_languages_share_do_not_cost_a_text_its_language():
    text = (
        "Программа проверяет формат архива и номер версии пакета. Укажите имя файла, каталог и"
        " параметры команды. Пакет с исходным кодом содержит набор входных файлов для сборки"
        " пакета. Сервер записывает статус операции в журнал."
    )
    assert detect_language(text) == "ru"


def test_the_language_is_stored_with_every_document(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"content": GERMAN}))
    out = tmp_path / "out.ndjson"
    esx.crawl(tmp_path / "a.json", to=out, workers=1, settings={"fs.json_support": True})
    assert json.loads(out.read_text())["_source"]["esx"]["language"] == "de"


def test_a_long_text_in_no_language_has_its_length(esx, tmp_path):
    (tmp_path / "readings.txt").write_text("1024 " * 4000 + "7")
    out = tmp_path / "out.ndjson"
    esx("crawl", tmp_path / "readings.txt", "--to", out)
    stamp = json.loads(out.read_text())["_source"]["esx"]
    assert (stamp.get("language"), stamp["length"]) == (None, 20_001)


def title_of(written):
    info = f"<</Title<FEFF{written.encode('utf-16-be').hex()}>>>"
    return read(pdf("x", objects=[info], trailer="/Info 4 0 R")).title


def test_a_title_that_a_program_filled_in_is_left_out():
    filled = (
        "untitled|Untitled-2|(anonymous)|Slide 1|Folie 1|PowerPoint Presentation|Document1|---"
        "|Microsoft Word - Offer.doc|paper.dvi|Untitled Document|Présentation PowerPoint|无标题"
    )
    assert [title for title in filled.split("|") if title_of(title)] == []
    for chosen in "Slide rules", "Untitled works of 1970", "Node.js", "1984", "Word order":
        assert title_of(chosen) == chosen


def test_without_cld2_a_text_has_the_language_that_it_declares(monkeypatch):
    monkeypatch.setattr("esx.formats.language.load", lambda name: None)
    assert read(f'<html lang="de-CH"><p>{GERMAN} Ohne'.encode(), "a.html").language == "de-CH"
    assert read(f"{GERMAN} Ganz ohne".encode()).language is None


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        ("cafe\u0301", "café"),
        ("5 \u212b", "5 Å"),
        ("\u1112\u1161\u11ab", "한"),
        ("it’s an o\ufb03ce", "it’s an office"),
        ("Größe – 5 €", "Größe – 5 €"),
    ],
)
def test_one_odd_word_in_a_long_plain_text_gets_the_typed_form(stored, typed):
    plain = "Only plain words stand here. " * 20
    assert read(f"{plain}{stored}".encode()).text == plain + typed


def test_a_plain_query_finds_a_decomposed_folder_and_a_plugins_field(one_cluster, tmp_path):
    name, folder = one_cluster.new_name(), tmp_path / "in" / unicodedata.normalize("NFD", "Büro")
    folder.mkdir(parents=True)
    (folder / "a.txt").write_text("plan")
    plugin = tmp_path / "filed.py"
    plugin.write_text(
        "import os, esx\n@esx.hookimpl\ndef map(document, content):\n"
        "    path = os.path.dirname(content.resource.uri)\n"
        "    document.fields['filed'] = {'under': [os.path.basename(path)], 'path': path}\n"
    )
    to = f"{one_cluster.url}/{name}"
    assert esx.crawl(tmp_path / "in", to=to, workers=1, plugins=plugin).ok
    one_cluster.request("POST", f"/{name}/_refresh")
    for field in "path.virtual.fulltext", "filed.under":
        query = {"query": {"match": {field: "büro"}}}
        [hit] = one_cluster.request("POST", f"/{name}/_search", query)["hits"]["hits"]
        assert hit["_source"]["filed"]["path"] == str(folder)
