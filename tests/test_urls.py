import pytest

from esx import Secrets, origin_of


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("HTTP://Site.Test:80/A?b", "http://site.test"),
        ("https://site.test:443#top", "https://site.test"),
        ("https://site.test:80?next=http://other.test/", "https://site.test:80"),
        ("ssh://[::1]:22/home", "ssh://[::1]:22"),
        ("/srv/feeds/news.xml", ""),
    ],
)
def test_an_origin_has_one_spelling(url, origin):
    assert origin_of(url) == origin


def test_each_source_masks_and_restores_its_own_keys_in_links():
    secrets = Secrets()
    sources = {key: secrets.hide(f"http://site.test/?token={key}") for key in ("first", "second")}
    for key, source in sources.items():
        keys, link = secrets.keys_of(source), f"http://site.test/a?page=2&token={key}"
        assert keys.by_name == {"token": key}
        assert key not in keys.mask(link)
        for masked in (keys.mask(link), "http://site.test/a?page=2&token=***"):
            assert key not in keys.for_request(masked)
            assert secrets.reveal(keys.for_request(masked)) == link


def test_a_sites_own_key_parameter_is_left_alone():
    secrets = Secrets()
    keys = secrets.keys_of(secrets.hide("http://site.test/?key=typed"))
    link = "http://site.test/a?key=another"
    assert keys.mask(link) == keys.for_request(link) == link
