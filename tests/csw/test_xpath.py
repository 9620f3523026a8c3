import pickle

import elementpath
import pytest
from lxml import etree

from esx_csw.xpath.compiler import Compiler
from esx_csw.xpath.program import Native, Whole, XPathError, XPathScope, text_of

NAMESPACES = {"p": "urn:p"}
RECORD = b"""<r xmlns:p="urn:p" xml:lang="en">
<g n="1"><p:k t="a">Alpha</p:k><p:k t="b">it's "B"</p:k><d>2020-05-01</d><v>+5.5</v></g>
<g n="2"><p:k>Gamma</p:k><g n="3"><p:k t="a">Alpha</p:k><v>10</v></g><d>2019-01-01</d></g>
<box>47.595 -4.097</box><p:name>x,y,z</p:name><p:text>T</p:text></r>"""

IN_LXML = [
    "//p:k",
    "//p:k[1]",
    "//p:k[last()]",
    "//p:k[position() > 1]/@t",
    "(//p:k)[last() - 1]",
    "//p:k[@t = 'a'][1]",
    "//*[local-name() = 'k'][2]",
    "namespace-uri(//*[local-name() = 'name'])",
    "//*:k/@*",
    "//p:*",
    "//g//p:k/../@n",
    "g/(d | p:k)",
    "//g/(g/v | d)/text()",
    "/*/p:name | /*/p:text/text()",
    "//v/ancestor::g[1]/@n",
    "//v/preceding-sibling::*[1]",
    "child::g[2]/attribute::n",
    "@xml:lang",
    "count(//p:k) * (2 + 1)",
    "fn:concat(count(g), ':', exists(box), empty(box))",
    "substring(box, 1, 2)",
    "//g[d > '2020']/@n",
    "//g[v > 5]/@n",
    "//p:k[matches(., '^a', 'i') and @t]",
    "//p:k[ends-with(lower-case(.), 'ma')][1]",
    "g/./d",
    "boolean(//p:k) and string(box) != ''",
]
IN_PARTS = [
    "number(g[1]/v)",
    "number(substring-before(box, ' '))",
    "min((number(substring-after(box, ' ')), 3))",
    "max(//v)",
    "sum(//v) div 4",
    "-g[1]/v",
    "missing + 1",
    "1 div 4",
    "'it''s \"x\"'",
    "string-join(//p:k/@t | //d, '-')",
    "normalize-space(string-join(//d/text() | //@*[not(starts-with(local-name(), 'x'))], ' '))",
    "string-join(for $n in //g return string-join(($n/@n, ':', $n/p:k/@t), ''), '|')",
    "for $a in g return for $b in $a/p:k return concat($a/@n, upper-case($b))",
    "if (missing) then 'a' else //d",
    "if (g/@n and matches(box, '47')) then 1.50 else ()",
    "not(matches(box, 'x')) or missing",
    "(missing, //d, 'z')[2]",
    "tokenize(p:name, ',')[2]",
    "distinct-values(//p:k/@t)",
    "//g/concat(@n, '=', count(p:k))",
    "//v/number()",
    "xs:date(g[1]/d) + xs:dayTimeDuration('P1D')",
    "year-from-date(xs:date(g[1]/d))",
    "xs:integer(g[1]/@n) + 1",
    "xs:string(g[1]/@n)",
    "xs:boolean('0')",
    "replace(p:name, ',', ';')",
    "count(tokenize(p:name, ','))",
    "1 to 3",
]
WHOLE = [
    "reverse(//d)",
    "//p:k except //g/g/p:k",
    "some $k in //p:k satisfies $k = 'Alpha'",
    "for $t in //@t return concat($t, name($t/..))",
    "//@t[matches(., 'b')]",
    "//p:k/position()",
    "tokenize(p:name, ',')[last()]",
    "g[1]/d castable as xs:date",
]


def values(text, node=None, **options):
    root = etree.fromstring(RECORD)
    expression = pickle.loads(pickle.dumps(Compiler(NAMESPACES, **options).compile(text)))
    return list(map(text_of, expression(root.find(node or "."), XPathScope(root))))


@pytest.mark.parametrize("text", IN_LXML + IN_PARTS + WHOLE)
def test_an_expression_means_what_it_does_in_xpath_2(text):
    root = etree.fromstring(RECORD)
    spelt = f"for $item in ({text}) return string($item)"
    assert values(text) == elementpath.select(root.getroottree(), spelt, NAMESPACES, item=root)


def test_only_what_lxml_cannot_do_needs_a_second_tree():
    compiled = Compiler(NAMESPACES).compile
    assert [text for text in IN_LXML if not isinstance(compiled(text), Native)] == []
    assert [text for text in IN_PARTS + WHOLE if isinstance(compiled(text), Whole)] == WHOLE


def test_an_expression_sees_the_record_from_an_inner_node():
    assert values("reverse(p:k/@t)", "g") == ["b", "a"]
    assert values("reverse(../g/@n)", "g") == ["2", "1"]
    assert values("reverse(//d)", "g/v") == ["2019-01-01", "2020-05-01"]


@pytest.mark.parametrize(
    "text", ["reverse(//a)/string()", "string-join(reverse(a), '')", "reverse(a[. = '123456'])"]
)
def test_text_is_whole_and_in_order_around_comments_and_children(text):
    root = etree.fromstring("<r><a>1<!--no-->2<b>3<c>4</c></b>5<?no?>6</a></r>")
    assert list(map(text_of, Compiler({}).compile(text)(root, XPathScope(root)))) == ["123456"]


def test_a_file_that_declares_xpath_1_gets_its_meaning():
    assert values("g[1]/d > g[2]/d") == ["true"]
    assert values("g[1]/d > g[2]/d", version_1=True) == ["false"]
    assert values("upper-case(p:text)", version_1=True) == ["T"]


def test_a_record_with_thousands_of_matches_gives_them_all():
    root = etree.fromstring("<r>" + "".join(f"<k>{n}</k>" for n in range(3000)) + "</r>")
    found = Compiler({}).compile("//k/text()")(root, XPathScope(root))
    assert found == [str(n) for n in range(3000)]


@pytest.mark.parametrize("text", ["//a[", "//q:a", "//a[q:b]", "//q:*", "nope(1)", "$x", "a b", ""])
@pytest.mark.parametrize("version_1", [False, True])
def test_a_faulty_expression_fails_to_compile(text, version_1):
    with pytest.raises(XPathError):
        Compiler(NAMESPACES, version_1=version_1).compile(text)
