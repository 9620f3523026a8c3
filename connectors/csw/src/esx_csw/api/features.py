"""A JSON record as XML, so that mapping files read it as they read any other."""

import json
import posixpath
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from lxml import etree

from esx import is_http
from esx_csw.records import Element

_NOT_IN_A_NAME = re.compile(r"^(?![A-Za-z_])|[^\w.-]", re.ASCII)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ABSOLUTE = re.compile(r"\s*(?:[A-Za-z][\w+.-]*:|$)")
_SHAPES = ("geometry", "bbox")


def is_stac_collection(values: dict[str, Any]) -> bool:
    # A catalogue of OGC API Records has this type too.
    if "stac_version" not in values and "itemType" in values:
        return False
    return values.get("type") == "Collection" or (
        "stac_version" in values and "extent" in values and "id" in values
    )


def stac_collection_of(values: dict[str, Any]) -> str:
    """The id of a STAC item is unique only within this collection."""
    collection = values.get("collection")
    return collection if "stac_version" in values and isinstance(collection, str) else ""


def resolve_links(values: dict[str, Any], uri: str) -> None:
    """Make links and assets absolute, since in an index they have nothing to be relative to."""
    links, assets = values.get("links"), values.get("assets")
    for link in (
        *(links if isinstance(links, list) else ()),
        *(assets.values() if isinstance(assets, dict) else ()),
    ):
        href = link.get("href") if isinstance(link, dict) else None
        if not isinstance(href, str) or _ABSOLUTE.match(href):
            continue
        if is_http(uri):
            with suppress(ValueError):
                link["href"] = urljoin(uri, href)
        else:
            link["href"] = posixpath.normpath(posixpath.join(posixpath.dirname(uri), href))


def as_xml(values: dict[str, Any]) -> Element:
    """The root is `json`, and each member an element. Where it lies stays JSON, in `geojson`."""
    root = etree.Element("json")
    for name, value in values.items():
        if name not in _SHAPES:
            _add(root, name, value)
    place = {name: values.get(name) for name in (*_SHAPES, "extent")}
    etree.SubElement(root, "geojson").text = json.dumps(place)
    return root


def _add(parent: Element, name: str, value: Any) -> None:
    """A list repeats its element. A list within a list has an `item` for each of its values."""
    for each in value if isinstance(value, list) else [value]:
        element = etree.SubElement(parent, _NOT_IN_A_NAME.sub("_", name))
        if isinstance(each, dict):
            for key, inner in each.items():
                _add(element, key, inner)
        elif isinstance(each, list):
            _add(element, "item", each)
        elif each is not None:
            element.text = _NOT_IN_XML.sub(" ", each) if isinstance(each, str) else json.dumps(each)
