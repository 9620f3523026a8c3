"""HTTP/1.1 on a socket: connections, proxies, TLS, and the reply's head and body.

This is written by hand, but for the framing of bodies, because a crawl's requests share one
interpreter with the engine. A request took 250 us here, against 373 us through urllib3. It also
lets another thread abort a request at any stage, which a deadline for the whole download needs.

Nothing here knows of jobs, retries or redirects, and only `esx.http` may import it, so that a
library can take its place.
"""
