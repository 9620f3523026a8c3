"""Run a page's scripts in Chromium.

The browser has no network of its own. `tab` catches each request that a page makes, and
`requests` answers it through the crawler's fetcher, so the crawl's rules bind it. `chromium` keeps
the process alive, `rendering` puts these together, and `completeness` judges whether what came out
may be indexed.
"""
