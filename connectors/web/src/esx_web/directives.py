"""noindex and nofollow, in robots tags and X-Robots-Tag headers."""

import re

_WITH_VALUES = ("unavailable_after", "max-snippet", "max-image-preview", "max-video-preview")


def in_tag(content: str) -> set[str]:
    words = set(re.split(r"[\s,;]+", re.sub(r":\s*", ":", content.lower())))
    return words | {"noindex", "nofollow"} if "none" in words else words


def in_header(value: str, robot_name: str) -> set[str]:
    """Each line is one header, in which `name:` addresses the rest to one crawler."""
    found: set[str] = set()
    for line in value.lower().splitlines():
        applies = True
        for rule in line.split(","):
            named = re.match(r"\s*([a-z*][\w*-]*)\s*:(.*)", rule)
            if named and named[1] not in _WITH_VALUES:
                applies, rule = named[1] in (robot_name, "*", "robots"), named[2]
            if applies:
                found |= in_tag(rule)
    return found
