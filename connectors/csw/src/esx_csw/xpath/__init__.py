"""XPath 2.0 at the speed of lxml.

`compiler` cuts an expression into the parts that mean the same in XPath 1.0, which `translator`
rewrites for lxml, and the rest, which goes to elementpath. `program` runs the result.
"""
